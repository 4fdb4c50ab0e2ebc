// SPDX-License-Identifier: MIT
/* `p2pbench diff`, as a user runs it. */
#include <sys/resource.h>

#include "core/verify/classify.h"
#include "tests/support/sweep.h"
#include "tests/support/tool.h"
#include "tests/support/tree.h"

#define LARGE (13 * MIB) /* the tool reads it in several parts */

static uint8_t expected[LARGE], received[LARGE];
static const char *folder;

#define in_folder(command) run_tool("cd %s && %s", folder, command)

static void begin(size_t size)
{
	fill_random(expected, size, size);
	memcpy(received, expected, size);
}

static void save(size_t expected_size, size_t received_size)
{
	tree_write_bytes(folder, "expected", expected, expected_size);
	tree_write_bytes(folder, "received", received, received_size);
}

/* @wanted is "OFFSET+LENGTH KIND;" for each range. */
static void assert_ranges(const struct tool_run *run, const char *wanted)
{
	char found[1024] = "";
	json_t *range;
	size_t i;

	require(run->json);
	json_array_foreach(json_object_get(run->json, "ranges"), i, range)
		snprintf(found + strlen(found), sizeof(found) - strlen(found), "%lld+%lld %s;",
			 json_integer_value(json_object_get(range, "offset")),
			 json_integer_value(json_object_get(range, "length")),
			 text_at(range, "kind"));
	assert_string_equal(found, wanted);
}

static void equal_and_empty_files_are_clean(void **state)
{
	const struct tool_run *run;

	for (size_t size = 0; size <= 1000; size += 1000) {
		begin(size);
		save(size, size);
		run = in_folder("p2pbench diff expected received --json");
		assert_status(run, 0);
		assert_ranges(run, "");
		assert_int_equal(json_integer_value(json_object_get(run->json, "schema")), 1);
		assert_true(json_is_array(json_object_get(run->json, "findings")));
		assert_int_equal(json_array_size(json_object_get(run->json, "findings")), 0);
	}
	assert_contains(in_folder("p2pbench diff expected received")->out, "equal: 1000 bytes");
}

static void base_and_poison_decide_the_kind(void **state)
{
	const struct tool_run *run;

	p2pdma_pattern_fill(expected, 4096, 1, 0);
	memcpy(received, expected, 4096);
	memset(received + 1448, 0, 8);
	memset(received + 4000, 0x66, 96);
	expected[4000] = expected[4095] = 1;
	save(4096, 4096);
	assert_ranges(in_folder("p2pbench diff --json expected received"),
		      "1448+8 zeros;4000+96 other;");
	assert_ranges(in_folder("p2pbench diff expected received --json --base 16 --poison 102"),
		      "1448+8 zero-to-boundary;4000+96 untouched;");

	run = in_folder("p2pbench diff expected received --base 0xffffffffffffff10 --poison 0x66");
	assert_status(run, 1);
	assert_contains(run->out, "1448  0x00000000000004b8             8  zero-to-boundary\n");
	assert_contains(run->out, "[damage-zero-to-boundary]");
	assert_contains(run->out, "[damage-untouched]");
}

static void different_lengths_are_reported(void **state)
{
	const struct tool_run *run;

	begin(5000);
	save(5000, 3000);
	run = in_folder("cat expected | p2pbench diff - received --json");
	assert_status(run, 1);
	assert_ranges(run, "");
	assert_contains(text_at(reported_finding(run, "length-mismatch"), "message"),
			"5000 bytes were expected, 3000 received");

	/* The rest of the file lies past the end of what was expected. */
	memset(received + 4990, 0, 100);
	memcpy(received + 5090, expected + 4990, 10);
	save(5000, 5100);
	run = in_folder("p2pbench diff expected received --json");
	assert_ranges(run, "4990+10 shifted;");
	assert_contains(text_at(reported_finding(run, "damage-shifted"), "message"),
			"100 inserted bytes");
	assert_int_equal(json_integer_value(json_object_get(run->json, "received_length")), 5100);

	memcpy(received + 1000, expected + 4000, 1000);
	save(5000, 2000);
	assert_ranges(in_folder("p2pbench diff expected received --json"), "1000+1000 shifted;");

	run = in_folder("p2pbench diff /dev/null /dev/zero --json");
	assert_status(run, 1);
	assert_true(json_is_null(json_object_get(run->json, "received_length")));
}

static void ranges_cross_the_reads_of_files_and_pipes(void **state)
{
	static const char wanted[] =
		"0+1 bit-flip;3145700+100 all-ones;6291400+120 zero-to-boundary;"
		"6400000+3100000 other;9600000+4031488 shifted;";

	p2pdma_pattern_fill(expected, LARGE, 1, 0);
	memcpy(received, expected, LARGE);
	received[0] ^= 0x10;
	memset(received + 3145700, 0xff, 100);
	memset(received + 6291400, 0, 120);
	p2pdma_pattern_fill(received + 6400000, 3100000, 2, 0);
	received[6400000] = (uint8_t)~expected[6400000];
	received[9499999] = (uint8_t)~expected[9499999];
	memcpy(received + 9600000, expected + 9600000 + P2P_MAX_SLIP,
	       LARGE - 9600000 - P2P_MAX_SLIP);
	save(LARGE, LARGE);
	assert_ranges(in_folder("p2pbench diff expected received --json"), wanted);
	assert_ranges(
		in_folder("dd bs=65521 <received 2>/dev/null | p2pbench diff expected - --json"),
		wanted);
}

static void many_ranges_take_no_more_memory(void **state)
{
	size_t size = rounds(300 * KIB, LARGE);
	struct rusage usage;
	char count[32];

	memset(expected, 'a', size);
	for (size_t at = 0; at < size; at++)
		received[at] = at % 2 ? 'a' : 'c';
	save(size, size);
	snprintf(count, sizeof(count), "%zu\n", size / 2);
	assert_string_equal(in_folder("p2pbench diff expected received --json | "
				      "grep -c '\"length\": 1, \"kind\": \"bit-flip\"'")
				    ->out,
			    count);
	require(!getrusage(RUSAGE_CHILDREN, &usage));
	assert_true(usage.ru_maxrss * KIB < 100 * MIB);
	assert_contains(in_folder("p2pbench diff expected received")->out, "more; --json lists");
}

static void bad_usage_and_unreadable_input_say_why(void **state)
{
	static const char *const cases[][2] = {
		{ "expected", "two files" },
		{ "expected received third", "two files" },
		{ "- -", "only one" },
		{ "expected missing", "cannot open missing: No such file" },
		{ "expected . --json", "cannot read .: Is a directory" },
		{ "expected received --base -1", "--base takes" },
		{ "expected received --base 0x10000000000000000", "--base takes" },
		{ "expected received --poison 256", "--poison takes" },
		{ "expected received --poison", "requires an argument" },
		{ "expected received --colour", "p2pbench diff --help" },
		{ "expected received >/dev/full", "cannot write" },
	};

	save(10, 10);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct tool_run *run =
			run_tool("cd %s && p2pbench diff %s", folder, cases[i][0]);

		assert_status(run, 2);
		assert_contains(run->err, cases[i][1]);
		assert_string_equal(run->out, "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(many_ranges_take_no_more_memory),
		cmocka_unit_test(equal_and_empty_files_are_clean),
		cmocka_unit_test(base_and_poison_decide_the_kind),
		cmocka_unit_test(different_lengths_are_reported),
		cmocka_unit_test(ranges_cross_the_reads_of_files_and_pipes),
		cmocka_unit_test(bad_usage_and_unreadable_input_say_why),
	};

	folder = temp_folder();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
