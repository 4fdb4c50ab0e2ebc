/* SPDX-License-Identifier: MIT */
/* What the kernels of one thread do. It keeps to C, so that tests can run it on the CPU too. */
#ifndef P2P_CUDA_STEPS_CUH
#define P2P_CUDA_STEPS_CUH

#include "backends/cuda/board.h"

#define INLINE static __device__ __forceinline__
/* A frame's path runs on a cold instruction cache, so what is rare is laid out of its way. */
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* Polls of a marker between two looks at the host's order: about 80 us. */
#define SLICE 512
/* A brief wait begins no slice after this long. */
#define BRIEF_NS 350000

#ifdef __CUDACC__
#define ROLLED _Pragma("unroll 1")

INLINE uint64_t read_clock(void)
{
	uint64_t ns;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
	return ns;
}
#endif

#define BOARD(step) ((volatile struct p2p_board *)(step)->board)
#define GUARD(step) ((volatile struct p2p_guard *)(step)->guard)

INLINE bool is_doomed(uint64_t guard, uint64_t number)
{
	uint64_t doomed = ((volatile struct p2p_guard *)guard)->doomed;

	return doomed && number >= doomed;
}

/* The host must learn of the skip before it learns that the stream has got past the item. */
INLINE void doom(const struct p2p_kernel_step *step, uint64_t number)
{
	if (is_doomed(step->guard, number))
		return;
	GUARD(step)->doomed = number;
	BOARD(step)->doomed = number;
	__threadfence_system();
}

INLINE void pass(const struct p2p_kernel_step *step)
{
	if (!step->is_last)
		return;
	BOARD(step)->clock = read_clock();
	BOARD(step)->passed = (uint32_t)step->number;
}

INLINE void skip(const struct p2p_kernel_step *step)
{
	struct p2pdma_frame none = { step->place.number, 0, 0, P2PDMA_FRAME_NONE, 0 };

	GUARD(step)->halted = 1;
	if (step->frame)
		*(struct p2pdma_frame *)step->frame = none;
	pass(step);
}

/* False if the verdict halts the queue. */
INLINE bool give_verdict(const struct p2p_kernel_step *step, uint32_t status, uint32_t amount)
{
	uint32_t index = (uint32_t)(step->number % P2P_BOARD_VERDICTS);

	BOARD(step)->verdicts[index].status = status;
	BOARD(step)->verdicts[index].amount = amount;
	BOARD(step)->verdicts[index].number = step->number;
	__threadfence_system();
	if (status == P2PDMA_FRAME_GOOD || step->tolerated & 1u << status)
		return true;
	doom(step, step->number);
	GUARD(step)->halted = 1;
	return false;
}

INLINE void describe_frame(const struct p2p_kernel_step *step, uint32_t count)
{
	const volatile struct p2pdma_record *given = (const struct p2pdma_record *)step->record;
	struct p2pdma_record record = { 0, 0, 0, 0, 0, step->place.ready - 1 };
	struct p2pdma_frame frame;

	if (given) {
		/* The card wrote the record before the marker, so it is read after the marker. */
		__threadfence_system();
		record.sequence = given->sequence;
		record.time_ns = given->time_ns;
		record.length = given->length;
		record.lost = given->lost;
		record.status = given->status;
		record.count = given->count;
	}
	frame = p2pdma_frame_judge(&step->place, count, &record,
				   read_clock() + (uint64_t)step->clock_offset);
	*(struct p2pdma_frame *)step->frame = frame;
	if (RARELY(frame.status != P2PDMA_FRAME_GOOD || frame.lost))
		give_verdict(step, frame.status, frame.lost);
}

INLINE void obey_order(const struct p2p_kernel_step *step)
{
	uint64_t order = BOARD(step)->order;

	if (order)
		doom(step, order > step->number ? order : step->number);
}

/* The marker, and in the high half something other than 0 if there may be an order. */
INLINE uint64_t read_marker(const struct p2p_kernel_step *step)
{
	if (step->has_wake_word)
		return *(volatile uint64_t *)step->word;
	return (uint64_t)!step->is_met << 32 | *(volatile uint32_t *)step->word;
}

/* Polls on from what is in @seen. False, after a look at the order, if the marker is unmet. */
INLINE bool poll_a_slice(const struct p2p_kernel_step *step, uint64_t *seen)
{
	ROLLED
	for (int polls = 0; (int32_t)((uint32_t)*seen - step->value) < 0; polls++) {
		if (RARELY(polls == SLICE)) {
			/* The stream is in order, so all that came before this wait has ended. */
			BOARD(step)->passed = (uint32_t)(step->number - 1);
			BOARD(step)->waiting = (uint32_t)step->number;
			obey_order(step);
			return false;
		}
		*seen = read_marker(step);
	}
	return true;
}

/* False if the wait has to go on. */
INLINE bool wait_a_slice(const struct p2p_kernel_step *step)
{
	/* Read before the guard, so that the two loads overlap. */
	uint64_t seen = read_marker(step);
	bool is_ended = is_doomed(step->guard, step->number);
	bool is_unmet = !is_ended && !poll_a_slice(step, &seen);

	/* Nothing would end a wait that the host has seen met, should its marker go back. */
	if (RARELY(is_unmet && !step->is_met))
		return false;
	/* The marker may have come after a cancel. */
	if (RARELY(is_unmet || (!is_ended && seen >> 32))) {
		obey_order(step);
		is_ended = is_doomed(step->guard, step->number);
	}
	if (RARELY(is_ended)) {
		skip(step);
		return true;
	}
	if (step->frame)
		describe_frame(step, (uint32_t)seen);
	pass(step);
	return true;
}

/* Judges a released frame, if there is one, and then stores a word, if there is one. */
INLINE void signal_word(const struct p2p_kernel_step *step)
{
	bool goes_on = true;

	if (is_doomed(step->guard, step->number)) {
		skip(step);
		return;
	}
	if (step->count) {
		uint32_t count = *(volatile uint32_t *)step->count;
		bool has_come = step->is_met || (int32_t)(count - step->place.ready) >= 0;

		if (has_come && p2pdma_frame_is_lapped(&step->place, count))
			goes_on =
				give_verdict(step, P2PDMA_FRAME_OVERRUN, count - step->place.ready);
	}
	/* The earlier work's writes go before the word, and the word before the news of it. */
	__threadfence_system();
	if (goes_on && step->word) {
		*(volatile uint32_t *)step->word = step->value;
		__threadfence_system();
	}
	pass(step);
}

#endif
