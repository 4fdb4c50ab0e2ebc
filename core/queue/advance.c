// SPDX-License-Identifier: MIT
#include "core/queue/advance.h"

#include "core/buffer/record.h"
#include "core/queue/cpu_copy.h"

bool p2p_work_pick_up(struct p2pdma_queue *queue, struct p2p_work *work)
{
	work->state = P2P_WORK_IN_HAND;
	if (!work->held)
		work->arrived = work == TAILQ_FIRST(&queue->pending) && !queue->exposed;
	return p2p_backlog_is_doomed(queue, work) && !work->vain;
}

static int describe(const struct p2p_watch *watch, const struct p2pdma_frame *frame)
{
	return p2p_record_write(watch->frames, watch->frame_offset, frame, sizeof(*frame));
}

int p2p_work_skip(struct p2p_work *work)
{
	struct p2pdma_frame none = { .sequence = work->watch.place.number };

	if (work->watch.frames)
		describe(&work->watch, &none);
	return P2P_WORK_SKIPPED;
}

static int conclude(struct p2p_work *work, uint32_t status, uint32_t amount)
{
	work->verdict = (struct p2p_verdict){ status, amount };
	if (p2p_watch_halts(&work->watch, status))
		return P2P_WORK_SKIPPED;
	return P2P_WORK_PASSED;
}

static int acquire_on_host(struct p2p_work *work)
{
	const struct p2p_watch *watch = &work->watch;
	struct p2pdma_record record = { .count = watch->place.ready - 1 };
	uint32_t count = watch->place.ready;
	struct p2pdma_frame frame;
	int ret = 0;

	if (watch->records)
		ret = p2p_record_read(watch->records, watch->record_offset, &record,
				      sizeof(record));
	if (!ret && watch->place.lap)
		ret = p2p_marker_load(watch->count, &count);
	if (ret)
		return ret;
	frame = p2pdma_frame_judge(&watch->place, count, &record, p2p_now_ns());
	ret = describe(watch, &frame);
	if (ret)
		return ret;
	return conclude(work, frame.status, frame.lost);
}

static int release_on_host(struct p2p_work *work)
{
	const struct p2p_watch *watch = &work->watch;
	uint32_t count;
	int ret;

	/* No load of the frame's bytes may pass the load of the count that vouches for them. */
	p2p_read_fence();
	ret = p2p_marker_load(watch->count, &count);
	if (ret)
		return ret;
	if (!p2p_watch_is_lapped(watch, count))
		return P2P_WORK_PASSED;
	return conclude(work, P2PDMA_FRAME_OVERRUN, count - watch->place.ready);
}

static int perform(struct p2p_work *work)
{
	const struct p2pdma_region *word = &work->shape.to;
	int ret = 0;

	if (p2p_work_is_copy(work))
		ret = p2p_cpu_copy(work);
	else if (work->kind == P2P_WORK_SIGNAL)
		ret = p2p_marker_store(work->marker, work->value);
	else if (work->kind == P2P_WORK_DOORBELL)
		p2p_word_store((uint32_t *)(word->buffer->window.address + word->offset),
			       work->value);
	if (ret)
		return ret;
	return P2P_WORK_PASSED;
}

static int offer(struct p2pdma_queue *queue, struct p2p_work *work)
{
	int answer = P2P_ON_HOST;

	if (queue->ops->issue)
		answer = queue->ops->issue(queue, work);
	if (answer < 0)
		return answer;
	if (answer == P2P_ISSUED)
		return P2P_WORK_ISSUED;
	if (answer == P2P_ON_HOST && work->arrived)
		return perform(work);
	return P2P_WORK_DEFERRED;
}

static bool device_should_wait(struct p2pdma_queue *queue, const struct p2p_work *work)
{
	if (!queue->ops->halt)
		return false;
	if (work->host_until_ns)
		return p2p_now_ns() > work->host_until_ns;
	return work->watch.frames;
}

static int advance_wait(struct p2pdma_queue *queue, struct p2p_work *work)
{
	int ret = 1;

	/* The frame was judged in hold(). Kernels may be reading that description, so it stays. */
	if (work->held && work->verdict.status)
		return conclude(work, work->verdict.status, work->verdict.amount);
	if (queue->ops->halt && queue->exposed)
		return offer(queue, work);
	if (!work->met)
		ret = p2p_marker_poll(work->marker, work->value);
	if (!ret && device_should_wait(queue, work))
		return offer(queue, work);
	if (!ret)
		return P2P_WORK_DEFERRED;
	if (ret > 0)
		ret = p2p_devices_flush(queue->object.context);
	if (ret)
		return ret;
	if (!work->watch.frames)
		return P2P_WORK_PASSED;
	if (work->arrived || queue->exposed)
		return acquire_on_host(work);

	/* A frame is judged only after the earlier work, which still runs. */
	work->met = true;
	if (queue->ops->halt)
		return offer(queue, work);
	return P2P_WORK_DEFERRED;
}

int p2p_work_advance(struct p2pdma_queue *queue, struct p2p_work *work)
{
	if (work->kind == P2P_WORK_WAIT)
		return advance_wait(queue, work);
	if (!p2p_work_releases(work))
		return offer(queue, work);
	if (work->arrived) {
		int state = release_on_host(work);

		if (state != P2P_WORK_PASSED)
			return state;
	} else if (!queue->ops->halt) {
		return P2P_WORK_DEFERRED;
	}
	return offer(queue, work);
}
