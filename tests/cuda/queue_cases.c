// SPDX-License-Identifier: MIT
/* Markers in queue order, the caller's streams, and all that must not hang behind a wait. */
#include "core/base/deadline.h"
#include "tests/cuda/fixture.h"
#include "tests/support/ring_scenario.h"
#include "tests/support/scenario.h"

static void assert_waiting(struct p2pdma_queue *queue)
{
	assert_fails(p2pdma_queue_finish(queue, 1), ETIMEDOUT, "timed-out");
}

static bool has_retired_pages(void)
{
	return p2p_cuda_gpu_of(gpu)->retired;
}

static void the_round_trip_of_every_back_end(void **state)
{
	scenario_round_trip(gpu, new_card());
}

static void the_rings_of_every_back_end(void **state)
{
	scenario_all_rings(gpu, new_card());
}

static void waits_are_right_across_the_wrap(void **state)
{
	struct p2pdma_marker *in = new_marker(gpu), *out = new_marker(new_device("memfd"));
	struct p2pdma_queue *queue = new_queue();

	assert_ok(p2pdma_marker_signal(in, UINT32_MAX - 1));
	assert_ok(p2pdma_queue_wait(queue, in, UINT32_MAX - 5));
	assert_ok(p2pdma_queue_signal(queue, out, 1));
	assert_ok(p2pdma_queue_wait(queue, in, 2));
	assert_ok(p2pdma_queue_signal(queue, out, 2));
	assert_ok(p2pdma_marker_wait(out, 1, PATIENCE_MS));
	assert_waiting(queue);
	assert_marker(out, 1);
	assert_ok(p2pdma_marker_signal(in, 3));
	assert_ok(p2pdma_queue_wait(queue, in, UINT32_MAX));
	assert_ok(p2pdma_queue_finish(queue, P2PDMA_FOREVER));
	assert_marker(out, 2);
}

static void a_stream_sees_the_longest_step_of_its_marker(void **state)
{
	const uint32_t half = UINT32_C(1) << 31;
	const uint32_t values[] = { 0, 1, half - 1, half, half + 1, UINT32_MAX };
	struct p2pdma_marker *markers[] = { new_marker(gpu), new_marker(new_device("memfd")) };
	struct p2pdma_queue *queue = new_exposed_queue();

	for (size_t m = 0; m < ARRAY_SIZE(markers); m++) {
		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			assert_ok(p2pdma_marker_signal(markers[m], values[i] - 1));
			assert_ok(p2pdma_queue_wait(queue, markers[m], values[i]));
			assert_waiting(queue);
			assert_ok(p2pdma_marker_signal(markers[m], values[i] + half - 1));
			assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
		}
	}
}

static void ending_a_wait_leaves_the_words_around_a_placed_marker(void **state)
{
	const uint32_t words[] = { UINT32_MAX, UINT32_MAX, 0, UINT32_MAX };
	struct p2pdma_buffer *buffer = new_buffer(gpu, sizeof(words));
	struct p2pdma_queue *queue = new_exposed_queue();
	struct p2pdma_marker *marker;

	assert_ok(p2pdma_buffer_write(buffer, 0, words, sizeof(words)));
	assert_ok(p2pdma_marker_open_at(buffer, 2 * sizeof(words[0]), &marker));
	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	assert_ok(p2pdma_queue_wait(queue, marker, 2));
	assert_waiting(queue);
	assert_ok(p2pdma_queue_cancel(queue));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), ECANCELED, "wait-cancelled");
	assert_holds(buffer, 0, words, sizeof(words));
	p2pdma_marker_close(marker);
}

