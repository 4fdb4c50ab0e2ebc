/* SPDX-License-Identifier: MIT */
/* The baseline for a CPU window: a plain 256-bit streaming loop. All is aligned to 32 bytes. */
#ifndef SPEED_STREAM256_H
#define SPEED_STREAM256_H

#include <stdbool.h>
#include <stddef.h>

bool stream256_is_supported(void);
void stream256_write(void *window, const void *host, size_t size);
void stream256_read(void *host, const void *window, size_t size);

#endif
