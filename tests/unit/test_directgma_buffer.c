// SPDX-License-Identifier: MIT
/* Exports and imports, and what is refused before the runtime sees it. */
#include <p2pdma/opencl.h>
#include <p2pdma/soft.h>

#include "tests/support/opencl.h"

static void the_runtimes_addresses_are_handed_out_as_they_are(void **state)
{
	struct amd_rig rig = { { AMD_GSL, .padding = 3 * PAGE, .marker_offset = 0x40 } };
	struct p2pdma_map_options part = { sizeof(part), .offset = 100, .size = 8 };
	struct p2pdma_mapping *surface, *word;
	struct p2pdma_buffer *buffer;
	struct p2pdma_marker *marker;
	char text[8];

	amd_rig_open(&rig);
	assert_ok(p2pdma_buffer_alloc(rig.gpu, 1000, NULL, &buffer));
	assert_ok(p2pdma_marker_open(buffer, &marker));
	assert_ok(p2pdma_buffer_map(buffer, rig.card, &part, &surface));
	assert_ok(p2pdma_marker_map(marker, rig.card, NULL, &word));
	assert_int_equal(only_address(surface), VRAM_ADDRESS + 100);
	assert_int_equal(only_address(word), VRAM_ADDRESS + 4 * PAGE + 0x40);
	assert_int_equal(word_at(only_address(word)), 0);
	assert_int_equal(p2pdma_mapping_get_info(surface)->route, P2PDMA_ROUTE_PHYSICAL);
	assert_int_equal(p2pdma_mapping_get_info(surface)->access, P2PDMA_ACCESS_WRITE);

	memcpy(at_physical(only_address(surface), 8), "arrived", 8);
	for (int method = P2PDMA_COPY_WINDOW; method <= P2PDMA_COPY_ENGINE; method++) {
		memset(text, 0, sizeof(text));
		assert_ok(p2pdma_buffer_set_copy_method(buffer, method));
		assert_ok(p2pdma_buffer_read(buffer, 100, text, sizeof(text)));
		assert_string_equal(text, "arrived");
	}
	p2pdma_mapping_close(surface);
	part.access = P2PDMA_ACCESS_READ;
	assert_fails(p2pdma_buffer_map(buffer, rig.card, &part, &surface), EOPNOTSUPP,
		     "unsupported");

	p2pdma_mapping_close(word);
	p2pdma_marker_close(marker);
	p2pdma_buffer_close(buffer);
	amd_rig_close(&rig);
}

static void zero_addresses_fail_whatever_the_runtime_returned(void **state)
{
	for (enum amd_personality kind = AMD_PAL; kind <= AMD_GSL; kind++) {
		struct amd_rig rig = { { kind, .fail_pinning = true } };
		struct p2pdma_buffer *buffer;

		amd_rig_open(&rig);
		assert_fails(p2pdma_buffer_alloc(rig.gpu, PAGE, NULL, &buffer), EIO,
			     "directgma-refused");
		amd_rig_close(&rig);
	}
}

static void addresses_outside_the_gpu_are_not_handed_out(void **state)
{
	struct tree_function moved = tree_radeon;
	struct p2pdma_buffer *buffer;
	struct amd_rig rig = { 0 };

	amd_rig_open(&rig);
	moved.bars[0].address = 0x90000000;
	tree_add_mappable(rig.setup.root, &moved);
	assert_fails(p2pdma_buffer_alloc(rig.gpu, PAGE, NULL, &buffer), EIO, "address-not-in-bar");
	amd_rig_close(&rig);
}

static void contexts_share_the_export_pool(void **state)
{
	struct amd_rig rig = { { AMD_PAL, tree_directgma(128, MIB), .aperture_mib = 128 } };
	struct p2pdma_buffer *first, *second;
	struct amd_rig other = rig;
	uint64_t total, unused;

	amd_rig_open(&other);
	amd_rig_open(&rig);
	assert_fails(p2pdma_buffer_alloc(rig.gpu, 96 * MIB - PAGE + 1, NULL, &first), ENOMEM,
		     "aperture-too-small");
	assert_finding("aperture-too-small", "caps the aperture at 96 MiB");
	assert_ok(p2pdma_buffer_alloc(other.gpu, 48 * MIB, NULL, &first));
	assert_ok(p2pdma_device_get_aperture(rig.gpu, &total, &unused));
	assert_int_equal(unused, 48 * MIB - PAGE);
	assert_fails(p2pdma_buffer_alloc(rig.gpu, unused, NULL, &second), ENOMEM,
		     "aperture-too-small");
	assert_finding("aperture-too-small", "this process holds");
	assert_ok(p2pdma_buffer_alloc(rig.gpu, unused - PAGE, NULL, &second));
	p2pdma_buffer_close(first);
	p2pdma_buffer_close(second);
	amd_rig_close(&rig);
	amd_rig_close(&other);
}

