// SPDX-License-Identifier: MIT
/* The double's NVML. */
#include "tests/doubles/cuda/state.h"

#pragma GCC visibility push(default)
#include "backends/cuda/nvml.h"
#pragma GCC visibility pop

enum {
	SUCCESS,
	UNINITIALIZED,
	NOT_SUPPORTED = 3,
	NOT_FOUND = 6,
	DRIVER_NOT_LOADED = 9,
	UNKNOWN = 999
};

static unsigned int users;

nvmlReturn_t nvmlInit_v2(void)
{
	FALLIBLE(UNKNOWN);
	if (!gpu_count)
		return DRIVER_NOT_LOADED;
	users++;
	objects++;
	return SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
	RELEASING;
	users--;
	objects--;
	return SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
	return result == NOT_SUPPORTED ? "Not Supported" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device)
{
	FALLIBLE(UNKNOWN);
	*device = (nvmlDevice_t)&users;
	for (unsigned int i = 0; users && i < gpu_count; i++)
		if (!strcasecmp(address, cuda_double.pci_addresses[i]))
			return SUCCESS;
	return users ? NOT_FOUND : UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(nvmlDevice_t device, nvmlBAR1Memory_t *bar1)
{
	FALLIBLE(UNKNOWN);
	bar1->bar1Total = cuda_double.bar1_total;
	bar1->bar1Used = cuda_double.bar1_used;
	bar1->bar1Free = bar1->bar1Total - bar1->bar1Used;
	return bar1->bar1Total ? SUCCESS : NOT_SUPPORTED;
}
