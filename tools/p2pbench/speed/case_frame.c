// SPDX-License-Identifier: MIT
/*
 * From a frame to the user's result at the host. The clock starts before the frame's first byte is
 * written, and stops when the kernel's answer is seen. What a pipeline queues ahead is not timed.
 */
#include <string.h>

#include "core/base/deadline.h"
#include "core/buffer/marker.h"
#include "tools/p2pbench/speed/camera.h"
#include "tools/p2pbench/speed/digest.h"
#include "tools/p2pbench/speed/race.h"

#define SLOTS	      4
#define MIN_GAP_NS    100000
#define LATE_GAP_NS   1000000 /* longer than a default wait spins */
#define GAP_RANGE_NS  200000
#define GAP_STEP_NS   123607 /* the golden section, which spreads the gaps evenly */
#define WORDS	      (DIGEST_BYTES / sizeof(uint32_t))
#define ANSWER_OFFSET (2 * DIGEST_BYTES) /* in the sink, behind the frame of through_host */

static const char graph_ptx[] =
#include "tools/p2pbench/speed/graph.ptx.inc"
	;

struct pipeline {
	struct bench *bench;
	struct camera camera;
	struct camera by_hand; /* only its memory is used */
	struct p2pdma_queue *queue;
	CUmodule modules[2];
	CUfunction digest, resident, advance, digest_held;
	CUgraphExec graph;

	_Alignas(64) uint32_t frame[WORDS];
	uint32_t sum;
	volatile uint64_t *answer;
	uint64_t min_gap_ns;
	uint64_t idle_ns;
};

static int launch(struct pipeline *job, CUfunction kernel, CUdeviceptr input)
{
	void *arguments[] = { &input, &job->answer };

	return call_cuda(job->bench, cuLaunchKernel, kernel, 1, 1, 1, DIGEST_THREADS, 1, 1, 0,
			 job->bench->stream, arguments, NULL);
}

/* Makes the next frame, whose first word is its number, and waits until it is due. */
static void await_gap(struct pipeline *job, uint64_t start)
{
	uint64_t gap = job->min_gap_ns + (uint64_t)++job->frame[0] * GAP_STEP_NS % GAP_RANGE_NS;

	job->sum++;
	do
		job->idle_ns = p2p_now_ns() - start;
	while (job->idle_ns < gap);
}

static int await_answer(struct pipeline *job)
{
	uint64_t answer;

	for (uint64_t polls = 0; (answer = *job->answer) >> 32 != job->frame[0]; polls++)
		if (polls > 10 * GIB)
			return p2p_fail(ETIMEDOUT, P2P_TIMED_OUT, NULL,
					"the kernel did not answer");
	return expect_number("the frame's sum", (uint32_t)answer, job->sum);
}

static uint64_t next_offset(const struct camera *camera)
{
	return p2pdma_ring_get_slot(camera->ring, camera->count % SLOTS)->offset;
}

static int send_frame(struct pipeline *job, struct camera *camera, uint64_t start)
{
	uint8_t *slot = camera->slots + next_offset(camera);

	await_gap(job, start);
	memcpy(slot, job->frame, DIGEST_BYTES);
	camera_count(camera, 1);
	return await_answer(job);
}

static int by_queue(void *data)
{
	struct pipeline *job = data;
	uint64_t start = p2p_now_ns();
	const struct p2pdma_slot *slot;
	int ret = p2pdma_ring_acquire(job->camera.ring, job->queue, TIMEOUT_MS, &slot);

	if (!ret)
		ret = launch(job, job->digest, address_of(slot->buffer) + slot->offset);
	if (!ret)
		ret = p2pdma_ring_release(job->camera.ring, job->queue);
	if (ret)
		return ret;
	return send_frame(job, &job->camera, start);
}

static int by_device_code(void *data)
{
	struct pipeline *job = data;

	return send_frame(job, &job->camera, p2p_now_ns());
}

static int by_stream_wait(void *data)
{
	struct pipeline *job = data;
	struct camera *camera = &job->by_hand;
	const struct p2pdma_marker *marker = p2pdma_ring_get_info(camera->ring)->card_marker;
	uint64_t start = p2p_now_ns();
	int ret = call_cuda(job->bench, cuStreamWaitValue32_v2, job->bench->stream,
			    address_of(marker->buffer) + marker->offset, camera->count + 1,
			    CU_STREAM_WAIT_VALUE_GEQ);

	if (!ret)
		ret = launch(job, job->digest,
			     address_of(p2pdma_ring_get_slot(camera->ring, 0)->buffer) +
				     next_offset(camera));
	if (ret)
		return ret;
	return send_frame(job, camera, start);
}

