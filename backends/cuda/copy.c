// SPDX-License-Identifier: MIT
/*
 * A queue's copies. The driver makes those that it can and that no halt may skip. Kernels make the
 * rest.
 */
#include "backends/cuda/copy.h"

#include <inttypes.h>

#include "backends/cuda/kernels.h"
#include "backends/cuda/lanes.h"
#include "backends/cuda/memory.h"

#define MAX_GRID 65535 /* along y and z */

static unsigned int count_blocks(uint64_t work, uint64_t per_block, uint64_t most)
{
	return (unsigned int)p2p_min(p2p_max((work + per_block - 1) / per_block, 1), most);
}

/* Narrow rows share a block, so that no thread idles. */
static unsigned int threads_along(uint64_t width)
{
	unsigned int threads = 1;

	while (threads < P2P_KERNEL_THREADS &&
	       (uint64_t)threads * P2P_KERNEL_CHUNK * (threads < 32 ? 1 : P2P_KERNEL_UNROLL) <
		       width)
		threads *= 2;
	return threads;
}

static unsigned int blocks_along(uint64_t width, unsigned int threads, uint64_t most)
{
	return count_blocks(width, (uint64_t)threads * P2P_KERNEL_CHUNK * P2P_KERNEL_UNROLL, most);
}

static int launch_rows(struct p2p_cuda_queue *queue, struct p2p_kernel_rows *rows)
{
	unsigned int along = threads_along(rows->width), down = P2P_KERNEL_THREADS / along;
	void *arguments[] = { rows };

	return p2p_cuda_call(
		queue->gpu, cuLaunchKernel, queue->gpu->shared->kernels[P2P_CUDA_COPY_ROWS],
		blocks_along(rows->width, along, MAX_GRID),
		count_blocks(rows->height, down, MAX_GRID), count_blocks(rows->depth, 1, MAX_GRID),
		along, down, 1, 0, queue->stream, arguments, NULL);
}

static struct p2p_kernel_side side_of(struct p2pdma_device *device,
				      const struct p2pdma_region *region)
{
	return (struct p2p_kernel_side){
		.start = p2p_cuda_address(device, region->buffer) + region->offset,
		.row_pitch = region->row_pitch,
		.slice_pitch = region->slice_pitch,
	};
}

/* Checks that the rows are mapped, with one query for each mapping that they enter. */
static int check_region(struct p2p_cuda_gpu *gpu, const struct p2pdma_pitched_copy *shape,
			const struct p2pdma_region *region, enum p2pdma_access access)
{
	struct p2p_cuda_span mapped = { 0 };
	CUdeviceptr base, hole;

	if (!p2p_cuda_is_sparse(region->buffer))
		return 0;
	base = p2p_cuda_memory_of(region->buffer)->pointer;
	for (uint64_t z = 0; z < shape->depth; z++) {
		for (uint64_t y = 0; y < shape->height; y++) {
			CUdeviceptr row = base + region->offset + z * region->slice_pitch +
					  y * region->row_pitch;
			int result =
				p2p_cuda_find_hole(gpu, row, shape->width, access, &mapped, &hole);

			if (result < 0)
				return result;
			if (result)
				return p2p_fail(EFAULT, P2P_RANGE_HAS_HOLE, gpu->name,
						"row %" PRIu64 " of slice %" PRIu64 " of the %s is "
						"not mapped from offset %llu of its buffer",
						y, z,
						access == P2PDMA_ACCESS_READ ? "source" :
									       "destination",
						hole - base);
			/* Skips the rows that end in the same mapping. */
			if (row >= mapped.start && region->row_pitch)
				y += (mapped.end - row - shape->width) / region->row_pitch;
		}
	}
	return 0;
}

int p2p_cuda_check_shape(struct p2pdma_device *device, const struct p2pdma_pitched_copy *shape)
{
	struct p2p_cuda_gpu *gpu = p2p_cuda_gpu_of(device);
	int error = p2p_cuda_need_kernels(gpu);

	if (!error)
		error = p2p_cuda_enter(gpu);
	if (error)
		return error;
	error = check_region(gpu, shape, &shape->from, P2PDMA_ACCESS_READ);
	if (!error)
		error = check_region(gpu, shape, &shape->to, P2PDMA_ACCESS_WRITE);
	return p2p_cuda_leave(gpu, error);
}

