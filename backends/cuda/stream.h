/* SPDX-License-Identifier: MIT */
/* A queue's .priv, and the two things that any thread does with its stream: fill it and ask it. */
#ifndef P2P_CUDA_STREAM_H
#define P2P_CUDA_STREAM_H

#include "backends/cuda/board.h"
#include "backends/cuda/gpu.h"

/*
 * The driver's objects behind a queue. Making them can wait for an idle context, so lanes are
 * reused.
 */
struct p2p_cuda_lane {
	CUstream stream;
	struct p2p_board *board;
	CUdeviceptr board_address;
	CUdeviceptr guard;
	bool guard_is_stale;
	bool taken;
};

struct p2p_cuda_queue {
	struct p2pdma_queue *public;
	struct p2p_cuda_gpu *gpu;
	struct p2p_cuda_lane *lane;
	CUstream stream; /* the lane's, or the caller's */
	LIST_ENTRY(p2p_cuda_queue) link;
	/* Write-locked to queue work. A query would block behind a thread on a full stream. */
	pthread_rwlock_t submission;

	/*
	 * Item numbers: the last item that was issued, or that is known to have reached each state.
	 */
	_Atomic uint64_t issued;
	_Atomic uint64_t retired;
	_Atomic uint64_t ended;
	_Atomic uint64_t failed;
	uint64_t last_halting; /* the last that can halt the queue */
	uint64_t last_checkpoint;
	bool board_is_stale; /* the board still shows a halt that is over */

	atomic_bool follows_event; /* waits for the caller's copies; cleared when seen idle */
	atomic_uint waits;	   /* in the stream, and not known to be met */
	_Atomic uint64_t seat_until_ns;
	/* Under the shared lock: the wait at which the stream was last seen, and since when. */
	uint32_t stands_at;
	uint64_t stands_since_ns;
	struct p2p_pace finishes;
	CUevent event; /* by which the stream follows other streams */

	/* Only for the per-thread stream, which no other thread can name. */
	pthread_t owner;
	CUevent tail;
};

/*
 * False for the per-thread stream in any thread but its owner. In such a thread, the same handle
 * means that thread's own stream.
 */
bool p2p_cuda_can_name_stream(const struct p2p_cuda_queue *queue);

/* The low bits of the number of the wait at which the stream stands; 0 if none. */
uint32_t p2p_cuda_current_wait(const struct p2p_cuda_queue *queue);

/* These bracket calls that queue work, and make the context current. The second gives @result. */
int p2p_cuda_submit_begin(struct p2p_cuda_queue *queue);
int p2p_cuda_submit_end(struct p2p_cuda_queue *queue, int result);

/* The calls below need the context current. */

/* -EOPNOTSUPP while the caller captures the stream into a graph. */
int p2p_cuda_refuse_capture(const struct p2p_cuda_queue *queue);

/* Never blocks. CUDA_ERROR_NOT_READY while the stream has work. */
CUresult p2p_cuda_queue_poll(struct p2p_cuda_queue *queue);

int p2p_cuda_queue_await(struct p2p_cuda_queue *queue, int timeout_ms);

#endif
