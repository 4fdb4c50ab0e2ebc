// SPDX-License-Identifier: MIT
/*
 * What the host starts or vouches for comes after cudaMemcpy(). Between two places in the GPU, that
 * call is an asynchronous copy in a default stream. A gate ahead of the copy makes it slow.
 */
#include <p2pdma/engine.h>

#include "tests/cuda/fixture.h"

#define SIZE	4096
#define GATE_MS 30

static struct {
	struct p2pdma_buffer *frame;
	uint8_t *window; /* reads the frame as a card would */
	const uint8_t *bytes;
	CUdeviceptr source;
	uint32_t *gate;
	pthread_t opener;
} the;

static int set_up(void **state)
{
	struct p2pdma_buffer *source;

	fixture_open(state);
	the.frame = new_buffer(gpu, SIZE);
	the.bytes = new_bytes(SIZE, 1);
	source = new_buffer(gpu, SIZE);
	the.source = (uintptr_t)p2pdma_cuda_get_pointer(source);
	assert_ok(p2pdma_buffer_write(source, 0, the.bytes, SIZE));
	assert_ok(p2pdma_buffer_write(the.frame, 0, new_bytes(SIZE, 2), SIZE));
	assert_ok(p2pdma_buffer_begin_access(the.frame, P2PDMA_ACCESS_READ, (void **)&the.window));
	raw(cuMemHostAlloc, (void **)&the.gate, sizeof(*the.gate), CU_MEMHOSTALLOC_DEVICEMAP);
	*the.gate = 0;
	return 0;
}

static int tear_down(void **state)
{
	raw(cuMemFreeHost, the.gate);
	assert_ok(p2pdma_buffer_end_access(the.frame, P2PDMA_ACCESS_READ));
	return fixture_close(state);
}

static void *open_gate(void *unused)
{
	usleep(GATE_MS * 1000);
	__atomic_store_n(the.gate, 1, __ATOMIC_RELEASE);
	return NULL;
}

static void copy_behind_the_gate(CUstream stream)
{
	raw(cuStreamWaitValue32_v2, stream, (uintptr_t)the.gate, 1, CU_STREAM_WAIT_VALUE_GEQ);
	raw(cuMemcpyDtoDAsync_v2, (uintptr_t)p2pdma_cuda_get_pointer(the.frame), the.source, SIZE,
	    stream);
}

static void open_gate_soon(void)
{
	assert_int_equal(pthread_create(&the.opener, NULL, open_gate, NULL), 0);
}

static void assert_landed(int result)
{
	bool landed = !memcmp(the.window, the.bytes, SIZE);

	pthread_join(the.opener, NULL);
	assert_ok(result);
	assert_true(landed);
}

static struct p2pdma_queue *adopt_legacy_stream(void)
{
	struct p2pdma_queue *queue;

	assert_ok(p2pdma_cuda_adopt_stream(gpu, NULL, &queue));
	return queue;
}

static void settling_follows_the_legacy_stream(void **state)
{
	copy_behind_the_gate(CU_STREAM_LEGACY);
	open_gate_soon();
	assert_landed(p2pdma_buffer_settle(the.frame));
}

static void settling_follows_the_threads_own_stream(void **state)
{
	copy_behind_the_gate(CU_STREAM_PER_THREAD);
	open_gate_soon();
	assert_landed(p2pdma_buffer_settle(the.frame));
}

static void a_signal_in_host_memory_follows_the_copy(void **state)
{
	struct p2pdma_marker *marker = new_marker(new_device("host"));

	copy_behind_the_gate(CU_STREAM_LEGACY);
	open_gate_soon();
	assert_landed(p2pdma_marker_signal(marker, 1));
}

static void an_engines_job_follows_the_copy(void **state)
{
	struct p2pdma_job job = { sizeof(job), .size = SIZE };
	struct p2pdma_peer *peer = new_card()->peer;
	struct p2pdma_engine *engine;
	uint32_t ticket;

	assert_ok(p2pdma_engine_open(peer, "soft", NULL, &engine));
	assert_ok(p2pdma_buffer_map(the.frame, peer, NULL, &job.mapping));
	assert_ok(p2pdma_engine_enqueue(engine, P2PDMA_TO_CARD, &job, &ticket));
	copy_behind_the_gate(CU_STREAM_LEGACY);
	open_gate_soon();
	assert_landed(p2pdma_engine_submit(engine, P2PDMA_TO_CARD));
	assert_ok(p2pdma_engine_wait(engine, P2PDMA_TO_CARD, ticket, PATIENCE_MS));
	p2pdma_mapping_close(job.mapping);
	p2pdma_engine_close(engine);
}

