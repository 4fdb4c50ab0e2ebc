// SPDX-License-Identifier: MIT
/* Waiting for the caller's "synchronous" copies; settling.h gives the reason. */
#include <stdlib.h>

#include "backends/cuda/idle.h"
#include "core/base/deadline.h"

/* Work that no wait of the library can be holding up gets this many times the device's patience. */
#define LONG_PATIENCE 30

/*
 * A wait of the library in a default stream, or in a stream that the legacy default stream follows.
 */
struct hold {
	struct p2p_cuda_gpu *gpu;
	const void *queue;
	CUstream stream;
	pthread_t thread;
	CUevent arrival; /* recorded in the stream just before the wait */
	struct p2pdma_marker *marker;
	uint32_t value;
	const uint64_t *halted;
	TAILQ_ENTRY(hold) link;
};

/* A thread's default streams did not get past .event in time: a resident kernel, most likely. */
struct stall {
	struct p2p_cuda_gpu *gpu;
	pthread_t thread;
	CUevent event;
	LIST_ENTRY(stall) link;
};

enum progress {
	NOT_HELD,
	BEFORE_A_HOLD, /* the work ahead of an unmet wait still runs */
	AT_A_HOLD,     /* all that can land has landed */
};

/* Any number of device handles can share a context's default streams, so this state is global. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, stall) stalls;
static TAILQ_HEAD(hold_list, hold) holds = TAILQ_HEAD_INITIALIZER(holds);

static void count_once(atomic_uint *count, atomic_bool *counted)
{
	if (atomic_load(counted))
		return;
	/* Counted first, so that a thread which sees the flag sees the count too. */
	atomic_fetch_add(count, 1);
	if (atomic_exchange(counted, true))
		atomic_fetch_sub(count, 1);
}

static void uncount(atomic_uint *count, atomic_bool *counted)
{
	if (atomic_exchange(counted, false))
		atomic_fetch_sub(count, 1);
}

int p2p_cuda_settling_reserve(struct p2p_cuda_gpu *gpu)
{
	struct p2p_cuda_settling *settling = &gpu->settling;

	for (; settling->seat_count < ARRAY_SIZE(settling->seats); settling->seat_count++) {
		CUstream *placeholder = &settling->seats[settling->seat_count].placeholder;
		int error = p2p_cuda_call(gpu, cuStreamCreate, placeholder, CU_STREAM_NON_BLOCKING);

		if (error)
			return error;
	}
	return 0;
}

/* Needs the lock. */
static void forget_stall(struct stall *stall)
{
	LIST_REMOVE(stall, link);
	stall->gpu->cuda->cuEventDestroy_v2(stall->event);
	free(stall);
}

void p2p_cuda_settling_stop(struct p2p_cuda_gpu *gpu)
{
	uncount(&gpu->shared->kernels_may_wait, &gpu->settling.kernels_may_wait);
	pthread_mutex_lock(&lock);
	for (struct stall *stall = LIST_FIRST(&stalls), *next; stall; stall = next) {
		next = LIST_NEXT(stall, link);
		if (stall->gpu == gpu)
			forget_stall(stall);
	}
	pthread_mutex_unlock(&lock);
	if (p2p_cuda_enter(gpu))
		return;
	for (size_t i = 0; i < gpu->settling.seat_count; i++)
		if (gpu->settling.seats[i].placeholder)
			gpu->cuda->cuStreamDestroy_v2(gpu->settling.seats[i].placeholder);
	p2p_cuda_leave(gpu, 0);
}

void p2p_cuda_expose(struct p2p_cuda_gpu *gpu, atomic_bool *exposed)
{
	count_once(&gpu->shared->exposed, exposed);
}

void p2p_cuda_conceal(struct p2p_cuda_gpu *gpu, atomic_bool *exposed)
{
	uncount(&gpu->shared->exposed, exposed);
}

void p2p_cuda_let_kernels_wait(struct p2p_cuda_gpu *gpu)
{
	count_once(&gpu->shared->kernels_may_wait, &gpu->settling.kernels_may_wait);
}

static int record(struct p2p_cuda_gpu *gpu, CUstream stream, CUevent *event)
{
	int error = p2p_cuda_call(gpu, cuEventCreate, event, CU_EVENT_DISABLE_TIMING);

	if (error)
		return error;
	error = p2p_cuda_call(gpu, cuEventRecord, *event, stream);
	if (error)
		gpu->cuda->cuEventDestroy_v2(*event);
	return error;
}

