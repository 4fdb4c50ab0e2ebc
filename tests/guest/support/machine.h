/* SPDX-License-Identifier: MIT */
/* The guest's devices, and what an administrator can do to them. */
#ifndef TESTS_GUEST_MACHINE_H
#define TESTS_GUEST_MACHINE_H

#include <time.h>

#include "tests/support/check.h"

#define EDU	"0000:03:00.0"
#define IVSHMEM "0000:04:00.0"
#define NVME	"0000:05:00.0"
#define FAR_EDU "0000:06:00.0"

/* Polls. The limit is for a failure only, so it allows for a very busy host. */
#define await(condition)                                             \
	do {                                                         \
		time_t give_up = time(NULL) + PATIENCE_MS / 1000;    \
                                                                     \
		while (!(condition)) {                               \
			require(time(NULL) < give_up && #condition); \
			usleep(200);                                 \
		}                                                    \
	} while (0)

uint32_t read_register(struct p2pdma_bar *bar, uint64_t offset);

/* Writes @text to the file that @format names. 0 or a negative errno. */
int write_setting(const char *text, const char *format, ...) P2P_PRINTF(2, 3);

/* Takes a card from its driver, if it has one, and gives it to @driver, unless that is NULL. */
void bind_driver(const char *address, const char *driver);

/* A device whose buffers are dma-bufs in RAM: "host", or on a kernel without udmabuf, vgem's. */
struct p2pdma_device *open_dmabuf_device(struct p2pdma_context *context);

/* In the whole kernel. */
size_t count_dmabufs(void);

#endif
