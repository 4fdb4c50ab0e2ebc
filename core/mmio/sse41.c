// SPDX-License-Identifier: MIT
/* 128-bit streaming. Unlike a plain load, MOVNTDQA fetches write-combined memory by the line. */
#include "core/mmio/mmio.h"

#if defined(__x86_64__)
#include <immintrin.h>

static bool is_supported(void)
{
	return __builtin_cpu_supports("sse4.1");
}

__attribute__((target("sse4.1"))) static void store(uint8_t *device, const uint8_t *host,
						    size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m128i))
		_mm_stream_si128((void *)(device + i), _mm_loadu_si128((const void *)(host + i)));
}

__attribute__((target("sse4.1"))) static void load(uint8_t *host, const uint8_t *device,
						   size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m128i))
		_mm_storeu_si128((void *)(host + i), _mm_stream_load_si128((void *)(device + i)));
}

const struct p2p_mmio_variant p2p_mmio_sse41 = {
	.name = "SSE4.1",
	.is_supported = is_supported,
	.width = sizeof(__m128i),
	.narrower = &p2p_mmio_words,
	.store = store,
	.load = load,
};
#endif
