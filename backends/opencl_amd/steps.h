/* SPDX-License-Identifier: MIT */
/*
 * The work on one command queue. A step is a command of the GPU's, or something that DirectGMA
 * cannot do and a thread does in its place, while a user event holds the queue at that point.
 */
#ifndef P2P_AMD_STEPS_H
#define P2P_AMD_STEPS_H

#include "backends/opencl_amd/marker.h"

enum p2p_amd_step_kind {
	P2P_AMD_GPU_WORK,
	P2P_AMD_GPU_WAIT, /* cannot be cancelled */
	P2P_AMD_HOST_WAIT,
	P2P_AMD_HOST_SIGNAL,
	P2P_AMD_HOST_DOORBELL,
	P2P_AMD_HOST_FENCE, /* nothing, once every engine of the GPU has ended the earlier work */
};

struct p2p_amd_errand {
	enum p2p_amd_step_kind kind;
	struct p2pdma_marker *marker;
	uint32_t *doorbell;
	uint32_t value;
};

struct p2p_amd_step;
STAILQ_HEAD(p2p_amd_step_list, p2p_amd_step);

struct p2p_amd_steps {
	struct p2pdma_device *device;
	const struct p2p_opencl *cl;
	cl_command_queue queue;
	atomic_bool shared; /* the caller has the command queue, and may add work of their own */

	pthread_mutex_t lock;
	struct p2p_amd_step_list pending;
	size_t pending_count;
	struct p2p_amd_step_list errands; /* the pending steps that the thread has yet to serve */
	struct p2p_amd_step_list spare;
	bool unflushed;
	int error; /* the first, kept for the next finish */
	struct p2pdma_diagnosis findings;

	pthread_t thread;
	pthread_cond_t wake;
	bool has_thread;
	bool stopping;
};

void p2p_amd_steps_init(struct p2p_amd_steps *steps, struct p2pdma_device *device,
			cl_command_queue queue);

/* None is pending. */
void p2p_amd_steps_release(struct p2p_amd_steps *steps);

/*
 * Bracket one clEnqueue call, which stores its event at @event. After a successful begin, the end
 * must follow with the call's name and status.
 */
int p2p_amd_step_begin(struct p2p_amd_steps *steps, enum p2p_amd_step_kind kind, cl_event **event);
int p2p_amd_step_end(struct p2p_amd_steps *steps, const char *call, cl_int status);

int p2p_amd_steps_add_errand(struct p2p_amd_steps *steps, const struct p2p_amd_errand *errand);

/* As queue_finish() and queue_cancel() of struct p2p_backend_ops. */
int p2p_amd_steps_finish(struct p2p_amd_steps *steps, int timeout_ms);
bool p2p_amd_steps_cancel(struct p2p_amd_steps *steps);

#endif
