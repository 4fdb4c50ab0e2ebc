/* SPDX-License-Identifier: MIT */
/* What the library should achieve on a GPU, as ratios to the baselines of the same run. */
#ifndef SPEED_TARGETS_H
#define SPEED_TARGETS_H

#include "tools/p2pbench/report.h"

/* [{"baseline", "ratio", "at_most", "met"}] for the targets that apply to @result. */
json_t *judge_result(const json_t *result);

/* The name of the fastest baseline; NULL if there is none. */
const char *best_baseline(const json_t *result);

/* The library's time over that of @baseline; 0 if it did not run. */
double ratio_to(const json_t *result, const char *baseline);

static inline double number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

#endif