static void a_doorbell_writes_its_register_alone(void **state)
{
	struct p2pdma_bar *bar = new_bar(new_card(), P2PDMA_SOFT_REGISTER_BAR);
	/* Two imports of one page, which the driver would not take from one mapping. */
	struct p2pdma_buffer *first = import_range(bar, 0x40, 8),
			     *second = import_range(bar, 0x48, 4);
	struct p2pdma_queue *queue = new_queue();
	uint32_t words[5];

	assert_ok(p2pdma_queue_doorbell(queue, first, 4, 11));
	assert_ok(p2pdma_queue_doorbell(queue, second, 0, 22));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_ok(p2pdma_bar_read(bar, 0x3c, words, sizeof(words)));
	assert_memory_equal(words, ((uint32_t[]){ 0, 0, 11, 22, 0 }), sizeof(words));
	p2pdma_buffer_close(first);
	p2pdma_buffer_close(second);
	assert_false(has_retired_pages());
}

static void *use_from_another_thread(void *queue)
{
	static int results[2];
	struct p2pdma_marker *marker =
		TAILQ_FIRST(&((struct p2pdma_queue *)queue)->pending)->marker;

	results[0] = p2pdma_queue_finish(queue, 1);
	results[1] = p2pdma_queue_signal(queue, marker, 0);
	return results;
}

static void adopted_streams_keep_one_order(void **state)
{
	const CUstream streams[] = { new_stream(), NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD };
	struct p2pdma_marker *in = new_marker(gpu), *out = new_marker(gpu);
	struct p2pdma_queue *queue;
	uint32_t *out_pointer;
	pthread_t thread;
	void *results;

	assert_ok(p2pdma_cuda_get_marker_pointer(gpu, out, &out_pointer));
	for (uint32_t i = 0; i < ARRAY_SIZE(streams); i++) {
		assert_ok(p2pdma_cuda_adopt_stream(gpu, streams[i], &queue));
		assert_ptr_equal(p2pdma_cuda_get_stream(queue), streams[i] ?: CU_STREAM_LEGACY);
		assert_ok(p2pdma_queue_wait(queue, in, i + 1));
		raw(cuStreamWriteValue32_v2, streams[i], (uintptr_t)out_pointer, i + 1, 0);
		assert_waiting(queue);
		assert_marker(out, i);
		if (streams[i] == CU_STREAM_PER_THREAD) {
			assert_ok(p2p_thread_start(&thread, use_from_another_thread, queue));
			pthread_join(thread, &results);
			assert_memory_equal(results, ((int[]){ -ETIMEDOUT, -EINVAL }),
					    2 * sizeof(int));
		}
		assert_ok(p2pdma_marker_signal(in, i + 1));
		assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
		assert_marker(out, i + 1);
		p2pdma_queue_close(queue);
	}
}

static void closing_releases_a_wait_with_or_without_a_window(void **state)
{
	struct p2pdma_buffer *wrapped = new_wrap(new_allocation(4096), 4096);
	struct p2pdma_marker *markers[2] = { new_marker(gpu) };
	struct p2pdma_queue *queue;

	assert_ok(p2pdma_marker_open_at(wrapped, 8, &markers[1]));
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		assert_ok(p2pdma_marker_signal(markers[i], 4));
		assert_ok(p2pdma_queue_open(gpu, &queue));
		assert_ok(p2pdma_queue_wait(queue, markers[i], 5));
		assert_ok(p2pdma_queue_copy(queue, wrapped, 100, wrapped, 200, 100));
		assert_waiting(queue);
		p2pdma_queue_close(queue);
		assert_marker(markers[i], 4);
		assert_string_equal(logged, "wait-cancelled");
		*logged = 0;
	}
	p2pdma_marker_close(markers[1]);
}

struct flood {
	struct p2pdma_queue *queue;
	struct p2pdma_buffer *registers;
	atomic_int queued;
	int result;
};

static void *flood_queue(void *data)
{
	struct flood *flood = data;

	while (!(flood->result = p2pdma_queue_doorbell(flood->queue, flood->registers, 0, 1)))
		flood->queued++;
	return NULL;
}

