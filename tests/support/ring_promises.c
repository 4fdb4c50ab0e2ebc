// SPDX-License-Identifier: MIT
#include <poll.h>

#include "core/base/deadline.h"
#include "tests/support/ring_scenario.h"

#define COUNTS	P2PDMA_RING_CARD_COUNTS
#define FREE	(COUNTS | P2PDMA_RING_FREE_RUNNING)
#define RECORDS (COUNTS | P2PDMA_RING_CARD_RECORDS)
#define CAMERAS 16

/* The handles that each story starts with. A story need not close them. */
static const struct ring_bench *bench;
static struct p2pdma_ring *ring;
static struct p2pdma_queue *queue, *other;
static struct p2pdma_buffer *out; /* zeros, for CAMERAS frames */
static struct p2pdma_marker *gate, *done;

static const struct p2pdma_slot *acquire(struct p2pdma_queue *in)
{
	const struct p2pdma_slot *slot;

	assert_ok(p2pdma_ring_acquire(ring, in, PATIENCE_MS, &slot));
	require(slot);
	return slot;
}

static int release(const struct p2pdma_slot *slot, struct p2pdma_queue *in)
{
	return p2pdma_ring_release_slots(ring, in, &slot, 1);
}

static void copy_out(struct p2pdma_queue *in, const struct p2pdma_slot *slot)
{
	assert_ok(p2pdma_queue_copy(in, out, 0, slot->buffer, slot->offset, TEST_FRAME_SIZE));
}

static void await_return(uint32_t count)
{
	assert_ok(
		p2pdma_marker_wait(p2pdma_ring_get_info(ring)->return_marker, count, PATIENCE_MS));
}

static void assert_not_done(void)
{
	assert_fails(p2pdma_marker_wait(done, 1, 0), ETIMEDOUT, "timed-out");
}

/* A slot's frame description, as a kernel that is queued after the acquire would read it. */
static struct p2pdma_frame described(const struct p2pdma_slot *slot)
{
	struct p2pdma_frame frame;

	assert_ok(p2pdma_buffer_read(p2pdma_ring_get_info(ring)->frames,
				     slot->index * sizeof(frame), &frame, sizeof(frame)));
	return frame;
}

static void a_frame_that_the_card_may_have_begun_on_is_not_good(void)
{
	const struct p2pdma_slot *slot;
	struct p2pdma_frame frame;

	ring = bench_ring(bench, 4, FREE);
	capture_frames(bench, ring, 0, 4);
	assert_fails(p2pdma_ring_acquire(ring, NULL, 0, &slot), EOVERFLOW, "ring-overrun");
	slot = acquire(NULL);
	assert_int_equal(slot->frame.sequence, 3);
	assert_int_equal(slot->frame.lost, 3);
	capture_frames(bench, ring, 4, 6);
	assert_ok(p2pdma_ring_get_frame(ring, slot, &frame));
	assert_int_equal(frame.status, P2PDMA_FRAME_GOOD);
	capture_frames(bench, ring, 6, 7);
	assert_ok(p2pdma_ring_get_frame(ring, slot, &frame));
	assert_int_equal(frame.status, P2PDMA_FRAME_OVERRUN);
	assert_fails(release(slot, NULL), EOVERFLOW, "ring-overrun");
	assert_int_equal(counts_of(ring).dropped, 4);
	assert_int_equal(counts_of(ring).torn, 1);
}

/* As after a reload: the count goes back to 1, and the first slot is written again. */
static void start_again(void)
{
	capture_frames(bench, ring, 0, 1);
}

static const struct p2pdma_slot *acquire_fifth(struct p2pdma_queue *in)
{
	ring = bench_ring(bench, 4, FREE);
	for (uint32_t number = 0; number < 4; number++) {
		capture_frames(bench, ring, number, number + 1);
		assert_ok(release(acquire(NULL), NULL));
	}
	capture_frames(bench, ring, 4, 5);
	return acquire(in);
}

static void a_card_that_starts_again_tears_a_held_frame(void)
{
	const struct p2pdma_slot *slot = acquire_fifth(NULL);
	struct p2pdma_frame frame;

	start_again();
	assert_ok(p2pdma_ring_get_frame(ring, slot, &frame));
	assert_int_equal(frame.status, P2PDMA_FRAME_OVERRUN);
	assert_fails(release(slot, NULL), EOVERFLOW, "ring-overrun");
	assert_int_equal(counts_of(ring).torn, 1);
}

