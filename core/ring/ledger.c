// SPDX-License-Identifier: MIT
#include "core/ring/ledger.h"

#include <inttypes.h>

#include "core/ring/records.h"
#include "core/ring/stop.h"

/* What became of an entry that every queue has passed. */
enum outcome {
	UNDECIDED,
	USED,
	TORN,
	SPOILT,	   /* damaged, or a queue dropped work that was to read the frame */
	ABANDONED, /* its wait was ended, or a queue dropped work that was to fill it */
};

struct p2p_entry *p2p_ledger_add(struct p2pdma_ring *ring, const struct p2pdma_frame_place *place)
{
	struct p2p_slot *slot = p2p_ring_slot_of(ring, place->number);
	struct p2p_entry *entry = TAILQ_FIRST(&ring->spare);

	TAILQ_REMOVE(&ring->spare, entry, link);
	*entry = (struct p2p_entry){ .place = *place, .drops = p2p_slot_drops(&slot->public) };
	TAILQ_INSERT_TAIL(&ring->entries, entry, link);
	slot->held = entry;
	ring->entry_count++;
	ring->held_count++;
	ring->skipped = 0;
	atomic_store_explicit(&ring->next, place->number + 1, memory_order_relaxed);
	return entry;
}

static void forget(struct p2pdma_ring *ring, struct p2p_entry *entry)
{
	p2p_receipt_put(entry->arrival);
	p2p_receipt_put(entry->fences);
	TAILQ_REMOVE(&ring->entries, entry, link);
	TAILQ_INSERT_HEAD(&ring->spare, entry, link);
	ring->entry_count--;
}

void p2p_ledger_skip(struct p2pdma_ring *ring, uint32_t count)
{
	ring->next += count;
	ring->skipped += count;
	ring->dropped += count;
}

void p2p_ledger_follow_relay(struct p2pdma_ring *ring)
{
	uint32_t count;
	int32_t frames;

	if (!ring->relay || p2p_marker_load(ring->relay, &count))
		return;
	frames = (int32_t)(count - p2p_ring_count_of(ring, ring->next));
	if (frames <= 0)
		return;
	ring->next += (uint32_t)frames;
	if (ring->holder != P2P_HELD_BY_PROCESS)
		return;
	ring->acquired += (uint32_t)frames;
	ring->released += (uint32_t)frames;
}

void p2p_ledger_release(struct p2pdma_ring *ring, struct p2p_entry *entry)
{
	entry->state = P2P_ENTRY_RELEASED;
	p2p_ring_slot_of(ring, entry->place.number)->held = NULL;
	ring->held_count--;
}

void p2p_ledger_tear(struct p2pdma_ring *ring, struct p2p_entry *entry)
{
	atomic_store(&ring->runs_free, true);
	if (entry->torn)
		return;
	entry->torn = true;
	ring->dropped++;
	ring->torn++;
}

static bool is_passed(const struct p2p_entry *entry)
{
	if (entry->state != P2P_ENTRY_RELEASED)
		return false;
	for (struct p2p_receipt *fence = entry->fences; fence; fence = fence->next)
		if (!p2p_receipt_poll(fence))
			return false;
	return !entry->arrival || p2p_receipt_poll(entry->arrival);
}

bool p2p_ledger_shares_lap(const struct p2pdma_ring *ring, const struct p2p_entry *entry,
			   uint32_t count)
{
	struct p2pdma_frame_place place = p2p_ring_place(ring, entry->place.number);

	/* A card that starts its count again may write any slot. */
	if (!p2p_reached(count, entry->judged))
		return true;
	return p2p_reached(count, place.ready) && p2pdma_frame_is_lapped(&place, count);
}

/* A fence judges the oldest frame of a release, and its verdict says how far the card had come. */
static bool was_lapped(struct p2pdma_ring *ring, const struct p2p_entry *entry,
		       const struct p2p_verdict *verdict)
{
	if (verdict->status != P2PDMA_FRAME_OVERRUN)
		return false;
	atomic_store(&ring->runs_free, true);
	return p2p_ledger_shares_lap(ring, entry, entry->judged + verdict->amount);
}

static enum outcome outcome_of(struct p2pdma_ring *ring, const struct p2p_entry *entry)
{
	uint32_t arrival = P2PDMA_FRAME_GOOD;
	bool torn = entry->torn, dropped_work = entry->lost_a_copy;

