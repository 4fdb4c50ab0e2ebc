// SPDX-License-Identifier: MIT
/* The command line of `p2pbench verify`. */
#include "tools/p2pbench/verify.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/parse.h"
#include "tools/p2pbench/command.h"

#define MAX_SIZE (4 * GIB)

static const char *const fault_names[] = {
	[P2PDMA_FAULT_NONE] = "none",	      [P2PDMA_FAULT_ZERO_TO_BOUNDARY] = "zero-to-boundary",
	[P2PDMA_FAULT_ZEROS] = "zeros",	      [P2PDMA_FAULT_UNTOUCHED] = "untouched",
	[P2PDMA_FAULT_ALL_ONES] = "all-ones", [P2PDMA_FAULT_INSERT] = "insert",
	[P2PDMA_FAULT_LOSE] = "lose",	      [P2PDMA_FAULT_BIT_FLIP] = "bit-flip",
	[P2PDMA_FAULT_GARBAGE] = "garbage",
};

static bool parse_between(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
	return parse_size(text, value) && *value >= least && *value <= most;
}

static bool parse_list(const char *text, uint64_t least, struct number_list *list)
{
	char *copy = must(strdup(text)), *rest = copy;
	bool good = true;

	for (list->count = 0; good && rest; list->count++)
		good = list->count < LIST_LIMIT &&
		       parse_between(strsep(&rest, ","), least, MAX_SIZE,
				     &list->values[list->count]);
	free(copy);
	return good;
}

static bool parse_fault(const char *text, enum p2pdma_fault_kind *kind)
{
	for (*kind = 0; *kind < ARRAY_SIZE(fault_names); (*kind)++)
		if (!strcmp(text, fault_names[*kind]))
			return true;
	return false;
}

/* NULL, or what the option takes instead of @text. */
static const char *apply(struct verify_request *request, int option, const char *text)
{
	uint64_t value = 0;
	bool good;

	switch (option) {
	case 'd':
		request->device = text;
		return NULL;
	case 'c':
		request->card = text;
		return NULL;
	case 'x':
		request->command = text;
		return *text ? NULL : "a shell command";
	case 's':
		return parse_list(text, 1, &request->sizes) ? NULL : "up to 64 sizes from 1 to 4G";
	case 'o':
		return parse_list(text, 0, &request->offsets) ? NULL : "up to 64 offsets up to 4G";
	case 'n':
		return parse_between(text, 1, UINT32_MAX, &request->count) ? NULL :
									     "a count from 1";
	case 'e':
		good = parse_between(text, 0, UINT32_MAX, &value);
		request->seed = (uint32_t)value;
		return good ? NULL : "a number of 32 bits";
	case 'b':
		good = parse_between(text, 1, 64, &value);
		request->limits.address_bits = (uint32_t)value;
		return good ? NULL : "a number from 1 to 64";
	case 'm':
		good = parse_between(text, 1, UINT32_MAX, &value);
		request->limits.max_segments = (uint32_t)value;
		return good ? NULL : "a count from 1";
	case 'i':
		return parse_fault(text, &request->fault) ? NULL : "a fault that --help names";
	default:
		request->json = true;
		return NULL;
	}
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "card", required_argument, NULL, 'c' },
		{ "command", required_argument, NULL, 'x' },
		{ "size", required_argument, NULL, 's' },
		{ "offset", required_argument, NULL, 'o' },
		{ "count", required_argument, NULL, 'n' },
		{ "seed", required_argument, NULL, 'e' },
		{ "dma-bits", required_argument, NULL, 'b' },
		{ "max-segments", required_argument, NULL, 'm' },
		{ "inject", required_argument, NULL, 'i' },
		{ "json", no_argument, NULL, 'j' },
		{ 0 },
	};
	struct verify_request request = {
		.device = "auto",
		.card = "soft",
		.limits = { .struct_size = sizeof(request.limits) },
		.sizes = { { 1, 63, 64, 65, 1448, 4 * KIB, 64 * KIB, MIB }, 8 },
		.offsets = { { 0, 1, 4, 32, 63 }, 5 },
		.count = 10,
		.seed = 1,
	};
	int option, index = 0;

	while ((option = getopt_long(argc, argv, "", options, &index)) != -1) {
		const char *wanted;

		if (option == '?')
			return suggest_help();
		wanted = apply(&request, option, optarg);
		if (wanted)
			return bad_usage("--%s takes %s, not '%s'", options[index].name, wanted,
					 optarg);
	}
	if (optind < argc)
		return bad_usage("'%s' is neither an option, nor send or receive", argv[optind]);
	if (strcmp(request.card, "soft") != 0 && !request.command)
		return bad_usage("a real card needs a --command that starts its transfers");
	if (request.fault && request.command)
		return bad_usage("--inject is for the soft peer, and does not go with --command");
	/* A command that knows only P2PDMA_ADDRESS would run past the first of several segments. */
	if (request.command && !request.limits.max_segments)
		request.limits.max_segments = 1;
	return verify_run(&request);
}

const struct command verify_command = {
	.name = "verify",
	.arguments = "[--device NAME] [--card ADDRESS --command TEXT] [OPTION]...",
	.help = "Have a card write a pattern into poisoned memory, at each size and offset, and "
		"name\n"
		"whatever arrives damaged. Without --card this drives the soft peer. For a real "
		"card,\n"
		"the command starts one transfer and ends when the card is done. It finds the "
		"pattern\n"
		"on its standard input, and the variables P2PDMA_ADDRESS, P2PDMA_SIZE, P2PDMA_SEED "
		"and\n"
		"P2PDMA_SEGMENTS (ADDRESS:SIZE ...).\n"
		"\n"
		"  --device NAME     whose memory to write (default auto)\n"
		"  --card ADDRESS    the card's PCI address (default soft)\n"
		"  --command TEXT    the shell command that starts each transfer\n"
		"  --dma-bits N      the width of the card's addresses (default 64)\n"
		"  --max-segments N  how many segments the card takes (default 1 with --command)\n"
		"  --size LIST       bytes in a transfer (default 1,63,64,65,1448,4K,64K,1M)\n"
		"  --offset LIST     its distance from a page boundary (default 0,1,4,32,63)\n"
		"  --count N         transfers at each size and offset (default 10)\n"
		"  --seed N          of the first transfer's pattern; each adds 1 (default 1)\n"
		"  --inject FAULT    have the soft peer damage every transfer: zero-to-boundary, "
		"zeros,\n"
		"                    untouched, all-ones, insert, lose, bit-flip or garbage\n"
		"  --json            print the result as JSON\n",
	.run = run,
};