static void a_card_that_starts_again_halts_a_queue_at_the_release(void)
{
	const struct p2pdma_slot *slot = acquire_fifth(queue);

	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_ok(p2pdma_queue_wait(queue, gate, 1));
	assert_ok(release(slot, queue));
	start_again();
	assert_ok(p2pdma_marker_signal(gate, 1));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EOVERFLOW, "ring-overrun");
	assert_int_equal(counts_of(ring).torn, 1);
}

static void a_card_that_starts_again_halts_a_queue_at_the_acquire(void)
{
	const struct p2pdma_slot *slot;

	assert_ok(p2pdma_queue_wait(queue, gate, 1));
	slot = acquire_fifth(queue);
	start_again();
	assert_ok(p2pdma_marker_signal(gate, 1));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EOVERFLOW, "ring-overrun");
	assert_int_equal(described(slot).status, P2PDMA_FRAME_OVERRUN);
}

static void one_held_frame_does_not_stop_a_card_that_runs_free(void)
{
	const struct p2pdma_slot *held;

	ring = bench_ring(bench, 4, FREE | P2PDMA_RING_DROP);
	capture_frames(bench, ring, 0, 1);
	held = acquire(NULL);
	for (uint32_t number = 1; number < 120; number++) {
		const struct p2pdma_slot *slot;

		capture_frames(bench, ring, number, number + 1);
		if (number % 4 == 0)
			continue;
		slot = acquire(NULL);
		assert_int_equal(slot->frame.sequence, number);
		assert_ok(release(slot, NULL));
	}
	assert_fails(release(held, NULL), EOVERFLOW, "ring-overrun");
}

static void no_signal_vouches_for_a_frame_torn_in_a_queue(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 3, FREE);
	capture_frames(bench, ring, 0, 1);
	slot = acquire(queue);
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_int_equal(described(slot).status, P2PDMA_FRAME_GOOD);
	assert_ok(p2pdma_queue_wait(queue, gate, 1));
	copy_out(queue, slot);
	assert_ok(release(slot, queue));
	assert_ok(p2pdma_queue_signal(queue, done, 1));
	capture_frames(bench, ring, 1, 4);
	assert_ok(p2pdma_marker_signal(gate, 1));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EOVERFLOW, "ring-overrun");
	assert_not_done();
	assert_int_equal(counts_of(ring).torn, 1);
}

static void a_queue_that_drops_marks_the_frame_and_goes_on(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 3, FREE | P2PDMA_RING_DROP);
	assert_ok(p2pdma_queue_wait(queue, gate, 1));
	/*
	 * The frame is whole while the queue waits at the gate, but is judged only after the gate.
	 */
	assert_fails(p2pdma_queue_finish(queue, 2), ETIMEDOUT, "timed-out");
	capture_frames(bench, ring, 0, 1);
	slot = acquire(queue);
	assert_ok(release(slot, queue));
	assert_ok(p2pdma_queue_signal(queue, done, 1));
	capture_frames(bench, ring, 1, 8);
	assert_ok(p2pdma_marker_signal(gate, 1));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_ok(p2pdma_marker_wait(done, 1, 0));
	assert_int_equal(described(slot).status, P2PDMA_FRAME_OVERRUN);
	assert_int_equal(acquire(NULL)->frame.sequence, 7);
	assert_int_equal(counts_of(ring).dropped, 7);
}

static void a_cancel_drops_the_work_behind_its_own_wait_alone(void)
{
	struct p2pdma_ring *second = bench_ring(bench, 2, COUNTS);
	const struct p2pdma_slot *slot, *seconds;
	char copied[4];

	ring = bench_ring(bench, 2, COUNTS);
	assert_ok(p2pdma_ring_acquire(second, other, 0, &seconds));
	slot = acquire(queue);
	assert_ok(p2pdma_buffer_write(slot->buffer, slot->offset, "old", 4));
	copy_out(queue, slot);
	assert_ok(release(slot, queue));
	assert_ok(p2pdma_queue_signal(queue, done, 1));
	/* This lasts long enough for a device to take the wait over. */
	assert_fails(p2pdma_queue_finish(queue, 2), ETIMEDOUT, "timed-out");
	assert_fails(p2pdma_ring_reset(ring), EBUSY, "ring-busy");

	p2pdma_ring_cancel(ring);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_not_done();
	assert_int_equal(returned_of(ring), 0);
	assert_int_equal(described(slot).status, P2PDMA_FRAME_NONE);
	assert_ok(p2pdma_buffer_read(out, 0, copied, sizeof(copied)));
	assert_string_equal(copied, "");
	assert_fails(p2pdma_ring_acquire(ring, NULL, P2PDMA_FOREVER, &slot), ECANCELED,
		     "wait-cancelled");

	assert_fails(p2pdma_queue_finish(other, 1), ETIMEDOUT, "timed-out");
	capture_frames(bench, second, 0, 1);
	assert_ok(p2pdma_queue_finish(other, PATIENCE_MS));
	p2pdma_ring_close(second);

	assert_ok(p2pdma_ring_reset(ring));
	capture_frames(bench, ring, 0, 1);
	copy_out(queue, acquire(queue));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_true(holds_frame(out, 0, 0));
}

