// SPDX-License-Identifier: MIT
/* What the program asks and says about a slot that it holds. */
#include <inttypes.h>

#include "core/base/arguments.h"
#include "core/ring/ledger.h"
#include "core/ring/records.h"

static int describe(struct p2pdma_ring *ring, struct p2p_entry *entry, struct p2pdma_frame *frame)
{
	struct p2pdma_frame *known = &p2p_ring_slot_of(ring, entry->place.number)->public.frame;
	struct p2pdma_frame_place place = p2p_ring_place(ring, entry->place.number);
	bool ended = entry->arrival && p2p_receipt_poll(entry->arrival) &&
		     entry->arrival->verdict.status == P2PDMA_FRAME_NONE;
	bool has_come = p2p_ledger_has_come(entry, NULL);
	uint32_t count = place.ready;
	int ret = 0;

	*frame = *known;
	if (ended)
		return 0;
	if (place.lap || entry->arrival)
		ret = p2p_ring_read_count(ring, place.ready, &count);
	if (ret || !(has_come || p2p_reached(count, place.ready)))
		return ret;
	place.skipped = entry->place.skipped;
	if (entry->arrival)
		ret = p2p_ring_describe(ring, &place, count, frame);
	else if (p2pdma_frame_is_lapped(&place, count))
		frame->status = P2PDMA_FRAME_OVERRUN;
	/* Only p2pdma_ring_set_length() gives a length to a frame that is not judged yet. */
	if (known->length)
		frame->length = known->length;
	return ret;
}

int p2pdma_ring_get_frame(struct p2pdma_ring *ring, const struct p2pdma_slot *slot,
			  struct p2pdma_frame *frame)
{
	struct p2p_entry *entry;
	int ret;

	if (!p2p_enter(p2p_usable(ring) && slot && frame))
		return p2p_fail_null();
	/*
	 * None of the caller's loads of the frame may pass the load of the count that vouches for
	 * it.
	 */
	p2p_read_fence();
	pthread_mutex_lock(&ring->lock);
	ret = p2p_ledger_find(ring, slot, &entry);
	if (!ret)
		ret = describe(ring, entry, frame);
	pthread_mutex_unlock(&ring->lock);
	return ret;
}

static int check_length(struct p2pdma_ring *ring, uint64_t length)
{
	const char *name = ring->device->name;
	int ret;

	if (!p2p_ring_has(ring, P2PDMA_RING_PLAYOUT))
		return p2p_fail(EINVAL, P2P_INVALID_ARGUMENT, name,
				"this ring captures, so the card gives each frame's length");
	ret = p2p_ring_check_length(ring, length);
	if (ret)
		return ret;
	if (!ring->record_count && length != ring->info.slot_size)
		return p2p_fail(EOPNOTSUPP, P2P_UNSUPPORTED, name,
				"this ring's card reads no records, and always takes a whole slot");
	if (ring->runner && ring->runner->check_length)
		return ring->runner->check_length(ring->runner, length);
	return 0;
}

int p2pdma_ring_set_length(struct p2pdma_ring *ring, const struct p2pdma_slot *slot,
			   uint64_t length)
{
	struct p2p_entry *entry;
	int ret;

	if (!p2p_enter(p2p_usable(ring) && slot))
		return p2p_fail_null();
	ret = check_length(ring, length);
	if (ret)
		return ret;
	pthread_mutex_lock(&ring->lock);
	ret = p2p_ledger_find(ring, slot, &entry);
	if (!ret)
		ret = p2p_ring_put_length(ring, entry->place.number, length);
	if (!ret)
		ring->slots[slot->index].public.frame.length = length;
	pthread_mutex_unlock(&ring->lock);
	return ret;
}
