/* SPDX-License-Identifier: MIT */
/*
 * A kernel that waits holds a multiprocessor, and the driver's own wait cannot be ended. But the
 * driver can wait on 64 bits, and the word after a marker is often the library's:
 *
 *	| marker | wake word |  >=  | value | 0 |
 *
 * That holds once the marker has come or the wake word is set. A stream "dozes" in such a wait
 * before it runs the waiting kernel. Only the kernel decides how the wait ends, so a stream that is
 * woken for another's sake just spins. That kernel reads both words at once too, and so learns at
 * no cost whether a cancel came before the marker.
 *
 * A graph's WHILE node could give way too, but with driver 580 it can lose the context (Xid 13)
 * when a round ends at once while other kernels fence their writes to host memory.
 */
#ifndef P2P_CUDA_DOZE_H
#define P2P_CUDA_DOZE_H

#include "backends/cuda/gpu.h"
#include "core/queue/work.h"

bool p2p_cuda_can_wake(const struct p2p_work *wait);
/* For a wait that can be woken. */
bool p2p_cuda_can_doze(const struct p2p_cuda_gpu *gpu, const struct p2p_work *wait);

/* These bracket the time in which a stream may hold a wait that relies on @marker's wake word. */
void p2p_cuda_listen_begin(struct p2pdma_marker *marker);
void p2p_cuda_listen_end(struct p2pdma_marker *marker);

/* Wakes every such wait, and all that begin before the last of those has ended. */
void p2p_cuda_wake(struct p2pdma_marker *marker);

#endif
