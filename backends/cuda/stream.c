// SPDX-License-Identifier: MIT
#include "backends/cuda/stream.h"

bool p2p_cuda_can_name_stream(const struct p2p_cuda_queue *queue)
{
	return !queue->tail || pthread_equal(queue->owner, pthread_self());
}

uint32_t p2p_cuda_current_wait(const struct p2p_cuda_queue *queue)
{
	const struct p2p_board *board = queue->lane->board;
	uint32_t wait = __atomic_load_n(&board->waiting, __ATOMIC_RELAXED);

	if (!atomic_load(&queue->waits) ||
	    wait != __atomic_load_n(&board->passed, __ATOMIC_RELAXED) + 1)
		return 0;
	return wait;
}

int p2p_cuda_submit_begin(struct p2p_cuda_queue *queue)
{
	int error = p2p_cuda_enter(queue->gpu);

	if (!error)
		pthread_rwlock_wrlock(&queue->submission);
	return error;
}

int p2p_cuda_submit_end(struct p2p_cuda_queue *queue, int result)
{
	/* The result is ignored: the work is already queued, and only a lost context fails here. */
	if (queue->tail)
		queue->gpu->cuda->cuEventRecord(queue->tail, queue->stream);
	pthread_rwlock_unlock(&queue->submission);
	return p2p_cuda_leave(queue->gpu, result);
}

static bool is_captured(const struct p2p_cuda_queue *queue)
{
	CUstreamCaptureStatus status = 0;
	CUresult result;

	if (!queue->public->exposed || !p2p_cuda_can_name_stream(queue))
		return false;
	result = queue->gpu->cuda->cuStreamIsCapturing(queue->stream, &status);
	return status || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

int p2p_cuda_refuse_capture(const struct p2p_cuda_queue *queue)
{
	if (!is_captured(queue))
		return 0;
	p2p_report(ERROR, P2P_UNSUPPORTED, queue->gpu->name,
		   "the queue's stream is being captured, and a graph would replay this one frame");
	p2p_suggest(
		"Capture only your own kernels, and launch the graph between the acquire and the "
		"release; or take frames in device code, as in <p2pdma/cuda_device.h>.");
	return -EOPNOTSUPP;
}

static void raise_to(_Atomic uint64_t *mark, uint64_t number)
{
	uint64_t before = atomic_load(mark);

	while (before < number && !atomic_compare_exchange_weak(mark, &before, number))
		continue;
}

/* An error of a stream ends its context, so after one nothing that was issued runs any more. */
static CUresult note_answer(struct p2p_cuda_queue *queue, uint64_t issued, CUresult result)
{
	if (!result)
		raise_to(&queue->ended, issued);
	else if (result != CUDA_ERROR_NOT_READY)
		raise_to(&queue->failed, issued);
	return result;
}

CUresult p2p_cuda_queue_poll(struct p2p_cuda_queue *queue)
{
	const struct p2p_cuda_driver *cuda = queue->gpu->cuda;
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	CUresult result = CUDA_ERROR_NOT_READY;

	if (pthread_rwlock_tryrdlock(&queue->submission))
		return result;
	/*
	 * Unless the capture mode is relaxed, a query ends a capture that any thread has under way.
	 */
	cuda->cuThreadExchangeStreamCaptureMode(&mode);
	if (!p2p_cuda_can_name_stream(queue))
		result = cuda->cuEventQuery(queue->tail);
	else if (!is_captured(queue))
		result = cuda->cuStreamQuery(queue->stream);
	cuda->cuThreadExchangeStreamCaptureMode(&mode);
	note_answer(queue, queue->issued, result);
	if (!result)
		queue->follows_event = false;
	pthread_rwlock_unlock(&queue->submission);
	return result;
}

/* A finish can outlast many frames, and sleeps from one to the next. */
static bool pause_at_wait(struct p2p_cuda_queue *queue, const struct p2p_deadline *deadline,
			  uint32_t *last_wait)
{
	uint32_t wait = p2p_cuda_current_wait(queue);

	if (wait && *last_wait && wait != *last_wait)
		p2p_pace_note(&queue->finishes);
	if (wait)
		*last_wait = wait;
	return p2p_pace_pause(&queue->finishes, 0, deadline);
}

int p2p_cuda_queue_await(struct p2p_cuda_queue *queue, int timeout_ms)
{
	struct p2p_deadline deadline = p2p_deadline_after(timeout_ms);
	bool waits = atomic_load(&queue->waits);
	uint64_t issued = queue->issued;
	int error = p2p_cuda_refuse_capture(queue);
	uint32_t last_wait = 0;
	CUresult result;

	if (error)
		return error;
	/*
	 * The driver's wait spins. That is quickest for a copy but wasteful for a marker, which is
	 * polled.
	 */
	if (timeout_ms < 0 && !waits && !queue->follows_event && p2p_cuda_can_name_stream(queue)) {
		result = queue->gpu->cuda->cuStreamSynchronize(queue->stream);
		if (result)
			return p2p_cuda_check(queue->gpu, "cuStreamSynchronize",
					      note_answer(queue, issued, result));
	}
	while ((result = p2p_cuda_queue_poll(queue)) == CUDA_ERROR_NOT_READY) {
		bool in_time;

		if (waits)
			in_time = pause_at_wait(queue, &deadline, &last_wait);
		else
			in_time = p2p_deadline_pause(&deadline);
		if (!in_time)
			return -ETIMEDOUT;
	}
	if (waits)
		p2p_pace_note(&queue->finishes);
	return p2p_cuda_check(queue->gpu, "cuStreamQuery", result);
}
