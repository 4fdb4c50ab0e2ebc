/* SPDX-License-Identifier: MIT */
/* Results for people. */
#ifndef SPEED_SHOW_H
#define SPEED_SHOW_H

#include <jansson.h>
#include <stdint.h>

/* One line on stderr that replaces the last, if that is a terminal. A NULL @name clears it. */
void show_progress(const char *name, uint64_t bytes);

/* A table of the results from @first on, which are of one case. */
void show_table(const json_t *results, size_t first);

/* What was left out or was not hardware, and which targets were missed. */
void show_summary(const json_t *report);

void write_plot(FILE *file, const json_t *report);

#endif
