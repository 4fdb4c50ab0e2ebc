# SPDX-License-Identifier: MIT
# The DirectGMA back end, and the double of AMD's runtime that the real ICD loader loads.

BUILD_PACKAGES += opencl-c-headers
TEST_PACKAGES += ocl-icd-libopencl1

DOUBLES += $(B)/doubles/libamdocl-double.so
$(B)/doubles/libamdocl-double.so: $(call objects,$(wildcard tests/doubles/opencl_amd/*.c))
	$(call link,-shared)

# These tests also make OpenCL calls of their own.
$(B)/tests/unit/test_directgma_%: TEST_LIBS += -l:libOpenCL.so.1

guest-programs: $(B)/examples/capture $(B)/tests/gpu/test_directgma
