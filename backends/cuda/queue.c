// SPDX-License-Identifier: MIT
/* Queues as streams: opening, adopting and closing them, and what they refuse. */
#include "backends/cuda/queue.h"

#include <stdlib.h>

#include "backends/cuda/copy.h"
#include "backends/cuda/issue.h"
#include "backends/cuda/lanes.h"
#include "backends/cuda/memory.h"

static int check_stream(struct p2p_cuda_gpu *gpu, CUstream stream)
{
	CUcontext context = NULL;
	int error = p2p_cuda_call(gpu, cuStreamGetCtx, stream, &context);

	if (error || context == gpu->context)
		return error;
	p2p_report(ERROR, P2P_WRONG_DEVICE, gpu->name, "the stream is of another context");
	p2p_suggest("Make the device from the stream's context, with p2pdma_cuda_adopt_context().");
	return -EXDEV;
}

static void destroy_events(const struct p2p_cuda_queue *queue)
{
	if (queue->event)
		queue->gpu->cuda->cuEventDestroy_v2(queue->event);
	if (queue->tail)
		queue->gpu->cuda->cuEventDestroy_v2(queue->tail);
}

static int prepare(struct p2p_cuda_queue *queue)
{
	struct p2p_cuda_gpu *gpu = queue->gpu;
	unsigned int flags = CU_STREAM_NON_BLOCKING;
	int error = 0;

	if (queue->stream)
		error = check_stream(gpu, queue->stream);
	if (!error && queue->stream)
		error = p2p_cuda_call(gpu, cuStreamGetFlags, queue->stream, &flags);
	if (!error)
		error = p2p_cuda_lane_take(gpu, &queue->lane);
	if (error)
		return error;
	queue->public->follows_copies = !queue->stream || !(flags & CU_STREAM_NON_BLOCKING);
	if (!queue->stream)
		queue->stream = queue->lane->stream;
	error = p2p_cuda_call(gpu, cuEventCreate, &queue->event, CU_EVENT_DISABLE_TIMING);
	if (!error && queue->stream == CU_STREAM_PER_THREAD)
		error = p2p_cuda_call(gpu, cuEventCreate, &queue->tail, CU_EVENT_DISABLE_TIMING);
	if (error) {
		destroy_events(queue);
		p2p_cuda_lane_return(gpu, queue->lane);
	}
	return error;
}

/* Uses the lane's stream if @stream is NULL. */
static int start(struct p2pdma_queue *public, CUstream stream)
{
	struct p2p_cuda_queue *queue = malloc(sizeof(*queue));
	int error;

	if (!queue)
		return p2p_fail_memory();
	*queue = (struct p2p_cuda_queue){
		.public = public,
		.gpu = p2p_cuda_gpu_of(public->device),
		.stream = stream,
		.submission = PTHREAD_RWLOCK_INITIALIZER,
		.owner = pthread_self(),
	};
	error = p2p_cuda_within(queue->gpu, prepare(queue));
	if (error) {
		free(queue);
		return error;
	}
	public->exposed = stream;
	public->priv = queue;
	p2p_cuda_list_queue(queue);
	return 0;
}

static int queue_open(struct p2pdma_queue *queue)
{
	return start(queue, NULL);
}

static void queue_close(struct p2pdma_queue *public)
{
	struct p2p_cuda_queue *queue = public->priv;
	struct p2p_cuda_gpu *gpu = queue->gpu;

	p2p_cuda_unlist_queue(queue);
	p2p_cuda_holds_end(queue);
	if (queue->lane->board->doomed || queue->lane->board->order)
		queue->lane->guard_is_stale = true;
	p2p_cuda_lane_return(gpu, queue->lane);
	if (!p2p_cuda_enter(gpu)) {
		destroy_events(queue);
		p2p_cuda_release_retired(gpu, P2P_CUDA_GLANCE_MS);
		p2p_cuda_leave(gpu, 0);
	}
	free(queue);
}

