// SPDX-License-Identifier: MIT
#include <string.h>

#include "core/diagnose/directgma.h"
#include "core/diagnose/judgement.h"
#include "core/diagnose/rules.h"

/* A detour passes the common bridge, and all above it, for the second time. */
static bool was_passed(const struct p2p_route *route, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (route->hops[i] == route->hops[index])
			return true;
	return false;
}

/* A request needs bus mastering on its way up and decoding on its way down; a completion neither.
 */
static void judge_hop(struct p2p_judgement *judgement, size_t index)
{
	const struct p2p_path_question *question = judgement->question;
	const struct p2p_route *route = judgement->route;
	const struct p2p_function *hop = route->hops[index];
	bool up = index < route->turn, top = index + 1 == route->turn, off = false;
	const struct p2p_function *end = up ? question->initiator : question->target;
	/* Enabling a card enables the bridges above it. */
	bool will_change =
		question->before_use || (p2p_function_is_lent(end) && end->bus_master == P2P_NO);
	enum p2pdma_severity severity = will_change ? P2PDMA_SEVERITY_NOTE : P2PDMA_SEVERITY_ERROR;
	/* Packets turn on the common bridge's secondary bus, and do not cross it. */
	bool crossed = !top || !route->common || route->reaches_root == P2P_YES;

	if (!was_passed(route, index)) {
		judgement->blocked |= p2p_rule_not_responding(hop, judgement->out);
		off = p2p_rule_powered_down(hop, severity, judgement->out) &&
		      !p2p_function_is_asleep(hop);
		if (crossed)
			judgement->degraded |= p2p_rule_link_downgraded(
				&judgement->machine->system.cpus, hop, end, judgement->out);
	}
	if (up && (crossed || hop == question->initiator))
		off |= p2p_rule_bus_master_off(hop, severity, judgement->out);
	if (!up || hop == question->target)
		off |= p2p_rule_decode_off(hop, severity, judgement->out);
	judgement->blocked |= off && !will_change;
	if (hop->responding == P2P_UNKNOWN && !p2p_function_is_asleep(hop) &&
	    !was_passed(route, index)) {
		judgement->unknown = true;
		p2p_judge(judgement, NOTE, P2P_FACTS_MISSING, hop,
			  "the config space of %s is missing, so whether it is enabled is unknown",
			  hop->address);
	}
}

/* A virtual function lives on its owner's power and link. */
static void judge_owner(struct p2p_judgement *judgement, const struct p2p_function *owner)
{
	bool will_change = judgement->question->before_use;

	judgement->blocked |= p2p_rule_not_responding(owner, judgement->out);
	if (p2p_rule_powered_down(owner, will_change ? P2PDMA_SEVERITY_NOTE : P2PDMA_SEVERITY_ERROR,
				  judgement->out))
		judgement->blocked |= !will_change && !p2p_function_is_asleep(owner);
}

/* What the software around the transfer will run into. The path itself is no worse for it. */
static void judge_drivers(const struct p2p_judgement *judgement)
{
	const struct p2p_system *system = &judgement->machine->system;
	const struct p2p_function *initiator = judgement->question->initiator;
	const struct p2p_function *target = judgement->question->target;
	struct p2pdma_diagnosis *out = judgement->out;

	if (!p2p_function_is_gpu(target)) {
		p2p_rule_lockdown(&system->kernel, target->address, P2PDMA_SEVERITY_NOTE, out);
		p2p_rule_bar_claimed(&system->kernel, target, P2PDMA_SEVERITY_NOTE, out);
	} else if (judgement->question->physical && !strcmp(target->driver, "amdgpu")) {
		p2p_rule_directgma_disabled(target, &system->amdgpu, P2PDMA_SEVERITY_NOTE, out);
	} else if (!judgement->question->physical && !p2p_function_is_gpu(initiator)) {
		if (!strcmp(target->driver, "nvidia"))
			p2p_rule_nvidia_closed(&system->nvidia, target->address,
					       P2PDMA_SEVERITY_WARNING, out);
		/* A NIC's own driver imports dma-bufs. */
		if (p2p_function_kind(initiator) != P2P_KIND_NIC)
			p2p_rule_importer_missing(system, initiator, P2PDMA_SEVERITY_NOTE, out);
	}
}

static enum p2pdma_verdict verdict_of(const struct p2p_judgement *judgement)
{
	if (judgement->blocked)
		return P2PDMA_VERDICT_BLOCKED;
	if (judgement->unknown)
		return P2PDMA_VERDICT_UNKNOWN;
	return judgement->degraded ? P2PDMA_VERDICT_DEGRADED : P2PDMA_VERDICT_OK;
}

void p2p_path_judge(const struct p2p_machine *machine, const struct p2p_path_question *question,
		    struct p2p_path_answer *answer, struct p2pdma_diagnosis *findings)
{
	struct p2p_judgement judgement = { machine, question, &answer->route, findings };
	const struct p2p_function *initiator = question->initiator, *target = question->target;
	const struct p2p_function *sender = p2p_machine_find(machine, initiator->physical_address);
	const struct p2p_function *receiver = p2p_machine_find(machine, target->physical_address);

	p2p_route_find(machine, initiator, target, question->physical, &answer->route);
	p2p_judge_route(&judgement);
	for (size_t i = 0; i < answer->route.hop_count; i++)
		judge_hop(&judgement, i);
	if (sender && sender != target)
		judge_owner(&judgement, sender);
	if (receiver && receiver != initiator && receiver != sender)
		judge_owner(&judgement, receiver);
	answer->bar = p2p_judge_memory(&judgement);
	/* A virtual function's bit is reserved, and its owner's applies. */
	if ((sender ? sender : initiator)->relaxed_ordering == P2P_YES &&
	    question->access != P2PDMA_ACCESS_READ)
		p2p_judge(&judgement, NOTE, P2P_RELAXED_ORDERING, initiator,
			  "%s may use relaxed ordering, so a later write can pass an earlier one",
			  initiator->address);
	judge_drivers(&judgement);

	/* A read's request goes the way of a write, and no fact tells how its completion fares. */
	answer->write = answer->read = verdict_of(&judgement);
}
