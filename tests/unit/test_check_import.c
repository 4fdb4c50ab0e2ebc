// SPDX-License-Identifier: MIT
/* p2pinfo check-import: each rule, firing and not. */
#include <linux/pci_regs.h>

#include "tests/support/directgma.h"
#include "tests/support/tool.h"

#define SECOND_CARD "0000:00:07.0"
#define HEALTHY	    "0xc0000000", "32M", "0xc2000000"

static const char *root;
static const struct tool_run *run;

static void ask_of(const char *source, const char *surface, const char *size, const char *marker)
{
	run = run_tool("p2pinfo %s --json check-import 03:00.0 --surface %s --size %s --marker %s",
		       source, surface, size, marker);
}

static void ask(const char *surface, const char *size, const char *marker)
{
	char source[256];

	snprintf(source, sizeof(source), "--root %s", root);
	ask_of(source, surface, size, marker);
}

static void assert_healthy(void)
{
	json_t *finding;
	size_t i;

	assert_status(run, 0);
	json_array_foreach(json_object_get(run->json, "findings"), i, finding)
		assert_string_equal(text_at(finding, "severity"), "note");
	assert_string_equal(text_at(run->json, "write"), "ok");
}

static void assert_refused(const char *code, const char *text)
{
	assert_status(run, 1);
	assert_contains(run->out, code);
	assert_string_equal(text_at(reported_finding(run, code), "severity"), "error");
	assert_contains(run->out, text);
	assert_string_equal(text_at(run->json, "write"), "blocked");
}

static int make_machine(void **state)
{
	root = tree_directgma(96, 64 * MIB);
	return 0;
}

static void valid_layouts_raise_nothing(void **state)
{
	ask(HEALTHY);
	assert_healthy();
	assert_string_equal(text_at(run->json, "card"), TREE_CARD);
	ask("0xc0001000", "100", "0xc0000ffc");
	assert_healthy();
	ask("0xc0000000", "64M", "0xd200fffc");
	assert_healthy();
	assert_int_equal(json_integer_value(json_object_get(run->json, "marker_bar")), 0);
}

static void the_marker_stays_out_of_the_surfaces_pages(void **state)
{
	root = tree_directgma(96, 8 * PAGE);
	ask("0xc0000000", "32K", "0xc0000000");
	assert_refused("marker-overlap", "7 pages of surface and 1 of marker");
	assert_contains(run->out, "0xc0007000");
	ask("0xc0000000", "4097", "0xc0001ffc");
	assert_refused("marker-overlap", "2 pages of surface");
	ask("0xc0007000", "4K", "0xc0007000");
	assert_refused("marker-overlap", "a page outside the surface");
	ask("0xc0000000", "28K", "0xc0007000");
	assert_healthy();
}

static void ranges_are_aligned_and_end_within_their_bar(void **state)
{
	struct tree_function card = tree_card;

	ask("0xc0000040", "4K", "0xc0100000");
	assert_refused("unaligned", "Import from 0xc0000000");
	ask("0xc0000000", "4K", "0xc0100002");
	assert_refused("unaligned", "multiple of 4");
	ask("0xc3fff000", "4097", "0xc0000000");
	assert_refused("range-exceeds-bar", "at most 4 KiB");
	ask("0xc0001000", "0xffffffffffffffff", "0xc0000000");
	assert_refused("range-exceeds-bar", "aperture-too-small");

	card.bars[0].size = 256;
	tree_add(root, &card);
	ask("0xd2000000", "256", "0xc0000000");
	assert_refused("range-exceeds-bar", "rounded up to whole pages");
	ask("0xc0000000", "4K", "0xd20000fc");
	assert_healthy();
}

static void both_addresses_are_in_memory_bars_of_one_card(void **state)
{
	tree_add(root,
		 &(struct tree_function){
			 SECOND_CARD,
			 NULL,
			 0x10ee7024,
			 0x058000,
			 .bars = { { 0xe0000000, MIB }, { 0xe000, 256, .io = true }, { 0, GIB } },
		 });
	ask("0x7f3a5c000000", "4K", "0xc0000000");
	assert_refused("address-not-in-bar", "pointer from mmap()");
	ask("0xc0000000", "4K", "0xc4000000");
	assert_refused("address-not-in-bar", "marker address 0xc4000000");
	ask("0xfffffffffffff000", "8K", "0xfffffffffffffffc");
	assert_refused("address-not-in-bar", "surface address");
	ask("0xb0000000", "4K", "0xb0001000");
	assert_refused("address-not-in-bar", "the GPU itself");
	ask("0xc0000000", "4K", "0xe0000000");
	assert_refused("address-not-in-bar", "of " SECOND_CARD ", but the surface");
	ask("0xe000", "4", "0xe0000000");
	assert_refused("address-not-in-bar", "I/O BAR 1");
	ask("0", "4K", "0xe0000000");
	assert_refused("address-not-in-bar", "bar-unassigned");
}

static void the_pool_holds_the_marker_too_and_is_capped(void **state)
{
	root = tree_directgma(16, 256 * MIB);
	ask("0xc0000000", "16380K", "0xcf000000");
	assert_healthy();
	ask("0xc0000000", "16M", "0xcf000000");
	assert_refused("aperture-too-small", "direct_gma_size=17");
	tree_write(root, DIRECT_GMA_SIZE, "256\n");
	ask("0xc0000000", "96M", "0xcf000000");
	assert_refused("aperture-too-small", "caps the aperture at 96 MiB");
}