static int through_host(void *data)
{
	struct pipeline *job = data;
	int ret;

	await_gap(job, p2p_now_ns());
	memcpy(job->bench->sink, job->frame, DIGEST_BYTES);
	ret = launch(job, job->digest, (uintptr_t)job->bench->sink);
	if (ret)
		return ret;
	return await_answer(job);
}

static int finish_queue(void *data)
{
	struct pipeline *job = data;

	return p2pdma_queue_finish(job->queue, TIMEOUT_MS);
}

static int finish_stream(void *data)
{
	struct pipeline *job = data;

	return synchronize(job->bench, 0);
}

static int start_resident(void *data)
{
	struct pipeline *job = data;
	struct p2pdma_cuda_ring *ring;
	int ret = p2pdma_cuda_get_ring(job->camera.ring, &ring);

	if (ret)
		return ret;
	return launch(job, job->resident, (uintptr_t)ring);
}

static int add_kernel(struct bench *bench, CUgraph graph, CUfunction kernel, unsigned int threads,
		      void **arguments, CUgraphNode *last)
{
	CUgraphNode before = *last;
	CUgraphNodeParams node;

	memset(&node, 0, sizeof(node));
	node.type = CU_GRAPH_NODE_TYPE_KERNEL;
	node.kernel.func = kernel;
	node.kernel.gridDimX = node.kernel.gridDimY = node.kernel.gridDimZ = 1;
	node.kernel.blockDimY = node.kernel.blockDimZ = 1;
	node.kernel.blockDimX = threads;
	node.kernel.kernelParams = arguments;
	return call_cuda(bench, cuGraphAddNode_v2, last, graph, &before, NULL, before != NULL,
			 &node);
}