static void what_breaks_a_rule_never_reaches_the_runtime(void **state)
{
	struct p2pdma_import_options no_marker = { sizeof(no_marker), .size = PAGE };
	struct amd_rig rig = { { AMD_PAL, tree_directgma(16, 64 * MIB), .aperture_mib = 16 } };
	struct p2pdma_buffer *import;

	amd_rig_open(&rig);
	assert_fails(p2pdma_bar_import(rig.bar, rig.gpu, &no_marker, &import), EINVAL,
		     "invalid-argument");
	assert_fails(amd_rig_import(&rig, 64, PAGE, MIB, &import), EINVAL, "unaligned");
	assert_fails(amd_rig_import(&rig, 0, PAGE, MIB + 2, &import), EINVAL, "unaligned");
	assert_fails(amd_rig_import(&rig, 0, 100, 200, &import), EINVAL, "marker-overlap");
	assert_finding("marker-overlap", "shares a page");
	assert_fails(amd_rig_import(&rig, 64 * MIB - PAGE, PAGE + 1, 0, &import), ERANGE,
		     "range-exceeds-bar");
	assert_fails(amd_rig_import(&rig, PAGE, UINT64_MAX, 0, &import), ERANGE,
		     "range-exceeds-bar");
	assert_fails(amd_rig_import(&rig, 0, PAGE, 64 * MIB, &import), ERANGE, "range-exceeds-bar");
	assert_fails(amd_rig_import(&rig, 0, 16 * MIB, 16 * MIB, &import), ENOMEM,
		     "aperture-too-small");
	assert_finding("aperture-too-small", "direct_gma_size=17");
	assert_int_equal(amd_double()->count().imports, 0);
	amd_rig_close(&rig);
}

static void assert_import_fails(struct amd_rig *rig, const char *peer_name, unsigned int index,
				int error, const char *code)
{
	struct amd_rig other = *rig;
	struct p2pdma_buffer *import;

	assert_ok(p2pdma_peer_open(rig->context, peer_name, NULL, &other.card));
	assert_ok(p2pdma_bar_open(other.card, index, 0, &other.bar));
	check_result(amd_rig_import(&other, 0, PAGE, PAGE, &import), -error, code, peer_name,
		     __FILE__, __LINE__);
	assert_int_equal(amd_double()->count().imports, 0);
	p2pdma_bar_close(other.bar);
	p2pdma_peer_close(other.card);
}

static void only_a_real_card_can_be_imported(void **state)
{
	struct amd_rig rig = { 0 };

	amd_rig_open(&rig);
	assert_import_fails(&rig, "soft", P2PDMA_SOFT_MEMORY_BAR, EOPNOTSUPP, "unsupported");
	assert_import_fails(&rig, TREE_GPU, 0, EFAULT, "address-not-in-bar");
	amd_rig_close(&rig);
}

static void an_iommu_on_the_path_refuses_both_directions(void **state)
{
	struct p2pdma_buffer *buffer;
	struct p2pdma_mapping *mapping;
	struct amd_rig rig = { 0 };

	amd_rig_open(&rig);
	tree_set_iommu(rig.setup.root, TREE_GPU, "DMA-FQ");
	tree_set_iommu(rig.setup.root, TREE_CARD, "DMA-FQ");
	tree_set_config(rig.setup.root, "0000:02:00.0", 0x106, TREE_ACS_REDIRECT, 2);
	tree_set_config(rig.setup.root, "0000:02:01.0", 0x106, TREE_ACS_REDIRECT, 2);
	assert_import_fails(&rig, TREE_CARD, 2, EHOSTUNREACH, "iommu-translating");
	assert_ok(p2pdma_buffer_alloc(rig.gpu, PAGE, NULL, &buffer));
	assert_fails(p2pdma_buffer_map(buffer, rig.card, NULL, &mapping), EHOSTUNREACH,
		     "iommu-translating");
	p2pdma_buffer_close(buffer);
	amd_rig_close(&rig);
}

