// SPDX-License-Identifier: MIT
/* Handles close in any order, and a long life leaks nothing. */
#include "tests/support/handles.h"
#include "tests/support/sweep.h"

/* What is still open must work, or say that its card is gone. */
static void use_the_rest(struct handles *all, bool revoked)
{
	int on_card = revoked ? -ENODEV : 0;
	const struct p2pdma_slot *slot;
	uint32_t word = 7;
	uint64_t address;

	if (all->buffer)
		assert_ok(p2pdma_buffer_write(all->buffer, 0, &word, sizeof(word)));
	if (all->marker)
		assert_ok(p2pdma_marker_read(all->marker, &word));
	if (all->mapping)
		assert_int_equal(p2pdma_mapping_get_address(all->mapping, 0, 4, &address), on_card);
	if (all->bar)
		assert_int_equal(p2pdma_bar_read32(all->bar, 0, &word), on_card);
	if (all->import)
		assert_int_equal(p2pdma_buffer_read(all->import, 0, &word, sizeof(word)), on_card);
	if (all->import_marker)
		assert_int_equal(p2pdma_marker_read(all->import_marker, &word), on_card);
	if (all->queue && all->copy)
		assert_int_equal(p2pdma_queue_copy_prepared(all->queue, all->copy), on_card);
	if (all->ring && !revoked)
		assert_int_equal(p2pdma_ring_acquire(all->ring, NULL, 0, &slot), -ETIMEDOUT);
	if (all->verifier)
		assert_ok(p2pdma_verifier_compare(all->verifier, &word, &word, sizeof(word), 0));
}

/* @order, below the factorial of @count, picks the permutation. */
static void close_in_order(enum handle count, uint64_t order, size_t revoke_before)
{
	struct handles all = { .device_name = "memfd" };
	enum handle left[HANDLE_COUNT];
	bool revoked = false;

	assert_ok(handles_open(&all, count));
	for (enum handle which = 0; which < count; which++)
		left[which] = which;
	for (size_t open = count; open; order /= open--) {
		if (all.peer && open == revoke_before) {
			assert_ok(p2pdma_peer_revoke(all.peer));
			revoked = true;
		}
		handles_close_one(&all, left[order % open]);
		left[order % open] = left[open - 1];
		use_the_rest(&all, revoked);
	}
}

static void the_first_handles_close_in_every_order(void **state)
{
	size_t descriptors = count_descriptors(), mappings = count_mappings();
	enum handle count = rounds(HANDLE_BAR + 1, HANDLE_QUEUE + 1);
	uint64_t orders = 1;

	for (uint64_t factor = 2; factor <= count; factor++)
		orders *= factor;
	for (uint64_t order = 0; order < orders; order++)
		close_in_order(count, order, 0);
	assert_int_equal(count_descriptors(), descriptors);
	assert_int_equal(count_mappings(), mappings);
}

static void all_handles_close_in_random_orders_around_a_revoke(void **state)
{
	size_t descriptors = count_descriptors(), mappings = count_mappings();
	uint64_t seed = 1;

	for (size_t i = 0; i < rounds(200, 50000); i++)
		close_in_order(HANDLE_COUNT, next_random(&seed), i % (HANDLE_COUNT + 1));
	assert_int_equal(count_descriptors(), descriptors);
	assert_int_equal(count_mappings(), mappings);
}

static void cycles_stay_flat(void **state)
{
	assert_cycles_stay_flat("memfd", rounds(3000, 100000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_handles_close_in_every_order),
		cmocka_unit_test(all_handles_close_in_random_orders_around_a_revoke),
		cmocka_unit_test(cycles_stay_flat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
