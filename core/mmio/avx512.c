// SPDX-License-Identifier: MIT
/* 512-bit streaming: each access is a whole write-combining line. */
#include "core/mmio/mmio.h"

#if defined(__x86_64__)
#include <immintrin.h>

static bool is_supported(void)
{
	return __builtin_cpu_supports("avx512f");
}

__attribute__((target("avx512f"))) static void store(uint8_t *device, const uint8_t *host,
						     size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m512i))
		_mm512_stream_si512((void *)(device + i),
				    _mm512_loadu_si512((const void *)(host + i)));
}

__attribute__((target("avx512f"))) static void load(uint8_t *host, const uint8_t *device,
						    size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m512i))
		_mm512_storeu_si512((void *)(host + i),
				    _mm512_stream_load_si512((void *)(device + i)));
}

const struct p2p_mmio_variant p2p_mmio_avx512 = {
	.name = "AVX-512",
	.is_supported = is_supported,
	.width = sizeof(__m512i),
	.narrower = &p2p_mmio_avx2,
	.store = store,
	.load = load,
};
#endif
