// SPDX-License-Identifier: MIT
/* Giving slots up, on the host or in a queue. */
#include <inttypes.h>

#include "core/base/arguments.h"
#include "core/ring/ledger.h"
#include "core/ring/records.h"
#include "core/ring/watcher.h"

/* Until it ends, the release owns the entries of its slots, which are P2P_ENTRY_RELEASING. */
struct release {
	struct p2pdma_queue *queue;
	const struct p2pdma_slot *const *slots;
	size_t count;
	const struct p2p_entry *oldest; /* which the card overruns first */
	struct p2p_watch watch;		/* of that frame, for the host or .queue */
	/* Never queued: they only name the other queues that use a slot. */
	struct p2p_receipt *others;
	struct p2p_receipt *fences;
};

static struct p2p_entry *entry_of(struct p2pdma_ring *ring, const struct release *release, size_t i)
{
	return ring->slots[release->slots[i]->index].held;
}

static void set_fences(struct p2pdma_ring *ring, const struct release *release,
		       struct p2p_receipt *fences)
{
	for (size_t i = 0; i < release->count; i++) {
		struct p2p_entry *entry = entry_of(ring, release, i);

		p2p_receipt_put(entry->fences);
		entry->fences = p2p_receipt_get(fences);
		entry->judged = release->watch.place.ready;
	}
}

static void hold_again(struct p2pdma_ring *ring, const struct release *release, size_t count)
{
	for (size_t i = 0; i < count; i++)
		entry_of(ring, release, i)->state = P2P_ENTRY_HELD;
}

static int begin(struct p2pdma_ring *ring, struct release *release)
{
	const struct p2p_entry *oldest = NULL;

	for (size_t i = 0; i < release->count; i++) {
		struct p2p_entry *entry;
		int ret = p2p_ledger_find(ring, release->slots[i], &entry);

		/* The card must not get a slot whose memory its owner has freed. */
		if (!ret && release->slots[i]->buffer->borrowed)
			ret = p2p_buffer_check(release->slots[i]->buffer, 0, ring->info.slot_size);
		if (ret) {
			hold_again(ring, release, i);
			return ret;
		}
		entry->state = P2P_ENTRY_RELEASING;
		if (!oldest || entry->place.number < oldest->place.number)
			oldest = entry;
	}
	release->oldest = oldest;
	release->watch = p2p_ring_watch(ring, &oldest->place);
	release->watch.has_come = p2p_ledger_has_come(oldest, release->queue);
	return 0;
}

static int note_other(struct p2pdma_queue *queue, void *data)
{
	struct release *release = data;
	struct p2p_receipt *other = release->others;

	while (other && other->queue != queue)
		other = other->next;
	if (other || queue == release->queue)
		return 0;
	other = p2p_receipt_new(queue, release->others);
	if (!other)
		return p2p_fail_memory();
	release->others = other;
	return 0;
}

/* Puts a fence into every other queue that acquired one of the slots, or has a copy on it. */
static int fence_others(struct p2pdma_ring *ring, struct release *release)
{
	int ret = 0;

	for (size_t i = 0; i < release->count && !ret; i++) {
		const struct p2pdma_slot *slot = release->slots[i];
		const struct p2p_receipt *arrival = entry_of(ring, release, i)->arrival;
		const void *copier = atomic_load(&slot->buffer->copied_by);

		if (arrival)
			ret = note_other(arrival->queue, release);
		if (!ret && copier && copier != release->queue)
			ret = p2p_queues_find_copies(slot->buffer, slot->offset, slot->size,
						     note_other, release);
	}
	for (struct p2p_receipt *other = release->others; other && !ret; other = other->next) {
		struct p2p_watch watch = release->watch;

		watch.has_come = p2p_ledger_has_come(release->oldest, other->queue);
		ret = p2p_queue_fence(other->queue, &watch, &release->fences);
	}
	return ret;
}

/* A "synchronous" copy of the caller may still read or fill a slot. */
static int settle_copies(struct p2pdma_ring *ring, const struct p2pdma_queue *queue)
{
	if (queue && (queue->follows_copies || !p2p_ring_has(ring, P2PDMA_RING_PLAYOUT)))
		return 0;
	return p2p_devices_settle(ring->object.context);
}

/*
 * A fence tells only of copies that were still queued. Call this once the fences are in place, so
 * that either they or the slot's count show each drop.
 */
static void find_lost_copies(struct p2pdma_ring *ring, const struct release *release)
{
	for (size_t i = 0; i < release->count; i++) {
		struct p2p_entry *entry = entry_of(ring, release, i);

		entry->lost_a_copy = entry->drops != p2p_slot_drops(release->slots[i]);
	}
}

