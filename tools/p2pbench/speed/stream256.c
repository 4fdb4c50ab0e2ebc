// SPDX-License-Identifier: MIT
#include "tools/p2pbench/speed/stream256.h"

#if defined(__x86_64__)
#include <immintrin.h>

bool stream256_is_supported(void)
{
	return __builtin_cpu_supports("avx2");
}

__attribute__((target("avx2"))) void stream256_write(void *window, const void *host, size_t size)
{
	for (size_t i = 0; i < size / sizeof(__m256i); i++)
		_mm256_stream_si256((__m256i *)window + i, ((const __m256i *)host)[i]);
}

__attribute__((target("avx2"))) void stream256_read(void *host, const void *window, size_t size)
{
	for (size_t i = 0; i < size / sizeof(__m256i); i++)
		((__m256i *)host)[i] = _mm256_stream_load_si256((const __m256i *)window + i);
}
#else
bool stream256_is_supported(void)
{
	return true;
}

static void copy_pairs(char *to, const char *from, size_t size)
{
	for (size_t i = 0; i < size; i += 32)
		__asm__ volatile("ldnp q0, q1, [%1]; stnp q0, q1, [%0]"
				 :
				 : "r"(to + i), "r"(from + i)
				 : "v0", "v1", "memory");
}

void stream256_write(void *window, const void *host, size_t size)
{
	copy_pairs(window, host, size);
}

void stream256_read(void *host, const void *window, size_t size)
{
	copy_pairs(host, window, size);
}
#endif