/* About a thousand operations behind a wait block their caller inside the driver. */
static void a_revoke_frees_a_queue_and_the_thread_that_filled_it(void **state)
{
	struct card *card = new_card();
	struct p2pdma_buffer *buffer = new_buffer(gpu, 8);
	struct p2pdma_marker *marker = new_marker(gpu);
	struct flood flood = { new_queue(), import_range(new_bar(card, 0), 0, 4) };
	pthread_t thread;

	new_marker_mapping(marker, card);
	assert_ok(p2pdma_buffer_write(buffer, 0, "survives", 8));
	assert_ok(p2pdma_queue_wait(flood.queue, marker, 1));
	assert_ok(p2p_thread_start(&thread, flood_queue, &flood));
	for (int seen = -1; seen != flood.queued || !seen; usleep(10000))
		seen = flood.queued;

	assert_ok(p2pdma_peer_revoke(card->peer));
	pthread_join(thread, NULL);
	assert_int_equal(flood.result, -ENODEV);
	assert_fails(p2pdma_queue_finish(flood.queue, PATIENCE_MS), ENODEV, "peer-revoked");
	assert_null(p2pdma_cuda_get_pointer(flood.registers));
	assert_false(has_retired_pages());
	assert_marker(marker, 0);
	assert_holds(buffer, 0, "survives", 8);
	p2pdma_buffer_close(flood.registers);
}

/* Everything that is new here: each would hang, had it to wait for the context. */
static void work_beside_a_wait(void)
{
	struct p2pdma_bar *bar = new_bar(new_card(), P2PDMA_SOFT_MEMORY_BAR);
	struct p2pdma_pitched_copy shape = { sizeof(shape), .width = MIB };
	const uint8_t *bytes = new_bytes(MIB, 1);
	struct p2pdma_buffer *buffer, *host;
	struct p2pdma_queue *queue;

	assert_ok(p2pdma_buffer_alloc(gpu, MIB, NULL, &buffer));
	assert_ok(p2pdma_buffer_alloc(new_device("memfd"), MIB, NULL, &host));
	assert_ok(p2pdma_buffer_write(buffer, 0, bytes, MIB));
	assert_ok(p2pdma_queue_open(gpu, &queue));
	shape.to.buffer = host;
	shape.from.buffer = buffer;
	assert_ok(p2pdma_queue_copy_pitched(queue, &shape));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_holds(host, 0, bytes, MIB);

	lose_patience();
	p2pdma_queue_close(queue);
	p2pdma_buffer_close(host);
	for (int i = 0; i < 12; i++)
		p2pdma_buffer_close(import_range(bar, 0, 4096));
	assert_string_equal(logged, "gpu-busy");
	assert_true(has_retired_pages());
	assert_holds(buffer, 0, bytes, MIB);
	p2pdma_buffer_close(buffer);
	*logged = 0;
	p2p_cuda_gpu_of(gpu)->patience_ms = PATIENCE_MS;
}

static void nothing_hangs_beside_a_queue_that_waits(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	/* With the stream in the caller's hands, the host cannot take the wait over. */
	struct p2pdma_queue *queue = new_exposed_queue();

	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	work_beside_a_wait();
	assert_waiting(queue);
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
}

static void nothing_hangs_beside_the_callers_own_wait(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	CUstream stream = new_stream();
	uint32_t *word;

	if (!driver.cuCtxRecordEvent)
		skip_because("only drivers for CUDA 12.5 and later show the caller's work");
	assert_ok(p2pdma_cuda_get_marker_pointer(gpu, marker, &word));
	raw(cuStreamWaitValue32_v2, stream, (uintptr_t)word, 1, 0);
	work_beside_a_wait();
	assert_int_equal(try_raw(cuStreamQuery, stream), CUDA_ERROR_NOT_READY);
	assert_ok(p2pdma_marker_signal(marker, 1));
	raw(cuStreamSynchronize, stream);
}

