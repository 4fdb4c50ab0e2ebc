// SPDX-License-Identifier: MIT
/* Rings on a GPU: in the library's stream, in the caller's, and in host memory. */
#include "backends/cuda/stream.h"
#include "tests/cuda/fixture.h"
#include "tests/support/ring_scenario.h"
#include "tests/support/sweep.h"

static void expose(struct p2pdma_queue *queue)
{
	assert_non_null(p2pdma_cuda_get_stream(queue));
}

static void run_scenarios(uint64_t flags, void (*how)(struct p2pdma_queue *queue))
{
	const struct ring_bench bench = { gpu, new_card(), flags, how };

	scenario_ring_promises(&bench);
	scenario_ring_model(&bench, flags, rounds(12, 600));
	/* Pinned pages are let go of late where other queues wait. */
	if (!strcmp(logged, "gpu-busy"))
		*logged = 0;
}

static void in_the_librarys_stream(void **state)
{
	run_scenarios(0, NULL);
}

static void in_the_callers_stream(void **state)
{
	run_scenarios(0, expose);
}

static void with_a_spinning_wait(void **state)
{
	run_scenarios(P2PDMA_RING_SPIN, expose);
}

static void with_slots_in_host_memory(void **state)
{
	struct p2pdma_ring *ring =
		bench_ring(&(struct ring_bench){ gpu, new_card() }, 2, P2PDMA_RING_HOST_SLOTS);

	assert_int_equal(p2pdma_ring_get_info(ring)->placement, P2PDMA_PLACEMENT_HOST);
	assert_non_null(p2pdma_cuda_get_pointer(p2pdma_ring_get_slot(ring, 1)->buffer));
	p2pdma_ring_close(ring);
	run_scenarios(P2PDMA_RING_HOST_SLOTS, expose);
}

/* As on GPUs before Hopper, which this one is made to pass for. */
static void with_a_flush_behind_each_wait(void **state)
{
	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_BY_CPU;
	run_scenarios(0, NULL);
	/* Only one of the caller's streams waits here, which the stories do not allow for. */
	scenario_ring_model(&(struct ring_bench){ gpu, new_card(), 0, expose }, 0, 12);
}

static uint32_t read_word(struct p2pdma_queue *queue, const uint32_t *word)
{
	uint32_t value = 2;

	raw(cuMemcpyDtoHAsync_v2, &value, (uintptr_t)word, sizeof(value),
	    p2pdma_cuda_get_stream(queue));
	raw(cuStreamSynchronize, p2pdma_cuda_get_stream(queue));
	return value;
}

/* The frame has no record, which only the GPU sees. */
static void a_stream_that_halts_itself_runs_dry_without_the_host(void **state)
{
	const struct ring_bench bench = { gpu, new_card(), 0, expose };
	struct p2pdma_ring *ring =
		bench_ring(&bench, 4, P2PDMA_RING_CARD_COUNTS | P2PDMA_RING_CARD_RECORDS);
	struct p2p_deadline deadline = p2p_deadline_after(PATIENCE_MS);
	struct p2pdma_queue *queue = bench_queue(&bench);
	CUstream stream = p2pdma_cuda_get_stream(queue);
	const struct p2pdma_slot *slot;

	for (int i = 0; i < 3; i++)
		assert_ok(p2pdma_ring_acquire(ring, queue, 0, &slot));
	usleep(2000);
	capture_frames(&bench, ring, 0, 1);
	while (try_raw(cuStreamQuery, stream) == CUDA_ERROR_NOT_READY)
		assert_true(p2p_deadline_pause(&deadline));
	assert_fails(p2pdma_queue_finish(queue, 0), EBADMSG, "frame-damaged");
	p2pdma_queue_close(queue);
	p2pdma_ring_close(ring);
}

