/* SPDX-License-Identifier: MIT */
/*
 * A double of libibverbs and libmlx5, after rdma-core's providers and Linux 6.12. It makes queue
 * pairs and regions, and sends nothing. With P2PDMA_VERBS_DOUBLE set in the environment, it starts
 * with the devices "double_mlx5" and "double_rxe".
 */
#ifndef TESTS_DOUBLES_VERBS_H
#define TESTS_DOUBLES_VERBS_H

#include <infiniband/verbs.h>
#include <stdbool.h>

struct verbs_double {
	const char *name;
	bool rxe;	      /* else mlx5 */
	bool old_kernel;      /* before 5.12 */
	bool no_odp;	      /* without CONFIG_INFINIBAND_ON_DEMAND_PAGING */
	bool no_striding;     /* as on an InfiniBand port */
	bool limit_is_enomem; /* as the kernel's mlx5 refuses a depth; rdma-core gives EINVAL */
	int exporter_error;   /* of the attach or map */
	uint64_t memory;      /* for queues; 0 for plenty */
};

/* Makes this the only device, and opens a protection domain on it. */
struct ibv_pd *verbs_double_open(const struct verbs_double *device);
void verbs_double_close(struct ibv_pd *pd);

/* A remote write. False if the region does not allow it. */
bool verbs_double_write(struct ibv_mr *region, uint64_t address, const void *data, size_t size);

/* For a struct fault_source. */
void verbs_double_arm(unsigned long nth);
const char *verbs_double_struck(void);
size_t verbs_double_held(void);

#endif
