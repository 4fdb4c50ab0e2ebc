/* SPDX-License-Identifier: MIT */
/* The way that packets take between two functions, by the rule of Linux's p2pdma.c. */
#ifndef P2P_ROUTE_H
#define P2P_ROUTE_H

#include "core/machine/machine.h"

/* Of bridges above a function. A tree that is deeper, or loops, is cut off there. */
#define P2P_MAX_DEPTH 32

struct p2p_route {
	enum p2pdma_path_route kind; /* after ACS */
	/* From the initiator up, then down to the target. A detour passes some hops twice. */
	const struct p2p_function *hops[2 * (P2P_MAX_DEPTH + 1)];
	size_t hop_count;
	size_t turn; /* the index of the first hop on the way down */

	bool shares_switch;    /* without ACS, the packets would turn below the root complex */
	bool redirected;       /* they do not, because of ACS */
	bool acs_hidden;       /* whether they do cannot be seen */
	enum p2p_fact trusted; /* Linux allows peer traffic between the two host bridges */
	const struct p2p_function *host_bridges[2]; /* the initiator's, the target's; or NULL */
	uint64_t bandwidth; /* bytes per second of the slowest link; 0 if unknown */
};

void p2p_route_find(const struct p2p_machine *machine, const struct p2p_function *initiator,
		    const struct p2p_function *target, struct p2p_route *route);

#endif
