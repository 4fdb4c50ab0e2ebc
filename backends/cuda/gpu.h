/* SPDX-License-Identifier: MIT */
/* What the files of the CUDA back end share. */
#ifndef P2P_CUDA_GPU_H
#define P2P_CUDA_GPU_H

#include <p2pdma/cuda.h>

#include "backends/cuda/driver.h"
#include "backends/cuda/settling.h"
#include "core/base/arguments.h"
#include "core/peer/bar.h"
#include "core/peer/mapping.h"
#include "core/queue/queue.h"

/* How a card's writes become visible to kernels. */
enum p2p_cuda_flush {
	P2P_CUDA_FLUSH_NEEDLESS,
	P2P_CUDA_FLUSH_IN_STREAM,
	P2P_CUDA_FLUSH_BY_CPU,
};

/* Memory from cuMemCreate(), mapped at an address of its own. */
struct p2p_cuda_block {
	CUmemGenericAllocationHandle handle;
	CUdeviceptr pointer;
	size_t size;
};

/* Host pages or a BAR's, registered under a CPU mapping that is theirs alone. */
struct p2p_cuda_pages {
	struct p2p_bar_view view;
	CUdeviceptr pointer; /* of .view.start */
	struct p2p_cuda_pages *next;
	bool maps_card;
};

enum p2p_cuda_kernel {
	P2P_CUDA_COPY_ROWS,
	P2P_CUDA_GATHER,
	P2P_CUDA_WAIT,
	P2P_CUDA_WAIT_BRIEFLY,
	P2P_CUDA_SIGNAL,
	P2P_CUDA_CLEAR,
	P2P_CUDA_KERNELS,
};

/* What all devices of one CUDA context share. */
struct p2p_cuda_shared {
	CUcontext context;
	unsigned int devices;
	LIST_ENTRY(p2p_cuda_shared) link;

	atomic_uint exposed;	      /* how many open buffers the caller has a pointer into */
	atomic_uint kernels_may_wait; /* how many open devices have given kernels a marker */
	atomic_uint waiting_queues;
	pthread_rwlock_t no_new_waits; /* write-locked around a call that needs an idle context */
	pthread_mutex_t lock;	       /* for .queues; before the lock of any queue */
	LIST_HEAD(, p2p_cuda_queue) queues;

	pthread_mutex_t lanes_lock;
	struct p2p_cuda_batch *batches;

	/* The fields below are set during p2p_cuda_pause(). */
	CUmodule module;
	CUfunction kernels[P2P_CUDA_KERNELS];
	atomic_bool has_kernels;
	_Atomic int64_t clock_offset; /* from the GPU's clock to CLOCK_MONOTONIC */
};

/* A device's .priv. */
struct p2p_cuda_gpu {
	const struct p2p_cuda_driver *cuda;
	const char *name;
	CUdevice ordinal;
	CUcontext context;
	bool retained;

	size_t granule;
	unsigned int multiprocessors;
	bool integrated;
	bool can_allocate;
	bool can_share;
	bool waits_on_64_bits;
	bool rdma_flag; /* cuMemCreate() takes the GPUDirect RDMA flag */
	bool can_flush; /* cuFlushGPUDirectRDMAWrites() works */
	enum p2p_cuda_flush flush;
	int patience_ms; /* for work that must end before a call can go ahead */

	struct p2p_cuda_lane *own_lanes[2]; /* they own .engine and .probe */
	CUstream engine;
	CUstream probe;		/* for work that may get stuck */
	uint32_t *pinned_words; /* a word that stays 0, and a word to copy to */
	void *staging;
	struct p2p_cuda_shared *shared;
	unsigned int crowd; /* this many waiting queues can take every channel */

	struct p2p_cuda_settling settling;

	pthread_mutex_t vulkan_lock;
	struct p2p_vulkan *vulkan;
	atomic_bool window_proved; /* some CPU window has shown the right bytes */

	CUevent all_work; /* for the holder of .shared->no_new_waits */

	pthread_mutex_t lock;		/* guards the fields below */
	struct p2p_cuda_pages *retired; /* to be unregistered once the context is idle */
	struct p2p_cuda_block scratch;
};

static inline struct p2p_cuda_gpu *p2p_cuda_gpu_of(const struct p2pdma_device *device)
{
	return device->priv;
}

static inline int p2p_cuda_check(const struct p2p_cuda_gpu *gpu, const char *call, CUresult result)
{
	if (!result)
		return 0;
	return p2p_negative(-p2p_cuda_report(gpu->cuda, gpu->name, call, result));
}

/* Calls the driver. Gives 0, or a negative errno with a finding. */
#define p2p_cuda_call(gpu, function, ...) \
	p2p_cuda_check(gpu, #function, (gpu)->cuda->function(__VA_ARGS__))

/* Enter and leave bracket calls that need the context current. Leaving returns @result. */
static inline int p2p_cuda_enter(const struct p2p_cuda_gpu *gpu)
{
	return p2p_cuda_call(gpu, cuCtxPushCurrent_v2, gpu->context);
}

static inline int p2p_cuda_leave(const struct p2p_cuda_gpu *gpu, int result)
{
	CUcontext ours;

	gpu->cuda->cuCtxPopCurrent_v2(&ours);
	return result;
}

/* Evaluates @expression, which gives an int, with the context current. */
#define p2p_cuda_within(gpu, expression)                          \
	({                                                        \
		int error_ = p2p_cuda_enter(gpu);                 \
		if (!error_)                                      \
			error_ = p2p_cuda_leave(gpu, expression); \
		error_;                                           \
	})

/*
 * In this back end, a function that takes a struct p2p_cuda_gpu needs its context current. A
 * function that takes a public handle makes the context current itself. Operations are described
 * with their tables in core/.
 */

/* device.c */
int p2p_cuda_device_open(struct p2pdma_device *device);
void p2p_cuda_device_close(struct p2pdma_device *device);

/* capabilities.c */
int p2p_cuda_read_capabilities(struct p2pdma_device *device); /* needs the context current */
void p2p_cuda_device_explain(struct p2pdma_device *device, enum p2pdma_capability lacking);
int p2p_cuda_check_device(const struct p2pdma_device *device); /* -EINVAL unless it is CUDA's */

#endif