static struct p2pdma_queue_progress get_progress(void)
{
	struct p2pdma_queue_progress progress = { sizeof(progress) };

	assert_ok(p2pdma_queue_get_progress(queue, &progress));
	return progress;
}

static void await_progress(uint64_t number)
{
	struct p2p_deadline deadline = p2p_deadline_after(PATIENCE_MS);

	while (get_progress().ended < number && p2p_deadline_pause(&deadline))
		continue;
	assert_int_equal(get_progress().ended, number);
	assert_int_equal(get_progress().waiting, 0);
}

static void a_queue_tells_how_far_it_has_come(void)
{
	struct p2pdma_queue_progress stuck;
	uint64_t first;

	ring = bench_ring(bench, 2, COUNTS);
	capture_frames(bench, ring, 0, 1);
	copy_out(queue, acquire(queue));
	first = get_progress().queued;
	await_progress(first);
	assert_true(holds_frame(out, 0, 0));

	copy_out(queue, acquire(queue));
	assert_fails(p2pdma_queue_finish(queue, 2), ETIMEDOUT, "timed-out");
	stuck = get_progress();
	assert_int_equal(stuck.ended, first);
	assert_in_range(stuck.waiting, first + 1, stuck.queued - 1);

	assert_ok(p2pdma_queue_cancel(queue));
	await_progress(stuck.queued);
	assert_true(holds_frame(out, 0, 0));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
}

static void a_frame_whose_wait_was_ended_is_handed_out_again(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 2, COUNTS);
	slot = acquire(queue);
	assert_ok(p2pdma_queue_cancel(queue));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_fails(release(slot, NULL), ECANCELED, "wait-cancelled");
	assert_int_equal(returned_of(ring), 0);
	capture_frames(bench, ring, 0, 1);
	assert_int_equal(acquire(NULL)->frame.sequence, 0);
	assert_int_equal(counts_of(ring).acquired, 1);
	assert_int_equal(counts_of(ring).dropped, 0);
}

static void an_ended_wait_keeps_no_slot_while_a_later_frame_is_held(void)
{
	const struct p2pdma_slot *ended;

	ring = bench_ring(bench, 2, COUNTS);
	ended = acquire(queue);
	assert_ok(p2pdma_queue_cancel(queue));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	capture_frames(bench, ring, 0, 2);
	acquire(NULL);
	assert_fails(release(ended, NULL), ECANCELED, "wait-cancelled");
	assert_int_equal(returned_of(ring), 1);
	assert_int_equal(counts_of(ring).dropped, 1);
}

static void a_dropped_release_stalls_no_other_queue(void)
{
	ring = bench_ring(bench, 1, COUNTS);
	capture_frames(bench, ring, 0, 1);
	acquire(NULL);
	assert_ok(p2pdma_queue_wait(queue, gate, 1));
	assert_ok(p2pdma_ring_release(ring, queue));
	copy_out(other, acquire(other));
	usleep(2000);
	assert_ok(p2pdma_queue_cancel(queue));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	await_return(1);
	capture_frames(bench, ring, 1, 2);
	assert_ok(p2pdma_queue_finish(other, PATIENCE_MS));
	assert_true(holds_frame(out, 0, 1));
}

static void slots_go_back_in_order_and_after_every_queue(void)
{
	const struct p2pdma_slot *slots[4];
	size_t count;

	ring = bench_ring(bench, 4, COUNTS);
	capture_frames(bench, ring, 0, 4);
	assert_ok(p2pdma_ring_acquire_all(ring, 0, slots, 3, &count));
	assert_int_equal(count, 3);
	slots[3] = acquire(other);
	assert_ok(p2pdma_queue_wait(queue, gate, 1));
	copy_out(queue, slots[1]);

	assert_fails(p2pdma_ring_release_slots(
			     ring, NULL, (const struct p2pdma_slot *[]){ slots[2], slots[2] }, 2),
		     EINVAL, "invalid-argument");
	assert_ok(release(slots[3], other));
	assert_ok(release(slots[2], NULL));
	assert_ok(release(slots[1], NULL));
	assert_fails(release(slots[1], NULL), EINVAL, "invalid-argument");
	assert_ok(p2pdma_queue_finish(other, PATIENCE_MS));
	assert_int_equal(returned_of(ring), 0);
	assert_ok(release(slots[0], other));
	await_return(1);
	usleep(2000);
	assert_int_equal(returned_of(ring), 1);

	assert_ok(p2pdma_marker_signal(gate, 1));
	await_return(4);
	assert_true(holds_frame(out, 0, 1));
}

