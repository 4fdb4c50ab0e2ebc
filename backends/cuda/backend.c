// SPDX-License-Identifier: MIT
/* NVIDIA GPUs, through libcuda. */
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/gpu.h"

static bool claims(const char *name)
{
	return !strncmp(name, "cuda:", strlen("cuda:"));
}

static int list_gpu(struct p2p_backend *backend, const struct p2p_cuda_driver *cuda, int ordinal)
{
	char name[P2P_NAME_SIZE], text[32] = "", address[P2P_PCI_ADDRESS_SIZE];
	CUdevice gpu;
	CUresult result = cuda->cuDeviceGet(&gpu, ordinal);

	snprintf(name, sizeof(name), "cuda:%d", ordinal);
	if (result)
		return p2p_cuda_report(cuda, name, "cuDeviceGet", result);
	result = cuda->cuDeviceGetPCIBusId(text, sizeof(text), gpu);
	if (result)
		return p2p_cuda_report(cuda, name, "cuDeviceGetPCIBusId", result);
	return p2p_backend_add_device(backend, name,
				      p2p_pci_address_parse(text, address) ? address : NULL);
}

static int list_gpus(struct p2p_backend *backend, const struct p2p_cuda_driver *cuda)
{
	int count = 0, error = 0;
	CUresult result = cuda->cuDeviceGetCount(&count);

	if (result)
		return p2p_cuda_report(cuda, NULL, "cuDeviceGetCount", result);
	for (int ordinal = 0; !error && ordinal < count; ordinal++)
		error = list_gpu(backend, cuda, ordinal);
	return error;
}

static int load(struct p2p_backend *backend)
{
	struct p2p_cuda_driver *cuda = calloc(1, sizeof(*cuda));
	int error;

	if (!cuda)
		return p2p_fail_memory();
	error = p2p_cuda_driver_load(cuda) ?: list_gpus(backend, cuda);
	if (error)
		free(cuda);
	else
		backend->priv = cuda;
	return error;
}

static void unload(struct p2p_backend *backend)
{
	free(backend->priv);
}

const struct p2p_backend_ops p2p_cuda_backend = {
	.name = "cuda",
	.claims = claims,
	.load = load,
	.unload = unload,

	.device_open = p2p_cuda_device_open,
	.device_close = p2p_cuda_device_close,
	.device_explain = p2p_cuda_device_explain,
	.device_aperture = p2p_cuda_aperture,
	.host_is_pinned = p2p_cuda_host_is_pinned,
	.host_alloc_pinned = p2p_cuda_host_alloc_pinned,

	.buffer_alloc = p2p_cuda_alloc,
	.buffer_open_shared = p2p_cuda_open_shared,
	.buffer_import = p2p_cuda_import,
	.buffer_release = p2p_cuda_release,
	.buffer_export = p2p_cuda_export,
	.buffer_share = p2p_cuda_share,
	.buffer_open_window = p2p_cuda_open_window,
	.buffer_read = p2p_cuda_read,
	.buffer_write = p2p_cuda_write,
	.buffer_flush = p2p_cuda_flush,
	.mapping_explain = p2p_cuda_mapping_explain,

	.queue_open = p2p_cuda_queue_open,
	.queue_close = p2p_cuda_queue_close,
	.reach = p2p_cuda_reach,
	.queue_copy = p2p_cuda_copy,
	.copy_check = p2p_cuda_copy_check,
	.queue_copy_pitched = p2p_cuda_copy_pitched,
	.queue_gather = p2p_cuda_gather,
	.queue_wait = p2p_cuda_queue_wait,
	.queue_signal = p2p_cuda_queue_signal,
	.queue_doorbell = p2p_cuda_queue_store,
	.queue_finish = p2p_cuda_queue_finish,
};