static bool is_pending(const struct p2p_cuda_gpu *gpu, CUevent event)
{
	return gpu->cuda->cuEventQuery(event) == CUDA_ERROR_NOT_READY;
}

/* A marker that cannot be read counts as unmet, since the other guess could hang. */
static bool is_met(const struct hold *hold)
{
	struct p2pdma_diagnosis before;
	int met;

	if (__atomic_load_n(hold->halted, __ATOMIC_ACQUIRE))
		return true;
	before = p2p_diagnosis_suspend();
	met = p2p_marker_poll(hold->marker, hold->value);
	p2p_diagnosis_resume(&before, NULL);
	return met > 0;
}

/* Frees @queue's holds: all of them, or those before the first that is unmet. */
static void drop_holds(const void *queue, bool all)
{
	struct hold_list dropped = TAILQ_HEAD_INITIALIZER(dropped);
	struct hold *hold, *next;

	pthread_mutex_lock(&lock);
	for (hold = TAILQ_FIRST(&holds); hold; hold = next) {
		next = TAILQ_NEXT(hold, link);
		if (hold->queue != queue)
			continue;
		if (!all && !is_met(hold))
			break;
		TAILQ_REMOVE(&holds, hold, link);
		TAILQ_INSERT_TAIL(&dropped, hold, link);
	}
	pthread_mutex_unlock(&lock);

	/* Closing a marker may close its device, so the holds are freed outside the lock. */
	for (hold = TAILQ_FIRST(&dropped); hold; hold = next) {
		next = TAILQ_NEXT(hold, link);
		hold->gpu->cuda->cuEventDestroy_v2(hold->arrival);
		p2p_object_put(hold->marker->holder);
		free(hold);
	}
}

int p2p_cuda_hold_begin(struct p2p_cuda_gpu *gpu, CUstream stream, struct p2pdma_marker *marker,
			uint32_t value, const void *queue, const uint64_t *halted)
{
	unsigned int flags = 0;
	struct hold *hold;
	int error = p2p_cuda_call(gpu, cuStreamGetFlags, stream, &flags);

	if (error || flags & CU_STREAM_NON_BLOCKING)
		return error;
	drop_holds(queue, false);
	hold = malloc(sizeof(*hold));
	if (!hold)
		return p2p_fail_memory();
	*hold = (struct hold){ gpu,
			       queue,
			       stream,
			       pthread_self(),
			       .marker = marker,
			       .value = value,
			       .halted = halted };
	error = record(gpu, stream, &hold->arrival);
	if (error) {
		free(hold);
		return error;
	}
	p2p_object_get(marker->holder);
	pthread_mutex_lock(&lock);
	TAILQ_INSERT_TAIL(&holds, hold, link);
	pthread_mutex_unlock(&lock);
	return 0;
}

void p2p_cuda_holds_end(const void *queue)
{
	drop_holds(queue, true);
}

static bool is_capturing(const struct p2p_cuda_gpu *gpu, CUstream stream)
{
	CUstreamCaptureStatus status = 0;

	/* The legacy stream answers with an error while a stream that it follows is captured. */
	return gpu->cuda->cuStreamIsCapturing(stream, &status) || status;
}

static bool is_idle(const struct p2p_cuda_gpu *gpu, CUstream stream)
{
	return !is_capturing(gpu, stream) && !gpu->cuda->cuStreamQuery(stream);
}

/* Call before any use of the per-thread stream, with the lock held. False if no seat was left. */
static bool take_seat(struct p2p_cuda_gpu *gpu)
{
	for (size_t i = 0; i < gpu->settling.seat_count; i++) {
		struct p2p_cuda_seat *seat = &gpu->settling.seats[i];

		if (seat->placeholder) {
			gpu->cuda->cuStreamDestroy_v2(seat->placeholder);
			*seat = (struct p2p_cuda_seat){ .thread = pthread_self() };
		}
		if (pthread_equal(seat->thread, pthread_self()))
			return true;
	}
	return false;
}

static bool find_seat(struct p2p_cuda_gpu *gpu)
{
	bool seated;

	pthread_mutex_lock(&lock);
	seated = take_seat(gpu);
	pthread_mutex_unlock(&lock);
	return seated;
}