static void a_card_that_starts_its_count_again_ends_the_wait(void **state)
{
	struct p2pdma_ring_options options = { sizeof(options), P2PDMA_RING_CARD_COUNTS,
					       .first_count = 0x90000000 };
	struct p2pdma_queue *queue = new_exposed_queue();
	struct card *card = new_card();
	const struct p2pdma_slot *slot;
	struct p2pdma_ring *ring;

	assert_ok(p2pdma_ring_open(gpu, card->peer, 4, KIB, &options, &ring));
	assert_ok(p2pdma_ring_acquire(ring, queue, 0, &slot));
	assert_fails(p2pdma_queue_finish(queue, 2), ETIMEDOUT, "timed-out");
	card_signal(card, p2pdma_ring_get_info(ring)->card_marker_address, 1);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EOVERFLOW, "ring-overrun");
	p2pdma_ring_close(ring);
}

static void the_owners_wait_does_not_undo_a_cancel_in_an_attached_ring(void **state)
{
	struct p2pdma_queue *program = new_exposed_queue(), *owner = new_exposed_queue();
	struct p2pdma_ring *ring, *attached;
	const struct p2pdma_slot *slot;
	int fd;

	assert_ok(p2pdma_ring_open(gpu, NULL, 4, KIB, NULL, &ring));
	assert_ok(p2pdma_ring_share(ring, &fd));
	assert_ok(p2pdma_ring_attach(gpu, fd, &attached));
	close(fd);
	assert_ok(p2pdma_ring_acquire(attached, program, 0, &slot));
	assert_fails(p2pdma_queue_finish(program, 2), ETIMEDOUT, "timed-out");

	assert_ok(p2pdma_queue_cancel(program));
	assert_ok(p2pdma_queue_wait(owner, p2pdma_ring_get_info(ring)->card_marker, 1));
	assert_fails(p2pdma_queue_finish(program, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_ok(p2pdma_queue_cancel(owner));
	assert_fails(p2pdma_queue_finish(owner, PATIENCE_MS), ECANCELED, "wait-cancelled");
	p2pdma_ring_close(attached);
	p2pdma_ring_close(ring);
}

static void the_callers_work_can_see_that_a_wait_was_ended(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();
	const uint32_t *halted;

	assert_ok(p2pdma_cuda_get_halt_pointer(queue, &halted));
	assert_int_equal(read_word(queue, halted), 0);
	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	assert_ok(p2pdma_queue_cancel(queue));
	assert_int_equal(read_word(queue, halted), 1);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_int_equal(read_word(queue, halted), 0);
	assert_marker(marker, 0);
}

/* The moments fall before, in and after the spin with which a doze begins. */
static void meet_and_end_waits(struct p2pdma_marker *marker, uint32_t sent)
{
	struct p2pdma_queue *queue = new_exposed_queue();
	struct p2pdma_marker *done = new_marker(gpu);
	uint32_t answered = 0;
	uint64_t seed = 5;

	assert_ok(p2pdma_marker_signal(marker, sent / 2));
	assert_ok(p2pdma_marker_signal(marker, sent));
	for (int round = 0; round < (fake ? 60 : 900); round++) {
		bool cancels = round % 3 != 0, comes = round % 3 != 1;
		uint64_t moment_ns = p2p_now_ns() + next_random(&seed) % 700000;

		assert_ok(p2pdma_queue_wait(queue, marker, sent + 1));
		assert_ok(p2pdma_queue_signal(queue, done, answered + 1));
		while (p2p_now_ns() < moment_ns)
			continue;
		if (cancels)
			assert_ok(p2pdma_queue_cancel(queue));
		if (comes)
			assert_ok(p2pdma_marker_signal(marker, ++sent));

		assert_int_equal(p2pdma_queue_finish(queue, PATIENCE_MS), cancels ? -ECANCELED : 0);
		answered += !cancels;
		assert_marker(marker, sent);
		assert_marker(done, answered);
	}
}

/* A doze, a spin beside a wake word, and a spin without one. */
static void nothing_runs_behind_a_cancel_though_the_marker_comes(void **state)
{
	struct p2pdma_buffer *buffer = new_buffer(gpu, 8);
	struct p2pdma_marker *placed;

	meet_and_end_waits(new_marker(gpu), 0);
	meet_and_end_waits(new_marker(gpu), 0x90000000);
	assert_ok(p2pdma_buffer_write(buffer, 0, &(uint64_t){ 0 }, 8));
	assert_ok(p2pdma_marker_open_at(buffer, 4, &placed));
	meet_and_end_waits(placed, 0);
	p2pdma_marker_close(placed);
}

static void a_doorbell_of_the_cpu_rings_only_behind_a_met_wait(void **state)
{
	struct p2pdma_import_options range = { sizeof(range), .size = 4 };
	struct p2pdma_bar *bar = new_bar(new_card(), P2PDMA_SOFT_MEMORY_BAR);
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();
	struct p2pdma_buffer *doorbell;
	uint32_t value;

	expose(queue);
	assert_ok(p2pdma_bar_import(bar, new_device("memfd"), &range, &doorbell));
	for (uint32_t count = 1; count <= 2; count++) {
		assert_ok(p2pdma_queue_wait(queue, marker, count));
		assert_ok(p2pdma_queue_doorbell(queue, doorbell, 0, count));
	}
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_ok(p2pdma_queue_cancel(queue));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_ok(p2pdma_bar_read32(bar, 0, &value));
	assert_int_equal(value, 1);
	p2pdma_buffer_close(doorbell);
}

/* Freeing pinned pages needs an idle GPU, so the host takes the wait over and nothing is lost. */
static void a_wait_gives_way_to_a_call_that_needs_an_idle_gpu(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu), *done = new_marker(gpu);
	struct p2pdma_bar *bar = new_bar(new_card(), P2PDMA_SOFT_MEMORY_BAR);
	struct p2pdma_queue *queue = new_queue();

	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	assert_ok(p2pdma_queue_signal(queue, done, 1));
	for (int i = 0; i < 3; i++) {
		await_wait_on_gpu();
		p2pdma_buffer_close(import_range(bar, 0, 4096));
		assert_null(p2p_cuda_gpu_of(gpu)->retired);
		assert_marker(done, 0);
	}
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_marker(done, 1);
}

/* The lock keeps the worker from taking over a wait that the GPU has already given up. */
static void a_wait_can_be_ended_while_it_gives_way(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();

	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	await_wait_on_gpu();
	pthread_mutex_lock(&queue->submit_lock);
	assert_true(p2p_queue_recall(queue));
	assert_int_equal(queue->ops->finish(queue, PATIENCE_MS), 0);
	assert_ok(p2pdma_queue_cancel(queue));
	pthread_mutex_unlock(&queue->submit_lock);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
}

static void *close_queue(void *queue)
{
	p2pdma_queue_close(queue);
	return NULL;
}

/* The caller's own work starts the card, so the marker cannot come before that work has run. */
static void a_close_times_a_wait_from_when_the_stream_reaches_it(void **state)
{
	struct p2pdma_marker *callers = new_marker(gpu), *cards = new_marker(gpu);
	struct p2pdma_marker *done = new_marker(gpu);
	const struct p2p_board *board;
	struct p2pdma_queue *queue;
	pthread_t closer;
	uint64_t order;
	uint32_t *word;

	assert_ok(p2pdma_queue_open(gpu, &queue));
	board = ((struct p2p_cuda_queue *)queue->priv)->lane->board;
	assert_ok(p2pdma_cuda_get_marker_pointer(gpu, callers, &word));
	raw(cuStreamWaitValue32_v2, p2pdma_cuda_get_stream(queue), (uintptr_t)word, 1, 0);
	assert_ok(p2pdma_queue_wait(queue, cards, 1));
	assert_ok(p2pdma_queue_signal(queue, done, 1));
	assert_ok(p2p_thread_start(&closer, close_queue, queue));
	usleep(300000);
	order = __atomic_load_n(&board->order, __ATOMIC_ACQUIRE);
	assert_ok(p2p_marker_store(cards, 1));
	assert_ok(p2p_marker_store(callers, 1));
	pthread_join(closer, NULL);
	assert_int_equal(order, 0);
	assert_marker(done, 1);
}

static void a_capture_into_a_graph_is_refused(void **state)
{
	struct p2pdma_ring *ring = bench_ring(&(struct ring_bench){ gpu, new_card() }, 2, 0);
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();
	CUstream stream = p2pdma_cuda_get_stream(queue);
	const struct p2pdma_slot *held, *slot;
	CUgraph graph;

	assert_ok(p2pdma_ring_claim(ring, 0, &slot));
	assert_ok(p2pdma_ring_publish(ring));
	assert_ok(p2pdma_ring_acquire(ring, queue, 0, &held));
	raw(cuStreamBeginCapture_v2, stream, 0);
	assert_fails(p2pdma_ring_acquire(ring, queue, 0, &slot), EOPNOTSUPP, "unsupported");
	assert_finding("unsupported", "cuda_device.h");
	assert_fails(p2pdma_ring_release(ring, queue), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_queue_wait(queue, marker, 1), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_queue_signal(queue, marker, 1), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_queue_finish(queue, P2PDMA_FOREVER), EOPNOTSUPP, "unsupported");
	raw(cuStreamEndCapture, stream, &graph);
	raw(cuGraphDestroy, graph);

	assert_ok(p2pdma_ring_release_slots(ring, queue, &held, 1));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_int_equal(returned_of(ring), 1);
	assert_int_equal(counts_of(ring).acquired, 1);
	p2pdma_ring_close(ring);
}

static void a_shared_ring_has_the_same_frames(void **state)
{
	const struct ring_bench bench = { gpu, new_card() };
	struct p2pdma_ring *ring = bench_ring(&bench, 2, P2PDMA_RING_CARD_COUNTS), *reader;
	struct p2pdma_buffer *out = new_buffer(gpu, TEST_FRAME_SIZE);
	struct p2pdma_queue *queue = new_queue();
	const struct p2pdma_slot *slot;
	int fd;

	assert_ok(p2pdma_ring_share(ring, &fd));
	assert_fails(p2pdma_ring_attach(new_device("memfd"), fd, &reader), EXDEV, "wrong-device");
	assert_ok(p2pdma_ring_attach(gpu, fd, &reader));
	close(fd);
	expose(queue);
	for (int i = 0; i < 2; i++) {
		assert_ok(p2pdma_ring_acquire(reader, queue, 0, &slot));
		assert_ok(p2pdma_queue_copy(queue, out, 0, slot->buffer, slot->offset, slot->size));
		assert_ok(p2pdma_ring_release(reader, queue));
	}
	capture_frames(&bench, ring, 0, 1);
	assert_ok(p2pdma_marker_wait(p2pdma_ring_get_info(ring)->return_marker, 1, PATIENCE_MS));
	p2pdma_ring_close(ring);
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EPIPE, "wait-cancelled");
	assert_true(holds_frame(out, 0, 0));
	p2pdma_ring_close(reader);
}

