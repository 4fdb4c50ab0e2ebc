// SPDX-License-Identifier: MIT
/* Linear, pitched and gathered copies. */
#include "tests/cuda/fixture.h"

#define ROWS	2
#define COLUMNS 3
#define PITCH	(COLUMNS * GPU_PAGE)
#define GRID	(ROWS * PITCH)
#define SIZE	(256 * KIB)

/* A buffer, and what it must hold. */
struct mirrored {
	struct p2pdma_buffer *buffer;
	uint8_t *bytes;
};

static struct mirrored mirror(struct p2pdma_buffer *buffer, uint64_t seed)
{
	uint8_t *bytes = new_bytes(buffer->info.size, seed);

	assert_ok(p2pdma_buffer_write(buffer, 0, bytes, buffer->info.size));
	return (struct mirrored){ buffer, bytes };
}

static void assert_mirrored(struct p2pdma_queue *queue, struct mirrored side)
{
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_holds(side.buffer, 0, side.bytes, side.buffer->info.size);
}

static struct p2pdma_region random_region(struct p2pdma_buffer *buffer,
					  const struct p2pdma_pitched_copy *shape, uint64_t *seed)
{
	/* Each of the kernel's three widths of load gets its turn. */
	uint64_t unit = UINT64_C(1) << 2 * (next_random(seed) % 3);
	uint64_t row_pitch = p2p_align_up(shape->width + next_random(seed) % 40, unit);

	return (struct p2pdma_region){
		.buffer = buffer,
		.offset = next_random(seed) % 64 * unit,
		.row_pitch = row_pitch,
		.slice_pitch = row_pitch * shape->height + next_random(seed) % 8 * unit,
	};
}

static void pitched_copies_take_any_shape_and_alignment(void **state)
{
	struct mirrored from = mirror(new_buffer(gpu, SIZE), 1),
			to = mirror(new_buffer(gpu, SIZE), 2);
	struct p2pdma_queue *queue = new_queue();
	uint64_t seed = 3;

	for (int round = 0; round < (fake ? 150 : 3000); round++) {
		struct p2pdma_pitched_copy shape = { sizeof(shape) };

		shape.width = 1 + next_random(&seed) % (UINT64_C(1) << round % 17);
		shape.depth = 1 + next_random(&seed) % 3;
		shape.height = 1 + next_random(&seed) % (66 * KIB / (shape.width + 56));
		shape.to = random_region(to.buffer, &shape, &seed);
		shape.from = random_region(from.buffer, &shape, &seed);
		assert_ok(p2pdma_queue_copy_pitched(queue, &shape));
		copy_on_host(to.bytes, from.bytes, &shape);
		assert_mirrored(queue, to);
	}
}

static void more_slices_than_a_grid_holds(void **state)
{
	struct mirrored from = mirror(new_buffer(gpu, SIZE), 1),
			to = mirror(new_buffer(gpu, SIZE), 2);
	struct p2pdma_pitched_copy shape = {
		sizeof(shape),
		.to = { to.buffer, 0, 1, 3 },
		.from = { from.buffer, 1, 1, 2 },
		.width = 1,
		.height = 1,
		.depth = 70000,
	};
	struct p2pdma_queue *queue = new_queue();

	assert_ok(p2pdma_queue_copy_pitched(queue, &shape));
	copy_on_host(to.bytes, from.bytes, &shape);
	assert_mirrored(queue, to);
}

struct grid {
	struct sparse *sparse;
	struct mirrored holed, source, result;
	struct p2pdma_queue *queue;
	uint64_t round;
};

/* Into the grid and out again. @hole is the first row with one, or -1. */
static void copy_both_ways(struct grid *grid, uint64_t offset, uint64_t width, uint64_t height,
			   int hole)
{
	const struct p2pdma_region holed = { grid->holed.buffer, offset, PITCH };
	const struct p2pdma_region source = { grid->source.buffer, grid->round++ % 4096, width };
	const struct p2pdma_region result = { grid->result.buffer, 0, width };
	const struct p2pdma_pitched_copy in = { sizeof(in), 0, holed, source, width, height };
	const struct p2pdma_pitched_copy out = { sizeof(out), 0, result, holed, width, height };
	char where[64];

	if (hole < 0) {
		assert_ok(p2pdma_queue_copy_pitched(grid->queue, &in));
		assert_ok(p2pdma_queue_copy_pitched(grid->queue, &out));
		assert_ok(p2pdma_queue_finish(grid->queue, PATIENCE_MS));
		copy_on_host(grid->holed.bytes, grid->source.bytes, &in);
		assert_holds(grid->result.buffer, 0, grid->source.bytes + source.offset,
			     width * height);
		return;
	}
	assert_fails(p2pdma_queue_copy_pitched(grid->queue, &in), EFAULT, "range-has-hole");
	snprintf(where, sizeof(where), "row %d of slice 0 of the destination", hole);
	assert_finding("range-has-hole", where);
	assert_fails(p2pdma_queue_copy_pitched(grid->queue, &out), EFAULT, "range-has-hole");
	snprintf(where, sizeof(where), "row %d of slice 0 of the source", hole);
	assert_finding("range-has-hole", where);
}

