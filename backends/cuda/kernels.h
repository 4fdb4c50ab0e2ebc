/* SPDX-License-Identifier: MIT */
/* The arguments of the kernels in kernels.cu. */
#ifndef P2P_CUDA_KERNELS_H
#define P2P_CUDA_KERNELS_H

#include <stdint.h>

#define P2P_KERNEL_THREADS 256 /* in a block */
#define P2P_KERNEL_CHUNK   16  /* bytes in a thread's store */
#define P2P_KERNEL_UNROLL  4   /* chunks that a thread loads before it stores the first */

struct p2p_kernel_side {
	uint64_t start;
	uint64_t row_pitch;
	uint64_t slice_pitch;
};

/* A copy is skipped if its queue's guard says so. No .address means that nothing can. */
struct p2p_kernel_guard {
	uint64_t address;
	uint64_t number;
};

/* For p2p_copy_rows. A launch of any shape does it: x runs along a row, y over rows, z slices. */
struct p2p_kernel_rows {
	struct p2p_kernel_guard guard;
	struct p2p_kernel_side to;
	struct p2p_kernel_side from;
	uint64_t width;
	uint64_t height;
	uint64_t depth;
};

/* A launch costs more than a small piece, so offsets have 48 bits and more pieces fit into it. */
struct p2p_kernel_offset {
	uint16_t low;
	uint16_t middle;
	uint16_t high;
};

#define P2P_KERNEL_OFFSET_LIMIT (UINT64_C(1) << 48)

/* As many as fit the 4 KiB of a kernel's arguments. */
#define P2P_KERNEL_PIECES 338

/* For p2p_gather: the blocks of one y share a piece. */
struct p2p_kernel_pieces {
	struct p2p_kernel_guard guard;
	uint64_t to;
	uint64_t from;
	struct {
		struct p2p_kernel_offset start; /* after .from */
		struct p2p_kernel_offset end;	/* after .to; it starts where the last one ended */
	} pieces[P2P_KERNEL_PIECES];
};

#endif
