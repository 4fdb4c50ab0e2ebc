// SPDX-License-Identifier: MIT
/* What core checks of linear, gathered and pitched copies, against a byte-by-byte model. */
#include "tests/support/rig.h"

#define AREA 2048

static uint64_t byte_of(const struct p2pdma_region *region, const struct p2pdma_pitched_copy *shape,
			uint64_t n)
{
	uint64_t row = n / shape->width;

	return region->offset + row / shape->height * region->slice_pitch +
	       row % shape->height * region->row_pitch + n % shape->width;
}

static struct p2pdma_region random_region(const struct p2pdma_pitched_copy *shape, uint64_t *seed)
{
	struct p2pdma_region region = { rig.buffer, next_random(seed) % 256 };

	region.row_pitch = shape->width + next_random(seed) % 40;
	region.slice_pitch = shape->height * region.row_pitch + next_random(seed) % 40;
	return region;
}

static void pitched_copies_within_one_buffer(void **state)
{
	uint8_t model[AREA], seen[AREA];
	size_t refused = 0;
	uint64_t seed = 7;

	for (int round = 0; round < 400; round++) {
		struct p2pdma_pitched_copy shape = { sizeof(shape) };
		bool read[AREA] = { false }, overlaps = false;
		struct p2pdma_copy *copy;
		uint64_t size;

		shape.width = 1 + next_random(&seed) % 12;
		shape.height = 1 + next_random(&seed) % 4;
		shape.depth = 1 + next_random(&seed) % 3;
		shape.to = random_region(&shape, &seed);
		shape.from = random_region(&shape, &seed);
		size = shape.width * shape.height * shape.depth;
		for (uint64_t n = 0; n < size; n++)
			read[byte_of(&shape.from, &shape, n)] = true;
		for (uint64_t n = 0; n < size; n++)
			overlaps |= read[byte_of(&shape.to, &shape, n)];
		if (overlaps) {
			assert_fails(p2pdma_queue_copy_pitched(rig.queue, &shape), EINVAL,
				     "invalid-argument");
			refused++;
			continue;
		}

		fill_random(model, AREA, seed);
		assert_ok(p2pdma_buffer_write(rig.buffer, 0, model, AREA));
		for (uint64_t n = 0; n < size; n++)
			model[byte_of(&shape.to, &shape, n)] =
				model[byte_of(&shape.from, &shape, n)];
		if (round % 2) {
			assert_ok(p2pdma_queue_copy_pitched(rig.queue, &shape));
		} else {
			assert_ok(p2pdma_copy_prepare(rig.device, &shape, &copy));
			assert_ok(p2pdma_queue_copy_prepared(rig.queue, copy));
			p2pdma_copy_close(copy);
		}
		assert_ok(p2pdma_queue_finish(rig.queue, PATIENCE_MS));
		assert_ok(p2pdma_buffer_read(rig.buffer, 0, seen, AREA));
		assert_memory_equal(seen, model, AREA);
	}
	assert_in_range(refused, 50, 350);
}

static void bad_shapes(void **state)
{
	struct p2pdma_buffer *remote = rig_import();
	const struct p2pdma_pitched_copy good = { sizeof(good),	  0,	{ remote, 0, 1024 },
						  { rig.buffer }, 1024, 64 };
	struct p2pdma_pitched_copy shape = good;

	assert_ok(p2pdma_queue_copy_pitched(rig.queue, &shape));
	shape.to.offset = 1;
	assert_fails(p2pdma_queue_copy_pitched(rig.queue, &shape), ERANGE, "out-of-range");
	shape = good;
	shape.height = (UINT64_C(1) << 54) + 1; /* times the pitch, it wraps to almost nothing */
	assert_fails(p2pdma_queue_copy_pitched(rig.queue, &shape), ERANGE, "out-of-range");
	shape = good;
	shape.to.row_pitch = 1023;
	assert_fails(p2pdma_queue_copy_pitched(rig.queue, &shape), EINVAL, "invalid-argument");
	shape = good;
	shape.depth = 2;
	shape.to.slice_pitch = 8;
	assert_fails(p2pdma_queue_copy_pitched(rig.queue, &shape), EINVAL, "invalid-argument");
	shape = good;
	shape.width = 0;
	assert_fails(p2pdma_queue_copy_pitched(rig.queue, &shape), EINVAL, "invalid-argument");
	p2pdma_buffer_close(remote);
}

static void linear_copies(void **state)
{
	struct p2pdma_buffer *buffer = rig.buffer;

	assert_fails(p2pdma_queue_copy(rig.queue, buffer, 0, buffer, 9, 10), EINVAL,
		     "invalid-argument");
	assert_fails(p2pdma_queue_copy(rig.queue, buffer, RIG_SIZE, buffer, 0, 1), ERANGE,
		     "out-of-range");
	assert_fails(p2pdma_queue_copy(rig.queue, buffer, 0, buffer, UINT64_MAX, 2), ERANGE,
		     "out-of-range");
	assert_ok(p2pdma_queue_copy(rig.queue, buffer, 0, buffer, 10, 10));
	assert_ok(p2pdma_queue_copy(rig.queue, buffer, RIG_SIZE, buffer, 0, 0));
}

static void gathers(void **state)
{
	const struct p2pdma_extent words[] = { { 6, 5 }, { 0, 0 }, { 5, 1 }, { 0, 5 }, { 11, 1 } };
	const struct p2pdma_extent huge[] = { { 0, UINT64_MAX }, { 0, 2 } };
	char seen[12];

	assert_ok(p2pdma_buffer_write(rig.buffer, 0, "hello world", 12));
	assert_ok(p2pdma_queue_gather(rig.queue, rig.buffer, 101, rig.buffer, words, 5));
	assert_ok(p2pdma_queue_finish(rig.queue, PATIENCE_MS));
	assert_ok(p2pdma_buffer_read(rig.buffer, 101, seen, 12));
	assert_string_equal(seen, "world hello");
	assert_fails(p2pdma_queue_gather(rig.queue, rig.buffer, 11, rig.buffer, words, 5), EINVAL,
		     "invalid-argument");
	assert_fails(p2pdma_queue_gather(rig.queue, rig.buffer, 64, rig.buffer, huge, 2), ERANGE,
		     "out-of-range");
}

/* More buffers than the queue first has room for, each closed while its copy is held up. */
static void queued_work_keeps_its_buffers(void **state)
{
	struct p2pdma_marker *gate;
	uint8_t seen[40];

	assert_ok(p2pdma_marker_open(rig.buffer, &gate));
	assert_ok(p2pdma_queue_wait(rig.queue, gate, 1));
	for (size_t i = 0; i < sizeof(seen); i++) {
		struct p2pdma_buffer *source;

		assert_ok(p2pdma_buffer_alloc(rig.device, 1, NULL, &source));
		assert_ok(p2pdma_buffer_write(source, 0, &(uint8_t){ i + 1 }, 1));
		assert_ok(p2pdma_queue_copy(rig.queue, rig.buffer, i, source, 0, 1));
		p2pdma_buffer_close(source);
	}
	assert_ok(p2pdma_marker_signal(gate, 1));
	p2pdma_marker_close(gate);
	assert_ok(p2pdma_queue_finish(rig.queue, PATIENCE_MS));
	assert_ok(p2pdma_buffer_read(rig.buffer, 0, seen, sizeof(seen)));
	for (size_t i = 0; i < sizeof(seen); i++)
		assert_int_equal(seen[i], i + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(pitched_copies_within_one_buffer),
		rig_test(bad_shapes),
		rig_test(linear_copies),
		rig_test(gathers),
		rig_test(queued_work_keeps_its_buffers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
