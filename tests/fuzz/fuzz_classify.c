// SPDX-License-Identifier: MIT
/* Whatever the sides hold, the ranges are in order, cover every wrong byte and fit their kind. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/verify/tally.h"

#define HEADER_SIZE 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct p2p_view whole;
static uint64_t judged;

static bool fits(enum p2pdma_damage_kind kind, size_t at, uint8_t poison)
{
	uint8_t byte = whole.received[at];

	switch (kind) {
	case P2PDMA_DAMAGE_ZERO_TO_BOUNDARY:
	case P2PDMA_DAMAGE_ZEROS:
		return byte == 0;
	case P2PDMA_DAMAGE_UNTOUCHED:
		return byte == poison;
	case P2PDMA_DAMAGE_ALL_ONES:
		return byte == 0xff;
	case P2PDMA_DAMAGE_BIT_FLIP:
		return p2p_is_power_of_two(byte ^ whole.expected[at]);
	default:
		return true;
	}
}

static void check_range(struct p2p_comparison *comparison, const struct p2p_range *found)
{
	struct p2p_range range = *found;
	const struct p2pdma_damage *damage = &range.damage;

	p2p_range_settle(&range, (struct p2p_boundary){ 16, 5 });
	assert(damage->size && damage->offset >= judged);
	assert(p2p_range_fits(damage->offset, damage->size, p2p_view_size(&whole)));
	assert(!memcmp(whole.expected + judged, whole.received + judged, damage->offset - judged));
	assert(whole.expected[damage->offset] != whole.received[damage->offset]);
	assert((damage->kind == P2PDMA_DAMAGE_SHIFTED) == (damage->shift != 0));
	for (judged = damage->offset; judged < damage->offset + damage->size; judged++)
		assert(fits(damage->kind, judged, comparison->poison));
}

/* Each side in memory of its own, so that a read past either is caught. */
static uint8_t *copy_of(const uint8_t *data, size_t size)
{
	uint8_t *copy = malloc(size);

	assert(copy);
	return memcpy(copy, data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct p2p_comparison comparison = { .found = check_range };
	uint8_t *expected, *received;
	size_t split;

	if (size < HEADER_SIZE + 2)
		return 0;
	comparison.poison = data[0];
	comparison.address = data[1];
	size -= HEADER_SIZE;
	split = 1 + (size - 1) * data[2] / 256;
	expected = copy_of(data + HEADER_SIZE, split);
	received = copy_of(data + HEADER_SIZE + split, size - split);

	comparison.view = whole = (struct p2p_view){ expected, received, split, size - split };
	judged = 0;
	p2p_classify(&comparison);
	assert(!memcmp(expected + judged, received + judged, p2p_view_size(&whole) - judged));
	free(expected);
	free(received);
	return 0;
}
