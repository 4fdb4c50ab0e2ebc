/* SPDX-License-Identifier: MIT */
/* Config space, from sysfs or from a dump. */
#ifndef P2P_CONFIG_H
#define P2P_CONFIG_H

#include "core/machine/function.h"

struct p2p_config {
	/* False if any of the bytes lies past what can be read. Offsets are multiples of 4. */
	bool (*read)(void *source, unsigned int offset, void *data, size_t size);
	void *source;
};

/* A .read for a sysfs file; @source points at its descriptor. */
bool p2p_config_read_file(void *source, unsigned int offset, void *data, size_t size);

/*
 * Adds what config space says to @function, whose BARs hold the kernel's view if that is known.
 * It reads only the header and, with @deep, the registers that a rule needs: each read is a trip
 * to the device, and some devices dislike having their other registers read.
 */
void p2p_config_decode(const struct p2p_config *config, bool deep, struct p2p_function *function);

#endif