static int check_thread(const struct p2p_cuda_queue *queue)
{
	if (p2p_cuda_can_name_stream(queue))
		return 0;
	p2p_report(ERROR, P2P_INVALID_ARGUMENT, queue->gpu->name,
		   "this queue is another thread's cudaStreamPerThread");
	p2p_suggest("Adopt it in the thread that queues the work.");
	return -EINVAL;
}

static int check_flush(const struct p2p_cuda_queue *queue, struct p2pdma_marker *marker)
{
	if (queue->gpu->flush != P2P_CUDA_FLUSH_BY_CPU || !queue->public->exposed ||
	    !p2p_marker_is_mapped(marker))
		return 0;
	if (atomic_load(&marker->buffer->has_window) &&
	    p2p_device_is_of(marker->buffer->device, "cuda"))
		return 0;
	/* A card that writes host memory needs no flush of the GPU. */
	if (marker->card && marker->buffer->device->info.cpu_queues)
		return 0;
	return p2p_fail(
		EOPNOTSUPP, P2P_FLUSH_NEEDED, queue->gpu->name,
		"a stream of this GPU can flush a card's writes only through a CPU window on "
		"the marker, and this one has none");
}

static bool needs_kernels(const struct p2pdma_queue *public, const struct p2p_work *work)
{
	if (p2p_work_is_copy(work))
		return !p2p_cuda_driver_copies(work);
	if (work->kind == P2P_WORK_WAIT)
		return public->exposed;
	return work->watch.count;
}

static int check_memory(const struct p2p_cuda_queue *queue, const struct p2p_work *work)
{
	const struct p2pdma_region *word = &work->shape.to;
	int error = p2p_cuda_refuse_capture(queue);

	if (error || work->kind == P2P_WORK_FENCE)
		return error;
	if (p2p_work_is_copy(work))
		return p2p_cuda_check_copy(work);
	return p2p_cuda_check_mapped(word->buffer, word->offset, sizeof(work->value),
				     work->kind == P2P_WORK_WAIT ? P2PDMA_ACCESS_READ :
								   P2PDMA_ACCESS_WRITE);
}

/* The driver does not order the library's streams behind the caller's copies, so this does. */
static int follow_copies(struct p2p_cuda_queue *queue, const struct p2p_work *work)
{
	struct p2p_cuda_follower follower = { queue->stream, queue->event, &queue->waits,
					      p2p_work_is_copy(work) };
	int result;

	if (work->kind == P2P_WORK_WAIT || queue->stream != queue->lane->stream)
		return 0;
	pthread_rwlock_wrlock(&queue->submission);
	result = p2p_cuda_settle_stream(queue->gpu, &follower);
	/* A copy ends only after the event, and until then it keeps the host back by itself. */
	if (result > 0 && !follower.stays_on_gpu)
		queue->follows_event = true;
	pthread_rwlock_unlock(&queue->submission);
	if (result < 0)
		return result;
	return 0;
}

static int check(struct p2pdma_queue *public, const struct p2p_work *work)
{
	struct p2p_cuda_queue *queue = public->priv;
	int error = check_thread(queue);

	/*
	 * The host polls an awaited marker. A poll without a window needs a free channel, so a
	 * window is opened now.
	 */
	if (!error && work->kind == P2P_WORK_WAIT) {
		p2p_buffer_try_window(work->marker->buffer);
		error = check_flush(queue, work->marker);
	}
	if (!error)
		error = p2p_cuda_enter(queue->gpu);
	if (error)
		return error;
	error = check_memory(queue, work);
	if (!error && needs_kernels(public, work))
		error = p2p_cuda_need_kernels(queue->gpu);
	if (!error)
		error = follow_copies(queue, work);
	return p2p_cuda_leave(queue->gpu, error);
}

static int await(struct p2p_cuda_queue *queue, int timeout_ms)
{
	if (timeout_ms && p2p_cuda_await_short_work(queue))
		return 0;
	return p2p_cuda_queue_await(queue, timeout_ms);
}

