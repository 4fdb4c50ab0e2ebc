/* SPDX-License-Identifier: MIT */
/*
 * One item of a queue's work, and what a back end does with it.
 *
 * Core offers each item to the back end in order. An item that the device cannot take yet is
 * deferred, with all behind it, and the queue's worker thread offers it again or does it on the
 * host. A wait that is ended halts the queue: every later item is skipped until the next finish.
 * A device can keep that promise in one of two ways:
 *
 *	guards	The device waits itself. halt() ends its wait, and its later items check a flag.
 *	gates	The host waits, so nothing is issued behind an unmet wait. Where the caller has the
 *		stream too, hold() puts a gate into it for each deferred item. A device that cannot
 *		have gates admits no wait there, and hold() only marks the item's place.
 */
#ifndef P2P_WORK_H
#define P2P_WORK_H

#include <p2pdma/frame.h>

#include "core/base/stock.h"
#include "core/buffer/marker.h"

enum p2p_work_kind {
	P2P_WORK_COPY,	  /* .shape.width bytes; the height and the depth are 1 */
	P2P_WORK_PITCHED, /* every default of .shape is filled in */
	P2P_WORK_GATHER,  /* .extents of .shape.from, which are .shape.width bytes in all */
	P2P_WORK_WAIT,	  /* this and the next two have their word at .shape.to */
	P2P_WORK_SIGNAL,
	P2P_WORK_DOORBELL,
	P2P_WORK_FENCE, /* only tells that the work before it has ended */
};

/* The frame that a wait acquires, or that a signal or a fence releases. */
struct p2p_watch {
	struct p2p_object *ring;     /* held, so that the slots outlive the work on them */
	struct p2pdma_marker *count; /* the card marker; NULL where there is nothing to judge */
	struct p2pdma_frame_place place;
	uint32_t tolerated; /* a bit for each status that does not halt the queue */
	bool has_come;	    /* for a release: the frame has come by the time that it is judged */

	/* For a wait: the frame's record, if the ring has any, and where its description goes. */
	struct p2pdma_buffer *records;
	uint64_t record_offset;
	struct p2pdma_buffer *frames;
	uint64_t frame_offset;
};

/* What became of a watched frame. */
struct p2p_verdict {
	uint32_t status; /* enum p2pdma_frame_status; NONE if the item was skipped */
	uint32_t amount; /* at a wait, the frames lost before it; else the marker's lead */
};

enum p2p_work_state {
	P2P_WORK_DEFERRED,
	P2P_WORK_IN_HAND, /* a thread is issuing or performing it */
	P2P_WORK_ISSUED,
	P2P_WORK_RECALLED, /* skipped so that the device goes idle; deferred again later */
	P2P_WORK_PASSED,
	P2P_WORK_SKIPPED,
	P2P_WORK_FAILED,
};

struct p2p_receipt;

struct p2p_work {
	enum p2p_work_kind kind;
	struct p2pdma_pitched_copy shape;
	const struct p2pdma_extent *extents;
	size_t extent_count;
	struct p2pdma_marker *marker; /* of a wait or a signal */
	uint32_t value;
	atomic_bool met; /* the host has seen the awaited value */
	bool spin;	 /* the caller prefers a fast wait to a cheap one */
	struct p2p_watch watch;
	struct p2p_receipt *receipt; /* optional */

	/* Core sets these. */
	uint64_t number;
	enum p2p_work_state state;
	bool held;	     /* hold() has put a gate into the caller's stream */
	atomic_bool arrived; /* all earlier work has ended, the caller's too */
	bool vain; /* a fence of a halted queue: it counts as skipped once it has passed */
	uint64_t host_until_ns; /* a deferred wait is offered to the device after this time */
	struct p2p_verdict verdict;
	TAILQ_ENTRY(p2p_work) link;

	/* The back end's, zero at first. */
	void *handles[3];
	uint64_t notes[3];
};

/* What issue() can answer, besides an error. */
enum p2p_answer {
	P2P_ISSUED,
	P2P_ON_HOST, /* core does it through the CPU's windows, once the item has arrived */
	P2P_LATER,   /* core asks again, at the latest when the item has arrived */
};

/*
 * Core has checked each item's ranges, and has called reach() for its buffers. issue(), hold() and
 * resume() run with the queue's submit_lock held, except for the issue() of a held item. progress()
 * and halt() run in any thread with the queue's lock held, so they must not block.
 */
