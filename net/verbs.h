/* SPDX-License-Identifier: MIT */
/* libibverbs and libmlx5, loaded at run time, and what they tell about a device. */
#ifndef P2P_VERBS_H
#define P2P_VERBS_H

#include <infiniband/verbs.h>

#include "net/nic.h"

/* clang-format off */
#define P2P_VERBS(required, optional) \
	required(get_device_list)     \
	required(free_device_list)    \
	required(open_device)         \
	required(close_device)        \
	required(query_device)        \
	required(alloc_pd)            \
	required(dealloc_pd)          \
	required(create_cq)           \
	required(destroy_cq)          \
	required(create_qp)           \
	required(destroy_qp)          \
	required(reg_mr_iova2)        \
	required(dereg_mr)            \
	optional(reg_dmabuf_mr)
/* clang-format on */

struct p2p_verbs {
#define MEMBER(name) __typeof__(ibv_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
	P2P_VERBS(MEMBER, MEMBER)
#undef MEMBER
};

int p2p_verbs_load(struct p2p_verbs *verbs);

/* Does @pd take dma-bufs at all? If not: -EOPNOTSUPP, and a finding of @severity says why. */
int p2p_verbs_check_dmabuf(const struct p2p_verbs *verbs, struct ibv_pd *pd,
			   const struct p2p_nic *nic, enum p2pdma_severity severity);

/* The bytes that the process may pin; UINT64_MAX if nothing limits them. */
uint64_t p2p_locked_memory_limit(void);

/* Multi-packet receive. All zeros where the device has none. */
struct p2p_striding {
	uint32_t queue_pair_types; /* a bit for each enum ibv_qp_type */
	uint64_t min_stride_size;
	uint64_t max_stride_size;
	uint64_t min_strides;
	uint64_t max_strides;
};

int p2p_striding_read(struct ibv_context *device, struct p2p_striding *striding);

#endif
