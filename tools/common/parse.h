/* SPDX-License-Identifier: MIT */
/* Numbers on a command line. Each is false for a sign, a space, anything left over or overflow. */
#ifndef TOOLS_PARSE_H
#define TOOLS_PARSE_H

#include <stdbool.h>
#include <stdint.h>

/* Decimal or 0x hex. A leading 0 does not mean octal. */
bool parse_number(const char *text, uint64_t *value);

/* Likewise, and may end in K, M, G or T: powers of 1024, also as MiB or MB, in either case. */
bool parse_size(const char *text, uint64_t *bytes);

#endif
