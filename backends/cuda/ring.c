// SPDX-License-Identifier: MIT
/* Handing a ring to the caller's device code. */
#include <stdlib.h>

#include <p2pdma/cuda_device.h>

#include "backends/cuda/lanes.h"
#include "backends/cuda/memory.h"
#include "core/buffer/record.h"
#include "core/ring/loan.h"
#include "core/ring/records.h"

static uint64_t address_of(struct p2pdma_ring *ring, struct p2pdma_buffer *buffer, uint64_t offset)
{
	return p2p_cuda_address(ring->device, buffer) + offset;
}

static size_t size_of(const struct p2pdma_ring *ring)
{
	return sizeof(struct p2pdma_cuda_ring) + ring->info.slot_count * sizeof(uint64_t);
}

/* The addresses of the slots follow the struct. */
static int fill(struct p2pdma_ring *ring, const struct p2pdma_ring_progress *progress,
		struct p2pdma_marker *returns)
{
	struct p2pdma_cuda_ring *view = malloc(size_of(ring));
	struct p2pdma_frame_place place = p2p_ring_place(ring, 1);
	const struct p2pdma_marker *counts = ring->info.card_marker;
	uint64_t *slots;
	int error;

	if (!view)
		return p2p_fail_memory();
	*view = (struct p2pdma_cuda_ring){
		.progress = *progress,
		.card_marker = address_of(ring, counts->buffer, counts->offset),
		.return_marker = address_of(ring, returns->buffer, returns->offset),
		.slot_size = ring->info.slot_size,
		.flags = ring->options.flags,
		.clock_offset = p2p_cuda_gpu_of(ring->device)->shared->clock_offset,
		.slot_count = ring->info.slot_count,
		.record_count = ring->record_count,
		.first_count = ring->options.first_count,
		.lap = place.lap,
	};
	if (ring->record_count)
		view->records = address_of(ring, ring->info.frames, ring->records_offset);
	slots = (uint64_t *)(view + 1);
	for (uint32_t i = 0; i < ring->info.slot_count; i++)
		slots[i] = address_of(ring, ring->slots[i].public.buffer,
				      ring->slots[i].public.offset);
	error = p2p_record_write(ring->loan, 0, view, size_of(ring));
	free(view);
	return error;
}

int p2pdma_cuda_get_ring(struct p2pdma_ring *ring, struct p2pdma_cuda_ring **pointer)
{
	struct p2p_cuda_gpu *gpu;
	int error;

	if (!p2p_enter_new(pointer, p2p_usable(ring)))
		return p2p_fail_null();
	error = p2p_cuda_check_device(ring->device);
	if (error)
		return error;
	gpu = p2p_cuda_gpu_of(ring->device);
	if (gpu->flush != P2P_CUDA_FLUSH_NEEDLESS &&
	    ring->info.card_marker->announces == P2P_ANNOUNCES_GPU_DATA) {
		p2p_report(ERROR, P2P_FLUSH_NEEDED, gpu->name,
			   "a kernel on this %s could see the card's marker before the frame",
			   ring->device->model);
		p2p_suggest(
			"Acquire in a queue, which flushes; or let the host publish the frames, "
			"or open the ring with P2PDMA_RING_HOST_SLOTS.");
		return -EOPNOTSUPP;
	}
	/* Loading the kernels also reads the GPU's clock, whose offset the device code needs. */
	error = p2p_cuda_need_kernels(gpu);
	if (!error)
		error = p2p_ring_lend(ring, size_of(ring), fill);
	if (error)
		return error;
	p2p_cuda_let_kernels_wait(gpu);
	*pointer = (struct p2pdma_cuda_ring *)(uintptr_t)address_of(ring, ring->loan, 0);
	return 0;
}
