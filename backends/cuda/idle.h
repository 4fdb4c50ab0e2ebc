/* SPDX-License-Identifier: MIT */
/*
 * Pauses and seats, which keep a wait from blocking other work in its CUDA context. Any number of
 * device handles can share a context.
 */
#ifndef P2P_CUDA_IDLE_H
#define P2P_CUDA_IDLE_H

#include "backends/cuda/stream.h"

/* Long enough to see that an idle context is idle. */
#define P2P_CUDA_GLANCE_MS 1

/* Sets .shared. */
int p2p_cuda_join_context(struct p2p_cuda_gpu *gpu);

/*
 * True for the context's last device, which has to free .shared. Else .shared may go at any time.
 */
bool p2p_cuda_part_context(struct p2p_cuda_gpu *gpu);

void p2p_cuda_list_queue(struct p2p_cuda_queue *queue);
void p2p_cuda_unlist_queue(struct p2p_cuda_queue *queue);

/*
 * Waits for the context to be idle. After true, nothing runs or waits in the context until the
 * resume, and the device's lock is held. Needs the context current.
 */
bool p2p_cuda_pause(struct p2p_cuda_gpu *gpu, int timeout_ms);
void p2p_cuda_resume(struct p2p_cuda_gpu *gpu);

/* May @queue put a wait into its stream, without holding up other streams? */
bool p2p_cuda_take_seat(struct p2p_cuda_queue *queue);

/*
 * Has one of the caller's streams stood at the same wait for @for_ns, all of it after @since_ns?
 * Only calls of this function see a stream stand. The host takes over other waits that stand so.
 */
bool p2p_cuda_has_stood(struct p2p_cuda_gpu *gpu, uint64_t since_ns, uint64_t for_ns);

#endif
