// SPDX-License-Identifier: MIT
/* Ranges and kinds, also where the expected data is not the pattern and hides damage by chance. */
#include <inttypes.h>

#include <p2pdma/verify.h>

#include "tests/support/sweep.h"

#define SIZE	   (16 * KIB)
#define MAX_RANGES 512

#define KIND(name) P2PDMA_DAMAGE_##name

enum content {
	PATTERN,
	RANDOM,
	SPECKLED, /* runs of zeros, ones and poison between random bytes */
	COUNTER,  /* of 32 bits */
	TEXT,
	PERIODIC,
	CONTENTS,
};

static struct p2pdma_context *context;
static uint8_t expected[SIZE], received[SIZE];

static struct p2pdma_damage planned[MAX_RANGES];
static size_t planned_count;

static void make_content(enum content content, uint64_t seed)
{
	static const char *const words[] = { "the ",   "card ", "writes ",  "a ",
					     "frame ", "into ", "memory\n", "of ",
					     "GPU ",   "and ",	"signals ", "it, " };

	fill_random(expected, SIZE, seed);
	if (content == PATTERN)
		p2pdma_pattern_fill(expected, SIZE, (uint32_t)seed, seed % 7);
	for (size_t at = 0; content == SPECKLED && at < SIZE - 64; at += 24 + seed % 17) {
		uint64_t choice = next_random(&seed);

		memset(expected + at, (int[]){ 0, 0xff, P2PDMA_POISON }[choice % 3], choice >> 60);
	}
	for (size_t at = 0; content == COUNTER && at < SIZE; at++)
		expected[at] = (uint8_t)(at / 4 >> at % 4 * 8);
	for (size_t at = 0; content == TEXT && at < SIZE;)
		for (const char *word = words[next_random(&seed) % ARRAY_SIZE(words)];
		     *word && at < SIZE; word++)
			expected[at++] = (uint8_t)*word;
	for (size_t at = 0; content == PERIODIC && at < SIZE; at++)
		expected[at] = (uint8_t)(at % 251);
	memcpy(received, expected, SIZE);
	planned_count = 0;
}

static void plan(size_t offset, size_t size, enum p2pdma_damage_kind kind)
{
	require(planned_count < MAX_RANGES);
	planned[planned_count++] = (struct p2pdma_damage){ offset, size, 0, kind };
}

static void fill(size_t offset, size_t size, uint8_t value, enum p2pdma_damage_kind kind)
{
	memset(received + offset, value, size);
	plan(offset, size, kind);
}

/* Slips what is between @start and @end; @shift is as in struct p2pdma_damage. */
static void slip(size_t start, size_t end, int shift)
{
	size_t distance = (size_t)abs(shift), moved = end - start - distance;

	memmove(received + start + (shift > 0 ? distance : 0),
		received + start + (shift > 0 ? 0 : distance), moved);
	memset(received + (shift > 0 ? start : start + moved), shift > 0 ? 0 : P2PDMA_POISON,
	       distance);
}

static bool is_as_planned(uint64_t address)
{
	const struct p2pdma_damage *damage;
	struct p2pdma_verifier *verifier;
	bool same = true;
	size_t i;

	assert_ok(p2pdma_verifier_open(context, &verifier));
	assert_int_equal(p2pdma_verifier_compare(verifier, expected, received, SIZE, address),
			 planned_count ? -EBADMSG : 0);
	for (i = 0; same && (damage = p2pdma_verifier_get_damage(verifier, i)); i++) {
		same = i < planned_count && damage->offset == planned[i].offset &&
		       damage->size == planned[i].size && damage->kind == planned[i].kind;
		if (!same)
			printf("# range %zu is %s, %" PRIu64 "+%" PRIu64 "; planned %s, %" PRIu64
			       "+%" PRIu64 "\n",
			       i, p2pdma_damage_kind_name(damage->kind), damage->offset,
			       damage->size, p2pdma_damage_kind_name(planned[i].kind),
			       planned[i].offset, planned[i].size);
	}
	p2pdma_verifier_close(verifier);
	return same && i == planned_count;
}

