// SPDX-License-Identifier: MIT
/* The kernels of `p2pbench speed`. `make ptx` turns this file into kernels.ptx.inc. */
#include <p2pdma/cuda_device.h>

extern "C" __global__ void nothing(void)
{
}

extern "C" __global__ void echo(const uint32_t *ping, uint32_t *pong, const uint32_t *stop,
				uint32_t count)
{
	while (p2pdma_cuda_wait(ping, ++count, stop))
		p2pdma_cuda_write(pong, count);
}

extern "C" __global__ void echo_fenced(const uint32_t *ping, uint32_t *pong, const uint32_t *stop,
				       uint32_t count)
{
	while (p2pdma_cuda_wait(ping, ++count, stop))
		p2pdma_cuda_signal(pong, count);
}