	if (!is_passed(entry))
		return UNDECIDED;
	if (entry->arrival)
		arrival = entry->arrival->verdict.status;
	for (const struct p2p_receipt *fence = entry->fences; fence; fence = fence->next) {
		torn |= was_lapped(ring, entry, &fence->verdict);
		dropped_work |= fence->verdict.status == P2PDMA_FRAME_NONE;
	}

	if (arrival == P2PDMA_FRAME_NONE && !entry->torn)
		return ABANDONED;
	if (torn || arrival == P2PDMA_FRAME_OVERRUN)
		return TORN;
	if (dropped_work && p2p_ring_has(ring, P2PDMA_RING_PLAYOUT))
		return ABANDONED;
	if (dropped_work ||
	    (arrival != P2PDMA_FRAME_GOOD && !p2p_ring_has(ring, P2PDMA_RING_KEEP_DAMAGED)))
		return SPOILT;
	return USED;
}

/* The newest frames that were abandoned are handed out again, so nothing is lost. */
static void rewind_abandoned(struct p2pdma_ring *ring)
{
	struct p2p_entry *last;

	while ((last = TAILQ_LAST(&ring->entries, p2p_entry_list)) &&
	       last->place.number + 1 == ring->next && outcome_of(ring, last) == ABANDONED) {
		if (p2p_ring_has(ring, P2PDMA_RING_PLAYOUT) && !last->refused) {
			ring->dropped++;
		} else {
			ring->released--;
			ring->acquired--;
		}
		ring->next--;
		ring->skipped += last->place.skipped;
		forget(ring, last);
	}
}

static bool may_be_abandoned(struct p2pdma_ring *ring, const struct p2p_entry *entry)
{
	enum outcome outcome = outcome_of(ring, entry);

	if (outcome != UNDECIDED)
		return outcome == ABANDONED;
	if (p2p_ring_has(ring, P2PDMA_RING_PLAYOUT))
		return true;
	return entry->arrival && (!p2p_receipt_poll(entry->arrival) ||
				  entry->arrival->verdict.status == P2PDMA_FRAME_NONE);
}

/* Could a rewind still reach @entry? */
static bool may_rewind(struct p2pdma_ring *ring, const struct p2p_entry *entry)
{
	uint64_t number = entry->place.number;

	for (; entry; entry = TAILQ_NEXT(entry, link))
		if (entry->place.number != number++ || !may_be_abandoned(ring, entry))
			return false;
	return number == ring->next;
}

/* Does a queue wait for a frame that cannot come until the return marker has passed @entry? */
static bool blocks_a_wait(struct p2pdma_ring *ring, const struct p2p_entry *entry)
{
	uint64_t next_lap = entry->place.number + ring->info.slot_count;

	if (p2p_ring_stop_reason(ring))
		return false;
	while ((entry = TAILQ_NEXT(entry, link)))
		if (entry->place.number >= next_lap && entry->arrival &&
		    p2p_receipt_is_live(entry->arrival))
			return true;
	return false;
}

/*
 * Capture can go on without a frame that has come, and must if a later wait needs the slot. In
 * playout the return marker would vouch for a slot that nobody filled.
 */
static bool can_pass_abandoned(struct p2pdma_ring *ring, const struct p2p_entry *entry)
{
	if (!p2p_ring_has(ring, P2PDMA_RING_PLAYOUT))
		return !may_rewind(ring, entry) ||
		       (blocks_a_wait(ring, entry) &&
			p2p_marker_is_met(ring->info.card_marker, entry->place.ready));
	if (!may_rewind(ring, entry) || blocks_a_wait(ring, entry))
		p2p_ring_fail_with(
			ring, -ECANCELED, P2P_WAIT_CANCELLED,
			"a queue dropped the work on a frame, and later frames cannot be "
			"played out before it");
	return false;
}

static void count_card_losses(struct p2pdma_ring *ring, const struct p2p_entry *entry)
{
	uint32_t lost;

	if (!entry->arrival || entry->arrival->verdict.amount <= entry->place.skipped)
		return;
	lost = entry->arrival->verdict.amount - entry->place.skipped;
	ring->card_losses += lost;
	if (!ring->shadow)
		ring->dropped += lost;
}

static void retire(struct p2pdma_ring *ring, struct p2p_entry *entry, enum outcome outcome)
{
	if (outcome == TORN)
		p2p_ledger_tear(ring, entry);
	else if (outcome != USED)
		ring->dropped++;
	count_card_losses(ring, entry);
	forget(ring, entry);
}