static int finish(struct p2pdma_queue *queue, int timeout_ms)
{
	return p2p_cuda_within(p2p_cuda_gpu_of(queue->device), await(queue->priv, timeout_ms));
}

static bool admit_wait(struct p2pdma_queue *queue)
{
	return p2p_cuda_take_seat(queue->priv);
}

static int expose(struct p2pdma_queue *queue)
{
	bool has_deferred;

	pthread_mutex_lock(&queue->lock);
	has_deferred = queue->cursor && !queue->exposed;
	pthread_mutex_unlock(&queue->lock);
	if (has_deferred) {
		int error = p2p_cuda_need_kernels(p2p_cuda_gpu_of(queue->device));

		if (error)
			return error;
	}
	return p2p_queue_expose(queue);
}

static int follow_context(struct p2p_cuda_queue *queue)
{
	struct p2p_cuda_gpu *gpu = queue->gpu;
	int error = p2p_cuda_refuse_capture(queue);

	if (!error && !gpu->cuda->cuCtxRecordEvent)
		return p2p_cuda_check(gpu, "cuCtxSynchronize", gpu->cuda->cuCtxSynchronize());
	if (!error)
		error = p2p_cuda_call(gpu, cuCtxRecordEvent, gpu->context, queue->event);
	if (error)
		return error;
	return p2p_cuda_call(gpu, cuStreamWaitEvent, queue->stream, queue->event, 0);
}

/*
 * This wait is not an item, so the host could overtake it. The queue is therefore exposed, which
 * sends all later items into the stream.
 */
static int wait_device(struct p2pdma_queue *public)
{
	struct p2p_cuda_queue *queue = public->priv;
	int error = check_thread(queue);

	if (!error)
		error = expose(public);
	if (!error)
		error = p2p_cuda_submit_begin(queue);
	if (error)
		return error;
	return p2p_cuda_submit_end(queue, follow_context(queue));
}

const struct p2p_queue_ops p2p_cuda_queue_ops = {
	.open = queue_open,
	.close = queue_close,
	.check_shape = p2p_cuda_check_shape,
	.check = check,
	.wait_device = wait_device,
	.issue = p2p_cuda_issue,
	.progress = p2p_cuda_progress,
	.finish = finish,
	.halt = p2p_cuda_halt,
	.resume = p2p_cuda_resume_queue,
	.admit_wait = admit_wait,
};

int p2pdma_cuda_adopt_stream(struct p2pdma_device *device, struct CUstream_st *stream,
			     struct p2pdma_queue **queue)
{
	struct p2pdma_queue *made;
	int error;

	if (!p2p_enter_new(queue, p2p_usable(device)))
		return p2p_fail_null();
	error = p2p_cuda_check_device(device);
	if (!error)
		error = p2p_queue_new(device, &made);
	if (error)
		return error;
	if (!stream)
		stream = CU_STREAM_LEGACY;
	return p2p_queue_finish_open(made, start(made, stream), queue);
}

struct CUstream_st *p2pdma_cuda_get_stream(const struct p2pdma_queue *queue)
{
	if (!queue || p2p_object_is_inherited(&queue->object) ||
	    !p2p_device_is_of(queue->device, "cuda") || expose((struct p2pdma_queue *)queue))
		return NULL;
	return ((const struct p2p_cuda_queue *)queue->priv)->stream;
}

int p2pdma_cuda_get_halt_pointer(struct p2pdma_queue *public, const uint32_t **pointer)
{
	struct p2p_cuda_queue *queue;
	int error;

	if (!p2p_enter_new(pointer, p2p_usable(public)))
		return p2p_fail_null();
	queue = public->priv;
	error = p2p_cuda_check_device(public->device);
	if (!error)
		error = check_thread(queue);
	if (!error)
		error = p2p_cuda_need_kernels(queue->gpu);
	if (!error)
		error = expose(public);
	if (!error)
		error = p2p_cuda_freshen_guard(queue);
	if (!error)
		*pointer = (const uint32_t *)(uintptr_t)(queue->lane->guard +
							 offsetof(struct p2p_guard, halted));
	return error;
}