static void a_marker_may_be_inside_a_page_of_another_bar(void **state)
{
	struct p2pdma_import_options options = { sizeof(options), .marker_offset = PAGE + 0xffc };
	struct amd_rig rig = { { AMD_STRICT } };
	struct p2pdma_buffer *import;
	struct p2pdma_marker *marker;
	uint32_t value;

	amd_rig_open(&rig);
	word_at(CARD_REGISTERS + options.marker_offset) = 41;
	assert_ok(p2pdma_bar_open(rig.card, 0, 0, &options.marker_bar));
	assert_ok(p2pdma_bar_import(rig.bar, rig.gpu, &options, &import));
	assert_finding("import-unconfirmed", "test pattern");
	assert_true(p2pdma_buffer_get_info(import)->unconfirmed);
	assert_ok(p2pdma_marker_open(import, &marker));
	assert_ok(p2pdma_marker_read(marker, &value));
	assert_int_equal(value, 41);
	assert_ok(p2pdma_queue_signal(rig.queue, marker, 42));
	assert_ok(p2pdma_marker_wait(marker, 42, PATIENCE_MS));
	assert_int_equal(word_at(CARD_REGISTERS + options.marker_offset), 42);
	assert_int_equal(word_at(CARD_REGISTERS + PAGE), 0);

	p2pdma_marker_close(marker);
	p2pdma_buffer_close(import);
	p2pdma_bar_close(options.marker_bar);
	amd_rig_close(&rig);
}

static void an_address_is_imported_once_in_a_process(void **state)
{
	struct p2pdma_buffer *first, *second;
	struct amd_rig rig = { 0 }, other;

	amd_rig_open(&rig);
	other = (struct amd_rig){ rig.setup };
	amd_rig_open(&other);
	assert_ok(amd_rig_import(&rig, 0, PAGE, MIB, &first));
	assert_fails(amd_rig_import(&other, 0, 2 * PAGE, MIB, &second), EEXIST, "already-imported");
	assert_ok(p2pdma_peer_revoke(rig.card));
	assert_null(p2pdma_opencl_get_memory(first));
	assert_ok(amd_rig_import(&other, 0, 2 * PAGE, MIB, &second));
	p2pdma_buffer_close(first);
	p2pdma_buffer_close(second);
	amd_rig_close(&other);
	amd_rig_close(&rig);
}

/* On a GPU of its own, since what the other tests leak stays with the process. */
static void leaked_marker_pages_count_against_the_pool(void **state)
{
	struct amd_rig rig = {
		{ AMD_PAL, tree_directgma(1, 64 * MIB), { "0000:03:00.1" }, .aperture_mib = 1 }
	};
	struct tree_function gpu = tree_radeon;
	struct p2pdma_buffer *import;

	gpu.address = rig.setup.gpus[0];
	tree_add_mappable(rig.setup.root, &gpu);
	amd_rig_open(&rig);
	assert_ok(amd_rig_import(&rig, 0, MIB - PAGE, MIB, &import));
	p2pdma_buffer_close(import);
	assert_int_equal(amd_double()->count().import_pool_used, PAGE);
	assert_fails(amd_rig_import(&rig, 0, MIB - PAGE, MIB, &import), ENOMEM,
		     "aperture-too-small");
	assert_finding("aperture-too-small", "Restart the process");
	assert_ok(amd_rig_import(&rig, 0, MIB - 2 * PAGE, MIB, &import));
	assert_int_equal(amd_double()->count().import_pool_used, MIB);
	p2pdma_buffer_close(import);
	amd_rig_close(&rig);
}

static void a_refusal_comes_at_the_import_with_possible_causes(void **state)
{
	static const enum amd_personality runtimes[] = { AMD_GSL, AMD_STRICT };

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		struct amd_rig rig = { { runtimes[i], .refuse_imports = true } };
		const struct p2pdma_finding *finding;
		struct p2pdma_buffer *import;
		size_t causes = 0;

		amd_rig_open(&rig);
		assert_fails(amd_rig_import(&rig, 0, PAGE, PAGE, &import), ENOMEM,
			     "directgma-refused");
		assert_finding("directgma-refused", "CL_MEM_OBJECT_ALLOCATION_FAILURE");
		for (size_t n = 0; (finding = p2pdma_diagnosis_get(p2pdma_last_diagnosis(), n));
		     n++)
			causes += !strncmp(finding->message, "possible cause", 14) &&
				  !strncmp(finding->fix, "To tell", 7);
		assert_int_equal(causes, 4);
		amd_rig_close(&rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_runtimes_addresses_are_handed_out_as_they_are),
		cmocka_unit_test(zero_addresses_fail_whatever_the_runtime_returned),
		cmocka_unit_test(addresses_outside_the_gpu_are_not_handed_out),
		cmocka_unit_test(contexts_share_the_export_pool),
		cmocka_unit_test(what_breaks_a_rule_never_reaches_the_runtime),
		cmocka_unit_test(only_a_real_card_can_be_imported),
		cmocka_unit_test(an_iommu_on_the_path_refuses_both_directions),
		cmocka_unit_test(a_marker_may_be_inside_a_page_of_another_bar),
		cmocka_unit_test(an_address_is_imported_once_in_a_process),
		cmocka_unit_test(leaked_marker_pages_count_against_the_pool),
		cmocka_unit_test(a_refusal_comes_at_the_import_with_possible_causes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
