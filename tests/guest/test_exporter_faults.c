// SPDX-License-Identifier: MIT
/* Failure and long life on the kernel's real exporters. The argument names the device. */
#include "tests/guest/support/machine.h"
#include "tests/support/handles.h"
#include "tests/support/sweep.h"

static const char *device_name;

static void each_call_may_fail(void **state)
{
	sweep_main_scenarios(device_name);
}

static void cycles_stay_flat(void **state)
{
	size_t dmabufs = count_dmabufs();

	assert_cycles_stay_flat(device_name, rounds(500, 100000));
	assert_int_equal(count_dmabufs(), dmabufs);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cycles_stay_flat),
		cmocka_unit_test(each_call_may_fail),
	};

	device_name = argc > 1 ? argv[1] : "host";
	return cmocka_run_group_tests(tests, NULL, NULL);
}
