/* SPDX-License-Identifier: MIT */
/*
 * Markers for a resident kernel: one that is launched once and serves frame after frame. The
 * pointers come from p2pdma_cuda_get_marker_pointer(). Needs compute capability 7.0; outside CUDA
 * code the header is empty.
 *
 *	for (uint32_t frame = 1;; frame++) {
 *		if (__syncthreads_or(threadIdx.x == 0 && !p2pdma_cuda_wait(arrived, frame, stop)))
 *			return;
 *		work_on(frame);
 *		__syncthreads();
 *		if (threadIdx.x == 0)
 *			p2pdma_cuda_signal(done, frame);
 *	}
 *
 * @stop is a third marker, which the host signals with any value but 0. Do that before closing the
 * kernel's queue or markers: the library cannot end a kernel.
 */
#ifndef P2PDMA_CUDA_DEVICE_H
#define P2PDMA_CUDA_DEVICE_H

#include <stdint.h>

#ifdef __CUDACC__

/** A marker's value. The thread's later loads see what was written before it was signalled. */
static __device__ __forceinline__ uint32_t p2pdma_cuda_read(const uint32_t *marker)
{
	uint32_t value;

	asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(marker) : "memory");
	return value;
}

/**
 * Set a marker that vouches for no data, such as an acknowledgement. It saves the fence of
 * p2pdma_cuda_signal(), so it can overtake the thread's earlier loads and stores.
 */
static __device__ __forceinline__ void p2pdma_cuda_write(uint32_t *marker, uint32_t value)
{
	asm volatile("st.relaxed.sys.u32 [%0], %1;" : : "l"(marker), "r"(value) : "memory");
}

/**
 * Spin until a marker has reached @value. False if it has not and @stop, which may be NULL, is set.
 * A kernel that is never kept waiting reads @stop itself.
 */
static __device__ __forceinline__ bool p2pdma_cuda_wait(const uint32_t *marker, uint32_t value,
							const uint32_t *stop)
{
	/* @stop may lie across the bus, so it is read seldom. */
	for (uint32_t polls = 1; (int32_t)(p2pdma_cuda_read(marker) - value) < 0; polls++)
		if (polls % 256 == 0 && stop && p2pdma_cuda_read(stop))
			return false;
	return true;
}

/** Set a marker after this thread's writes, and those of threads that it has synchronized with. */
static __device__ __forceinline__ void p2pdma_cuda_signal(uint32_t *marker, uint32_t value)
{
	asm volatile("st.release.sys.u32 [%0], %1;" : : "l"(marker), "r"(value) : "memory");
}

#endif

#endif