static bool is_fill(uint8_t byte)
{
	return byte == 0 || byte == 0xff || byte == P2PDMA_POISON;
}

static bool looks_named(size_t at)
{
	return is_fill(received[at]) || __builtin_popcount(received[at] ^ expected[at]) < 2;
}

/* Right bytes, fills and flips turn up inside, but not twice in a row, or at its ends. */
static void garble(size_t offset, size_t size, uint64_t *state)
{
	for (size_t at = offset; at < offset + size; at++) {
		bool must_be_plain = at == offset || at + 1 == offset + size || looks_named(at - 1);

		do
			received[at] = (uint8_t)next_random(state);
		while (must_be_plain && looks_named(at));
	}
	plan(offset, size, KIND(OTHER));
}

static void flip(size_t offset, size_t size, uint64_t *state)
{
	for (size_t at = offset; at < offset + size; at++)
		do
			received[at] = expected[at] ^ (uint8_t)(1 << next_random(state) % 8);
		while (is_fill(received[at]));
	plan(offset, size, KIND(BIT_FLIP));
}

/* Only where its ends can be told from the data around it. */
static void fill_if_visible(size_t offset, size_t size, uint8_t value, enum p2pdma_damage_kind kind)
{
	size_t wrong = 0;

	for (size_t at = offset; at < offset + size; at++)
		wrong += expected[at] != value;
	if (expected[offset] != value && expected[offset + size - 1] != value &&
	    expected[offset + size] != value &&
	    (wrong > 1 || __builtin_popcount(expected[offset] ^ value) > 1))
		fill(offset, size, value, kind);
}

static void slip_visibly(size_t start, size_t end, int shift)
{
	slip(start, end, shift);
	while (start < end && received[start] == expected[start])
		start++;
	while (end > start && end < SIZE && received[end - 1] == expected[end - 1])
		end--;
	plan(start, end - start, KIND(SHIFTED));
}

static size_t damage_at_random(size_t at, uint64_t address, bool may_slip, uint64_t *state)
{
	size_t size = 1 + next_random(state) % (next_random(state) % 2 ? 8 : 300);
	size_t to_line = 64 - (address + at) % 64;

	switch (next_random(state) % (may_slip ? 8 : 6)) {
	case 0:
		size = to_line;
		__attribute__((fallthrough));
	case 1:
		fill_if_visible(at, size, 0,
				(address + at + size) % 64 ? KIND(ZEROS) : KIND(ZERO_TO_BOUNDARY));
		return size;
	case 2:
		fill_if_visible(at, size, P2PDMA_POISON, KIND(UNTOUCHED));
		return size;
	case 3:
		fill_if_visible(at, size, 0xff, KIND(ALL_ONES));
		return size;
	case 4:
		flip(at, size, state);
		return size;
	case 5:
		garble(at, size, state);
		return size;
	default:
		to_line = size + 64 + next_random(state) % 400;
		slip_visibly(at, at + to_line, next_random(state) % 2 ? (int)size : -(int)size);
		return to_line + 64;
	}
}

static void random_damage_is_named(void **unused)
{
	for (uint64_t seed = 0; seed < rounds(600, 120000); seed++) {
		enum content content = seed % CONTENTS;
		uint64_t state = seed, address = next_random(&state);
		/* In repetitive data, a short slip can have a better explanation than the true one.
		 */
		bool may_slip = content <= RANDOM;
		size_t at = next_random(&state) % 2 * 100;

		make_content(content, seed);
		while (at < SIZE - 2000) {
			at += damage_at_random(at, address, may_slip, &state);
			at += 8 + next_random(&state) % (next_random(&state) % 2 ? 40 : 1000);
		}
		if (!is_as_planned(address))
			fail_msg("seed %" PRIu64, seed);
	}
}