int run_ring_cases(void)
{
	const struct CMUnitTest rings[] = {
		cuda_test(in_the_librarys_stream),
		cuda_test(in_the_callers_stream),
		cuda_test(with_a_spinning_wait),
		cuda_test(with_slots_in_host_memory),
		cuda_test(with_a_flush_behind_each_wait),
		cuda_test(a_stream_that_halts_itself_runs_dry_without_the_host),
		cuda_test(a_card_that_starts_its_count_again_ends_the_wait),
		cuda_test(the_owners_wait_does_not_undo_a_cancel_in_an_attached_ring),
		cuda_test(the_callers_work_can_see_that_a_wait_was_ended),
		cuda_test(nothing_runs_behind_a_cancel_though_the_marker_comes),
		cuda_test(a_doorbell_of_the_cpu_rings_only_behind_a_met_wait),
		cuda_test(a_wait_gives_way_to_a_call_that_needs_an_idle_gpu),
		cuda_test(a_wait_can_be_ended_while_it_gives_way),
		cuda_test(a_close_times_a_wait_from_when_the_stream_reaches_it),
		cuda_test(a_capture_into_a_graph_is_refused),
		cuda_test(a_shared_ring_has_the_same_frames),
	};

	return cmocka_run_group_tests(rings, NULL, NULL);
}