static int report_unfilled(struct p2pdma_ring *ring, const struct release *release)
{
	for (size_t i = 0; i < release->count; i++) {
		const struct p2p_entry *entry = entry_of(ring, release, i);

		if (entry->lost_a_copy)
			return p2p_fail(ECANCELED, P2P_WAIT_CANCELLED, ring->device->name,
					"a queue dropped a copy on frame %" PRIu64
					", so the card does not get it",
					entry->place.number);
	}
	return 0;
}

/* The queue signals the return marker itself where it can, so that the host has nothing to do. */
static struct p2p_work draft_release(struct p2pdma_ring *ring, struct release *release)
{
	struct p2p_work draft = { P2P_WORK_FENCE };
	uint64_t bound;

	set_fences(ring, release, release->fences);
	find_lost_copies(ring, release);
	bound = p2p_ledger_find_promise(ring, release->queue, release->fences);
	if (bound) {
		draft = p2p_work_of_marker(P2P_WORK_SIGNAL, ring->info.return_marker,
					   p2p_ring_count_of(ring, bound));
		p2p_receipt_put(ring->promise);
		ring->promise = p2p_receipt_get(release->fences);
		ring->promised = bound;
	}
	draft.watch = release->watch;
	draft.receipt = release->fences;
	return draft;
}

static int check_queue(struct p2pdma_ring *ring, const struct release *release)
{
	struct p2p_work draft = { P2P_WORK_FENCE };

	if (!p2p_ring_has(ring, P2PDMA_RING_CPU_DOORBELL))
		draft = p2p_work_of_marker(P2P_WORK_SIGNAL, ring->info.return_marker, 0);
	draft.watch = release->watch;
	return p2p_queue_check(release->queue, &draft);
}

/* The new promise could not be queued, so the promise that it replaced counts again. */
static void withdraw_promise(struct p2pdma_ring *ring, const struct release *release,
			     struct p2p_receipt *earlier, uint64_t promised)
{
	if (ring->promise != release->fences)
		return;
	p2p_receipt_put(ring->promise);
	ring->promise = p2p_receipt_get(earlier);
	ring->promised = promised;
}

/* Sets @done if the slots are released. They are released even if a halt refused the signal. */
static int release_in_queue(struct p2pdma_ring *ring, struct release *release, bool *done)
{
	struct p2p_receipt *receipt = p2p_receipt_new(release->queue, release->fences), *earlier;
	struct p2p_work draft;
	uint64_t promised;
	int ret;

	if (!receipt)
		return p2p_fail_memory();
	release->fences = receipt;
	pthread_mutex_lock(&ring->lock);
	earlier = p2p_receipt_get(ring->promise);
	promised = ring->promised;
	draft = draft_release(ring, release);
	pthread_mutex_unlock(&ring->lock);

	ret = p2p_queue_submit_release(release->queue, &draft);
	*done = atomic_load(&receipt->queued);
	if (!*done) {
		pthread_mutex_lock(&ring->lock);
		withdraw_promise(ring, release, earlier, promised);
		pthread_mutex_unlock(&ring->lock);
	}
	p2p_receipt_put(earlier);
	return ret;
}

static int report_torn(const struct p2pdma_ring *ring, const struct p2p_entry *entry)
{
	return p2p_fail(EOVERFLOW, P2P_RING_OVERRUN, ring->device->name,
			"the card reached the slot of frame %" PRIu64 " while the program held it",
			entry->place.number);
}

/* The host's verdict on the frames that it releases. @count was read after their last use. */
static int judge(struct p2pdma_ring *ring, const struct release *release, uint32_t count)
{
	bool lapped = p2p_watch_is_lapped(&release->watch, count);
	int ret = 0;

	if (lapped)
		atomic_store(&ring->runs_free, true);
	for (size_t i = 0; i < release->count; i++) {
		struct p2p_entry *entry = entry_of(ring, release, i);
		uint32_t arrival = P2PDMA_FRAME_GOOD;

		if (entry->arrival && p2p_receipt_poll(entry->arrival))
			arrival = entry->arrival->verdict.status;
		if (arrival == P2PDMA_FRAME_NONE) {
			if (!ret)
				ret = p2p_fail(ECANCELED, P2P_WAIT_CANCELLED, ring->device->name,
					       "the wait for frame %" PRIu64
					       " was ended before it came",
					       entry->place.number);
		} else if (arrival == P2PDMA_FRAME_OVERRUN ||
			   (lapped && p2p_ledger_shares_lap(ring, entry, count))) {
			p2p_ledger_tear(ring, entry);
			if (ret != -EOVERFLOW)
				ret = report_torn(ring, entry);
		}
	}
	return ret;
}

