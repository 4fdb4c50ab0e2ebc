// SPDX-License-Identifier: MIT
/*
 * The driver's own wait cannot be ended, and its copies and stores cannot be skipped. So a wait
 * ends in a kernel, and every item behind a wait that may yet be ended is one: such an item is
 * "guarded". Other items take the driver's cheaper calls.
 */
#include "backends/cuda/issue.h"

#include "backends/cuda/copy.h"
#include "backends/cuda/doze.h"
#include "backends/cuda/kernels.h"
#include "backends/cuda/lanes.h"
#include "backends/cuda/memory.h"

/*
 * A stream holds about a thousand operations and then blocks its caller, so guarded items are
 * limited.
 */
#define MAX_GUARDED 384
/* Releases have a higher limit, so that a caller who has been refused can still give slots back. */
#define MAX_RELEASES 480
/* Plain items do not record their own end, so one store after this many records it for them all. */
#define CHECKPOINT_EVERY 8
/* Beyond this, what the driver's own wait costs no longer matters. */
#define SHORT_WORK_NS 200000

/* An item's .notes. */
enum {
	STAMPED_NS,
	WAITS_AS,
	IS_BROKEN
};

/* How an item waits on the GPU. */
enum {
	NO_WAIT,
	SPINNING,
	LISTENING, /* spinning, with the wake word */
	DOZING
};