static bool is_own_stream_captured(struct p2p_cuda_gpu *gpu)
{
	find_seat(gpu);
	return is_capturing(gpu, CU_STREAM_PER_THREAD);
}

/*
 * Every hold stops the legacy stream, but this thread's own stream can still have a copy running.
 */
static bool holds_this_thread(const struct hold *hold)
{
	if (hold->stream == CU_STREAM_LEGACY)
		return true;
	if (hold->stream == CU_STREAM_PER_THREAD && pthread_equal(hold->thread, pthread_self()))
		return true;
	take_seat(hold->gpu);
	return is_idle(hold->gpu, CU_STREAM_PER_THREAD);
}

static enum progress find_progress(const struct p2p_cuda_gpu *gpu)
{
	enum progress progress = NOT_HELD;
	const struct hold *hold;

	pthread_mutex_lock(&lock);
	TAILQ_FOREACH(hold, &holds, link) {
		if (hold->gpu->context != gpu->context || is_met(hold))
			continue;
		progress = BEFORE_A_HOLD;
		if (!is_pending(gpu, hold->arrival) && holds_this_thread(hold)) {
			progress = AT_A_HOLD;
			break;
		}
	}
	pthread_mutex_unlock(&lock);
	return progress;
}

static bool kernels_may_wait(const struct p2p_cuda_gpu *gpu)
{
	return atomic_load(&gpu->shared->kernels_may_wait);
}

/* The caller can tie a default stream to any wait with an event, or wait in a kernel. */
static unsigned int count_waiters(const struct p2p_cuda_gpu *gpu)
{
	return atomic_load(&gpu->shared->waiting_queues) + kernels_may_wait(gpu);
}

/* Call at every poll. Waits that keep being met do not depend on the call that is settling. */
static bool may_await_this_call(struct p2p_cuda_gpu *gpu, const struct p2p_deadline *deadline)
{
	uint64_t patience_ns = (uint64_t)gpu->patience_ms * 1000000;

	if (p2p_cuda_has_stood(gpu, deadline->start_ns, patience_ns))
		return true;
	return p2p_now_ns() - deadline->start_ns >= patience_ns && kernels_may_wait(gpu);
}

static bool is_still_stalled(const struct p2p_cuda_gpu *gpu)
{
	bool stalled = false;

	pthread_mutex_lock(&lock);
	for (struct stall *stall = LIST_FIRST(&stalls), *next; stall; stall = next) {
		next = LIST_NEXT(stall, link);
		if (stall->gpu->context != gpu->context)
			continue;
		if (is_pending(gpu, stall->event))
			stalled |= pthread_equal(stall->thread, pthread_self());
		else
			forget_stall(stall);
	}
	pthread_mutex_unlock(&lock);
	return stalled;
}

/* Takes ownership of @event. */
static void remember_stall(struct p2p_cuda_gpu *gpu, CUevent event)
{
	struct stall *stall = malloc(sizeof(*stall));

	if (!stall) {
		gpu->cuda->cuEventDestroy_v2(event);
		return;
	}
	*stall = (struct stall){ gpu, pthread_self(), event };
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&stalls, stall, link);
	pthread_mutex_unlock(&lock);
}

static int go_ahead(const struct p2p_cuda_gpu *gpu)
{
	p2p_report(
		WARNING, P2P_DEFAULT_STREAM_BUSY, gpu->name,
		"the default stream stood still for %d ms and may be waiting for this very call, "
		"which went ahead of the work in it",
		gpu->patience_ms);
	return 0;
}

static int give_up(const struct p2p_cuda_gpu *gpu)
{
	return p2p_fail(EBUSY, P2P_DEFAULT_STREAM_BUSY, gpu->name,
			"work in the default stream, which may hold a copy into a buffer, did not "
			"end within %d ms",
			gpu->patience_ms * LONG_PATIENCE);
}

/*
 * An event in the per-thread stream follows only that stream's work and the legacy stream's. An
 * event in the legacy stream would tie all of the caller's blocking streams together, so none is
 * recorded there.
 */