static bool is_in_gpu(const struct p2pdma_buffer *buffer)
{
	return p2p_device_is_of(buffer->device, "cuda") && !buffer->import.bar;
}

/* With neither end in the GPU, the driver would wait for the stream and then copy with the CPU. */
bool p2p_cuda_driver_copies(const struct p2p_work *work)
{
	return work->kind == P2P_WORK_COPY &&
	       (is_in_gpu(work->shape.to.buffer) || is_in_gpu(work->shape.from.buffer));
}

static int check_extents(const struct p2p_work *work)
{
	struct p2pdma_buffer *from = work->shape.from.buffer;
	int error = 0;

	if (p2p_max(from->info.size, work->shape.width) >= P2P_KERNEL_OFFSET_LIMIT)
		return p2p_fail(ERANGE, P2P_OUT_OF_RANGE, from->device->name,
				"a gather reaches less than 256 TiB");
	if (!p2p_cuda_is_sparse(from))
		return 0;
	for (size_t i = 0; !error && i < work->extent_count; i++)
		error = p2p_cuda_check_mapped(from, work->extents[i].offset, work->extents[i].size,
					      P2PDMA_ACCESS_READ);
	return error;
}

int p2p_cuda_check_copy(const struct p2p_work *work)
{
	const struct p2pdma_pitched_copy *shape = &work->shape;
	int error;

	if (work->kind == P2P_WORK_PITCHED)
		return 0;
	if (work->kind == P2P_WORK_GATHER)
		error = check_extents(work);
	else
		error = p2p_cuda_check_mapped(shape->from.buffer, shape->from.offset, shape->width,
					      P2PDMA_ACCESS_READ);
	if (error)
		return error;
	return p2p_cuda_check_mapped(shape->to.buffer, shape->to.offset, shape->width,
				     P2PDMA_ACCESS_WRITE);
}

static struct p2p_kernel_offset narrow(uint64_t offset)
{
	return (struct p2p_kernel_offset){ (uint16_t)offset, (uint16_t)(offset >> 16),
					   (uint16_t)(offset >> 32) };
}

/* The list travels in the launches' arguments, so nothing has to outlive the call. */
static int launch_pieces(struct p2p_cuda_queue *queue, const struct p2p_kernel_rows *ends,
			 const struct p2pdma_extent *extents, size_t count)
{
	struct p2p_kernel_pieces list = { ends->guard, ends->to.start, ends->from.start };
	void *arguments[] = { &list };
	int error = 0;

	while (!error && count) {
		unsigned int pieces = (unsigned int)p2p_min(count, P2P_KERNEL_PIECES), threads;
		uint64_t end = 0, widest = 0;

		for (unsigned int i = 0; i < pieces; i++) {
			end += extents[i].size;
			widest = p2p_max(widest, extents[i].size);
			list.pieces[i].start = narrow(extents[i].offset);
			list.pieces[i].end = narrow(end);
		}
		threads = (unsigned int)p2p_max(threads_along(widest), 128);
		error = p2p_cuda_call(
			queue->gpu, cuLaunchKernel, queue->gpu->shared->kernels[P2P_CUDA_GATHER],
			blocks_along(widest, threads, 4 * queue->gpu->multiprocessors), pieces, 1,
			threads, 1, 1, 0, queue->stream, arguments, NULL);
		list.to += end;
		extents += pieces;
		count -= pieces;
	}
	return error;
}

int p2p_cuda_issue_copy(struct p2p_cuda_queue *queue, const struct p2p_work *work, bool guarded)
{
	const struct p2pdma_pitched_copy *shape = &work->shape;
	struct p2p_kernel_rows rows = {
		.to = side_of(queue->public->device, &shape->to),
		.from = side_of(queue->public->device, &shape->from),
		.width = shape->width,
		.height = shape->height,
		.depth = shape->depth,
	};

	if (guarded)
		rows.guard = (struct p2p_kernel_guard){ queue->lane->guard, work->number };
	else if (p2p_cuda_driver_copies(work))
		return p2p_cuda_call(queue->gpu, cuMemcpyDtoDAsync_v2, rows.to.start,
				     rows.from.start, rows.width, queue->stream);
	if (work->kind == P2P_WORK_GATHER)
		return launch_pieces(queue, &rows, work->extents, work->extent_count);
	return launch_rows(queue, &rows);
}
