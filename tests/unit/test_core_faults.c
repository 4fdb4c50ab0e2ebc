// SPDX-License-Identifier: MIT
#include "tests/support/handles.h"
#include "tests/support/sweep.h"

static void each_call_may_fail(void **state)
{
	sweep_main_scenarios("memfd");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_call_may_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
