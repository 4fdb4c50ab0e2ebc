// SPDX-License-Identifier: MIT
#include "tests/fuzz/reports.h"
#include "tools/p2pinfo/dump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *stream = must(fmemopen((void *)data, size, "r"));
	struct inquiry inquiry = { 0 };
	char problem[DUMP_PROBLEM_SIZE] = "";

	if (dump_read(stream, &inquiry.machine, problem))
		make_reports(&inquiry, size);
	else if (!*problem)
		abort();
	fclose(stream);
	return 0;
}