static void a_release_of_a_host_slot_follows_the_copy(void **state)
{
	const struct p2pdma_ring_options options = { sizeof(options),
						     P2PDMA_RING_PLAYOUT | P2PDMA_RING_HOST_SLOTS };
	const struct p2pdma_slot *slot;
	struct p2pdma_ring *ring;
	uint8_t *pointer, seen[SIZE];

	assert_ok(p2pdma_ring_open(gpu, new_card()->peer, 2, SIZE, &options, &ring));
	assert_ok(p2pdma_ring_acquire(ring, NULL, PATIENCE_MS, &slot));
	pointer = p2pdma_cuda_get_pointer(slot->buffer);
	assert_non_null(pointer);
	copy_behind_the_gate(CU_STREAM_LEGACY);
	raw(cuMemcpyDtoDAsync_v2, (uintptr_t)pointer + slot->offset, the.source, SIZE,
	    CU_STREAM_LEGACY);
	open_gate_soon();
	assert_ok(p2pdma_ring_release(ring, NULL));
	assert_landed(p2pdma_buffer_read(slot->buffer, slot->offset, seen, SIZE));
	assert_memory_equal(seen, the.bytes, SIZE);
	p2pdma_ring_close(ring);
}

static void a_queues_copy_follows_without_holding_the_host(void **state)
{
	struct p2pdma_buffer *to = new_buffer(gpu, SIZE);
	struct p2pdma_queue *queue = new_queue();
	int queued, finished;

	copy_behind_the_gate(CU_STREAM_LEGACY);
	queued = p2pdma_queue_copy(queue, to, 0, the.frame, 0, SIZE);
	finished = p2pdma_queue_finish(queue, GATE_MS);
	open_gate(NULL);
	assert_ok(queued);
	assert_int_equal(finished, -ETIMEDOUT);
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_holds(to, 0, the.bytes, SIZE);
}

/* The host stores a signal itself where it can, so it must see that the copy is still held up. */
static void a_signal_stays_behind_a_copy_that_follows(void **state)
{
	struct p2pdma_buffer *to = new_buffer(gpu, SIZE);
	struct p2pdma_marker *marker = new_marker(new_device("host"));
	struct p2pdma_queue *queue = new_queue();

	copy_behind_the_gate(CU_STREAM_PER_THREAD);
	open_gate_soon();
	assert_ok(p2pdma_queue_copy(queue, to, 0, the.frame, 0, SIZE));
	assert_ok(p2pdma_queue_signal(queue, marker, 1));
	assert_landed(p2pdma_marker_wait(marker, 1, PATIENCE_MS));
	assert_holds(to, 0, the.bytes, SIZE);
}