/* Once the host has had to merge a release, a queue's signal must not wait for the host's. */
static void a_queue_far_ahead_still_gets_every_frame(void)
{
	const struct p2pdma_slot *first;

	ring = bench_ring(bench, 2, COUNTS);
	capture_frames(bench, ring, 0, 1);
	first = acquire(NULL);
	assert_ok(p2pdma_queue_wait(other, gate, 1));
	assert_ok(release(first, other));
	for (int i = 1; i < 12; i++) {
		assert_ok(release(acquire(queue), queue));
		if (i == 6)
			assert_ok(p2pdma_marker_signal(gate, 1));
		if (i == 6)
			await_return(1);
	}
	for (uint32_t number = 1; number < 12; number++) {
		await_return(number - 1);
		capture_frames(bench, ring, number, number + 1);
	}
	await_return(12);
}

static void a_silent_card_gives_a_timeout(void)
{
	const struct p2pdma_slot *slot;
	int frames = 0;

	ring = bench_ring(bench, 2, COUNTS);
	while (!p2pdma_ring_acquire(ring, queue, 1, &slot) && ++frames < 1000)
		assert_ok(release(slot, queue));
	assert_finding("timed-out", "earlier frame");
	assert_in_range(frames, 2, 64);
	p2pdma_ring_cancel(ring);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_int_equal(counts_of(ring).acquired, 0);
}

static void silent_cameras_do_not_stall_a_live_one(void)
{
	struct p2pdma_queue *queues[CAMERAS];
	struct p2pdma_ring *rings[CAMERAS];
	const struct p2pdma_slot *slot;

	for (size_t i = 0; i < CAMERAS; i++) {
		rings[i] = bench_ring(bench, 2, COUNTS);
		queues[i] = bench_queue(bench);
	}
	for (size_t i = 0; i < CAMERAS - 1; i++) {
		int ret = p2pdma_ring_acquire(rings[i], queues[i], 0, &slot);

		if (ret == -ETIMEDOUT)
			continue;
		assert_ok(ret);
		copy_out(queues[i], slot);
	}
	usleep(2000);
	for (size_t i = CAMERAS - 1, frame = 0; frame < 4; frame++) {
		capture_frames(bench, rings[i], (uint32_t)frame, (uint32_t)frame + 1);
		assert_ok(p2pdma_ring_acquire(rings[i], queues[i], PATIENCE_MS, &slot));
		copy_out(queues[i], slot);
		assert_ok(p2pdma_ring_release(rings[i], queues[i]));
		assert_ok(p2pdma_queue_finish(queues[i], PATIENCE_MS));
		assert_true(holds_frame(out, 0, frame));
	}
	for (size_t i = 0; i < CAMERAS; i++)
		p2pdma_ring_cancel(rings[i]);
	for (size_t i = 0; i < CAMERAS; i++)
		assert_int_not_equal(p2pdma_queue_finish(queues[i], PATIENCE_MS), -ETIMEDOUT);
	for (size_t i = 0; i < CAMERAS; i++) {
		p2pdma_queue_close(queues[i]);
		p2pdma_ring_close(rings[i]);
	}
}

static void record_frame(uint32_t number, struct p2pdma_record record)
{
	record.count = number + 1;
	bench->card->write(bench->card, p2pdma_ring_get_slot(ring, number % 4)->record_address,
			   &record, sizeof(record));
	capture_frames(bench, ring, number, number + 1);
}

