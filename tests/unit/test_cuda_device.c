// SPDX-License-Identifier: MIT
/* The ring's device code, run on the CPU: the double's device pointers are host addresses. */
#include "tests/cuda/fixture.h"
#include "tests/support/ring_scenario.h"

#define P2PDMA_DEVICE		    static inline
#define p2pdma_cuda_read(word)	    __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define p2pdma_cuda_write(word, to) __atomic_store_n(word, to, __ATOMIC_RELEASE)
#define p2pdma_cuda_clock()	    UINT64_C(0)
#define __threadfence_system()	    __atomic_thread_fence(__ATOMIC_SEQ_CST)
#include <p2pdma/cuda_device.h>

static struct ring_bench bench;
static struct p2pdma_ring *ring;
static struct p2pdma_cuda_ring *lent;

static void lend(uint32_t slots, uint64_t flags)
{
	bench = (struct ring_bench){ gpu, new_card() };
	ring = bench_ring(&bench, slots, flags);
	assert_ok(p2pdma_cuda_get_ring(ring, &lent));
	require(lent);
}

static void assert_next(uint64_t number, uint32_t lost)
{
	assert_true(p2pdma_cuda_ring_next(lent));
	assert_int_equal(lent->frame.status, P2PDMA_FRAME_GOOD);
	assert_int_equal(lent->frame.sequence, number);
	assert_int_equal(lent->frame.lost, lost);
	assert_true(is_frame(number, lent->data));
}

static void it_takes_frames_until_the_cancel(void **state)
{
	const struct p2pdma_slot *slot;

	lend(3, P2PDMA_RING_CARD_COUNTS);
	assert_fails(p2pdma_ring_acquire(ring, NULL, 0, &slot), EBUSY, "ring-busy");
	assert_false(p2pdma_cuda_ring_release(lent));
	for (uint32_t number = 0; number < 9; number++) {
		if (number % 3 == 0)
			capture_frames(&bench, ring, number, number + 3);
		assert_next(number, 0);
		assert_true(p2pdma_cuda_ring_release(lent));
		assert_int_equal(returned_of(ring), number + 1);
	}
	p2pdma_ring_cancel(ring);
	assert_false(p2pdma_cuda_ring_next(lent));
	assert_true(p2pdma_cuda_ring_is_cancelled(lent));
	assert_false(p2pdma_cuda_ring_release(lent));
	assert_int_equal(returned_of(ring), 9);

	assert_ok(p2pdma_ring_reset(ring));
	capture_frames(&bench, ring, 0, 1);
	assert_ok(p2pdma_ring_acquire(ring, NULL, 0, &slot));
	assert_int_equal(counts_of(ring).acquired, 10);
	assert_fails(p2pdma_cuda_get_ring(ring, &lent), EBUSY, "ring-busy");
	p2pdma_ring_close(ring);
}

static void it_skips_and_reports_what_was_overrun(void **state)
{
	lend(3, P2PDMA_RING_CARD_COUNTS | P2PDMA_RING_FREE_RUNNING);
	capture_frames(&bench, ring, 0, 3);
	assert_next(2, 2);
	capture_frames(&bench, ring, 3, 5);
	assert_false(p2pdma_cuda_ring_release(lent));
	assert_next(3, 0);
	assert_true(p2pdma_cuda_ring_release(lent));
	assert_int_equal(counts_of(ring).dropped, 3);
	assert_int_equal(counts_of(ring).torn, 1);

	/* The card starts its count again. */
	assert_next(4, 0);
	capture_frames(&bench, ring, 0, 2);
	assert_false(p2pdma_cuda_ring_release(lent));
	p2pdma_ring_close(ring);
}

static void it_reads_records_and_skips_damaged_frames(void **state)
{
	const struct p2pdma_frame damaged = { .status = P2PDMA_FRAME_DAMAGED };
	const struct p2pdma_frame brief = { .length = 8, .status = P2PDMA_FRAME_GOOD, .lost = 4 };
	const struct p2pdma_slot *slot;

	lend(2, P2PDMA_RING_CPU_DOORBELL);
	assert_ok(p2pdma_ring_claim(ring, 0, &slot));
	assert_ok(p2pdma_ring_publish_frame(ring, &damaged));
	assert_ok(p2pdma_ring_claim(ring, 0, &slot));
	assert_ok(p2pdma_ring_publish_frame(ring, &brief));
	assert_true(p2pdma_cuda_ring_next(lent));
	assert_int_equal(lent->frame.sequence, 5);
	assert_int_equal(lent->frame.length, 8);
	assert_int_equal(lent->frame.lost, 5);
	assert_true(p2pdma_cuda_ring_release(lent));
	assert_ok(p2pdma_marker_wait(p2pdma_ring_get_info(ring)->return_marker, 2, PATIENCE_MS));
	assert_int_equal(counts_of(ring).dropped, 5);
	p2pdma_ring_close(ring);
}

static void it_plays_out_with_a_length(void **state)
{
	const struct p2pdma_slot *slot;
	uint64_t length;

	lend(2, P2PDMA_RING_PLAYOUT);
	for (uint32_t number = 0; number < 5; number++) {
		assert_true(p2pdma_cuda_ring_next(lent));
		make_frame(number, lent->data);
		lent->frame.length -= number;
		assert_true(p2pdma_cuda_ring_release(lent));
		assert_ok(p2pdma_ring_claim(ring, 0, &slot));
		assert_ok(p2pdma_ring_get_length(ring, slot, &length));
		assert_int_equal(length, TEST_FRAME_SIZE - number);
		assert_true(holds_frame(slot->buffer, slot->offset, number));
		assert_ok(p2pdma_ring_publish(ring));
	}
	p2pdma_ring_close(ring);
}

static void a_revoke_ends_its_wait(void **state)
{
	lend(2, P2PDMA_RING_CARD_COUNTS);
	assert_ok(p2pdma_peer_revoke(bench.card->peer));
	assert_false(p2pdma_cuda_ring_next(lent));
	p2pdma_ring_close(ring);
}

static void a_gpu_that_needs_a_flush_is_refused(void **state)
{
	p2p_cuda_gpu_of(gpu)->flush = P2P_CUDA_FLUSH_BY_CPU;
	ring = bench_ring(&(struct ring_bench){ gpu, new_card() }, 2, P2PDMA_RING_CARD_COUNTS);
	assert_fails(p2pdma_cuda_get_ring(ring, &lent), EOPNOTSUPP, "flush-needed");
	p2pdma_ring_close(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cuda_test(it_takes_frames_until_the_cancel),
		cuda_test(it_skips_and_reports_what_was_overrun),
		cuda_test(it_reads_records_and_skips_damaged_frames),
		cuda_test(it_plays_out_with_a_length),
		cuda_test(a_revoke_ends_its_wait),
		cuda_test(a_gpu_that_needs_a_flush_is_refused),
	};

	use_double();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
