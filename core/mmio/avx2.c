// SPDX-License-Identifier: MIT
/* 256-bit streaming. */
#include "core/mmio/mmio.h"

#if defined(__x86_64__)
#include <immintrin.h>

static bool is_supported(void)
{
	return __builtin_cpu_supports("avx2");
}

__attribute__((target("avx2"))) static void store(uint8_t *device, const uint8_t *host, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m256i))
		_mm256_stream_si256((void *)(device + i),
				    _mm256_loadu_si256((const void *)(host + i)));
}

__attribute__((target("avx2"))) static void load(uint8_t *host, const uint8_t *device, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m256i))
		_mm256_storeu_si256((void *)(host + i),
				    _mm256_stream_load_si256((void *)(device + i)));
}

const struct p2p_mmio_variant p2p_mmio_avx2 = {
	.name = "AVX2",
	.is_supported = is_supported,
	.width = sizeof(__m256i),
	.narrower = &p2p_mmio_sse41,
	.store = store,
	.load = load,
};
#endif
