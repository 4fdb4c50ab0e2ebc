// SPDX-License-Identifier: MIT
#include "tests/support/privilege.h"

#include <sys/resource.h>
#include <sys/syscall.h>

void set_capability(unsigned int capability, bool effective)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct __user_cap_data_struct *set = &sets[CAP_TO_INDEX(capability)];

	require(!syscall(SYS_capget, &header, sets));
	set->effective &= ~CAP_TO_MASK(capability);
	if (effective)
		set->effective |= set->permitted & CAP_TO_MASK(capability);
	require(!syscall(SYS_capset, &header, sets));
}

void limit_locked_memory(uint64_t size)
{
	struct rlimit limit;

	require(!getrlimit(RLIMIT_MEMLOCK, &limit));
	if (size > limit.rlim_max)
		skip_because("the hard limit on locked memory is too low");
	limit.rlim_cur = size;
	require(!setrlimit(RLIMIT_MEMLOCK, &limit));
	set_capability(CAP_IPC_LOCK, false);
}

void lift_locked_memory_limit(void)
{
	struct rlimit limit;

	require(!getrlimit(RLIMIT_MEMLOCK, &limit));
	limit.rlim_cur = limit.rlim_max;
	require(!setrlimit(RLIMIT_MEMLOCK, &limit));
	set_capability(CAP_IPC_LOCK, true);
}
