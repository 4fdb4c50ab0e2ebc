// SPDX-License-Identifier: MIT
/* A revoke beside every other kind of call. Each must end with ENODEV, and none may hang. */
#include <pthread.h>
#include <sched.h>

#include "tests/support/handles.h"
#include "tests/support/sweep.h"

static struct handles all;
static pthread_barrier_t start;

struct racer {
	const char *name;
	int (*call)(void);
	pthread_t thread;
	int result;
};

static int map_and_close(void)
{
	struct p2pdma_mapping *mapping;
	uint64_t address;
	int result = p2pdma_buffer_map(all.buffer, all.peer, NULL, &mapping);

	if (!result)
		result = p2pdma_mapping_get_address(mapping, 0, 4, &address);
	p2pdma_mapping_close(mapping);
	return result;
}

static int import_and_copy(void)
{
	struct p2pdma_import_options range = { sizeof(range), .offset = MIB, .size = 4 * KIB };
	struct p2pdma_buffer *import = NULL;
	struct p2pdma_queue *queue = NULL;
	struct p2pdma_bar *bar;
	int result;

	step(p2pdma_bar_open(all.peer, P2PDMA_SOFT_MEMORY_BAR, 0, &bar));
	step(p2pdma_bar_import(bar, all.device, &range, &import));
	step(p2pdma_queue_open(all.device, &queue));
	step(p2pdma_queue_copy(queue, import, 0, all.buffer, 0, 4 * KIB));
out:
	p2pdma_bar_close(bar);
	p2pdma_buffer_close(import);
	p2pdma_queue_close(queue);
	return result;
}

/* A read that succeeds must never show the blank memory that a revoke leaves. */
static int access_bar(void)
{
	uint32_t value = 0;
	int result = p2pdma_bar_write32(all.bar, 2 * MIB, 0x600d);

	if (!result)
		result = p2pdma_bar_read32(all.bar, 2 * MIB, &value);
	return result || value == 0x600d ? result : -EBADMSG;
}

static int run_engine(void)
{
	static const uint32_t word = 1;
	uint64_t address;
	int result = p2pdma_mapping_get_address(all.mapping, 4 * KIB, sizeof(word), &address);

	if (!result)
		result = p2pdma_soft_write(all.peer, address, &word, sizeof(word));
	return result ? result : p2pdma_soft_finish(all.peer, PATIENCE_MS);
}

static int wait_on_host(void)
{
	return p2pdma_marker_wait(all.marker, 1, PATIENCE_MS);
}

static int wait_in_queue(void)
{
	int result = p2pdma_queue_wait(all.queue, all.marker, 1);

	if (!result)
		result = p2pdma_queue_signal(all.queue, all.import_marker, 1);
	return result ? result : p2pdma_queue_finish(all.queue, PATIENCE_MS);
}

static int wait_in_card(void)
{
	return p2pdma_marker_wait(all.import_marker, 2, PATIENCE_MS);
}

static int acquire_frame(void)
{
	const struct p2pdma_slot *slot;
	int result = p2pdma_ring_acquire(all.ring, NULL, PATIENCE_MS, &slot);

	return result ? result : p2pdma_ring_release(all.ring, NULL);
}

static int publish_frame(void)
{
	const struct p2pdma_slot *slot;
	int result = p2pdma_ring_claim(all.ring, PATIENCE_MS, &slot);

	return result ? result : p2pdma_ring_publish(all.ring);
}

static int check_card(void)
{
	return p2pdma_peer_check(all.peer);
}

static void *race(void *data)
{
	struct racer *racer = data;

	pthread_barrier_wait(&start);
	while (!(racer->result = racer->call()))
		sched_yield();
	return NULL;
}

static void race_a_revoke(size_t head_start)
{
	struct racer racers[] = {
		{ "map", map_and_close },      { "import", import_and_copy },
		{ "BAR", access_bar },	       { "engine", run_engine },
		{ "host wait", wait_on_host }, { "queue wait", wait_in_queue },
		{ "card wait", wait_in_card }, { "acquire", acquire_frame },
		{ "publish", publish_frame },  { "check", check_card },
	};

	require(!pthread_barrier_init(&start, NULL, ARRAY_SIZE(racers) + 1));
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
		require(!pthread_create(&racers[i].thread, NULL, race, &racers[i]));
	pthread_barrier_wait(&start);
	while (head_start--)
		sched_yield();
	assert_ok(p2pdma_peer_revoke(all.peer));

	for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
		require(!pthread_join(racers[i].thread, NULL));
	pthread_barrier_destroy(&start);
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
		if (racers[i].result != -ENODEV)
			fail_msg("%s ended with %d", racers[i].name, racers[i].result);
}

static void a_revoke_ends_every_call(void **state)
{
	size_t descriptors = count_descriptors(), mappings = count_mappings();

	for (size_t round = 0; round < rounds(40, 5000); round++) {
		all = (struct handles){ .device_name = "memfd" };
		assert_ok(handles_open(&all, HANDLE_COUNT));
		race_a_revoke(round % 8);
		handles_close(&all);
	}
	assert_int_equal(count_descriptors(), descriptors);
	assert_int_equal(count_mappings(), mappings);
}

static void *close_one(void *data)
{
	enum handle which = *(enum handle *)data;
	bool failed = false;

	pthread_barrier_wait(&start);
	if (which == HANDLE_PEER)
		failed = p2pdma_peer_revoke(all.peer);
	handles_close_one(&all, which);
	return failed ? data : NULL;
}

static void every_handle_closes_beside_a_revoke(void **state)
{
	size_t descriptors = count_descriptors(), mappings = count_mappings();
	pthread_t threads[HANDLE_COUNT];
	enum handle which[HANDLE_COUNT];

	require(!pthread_barrier_init(&start, NULL, HANDLE_COUNT));
	for (size_t round = 0; round < rounds(30, 5000); round++) {
		all = (struct handles){ .device_name = "memfd" };
		assert_ok(handles_open(&all, HANDLE_COUNT));
		assert_ok(p2pdma_queue_wait(all.queue, all.marker, 1));
		assert_ok(p2pdma_queue_copy_prepared(all.queue, all.copy));
		for (size_t i = 0; i < HANDLE_COUNT; i++) {
			which[i] = (i + round) % HANDLE_COUNT;
			require(!pthread_create(&threads[i], NULL, close_one, &which[i]));
		}
		for (size_t i = 0; i < HANDLE_COUNT; i++) {
			void *failure;

			require(!pthread_join(threads[i], &failure));
			assert_null(failure);
		}
	}
	pthread_barrier_destroy(&start);
	assert_int_equal(count_descriptors(), descriptors);
	assert_int_equal(count_mappings(), mappings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_revoke_ends_every_call),
		cmocka_unit_test(every_handle_closes_beside_a_revoke),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