static void copy_rectangle(struct grid *grid, int top, int bottom, int left, int right)
{
	const unsigned int columns = (2u << right) - (1u << left);
	uint64_t corner = top * PITCH + left * GPU_PAGE, inner = (right - left) * GPU_PAGE;
	int hole = -1;

	for (int row = bottom; row >= top; row--)
		if ((grid->sparse->mask >> row * COLUMNS & columns) != columns)
			hole = row - top;
	/* One byte of each outer page; and where that is quick, every byte. */
	copy_both_ways(grid, corner + GPU_PAGE - 1, inner ? inner - GPU_PAGE + 2 : 1,
		       bottom - top + 1, hole);
	if (!fake || hole >= 0)
		copy_both_ways(grid, corner, inner + GPU_PAGE, bottom - top + 1, hole);
}

static void every_rectangle_of_every_pattern_of_holes(void **state)
{
	const unsigned int full = (1u << ROWS * COLUMNS) - 1;
	struct grid grid = { new_sparse(ROWS * COLUMNS, 0), .queue = new_queue() };
	struct p2pdma_buffer *holed;

	assert_ok(p2pdma_cuda_wrap_sparse(gpu, grid.sparse->start, GRID, &holed));
	sparse_map(grid.sparse, full);
	grid.holed = mirror(holed, 1);
	grid.source = mirror(new_buffer(gpu, GRID + 4096), 2);
	grid.result.buffer = new_buffer(gpu, GRID);

	for (unsigned int mask = 0; mask <= full; mask++) {
		sparse_map(grid.sparse, mask);
		for (int top = 0; top < ROWS; top++)
			for (int bottom = top; bottom < ROWS; bottom++)
				for (int left = 0; left < COLUMNS; left++)
					for (int right = left; right < COLUMNS; right++)
						copy_rectangle(&grid, top, bottom, left, right);
		if (mask == full - 1 || mask == full) {
			sparse_map(grid.sparse, full);
			assert_mirrored(grid.queue, grid.holed);
		}
	}
	p2pdma_buffer_close(holed);
}

static void every_call_on_a_sparse_buffer_minds_holes(void **state)
{
	struct sparse *sparse = new_sparse(3, 06);
	struct p2pdma_buffer *holed, *dense = new_buffer(gpu, 64);
	const struct p2pdma_extent extents[] = { { GPU_PAGE, 8 }, { GPU_PAGE - 1, 8 } };
	struct p2pdma_pitched_copy shape = { sizeof(shape), .width = 8, .height = 2, .depth = 2 };
	struct p2pdma_queue *queue = new_queue();
	struct p2pdma_marker *marker;
	struct p2pdma_copy *prepared;
	uint64_t word = 7;
	int fd;

	assert_ok(p2pdma_cuda_wrap_sparse(gpu, sparse->start, 3 * GPU_PAGE, &holed));
	assert_ok(p2pdma_marker_open_at(holed, 0, &marker));
	assert_fails(p2pdma_buffer_write(holed, GPU_PAGE - 1, &word, 8), EFAULT, "range-has-hole");
	assert_fails(p2pdma_buffer_read(holed, 0, &word, 8), EFAULT, "range-has-hole");
	assert_fails(p2pdma_buffer_export(holed, &fd, &word), EFAULT, "range-has-hole");
	assert_fails(p2pdma_queue_copy(queue, dense, 0, holed, 0, 8), EFAULT, "range-has-hole");
	assert_fails(p2pdma_queue_gather(queue, dense, 0, holed, extents, 2), EFAULT,
		     "range-has-hole");
	assert_fails(p2pdma_queue_signal(queue, marker, 1), EFAULT, "range-has-hole");
	assert_fails(p2pdma_queue_wait(queue, marker, 1), EFAULT, "range-has-hole");

	/* A page that may only be read is a hole to a write. */
	sparse_protect(sparse, 2, CU_MEM_ACCESS_FLAGS_PROT_READ);
	shape.to = (struct p2pdma_region){ holed, GPU_PAGE, 16, GPU_PAGE - 16 };
	shape.from = (struct p2pdma_region){ dense };
	assert_fails(p2pdma_copy_prepare(gpu, &shape, &prepared), EFAULT, "range-has-hole");
	assert_finding("range-has-hole", "row 1 of slice 1 of the destination");
	shape.from = shape.to;
	shape.to = (struct p2pdma_region){ dense };
	assert_ok(p2pdma_copy_prepare(gpu, &shape, &prepared));
	assert_ok(p2pdma_buffer_write(holed, GPU_PAGE + 16, "a second", 8));
	assert_ok(p2pdma_queue_copy_prepared(queue, prepared));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_holds(dense, 8, "a second", 8);
	p2pdma_copy_close(prepared);
	p2pdma_marker_close(marker);
	p2pdma_buffer_close(holed);
}

