/* SPDX-License-Identifier: MIT */
/* The entries of the program's side, and the return marker that follows them. All need the lock. */
#ifndef P2P_RING_LEDGER_H
#define P2P_RING_LEDGER_H

#include "core/ring/state.h"

/* Takes frame .next, whose slot is not held. There must be a spare entry. */
struct p2p_entry *p2p_ledger_add(struct p2pdma_ring *ring, const struct p2pdma_frame_place *place);

/* Steps over the next @count frames, and counts them as dropped. */
void p2p_ledger_skip(struct p2pdma_ring *ring, uint32_t count);

/* Moves .next to where another process or a kernel has taken .relay. */
void p2p_ledger_follow_relay(struct p2pdma_ring *ring);

/* The program has let go of @entry. Queues may still use its slot. */
void p2p_ledger_release(struct p2pdma_ring *ring, struct p2p_entry *entry);

void p2p_ledger_tear(struct p2pdma_ring *ring, struct p2p_entry *entry);

/* Retires the entries that every queue has passed, and gives their slots back to the card. */
int p2p_ledger_sweep(struct p2pdma_ring *ring);

/* The furthest frame that the return marker can have reached. */
uint64_t p2p_ledger_furthest_return(const struct p2pdma_ring *ring);

/* Has the frame come, or will it before anything that is now put into @queue, which may be NULL? */
bool p2p_ledger_has_come(const struct p2p_entry *entry, const struct p2pdma_queue *queue);

/* The card marker's @count showed that the oldest frame of a release was lapped. Was @entry too? */
bool p2p_ledger_shares_lap(const struct p2pdma_ring *ring, const struct p2p_entry *entry,
			   uint32_t count);

/* May the host have to write the return marker once some queue has got further? */
bool p2p_ledger_awaits_queues(struct p2pdma_ring *ring);

/*
 * The frame up to which @queue itself may signal the return marker. The signal follows the queue's
 * release of the entries that are P2P_ENTRY_RELEASING with @fences. 0 if the host has to signal.
 */
uint64_t p2p_ledger_find_promise(struct p2pdma_ring *ring, const struct p2pdma_queue *queue,
				 const struct p2p_receipt *fences);

/*
 * Could queued work of an earlier lap touch the slot of frame .next after @queue or the host has?
 */
bool p2p_ledger_has_late_work(struct p2pdma_ring *ring, const struct p2pdma_queue *queue);

/* Is each entry released, and passed by every queue? */
bool p2p_ledger_is_at_rest(struct p2pdma_ring *ring);

/* Forgets every entry, and starts again from frame 0. */
void p2p_ledger_clear(struct p2pdma_ring *ring);

/* -EINVAL unless @slot is one of the ring's, and the program holds it. */
int p2p_ledger_find(struct p2pdma_ring *ring, const struct p2pdma_slot *slot,
		    struct p2p_entry **entry);

/* -EBUSY if another process or a kernel has the program's side. */
int p2p_ledger_check_holder(const struct p2pdma_ring *ring);

#endif