static void a_slip_to_the_end_is_one_range(void **unused)
{
	for (uint64_t seed = 0; seed < rounds(600, 120000); seed++) {
		enum content content = seed % CONTENTS;
		uint64_t state = seed;
		int distance =
			1 + (int)(next_random(&state) % (next_random(&state) % 2 ? 16 : 4096));
		size_t start = next_random(&state) % (SIZE - 2 * (size_t)distance - 1000);

		if (content == PERIODIC && distance % 251 == 0)
			continue;
		make_content(content, seed);
		slip_visibly(start, SIZE, next_random(&state) % 2 ? distance : -distance);
		if (!is_as_planned(0))
			fail_msg("seed %" PRIu64 ", by %d", seed, distance);
	}
}

static void a_slip_near_the_end_is_seen(void **unused)
{
	for (int shift = -40; shift <= 40; shift += shift == -1 ? 2 : 1) {
		make_content(PATTERN, 5);
		slip_visibly(SIZE - (size_t)abs(shift) - 5, SIZE, shift);
		assert_true(is_as_planned(0));
	}
}

static void later_damage_stays_in_a_slip(void **unused)
{
	for (enum content content = 0; content < CONTENTS; content++) {
		make_content(content, 3);
		slip_visibly(1001, SIZE, 5);
		for (size_t at = 1200; at < SIZE - 200; at += 506)
			slip(at, SIZE, 5);
		slip(7000, SIZE, -1448);
		received[3000] ^= 4;
		memset(received + 9000, 0, 700);
		if (!is_as_planned(0))
			fail_msg("content %d", content);
	}
}

static void a_slip_in_sparse_data_is_one_range(void **unused)
{
	for (int shift = -300; shift <= 300; shift += 200) {
		make_content(RANDOM, 4);
		for (size_t at = 0; at < SIZE; at += KIB)
			memset(expected + at + 24, 0, KIB - 24);
		memcpy(received, expected, SIZE);
		slip_visibly(2 * KIB + 10, SIZE, shift);
		assert_true(is_as_planned(0));
	}
}

static void lost_records_are_a_slip(void **unused)
{
	make_content(RANDOM, 6);
	for (size_t at = 64; at < SIZE; at++)
		expected[at] = at % 64 ? expected[at - 64] : (uint8_t)(at / 64);
	memcpy(received, expected, SIZE);
	slip_visibly(640, SIZE, -128);
	assert_true(is_as_planned(0));
}

/* With so many ranges, some hold three bytes that stand nearby in the pattern. */
static void short_garbage_is_no_slip(void **unused)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		make_content(PATTERN, seed);
		for (size_t at = 0; at < SIZE; at += 32) {
			for (size_t i = at; i < at + 6; i++)
				received[i] ^= 0xdb;
			plan(at, 6, KIND(OTHER));
		}
		assert_true(is_as_planned(0));
	}
}

static void kinds_that_touch_stay_apart(void **unused)
{
	uint64_t state = 1;

	make_content(PATTERN, 1);
	fill(0, 10, 0, KIND(ZEROS));
	fill(10, 20, 0xff, KIND(ALL_ONES));
	garble(30, 70, &state);
	fill(100, 28, 0, KIND(ZERO_TO_BOUNDARY));
	fill(128, 40, P2PDMA_POISON, KIND(UNTOUCHED));
	flip(168, 12, &state);
	fill(180, 1, 0, KIND(ZEROS));
	fill(182, 1, 0, KIND(ZEROS));
	flip(184, 1, &state);
	flip(186, 1, &state);
	garble(1000, 9000, &state);
	slip_visibly(10000, 12000, 3);
	fill(SIZE - 1, 1, 0xff, KIND(ALL_ONES));
	assert_true(is_as_planned(0));
}

static void chance_matches_do_not_split_a_range(void **unused)
{
	make_content(RANDOM, 2);
	memset(expected + 110, 0, 18);
	memset(expected + 1100, 0xff, 500);
	memset(expected + 3100, 0xcc, 50);
	memcpy(received, expected, SIZE);
	fill(100, 28, 0, KIND(ZERO_TO_BOUNDARY));
	fill(1000, 700, 0xff, KIND(ALL_ONES));
	fill(3000, 300, 0xcc, KIND(OTHER));
	assert_true(is_as_planned(0));
}