struct p2p_queue_ops {
	/* Optional, both or neither. An open that adopts the caller's stream sets .exposed. */
	int (*open)(struct p2pdma_queue *queue);
	void (*close)(struct p2pdma_queue *queue); /* the queue is idle */
	/* Optional. Refuses a shape that touches an unmapped byte. */
	int (*check_shape)(struct p2pdma_device *device, const struct p2pdma_pitched_copy *shape);
	/* Optional. Refuses an item before it is queued, in the caller's thread, with no lock. */
	int (*check)(struct p2pdma_queue *queue, const struct p2p_work *work);
	/* Optional. p2pdma_queue_wait_device(), in the caller's thread, with no lock. */
	int (*wait_device)(struct p2pdma_queue *queue);

	/*
	 * Without issue(), progress() and finish(), the worker does all work on the host. The
	 * caller's stream stands at a held item's gate, so such an item must be issued to another
	 * stream.
	 */
	int (*issue)(struct p2pdma_queue *queue, struct p2p_work *work);
	/*
	 * The state of the oldest issued item: ISSUED while it runs. Any other answer is final.
	 * Sets .arrived of a wait once the device stands at that wait.
	 */
	enum p2p_work_state (*progress)(struct p2pdma_queue *queue, struct p2p_work *work);
	/*
	 * Waits for all that is in the stream, the caller's work too, and lets progress() know.
	 * -ETIMEDOUT has no finding. Any thread may call it, at any time.
	 */
	int (*finish)(struct p2pdma_queue *queue, int timeout_ms);

	/*
	 * Guards. halt() orders the device to skip item @number and all later items, unless it is
	 * too late. Of several orders, the lowest number counts. halt() is true once the skip is
	 * certain. resume() takes the order back when the stream is idle.
	 */
	bool (*halt)(struct p2pdma_queue *queue, uint64_t number);
	void (*resume)(struct p2pdma_queue *queue);
	/* Optional. False while a wait of this queue would hold up the device's other work. */
	bool (*admit_wait)(struct p2pdma_queue *queue);

	/* Gates. is_at_gate() gives 1 once earlier work has ended, 0 until then, or an error. */
	int (*hold)(struct p2pdma_queue *queue, struct p2p_work *work);
	int (*is_at_gate)(struct p2pdma_queue *queue, struct p2p_work *work);
	void (*lift)(struct p2pdma_queue *queue, struct p2p_work *work);
};

static inline bool p2p_work_is_copy(const struct p2p_work *work)
{
	return work->kind <= P2P_WORK_GATHER;
}

/* Is @work a signal or a fence whose frame is to be judged? */
static inline bool p2p_work_releases(const struct p2p_work *work)
{
	return work->kind != P2P_WORK_WAIT && work->watch.count && !work->vain;
}

/* A count below the frame's own means an overrun only if the frame had come. */
static inline bool p2p_watch_is_lapped(const struct p2p_watch *watch, uint32_t count)
{
	return (watch->has_come || p2p_reached(count, watch->place.ready)) &&
	       p2pdma_frame_is_lapped(&watch->place, count);
}

/* Does @status of a watched frame stop the queue? */
static inline bool p2p_watch_halts(const struct p2p_watch *watch, uint32_t status)
{
	return status != P2PDMA_FRAME_GOOD && !(watch->tolerated & 1u << status);
}

/* A copy of @draft that holds what it uses and owns its extents. NULL without memory. */
struct p2p_work *p2p_work_new(struct p2p_stock *stock, const struct p2p_work *draft);

/* The item can be a buffer's last holder, and a release takes several locks, so hold none. */
void p2p_work_free(struct p2p_stock *stock, struct p2p_work *work);

/* Does the item read or write a BAR of @card? */
bool p2p_work_touches_card(const struct p2p_work *work, const struct p2p_revocable *card);

/* Was a card revoked that the item needs? A GPU's driver can give -ENODEV too. */
bool p2p_work_lost_card(const struct p2p_work *work);

/* Is @work a copy to or from this range? */
bool p2p_work_touches_range(const struct p2p_work *work, const struct p2pdma_buffer *buffer,
			    uint64_t offset, uint64_t size);

/* Is @work a copy from one of @ranges, which are apart and in rising order? */
bool p2p_work_reads(const struct p2p_work *work, const struct p2pdma_buffer *buffer,
		    const struct p2pdma_extent *ranges, size_t count);

/* Counts a copy as dropped, in both of its buffers. */
void p2p_work_count_drop(const struct p2p_work *work);

/* From a region's first byte to its last. Saturates. */
uint64_t p2p_span(uint64_t count, uint64_t pitch, uint64_t size);
uint64_t p2p_region_span(const struct p2pdma_region *region,
			 const struct p2pdma_pitched_copy *shape);

#endif
