/* SPDX-License-Identifier: MIT */
/*
 * What a queue's kernels and the host tell each other.
 *
 *	host --.order--> board <--.passed, .doomed, verdicts-- kernels --> guard
 *
 * Only a waiting kernel reads the host's order, because that takes a trip over the bus. It copies
 * the order into the guard, which lies in the GPU, and every later kernel of the queue checks that.
 */
#ifndef P2P_CUDA_BOARD_H
#define P2P_CUDA_BOARD_H

#include <p2pdma/frame.h>

/* No more items than this may be in a stream while one of them can still get a verdict. */
#define P2P_BOARD_VERDICTS 512

/* In pinned host memory. Items go by the numbers that core gave them, which start at 1. */
struct p2p_board {
	uint64_t order; /* skip this item and all behind it; 0 if none */
	uint64_t unused[7];
	uint64_t doomed;  /* the first item that the GPU skips; 0 if none */
	uint64_t clock;	  /* the GPU's, when a kernel last set .passed */
	uint32_t passed;  /* the stream has got past this item; the low bits of its number */
	uint32_t waiting; /* likewise: the last wait that has found its marker unmet */
	struct {
		uint64_t number;
		uint32_t status;
		uint32_t amount;
	} verdicts[P2P_BOARD_VERDICTS]; /* only of frames that are not plainly good */
};

/* The argument of a kernel of one thread. Each address may be 0, but for the first two. */
struct p2p_kernel_step {
	uint64_t board;
	uint64_t guard;
	uint64_t number;
	uint64_t word; /* a wait's marker, or where a signal stores */
	uint32_t value;
	uint32_t is_last; /* no other kernel follows for this item */

	uint64_t count; /* the card marker, if the frame can be overrun */
	uint64_t record;
	uint64_t frame;
	int64_t clock_offset;
	struct p2pdma_frame_place place;
	uint32_t tolerated;
	uint16_t has_wake_word; /* see doze.h */
	uint16_t is_met;	/* the marker, or a release's frame, is known to have come */
};

/* In the GPU's memory. */
struct p2p_guard {
	uint64_t doomed;
	uint32_t halted; /* for the caller's kernels: an item has been skipped */
};

#endif