static void all_different_data_is_one_range(void **unused)
{
	for (enum content content = 0; content < CONTENTS; content++) {
		make_content(content, 7);
		p2pdma_pattern_fill(received, SIZE, 99, 0);
		plan(0, SIZE, KIND(OTHER));
		assert_true(is_as_planned(0));
	}
}

static void zero_payload_starts(size_t count, size_t boundary, uint64_t address,
				enum p2pdma_damage_kind kind)
{
	make_content(PATTERN, 8);
	for (size_t i = 1; i <= count; i++) {
		size_t start = i * 389, size = boundary - (address + start) % boundary;

		fill(start, size, 0, (address + start + size) % 64 ? kind : KIND(ZERO_TO_BOUNDARY));
	}
}

static void many_ranges_show_another_boundary(void **unused)
{
	for (size_t boundary = 8; boundary <= 256; boundary *= 2) {
		char text[40];

		zero_payload_starts(40, boundary, 0x1234, KIND(ZERO_TO_BOUNDARY));
		assert_true(is_as_planned(0x1234));
		snprintf(text, sizeof(text), "a boundary of %zu bytes", boundary);
		assert_finding("damage-zero-to-boundary", text);

		zero_payload_starts(3, boundary, 0x1234, KIND(ZEROS));
		assert_true(is_as_planned(0x1234));
	}
}

static void whole_words_show_no_boundary(void **unused)
{
	make_content(PATTERN, 9);
	for (size_t i = 0; i < 15; i++)
		fill(i * 1000, 24, 0, (i * 1000 + 24) % 64 ? KIND(ZEROS) : KIND(ZERO_TO_BOUNDARY));
	assert_true(is_as_planned(0));
}

static void many_ranges_show_a_wrong_address(void **unused)
{
	zero_payload_starts(40, 64, 5, KIND(ZEROS));
	assert_true(is_as_planned(0));
	assert_finding("damage-zero-to-boundary", "end 5 bytes before a multiple of 64");

	make_content(PATTERN, 9);
	for (size_t i = 0; i < 15; i++)
		fill(i * KIB, 21, 0, KIND(ZEROS));
	assert_true(is_as_planned(0));
}

static void frequent_slips_in_text_are_one_range(void **unused)
{
	for (int shift = -5; shift <= 5; shift += 10) {
		make_content(TEXT, 11);
		slip_visibly(101, SIZE, shift);
		for (size_t at = 400; at < SIZE - 200; at += 56)
			slip(at, SIZE, shift);
		assert_true(is_as_planned(0));
	}
}

static int open_context(void **unused)
{
	return p2pdma_context_open(NULL, &context);
}

static int close_context(void **unused)
{
	p2pdma_context_close(context);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_damage_is_named),
		cmocka_unit_test(a_slip_to_the_end_is_one_range),
		cmocka_unit_test(a_slip_near_the_end_is_seen),
		cmocka_unit_test(later_damage_stays_in_a_slip),
		cmocka_unit_test(a_slip_in_sparse_data_is_one_range),
		cmocka_unit_test(lost_records_are_a_slip),
		cmocka_unit_test(short_garbage_is_no_slip),
		cmocka_unit_test(kinds_that_touch_stay_apart),
		cmocka_unit_test(chance_matches_do_not_split_a_range),
		cmocka_unit_test(all_different_data_is_one_range),
		cmocka_unit_test(many_ranges_show_another_boundary),
		cmocka_unit_test(whole_words_show_no_boundary),
		cmocka_unit_test(many_ranges_show_a_wrong_address),
		cmocka_unit_test(frequent_slips_in_text_are_one_range),
	};

	return cmocka_run_group_tests(tests, open_context, close_context);
}
