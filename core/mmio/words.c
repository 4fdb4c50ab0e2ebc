// SPDX-License-Identifier: MIT
/*
 * Plain loads and stores of 1 to 8 bytes. memcpy() will not do: it makes unaligned and overlapping
 * accesses, which fault on AArch64 device memory. volatile keeps the compiler from doing the same.
 */
#include <string.h>

#include "core/mmio/mmio.h"

static bool is_supported(void)
{
	return true;
}

#define DEFINE_ACCESSES(bits)                                                                 \
	static void store##bits(uint8_t *device, const uint8_t *host, size_t size)            \
	{                                                                                     \
		for (size_t i = 0; i < size; i += (bits) / 8) {                               \
			uint##bits##_t word;                                                  \
                                                                                              \
			memcpy(&word, host + i, sizeof(word));                                \
			*(volatile uint##bits##_t *)(device + i) = word;                      \
		}                                                                             \
	}                                                                                     \
                                                                                              \
	static void load##bits(uint8_t *host, const uint8_t *device, size_t size)             \
	{                                                                                     \
		for (size_t i = 0; i < size; i += (bits) / 8) {                               \
			uint##bits##_t word = *(const volatile uint##bits##_t *)(device + i); \
                                                                                              \
			memcpy(host + i, &word, sizeof(word));                                \
		}                                                                             \
	}

DEFINE_ACCESSES(8)
DEFINE_ACCESSES(16)
DEFINE_ACCESSES(32)
DEFINE_ACCESSES(64)

static const struct p2p_mmio_variant bits8 = { .width = 1, .store = store8, .load = load8 };

static const struct p2p_mmio_variant bits16 = {
	.width = 2,
	.narrower = &bits8,
	.store = store16,
	.load = load16,
};

static const struct p2p_mmio_variant bits32 = {
	.width = 4,
	.narrower = &bits16,
	.store = store32,
	.load = load32,
};

const struct p2p_mmio_variant p2p_mmio_words = {
	.name = "words",
	.is_supported = is_supported,
	.width = 8,
	.narrower = &bits32,
	.store = store64,
	.load = load64,
};
