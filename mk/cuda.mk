# SPDX-License-Identifier: MIT
# The CUDA back end builds with no toolkit: its kernels are committed as PTX, which `make ptx`
# regenerates. Only that, the example and the tests' own kernels need nvcc.

BUILD_PACKAGES += libvulkan-dev

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
KERNEL_SOURCES = $(patsubst %.ptx.inc,%.cu,$(shell find $(CODE_FOLDERS) -name '*.ptx.inc'))

.PHONY: ptx lint-ptx
ptx:
	@for source in $(KERNEL_SOURCES); do scripts/generate-ptx '$(NVCC)' $$source || exit; done

lint-all: lint-ptx
lint-ptx:
	@for source in $(KERNEL_SOURCES); do scripts/generate-ptx --check $$source || exit; done

# One library stands in for the driver's three.
DOUBLES += $(addprefix $(B)/doubles/,libcuda.so.1 libnvidia-ml.so.1 libvulkan.so.1)
$(B)/doubles/libcuda.so.1: $(call objects,$(wildcard tests/doubles/cuda/*.c))
	$(call link,-shared)
$(B)/doubles/libnvidia-ml.so.1 $(B)/doubles/libvulkan.so.1: $(B)/doubles/libcuda.so.1
	@ln -sf $(<F) $@
