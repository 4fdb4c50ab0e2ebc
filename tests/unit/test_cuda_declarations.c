// SPDX-License-Identifier: MIT
/* Our declarations of the driver API, held against the toolkit's cuda.h where there is one. */
#include "backends/cuda/driver.h"
#include "tests/cuda/toolkit.h"
#include "tests/support/check.h"

static const struct {
	const char *name;
	unsigned long long value;
} facts[] = {
#define FACT(fact) { #fact, fact },
#include "tests/cuda/layout.def"
};

static void constants_and_layouts_are_the_toolkits(void **state)
{
	if (!toolkit_facts)
		skip_because("the build found no CUDA toolkit");
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		if (facts[i].value != toolkit_facts[i])
			fail_msg("%s is %llu, but %llu in cuda.h", facts[i].name, facts[i].value,
				 toolkit_facts[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		constants_and_layouts_are_the_toolkits) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