static int await_default_streams(struct p2p_cuda_gpu *gpu, const struct p2p_deadline *deadline)
{
	CUresult result;
	CUevent event;
	int error;

	if (is_own_stream_captured(gpu))
		return 0;
	if (count_waiters(gpu) && is_still_stalled(gpu))
		return go_ahead(gpu);
	error = record(gpu, CU_STREAM_PER_THREAD, &event);
	if (error)
		return error;
	while ((result = gpu->cuda->cuEventQuery(event)) == CUDA_ERROR_NOT_READY &&
	       p2p_deadline_pause(deadline)) {
		/* Another thread can have queued a wait just ahead of the event. */
		if (find_progress(gpu) == AT_A_HOLD) {
			result = CUDA_SUCCESS;
			break;
		}
		if (may_await_this_call(gpu, deadline)) {
			remember_stall(gpu, event);
			return go_ahead(gpu);
		}
	}
	gpu->cuda->cuEventDestroy_v2(event);
	if (result == CUDA_ERROR_NOT_READY)
		return give_up(gpu);
	return p2p_cuda_check(gpu, "cuEventQuery", result);
}

static int settle(struct p2p_cuda_gpu *gpu)
{
	struct p2p_deadline deadline = p2p_deadline_after(gpu->patience_ms * LONG_PATIENCE);
	enum progress progress;

	/* A query blocks while another thread waits for room in the stream, so holds come first. */
	while ((progress = find_progress(gpu)) == BEFORE_A_HOLD) {
		if (may_await_this_call(gpu, &deadline))
			return go_ahead(gpu);
		if (!p2p_deadline_pause(&deadline))
			return give_up(gpu);
	}
	/* The legacy stream counts as idle only when every blocking stream is. */
	if (progress == AT_A_HOLD || is_idle(gpu, CU_STREAM_LEGACY))
		return 0;
	return await_default_streams(gpu, &deadline);
}

int p2p_cuda_settle(struct p2pdma_device *device)
{
	struct p2p_cuda_gpu *gpu = p2p_cuda_gpu_of(device);
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	int error;

	if (!atomic_load_explicit(&gpu->shared->exposed, memory_order_relaxed))
		return 0;
	error = p2p_cuda_enter(gpu);
	if (error)
		return error;
	/*
	 * Unless the capture mode is relaxed, a query ends a capture that any thread has under way.
	 */
	gpu->cuda->cuThreadExchangeStreamCaptureMode(&mode);
	error = settle(gpu);
	gpu->cuda->cuThreadExchangeStreamCaptureMode(&mode);
	return p2p_cuda_leave(gpu, error);
}

/* The follower's own waits can end meanwhile, so they are read last. */
static bool others_wait(const struct p2p_cuda_gpu *gpu, const struct p2p_cuda_follower *follower)
{
	unsigned int waiters = count_waiters(gpu);

	return waiters > (atomic_load(follower->waits) != 0);
}

/* Another waiter may depend on the new work. Only a host wait can time out, so the host waits. */
static int follow(struct p2p_cuda_gpu *gpu, const struct p2p_cuda_follower *follower)
{
	/* An event takes a third of the time of asking whether it is needed. */
	bool asks = !follower->stays_on_gpu || atomic_load(follower->waits);
	int error;

	if (others_wait(gpu, follower))
		return settle(gpu);
	if ((asks || !find_seat(gpu)) && is_idle(gpu, CU_STREAM_LEGACY))
		return 0;
	if (is_own_stream_captured(gpu))
		return 0;
	error = p2p_cuda_call(gpu, cuEventRecord, follower->event, CU_STREAM_PER_THREAD);
	/* Another thread can have queued a wait just ahead of the event. */
	if (!error && others_wait(gpu, follower))
		return settle(gpu);
	if (!error)
		error = p2p_cuda_call(gpu, cuStreamWaitEvent, follower->stream, follower->event, 0);
	if (error)
		return error;
	return 1;
}

int p2p_cuda_settle_stream(struct p2p_cuda_gpu *gpu, const struct p2p_cuda_follower *follower)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	int result;

	if (!atomic_load_explicit(&gpu->shared->exposed, memory_order_relaxed) ||
	    is_capturing(gpu, follower->stream))
		return 0;
	gpu->cuda->cuThreadExchangeStreamCaptureMode(&mode);
	result = follow(gpu, follower);
	gpu->cuda->cuThreadExchangeStreamCaptureMode(&mode);
	return result;
}
