// SPDX-License-Identifier: MIT
/* p2pbench speed: the command line, and the list of cases. */
#include <string.h>

#include "tools/common/arguments.h"
#include "tools/common/parse.h"
#include "tools/p2pbench/command.h"
#include "tools/p2pbench/report.h"
#include "tools/p2pbench/speed/bench.h"
#include "tools/p2pbench/speed/show.h"

#define DEFAULT_ROUNDS 15
#define MAX_ROUNDS     1000
#define MIN_MAX_SIZE   64

enum need {
	ANY_DEVICE,
	GPU,	   /* on other devices the case would only repeat another */
	CUDA,	   /* the set-up or the baselines call CUDA */
	REAL_CUDA, /* the case runs a kernel of its own */
};

static const struct speed_case {
	const char *name;
	int (*measure)(struct bench *bench, const char *name);
	enum need need;
	const char *summary;
} cases[] = {
	{ "write", measure_write, ANY_DEVICE, "host to buffer, until the data has landed" },
	{ "read", measure_read, ANY_DEVICE, "buffer to host" },
	{ "window_write", measure_window_write, GPU, "write, held to the CPU window" },
	{ "window_read", measure_window_read, GPU, "read, held to the CPU window" },
	{ "pageable_write", measure_pageable_write, CUDA, "write, from memory that is not pinned" },
	{ "pageable_read", measure_pageable_read, CUDA, "read, into memory that is not pinned" },
	{ "wrapped_write", measure_wrapped_write, CUDA, "write, to the caller's virtual memory" },
	{ "sparse", measure_sparse, CUDA, "a prepared copy of 1024 rows with a hole after each" },
	{ "sparse_checked", measure_sparse_checked, CUDA, "the same in one shot, check included" },
	{ "gather", measure_gather, ANY_DEVICE, "1024 fragments of 1448 bytes, at any alignment" },
	{ "marker", measure_marker, ANY_DEVICE, "host to queue and back" },
	{ "marker_resident", measure_marker_resident, REAL_CUDA,
	  "host to a running kernel and back" },
	{ "marker_fenced", measure_marker_fenced, REAL_CUDA,
	  "the same, with the fence that a kernel's data needs" },
	{ "ring", measure_ring, ANY_DEVICE, "one frame of a steady 1080p or 4K capture stream" },
	{ "ring_batch", measure_ring_batch, ANY_DEVICE,
	  "64 ready frames taken and released at once" },
	{ "frame_default", measure_frame_default, REAL_CUDA,
	  "from a frame to its result, through a queue" },
	{ "frame_late", measure_frame_late, REAL_CUDA,
	  "the same for a frame that takes 1 ms to come" },
	{ "frame_spin", measure_frame_spin, REAL_CUDA, "frame_default with P2PDMA_RING_SPIN" },
	{ "frame_graph", measure_frame_graph, REAL_CUDA, "the same in a graph that loops" },
	{ "frame_resident", measure_frame_resident, REAL_CUDA, "the same in a resident kernel" },
	{ "beside_wait", measure_beside_wait, REAL_CUDA,
	  "a kernel that fills the GPU, beside a waiting queue" },
	{ "export", measure_export, CUDA, "a buffer's first export as a dma-buf" },
	{ "map_growth", measure_map_growth, ANY_DEVICE,
	  "a map of 10240 segments for the soft peer" },
	{ "check_growth", measure_check_growth, CUDA, "the check of 10240 sparse rows" },
};

struct request {
	const char *device;
	const char *svg_path;
	bool json;
	bool chosen[ARRAY_SIZE(cases)];
	bool any_chosen;
};

static int choose_case(struct request *request, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (!strcmp(cases[i].name, name)) {
			request->chosen[i] = request->any_chosen = true;
			return 0;
		}
	}
	return bad_usage("'%s' is not a case", name);
}

static int parse_arguments(int argc, char **argv, struct request *request, struct bench *bench)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "max-size", required_argument, NULL, 'm' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "json", no_argument, NULL, 'j' },
		{ "svg", required_argument, NULL, 's' },
		{ 0 },
	};
	uint64_t rounds;
	int option;

	while ((option = next_option(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case 'd':
			request->device = optarg;
			break;
		case 'm':
			if (size_argument("max-size", optarg, &bench->max_size))
				return suggest_help();
			if (bench->max_size < MIN_MAX_SIZE)
				return bad_usage("--max-size takes a size of at least %d, not '%s'",
						 MIN_MAX_SIZE, optarg);
			break;
		case 'r':
			if (!parse_number(optarg, &rounds) || !rounds || rounds > MAX_ROUNDS)
				return bad_usage("--rounds takes a number from 1 to %d, not '%s'",
						 MAX_ROUNDS, optarg);
			bench->rounds = (unsigned int)rounds;
			break;
		case 'j':
			request->json = true;
			break;
		case 's':
			request->svg_path = optarg;
			break;
		default:
			return suggest_help();
		}
	}
	for (; optind < argc; optind++)
		if (choose_case(request, argv[optind]))
			return EXIT_TROUBLE;
	return 0;
}

