// SPDX-License-Identifier: MIT
/* Opening a GPU's primary context or adopting the caller's. */
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/lanes.h"
#include "backends/cuda/memory.h"

#define PATIENCE_MS 1000

/* No attribute tells whether streams can wait, so this tries a wait that is already met. */
static int try_waiting(struct p2pdma_device *device)
{
	struct p2p_cuda_gpu *gpu = p2p_cuda_gpu_of(device);
	CUdeviceptr word;
	CUresult result;
	int error = p2p_cuda_call(gpu, cuMemHostGetDevicePointer_v2, &word, gpu->pinned_words, 0);

	if (error)
		return error;
	*gpu->pinned_words = 0;
	result = gpu->cuda->cuStreamWaitValue32_v2(gpu->probe, word, 0, CU_STREAM_WAIT_VALUE_GEQ);
	if (result == CUDA_ERROR_NOT_SUPPORTED)
		return 0;
	device->info.capabilities |= P2PDMA_CAN_QUEUE_WAIT;
	return p2p_cuda_check(gpu, "cuStreamWaitValue32", result);
}

static int reserve_seats(struct p2p_cuda_gpu *gpu)
{
	int error;

	if (!p2p_cuda_pause(gpu, P2P_CUDA_GLANCE_MS))
		return 0;
	error = p2p_cuda_settling_reserve(gpu);
	p2p_cuda_resume(gpu);
	return error;
}

static int prepare(struct p2pdma_device *device)
{
	struct p2p_cuda_gpu *gpu = p2p_cuda_gpu_of(device);
	int error;

	error = p2p_cuda_read_capabilities(device);
	if (!error)
		error = p2p_cuda_call(gpu, cuEventCreate, &gpu->all_work, CU_EVENT_DISABLE_TIMING);
	if (!error)
		error = p2p_cuda_call(gpu, cuMemHostAlloc, (void **)&gpu->pinned_words,
				      2 * sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP);
	if (error)
		return error;

	error = p2p_cuda_lanes_open(gpu);
	if (!error)
		error = reserve_seats(gpu);
	if (error)
		return error;
	return try_waiting(device);
}

/*
 * How many waiting queues can block every channel. A stream with copies behind its wait takes two.
 */
static unsigned int count_crowd(void)
{
	const char *channels = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
	uint64_t count = 8;

	if (channels)
		count = p2p_min(strtoul(channels, NULL, 10), count);
	return (unsigned int)p2p_max(1, count / 2);
}