static void a_crowd_of_waits_is_explained_and_can_be_released(void **state)
{
	struct p2pdma_buffer *wrapped = new_wrap(new_allocation(8), 8);
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = NULL;

	/* Only a window can signal past blocked channels. */
	assert_ok(p2p_buffer_open_window(marker->buffer));
	for (int i = 0; i < 32; i++) {
		/* Five are enough to be asked about, and leave channels free. */
		if (i == 5)
			assert_ok(p2pdma_buffer_write(wrapped, 0, "in time", 8));
		queue = new_exposed_queue();
		assert_ok(p2pdma_queue_wait(queue, marker, 1));
	}
	assert_finding("too-many-waits", "32 streams");
	assert_waiting(queue);
	lose_patience();
	assert_fails(p2pdma_queue_open(gpu, &queue), EBUSY, "gpu-busy");
	/* Whether these waits hold the copy engine's channels too is up to the driver. */
	if (p2pdma_buffer_write(wrapped, 0, "in time", 8) || fake)
		assert_finding("too-many-waits", "every channel");
	p2p_cuda_gpu_of(gpu)->patience_ms = PATIENCE_MS;
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_holds(wrapped, 0, "in time", 8);
	for (int i = 0; i < 40; i++)
		new_queue();
}

/* As on GPUs before Hopper, which this one is made to pass for. */
static void the_cpu_flushes_behind_a_queues_wait(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu), *done = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();
	struct card *card = new_card();

	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_BY_CPU;
	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	assert_ok(p2pdma_queue_signal(queue, done, 1));
	assert_waiting(queue);
	card_signal(card, new_marker_mapping(marker, card), 1);
	assert_ok(p2pdma_marker_wait(done, 1, PATIENCE_MS));
}

static int give_to_kernels(struct p2pdma_marker *marker)
{
	uint32_t *word;
	int result = p2pdma_cuda_get_marker_pointer(gpu, marker, &word);

	assert_int_equal(!word, !!result);
	return result;
}

static int try_map(struct p2pdma_buffer *buffer, struct card *card, uint64_t offset,
		   uint64_t access)
{
	struct p2pdma_map_options options = { sizeof(options), 0, offset, 0, access };
	struct p2pdma_mapping *mapping;
	int result = p2pdma_buffer_map(buffer, card->peer, &options, &mapping);

	p2pdma_mapping_close(mapping);
	return result;
}

static void no_kernel_gets_a_cards_marker_before_hopper(void **state)
{
	struct p2pdma_map_options options = { sizeof(options), P2PDMA_MAP_ALLOW_UNFLUSHED };
	struct p2pdma_marker *marker = new_marker(gpu), *ordered = new_marker(gpu);
	struct card *card = new_card();
	struct p2pdma_mapping *mapping;

	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_IN_STREAM;
	assert_ok(p2pdma_marker_map(marker, card->peer, NULL, &mapping));
	assert_fails(give_to_kernels(marker), EOPNOTSUPP, "flush-needed");
	p2pdma_mapping_close(mapping);
	assert_ok(give_to_kernels(marker));
	assert_fails(p2pdma_marker_map(marker, card->peer, NULL, &mapping), EOPNOTSUPP,
		     "flush-needed");
	assert_ok(p2pdma_marker_map(marker, card->peer, &options, &mapping));
	assert_ok(give_to_kernels(marker));
	p2pdma_mapping_close(mapping);

	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_NEEDLESS;
	new_marker_mapping(ordered, card);
	assert_ok(give_to_kernels(ordered));
}

static void a_marker_among_frames_is_the_cards_by_any_handle(void **state)
{
	struct p2pdma_buffer *buffer = new_buffer(gpu, GPU_PAGE);
	struct p2pdma_buffer *twin = new_wrap(p2pdma_cuda_get_pointer(buffer), GPU_PAGE);
	struct p2pdma_marker *first, *second, *own = new_marker(gpu);
	struct card *card = new_card();

	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_BY_CPU;
	assert_ok(p2pdma_marker_open_at(buffer, 64, &first));
	assert_ok(give_to_kernels(first));
	assert_fails(try_map(buffer, card, 0, 0), EOPNOTSUPP, "flush-needed");
	assert_fails(try_map(twin, card, 0, 0), EOPNOTSUPP, "flush-needed");
	assert_ok(try_map(buffer, card, 0, P2PDMA_ACCESS_READ));
	assert_ok(try_map(buffer, card, 68, 0));
	p2pdma_marker_close(first);

	buffer = new_buffer(gpu, GPU_PAGE);
	new_mapping(buffer, card);
	assert_ok(p2pdma_marker_open_at(buffer, 64, &second));
	assert_fails(give_to_kernels(second), EOPNOTSUPP, "flush-needed");
	p2pdma_marker_close(second);

	/* The host's signal flushes, so it can announce the card's frames. */
	assert_ok(give_to_kernels(own));
	assert_ok(p2pdma_marker_signal(own, 1));
	assert_marker(own, 1);
}