static void a_cards_records_describe_its_frames(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 4, RECORDS);
	record_frame(0, (struct p2pdma_record){ 2, 777, 100, 2, P2PDMA_FRAME_GOOD });
	record_frame(1, (struct p2pdma_record){ 4, 888, 200, 1, P2PDMA_FRAME_GOOD });
	record_frame(2, (struct p2pdma_record){ 5, 0, TEST_FRAME_SIZE + 1, 0, P2PDMA_FRAME_GOOD });
	capture_frames(bench, ring, 3, 4);

	slot = acquire(NULL);
	assert_memory_equal(&slot->frame,
			    (&(struct p2pdma_frame){ 2, 777, 100, P2PDMA_FRAME_GOOD, 2 }),
			    sizeof(slot->frame));
	assert_ok(release(slot, NULL));
	slot = acquire(queue);
	assert_ok(release(slot, queue));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_int_equal(described(slot).length, 200);
	assert_int_equal(described(slot).sequence, 4);
	assert_fails(p2pdma_ring_acquire(ring, NULL, 0, &slot), EBADMSG, "frame-damaged");
	assert_finding("frame-damaged", "longer than its slot");

	/* The card sent no record with this frame. */
	slot = acquire(queue);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EBADMSG, "frame-damaged");
	assert_int_equal(described(slot).length, 0);
	assert_ok(release(slot, NULL));
	await_return(4);
	assert_int_equal(counts_of(ring).dropped, 5);
}

static void the_library_times_and_numbers_other_frames(void)
{
	const struct p2pdma_frame short_one = { .length = 10,
						.status = P2PDMA_FRAME_TRUNCATED,
						.lost = 2 };
	uint64_t before = p2p_now_ns();
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 1, P2PDMA_RING_DROP | P2PDMA_RING_KEEP_DAMAGED);
	assert_ok(p2pdma_ring_claim(ring, 0, &slot));
	assert_ok(p2pdma_ring_publish(ring));
	assert_fails(p2pdma_ring_claim(ring, 0, &slot), ENOBUFS, "ring-full");
	slot = acquire(NULL);
	assert_in_range(slot->frame.time_ns, before, p2p_now_ns());
	assert_ok(release(slot, NULL));

	slot = acquire(queue);
	assert_ok(p2pdma_ring_claim(ring, 0, &slot));
	assert_ok(p2pdma_ring_publish_frame(ring, &short_one));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_int_equal(described(slot).sequence, 4);
	assert_int_equal(described(slot).lost, 3);
	assert_int_equal(described(slot).length, 10);
	assert_int_equal(described(slot).status, P2PDMA_FRAME_TRUNCATED);
	assert_ok(release(slot, NULL));
	assert_int_equal(counts_of(ring).dropped, 3);
}

static void a_queue_times_a_frame_by_the_hosts_clock(void)
{
	const uint64_t slack_ns = 1000000;
	const struct p2pdma_slot *slot;
	uint64_t before;

	ring = bench_ring(bench, 2, COUNTS);
	slot = acquire(queue);
	usleep(5000);
	before = p2p_now_ns();
	capture_frames(bench, ring, 0, 1);
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_in_range(described(slot).time_ns, before - slack_ns, p2p_now_ns() + 50 * slack_ns);
}

static void only_the_newest_frame_is_given(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 4, COUNTS | P2PDMA_RING_NEWEST);
	capture_frames(bench, ring, 0, 4);
	slot = acquire(NULL);
	assert_int_equal(slot->frame.lost, 3);
	assert_int_equal(returned_of(ring), 3);
	assert_ok(release(slot, NULL));
	capture_frames(bench, ring, 4, 7);
	copy_out(queue, acquire(queue));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_true(holds_frame(out, 0, 6));
	assert_int_equal(counts_of(ring).dropped, 5);
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms) == 1;
}

static void the_descriptor_tells_when_an_acquire_would_not_wait(void)
{
	int fd;

	ring = bench_ring(bench, 4, COUNTS);
	assert_ok(p2pdma_ring_get_fd(ring, &fd));
	assert_false(is_readable(fd, 2));
	capture_frames(bench, ring, 0, 2);
	assert_true(is_readable(fd, PATIENCE_MS));
	acquire(NULL);
	assert_true(is_readable(fd, 0));
	acquire(queue);
	assert_false(is_readable(fd, 2));
	p2pdma_ring_cancel(ring);
	assert_true(is_readable(fd, PATIENCE_MS));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_ok(p2pdma_ring_release(ring, NULL));
	assert_ok(p2pdma_ring_release(ring, NULL));
	assert_ok(p2pdma_ring_reset(ring));
	assert_false(is_readable(fd, 2));
}

