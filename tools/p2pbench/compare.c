// SPDX-License-Identifier: MIT
#include "tools/p2pbench/compare.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "tools/p2pbench/command.h"

#define MAX_FILES 26 /* a letter each */

static void measure_all(json_t *run, struct p2pdma_context *context)
{
	const struct p2pdma_backend_info *backend;

	for (size_t i = 0; (backend = p2pdma_context_get_backend(context, i)); i++) {
		json_array_append_new(
			json_object_get(run, "backends"),
			json_pack("{s:s, s:b, s:o?}", "name", backend->name, "available",
				  !backend->absence, "reason",
				  backend->absence ? json_finding(backend->absence) : NULL));
		for (size_t j = 0; j < backend->device_count; j++)
			compare_measure(run, context, backend->device_names[j]);
	}
}

static int measure_one(json_t *run, struct p2pdma_context *context, const char *name)
{
	struct p2pdma_device *device;
	int result = p2pdma_device_open(context, name, &device);

	if (!result)
		compare_measure(run, context, p2pdma_device_get_info(device)->name);
	p2pdma_device_close(device);
	return result;
}

/* What went wrong is a finding; what is merely unsupported is not. False if anything did. */
static bool collect_findings(const json_t *run, json_t *findings)
{
	bool correct = true;
	json_t *result;
	size_t i;

	json_array_foreach(json_object_get(run, "results"), i, result) {
		json_t *reason = json_object_get(result, "reason");

		if (!json_is_false(json_object_get(result, "correct")))
			continue;
		correct = false;
		if (json_is_object(reason))
			json_array_append(findings, reason);
	}
	return correct;
}

static int run_here(const char *device, bool json)
{
	struct p2pdma_context *context;
	int status = EXIT_CLEAN, result = 0;
	json_t *run;

	if (p2pdma_context_open(NULL, &context))
		return complain_of_last_call();
	run = report_new("compare");
	json_object_update_new(run,
			       json_pack("{s:[], s:[], s:[]}", "backends", "results", "findings"));
	if (device)
		result = measure_one(run, context, device);
	else
		measure_all(run, context);
	p2pdma_context_close(context);

	if (result)
		status = complain_of_last_call();
	else if (!collect_findings(run, json_object_get(run, "findings")))
		status = EXIT_FINDINGS;
	if (!result && json)
		json_report_print(json_incref(run), NULL);
	else if (!result)
		compare_print_run(run);
	json_decref(run);
	return status;
}

static json_t *load(const char *path)
{
	FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin;
	char problem[SAVED_PROBLEM_SIZE];
	json_t *run = NULL;
	char *text;
	size_t size;

	if (!file) {
		complain("cannot open %s: %s", path, strerror(errno));
		return NULL;
	}
	text = must(malloc(SAVED_RUN_LIMIT + 1));
	size = fread(text, 1, SAVED_RUN_LIMIT + 1, file);
	if (ferror(file)) {
		complain("cannot read %s: %s", path, strerror(errno));
	} else {
		run = saved_run_parse(text, size, problem);
		if (run)
			json_object_set_new(run, "file", json_text(path));
		else
			complain("%s: %s", path, problem);
	}
	free(text);
	if (file != stdin)
		fclose(file);
	return run;
}

static int show_saved(char **paths, size_t count, bool json)
{
	json_t *report = json_report_new(), *runs = json_array();
	bool readable = true, correct = true;

	json_object_update_new(report, json_pack("{s:o, s:[]}", "runs", runs, "findings"));
	for (size_t i = 0; i < count; i++)
		readable &= !json_array_append_new(runs, load(paths[i]));
	for (size_t i = 0; i < json_array_size(runs); i++)
		correct &= collect_findings(json_array_get(runs, i),
					    json_object_get(report, "findings"));

	if (readable && json)
		json_report_print(json_incref(report), NULL);
	else if (readable && count == 1)
		compare_print_run(json_array_get(runs, 0));
	else if (readable)
		compare_print_side_by_side(runs);
	json_decref(report);
	if (!readable)
		return EXIT_TROUBLE;
	return correct ? EXIT_CLEAN : EXIT_FINDINGS;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "json", no_argument, NULL, 'j' },
		{ 0 },
	};
	const char *device = NULL;
	bool json = false;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'd')
			device = optarg;
		else if (option == 'j')
			json = true;
		else
			return suggest_help();
	}
	if (optind == argc)
		return run_here(device, json);
	if (device)
		return bad_usage("--device is for a new run, not for saved ones");
	if (argc - optind > MAX_FILES)
		return bad_usage("at most %d runs go side by side", MAX_FILES);
	return show_saved(argv + optind, (size_t)(argc - optind), json);
}

const struct command compare_command = {
	.name = "compare",
	.arguments = "[--device NAME] [--json] [SAVED.json]...",
	.help = "Run the same scenarios on every device of this machine: export, map, each "
		"direction,\n"
		"markers and the ring. One table says for each whether it is supported or why "
		"not,\n"
		"whether the bytes were correct, its latency and its rate. The card is the soft "
		"peer.\n"
		"Given files that --json saved, of up to 1 MiB each, put those runs side by side.\n"
		"\n"
		"  --device NAME  run on this device only\n"
		"  --json         print the run as JSON, to save it\n",
	.run = run,
};
