// SPDX-License-Identifier: MIT
/* Buffers made of the caller's pointers, and pointers for the caller's kernels. */
#include "backends/cuda/memory.h"

#include "core/buffer/unflushed.h"

static int take(struct p2pdma_buffer *buffer, CUdeviceptr pointer, enum p2p_cuda_origin origin)
{
	struct p2p_cuda_gpu *gpu = p2p_cuda_gpu_of(buffer->device);
	struct p2p_cuda_facts facts;
	int error;

	error = p2p_cuda_check_range(gpu, pointer, buffer->info.size, origin == P2P_CUDA_SPARSE,
				     &facts);
	if (!error)
		error = p2p_cuda_memory_new(buffer, origin);
	if (error)
		return error;
	buffer->backed = true;
	buffer->misalignment = pointer % sizeof(uint32_t);
	p2p_cuda_set_pointer(buffer, pointer);
	p2p_cuda_memory_of(buffer)->pooled = facts.pool;
	p2p_cuda_expose(gpu, &p2p_cuda_memory_of(buffer)->exposed);

	/*
	 * The flag makes cudaMemcpy() land before it returns. It works only on cudaMalloc()'s
	 * memory.
	 */
	gpu->cuda->cuPointerSetAttribute(&(const unsigned int){ 1 },
					 CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, pointer);
	return p2p_cuda_identify_wrap(buffer, &facts);
}

static int wrap(struct p2pdma_device *device, void *pointer, uint64_t size,
		enum p2p_cuda_origin origin, struct p2pdma_buffer **buffer)
{
	struct p2pdma_buffer *made;
	int error = p2p_cuda_check_device(device);

	if (!error && !size)
		error = p2p_fail(EINVAL, P2P_INVALID_ARGUMENT, device->name, "the size is 0");
	if (!error)
		error = p2p_buffer_new(device, size, &made);
	if (error)
		return error;
	error = p2p_cuda_within(p2p_cuda_gpu_of(device), take(made, (uintptr_t)pointer, origin));
	return p2p_buffer_finish(made, error, buffer);
}

int p2pdma_cuda_wrap(struct p2pdma_device *device, void *pointer, uint64_t size,
		     struct p2pdma_buffer **buffer)
{
	if (!p2p_enter_new(buffer, p2p_usable(device) && pointer))
		return p2p_fail_null();
	return wrap(device, pointer, size, P2P_CUDA_WRAPPED, buffer);
}

int p2pdma_cuda_wrap_sparse(struct p2pdma_device *device, void *pointer, uint64_t size,
			    struct p2pdma_buffer **buffer)
{
	if (!p2p_enter_new(buffer, p2p_usable(device) && pointer))
		return p2p_fail_null();
	return wrap(device, pointer, size, P2P_CUDA_SPARSE, buffer);
}

/* The first byte of a CUDA device's buffer. 0 for a revoked import. */
static CUdeviceptr pointer_of(const struct p2pdma_buffer *buffer, bool expose)
{
	struct p2p_cuda_memory *memory;
	CUdeviceptr pointer = 0;

	/* A revoke releases imports under the peer's lock, so an import is read under that lock. */
	if (buffer->import.bar)
		pthread_mutex_lock(&buffer->import.bar->peer->lock);
	memory = p2p_cuda_memory_of(buffer);
	if (memory)
		pointer = memory->pointer;
	if (memory && expose)
		p2p_cuda_expose(p2p_cuda_gpu_of(buffer->device), &memory->exposed);
	if (buffer->import.bar)
		pthread_mutex_unlock(&buffer->import.bar->peer->lock);
	return pointer;
}

void *p2pdma_cuda_get_pointer(const struct p2pdma_buffer *buffer)
{
	if (!buffer || p2p_object_is_inherited(&buffer->object))
		return NULL;
	if (p2p_device_is_of(buffer->device, "cuda"))
		return (void *)(uintptr_t)pointer_of(buffer, true);
	return (void *)(uintptr_t)p2p_cuda_expose_reached(NULL, (struct p2pdma_buffer *)buffer);
}

static int reach(struct p2pdma_device *device, struct p2pdma_buffer *buffer)
{
	int error = p2p_cuda_check_device(device);

	if (error)
		return error;
	return p2p_device_reach(device, buffer);
}

int p2pdma_cuda_get_buffer_pointer(struct p2pdma_device *device, struct p2pdma_buffer *buffer,
				   void **pointer)
{
	CUdeviceptr start;
	int error;

	if (!p2p_enter_new(pointer, p2p_usable(device) && p2p_usable(buffer)))
		return p2p_fail_null();
	error = reach(device, buffer);
	if (error)
		return error;
	if (p2p_device_is_of(buffer->device, "cuda"))
		start = pointer_of(buffer, true);
	else
		start = p2p_cuda_expose_reached(device, buffer);
	error = p2p_buffer_check(buffer, 0, buffer->info.size);
	if (!error)
		*pointer = (void *)(uintptr_t)start;
	return error;
}

int p2pdma_cuda_get_marker_pointer(struct p2pdma_device *device, struct p2pdma_marker *marker,
				   uint32_t **pointer)
{
	struct p2pdma_buffer *buffer;
	uintptr_t start;
	int error;

	if (!p2p_enter_new(pointer, p2p_usable(device) && marker && p2p_usable(marker->holder)))
		return p2p_fail_null();
	buffer = marker->buffer;
	error = reach(device, buffer);
	if (error)
		return error;
	if (p2p_device_is_of(buffer->device, "cuda"))
		start = pointer_of(buffer, false);
	else
		start = p2p_cuda_address(device, buffer);
	error = p2p_buffer_check(buffer, marker->offset, sizeof(**pointer));
	if (!error)
		error = p2p_marker_give_to_kernels(marker, device);
	if (error)
		return error;
	*pointer = (uint32_t *)(uintptr_t)(start + marker->offset);
	p2p_cuda_let_kernels_wait(p2p_cuda_gpu_of(device));
	return 0;
}
