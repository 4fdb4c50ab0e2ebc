# SPDX-License-Identifier: MIT
# A test named *_faults has its allocations and system calls pass through system_faults.c.

WRAPPED_CALLS := $(shell sed -nE 's/^(WRAP|DECLARE).[^,]*, ([a-z_]+),.*/\2/p' \
	tests/support/system_faults.c)

$(B)/tests/%_faults: TEST_LIBS += $(WRAPPED_CALLS:%=-Wl,--wrap=%)
