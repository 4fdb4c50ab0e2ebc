// SPDX-License-Identifier: MIT
#include "tools/common/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What follows the number, or NULL. */
static const char *read_number(const char *text, uint64_t *value)
{
	bool hex = !strncasecmp(text, "0x", 2);
	const char *digits = hex ? text + 2 : text;
	size_t length = strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789");
	char *end;

	errno = 0;
	*value = strtoull(text, &end, hex ? 16 : 10);
	return length && end == digits + length && !errno ? end : NULL;
}

bool parse_number(const char *text, uint64_t *value)
{
	const char *rest = read_number(text, value);

	return rest && !*rest;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char units[] = "KMGT";
	const char *rest = read_number(text, bytes), *unit;

	if (!rest)
		return false;
	if (!*rest || !strcasecmp(rest, "B"))
		return true;
	unit = strchr(units, toupper((unsigned char)*rest++));
	if (!unit || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
		return false;
	return !__builtin_mul_overflow(*bytes, UINT64_C(1) << 10 * (unit - units + 1), bytes);
}