static void no_release_vouches_for_a_slot_that_was_not_filled(void)
{
	const struct p2pdma_slot *first, *second;

	ring = bench_ring(bench, 3, P2PDMA_RING_PLAYOUT);
	for (int attempt = 0; attempt < 2; attempt++) {
		first = acquire(NULL);
		assert_int_equal(first->frame.sequence, 0);
		assert_ok(p2pdma_queue_wait(queue, gate, 1));
		assert_ok(p2pdma_queue_copy(queue, first->buffer, first->offset, out, 0, 4));
		if (attempt) {
			second = acquire(NULL);
			assert_ok(release(first, NULL));
			assert_ok(release(second, NULL));
		} else {
			assert_ok(release(first, queue));
		}
		assert_ok(p2pdma_queue_cancel(queue));
		assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	}
	assert_fails(p2pdma_ring_acquire(ring, NULL, 0, &first), ECANCELED, "wait-cancelled");
	assert_finding("wait-cancelled", "later frames");
	assert_int_equal(returned_of(ring), 0);
	assert_ok(p2pdma_ring_reset(ring));
	assert_int_equal(counts_of(ring).dropped, 3);
}

static void fill_behind_gate(const struct p2pdma_slot *slot)
{
	assert_ok(p2pdma_queue_wait(queue, gate, 1));
	assert_ok(p2pdma_queue_copy(queue, slot->buffer, slot->offset, out, 0, TEST_FRAME_SIZE));
}

static void a_finish_does_not_make_an_unfilled_slot_good(void)
{
	struct p2pdma_queue *const places[] = { NULL, queue, other };

	ring = bench_ring(bench, 2, P2PDMA_RING_PLAYOUT | COUNTS);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		const struct p2pdma_slot *slot = acquire(NULL);

		assert_int_equal(slot->frame.sequence, 0);
		fill_behind_gate(slot);
		assert_ok(p2pdma_queue_cancel(queue));
		assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
		assert_fails(release(slot, places[i]), ECANCELED, "wait-cancelled");
		if (places[i])
			assert_ok(p2pdma_queue_finish(places[i], PATIENCE_MS));
		assert_int_equal(returned_of(ring), 0);
	}
	assert_ok(release(acquire(NULL), NULL));
	assert_int_equal(returned_of(ring), 1);
	assert_int_equal(counts_of(ring).dropped, 3);
}

static void a_dropped_copy_costs_only_its_own_frame(void)
{
	const struct p2pdma_slot *filled, *unfilled;

	ring = bench_ring(bench, 2, P2PDMA_RING_PLAYOUT | COUNTS);
	filled = acquire(NULL);
	unfilled = acquire(NULL);
	fill_behind_gate(unfilled);
	assert_ok(p2pdma_queue_cancel(queue));
	assert_ok(release(filled, NULL));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_fails(release(unfilled, NULL), ECANCELED, "wait-cancelled");
	assert_int_equal(returned_of(ring), 1);
	assert_int_equal(counts_of(ring).dropped, 1);
}

static void a_dropped_copy_counts_in_a_buffer_that_another_ring_made(void)
{
	struct p2pdma_ring_options options = bench_options(bench, P2PDMA_RING_PLAYOUT | COUNTS, 0);
	const struct p2pdma_slot *unfilled;
	struct p2pdma_buffer *buffers[2];
	struct p2pdma_ring *makers[2];

	for (size_t i = 0; i < 2; i++) {
		makers[i] = bench_ring(bench, 2, P2PDMA_RING_PLAYOUT | COUNTS);
		buffers[i] = p2pdma_ring_get_slot(makers[i], 0)->buffer;
	}
	options.buffers = buffers;
	assert_ok(p2pdma_ring_open(bench->device, bench->card->peer, 2, TEST_FRAME_SIZE, &options,
				   &ring));
	p2pdma_ring_close(makers[0]);
	p2pdma_ring_close(makers[1]);
	assert_ok(release(acquire(NULL), NULL));
	unfilled = acquire(NULL);
	fill_behind_gate(unfilled);
	assert_ok(p2pdma_queue_cancel(queue));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_fails(release(unfilled, NULL), ECANCELED, "wait-cancelled");
	assert_int_equal(returned_of(ring), 1);
}

static void a_wait_behind_an_unfilled_slot_is_ended(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 1, P2PDMA_RING_PLAYOUT | COUNTS);
	slot = acquire(NULL);
	fill_behind_gate(slot);
	assert_ok(release(slot, queue));
	acquire(other);
	assert_ok(p2pdma_queue_cancel(queue));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_fails(p2pdma_queue_finish(other, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_int_equal(returned_of(ring), 0);
}

static void a_late_copy_cannot_land_on_the_next_laps_frame(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 2, P2PDMA_RING_PLAYOUT | FREE);
	slot = acquire(NULL);
	fill_behind_gate(slot);
	assert_ok(release(slot, queue));
	assert_ok(release(acquire(NULL), NULL));
	card_signal(bench->card, p2pdma_ring_get_info(ring)->card_marker_address, 1);
	assert_fails(p2pdma_ring_acquire(ring, NULL, 0, &slot), ETIMEDOUT, "timed-out");
	assert_fails(p2pdma_ring_acquire(ring, other, 0, &slot), ETIMEDOUT, "timed-out");
	assert_ok(p2pdma_marker_signal(gate, 1));
	assert_int_equal(acquire(NULL)->frame.sequence, 2);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EOVERFLOW, "ring-overrun");
}

