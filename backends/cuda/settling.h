/* SPDX-License-Identifier: MIT */
/*
 * Waiting for the caller's "synchronous" copies. cudaMemcpy() and cudaMemset() return once their
 * work is in a default stream, before it has landed. The driver's flag against that is refused for
 * virtual memory, or slows every copy of the context, so the library waits for the stream instead.
 */
#ifndef P2P_CUDA_SETTLING_H
#define P2P_CUDA_SETTLING_H

#include "backends/cuda/driver.h"
#include "core/buffer/marker.h"

struct p2p_cuda_gpu;

/*
 * A thread's first use of its per-thread stream creates that stream. If the driver's table of
 * streams is full, creation waits for an idle context, and so for any wait that the thread was
 * about to meet. A placeholder is destroyed just before, which leaves room in the table.
 */
struct p2p_cuda_seat {
	CUstream placeholder; /* NULL once .thread has taken the seat */
	pthread_t thread;
};

struct p2p_cuda_settling {
	struct p2p_cuda_seat seats[16];
	size_t seat_count;
	atomic_bool kernels_may_wait; /* the caller's device code has had a marker */
};

int p2p_cuda_settling_reserve(struct p2p_cuda_gpu *gpu); /* the seats; needs a pause */
void p2p_cuda_settling_stop(struct p2p_cuda_gpu *gpu);

/*
 * Counts a buffer whose pointer the caller has, until it is concealed. @exposed is the buffer's own
 * flag. While no buffer is counted the caller can copy into none, and settling costs nothing.
 */
void p2p_cuda_expose(struct p2p_cuda_gpu *gpu, atomic_bool *exposed);
void p2p_cuda_conceal(struct p2p_cuda_gpu *gpu, atomic_bool *exposed);

/* Call before the caller's device code gets a marker. It holds until the device is closed. */
void p2p_cuda_let_kernels_wait(struct p2p_cuda_gpu *gpu);

int p2p_cuda_settle(struct p2pdma_device *device);

/* One of the library's own streams, and what is about to go into it. */
struct p2p_cuda_follower {
	CUstream stream;
	CUevent event;		  /* free to be recorded */
	const atomic_uint *waits; /* of the stream's queue */
	bool stays_on_gpu;	  /* the host would not do the work even if the stream were idle */
};

/*
 * Makes the next work in the stream follow the caller's "synchronous" copies. Needs the context
 * current. Gives 1 if a wait for the event went into the stream, else 0 or an error.
 */
int p2p_cuda_settle_stream(struct p2p_cuda_gpu *gpu, const struct p2p_cuda_follower *follower);

/*
 * Call just before a wait goes into an adopted @stream that is not being captured, with the context
 * current. Settling then waits for the work ahead of that wait, and not for the wait.
 * The wait counts as over once *@halted is not 0.
 */
int p2p_cuda_hold_begin(struct p2p_cuda_gpu *gpu, CUstream stream, struct p2pdma_marker *marker,
			uint32_t value, const void *queue, const uint64_t *halted);

/* Call once @queue is idle, cancelled or closed. May close the markers of its waits. */
void p2p_cuda_holds_end(const void *queue);

#endif
