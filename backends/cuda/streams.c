// SPDX-License-Identifier: MIT
/*
 * Spare streams. Every forty-odd streams the driver grows a table, and first waits for the
 * context to be idle. So they are made ahead, in a pause, and used again.
 */
#include "backends/cuda/gpu.h"

/* Needs the lock. */
static bool take_spare(struct p2p_cuda_gpu *gpu, CUstream *stream)
{
	if (!gpu->spare_count)
		return false;
	*stream = gpu->spares[--gpu->spare_count];
	return true;
}

static int create(struct p2p_cuda_gpu *gpu, CUstream *stream)
{
	return p2p_cuda_call(gpu, cuStreamCreate, stream, CU_STREAM_NON_BLOCKING);
}

static int make_spares(struct p2p_cuda_gpu *gpu)
{
	for (; gpu->spare_count < ARRAY_SIZE(gpu->spares); gpu->spare_count++) {
		int error = create(gpu, &gpu->spares[gpu->spare_count]);

		if (error)
			return error;
	}
	return 0;
}

int p2p_cuda_stream_take(struct p2p_cuda_gpu *gpu, CUstream *stream)
{
	bool taken, waiting = atomic_load(&gpu->waiting_queues);
	int error;

	pthread_mutex_lock(&gpu->lock);
	taken = take_spare(gpu, stream);
	pthread_mutex_unlock(&gpu->lock);
	if (taken)
		return 0;

	if (p2p_cuda_pause(gpu, waiting ? gpu->patience_ms : P2P_CUDA_GLANCE_MS)) {
		error = make_spares(gpu);
		if (!error)
			take_spare(gpu, stream);
		p2p_cuda_resume(gpu);
		return error;
	}
	/* The work is the caller's, and holds this up no more than a stream that they make. */
	if (!atomic_load(&gpu->waiting_queues))
		return create(gpu, stream);
	p2p_report(ERROR, P2P_GPU_BUSY, gpu->name,
		   "the spare streams are used up, and making more can hang while a queue waits");
	p2p_suggest("Open the queues before any of them waits.");
	return -EBUSY;
}

void p2p_cuda_stream_return(struct p2p_cuda_gpu *gpu, CUstream stream)
{
	pthread_mutex_lock(&gpu->lock);
	if (gpu->spare_count < ARRAY_SIZE(gpu->spares))
		gpu->spares[gpu->spare_count++] = stream;
	else
		gpu->cuda->cuStreamDestroy_v2(stream);
	pthread_mutex_unlock(&gpu->lock);
}

void p2p_cuda_streams_release(struct p2p_cuda_gpu *gpu)
{
	CUstream stream;

	while (take_spare(gpu, &stream))
		gpu->cuda->cuStreamDestroy_v2(stream);
}