static uint64_t load(const uint64_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static CUdeviceptr address_of(const struct p2p_cuda_queue *queue, struct p2pdma_buffer *buffer,
			      uint64_t offset)
{
	if (!buffer)
		return 0;
	return p2p_cuda_address(queue->public->device, buffer) + offset;
}

static struct p2p_kernel_step step_of(const struct p2p_cuda_queue *queue,
				      const struct p2p_work *work)
{
	const struct p2p_watch *watch = &work->watch;
	struct p2p_kernel_step step = {
		.board = queue->lane->board_address,
		.guard = queue->lane->guard,
		.number = work->number,
		.value = work->value,
		.is_last = true,
		.record = address_of(queue, watch->records, watch->record_offset),
		.frame = address_of(queue, watch->frames, watch->frame_offset),
		.clock_offset = queue->gpu->shared->clock_offset,
		.place = watch->place,
		.tolerated = watch->tolerated,
		.has_wake_word = work->notes[WAITS_AS] >= LISTENING,
		.is_met = work->met || watch->has_come,
	};

	if (work->kind != P2P_WORK_FENCE)
		step.word = address_of(queue, work->shape.to.buffer, work->shape.to.offset);
	if (p2p_work_releases(work))
		step.count = address_of(queue, watch->count->buffer, watch->count->offset);
	return step;
}

static int launch(struct p2p_cuda_queue *queue, enum p2p_cuda_kernel kernel,
		  struct p2p_kernel_step *step)
{
	return p2p_cuda_launch_step(queue->gpu, queue->stream, kernel, step);
}

/* The driver puts a system-wide fence before the store. */
static CUresult store(struct p2p_cuda_queue *queue, CUdeviceptr address, uint32_t value)
{
	return queue->gpu->cuda->cuStreamWriteValue32_v2(queue->stream, address, value,
							 CU_STREAM_WRITE_VALUE_DEFAULT);
}

/* A part of the item is in the stream for good, so the item fails by halting the queue. */
static int break_item(struct p2p_cuda_queue *queue, struct p2p_work *work)
{
	CUdeviceptr frame = address_of(queue, work->watch.frames, work->watch.frame_offset);

	/* No kernel of ours will tell the caller's. If these fail too, so will its launches. */
	store(queue, queue->lane->guard + offsetof(struct p2p_guard, halted), 1);
	if (frame)
		store(queue, frame + offsetof(struct p2pdma_frame, status), P2PDMA_FRAME_NONE);
	work->notes[IS_BROKEN] = true;
	pthread_mutex_lock(&queue->public->lock);
	p2p_backlog_halt(queue->public, work->number, -EIO);
	p2p_diagnosis_append(&queue->public->findings, p2p_thread_diagnosis());
	pthread_mutex_unlock(&queue->public->lock);
	return 0;
}

static int launch_wait(struct p2p_cuda_queue *queue, struct p2p_work *work,
		       struct p2p_kernel_step *step)
{
	int error;

	if (work->notes[WAITS_AS] != DOZING)
		return launch(queue, P2P_CUDA_WAIT, step);
	error = launch(queue, P2P_CUDA_WAIT_BRIEFLY, step);
	if (error)
		return error;
	/* If the doze is refused, the kernel behind it spins instead. */
	queue->gpu->cuda->cuStreamWaitValue64_v2(queue->stream, step->word, step->value,
						 CU_STREAM_WAIT_VALUE_GEQ);
	if (launch(queue, P2P_CUDA_WAIT, step))
		return break_item(queue, work);
	return 0;
}

/* A read over PCIe returns only after the writes that were ahead of it have landed. */
static void read_back(void *word)
{
	(void)*(volatile const uint32_t *)word;
}

static int flush_in_stream(struct p2p_cuda_queue *queue, const struct p2pdma_marker *marker)
{
	struct p2p_cuda_gpu *gpu = queue->gpu;

	/* A wait that is always met carries the driver's flush. */
	if (gpu->flush == P2P_CUDA_FLUSH_IN_STREAM)
		return p2p_cuda_call(gpu, cuStreamWaitValue32_v2, queue->stream,
				     queue->lane->board_address +
					     offsetof(struct p2p_board, unused),
				     0, CU_STREAM_WAIT_VALUE_GEQ | CU_STREAM_WAIT_VALUE_FLUSH);
	/* A host function must not call the driver, which rules out the driver's own flush. */
	return p2p_cuda_call(gpu, cuLaunchHostFunc, queue->stream, read_back,
			     marker->buffer->window.address + marker->offset);
}

static bool needs_flush(const struct p2p_cuda_gpu *gpu, const struct p2pdma_marker *marker)
{
	if (gpu->flush == P2P_CUDA_FLUSH_BY_CPU)
		return atomic_load(&marker->buffer->has_window) &&
		       p2p_device_is_of(marker->buffer->device, "cuda");
	return gpu->flush == P2P_CUDA_FLUSH_IN_STREAM;
}

/* Before Hopper the flush has to come between the marker and the look at the frame's record. */
static int issue_flushing_wait(struct p2p_cuda_queue *queue, struct p2p_work *work,
			       struct p2p_kernel_step *step)
{
	struct p2p_kernel_step bare = *step;
	int error;

	bare.frame = 0;
	bare.is_last = false;
	error = launch_wait(queue, work, &bare);
	if (error || work->notes[IS_BROKEN])
		return error;
	if (flush_in_stream(queue, work->marker) || launch(queue, P2P_CUDA_WAIT, step))
		return break_item(queue, work);
	return 0;
}

static int issue_wait(struct p2p_cuda_queue *queue, struct p2p_work *work)
{
	struct p2p_kernel_step step = step_of(queue, work);
	int error = 0;

	if (!work->met && queue->stream != queue->lane->stream)
		error = p2p_cuda_hold_begin(queue->gpu, queue->stream, work->marker, work->value,
					    queue, &queue->lane->board->doomed);
	if (!error && work->met)
		error = p2p_cuda_flush(queue->public->device);
	if (error)
		return error;
	if (!work->met && needs_flush(queue->gpu, work->marker))
		return issue_flushing_wait(queue, work, &step);
	return launch_wait(queue, work, &step);
}

/* Any halt that concerns this item is in .doomed by now: the waiting kernel ahead has copied it. */
static void ring_doorbell(void *data)
{
	const struct p2p_work *work = data;
	const struct p2p_board *board = work->handles[0];
	const struct p2pdma_region *word = &work->shape.to;
	uint64_t doomed = load(&board->doomed);

	if (!doomed || work->number < doomed)
		p2p_word_store((uint32_t *)(word->buffer->window.address + word->offset),
			       work->value);
}

/* A failed checkpoint is no error: the item is retired once the stream is seen idle. */
static void checkpoint(struct p2p_cuda_queue *queue, uint64_t number)
{
	if (!store(queue, queue->lane->board_address + offsetof(struct p2p_board, passed),
		   (uint32_t)number))
		queue->last_checkpoint = number;
}

static bool has_passed(const struct p2p_board *board, uint64_t number)
{
	return p2p_reached(__atomic_load_n(&board->passed, __ATOMIC_ACQUIRE), (uint32_t)number);
}

static int issue_plain(struct p2p_cuda_queue *queue, struct p2p_work *work, bool guarded)
{
	const struct p2pdma_region *word = &work->shape.to;

	if (p2p_work_is_copy(work)) {
		int error = p2p_cuda_issue_copy(queue, work, guarded);

		if (error && work->extent_count > P2P_KERNEL_PIECES)
			return break_item(queue, work);
		return error;
	}
	if (work->kind == P2P_WORK_FENCE)
		return 0;
	work->handles[0] = queue->lane->board;
	if (p2p_cuda_is_cpu_doorbell(work))
		return p2p_cuda_call(queue->gpu, cuLaunchHostFunc, queue->stream, ring_doorbell,
				     work);
	return p2p_cuda_check(
		queue->gpu, "cuStreamWriteValue32",
		store(queue, address_of(queue, word->buffer, word->offset), work->value));
}

static bool is_step(const struct p2p_work *work, bool guarded)
{
	if (work->kind == P2P_WORK_WAIT || p2p_work_releases(work))
		return true;
	return guarded && !p2p_work_is_copy(work) && work->kind != P2P_WORK_FENCE &&
	       !p2p_cuda_is_cpu_doorbell(work);
}

static int put_in_stream(struct p2p_cuda_queue *queue, struct p2p_work *work, bool guarded)
{
	struct p2p_kernel_step step;
	int error;

	if (!is_step(work, guarded)) {
		error = issue_plain(queue, work, guarded);
		if (!error && (work->receipt || work->kind == P2P_WORK_FENCE ||
			       work->number - queue->last_checkpoint >= CHECKPOINT_EVERY))
			checkpoint(queue, work->number);
		return error;
	}

	work->notes[STAMPED_NS] = p2p_now_ns();
	if (work->kind == P2P_WORK_WAIT) {
		error = issue_wait(queue, work);
	} else {
		step = step_of(queue, work);
		error = launch(queue, P2P_CUDA_SIGNAL, &step);
	}
	if (!error)
		queue->last_checkpoint = work->number;
	if (!error && (work->kind == P2P_WORK_WAIT || p2p_work_releases(work)))
		queue->last_halting = work->number;
	return error;
}

static int clear_guard(struct p2p_cuda_queue *queue)
{
	struct p2p_kernel_step step = { queue->lane->board_address, queue->lane->guard };
	int error;

	if (!queue->lane->guard_is_stale || !atomic_load(&queue->gpu->shared->has_kernels))
		return 0;
	error = launch(queue, P2P_CUDA_CLEAR, &step);
	queue->lane->guard_is_stale = error;
	return error;
}

int p2p_cuda_freshen_guard(struct p2p_cuda_queue *queue)
{
	int error = p2p_cuda_submit_begin(queue);

	if (error)
		return error;
	error = p2p_cuda_refuse_capture(queue);
	if (!error)
		error = clear_guard(queue);
	return p2p_cuda_submit_end(queue, error);
}

/*
 * After a recall the same numbers are issued again, and the host can take any number of items
 * between two of the GPU's. So an empty stream's board is set to just before the next item.
 */
static void catch_up(struct p2p_cuda_queue *queue, uint64_t number)
{
	struct p2p_board *board = queue->lane->board;

	if (!queue->board_is_stale && queue->retired != queue->issued)
		return;
	if (queue->board_is_stale) {
		__atomic_store_n(&board->doomed, 0, __ATOMIC_RELEASE);
		queue->last_halting = 0;
		queue->failed = 0;
	}
	__atomic_store_n(&board->passed, (uint32_t)(number - 1), __ATOMIC_RELEASE);
	queue->issued = queue->retired = queue->ended = queue->last_checkpoint = number - 1;
	queue->board_is_stale = false;
}

static bool is_guarded(const struct p2p_cuda_queue *queue)
{
	const struct p2p_board *board = queue->lane->board;

	return queue->retired < queue->last_halting || load(&board->order) || load(&board->doomed);
}

/* A wait takes three operations of the stream, or five with a flush, so it counts for more. */
static uint64_t count_pending(const struct p2p_cuda_queue *queue, const struct p2p_work *next)
{
	uint64_t extra = atomic_load(&queue->waits);

	if (queue->gpu->flush != P2P_CUDA_FLUSH_NEEDLESS)
		extra *= 2;
	return next->number - queue->retired + extra;
}

static int submit(struct p2p_cuda_queue *queue, struct p2p_work *work)
{
	bool is_release = work->watch.ring && work->kind != P2P_WORK_WAIT;
	uint64_t most = is_release ? MAX_RELEASES : MAX_GUARDED;
	int error = p2p_cuda_submit_begin(queue);
	bool guarded;

	if (error)
		return error;
	catch_up(queue, work->number);
	guarded = is_guarded(queue);
	if ((guarded || is_step(work, false)) && count_pending(queue, work) > most)
		return p2p_cuda_submit_end(queue, P2P_LATER);
	if (guarded || is_step(work, false))
		error = clear_guard(queue);
	if (!error)
		error = put_in_stream(queue, work,
				      guarded && atomic_load(&queue->gpu->shared->has_kernels));
	if (!error)
		queue->issued = work->number;
	return p2p_cuda_submit_end(queue, error);
}

/* Asking the driver about a stream takes over a microsecond, so the board is polled instead. */
bool p2p_cuda_await_short_work(struct p2p_cuda_queue *queue)
{
	uint64_t number, end_ns;
	bool will_tell;

	if (pthread_rwlock_trywrlock(&queue->submission))
		return false;
	number = queue->issued;
	will_tell = !queue->public->exposed && !queue->follows_event && !queue->board_is_stale &&
		    queue->retired != number && !is_guarded(queue);
	if (will_tell && queue->last_checkpoint != number)
		checkpoint(queue, number);
	pthread_rwlock_unlock(&queue->submission);

	end_ns = p2p_now_ns() + SHORT_WORK_NS;
	while (will_tell && p2p_now_ns() < end_ns) {
		if (has_passed(queue->lane->board, number))
			return true;
		p2p_cpu_relax();
	}
	return false;
}

/*
 * Spinning holds a multiprocessor, so a wait spins only on request, or if its stream must wait. A
 * wait is counted before it is in the stream, so that no thread settles behind it unawares.
 */
static void begin_wait(struct p2p_cuda_queue *queue, struct p2p_work *work)
{
	bool can_wake = p2p_cuda_can_wake(work);

	if (!work->spin && can_wake && p2p_cuda_can_doze(queue->gpu, work))
		work->notes[WAITS_AS] = DOZING;
	else if (work->spin || queue->public->exposed)
		work->notes[WAITS_AS] = can_wake ? LISTENING : SPINNING;
	if (work->notes[WAITS_AS] >= LISTENING)
		p2p_cuda_listen_begin(work->marker);
	if (work->notes[WAITS_AS] != NO_WAIT && !atomic_fetch_add(&queue->waits, 1))
		atomic_fetch_add(&queue->gpu->shared->waiting_queues, 1);
}

static void end_wait(struct p2p_cuda_queue *queue, struct p2p_work *work)
{
	if (work->notes[WAITS_AS] != NO_WAIT && atomic_fetch_sub(&queue->waits, 1) == 1)
		atomic_fetch_sub(&queue->gpu->shared->waiting_queues, 1);
	if (work->notes[WAITS_AS] >= LISTENING)
		p2p_cuda_listen_end(work->marker);
	work->notes[WAITS_AS] = NO_WAIT;
}

static int submit_unmet_wait(struct p2p_cuda_queue *queue, struct p2p_work *work)
{
	struct p2p_cuda_gpu *gpu = queue->gpu;
	int answer = P2P_LATER;
	bool seated;

	if (pthread_rwlock_tryrdlock(&gpu->shared->no_new_waits))
		return P2P_LATER;
	seated = p2p_cuda_take_seat(queue);
	if (seated || queue->public->exposed)
		begin_wait(queue, work);
	if (work->notes[WAITS_AS] != NO_WAIT)
		answer = submit(queue, work);
	if (answer != P2P_ISSUED)
		end_wait(queue, work);
	queue->seat_until_ns = 0;
	pthread_rwlock_unlock(&gpu->shared->no_new_waits);
	if (!seated && answer == P2P_ISSUED)
		p2p_report(WARNING, P2P_TOO_MANY_WAITS, gpu->name,
			   "%u streams wait now, so work in other streams can stall behind them",
			   atomic_load(&gpu->shared->waiting_queues));
	return answer;
}

/*
 * With nothing ahead of it, a store is quicker by the CPU. But a marker in a card has to take the
 * GPU's path, or it could overtake the data that the GPU wrote there.
 */
static bool is_for_host(const struct p2p_cuda_queue *queue, const struct p2p_work *work)
{
	const struct p2pdma_buffer *buffer = work->shape.to.buffer;

	if (!work->arrived || p2p_work_is_copy(work) || work->kind == P2P_WORK_WAIT)
		return false;
	/*
	 * The stream may be waiting for a copy of the caller's, which the host must not overtake.
	 */
	if (queue->follows_event)
		return false;
	if (work->kind == P2P_WORK_FENCE || p2p_cuda_is_cpu_doorbell(work))
		return true;
	return !buffer->import.bar && atomic_load(&buffer->has_window);
}

int p2p_cuda_issue(struct p2pdma_queue *public, struct p2p_work *work)
{
	struct p2p_cuda_queue *queue = public->priv;

	if (is_for_host(queue, work))
		return P2P_ON_HOST;
	if (p2p_cuda_is_cpu_doorbell(work) && !public->exposed && !work->arrived)
		return P2P_LATER;
	if (work->kind == P2P_WORK_WAIT && !atomic_load(&queue->gpu->shared->has_kernels))
		return P2P_LATER;
	if (work->kind != P2P_WORK_WAIT || work->met)
		return submit(queue, work);
	/* Behind a wait, the flush's host function would hold up those of every other stream. */
	if (!public->exposed && queue->gpu->flush == P2P_CUDA_FLUSH_BY_CPU)
		return P2P_LATER;
	return submit_unmet_wait(queue, work);
}

/* A kernel read the GPU's clock between @issued_ns and now, which bounds the clocks' offset. */
static void follow_clock(struct p2p_cuda_queue *queue, uint64_t issued_ns)
{
	uint64_t clock = load(&queue->lane->board->clock);
	int64_t least = (int64_t)(issued_ns - clock), most = (int64_t)(p2p_now_ns() - clock);
	int64_t offset = queue->gpu->shared->clock_offset;

	if (offset < least)
		queue->gpu->shared->clock_offset = least;
	else if (offset > most)
		queue->gpu->shared->clock_offset = most;
}

static enum p2p_work_state read_board(struct p2p_cuda_queue *queue, struct p2p_work *work)
{
	const struct p2p_board *board = queue->lane->board;
	size_t index = work->number % P2P_BOARD_VERDICTS;
	uint64_t doomed;

	if (work->number > queue->ended && !has_passed(board, work->number)) {
		if (work->number <= queue->failed)
			return P2P_WORK_FAILED;
		return P2P_WORK_ISSUED;
	}
	if (work->notes[IS_BROKEN])
		return P2P_WORK_FAILED;
	if (load(&board->verdicts[index].number) == work->number)
		work->verdict = (struct p2p_verdict){ board->verdicts[index].status,
						      board->verdicts[index].amount };
	doomed = load(&board->doomed);
	if (doomed && work->number >= doomed)
		return P2P_WORK_SKIPPED;
	if (work->watch.frames)
		follow_clock(queue, work->notes[STAMPED_NS]);
	return P2P_WORK_PASSED;
}

enum p2p_work_state p2p_cuda_progress(struct p2pdma_queue *public, struct p2p_work *work)
{
	struct p2p_cuda_queue *queue = public->priv;
	enum p2p_work_state state = read_board(queue, work);

	if (state == P2P_WORK_ISSUED) {
		work->arrived = __atomic_load_n(&queue->lane->board->waiting, __ATOMIC_RELAXED) ==
				(uint32_t)work->number;
		return state;
	}
	queue->retired = work->number;
	end_wait(queue, work);
	return state;
}

/*
 * Only a kernel reads the order, so every wait in the stream is woken. A doze that begins later
 * follows a kernel that reads it.
 */
static void wake_waits(struct p2pdma_queue *queue)
{
	struct p2pdma_marker *woken = NULL;
	const struct p2p_work *work;

	TAILQ_FOREACH(work, &queue->pending, link) {
		if (work->state == P2P_WORK_DEFERRED)
			break;
		if (work->kind != P2P_WORK_WAIT || work->marker == woken)
			continue;
		woken = work->marker;
		p2p_cuda_wake(woken);
	}
}

bool p2p_cuda_halt(struct p2pdma_queue *public, uint64_t number)
{
	struct p2p_board *board = ((struct p2p_cuda_queue *)public->priv)->lane->board;
	uint64_t order = load(&board->order), doomed = load(&board->doomed);

	if (!order || number < order)
		__atomic_store_n(&board->order, number, __ATOMIC_SEQ_CST);
	wake_waits(public);
	return doomed && (doomed <= number || has_passed(board, doomed - 1));
}

/*
 * After a recall core still reads the board, so only the order is cleared here. The next item
 * clears the rest.
 */
void p2p_cuda_resume_queue(struct p2pdma_queue *public)
{
	struct p2p_cuda_queue *queue = public->priv;
	struct p2pdma_diagnosis suspended = p2p_diagnosis_suspend();

	__atomic_store_n(&queue->lane->board->order, 0, __ATOMIC_SEQ_CST);
	queue->board_is_stale = queue->lane->guard_is_stale = true;
	p2p_cuda_holds_end(queue);
	/* The caller's next kernels read the guard too, so an exposed stream clears it at once. */
	if (public->exposed && p2p_cuda_can_name_stream(queue))
		p2p_cuda_freshen_guard(queue);
	p2p_diagnosis_resume(&suspended, NULL);
}