static void playout_tells_the_card_each_length(void)
{
	const struct p2pdma_slot *slot;
	struct p2pdma_frame frame;
	uint64_t length;

	ring = bench_ring(bench, 2, P2PDMA_RING_PLAYOUT);
	slot = acquire(queue);
	assert_fails(p2pdma_ring_set_length(ring, slot, TEST_FRAME_SIZE + 1), ERANGE,
		     "out-of-range");
	assert_ok(p2pdma_ring_set_length(ring, slot, 7));
	assert_ok(p2pdma_ring_get_frame(ring, slot, &frame));
	assert_int_equal(frame.length, 7);
	assert_ok(release(slot, queue));
	assert_ok(release(acquire(queue), queue));
	for (uint32_t i = 0; i < 2; i++) {
		assert_ok(p2pdma_ring_claim(ring, PATIENCE_MS, &slot));
		assert_ok(p2pdma_ring_get_length(ring, slot, &length));
		assert_int_equal(length, i ? TEST_FRAME_SIZE : 7);
	}
}

static void playout_puts_each_length_in_a_record(void)
{
	const struct p2pdma_slot *slot;
	struct p2pdma_record record;

	ring = bench_ring(bench, 2, P2PDMA_RING_PLAYOUT | RECORDS);
	slot = acquire(queue);
	assert_ok(p2pdma_ring_set_length(ring, slot, 9));
	assert_ok(release(slot, queue));
	await_return(1);
	bench->card->read(bench->card, slot->record_address, &record, sizeof(record));
	assert_int_equal(record.length, 9);
	assert_int_equal(record.count, 1);
}

static void playout_refuses_records_that_the_card_cannot_read(void)
{
	struct p2pdma_ring_options options = bench_options(bench, P2PDMA_RING_PLAYOUT | RECORDS, 0);

	assert_int_equal(p2pdma_ring_open(bench->device, bench->card->peer, 2, TEST_FRAME_SIZE,
					  &options, &ring),
			 -EOPNOTSUPP);
	assert_finding(p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0)->code,
		       "P2PDMA_RING_CARD_RECORDS");
}

static void a_card_that_plays_out_too_soon_is_reported(void)
{
	const struct p2pdma_slot *slot;

	ring = bench_ring(bench, 4, P2PDMA_RING_PLAYOUT | FREE);
	assert_ok(release(acquire(NULL), NULL));
	slot = acquire(NULL);
	card_signal(bench->card, p2pdma_ring_get_info(ring)->card_marker_address, 1);
	assert_fails(release(slot, NULL), EOVERFLOW, "ring-overrun");
	card_signal(bench->card, p2pdma_ring_get_info(ring)->card_marker_address, 5);
	assert_fails(p2pdma_ring_acquire(ring, NULL, 0, &slot), EOVERFLOW, "ring-overrun");
	assert_int_equal(acquire(NULL)->frame.sequence, 6);
}

static void the_cpu_can_ring_the_doorbell(void)
{
	struct p2pdma_ring_options options = {
		.struct_size = sizeof(options),
		.flags = COUNTS | P2PDMA_RING_CPU_DOORBELL | bench->flags,
		.marker_offset = bench->card->memory_offset,
	};

	assert_ok(p2pdma_bar_open(bench->card->peer, bench->card->memory_bar, 0,
				  &options.marker_bar));
	assert_ok(p2pdma_bar_write32(options.marker_bar, options.marker_offset, 0));
	assert_ok(p2pdma_ring_open(bench->device, bench->card->peer, 2, TEST_FRAME_SIZE, &options,
				   &ring));
	p2pdma_bar_close(options.marker_bar);
	assert_ok(release(acquire(queue), queue));
	assert_fails(p2pdma_queue_finish(queue, 2), ETIMEDOUT, "timed-out");
	assert_int_equal(returned_of(ring), 0);
	capture_frames(bench, ring, 0, 1);
	await_return(1);
}

