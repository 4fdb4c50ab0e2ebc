// SPDX-License-Identifier: MIT
#include "backends/cuda/doze.h"

#include "core/buffer/marker.h"

/* A higher value can be reached by a marker that wraps, which a comparison of 64 bits misses. */
#define HIGHEST_VALUE (UINT32_C(1) << 31)

/* Guards every marker's .listeners and wake word. No other lock is taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/*
 * A ring's card marker has a page to itself. Processes can share it, so only an acquire may use its
 * wake word: one process at a time acquires.
 */
static bool owns_wake_word(const struct p2p_work *wait)
{
	return wait->marker->has_wake_word || wait->marker->buffer == wait->watch.frames;
}

/* Without a window, a wake would need a channel, and a doze may hold the last. */
bool p2p_cuda_can_wake(const struct p2p_work *wait)
{
	return owns_wake_word(wait) && atomic_load(&wait->marker->buffer->has_window);
}

bool p2p_cuda_can_doze(const struct p2p_cuda_gpu *gpu, const struct p2p_work *wait)
{
	return gpu->waits_on_64_bits && wait->value <= HIGHEST_VALUE;
}

static uint32_t *wake_word_of(const struct p2pdma_marker *marker)
{
	return (uint32_t *)(marker->buffer->window.address + marker->offset) + 1;
}

void p2p_cuda_listen_begin(struct p2pdma_marker *marker)
{
	pthread_mutex_lock(&lock);
	if (!marker->listeners++)
		p2p_word_store(wake_word_of(marker), 0);
	pthread_mutex_unlock(&lock);
}

void p2p_cuda_listen_end(struct p2pdma_marker *marker)
{
	pthread_mutex_lock(&lock);
	marker->listeners--;
	pthread_mutex_unlock(&lock);
}

void p2p_cuda_wake(struct p2pdma_marker *marker)
{
	pthread_mutex_lock(&lock);
	if (marker->listeners) {
		p2p_word_store(wake_word_of(marker), 1);
		/* The read makes the word land before any marker that is sent afterwards. */
		(void)*(volatile uint32_t *)wake_word_of(marker);
	}
	pthread_mutex_unlock(&lock);
}
