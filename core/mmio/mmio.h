/* SPDX-License-Identifier: MIT */
/* Copies to and from device memory: any alignment and length, never a byte outside the range. */
#ifndef P2P_MMIO_H
#define P2P_MMIO_H

#include <stddef.h>

/* Ends with a write fence: the data is on its way, though it may not have landed. */
void p2p_mmio_write(void *device, const void *host, size_t size);

/* Sees whatever had reached the device before the call. */
void p2p_mmio_read(void *host, const void *device, size_t size);

#endif