static void the_callers_buffers_can_be_the_slots(void)
{
	struct p2pdma_buffer *buffers[2];
	struct p2pdma_ring_options options = bench_options(bench, COUNTS, 0);

	options.flags = COUNTS;
	options.buffers = buffers;
	assert_ok(p2pdma_buffer_alloc(bench->device, TEST_FRAME_SIZE, NULL, &buffers[0]));
	buffers[1] = buffers[0];
	assert_fails(p2pdma_ring_open(bench->device, bench->card->peer, 2, TEST_FRAME_SIZE,
				      &options, &ring),
		     EINVAL, "invalid-argument");
	buffers[1] = out;
	assert_fails(p2pdma_ring_open(bench->device, bench->card->peer, 2, TEST_FRAME_SIZE + 1,
				      &options, &ring),
		     ERANGE, "out-of-range");
	assert_ok(p2pdma_ring_open(bench->device, bench->card->peer, 2, TEST_FRAME_SIZE, &options,
				   &ring));
	p2pdma_buffer_close(buffers[0]);
	capture_frames(bench, ring, 0, 2);
	acquire(NULL);
	assert_ptr_equal(acquire(NULL)->buffer, out);
	assert_true(holds_frame(out, 0, 1));
}

static struct p2pdma_marker *new_marker(void)
{
	struct p2pdma_buffer *buffer;
	struct p2pdma_marker *marker;

	assert_ok(p2pdma_buffer_alloc(bench->device, sizeof(uint32_t), NULL, &buffer));
	assert_ok(p2pdma_marker_open(buffer, &marker));
	p2pdma_buffer_close(buffer);
	return marker;
}

static void tell(void (*story)(void))
{
	static const uint8_t zeros[CAMERAS * TEST_FRAME_SIZE];

	queue = bench_queue(bench);
	other = bench_queue(bench);
	ring = NULL;
	assert_ok(p2pdma_buffer_alloc(bench->device, sizeof(zeros), NULL, &out));
	assert_ok(p2pdma_buffer_write(out, 0, zeros, sizeof(zeros)));
	gate = new_marker();
	done = new_marker();
	story();
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_ok(p2pdma_queue_finish(other, PATIENCE_MS));
	p2pdma_ring_close(ring);
	p2pdma_queue_close(queue);
	p2pdma_queue_close(other);
	p2pdma_marker_close(gate);
	p2pdma_marker_close(done);
	p2pdma_buffer_close(out);
}

void scenario_ring_promises(const struct ring_bench *given)
{
	bench = given;
	tell(a_frame_that_the_card_may_have_begun_on_is_not_good);
	tell(a_card_that_starts_again_tears_a_held_frame);
	tell(a_card_that_starts_again_halts_a_queue_at_the_release);
	tell(a_card_that_starts_again_halts_a_queue_at_the_acquire);
	tell(one_held_frame_does_not_stop_a_card_that_runs_free);
	tell(no_signal_vouches_for_a_frame_torn_in_a_queue);
	tell(a_queue_that_drops_marks_the_frame_and_goes_on);
	tell(a_cancel_drops_the_work_behind_its_own_wait_alone);
	tell(a_queue_tells_how_far_it_has_come);
	tell(a_frame_whose_wait_was_ended_is_handed_out_again);
	tell(an_ended_wait_keeps_no_slot_while_a_later_frame_is_held);
	tell(a_dropped_release_stalls_no_other_queue);
	tell(slots_go_back_in_order_and_after_every_queue);
	tell(a_queue_far_ahead_still_gets_every_frame);
	tell(a_silent_card_gives_a_timeout);
	tell(silent_cameras_do_not_stall_a_live_one);
	tell(a_cards_records_describe_its_frames);
	tell(the_library_times_and_numbers_other_frames);
	tell(a_queue_times_a_frame_by_the_hosts_clock);
	tell(only_the_newest_frame_is_given);
	tell(the_descriptor_tells_when_an_acquire_would_not_wait);
	tell(no_release_vouches_for_a_slot_that_was_not_filled);
	tell(a_finish_does_not_make_an_unfilled_slot_good);
	tell(a_dropped_copy_costs_only_its_own_frame);
	/* Slots in the card's memory cannot be the caller's buffers. */
	if (!bench->card_memory)
		tell(a_dropped_copy_counts_in_a_buffer_that_another_ring_made);
	tell(a_wait_behind_an_unfilled_slot_is_ended);
	tell(a_late_copy_cannot_land_on_the_next_laps_frame);
	tell(playout_tells_the_card_each_length);
	if (bench->card_memory)
		tell(playout_refuses_records_that_the_card_cannot_read);
	else
		tell(playout_puts_each_length_in_a_record);
	tell(a_card_that_plays_out_too_soon_is_reported);
	tell(the_cpu_can_ring_the_doorbell);
	tell(the_callers_buffers_can_be_the_slots);
}
