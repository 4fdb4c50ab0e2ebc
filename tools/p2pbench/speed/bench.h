/* SPDX-License-Identifier: MIT */
/* What the cases of `p2pbench speed` share. Failures are a negative errno and a diagnosis. */
#ifndef SPEED_BENCH_H
#define SPEED_BENCH_H

#include <jansson.h>

#include <p2pdma/cuda.h>

#include "backends/cuda/driver.h"
#include "core/base/diagnosis.h"

#define MAX_TRANSFER (256 * MIB)
#define SOURCE_SLACK (2 * MIB) /* lets rows and frames start at different bytes of the source */
#define TIMEOUT_MS   20000

struct bench {
	uint64_t max_size; /* larger measurements are left out */
	unsigned int rounds;
	bool judged; /* the targets for a GPU apply */

	struct p2pdma_context *context;
	struct p2pdma_device *device;
	struct p2pdma_queue *queue;

	/* Pinned on CUDA. The source holds a pattern without zeros, and never changes. */
	uint8_t *source;
	uint8_t *sink;
	size_t host_size; /* the size of .source, and of .sink */

	bool is_cuda; /* the CUDA context is current, and .cuda and .stream are set */
	struct p2p_cuda_driver cuda;
	CUstream stream; /* used only by the baselines */

	json_t *report;
	json_t *results; /* in the report */
};

/* Call bench_close() even if this fails. */
int bench_open(struct bench *bench, const char *device_name);
void bench_close(struct bench *bench);

/* Opens the soft peer, and notes in the report that the soft peer was used. */
int bench_open_soft_peer(struct bench *bench, struct p2pdma_peer **peer);

/* A marker in a small buffer of its own. */
int open_marker(struct p2pdma_device *device, struct p2pdma_marker **marker);

/* Calls the driver with none of the library's code in between. */
#define call_cuda(bench, function, ...) \
	cuda_result(bench, #function, (bench)->cuda.function(__VA_ARGS__))

static inline int cuda_result(const struct bench *bench, const char *call, CUresult result)
{
	if (result)
		return p2p_cuda_report(&bench->cuda, NULL, call, result);
	return 0;
}

/* Waits for the baselines' stream, unless queueing the work gave the error @ret. */
static inline int synchronize(const struct bench *bench, int ret)
{
	if (ret)
		return ret;
	return call_cuda(bench, cuStreamSynchronize, bench->stream);
}

/* Waits for the library's queue, unless queueing the work gave the error @ret. */
static inline int finish(const struct bench *bench, int ret)
{
	if (ret)
		return ret;
	return p2pdma_queue_finish(bench->queue, P2PDMA_FOREVER);
}

static inline CUdeviceptr address_of(const struct p2pdma_buffer *buffer)
{
	return (uintptr_t)p2pdma_cuda_get_pointer(buffer);
}

/* Copies for setting up and checking. On CUDA they bypass the code that is being measured. */
int upload(struct bench *bench, struct p2pdma_buffer *buffer, uint64_t offset, const void *data,
	   size_t size);
int erase(struct bench *bench, struct p2pdma_buffer *buffer, uint64_t offset, uint64_t size);
int expect_in_buffer(struct bench *bench, struct p2pdma_buffer *buffer, uint64_t offset,
		     const void *expected, size_t size);

/* -EBADMSG unless the bytes are equal. */
int expect_bytes(const void *actual, const void *expected, size_t size);
int expect_number(const char *what, uint64_t actual, uint64_t expected);

/* The cases. Each adds its results under @name. */
int measure_write(struct bench *bench, const char *name);
int measure_read(struct bench *bench, const char *name);
int measure_window_write(struct bench *bench, const char *name);
int measure_window_read(struct bench *bench, const char *name);
int measure_pageable_write(struct bench *bench, const char *name);
int measure_pageable_read(struct bench *bench, const char *name);
int measure_wrapped_write(struct bench *bench, const char *name);
int measure_sparse(struct bench *bench, const char *name);
int measure_sparse_checked(struct bench *bench, const char *name);
int measure_check_growth(struct bench *bench, const char *name);
int measure_gather(struct bench *bench, const char *name);
int measure_marker(struct bench *bench, const char *name);
int measure_marker_resident(struct bench *bench, const char *name);
int measure_marker_fenced(struct bench *bench, const char *name);
int measure_ring(struct bench *bench, const char *name);
int measure_ring_batch(struct bench *bench, const char *name);
int measure_frame_default(struct bench *bench, const char *name);
int measure_frame_late(struct bench *bench, const char *name);
int measure_frame_spin(struct bench *bench, const char *name);
int measure_frame_graph(struct bench *bench, const char *name);
int measure_frame_resident(struct bench *bench, const char *name);
int measure_beside_wait(struct bench *bench, const char *name);
int measure_export(struct bench *bench, const char *name);
int measure_map_growth(struct bench *bench, const char *name);

#endif