static void a_second_handles_queue_follows_the_copy(void **state)
{
	struct p2pdma_buffer *to = new_buffer(gpu, SIZE);
	struct p2pdma_queue *queue;

	assert_ok(p2pdma_queue_open(new_device(p2pdma_device_get_info(gpu)->name), &queue));
	copy_behind_the_gate(CU_STREAM_LEGACY);
	open_gate_soon();
	assert_ok(p2pdma_queue_copy(queue, to, 0, the.frame, 0, SIZE));
	assert_landed(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_holds(to, 0, the.bytes, SIZE);
	p2pdma_queue_close(queue);
}

/* The gate outlasts the device's patience. */
static void settle_patiently(void)
{
	assert_ok(p2pdma_buffer_settle(the.frame));
	lose_patience();
	copy_behind_the_gate(CU_STREAM_LEGACY);
	open_gate_soon();
	assert_landed(p2pdma_buffer_settle(the.frame));
}

static void a_wait_in_the_librarys_stream_is_no_reason_to_go_ahead(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();

	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	await_wait_on_gpu();
	settle_patiently();
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
}

static void a_wait_that_was_met_is_no_reason_to_go_ahead(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_exposed_queue();

	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	assert_ok(p2pdma_marker_signal(marker, 1));
	raw(cuStreamSynchronize, p2pdma_cuda_get_stream(queue));
	settle_patiently();
}

/* The default stream follows a stream that waits for the second signal. */
static void going_ahead_warns_each_time(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_exposed_queue();
	CUevent event;

	assert_ok(p2pdma_queue_wait(queue, marker, 2));
	raw(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
	raw(cuEventRecord, event, p2pdma_cuda_get_stream(queue));
	raw(cuStreamWaitEvent, CU_STREAM_LEGACY, event, 0);
	raw(cuEventDestroy_v2, event);
	lose_patience();
	for (uint32_t count = 1; count <= 2; count++) {
		assert_ok(p2pdma_marker_signal(marker, count));
		assert_finding("default-stream-busy", "went ahead");
	}
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
}

/* The queue's own wait is the context's only one, however many handles the context has. */
static void a_second_handle_does_not_hold_the_host(void **state)
{
	struct p2pdma_buffer *to = new_buffer(gpu, SIZE);
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_exposed_queue();
	bool warned;
	int queued;

	new_device(p2pdma_device_get_info(gpu)->name);
	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	assert_int_equal(p2p_cuda_gpu_of(gpu)->shared->waiting_queues, 1);
	copy_behind_the_gate(CU_STREAM_LEGACY);
	queued = p2pdma_queue_copy(queue, to, 0, the.frame, 0, SIZE);
	warned = p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0);
	open_gate(NULL);
	assert_ok(queued);
	assert_false(warned);
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_holds(to, 0, the.bytes, SIZE);
}

static void a_queues_signal_follows_beside_a_waiting_queue(void **state)
{
	struct p2pdma_marker *marker = new_marker(new_device("host"));
	struct p2pdma_queue *waiting = new_queue();

	assert_ok(p2pdma_queue_wait(waiting, marker, 1));
	copy_behind_the_gate(CU_STREAM_LEGACY);
	open_gate_soon();
	assert_ok(p2pdma_queue_signal(new_queue(), marker, 1));
	assert_landed(p2pdma_queue_finish(waiting, PATIENCE_MS));
}

static void a_queue_can_meet_a_wait_in_the_default_stream(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *legacy = adopt_legacy_stream();

	p2pdma_cuda_get_pointer(the.frame);
	assert_ok(p2pdma_queue_wait(legacy, marker, 1));
	assert_ok(p2pdma_queue_signal(new_queue(), marker, 1));
	assert_null(p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0));
	assert_ok(p2pdma_queue_finish(legacy, PATIENCE_MS));
	p2pdma_queue_close(legacy);
}

#define RACES 1000

struct racer {
	struct p2pdma_queue *queue;
	struct p2pdma_marker *marker;
	pthread_barrier_t turn;
};

static void *wait_each_turn(void *data)
{
	struct racer *racer = data;

	for (uint32_t count = 1; count <= RACES; count++) {
		pthread_barrier_wait(&racer->turn);
		p2pdma_queue_wait(racer->queue, racer->marker, count);
		pthread_barrier_wait(&racer->turn);
	}
	return NULL;
}

static void a_queue_meets_a_wait_that_another_thread_is_queueing(void **state)
{
	struct racer racer = { adopt_legacy_stream(), new_marker(gpu) };
	struct p2pdma_buffer *to = new_buffer(gpu, SIZE);
	struct p2pdma_queue *queue = new_queue();
	uint64_t seed = 7;
	pthread_t thread;

	pthread_barrier_init(&racer.turn, NULL, 2);
	require(!pthread_create(&thread, NULL, wait_each_turn, &racer));
	for (uint32_t count = 1; count <= RACES; count++) {
		pthread_barrier_wait(&racer.turn);
		for (uint64_t end = p2p_now_ns() + next_random(&seed) % 60000; p2p_now_ns() < end;)
			continue;
		assert_ok(p2pdma_queue_copy(queue, to, 0, the.frame, 0, SIZE));
		assert_ok(p2pdma_queue_signal(queue, racer.marker, count));
		pthread_barrier_wait(&racer.turn);
		assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
		assert_ok(p2pdma_queue_finish(racer.queue, PATIENCE_MS));
	}
	pthread_join(thread, NULL);
	pthread_barrier_destroy(&racer.turn);
	assert_marker(racer.marker, RACES);
	p2pdma_queue_close(racer.queue);
}