static void the_gpu_and_its_driver_must_have_directgma(void **state)
{
	struct tree_function gpu = tree_radeon;

	tree_write(root, DIRECT_GMA_SIZE, "0\n");
	ask(HEALTHY);
	assert_refused("directgma-disabled", "direct_gma_size is 0");
	tree_remove(root, DIRECT_GMA_SIZE);
	ask(HEALTHY);
	assert_refused("directgma-disabled", "drm:renderD128");
	tree_write(root, DIRECT_GMA_SIZE, "96\n");
	gpu.driver = "radeon";
	tree_add(root, &gpu);
	ask(HEALTHY);
	assert_refused("directgma-disabled", "bound to radeon");
	tree_add(root, &tree_gpu);
	ask(HEALTHY);
	assert_refused("directgma-disabled", "not an AMD GPU");
}

static void a_stale_bar_of_the_marker_is_reported_once(void **state)
{
	tree_set_config(root, TREE_CARD, PCI_BASE_ADDRESS_0, 0, 4);
	ask("0xc0000000", "1M", "0xd2000000");
	assert_refused("bar-stale", "BAR 0");
	assert_null(strstr(strstr(run->out, "bar-stale") + 1, "bar-stale"));
	ask(HEALTHY);
	assert_status(run, 0);
	assert_string_equal(text_at(reported_finding(run, "bar-stale"), "severity"), "warning");
}

static void the_path_is_judged_for_both_bars(void **state)
{
	struct tree_function card = tree_card;

	tree_set_iommu(root, TREE_GPU, "DMA-FQ");
	ask(HEALTHY);
	assert_status(run, 0);
	tree_set_config(root, "0000:02:00.0", 0x106, TREE_ACS_REDIRECT, 2);
	ask(HEALTHY);
	assert_refused("iommu-translating", TREE_GPU);

	make_machine(state);
	card.bars[4] =
		(struct tree_bar){ UINT64_C(1) << 44, MIB, .wide = true, .prefetchable = true };
	tree_add(root, &card);
	tree_write(root, tree_attribute(TREE_GPU, "dma_mask_bits"), "40\n");
	ask(HEALTHY);
	assert_healthy();
	ask("0xc0000000", "4K", "0x100000000000");
	assert_refused("address-width", "BAR 4");
}

static void dump(const char *options, char *source, size_t size)
{
	run = run_tool("lspci -A linux-sysfs -O sysfs.path=%s/sys/bus/pci %s >%s/dump 2>/dev/null",
		       root, options, root);
	assert_status(run, 0);
	snprintf(source, size, "--dump %s/dump", root);
}

static void what_a_dump_lacks_is_unknown(void **state)
{
	char source[256];

	dump("-vvv -xxxx", source, sizeof(source));
	ask_of(source, HEALTHY);
	assert_status(run, 0);
	assert_string_equal(text_at(run->json, "write"), "unknown");
	assert_true(json_is_null(json_object_get(run->json, "pool_size")));
	ask_of(source, "0xc3fff000", "8K", "0xc0000000");
	assert_refused("range-exceeds-bar", "64 MiB");

	dump("-xxxx", source, sizeof(source));
	ask_of(source, HEALTHY);
	assert_status(run, 0);
	assert_contains(run->out, "the sizes of the card's BARs are unknown");
	ask_of(source, "0x7f3a5c000000", "4K", "0x7f3a5c001000");
	assert_refused("address-not-in-bar", "pointer");
	ask_of(source, "0xc0000000", "32K", "0xc0000000");
	assert_refused("marker-overlap", "pages of surface");
}

static void the_text_begins_with_the_answer(void **state)
{
	run = run_tool("p2pinfo --root %s check-import 3:0.0 --surface 0xc0000000 --size 28K "
		       "--marker 0xc0007010",
		       root);
	assert_status(run, 0);
	assert_ptr_equal(strstr(run->out, "This import should work."), run->out);
	assert_contains(run->out, "the page 0xc0007000, and 0x10 as the signal's offset");
	ask("0xc0000000", "4K", "nowhere");
	assert_status(run, 2);
}

static void explain_answers_the_three_questions(void **state)
{
	run = run_tool("p2pinfo explain CL_MEM_OBJECT_ALLOCATION_FAILURE | tr -s '\\n ' ' '");
	assert_contains(run->out, "How can this allocation fail at all?");
	assert_contains(run->out, "How does the driver validate the address?");
	assert_contains(run->out, "Has the aperture a minimum size?");
	assert_contains(run->out, "Windows, where this library does not run");
}

static void with_no_runtime_or_no_loader_the_list_says_so(void **state)
{
	run = run_tool("p2pinfo --json list");
	assert_status(run, 0);
	assert_contains(run->out, "no OpenCL runtime is installed");
	tree_write(root, "lib/libOpenCL.so.1", "not a library\n");
	run = run_tool("LD_LIBRARY_PATH=%s/lib:$LD_LIBRARY_PATH p2pinfo --json list", root);
	assert_status(run, 0);
	assert_contains(run->out, "libOpenCL.so.1");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, make_machine)
	const struct CMUnitTest tests[] = {
		TEST(valid_layouts_raise_nothing),
		TEST(the_marker_stays_out_of_the_surfaces_pages),
		TEST(ranges_are_aligned_and_end_within_their_bar),
		TEST(both_addresses_are_in_memory_bars_of_one_card),
		TEST(the_pool_holds_the_marker_too_and_is_capped),
		TEST(the_gpu_and_its_driver_must_have_directgma),
		TEST(a_stale_bar_of_the_marker_is_reported_once),
		TEST(the_path_is_judged_for_both_bars),
		TEST(what_a_dump_lacks_is_unknown),
		TEST(the_text_begins_with_the_answer),
		TEST(explain_answers_the_three_questions),
		TEST(with_no_runtime_or_no_loader_the_list_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