static void gathers_fragments_at_any_alignment(void **state)
{
	struct mirrored from = mirror(new_buffer(gpu, SIZE), 1),
			to = mirror(new_buffer(gpu, 2 * MIB), 2);
	struct p2pdma_marker *start = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();
	struct p2pdma_extent extents[1000];
	uint64_t seed = 3, end = 5;

	for (size_t i = 0; i < ARRAY_SIZE(extents); end += extents[i++].size) {
		uint64_t size = i == 600 ? SIZE - 9 : i % 7 ? 1448 : i % 50;

		extents[i] = (struct p2pdma_extent){ next_random(&seed) % (SIZE - size), size };
		memcpy(to.bytes + end, from.bytes + extents[i].offset, size);
	}
	/* Behind a wait, so that the list is gone before the work runs. */
	assert_ok(p2pdma_queue_wait(queue, start, 1));
	assert_ok(p2pdma_queue_gather(queue, to.buffer, 5, from.buffer, extents,
				      ARRAY_SIZE(extents)));
	memset(extents, 0xff, sizeof(extents));
	assert_ok(p2pdma_marker_signal(start, 1));
	assert_mirrored(queue, to);
}

static void gathers_from_beyond_4_gib(void **state)
{
	const CUmemAccessDesc rights = { { CU_MEM_LOCATION_TYPE_DEVICE, 0 },
					 CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
	const uint64_t far = (UINT64_C(5) << 30) + GPU_PAGE, size = far + GPU_PAGE;
	const struct p2pdma_extent extents[] = { { far + 70004, 4 }, { far + 70000, 4 } };
	struct p2pdma_buffer *from, *to = new_buffer(gpu, 8);
	struct p2pdma_queue *queue = new_queue();
	CUdeviceptr start = 0;

	raw(cuMemAddressReserve, &start, size, 0, 0, 0);
	raw(cuMemMap, start + far, GPU_PAGE, 0, new_sparse(1, 0)->handles[0], 0);
	raw(cuMemSetAccess, start + far, GPU_PAGE, &rights, 1);
	assert_ok(p2pdma_cuda_wrap_sparse(gpu, (void *)(uintptr_t)start, size, &from));
	assert_ok(p2pdma_buffer_write(from, far + 70000, "awayfar ", 8));
	assert_ok(p2pdma_queue_gather(queue, to, 0, from, extents, ARRAY_SIZE(extents)));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_holds(to, 0, "far away", 8);
	p2pdma_buffer_close(from);
	raw(cuMemUnmap, start + far, GPU_PAGE);
	raw(cuMemAddressFree, start, size);
}

/* Every pair of GPU memory, host memory and a card's, queued behind a wait that must not block. */
static void copies_between_every_kind_of_buffer(void **state)
{
	struct p2pdma_bar *bar = new_bar(new_card(), P2PDMA_SOFT_MEMORY_BAR);
	struct p2pdma_buffer *remote = import_range(bar, 100, SIZE);
	struct mirrored sides[] = {
		mirror(new_buffer(gpu, SIZE), 1),
		mirror(new_buffer(new_device("cuda:0"), SIZE), 2),
		mirror(new_wrap(new_allocation(SIZE + 1) + 1, SIZE), 3),
		mirror(new_buffer(new_device("memfd"), SIZE), 4),
		mirror(remote, 5),
	};
	struct p2pdma_marker *start = new_marker(gpu);
	struct p2pdma_queue *queue = new_queue();
	const size_t count = ARRAY_SIZE(sides);

	assert_ok(p2pdma_queue_wait(queue, start, 1));
	for (size_t pair = 0; pair < count * count; pair++) {
		struct mirrored to = sides[pair / count], from = sides[pair % count];
		struct p2pdma_pitched_copy shape = {
			sizeof(shape),
			.to = { to.buffer, SIZE / 2 + pair * 4099, 100 },
			.from = { from.buffer, pair, 131 },
			.width = 77,
			.height = 9,
		};

		assert_ok(p2pdma_queue_copy_pitched(queue, &shape));
		copy_on_host(to.bytes, from.bytes, &shape);
		assert_ok(p2pdma_queue_copy(queue, to.buffer, shape.to.offset + 1000, from.buffer,
					    pair, 3000));
		memcpy(to.bytes + shape.to.offset + 1000, from.bytes + pair, 3000);
	}
	assert_ok(p2pdma_marker_signal(start, 1));
	for (size_t i = 0; i < count; i++)
		assert_mirrored(queue, sides[i]);
	p2pdma_buffer_close(remote);
}

int run_copy_cases(void)
{
	const struct CMUnitTest copies[] = {
		cuda_test(pitched_copies_take_any_shape_and_alignment),
		cuda_test(more_slices_than_a_grid_holds),
		cuda_test(every_rectangle_of_every_pattern_of_holes),
		cuda_test(every_call_on_a_sparse_buffer_minds_holes),
		cuda_test(gathers_fragments_at_any_alignment),
		cuda_test(gathers_from_beyond_4_gib),
		cuda_test(copies_between_every_kind_of_buffer),
	};

	return cmocka_run_group_tests(copies, NULL, NULL);
}