static void *settle_frame(void *unused)
{
	return (void *)(intptr_t)p2pdma_buffer_settle(the.frame);
}

static void a_new_thread_settles_beside_a_wait(void **state)
{
	CUstream blocking;
	pthread_t thread;
	void *result;

	raw(cuStreamCreate, &blocking, 0);
	copy_behind_the_gate(blocking);
	if (fake)
		fake->fill_stream_table();
	assert_int_equal(pthread_create(&thread, NULL, settle_frame, NULL), 0);
	pthread_join(thread, &result);
	open_gate(NULL);
	raw(cuStreamSynchronize, blocking);
	raw(cuStreamDestroy_v2, blocking);
	assert_null(result);
}

static void settling_ignores_other_streams(void **state)
{
	copy_behind_the_gate(new_stream());
	assert_ok(p2pdma_buffer_settle(the.frame));
	assert_memory_not_equal(the.window, the.bytes, SIZE);
	open_gate(NULL);
}

/* The signal is what meets the wait, so settling must stop there. */
static void settling_stops_at_an_unmet_wait(void **state)
{
	struct p2pdma_queue *queue = adopt_legacy_stream();
	struct p2pdma_marker *marker = new_marker(gpu);

	assert_ok(p2pdma_marker_signal(marker, 0));
	p2p_cuda_gpu_of(gpu)->patience_ms = PATIENCE_MS / 4;
	copy_behind_the_gate(CU_STREAM_LEGACY);
	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	open_gate_soon();
	assert_landed(p2pdma_buffer_settle(the.frame));
	assert_null(p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0));
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_null(p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	p2pdma_queue_close(queue);
}

static void a_copy_that_never_lands_is_not_vouched_for(void **state)
{
	struct p2pdma_marker *marker = new_marker(new_device("host"));
	int result;

	assert_ok(p2pdma_marker_signal(marker, 0));
	lose_patience();
	copy_behind_the_gate(CU_STREAM_LEGACY);
	result = p2pdma_marker_signal(marker, 1);
	open_gate(NULL);
	assert_fails(result, EBUSY, "default-stream-busy");
	assert_marker(marker, 0);
	assert_ok(p2pdma_marker_signal(marker, 1));
}

static void a_queue_waits_for_a_stream_that_it_was_not_told_of(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();

	copy_behind_the_gate(new_stream());
	assert_ok(p2pdma_queue_wait_device(queue));
	assert_ok(p2pdma_queue_signal(queue, marker, 1));
	open_gate_soon();
	assert_landed(p2pdma_marker_wait(marker, 1, 10000));
}

#define settle_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int run_settle_cases(void)
{
	const struct CMUnitTest settling[] = {
		settle_test(settling_follows_the_legacy_stream),
		settle_test(settling_follows_the_threads_own_stream),
		settle_test(a_signal_in_host_memory_follows_the_copy),
		settle_test(an_engines_job_follows_the_copy),
		settle_test(a_release_of_a_host_slot_follows_the_copy),
		settle_test(a_queues_copy_follows_without_holding_the_host),
		settle_test(a_signal_stays_behind_a_copy_that_follows),
		settle_test(a_second_handles_queue_follows_the_copy),
		settle_test(a_wait_in_the_librarys_stream_is_no_reason_to_go_ahead),
		settle_test(a_wait_that_was_met_is_no_reason_to_go_ahead),
		settle_test(going_ahead_warns_each_time),
		settle_test(a_second_handle_does_not_hold_the_host),
		settle_test(a_queues_signal_follows_beside_a_waiting_queue),
		settle_test(a_queue_can_meet_a_wait_in_the_default_stream),
		settle_test(a_queue_meets_a_wait_that_another_thread_is_queueing),
		settle_test(a_new_thread_settles_beside_a_wait),
		settle_test(a_queue_waits_for_a_stream_that_it_was_not_told_of),
		settle_test(settling_ignores_other_streams),
		settle_test(settling_stops_at_an_unmet_wait),
		settle_test(a_copy_that_never_lands_is_not_vouched_for),
	};

	return cmocka_run_group_tests(settling, NULL, NULL);
}
