/* SPDX-License-Identifier: MIT */
/*
 * The ring: a capture or playout loop, ready made. The rules at the top of p2pdma.h apply.
 *
 * Frame n, counting from 0, uses slot n % slot_count. Two markers count frames, both starting at
 * .first_count. The card marker counts those that the card has finished with: written in
 * capture, taken in playout. The return marker counts those that the program has released.
 *
 * The program acquires a slot, works on it and releases it. A card that counts for itself writes
 * the card marker and watches the return marker. For a card that only interrupts, the host claims
 * a slot, starts the card on it and publishes it. Acquire, release, claim and publish may run
 * beside each other, but each of the four takes one thread at a time.
 */
#ifndef P2PDMA_RING_H
#define P2PDMA_RING_H

#include <p2pdma/p2pdma.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define P2PDMA_RING_MAX_SLOTS 4096

#define P2PDMA_RING_PLAYOUT	   (1u << 0) /* the program fills slots; default: the card does */
#define P2PDMA_RING_CARD_COUNTS	   (1u << 1) /* the card writes its marker; default: the host */
#define P2PDMA_RING_DROP	   (1u << 2) /* drop frames when full; default: wait */
#define P2PDMA_RING_SEPARATE_SLOTS (1u << 3) /* each slot is its own dma-buf, as V4L2 needs */

struct p2pdma_ring;

struct p2pdma_ring_options {
	size_t struct_size;
	uint64_t flags;
	uint64_t buffer_flags; /* P2PDMA_BUFFER_..., for the slots */
	uint64_t map_flags;    /* P2PDMA_MAP_..., for the slots and markers */
	uint32_t first_count;
	uint32_t reserved;
	/* Put the return marker in the card. DirectGMA needs this for a card that counts. */
	struct p2pdma_bar *marker_bar;
	uint64_t marker_offset;
	/*
	 * Playout only: put the slots in the card too, back to back, so that the GPU writes them
	 * and the card need not read. Needs .marker_bar. DirectGMA has no other playout.
	 */
	struct p2pdma_bar *slot_bar;
	uint64_t slot_offset;
};

struct p2pdma_slot {
	struct p2pdma_buffer *buffer; /* belongs to the ring */
	uint64_t offset;
	uint64_t size;
	const struct p2pdma_segment *segments; /* none without a peer, or for slots in the card */
	size_t segment_count;
	uint32_t index;
};

struct p2pdma_ring_info {
	struct p2pdma_marker *card_marker; /* both belong to the ring */
	struct p2pdma_marker *return_marker;
	uint64_t card_marker_address;	/* bus addresses, for a card that counts; else 0 */
	uint64_t return_marker_address; /* also 0 where the marker is in the card */
	uint64_t slot_size;
	uint32_t slot_count;
};

/* The caller sets .struct_size; the library fills in the rest. */
struct p2pdma_ring_counts {
	size_t struct_size;
	uint64_t acquired;
	uint64_t released;
	uint64_t dropped;
	uint64_t waited; /* times that the host had to wait for a free slot */
};

/**
 * Allocate the slots on @device and map them for @peer, each within the card's limits. @peer may
 * be NULL where a driver takes the slots as dma-bufs. Nothing is allocated after this call, and
 * nothing is written into the card: its copy of the return marker is the caller's to set.
 * Errors as p2pdma_buffer_alloc(), p2pdma_buffer_map() and p2pdma_bar_import().
 */
int p2pdma_ring_open(struct p2pdma_device *device, struct p2pdma_peer *peer, uint32_t slot_count,
		     uint64_t slot_size, const struct p2pdma_ring_options *options,
		     struct p2pdma_ring **ring);

/** Close a ring. The card must have stopped using it. */
void p2pdma_ring_close(struct p2pdma_ring *ring);

/** Describe a ring. */
const struct p2pdma_ring_info *p2pdma_ring_get_info(const struct p2pdma_ring *ring);

/** The slot at @index, to program a card before the stream starts. NULL past the last. */
const struct p2pdma_slot *p2pdma_ring_get_slot(const struct p2pdma_ring *ring, uint32_t index);

/** Count the frames so far. Any thread may ask. */
int p2pdma_ring_get_counts(const struct p2pdma_ring *ring, struct p2pdma_ring_counts *counts);

/**
 * Take the next slot: a full one in capture, a free one in playout. With a NULL @queue the host
 * waits. Otherwise the call returns at once and the queue waits, so only its later work may use
 * the slot; the host still waits, up to @timeout_ms, where the queue cannot judge the wrap.
 *
 * A card that counts and ignores the return marker overwrites frames. The host's acquire sees
 * that, skips them and counts them as dropped; slots that are still held were overwritten too.
 * Without P2PDMA_RING_DROP that call fails with -EOVERFLOW, and the next goes on.
 * -ENOBUFS: a playout ring that drops is full, and the frame was counted as dropped.
 * -EDEADLK: every slot is acquired already. -ETIMEDOUT. -ENODEV: the peer was revoked.
 */
int p2pdma_ring_acquire(struct p2pdma_ring *ring, struct p2pdma_queue *queue, int timeout_ms,
			const struct p2pdma_slot **slot);

/**
 * Hand the oldest acquired slot to the card: now, or with a @queue after that queue's work.
 * -EBUSY: an earlier release is still pending on another queue, and would be overtaken.
 * -EINVAL: no slot is acquired. -ENODEV: the peer was revoked.
 */
int p2pdma_ring_release(struct p2pdma_ring *ring, struct p2pdma_queue *queue);

/**
 * Take the next slot for a card that does not count: a free one in capture, a full one in
 * playout. -ENOBUFS: a capture ring that drops is full, and the frame was counted as dropped.
 * -EDEADLK: every slot is claimed already. -ETIMEDOUT. -ENODEV: the peer was revoked.
 */
int p2pdma_ring_claim(struct p2pdma_ring *ring, int timeout_ms, const struct p2pdma_slot **slot);

/**
 * Say that the card has finished with the oldest claimed slot. Includes the GPU's flush.
 * -EINVAL: no slot is claimed, or the card counts. -ENODEV: the peer was revoked.
 */
int p2pdma_ring_publish(struct p2pdma_ring *ring);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