static int read_final_count(struct p2pdma_ring *ring, const struct release *release,
			    uint32_t *count)
{
	*count = release->watch.place.ready;
	if (!release->watch.count)
		return 0;
	/* No load of the frames' bytes may pass the load of the count that vouches for them. */
	p2p_read_fence();
	return p2p_marker_load(ring->info.card_marker, count);
}

static int end(struct p2pdma_ring *ring, const struct release *release, uint32_t count, int result)
{
	int ret;

	set_fences(ring, release, release->fences);
	if (!release->queue) {
		find_lost_copies(ring, release);
		result = judge(ring, release, count);
	}
	if (!result && p2p_ring_has(ring, P2PDMA_RING_PLAYOUT))
		result = report_unfilled(ring, release);
	for (size_t i = 0; i < release->count; i++)
		p2p_ledger_release(ring, entry_of(ring, release, i));
	ring->released += release->count;
	ret = p2p_ledger_sweep(ring);
	p2p_watcher_notify(ring);
	if (result)
		return result;
	return ret;
}

/* Call with the ring's lock held and the release begun. Drops the lock. */
static int carry_out(struct p2pdma_ring *ring, struct release *release)
{
	bool done = false;
	uint32_t count = 0;
	int ret;

	pthread_mutex_unlock(&ring->lock);
	ret = settle_copies(ring, release->queue);
	if (!ret && release->queue)
		ret = check_queue(ring, release);
	if (!ret)
		ret = fence_others(ring, release);
	if (!ret && (release->queue || release->fences)) {
		pthread_mutex_lock(&ring->lock);
		ret = p2p_watcher_start(ring);
		pthread_mutex_unlock(&ring->lock);
	}
	if (!ret && release->queue) {
		ret = release_in_queue(ring, release, &done);
	} else if (!ret) {
		ret = read_final_count(ring, release, &count);
		done = !ret;
	}

	pthread_mutex_lock(&ring->lock);
	if (done) {
		ret = end(ring, release, count, ret);
	} else {
		set_fences(ring, release, NULL);
		hold_again(ring, release, release->count);
	}
	pthread_mutex_unlock(&ring->lock);
	/* Another thread may wait for one of the slots. */
	p2p_pace_wake(&ring->info.card_marker->pace);
	p2p_receipt_put(release->others);
	p2p_receipt_put(release->fences);
	return ret;
}

static int find_oldest(struct p2pdma_ring *ring, const struct p2pdma_slot **slot)
{
	const struct p2p_entry *entry;

	TAILQ_FOREACH(entry, &ring->entries, link) {
		if (entry->state == P2P_ENTRY_HELD) {
			*slot = &p2p_ring_slot_of(ring, entry->place.number)->public;
			return 0;
		}
	}
	return p2p_fail(EINVAL, P2P_INVALID_ARGUMENT, ring->device->name, "no slot is acquired");
}

/* Takes the oldest slot if @slots is NULL. */
static int release_slots(struct p2pdma_ring *ring, struct p2pdma_queue *queue,
			 const struct p2pdma_slot *const *slots, size_t count)
{
	struct release release = { queue, slots, count };
	const struct p2pdma_slot *oldest = NULL;
	int ret = 0;

	pthread_mutex_lock(&ring->lock);
	if (!slots) {
		release.slots = &oldest;
		ret = find_oldest(ring, &oldest);
	}
	if (!ret && ring->peer)
		ret = p2p_peer_check_live(ring->peer);
	if (!ret)
		ret = begin(ring, &release);
	if (!ret)
		return carry_out(ring, &release);
	pthread_mutex_unlock(&ring->lock);
	return ret;
}

int p2pdma_ring_release_slots(struct p2pdma_ring *ring, struct p2pdma_queue *queue,
			      const struct p2pdma_slot *const *slots, size_t count)
{
	if (!p2p_enter(p2p_usable(ring) && (!queue || p2p_usable(queue)) && (slots || !count)))
		return p2p_fail_null();
	if (!count)
		return 0;
	return release_slots(ring, queue, slots, count);
}

int p2pdma_ring_release(struct p2pdma_ring *ring, struct p2pdma_queue *queue)
{
	if (!p2p_enter(p2p_usable(ring) && (!queue || p2p_usable(queue))))
		return p2p_fail_null();
	return release_slots(ring, queue, NULL, 1);
}