/* Takes the primary context if @context is NULL. */
static int start(struct p2pdma_device *device, int ordinal, CUcontext context)
{
	struct p2p_cuda_gpu *gpu = malloc(sizeof(*gpu));
	int error = 0;

	if (!gpu)
		return p2p_fail_memory();
	*gpu = (struct p2p_cuda_gpu){
		.cuda = device->backend->priv,
		.name = device->name,
		.ordinal = ordinal,
		.context = context,
		.patience_ms = PATIENCE_MS,
		.crowd = count_crowd(),
		.vulkan_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (!context) {
		error = p2p_cuda_call(gpu, cuDevicePrimaryCtxRetain, &gpu->context, ordinal);
		gpu->retained = true;
	}
	if (!error) {
		error = p2p_cuda_join_context(gpu);
		if (error && gpu->retained)
			gpu->cuda->cuDevicePrimaryCtxRelease_v2(ordinal);
	}
	if (error) {
		free(gpu);
		return error;
	}
	device->priv = gpu;
	memcpy(device->pci_address, device->backend->devices[ordinal].pci_address,
	       sizeof(device->pci_address));
	error = p2p_cuda_within(gpu, prepare(device));
	if (error) {
		p2p_cuda_device_close(device);
		device->priv = NULL;
	}
	return error;
}

int p2p_cuda_device_open(struct p2pdma_device *device)
{
	const struct p2p_backend *backend = device->backend;

	for (size_t i = 0; i < backend->info.device_count; i++)
		if (!strcmp(backend->devices[i].name, device->name))
			return start(device, (int)i, NULL);
	return p2p_fail(ENODEV, P2P_NO_SUCH_DEVICE, device->name,
			"NVIDIA's driver has cuda:0 to cuda:%zu", backend->info.device_count - 1);
}

/* Frees what the driver frees only in an idle context. False if the context stayed busy. */
static bool release_when_idle(struct p2p_cuda_gpu *gpu)
{
	const struct p2p_cuda_driver *cuda = gpu->cuda;

	if (!gpu->pinned_words)
		return true;
	if (!p2p_cuda_release_retired(gpu, gpu->patience_ms) ||
	    !p2p_cuda_pause(gpu, gpu->patience_ms))
		return false;
	if (gpu->staging)
		cuda->cuMemFreeHost(gpu->staging);
	cuda->cuMemFreeHost(gpu->pinned_words);
	p2p_cuda_block_release(gpu, &gpu->scratch);
	p2p_cuda_resume(gpu);
	return true;
}

/* The last device of a context frees what they shared. False if the context stayed busy. */
static bool part_context(struct p2p_cuda_gpu *gpu, bool idle)
{
	for (size_t i = 0; i < ARRAY_SIZE(gpu->own_lanes); i++)
		p2p_cuda_lane_return(gpu, gpu->own_lanes[i]);
	if (!p2p_cuda_part_context(gpu))
		return idle;
	if (!p2p_cuda_enter(gpu)) {
		idle = idle && (!gpu->shared->batches || p2p_cuda_pause(gpu, gpu->patience_ms));
		if (idle && gpu->shared->batches) {
			p2p_cuda_lanes_release(gpu);
			p2p_cuda_resume(gpu);
		}
		p2p_cuda_leave(gpu, 0);
	}
	p2p_cuda_lanes_abandon(gpu);
	free(gpu->shared);
	return idle;
}

void p2p_cuda_device_close(struct p2pdma_device *device)
{
	struct p2p_cuda_gpu *gpu = p2p_cuda_gpu_of(device);
	bool idle = true;

	p2p_cuda_settling_stop(gpu);
	p2p_vulkan_stop(gpu);
	if (!p2p_cuda_enter(gpu)) {
		idle = release_when_idle(gpu);
		p2p_cuda_leave(gpu, 0);
	}
	idle = part_context(gpu, idle);
	if (gpu->all_work)
		gpu->cuda->cuEventDestroy_v2(gpu->all_work);
	/*
	 * The last release destroys the context, which waits for all its work. So a busy context is
	 * not released.
	 */
	if (!idle)
		p2p_report(WARNING, P2P_GPU_BUSY, gpu->name,
			   "other work runs or waits in the context, so the library's kernels and "
			   "pinned pages stay in it");
	else if (gpu->retained)
		gpu->cuda->cuDevicePrimaryCtxRelease_v2(gpu->ordinal);

	while (gpu->retired) {
		struct p2p_cuda_pages *left_mapped = gpu->retired;

		gpu->retired = left_mapped->next;
		free(left_mapped);
	}
	free(gpu);
}

static int find_gpu(const struct p2p_backend *backend, CUcontext *context, CUdevice *ordinal)
{
	struct p2p_cuda_gpu borrowed = { .cuda = backend->priv, .context = *context };
	int error = 0;

	if (!*context)
		error = p2p_cuda_call(&borrowed, cuCtxGetCurrent, &borrowed.context);
	if (error)
		return error;
	if (!borrowed.context) {
		p2p_report(ERROR, P2P_INVALID_ARGUMENT, NULL, "this thread has no CUDA context");
		p2p_suggest("Call cudaSetDevice() or cuCtxSetCurrent() first, or open \"cuda:N\".");
		return -EINVAL;
	}
	*context = borrowed.context;
	error = p2p_cuda_within(&borrowed, p2p_cuda_call(&borrowed, cuCtxGetDevice, ordinal));
	if (!error && (size_t)*ordinal >= backend->info.device_count)
		return p2p_fail(ENODEV, P2P_NO_SUCH_DEVICE, NULL,
				"the context is on GPU %d, which the driver does not list",
				*ordinal);
	return error;
}

int p2pdma_cuda_adopt_context(struct p2pdma_context *context, struct CUctx_st *cuda_context,
			      struct p2pdma_device **device)
{
	struct p2pdma_device *made;
	struct p2p_backend *backend;
	CUdevice ordinal = 0;
	int error;

	if (!p2p_enter_new(device, p2p_usable(context)))
		return p2p_fail_null();
	error = p2p_context_load(context, "cuda", &backend);
	if (!error)
		error = find_gpu(backend, &cuda_context, &ordinal);
	if (!error)
		error = p2p_device_new(backend, backend->devices[ordinal].name, &made);
	if (error)
		return error;
	return p2p_device_finish(made, start(made, ordinal, cuda_context), device);
}

struct CUctx_st *p2pdma_cuda_get_context(const struct p2pdma_device *device)
{
	if (!device || !p2p_device_is_of(device, "cuda"))
		return NULL;
	return p2p_cuda_gpu_of(device)->context;
}
