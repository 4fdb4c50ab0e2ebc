// SPDX-License-Identifier: MIT
/*
 * Loading or unloading a module, and freeing or unregistering host memory, wait until all work in
 * the context has ended. Behind a wait that only the caller would release, such a call deadlocks.
 * Some of these calls keep other threads out of the driver meanwhile, so a helper thread would not
 * do. They are therefore made only in a pause, when the context is idle, and are put off if no
 * pause comes.
 *
 * A waiting stream also holds up whatever shares its hardware channel. So only a few queues have a
 * seat, which lets them wait on the GPU. The host waits for the other queues.
 */
#include "backends/cuda/idle.h"

#include <stdlib.h>

/* How long a seat stays reserved for a queue that has not issued its wait yet. */
#define RESERVED_NS 10000000

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, p2p_cuda_shared) contexts;

static struct p2p_cuda_shared *add_context(CUcontext context)
{
	struct p2p_cuda_shared *shared = malloc(sizeof(*shared));

	if (!shared)
		return NULL;
	*shared = (struct p2p_cuda_shared){
		.context = context,
		.no_new_waits = PTHREAD_RWLOCK_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.lanes_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	LIST_INSERT_HEAD(&contexts, shared, link);
	return shared;
}

int p2p_cuda_join_context(struct p2p_cuda_gpu *gpu)
{
	struct p2p_cuda_shared *shared;

	pthread_mutex_lock(&contexts_lock);
	LIST_FOREACH(shared, &contexts, link)
		if (shared->context == gpu->context)
			break;
	if (!shared)
		shared = add_context(gpu->context);
	if (shared)
		shared->devices++;
	pthread_mutex_unlock(&contexts_lock);
	gpu->shared = shared;
	if (!shared)
		return p2p_fail_memory();
	return 0;
}

bool p2p_cuda_part_context(struct p2p_cuda_gpu *gpu)
{
	bool last;

	pthread_mutex_lock(&contexts_lock);
	last = !--gpu->shared->devices;
	if (last)
		LIST_REMOVE(gpu->shared, link);
	pthread_mutex_unlock(&contexts_lock);
	return last;
}

void p2p_cuda_list_queue(struct p2p_cuda_queue *queue)
{
	pthread_mutex_lock(&queue->gpu->shared->lock);
	LIST_INSERT_HEAD(&queue->gpu->shared->queues, queue, link);
	pthread_mutex_unlock(&queue->gpu->shared->lock);
}

void p2p_cuda_unlist_queue(struct p2p_cuda_queue *queue)
{
	pthread_mutex_lock(&queue->gpu->shared->lock);
	LIST_REMOVE(queue, link);
	pthread_mutex_unlock(&queue->gpu->shared->lock);
}

/*
 * With @verify, a wait whose marker has come does not count. Verifying costs a trip over the bus.
 */
static unsigned int count_others_seated(const struct p2p_cuda_queue *asking, bool verify)
{
	const struct p2p_cuda_queue *queue;
	uint64_t now = p2p_now_ns();
	unsigned int count = 0;

	LIST_FOREACH(queue, &asking->gpu->shared->queues, link) {
		if (queue == asking)
			continue;
		if (now < queue->seat_until_ns)
			count++;
		else if (atomic_load(&queue->waits))
			count += !verify || p2p_queue_is_waiting(queue->public);
	}
	return count;
}

/* Needs the shared lock. The host can take over the waits of every queue that is not exposed. */
static void recall_waits(struct p2p_cuda_shared *shared)
{
	struct p2p_cuda_queue *queue;

	LIST_FOREACH(queue, &shared->queues, link)
		if (atomic_load(&queue->waits))
			p2p_queue_recall(queue->public);
}

bool p2p_cuda_take_seat(struct p2p_cuda_queue *queue)
{
	struct p2p_cuda_shared *shared = queue->gpu->shared;
	unsigned int seats = (unsigned int)p2p_max(queue->gpu->crowd, 2) - 1;
	bool seated;

	/*
	 * The driver runs host functions in turn, so one behind an unmet wait would stop all
	 * others.
	 */
	if (queue->gpu->flush == P2P_CUDA_FLUSH_BY_CPU)
		seats = 1;
	pthread_mutex_lock(&shared->lock);
	seated = count_others_seated(queue, false) < seats ||
		 count_others_seated(queue, true) < seats;
	if (seated)
		queue->seat_until_ns = p2p_now_ns() + RESERVED_NS;
	else if (queue->public->exposed)
		recall_waits(shared);
	pthread_mutex_unlock(&shared->lock);
	return seated;
}

/* Needs the shared lock. Gives @now if the stream is not at a wait. */
static uint64_t stands_since(struct p2p_cuda_queue *queue, uint64_t now)
{
	uint32_t wait = p2p_cuda_current_wait(queue);

	if (!wait)
		return now;
	if (queue->stands_at != wait)
		queue->stands_since_ns = now;
	queue->stands_at = wait;
	return queue->stands_since_ns;
}

bool p2p_cuda_has_stood(struct p2p_cuda_gpu *gpu, uint64_t since_ns, uint64_t for_ns)
{
	uint64_t now = p2p_now_ns();
	struct p2p_cuda_queue *queue;
	bool has = false;

	pthread_mutex_lock(&gpu->shared->lock);
	LIST_FOREACH(queue, &gpu->shared->queues, link) {
		uint64_t began_ns = stands_since(queue, now);

		if (p2p_max(began_ns, since_ns) + for_ns <= now)
			has |= !p2p_queue_recall(queue->public);
	}
	pthread_mutex_unlock(&gpu->shared->lock);
	return has;
}

/* An error counts as idle here: a lost context runs nothing. */
static bool queues_ran_dry(struct p2p_cuda_shared *shared, const struct p2p_deadline *deadline)
{
	struct p2p_cuda_queue *queue;

	do {
		pthread_mutex_lock(&shared->lock);
		recall_waits(shared);
		LIST_FOREACH(queue, &shared->queues, link)
			if (p2p_cuda_queue_poll(queue) == CUDA_ERROR_NOT_READY)
				break;
		pthread_mutex_unlock(&shared->lock);
	} while (queue && p2p_deadline_pause(deadline));
	return !queue;
}

static bool recorded_work_ended(struct p2p_cuda_gpu *gpu, const struct p2p_deadline *deadline)
{
	while (gpu->cuda->cuEventQuery(gpu->all_work) == CUDA_ERROR_NOT_READY)
		if (!p2p_deadline_pause(deadline))
			return false;
	return true;
}

/* Also sees the caller's own streams, except with drivers before CUDA 12.5, which cannot. */
static bool context_ran_dry(struct p2p_cuda_gpu *gpu, const struct p2p_deadline *deadline)
{
	if (!gpu->cuda->cuCtxRecordEvent)
		return true;
	/*
	 * The previous record must have ended first, so that records never pile up behind a wait.
	 */
	if (!recorded_work_ended(gpu, deadline))
		return false;
	return gpu->cuda->cuCtxRecordEvent(gpu->context, gpu->all_work) ||
	       recorded_work_ended(gpu, deadline);
}

bool p2p_cuda_pause(struct p2p_cuda_gpu *gpu, int timeout_ms)
{
	struct p2p_deadline deadline = p2p_deadline_after(timeout_ms);

	while (pthread_rwlock_trywrlock(&gpu->shared->no_new_waits))
		if (!p2p_deadline_pause(&deadline))
			return false;
	if (queues_ran_dry(gpu->shared, &deadline) && context_ran_dry(gpu, &deadline)) {
		pthread_mutex_lock(&gpu->lock);
		return true;
	}
	pthread_rwlock_unlock(&gpu->shared->no_new_waits);
	return false;
}

void p2p_cuda_resume(struct p2p_cuda_gpu *gpu)
{
	pthread_mutex_unlock(&gpu->lock);
	pthread_rwlock_unlock(&gpu->shared->no_new_waits);
}