/* Of the three steps, whichever comes last is refused. */
static void a_host_marker_is_refused_only_with_frames_in_the_gpu(void **state)
{
	struct p2pdma_device *host = new_device("memfd");
	struct p2pdma_marker *marker = new_marker(host), *late = new_marker(host);
	struct p2pdma_buffer *frames = new_buffer(gpu, GPU_PAGE);
	struct card *card = new_card(), *other = new_card();
	struct p2pdma_mapping *mapping;

	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_BY_CPU;
	new_mapping(frames, other);
	new_mapping(new_buffer(host, 4096), card);
	assert_ok(give_to_kernels(marker));
	new_marker_mapping(marker, card);
	assert_ok(give_to_kernels(marker));
	assert_fails(try_map(frames, card, 0, 0), EOPNOTSUPP, "flush-needed");
	assert_ok(try_map(frames, card, 0, P2PDMA_ACCESS_READ));

	assert_fails(p2pdma_marker_map(marker, other->peer, NULL, &mapping), EOPNOTSUPP,
		     "flush-needed");
	new_marker_mapping(late, other);
	assert_fails(give_to_kernels(late), EOPNOTSUPP, "flush-needed");
}

static void a_rings_marker_is_judged_as_its_ring_is(void **state)
{
	static const struct {
		uint64_t flags;
		int result;
	} cases[] = {
		{ P2PDMA_RING_CARD_COUNTS, -EOPNOTSUPP },
		{ P2PDMA_RING_CARD_COUNTS | P2PDMA_RING_HOST_SLOTS, 0 },
		{ P2PDMA_RING_CARD_COUNTS | P2PDMA_RING_PLAYOUT, 0 },
		{ 0, 0 },
	};
	struct card *card = new_card();

	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_BY_CPU;
	new_mapping(new_buffer(gpu, GPU_PAGE), card);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct p2pdma_ring *ring =
			bench_ring(&(struct ring_bench){ gpu, card }, 2, cases[i].flags);

		assert_int_equal(give_to_kernels(p2pdma_ring_get_info(ring)->card_marker),
				 cases[i].result);
		p2pdma_ring_close(ring);
	}
}

int run_queue_cases(void)
{
	const struct CMUnitTest queues[] = {
		cuda_test(the_round_trip_of_every_back_end),
		cuda_test(the_rings_of_every_back_end),
		cuda_test(waits_are_right_across_the_wrap),
		cuda_test(a_stream_sees_the_longest_step_of_its_marker),
		cuda_test(ending_a_wait_leaves_the_words_around_a_placed_marker),
		cuda_test(a_doorbell_writes_its_register_alone),
		cuda_test(adopted_streams_keep_one_order),
		cuda_test(closing_releases_a_wait_with_or_without_a_window),
		cuda_test(a_revoke_frees_a_queue_and_the_thread_that_filled_it),
		cuda_test(nothing_hangs_beside_a_queue_that_waits),
		cuda_test(nothing_hangs_beside_the_callers_own_wait),
		cuda_test(a_crowd_of_waits_is_explained_and_can_be_released),
		cuda_test(the_cpu_flushes_behind_a_queues_wait),
		cuda_test(no_kernel_gets_a_cards_marker_before_hopper),
		cuda_test(a_marker_among_frames_is_the_cards_by_any_handle),
		cuda_test(a_host_marker_is_refused_only_with_frames_in_the_gpu),
		cuda_test(a_rings_marker_is_judged_as_its_ring_is),
	};

	return cmocka_run_group_tests(queues, NULL, NULL);
}