/* WHILE { release the last frame and wait for the next; digest it } */
static int build_loop(struct pipeline *job, CUgraph graph, struct p2pdma_cuda_ring *ring)
{
	struct bench *bench = job->bench;
	CUgraphNode node, last = NULL;
	CUgraphNodeParams loop;
	int ret;

	memset(&loop, 0, sizeof(loop));
	loop.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
	loop.conditional.type = CU_GRAPH_COND_TYPE_WHILE;
	loop.conditional.size = 1;
	loop.conditional.ctx = p2pdma_cuda_get_context(bench->device);
	ret = call_cuda(bench, cuGraphConditionalHandleCreate, &loop.conditional.handle, graph,
			loop.conditional.ctx, 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
	if (!ret)
		ret = call_cuda(bench, cuGraphAddNode_v2, &node, graph, NULL, NULL, 0, &loop);
	if (!ret)
		ret = add_kernel(bench, loop.conditional.phGraph_out[0], job->advance, 1,
				 (void *[]){ &ring, &loop.conditional.handle }, &last);
	if (!ret)
		ret = add_kernel(bench, loop.conditional.phGraph_out[0], job->digest_held,
				 DIGEST_THREADS, (void *[]){ &ring, &job->answer }, &last);
	if (ret)
		return ret;
	return call_cuda(bench, cuGraphInstantiateWithFlags, &job->graph, graph, 0);
}

static int start_graph(void *data)
{
	struct pipeline *job = data;
	struct p2pdma_cuda_ring *ring;
	CUgraph graph;
	int ret = p2pdma_cuda_get_ring(job->camera.ring, &ring);

	if (!ret)
		ret = call_cuda(job->bench, cuGraphCreate, &graph, 0);
	if (ret)
		return ret;
	ret = build_loop(job, graph, ring);
	job->bench->cuda.cuGraphDestroy(graph);
	if (ret)
		return ret;
	return call_cuda(job->bench, cuGraphLaunch, job->graph, job->bench->stream);
}

static int stop_device_code(void *data)
{
	struct pipeline *job = data;
	int ret;

	p2pdma_ring_cancel(job->camera.ring);
	ret = synchronize(job->bench, 0);
	if (job->graph)
		job->bench->cuda.cuGraphExecDestroy(job->graph);
	job->graph = NULL;
	if (ret)
		return ret;
	return camera_reset(&job->camera);
}

/* Each run has compared its own answer. */
static int check_none_lost(void *data)
{
	struct p2pdma_ring_counts counts = { sizeof(counts) };
	struct pipeline *job = data;
	int ret = p2pdma_ring_get_counts(job->camera.ring, &counts);

	if (ret)
		return ret;
	return expect_number("the count of dropped frames", counts.dropped, 0);
}

static int load_graph_kernels(struct pipeline *job)
{
	struct bench *bench = job->bench;
	int ret;

	if (!bench->cuda.cuGraphAddNode_v2 || !bench->cuda.cuGraphConditionalHandleCreate)
		return p2p_fail(EOPNOTSUPP, P2P_UNSUPPORTED, NULL,
				"graphs loop only with drivers for CUDA 12.4 and later");
	ret = call_cuda(bench, cuModuleLoadData, &job->modules[1], graph_ptx);
	if (!ret)
		ret = call_cuda(bench, cuModuleGetFunction, &job->advance, job->modules[1],
				"advance");
	if (ret)
		return ret;
	return call_cuda(bench, cuModuleGetFunction, &job->digest_held, job->modules[1],
			 "digest_held");
}

static int set_up(struct pipeline *job, uint64_t flags)
{
	struct bench *bench = job->bench;
	int ret = camera_open(bench, SLOTS, DIGEST_BYTES, flags, &job->camera);

	memcpy(job->frame + 1, bench->source, DIGEST_BYTES - sizeof(job->frame[0]));
	for (size_t i = 0; i < WORDS; i++)
		job->sum += job->frame[i];
	job->answer = (volatile uint64_t *)(bench->sink + ANSWER_OFFSET);
	*job->answer = 0;

	if (!ret)
		ret = camera_open(bench, SLOTS, DIGEST_BYTES, 0, &job->by_hand);
	if (!ret)
		ret = p2pdma_cuda_adopt_stream(bench->device, bench->stream, &job->queue);
	if (!ret)
		ret = load_kernels(bench, &job->modules[0]);
	if (!ret)
		ret = call_cuda(bench, cuModuleGetFunction, &job->digest, job->modules[0],
				"digest");
	if (ret)
		return ret;
	return call_cuda(bench, cuModuleGetFunction, &job->resident, job->modules[0],
			 "digest_resident");
}

static int measure(struct bench *bench, const char *name, uint64_t flags, uint64_t min_gap_ns,
		   struct contender library)
{
	struct pipeline job = { .bench = bench, .min_gap_ns = min_gap_ns };
	const struct race race = {
		.name = name,
		.bytes = DIGEST_BYTES,
		.contenders = {
			library,
			{ "through_host", through_host, .leave = finish_stream },
			{ "stream_wait", by_stream_wait, .leave = finish_stream },
		},
		.data = &job,
		.check = check_none_lost,
		.idle_ns = &job.idle_ns,
	};
	int ret = set_up(&job, flags);

	if (!ret && library.enter == start_graph)
		ret = load_graph_kernels(&job);
	if (!ret)
		ret = run_race(bench, &race);
	p2pdma_queue_close(job.queue);
	camera_close(&job.camera);
	camera_close(&job.by_hand);
	for (size_t i = 0; i < ARRAY_SIZE(job.modules) && job.modules[i]; i++)
		bench->cuda.cuModuleUnload(job.modules[i]);
	return ret;
}

int measure_frame_default(struct bench *bench, const char *name)
{
	return measure(bench, name, 0, MIN_GAP_NS,
		       (struct contender){ LIBRARY_NAME, by_queue, .leave = finish_queue });
}

int measure_frame_late(struct bench *bench, const char *name)
{
	return measure(bench, name, 0, LATE_GAP_NS,
		       (struct contender){ LIBRARY_NAME, by_queue, .leave = finish_queue });
}

int measure_frame_spin(struct bench *bench, const char *name)
{
	return measure(bench, name, P2PDMA_RING_SPIN, MIN_GAP_NS,
		       (struct contender){ LIBRARY_NAME, by_queue, .leave = finish_queue });
}

int measure_frame_graph(struct bench *bench, const char *name)
{
	return measure(
		bench, name, 0, MIN_GAP_NS,
		(struct contender){ LIBRARY_NAME, by_device_code, start_graph, stop_device_code });
}

int measure_frame_resident(struct bench *bench, const char *name)
{
	return measure(bench, name, 0, MIN_GAP_NS,
		       (struct contender){ LIBRARY_NAME, by_device_code, start_resident,
					   stop_device_code });
}
