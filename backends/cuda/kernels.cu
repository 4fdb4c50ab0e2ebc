// SPDX-License-Identifier: MIT
/*
 * The library's kernels: waits and signals that can be ended, and copies that the driver cannot
 * make in one call, or could not skip. The copies take any alignment, and touch no byte outside a
 * row. `make ptx` turns this file into kernels.ptx.inc, which the library is built with. It keeps
 * to C, so that the tests can also run it on the CPU.
 */
#include <p2pdma/frame.h>

#include "backends/cuda/board.h"
#include "backends/cuda/kernels.h"
#include "backends/cuda/steps.cuh"

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ __launch_bounds__(P2P_KERNEL_THREADS)
#define UNROLL _Pragma("unroll")
#endif

/* @from is a multiple of @unit, which is a constant. */
INLINE uint4 load(uint64_t from, unsigned int unit)
{
	union {
		uint4 whole;
		uint32_t words[P2P_KERNEL_CHUNK / sizeof(uint32_t)];
		uint8_t bytes[P2P_KERNEL_CHUNK];
	} chunk;

	if (unit == sizeof(uint4))
		return *(const uint4 *)from;
	UNROLL
	for (unsigned int i = 0; i < P2P_KERNEL_CHUNK / unit; i++)
		if (unit == sizeof(uint32_t))
			chunk.words[i] = ((const uint32_t *)from)[i];
		else
			chunk.bytes[i] = ((const uint8_t *)from)[i];
	return chunk.whole;
}

INLINE void copy_chunks(uint64_t to, uint64_t from, uint64_t size, unsigned int unit)
{
	const uint64_t step = blockDim.x * P2P_KERNEL_CHUNK;
	const uint64_t tile = step * P2P_KERNEL_UNROLL;

	ROLLED
	for (uint64_t at = blockIdx.x * tile + threadIdx.x * P2P_KERNEL_CHUNK; at < size;
	     at += gridDim.x * tile) {
		uint4 chunks[P2P_KERNEL_UNROLL];

		UNROLL
		for (int i = 0; i < P2P_KERNEL_UNROLL; i++)
			if (at + i * step < size)
				chunks[i] = load(from + at + i * step, unit);
		UNROLL
		for (int i = 0; i < P2P_KERNEL_UNROLL; i++)
			if (at + i * step < size)
				*(uint4 *)(to + at + i * step) = chunks[i];
	}
}

INLINE void copy_bytes(uint64_t to, uint64_t from, unsigned int size)
{
	ROLLED
	for (unsigned int i = threadIdx.x; i < size; i += blockDim.x)
		((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
}

/* Shared among the threads along x. The stores are the aligned side, since they may go to a BAR. */
INLINE void copy_row(uint64_t to, uint64_t from, uint64_t size)
{
	const uint64_t head = min(size, -to % P2P_KERNEL_CHUNK);
	const uint64_t tail = (size - head) % P2P_KERNEL_CHUNK;
	const uint64_t body = size - head - tail;

	if ((to - from) % sizeof(uint4) == 0)
		copy_chunks(to + head, from + head, body, sizeof(uint4));
	else if ((to - from) % sizeof(uint32_t) == 0)
		copy_chunks(to + head, from + head, body, sizeof(uint32_t));
	else
		copy_chunks(to + head, from + head, body, sizeof(uint8_t));
	if (blockIdx.x == 0) {
		copy_bytes(to, from, head);
		copy_bytes(to + head + body, from + head + body, tail);
	}
}

INLINE bool is_skipped(struct p2p_kernel_guard guard)
{
	if (!guard.address || !is_doomed(guard.address, guard.number))
		return false;
	((struct p2p_guard *)guard.address)->halted = 1;
	return true;
}

KERNEL void p2p_copy_rows(struct p2p_kernel_rows copy)
{
	if (is_skipped(copy.guard))
		return;
	for (uint64_t z = blockIdx.z; z < copy.depth; z += gridDim.z)
		for (uint64_t y = blockIdx.y * blockDim.y + threadIdx.y; y < copy.height;
		     y += gridDim.y * blockDim.y)
			copy_row(copy.to.start + z * copy.to.slice_pitch + y * copy.to.row_pitch,
				 copy.from.start + z * copy.from.slice_pitch +
					 y * copy.from.row_pitch,
				 copy.width);
}

INLINE uint64_t widen(struct p2p_kernel_offset offset)
{
	return (uint64_t)offset.high << 32 | (uint64_t)offset.middle << 16 | offset.low;
}

KERNEL void p2p_gather(struct p2p_kernel_pieces list)
{
	const uint64_t start = blockIdx.y ? widen(list.pieces[blockIdx.y - 1].end) : 0;

	if (is_skipped(list.guard))
		return;
	copy_row(list.to + start, list.from + widen(list.pieces[blockIdx.y].start),
		 widen(list.pieces[blockIdx.y].end) - start);
}

KERNEL void p2p_wait(struct p2p_kernel_step step)
{
	while (!wait_a_slice(&step))
		continue;
}

/*
 * Goes before a doze (see doze.h), so that a frame which is about to come is answered sooner. No
 * host may know yet that the queue has halted, so a doomed wait ends its doze itself.
 */
KERNEL void p2p_wait_briefly(struct p2p_kernel_step step)
{
	const uint64_t start = read_clock();
	uint64_t seen = read_marker(&step);
	bool is_late = false;

	while (!is_doomed(step.guard, step.number)) {
		if (is_late || poll_a_slice(&step, &seen))
			return;
		is_late = read_clock() - start > BRIEF_NS;
	}
	((volatile uint32_t *)step.word)[1] = 1;
}

KERNEL void p2p_signal(struct p2p_kernel_step step)
{
	signal_word(&step);
}

/* Ends a halt. It also reads the clock. */
KERNEL void p2p_clear(struct p2p_kernel_step step)
{
	GUARD(&step)->doomed = 0;
	GUARD(&step)->halted = 0;
	BOARD(&step)->clock = read_clock();
}
