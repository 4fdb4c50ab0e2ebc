// SPDX-License-Identifier: MIT
/*
 * DirectGMA with this machine's own OpenCL runtimes. The transfers need a card, and overwrite the
 * 8 pages at the place that DIRECTGMA_CARD, DIRECTGMA_BAR and DIRECTGMA_OFFSET name.
 */
#include "tests/support/check.h"

#define SURFACE_PAGES 7

static struct p2pdma_context *context;
static struct p2pdma_device *gpu;
static struct p2pdma_queue *queue;
static struct p2pdma_peer *card;
static struct p2pdma_buffer *frame;
static uint8_t *sent, *seen;
static size_t size;

static uint64_t setting(const char *name)
{
	const char *text = getenv(name);
	uint64_t value;
	char *end;

	if (!text || !*text)
		skip_because("name 8 pages of a card's memory that may be overwritten, with "
			     "DIRECTGMA_CARD, DIRECTGMA_BAR and DIRECTGMA_OFFSET");
	errno = 0;
	value = strtoull(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
	if (errno || *end || *text == '-')
		fail_msg("%s is \"%s\", which is no decimal or 0x number", name, text);
	return value;
}

static void open_gpu(void)
{
	const char *name = getenv("DIRECTGMA_GPU");

	if (!name && p2pdma_device_open(context, "amd:0", &gpu) == -ENODEV)
		skip_because(p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0)->message);
	if (!gpu)
		assert_ok(p2pdma_device_open(context, name ? name : "amd:0", &gpu));
	assert_string_equal(p2pdma_device_get_info(gpu)->backend, "opencl_amd");
	printf("# on %s\n", p2pdma_device_get_info(gpu)->model);
	assert_ok(p2pdma_queue_open(gpu, &queue));
	assert_ok(p2pdma_buffer_alloc(gpu, size, NULL, &frame));
	assert_ok(p2pdma_buffer_set_copy_method(frame, P2PDMA_COPY_ENGINE));
}

static void open_card(void)
{
	const char *name = getenv("DIRECTGMA_CARD");

	if (!name)
		skip_because("DIRECTGMA_CARD names no card");
	assert_ok(p2pdma_peer_open(context, name, NULL, &card));
}

static int set_up(void **state)
{
	size = SURFACE_PAGES * p2p_page_size();
	sent = malloc(size);
	seen = calloc(1, size);
	require(sent && seen);
	/* Not the last run's pattern, which the card may still hold. */
	fill_random(sent, size, (uint64_t)getpid());
	return p2pdma_context_open(NULL, &context);
}

static int tear_down(void **state)
{
	p2pdma_queue_close(queue);
	p2pdma_buffer_close(frame);
	p2pdma_peer_close(card);
	p2pdma_device_close(gpu);
	p2pdma_context_close(context);
	queue = NULL;
	frame = NULL;
	card = NULL;
	gpu = NULL;
	free(sent);
	free(seen);
	return 0;
}

static void an_absent_back_end_says_why_and_the_others_work(void **state)
{
	const struct p2pdma_finding *why;

	if (!p2pdma_device_open(context, "amd:0", &gpu))
		skip_because("this machine has DirectGMA");
	why = p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0);
	require(why && *why->fix);
	printf("# absent: %s\n", why->message);
	assert_true(!strcmp(why->code, "directgma-disabled") ||
		    !strcmp(why->code, "library-missing"));

	assert_ok(p2pdma_device_open(context, "auto", &gpu));
	printf("# instead: %s\n", p2pdma_device_get_info(gpu)->name);
	assert_ok(p2pdma_buffer_alloc(gpu, size, NULL, &frame));
	assert_ok(p2pdma_buffer_write(frame, 0, sent, size));
	assert_ok(p2pdma_buffer_read(frame, 0, seen, size));
	assert_memory_equal(seen, sent, size);
}

/* The CPU stands in for the card: it writes to the same addresses in the GPU's BAR. */
static void writes_to_the_surface_and_the_marker_land(void **state)
{
	struct p2pdma_mapping *mapping;
	struct p2pdma_marker *arrived;

	open_gpu();
	open_card();
	if (p2pdma_buffer_set_copy_method(frame, P2PDMA_COPY_WINDOW))
		skip_because(p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0)->message);
	assert_ok(p2pdma_marker_open(frame, &arrived));
	assert_ok(p2pdma_marker_map(arrived, card, NULL, &mapping));
	assert_ok(p2pdma_queue_wait(queue, arrived, 1));
	assert_fails(p2pdma_queue_finish(queue, 50), ETIMEDOUT, "timed-out");
	assert_ok(p2pdma_buffer_write(frame, 0, sent, size));
	assert_ok(p2pdma_marker_signal(arrived, 1));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_ok(p2pdma_buffer_set_copy_method(frame, P2PDMA_COPY_ENGINE));
	assert_ok(p2pdma_buffer_read(frame, 0, seen, size));
	assert_memory_equal(seen, sent, size);
	p2pdma_mapping_close(mapping);
	p2pdma_marker_close(arrived);
}

static void the_gpu_writes_into_the_card(void **state)
{
	struct p2pdma_import_options range = { sizeof(range), .size = size };
	struct p2pdma_marker *delivered;
	struct p2pdma_buffer *remote;
	struct p2pdma_bar *bar;
	uint64_t index;

	open_gpu();
	open_card();
	index = setting("DIRECTGMA_BAR");
	range.offset = setting("DIRECTGMA_OFFSET");
	range.marker_offset = range.offset + size;
	assert_ok(p2pdma_bar_open(card, (unsigned int)p2p_min(index, P2PDMA_BAR_COUNT), 0, &bar));
	range.marker_bar = bar;
	assert_ok(p2pdma_bar_import(bar, gpu, &range, &remote));
	assert_ok(p2pdma_marker_open(remote, &delivered));
	assert_ok(p2pdma_marker_signal(delivered, 0));

	assert_ok(p2pdma_buffer_write(frame, 0, sent, size));
	assert_ok(p2pdma_queue_copy(queue, remote, 0, frame, 0, size));
	assert_ok(p2pdma_queue_signal(queue, delivered, 1));
	assert_ok(p2pdma_marker_wait(delivered, 1, PATIENCE_MS));
	assert_ok(p2pdma_bar_read(bar, range.offset, seen, size));
	assert_memory_equal(seen, sent, size);
	p2pdma_marker_close(delivered);
	p2pdma_buffer_close(remote);
	p2pdma_bar_close(bar);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(an_absent_back_end_says_why_and_the_others_work),
		TEST(writes_to_the_surface_and_the_marker_land),
		TEST(the_gpu_writes_into_the_card),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
