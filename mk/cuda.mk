# SPDX-License-Identifier: MIT
# The CUDA back end builds with no toolkit: its kernels are committed as PTX, which `make ptx`
# regenerates. Only that, the example and the tests' own kernels need nvcc.

BUILD_PACKAGES += libvulkan-dev
# For the CPU window. NVIDIA's Vulkan driver loads libEGL.
DEMO_PACKAGES += libvulkan1 libegl1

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

CUDA_CASES := $(B)/obj/tests/cuda.a
$(CUDA_CASES): $(call objects,$(wildcard tests/cuda/*.c))
	$(call quiet,AR) rm -f $@ && $(AR) rcs $@ $^
# The cases call the shared support, so that comes after them once more.
CUDA_TESTS := $(patsubst %.c,$(B)/%,$(wildcard tests/*/test_cuda*.c))
$(CUDA_TESTS): $(CUDA_CASES)
$(CUDA_TESTS): TEST_LIBS += $(TEST_SUPPORT) -lcmocka -ljansson

gpu-programs: $(B)/libp2pdma.so $(if $(NVCC),$(B)/examples/cuda_stream)
$(B)/examples/cuda_stream: examples/cuda_stream.cu $(B)/libp2pdma.a
	$(call quiet,NVCC) mkdir -p $(@D) && $(NVCC) -Iinclude -o $@ $^ $(LIBRARY_LIBS)

CUDA_HEADER := $(firstword $(wildcard $(if $(NVCC),$(dir $(NVCC))../include/cuda.h)))
$(call objects,tests/cuda/toolkit.c): OWN_CPPFLAGS += \
	$(if $(CUDA_HEADER),-DHAVE_CUDA_TOOLKIT -idirafter $(dir $(CUDA_HEADER)))
