/* SPDX-License-Identifier: MIT */
/* The way that packets take between two functions, by the rule of Linux's p2pdma.c. */
#ifndef P2P_ROUTE_H
#define P2P_ROUTE_H

#include "core/machine/machine.h"

struct p2p_route {
	enum p2pdma_path_route kind; /* after ACS and the IOMMU */
	/* From the initiator up, then down to the target. A detour passes some hops twice. */
	const struct p2p_function *hops[2 * (P2P_MAX_DEPTH + 1)];
	size_t hop_count;
	size_t turn; /* the index of the first hop on the way down */

	/* The nearest bridge above both, or NULL. It is the last hop up, unless there is a detour.
	 */
	const struct p2p_function *common;
	enum p2p_fact redirected;   /* ACS keeps the packets from turning there */
	enum p2p_fact reaches_root; /* they pass through the root complex */
	enum p2p_fact trusted;	    /* Linux allows peer traffic between the two host bridges */
	uint64_t bandwidth;	    /* bytes per second of the slowest link; 0 if unknown */
};

/* With @physical, the initiator uses raw BAR addresses, not ones that were mapped for it. */
void p2p_route_find(const struct p2p_machine *machine, const struct p2p_function *initiator,
		    const struct p2p_function *target, bool physical, struct p2p_route *route);

/* Request or completion redirect, or egress control. */
enum p2p_fact p2p_acs_redirects(const struct p2p_function *function);

/* Is this function's host bridge on Linux's list, for traffic that stays in it or that leaves it?
 */
enum p2p_fact p2p_host_bridge_trusted(const struct p2p_cpus *cpus,
				      const struct p2p_function *function, bool leaving);

#endif
