// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "core/diagnose/judgement.h"
#include "core/diagnose/rules.h"
#include "tools/p2pinfo/doctor.h"

#define MAX_SOCKETS 64

struct survey {
	const struct p2p_machine *machine;
	const struct tally *tallies;
	struct p2pdma_diagnosis *out;

	/* A GPU for each host bridge, by its index; for each socket; and any. */
	const struct p2p_function **gpu_of_host_bridge;
	const struct p2p_function *gpu_of_socket[MAX_SOCKETS];
	const struct p2p_function *any_gpu;
	bool *reported; /* by the index of the function that a finding names */
};

static size_t index_of(const struct survey *survey, const struct p2p_function *function)
{
	return (size_t)(function - survey->machine->functions);
}

/* Does traffic between a GPU and a neighbour under one root port cross @port, or turn at it? */
static bool parts_a_pair(const struct survey *survey, const struct p2p_function *port)
{
	const struct tally *below = &survey->tallies[index_of(survey, port)], *all;

	if (below->gpus && below->branches > 1)
		return true;
	while (port->parent)
		port = port->parent;
	all = &survey->tallies[index_of(survey, port)];
	return (below->gpus && all->ends > below->ends) || all->gpus > below->gpus;
}

static void examine_acs(const struct survey *survey)
{
	const struct p2p_function *harmless = NULL, *hiding = NULL;
	size_t harmless_count = 0;
	char effect[160];

	for (size_t i = 0; i < survey->machine->count; i++) {
		const struct p2p_function *function = &survey->machine->functions[i];
		enum p2p_fact redirects = p2p_acs_redirects(function);

		if (!survey->tallies[i].ends || function->responding == P2P_NO)
			continue;
		if (redirects == P2P_UNKNOWN && !hiding)
			hiding = function;
		if (redirects != P2P_YES)
			continue;
		if (parts_a_pair(survey, function))
			p2p_report_acs_redirect(
				function, P2PDMA_SEVERITY_WARNING,
				"so traffic between a GPU and its neighbours takes a "
				"detour through the root complex",
				survey->out);
		else if (!harmless_count++)
			harmless = function;
	}
	if (harmless) {
		int used = sprintf(effect, "but no GPU's traffic takes a detour for it");

		if (harmless_count > 1)
			sprintf(effect + used, "; likewise on %zu more, which `p2pinfo tree` shows",
				harmless_count - 1);
		p2p_report_acs_redirect(harmless, P2PDMA_SEVERITY_NOTE, effect, survey->out);
	}
	if (hiding)
		p2p_report_acs_unknown(survey->machine, hiding, "", survey->out);
}

static void examine_iommu(const struct survey *survey)
{
	const struct p2p_function *first = NULL;
	size_t count = 0;
	char others[48] = "";

	for (size_t i = 0; i < survey->machine->count; i++) {
		const struct p2p_function *function = &survey->machine->functions[i];

		if (survey->tallies[i].end == function && function->iommu >= P2P_IOMMU_TRANSLATES &&
		    !count++)
			first = function;
	}
	if (count > 1)
		snprintf(others, sizeof(others), " and %zu more", count - 1);
	if (first)
		p2p_diagnosis_add(
			survey->out, P2PDMA_SEVERITY_NOTE, P2P_IOMMU_TRANSLATING, first->address,
			"the IOMMU translates the DMA of %s%s: mapped addresses lead through "
			"the root complex even under a switch, and raw BAR addresses, as "
			"with DirectGMA, fault there",
			first->address, others);
}

static bool has_socket(const struct p2p_function *function)
{
	return function->socket >= 0 && function->socket < MAX_SOCKETS;
}

static void place_gpus(struct survey *survey)
{
	for (size_t i = survey->machine->count; i-- > 0;) {
		const struct p2p_function *gpu = &survey->machine->functions[i];

		if (!p2p_function_is_gpu(gpu))
			continue;
		survey->any_gpu = gpu;
		if (gpu->host_bridge)
			survey->gpu_of_host_bridge[index_of(survey, gpu->host_bridge)] = gpu;
		if (has_socket(gpu))
			survey->gpu_of_socket[gpu->socket] = gpu;
	}
}

