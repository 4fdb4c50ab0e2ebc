// SPDX-License-Identifier: MIT
/* A saved run is refused with a reason, or prints as plain text within the terminal's width. */
#include <assert.h>
#include <stdlib.h>

#include "tools/p2pbench/compare.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_output(json_t *run)
{
	json_t *runs = json_pack("[O, O]", run, run);
	FILE *terminal = stdout;
	size_t size, column = 0;
	char *text;

	stdout = must(open_memstream(&text, &size));
	compare_print_run(run);
	compare_print_side_by_side(runs);
	fclose(stdout);
	stdout = terminal;

	for (size_t i = 0; i < size; i++) {
		column = text[i] == '\n' ? 0 : column + 1;
		assert(!column || (text[i] >= ' ' && text[i] <= '~' && column <= TEXT_COLUMNS));
	}
	free(text);
	json_decref(runs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char problem[SAVED_PROBLEM_SIZE] = "";
	json_t *run = saved_run_parse((const char *)data, size, problem);

	assert(!run == (*problem != 0));
	if (run)
		check_output(run);
	json_decref(run);
	return 0;
}
