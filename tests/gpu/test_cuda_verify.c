// SPDX-License-Identifier: MIT
/* The soft peer writes through the GPU's CPU window: real PCIe writes into its memory. */
#include "tests/cuda/fixture.h"
#include "tests/support/tool.h"
#include "tests/support/verifying.h"

static void every_injected_fault_is_named(void **state)
{
	verify_injected_faults(context, gpu, 100);
}

static void clean_transfers_raise_nothing(void **state)
{
	verify_clean_transfers(context, gpu, 10000, MIB);
}

static void an_early_marker_leaves_poison(void **state)
{
	verify_early_marker(context, gpu);
}

static void p2pbench_finds_nothing_wrong(void **state)
{
	assert_status(run_tool("p2pbench verify --device cuda:0 --count 2"), 0);
	assert_status(run_tool("p2pbench compare --device cuda:0"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cuda_test(every_injected_fault_is_named),
		cuda_test(clean_transfers_raise_nothing),
		cuda_test(an_early_marker_leaves_poison),
		cuda_test(p2pbench_finds_nothing_wrong),
	};

	return use_real_gpu() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