static const struct p2p_function *nearest_gpu(const struct survey *survey,
					      const struct p2p_function *card)
{
	const struct p2p_function *gpu = NULL;

	for (const struct p2p_function *above = card->parent; above; above = above->parent)
		if (survey->tallies[index_of(survey, above)].gpus)
			return survey->tallies[index_of(survey, above)].end;
	if (card->host_bridge)
		gpu = survey->gpu_of_host_bridge[index_of(survey, card->host_bridge)];
	if (!gpu && has_socket(card))
		gpu = survey->gpu_of_socket[card->socket];
	return gpu ? gpu : survey->any_gpu;
}

/* A warning only: the card may never be meant to reach a GPU. */
static void examine_reach(const struct survey *survey, struct p2p_judgement *judgement)
{
	struct p2pdma_diagnosis *scratch = judgement->out;

	scratch->count = 0;
	p2p_judge_memory(judgement);
	p2p_diagnosis_soften(scratch, 0, P2PDMA_SEVERITY_WARNING);
	for (size_t i = 0; i < scratch->count; i++) {
		struct p2pdma_diagnosis one = { &scratch->findings[i], .count = 1 };

		if (scratch->findings[i]->code == P2P_ADDRESS_WIDTH)
			p2p_diagnosis_append(survey->out, &one);
	}
}

/* That some pairs are far apart is no fault. That a card has no GPU nearby is. */
static void examine_best_route(const struct survey *survey, const struct p2p_function *card,
			       struct p2pdma_diagnosis *scratch)
{
	struct p2p_path_question question = { card, nearest_gpu(survey, card), .bar = -1 };
	struct p2p_route route;
	struct p2p_judgement judgement = { survey->machine, &question, &route, scratch };

	p2p_route_find(survey->machine, card, question.target, false, &route);
	if (is_special_card(card))
		examine_reach(survey, &judgement);
	scratch->count = 0;
	p2p_judge_route(&judgement);
	for (size_t i = 0; i < scratch->count; i++) {
		struct p2p_finding *finding = scratch->findings[i];
		size_t named, first = survey->out->count;

		if (finding->code != P2P_HOST_BRIDGE_UNLISTED &&
		    !(finding->code == P2P_CROSS_SOCKET && is_special_card(card)))
			continue;
		named = index_of(survey, p2p_machine_find(survey->machine, finding->device));
		if (survey->reported[named])
			continue;
		survey->reported[named] = true;
		p2p_diagnosis_append(survey->out,
				     &(struct p2pdma_diagnosis){ &finding, .count = 1 });
		if (!is_special_card(card))
			p2p_diagnosis_soften(survey->out, first, P2PDMA_SEVERITY_NOTE);
	}
}

void examine_routes(const struct p2p_machine *machine, const struct tally *tallies,
		    struct p2pdma_diagnosis *out)
{
	struct survey survey = { machine, tallies, out,
				 must(calloc(machine->count + 1, sizeof(void *))),
				 .reported = must(calloc(machine->count + 1, sizeof(bool))) };
	struct p2pdma_diagnosis scratch = { 0 };

	examine_acs(&survey);
	examine_iommu(&survey);
	place_gpus(&survey);
	/* Special cards first: a host bridge is reported once, and for them it is a warning. */
	for (int special = 1; special >= 0 && survey.any_gpu; special--) {
		for (size_t i = 0; i < machine->count; i++) {
			const struct p2p_function *card = &machine->functions[i];

			if (p2p_function_is_card(card) && is_special_card(card) == special)
				examine_best_route(&survey, card, &scratch);
		}
	}
	p2p_diagnosis_release(&scratch);
	free(survey.gpu_of_host_bridge);
	free(survey.reported);
}