/* Why a case cannot run here; NULL if it can. */
static const char *obstacle(const struct bench *bench, enum need need)
{
	if (need == GPU && !report_flag(bench->report, "gpu"))
		return "it needs a GPU";
	if (need >= CUDA && !bench->is_cuda)
		return "it needs a CUDA GPU";
	if (need == REAL_CUDA && report_flag(bench->report, "double"))
		return "a test double runs no kernel of ours";
	return NULL;
}

static const char *first_error(void)
{
	const struct p2pdma_finding *finding;

	for (size_t i = 0; (finding = p2pdma_diagnosis_get(p2pdma_last_diagnosis(), i)); i++)
		if (finding->severity == P2PDMA_SEVERITY_ERROR)
			return finding->message;
	return "it is not possible here";
}

/* What the machine lacks is a reason to skip; any other failure is kept in @failures. */
static void run_case(struct bench *bench, const struct speed_case *speed_case, bool json,
		     struct p2pdma_diagnosis *failures)
{
	const char *reason = obstacle(bench, speed_case->need);
	size_t first = json_array_size(bench->results);
	int ret = 0;

	if (!reason) {
		show_progress(speed_case->name, 0);
		ret = speed_case->measure(bench, speed_case->name);
		show_progress(NULL, 0);
	}
	if (ret == -EOPNOTSUPP || ret == -ENOMEM) {
		reason = first_error();
	} else if (ret) {
		reason = "it failed; see the findings";
		p2p_diagnosis_append(failures, p2pdma_last_diagnosis());
	} else if (!reason && json_array_size(bench->results) == first) {
		reason = "it is larger than --max-size";
	}
	if (reason)
		json_array_append_new(
			json_object_get(bench->report, "skipped"),
			json_pack("{s:s, s:s}", "name", speed_case->name, "reason", reason));
	if (!json && json_array_size(bench->results) > first) {
		printf("\n%s%s%s: %s\n", colour(BOLD), speed_case->name, colour(PLAIN),
		       speed_case->summary);
		show_table(bench->results, first);
	}
}

static void begin_report(struct bench *bench, bool json)
{
	const struct p2pdma_device_info *info = p2pdma_device_get_info(bench->device);
	bool is_gpu = info->placement == P2PDMA_PLACEMENT_DEVICE || bench->is_cuda;

	bench->report = report_new("speed");
	bench->results = json_array();
	report_add_device(bench->report, bench->device);
	json_object_update_new(bench->report, json_pack("{s:b, s:o, s:[]}", "gpu", is_gpu,
							"results", bench->results, "skipped"));
	bench->judged = bench->is_cuda && !report_flag(bench->report, "double");
	if (json)
		return;
	report_print_heading(bench->report);
	if (!is_gpu)
		puts("No GPU is used: these figures are of host memory, and no target applies.");
	puts("Times are medians in microseconds; p99 and max are the library's.");
}

static int save_plot(const json_t *report, FILE *file, const char *path)
{
	bool failed;

	write_plot(file, report);
	failed = ferror(file);
	if (fclose(file) || failed)
		return complain("cannot write %s: %s", path, strerror(errno));
	return 0;
}

static int run_cases(struct bench *bench, const struct request *request)
{
	struct p2pdma_diagnosis failures = { 0 };
	FILE *svg = NULL;
	int status;

	/* Open the file before measuring, so that a wrong path does not cost a whole run. */
	if (request->svg_path && !(svg = fopen(request->svg_path, "we")))
		return complain("cannot write %s: %s", request->svg_path, strerror(errno));

	begin_report(bench, request->json);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (request->chosen[i] || !request->any_chosen)
			run_case(bench, &cases[i], request->json, &failures);

	status = findings_status(&failures);
	if (svg && save_plot(bench->report, svg, request->svg_path))
		status = EXIT_TROUBLE;
	if (request->json) {
		json_report_print(bench->report, &failures);
	} else {
		show_summary(bench->report);
		print_findings(&failures);
		json_decref(bench->report);
	}
	p2p_diagnosis_release(&failures);
	return status;
}

static int run(int argc, char **argv)
{
	struct bench bench = { .max_size = UINT64_MAX, .rounds = DEFAULT_ROUNDS };
	struct request request = { .device = "auto" };
	int status = parse_arguments(argc, argv, &request, &bench);

	if (status)
		return status;
	if (bench_open(&bench, request.device))
		status = complain_of_last_call();
	else
		status = run_cases(&bench, &request);
	bench_close(&bench);
	return status;
}

const struct command speed_command = {
	"speed",
	"[OPTION]... [CASE]...",
	"Time the library beside what a careful user would write by hand, check the bytes, and\n"
	"show which targets are met. A missed target does not change the exit status. Without a\n"
	"CASE, all run: write, read, window_write, window_read, pageable_write, pageable_read,\n"
	"wrapped_write, sparse, sparse_checked, gather, marker, marker_resident, marker_fenced,\n"
	"ring, ring_batch, frame_default, frame_late, frame_spin, frame_graph, frame_resident,\n"
	"beside_wait, export, map_growth and check_growth.\n"
	"\n"
	"  --device NAME    the memory to measure (default: the first GPU, else the host's)\n"
	"  --max-size SIZE  leave out what is larger\n"
	"  --rounds N       turns that each contender takes (default: 15)\n"
	"  --json           print the results as JSON\n"
	"  --svg FILE       also draw them\n",
	run,
};