static void retire_passed(struct p2pdma_ring *ring)
{
	struct p2p_entry *entry, *next;

	while ((entry = TAILQ_FIRST(&ring->entries))) {
		enum outcome outcome = outcome_of(ring, entry);

		if (outcome == UNDECIDED ||
		    (outcome == ABANDONED && !can_pass_abandoned(ring, entry)))
			break;
		retire(ring, entry, outcome);
	}
	if (!TAILQ_EMPTY(&ring->spare) || !atomic_load(&ring->runs_free))
		return;

	/* A free-running card passes a held frame, so later entries are retired too. */
	for (; entry; entry = next) {
		enum outcome outcome = outcome_of(ring, entry);

		next = TAILQ_NEXT(entry, link);
		if (outcome != UNDECIDED && outcome != ABANDONED)
			retire(ring, entry, outcome);
	}
}

static void check_promise(struct p2pdma_ring *ring)
{
	uint32_t status;

	if (!ring->promise || !p2p_receipt_poll(ring->promise))
		return;
	/* In a ring that drops, an overrun does not hold the signal back. */
	status = ring->promise->verdict.status;
	if (status == P2PDMA_FRAME_GOOD ||
	    (status == P2PDMA_FRAME_OVERRUN && p2p_ring_has(ring, P2PDMA_RING_DROP)))
		ring->returned = ring->promised;
	p2p_receipt_put(ring->promise);
	ring->promise = NULL;
	ring->promised = ring->returned;
}

int p2p_ledger_sweep(struct p2pdma_ring *ring)
{
	uint64_t oldest;
	int ret;

	/* The promise is checked first, so that every entry which it covers is retired below. */
	check_promise(ring);
	rewind_abandoned(ring);
	retire_passed(ring);
	oldest = ring->next;
	if (ring->entry_count)
		oldest = TAILQ_FIRST(&ring->entries)->place.number;

	/* A store by the host could land after the queue's store, and move the marker backwards. */
	if (ring->promise || oldest <= ring->returned)
		return 0;
	ret = p2p_marker_signal(ring->info.return_marker, p2p_ring_count_of(ring, oldest), false);
	if (!ret)
		ring->returned = ring->promised = oldest;
	return ret;
}

uint64_t p2p_ledger_furthest_return(const struct p2pdma_ring *ring)
{
	if (!ring->entry_count)
		return p2p_max(ring->next, ring->promised);
	return p2p_max(TAILQ_FIRST(&ring->entries)->place.number, ring->promised);
}

/* If a halt drops the promise, only the host can return the slot that such a wait needs. */
static bool waits_beside_promise(struct p2pdma_ring *ring)
{
	const struct p2p_entry *entry = TAILQ_LAST(&ring->entries, p2p_entry_list);

	/* Frames come in order, so nothing is awaited before one that has come. */
	for (; entry && entry->arrival; entry = TAILQ_PREV(entry, p2p_entry_list, link)) {
		if (entry->place.number < ring->promised ||
		    (entry->arrival->settled &&
		     entry->arrival->verdict.status != P2PDMA_FRAME_NONE))
			return false;
		if (entry->arrival->queue != ring->promise->queue)
			return true;
	}
	return false;
}

bool p2p_ledger_awaits_queues(struct p2pdma_ring *ring)
{
	const struct p2p_entry *entry = TAILQ_FIRST(&ring->entries);

	if (ring->promise && waits_beside_promise(ring))
		return true;
	while (entry && entry->place.number < ring->promised)
		entry = TAILQ_NEXT(entry, link);
	if (!entry)
		return ring->next > ring->promised;
	return entry->state == P2P_ENTRY_RELEASED || entry->place.number > ring->promised;
}

/* Has the receipt's item passed, or will it pass before anything that is now put into @queue? */
static bool is_ahead_in(const struct p2pdma_queue *queue, struct p2p_receipt *receipt)
{
	if (atomic_load(&receipt->settled))
		return receipt->verdict.status != P2PDMA_FRAME_NONE;
	return receipt->queue == queue;
}

bool p2p_ledger_has_come(const struct p2p_entry *entry, const struct p2pdma_queue *queue)
{
	return !entry->arrival || is_ahead_in(queue, entry->arrival);
}

