/* SPDX-License-Identifier: MIT */
/*
 * Queue: ordered work of a device. Calls return once the work is queued, and the queue keeps the
 * buffers and markers of each operation alive until that has ended.
 *
 *	done | done | wait | copy | signal | ...
 *	              ^ if this wait is ended, the copy and the signal are dropped
 *
 * A cancel, a close or a revoke can end a wait before its marker comes. The queue then halts, as it
 * does at an overrun frame: the marker keeps its value, and the later copies, signals and doorbells
 * are dropped. A halted queue refuses work until p2pdma_queue_finish() has reported the reason.
 *
 * Every call that queues work can give:
 * -ERANGE: a range passes its buffer's end.
 * -EXDEV: the queue's device cannot reach a buffer or marker.
 * -ENODEV: an import, or the card of an awaited marker, was revoked.
 * -EAGAIN: the queue is full, and its first wait has not been met for a second.
 */
#ifndef P2PDMA_QUEUE_H
#define P2PDMA_QUEUE_H

#include <p2pdma/handles.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/** Make a queue. cuda.h, hip.h and opencl.h can adopt the caller's own stream instead. */
int p2pdma_queue_open(struct p2pdma_device *device, struct p2pdma_queue **queue);

/**
 * Close a queue, once its work has ended. If the queue stands at a wait for 100 ms, and no other
 * queue is about to signal that marker, the wait is ended and the log gets `wait-cancelled`. If the
 * caller's own work blocks the stream for 10 s, the call returns and the queue is freed later.
 */
void p2pdma_queue_close(struct p2pdma_queue *queue);

/**
 * Copy @size bytes between ranges that do not overlap.
 * -EINVAL: the ranges overlap, even through different handles.
 * -EFAULT: a range has an unmapped page.
 */
int p2pdma_queue_copy(struct p2pdma_queue *queue, struct p2pdma_buffer *to, uint64_t to_offset,
		      struct p2pdma_buffer *from, uint64_t from_offset, uint64_t size);

struct p2pdma_extent {
	uint64_t offset;
	uint64_t size;
};

/**
 * Copy @extents of @from, one after the other, to @to_offset of @to: on a GPU in one step, at any
 * alignment. The list is copied. Errors as p2pdma_queue_copy().
 */
int p2pdma_queue_gather(struct p2pdma_queue *queue, struct p2pdma_buffer *to, uint64_t to_offset,
			struct p2pdma_buffer *from, const struct p2pdma_extent *extents,
			size_t count);

/**
 * Hold later work until a marker in the device's memory has reached @value and the card's writes
 * are visible.
 * -EOPNOTSUPP: the marker is in a card, or this queue cannot wait.
 */
int p2pdma_queue_wait(struct p2pdma_queue *queue, struct p2pdma_marker *marker, uint32_t value);

/**
 * Hold later work until all that the program has queued so far, in any stream of the GPU, has run.
 * Use this when you do not know which streams use a buffer. A device with no streams has nothing to
 * wait for. Before CUDA 12.5, and in an adopted HIP stream, the host waits in place of the queue.
 * The call ends any graph capture that is in progress.
 * -EOPNOTSUPP: the device is DirectGMA.
 */
int p2pdma_queue_wait_device(struct p2pdma_queue *queue);

/** Set a marker after the writes of all earlier work. */
int p2pdma_queue_signal(struct p2pdma_queue *queue, struct p2pdma_marker *marker, uint32_t value);

/**
 * Write a register of an imported BAR with one 32-bit store, after all earlier work's writes. Where
 * the GPU may not map the BAR, import it for the "host" device: the CPU then makes the store.
 */
int p2pdma_queue_doorbell(struct p2pdma_queue *queue, struct p2pdma_buffer *registers,
			  uint64_t offset, uint32_t value);

/**
 * Wait until all queued work has ended, and lift a halt.
 * -ETIMEDOUT: the work stays queued.
 * -ECANCELED: a wait was cancelled, or its ring was.
 * -ENODEV: a card that the work needed was revoked, or has left the bus.
 * -EOVERFLOW: the card overran a frame that the queue had acquired.
 * -EBADMSG: a frame that the queue had acquired was truncated or damaged.
 * -EPIPE: the process at the other end of a shared ring is gone.
 * -EIO: work failed, or an engine did.
 */
int p2pdma_queue_finish(struct p2pdma_queue *queue, int timeout_ms);

/* A queue's operations have rising numbers, from 1. Not every number need be used. */
struct p2pdma_queue_progress {
	size_t struct_size;
	uint64_t queued;  /* no operation so far has a higher number */
	uint64_t ended;	  /* all up to here have run or were dropped, and use no memory any more */
	uint64_t waiting; /* the first wait whose marker has not come; 0 if none */
};

/**
 * Ask how far the queue has come. While a GPU is busy, .ended can lag by a few operations. Only
 * p2pdma_queue_finish() reports a halt. In an adopted OpenCL queue the call can take 5 ms.
 */
int p2pdma_queue_get_progress(struct p2pdma_queue *queue, struct p2pdma_queue_progress *progress);

/**
 * End the queue's first unmet wait, if it has one. Any thread may call this at any time. If the
 * marker comes during the call, work in a GPU's stream may still run, although
 * p2pdma_queue_finish() gives -ECANCELED.
 */
int p2pdma_queue_cancel(struct p2pdma_queue *queue);

/* One side of a pitched copy. Row y of slice z is at offset + z * slice_pitch + y * row_pitch. */
struct p2pdma_region {
	struct p2pdma_buffer *buffer;
	uint64_t offset;
	uint64_t row_pitch;   /* default: the width */
	uint64_t slice_pitch; /* default: row_pitch * height */
};

/* A 2D or 3D copy. No byte may be in both regions. */
struct p2pdma_pitched_copy {
	size_t struct_size;
	uint64_t flags; /* none yet */
	struct p2pdma_region to;
	struct p2pdma_region from;
	uint64_t width;	 /* bytes in a row */
	uint64_t height; /* rows in a slice; default 1 */
	uint64_t depth;	 /* slices; default 1 */
};

/**
 * Check a pitched copy and queue it. Only the bytes that it touches need be mapped.
 * -EFAULT: such a byte is unmapped. The finding names the row, and nothing was queued.
 */
int p2pdma_queue_copy_pitched(struct p2pdma_queue *queue, const struct p2pdma_pitched_copy *shape);

/**
 * Check a pitched copy once, to run it many times on the queues of @device. Its pages must stay
 * mapped while it is used. Errors as p2pdma_queue_copy_pitched().
 */
int p2pdma_copy_prepare(struct p2pdma_device *device, const struct p2pdma_pitched_copy *shape,
			struct p2pdma_copy **copy);

/** Queue a prepared copy. */
int p2pdma_queue_copy_prepared(struct p2pdma_queue *queue, struct p2pdma_copy *copy);

/** Close a prepared copy. */
void p2pdma_copy_close(struct p2pdma_copy *copy);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
