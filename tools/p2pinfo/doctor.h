/* SPDX-License-Identifier: MIT */
#ifndef P2PINFO_DOCTOR_H
#define P2PINFO_DOCTOR_H

#include "tools/p2pinfo/p2pinfo.h"

/* What lies at or below one function. An array of these runs beside the machine's functions. */
struct tally {
	size_t gpus;
	size_t ends;	 /* GPUs and cards */
	size_t branches; /* functions right below it that are or lead to one; no virtual ones */
	bool in_use;	 /* a driver runs one of them */
	const struct p2p_function *end; /* one of them, a GPU if there is any */
};

/* What ACS, the IOMMU, host bridges and sockets do to the pairs, without trying every pair. */
void examine_routes(const struct p2p_machine *machine, const struct tally *tallies,
		    struct p2pdma_diagnosis *out);

/* Not a NIC or a drive, which most machines have for other reasons. */
static inline bool is_special_card(const struct p2p_function *function)
{
	return p2p_function_kind(function) > P2P_KIND_NVME;
}

#endif
