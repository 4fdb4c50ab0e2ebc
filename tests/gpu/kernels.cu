// SPDX-License-Identifier: MIT
/* A user's kernels. Each is one block. */
#include <p2pdma/cuda_device.h>

static __device__ void invert_words(uint32_t *to, const uint32_t *from, uint32_t count)
{
	for (uint32_t i = threadIdx.x; i < count; i += blockDim.x)
		to[i] = ~from[i];
}

extern "C" __global__ void invert(uint32_t *to, const uint32_t *from, uint32_t count)
{
	invert_words(to, from, count);
}

extern "C" __global__ void invert_frames(uint32_t *to, const uint32_t *from, uint32_t count,
					 uint32_t first, const uint32_t *arrived, uint32_t *done,
					 const uint32_t *stop)
{
	for (uint32_t frame = first;; frame++) {
		if (__syncthreads_or(threadIdx.x == 0 && !p2pdma_cuda_wait(arrived, frame, stop)))
			return;
		invert_words(to, from, count);
		__syncthreads();
		if (threadIdx.x == 0)
			p2pdma_cuda_signal(done, frame);
	}
}