/* Will every use of @entry have passed by the end of @queue's release with @fences? */
static bool is_covered(const struct p2p_entry *entry, const struct p2pdma_queue *queue,
		       const struct p2p_receipt *fences)
{
	if (entry->state == P2P_ENTRY_HELD || entry->lost_a_copy ||
	    (entry->state == P2P_ENTRY_RELEASING && entry->fences != fences))
		return false;
	for (struct p2p_receipt *fence = entry->fences; fence; fence = fence->next)
		if (!is_ahead_in(queue, fence))
			return false;
	return p2p_ledger_has_come(entry, queue);
}

/* Even a free-running card starts playout only once the first frame is returned. */
static bool card_needs_returns(const struct p2pdma_ring *ring)
{
	return !p2p_ring_has(ring, P2PDMA_RING_FREE_RUNNING) ||
	       (p2p_ring_has(ring, P2PDMA_RING_PLAYOUT) && !ring->promised);
}

uint64_t p2p_ledger_find_promise(struct p2pdma_ring *ring, const struct p2pdma_queue *queue,
				 const struct p2p_receipt *fences)
{
	const struct p2p_entry *entry;
	bool covers_own = false;
	uint64_t bound = ring->next;

	if (p2p_ring_has(ring, P2PDMA_RING_CPU_DOORBELL) ||
	    (ring->promise && !is_ahead_in(queue, ring->promise)))
		return 0;
	/*
	 * The host writes no return marker while a promise is pending. So a wait ahead of the
	 * promise would never be met if only the host can return its slot.
	 */
	if (ring->next > ring->promised + ring->info.slot_count && card_needs_returns(ring))
		return 0;
	TAILQ_FOREACH(entry, &ring->entries, link) {
		if (!is_covered(entry, queue, fences)) {
			bound = entry->place.number;
			break;
		}
		covers_own |= entry->fences == fences;
	}
	if (!covers_own || bound <= ring->promised)
		return 0;
	return bound;
}

bool p2p_ledger_has_late_work(struct p2pdma_ring *ring, const struct p2pdma_queue *queue)
{
	const struct p2p_entry *entry;

	TAILQ_FOREACH(entry, &ring->entries, link) {
		uint64_t age = ring->next - entry->place.number;

		if (age < ring->info.slot_count)
			break;
		if (age % ring->info.slot_count == 0 && !is_passed(entry) &&
		    !is_covered(entry, queue, NULL))
			return true;
	}
	return false;
}

bool p2p_ledger_is_at_rest(struct p2pdma_ring *ring)
{
	const struct p2p_entry *entry;

	TAILQ_FOREACH(entry, &ring->entries, link)
		if (!is_passed(entry))
			return false;
	return true;
}

void p2p_ledger_clear(struct p2pdma_ring *ring)
{
	while (ring->entry_count)
		forget(ring, TAILQ_FIRST(&ring->entries));
	p2p_receipt_put(ring->promise);
	ring->promise = NULL;
	ring->next = ring->returned = ring->promised = ring->card_losses = 0;
	ring->skipped = 0;
	atomic_store(&ring->runs_free, p2p_ring_has(ring, P2PDMA_RING_FREE_RUNNING));
}

int p2p_ledger_find(struct p2pdma_ring *ring, const struct p2pdma_slot *slot,
		    struct p2p_entry **entry)
{
	if (!slot || slot->index >= ring->info.slot_count ||
	    slot != &ring->slots[slot->index].public)
		return p2p_fail(EINVAL, P2P_INVALID_ARGUMENT, ring->device->name,
				"the slot is not one of this ring's");
	*entry = ring->slots[slot->index].held;
	if (!*entry || (*entry)->state != P2P_ENTRY_HELD)
		return p2p_fail(EINVAL, P2P_INVALID_ARGUMENT, ring->device->name,
				"slot %" PRIu32 " is not acquired, or is named twice", slot->index);
	return 0;
}

int p2p_ledger_check_holder(const struct p2pdma_ring *ring)
{
	if (ring->holder == P2P_HELD_BY_PROCESS)
		return p2p_fail(EBUSY, P2P_RING_BUSY, ring->device->name,
				"the program's side of this ring is shared with another process");
	if (ring->holder == P2P_HELD_BY_KERNEL)
		return p2p_fail(EBUSY, P2P_RING_BUSY, ring->device->name,
				"the program's side of this ring is lent to device code");
	return 0;
}
