# SPDX-License-Identifier: MIT

# This double replaces ioctl(), so it is linked only into the programs that want it.
$(B)/tests/unit/test_amdgpu $(B)/tests/guest/test_amdgpu: \
	$(call objects,tests/doubles/amdgpu/kernel.c)
