/* SPDX-License-Identifier: MIT */
/* What the rules about one path share. */
#ifndef P2P_JUDGEMENT_H
#define P2P_JUDGEMENT_H

#include "core/diagnose/path.h"

struct p2p_judgement {
	const struct p2p_machine *machine;
	const struct p2p_path_question *question;
	const struct p2p_route *route;
	struct p2pdma_diagnosis *out;

	/* The first of these that is set makes the verdict. */
	bool blocked;
	bool unknown;
	bool degraded;
};

/* Adds a finding about @function. An error blocks the path. */
#define p2p_judge(judgement, severity, code, function, ...)                           \
	((judgement)->blocked |= P2PDMA_SEVERITY_##severity == P2PDMA_SEVERITY_ERROR, \
	 p2p_diagnosis_add((judgement)->out, P2PDMA_SEVERITY_##severity, code,        \
			   (function)->address, __VA_ARGS__))

/* Which way the packets go, and whether they arrive: ACS, the IOMMU, host bridges and sockets. */
void p2p_judge_route(struct p2p_judgement *judgement);

/* Whether the target's memory is there, large enough and in reach. Returns the BAR, or -1. */
int p2p_judge_memory(struct p2p_judgement *judgement);

#endif
