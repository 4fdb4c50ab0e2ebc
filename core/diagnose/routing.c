// SPDX-License-Identifier: MIT
/* Rules about the way that packets take. */
#include <linux/pci_regs.h>
#include <string.h>

#include "core/diagnose/judgement.h"
#include "core/diagnose/rules.h"

void p2p_report_acs_redirect(const struct p2p_function *port, enum p2pdma_severity severity,
			     const char *effect, struct p2pdma_diagnosis *out)
{
	uint16_t control = port->acs_control;

	p2p_diagnosis_add(out, severity, P2P_ACS_REDIRECT, port->address,
			  "ACS on %s is 0x%04x (ReqRedir%c CmpltRedir%c EgressCtrl%c), %s",
			  port->address, control, control & PCI_ACS_RR ? '+' : '-',
			  control & PCI_ACS_CR ? '+' : '-', control & PCI_ACS_EC ? '+' : '-',
			  effect);
	p2p_diagnosis_suggest(
		out,
		"Boot with pci=disable_acs_redir=%s (join ports with ';'), or run "
		"`setpci -s %s ECAP_ACS+6.w=0:2c`, which lasts one boot. Either gives "
		"up the isolation between the devices behind it.",
		port->address, port->address);
}

void p2p_report_acs_unknown(const struct p2p_machine *machine, const struct p2p_function *function,
			    const char *effect, struct p2pdma_diagnosis *out)
{
	if (function->config_size == PCI_CFG_SPACE_EXP_SIZE)
		p2p_diagnosis_add(out, P2PDMA_SEVERITY_NOTE, P2P_ACS_UNKNOWN, function->address,
				  "the capabilities of %s cannot be followed to their end, so its "
				  "ACS setting is unknown%s",
				  function->address, effect);
	else
		p2p_diagnosis_add(out, P2PDMA_SEVERITY_NOTE, P2P_ACS_UNKNOWN, function->address,
				  "only %u bytes of the config space of %s can be read, so its ACS "
				  "setting is unknown%s",
				  function->config_size, function->address, effect);
	if (machine->from_dump)
		p2p_diagnosis_suggest(out, "Make the dump with `sudo lspci -vvv -xxxx`.");
	else if (function->config_size == PCI_STD_HEADER_SIZEOF)
		p2p_diagnosis_suggest(out, "Run p2pinfo as root, outside any container.");
}

void p2p_report_virtual_machine(struct p2pdma_diagnosis *out)
{
	p2p_diagnosis_add(out, P2PDMA_SEVERITY_NOTE, P2P_VIRTUAL_MACHINE, NULL,
			  "this is a virtual machine: its PCI tree is made up, and the real "
			  "switches, ACS and IOMMU are hidden");
}

/* Linux asks both ends, the bridges between them, and the common one. */
static void judge_acs_below(struct p2p_judgement *judgement, const struct p2p_function *function,
			    const struct p2p_function *stop)
{
	for (; function != stop; function = function->parent)
		if (p2p_acs_redirects(function) == P2P_YES)
			p2p_report_acs_redirect(function, P2PDMA_SEVERITY_WARNING,
						"so this traffic takes a detour through the root "
						"complex; on some boards it hangs there",
						judgement->out);
}

/* A bridge tells the reader more than an end does. */
static const struct p2p_function *hop_that_hides_acs(const struct p2p_route *route)
{
	const struct p2p_function *hiding = NULL;

	for (size_t i = 0; i < route->hop_count; i++) {
		const struct p2p_function *hop = route->hops[i];

		if (hop->has_acs == P2P_UNKNOWN && hop->responding != P2P_NO &&
		    (!hiding || !p2p_function_is_bridge(hiding)))
			hiding = hop;
	}
	return hiding;
}

static void judge_acs(struct p2p_judgement *judgement)
{
	const struct p2p_route *route = judgement->route;
	const struct p2p_function *hiding = hop_that_hides_acs(route);

	if (route->common) {
		judge_acs_below(judgement, judgement->question->initiator, route->common->parent);
		judge_acs_below(judgement, judgement->question->target, route->common);
	}
	if (hiding)
		p2p_report_acs_unknown(
			judgement->machine, hiding,
			route->reaches_root == P2P_YES ?
				"; this route leads through the root complex anyway" :
				", and with it whether this traffic takes a detour",
			judgement->out);
}

static void suggest_passthrough(struct p2p_judgement *judgement, const char *alternative)
{
	const struct p2p_function *initiator = judgement->question->initiator;

	if (strstr(initiator->driver, "vfio"))
		p2p_diagnosis_suggest(judgement->out,
				      "%sUnder vfio-pci every address is translated; the p2pdma "
				      "module with iommu=pt avoids that, without the protection "
				      "from stray DMA.",
				      alternative);
	else
		p2p_diagnosis_suggest(
			judgement->out,
			"%sTo stop translating, boot with iommu=pt, or unbind the group's drivers "
			"and run `echo identity > /sys/kernel/iommu_groups/%s/type`. Either gives "
			"up the protection from stray DMA.",
			alternative, initiator->iommu_group);
}

static void judge_physical_addresses(struct p2p_judgement *judgement)
{
	const struct p2p_function *initiator = judgement->question->initiator;
	/* A hypervisor's switch is no way around its IOMMU. */
	bool virtual = judgement->machine->system.cpus.virtual_machine == P2P_YES;
	enum p2p_fact exposed = virtual ? P2P_YES : judgement->route->reaches_root;

	if (initiator->iommu == P2P_IOMMU_UNKNOWN && exposed != P2P_NO) {
		judgement->unknown = true;
		p2p_judge(judgement, NOTE, P2P_FACTS_MISSING, initiator,
			  "whether an IOMMU translates the DMA of %s is unknown; if one does, raw "
			  "BAR addresses fault in the root complex",
			  initiator->address);
	}
	if (initiator->iommu < P2P_IOMMU_TRANSLATES)
		return;
	if (exposed == P2P_YES)
		p2p_judge(
			judgement, ERROR, P2P_IOMMU_TRANSLATING, initiator,
			"the IOMMU translates the DMA of %s (group %s) and the route leads through "
			"it, so raw BAR addresses fault and nothing arrives",
			initiator->address, initiator->iommu_group);
	else if (exposed == P2P_UNKNOWN)
		p2p_judge(
			judgement, WARNING, P2P_IOMMU_TRANSLATING, initiator,
			"the IOMMU translates the DMA of %s (group %s), so raw BAR addresses fault "
			"if ACS redirects them, which Linux sets up along with the IOMMU",
			initiator->address, initiator->iommu_group);
	else
		p2p_judge(
			judgement, NOTE, P2P_IOMMU_TRANSLATING, initiator,
			"the IOMMU translates the DMA of %s (group %s), but the switch delivers "
			"raw BAR addresses untranslated for as long as ACS does not redirect them",
			initiator->address, initiator->iommu_group);
	suggest_passthrough(judgement, "Addresses that were mapped for it always work. ");
}

static void judge_mapped_addresses(struct p2p_judgement *judgement)
{
	const struct p2p_function *initiator = judgement->question->initiator;

	if (initiator->iommu == P2P_IOMMU_UNKNOWN && *initiator->iommu_group &&
	    judgement->route->common && judgement->route->reaches_root == P2P_UNKNOWN)
		p2p_judge(judgement, NOTE, P2P_FACTS_MISSING, initiator,
			  "%s is in IOMMU group %s, whose type is unknown; if it translates, "
			  "mapped addresses lead through the root complex",
			  initiator->address, initiator->iommu_group);
	if (initiator->iommu < P2P_IOMMU_TRANSLATES)
		return;
	if (initiator->iommu == P2P_IOMMU_BLOCKS)
		p2p_judge(judgement, ERROR, P2P_IOMMU_TRANSLATING, initiator,
			  "the IOMMU blocks all DMA of %s (group %s)", initiator->address,
			  initiator->iommu_group);
	else if (judgement->route->common)
		p2p_judge(
			judgement, WARNING, P2P_IOMMU_TRANSLATING, initiator,
			"the IOMMU translates the DMA of %s (group %s), so addresses that are "
			"mapped "
			"for it lead through the root complex, although both devices are below %s",
			initiator->address, initiator->iommu_group,
			judgement->route->common->address);
	else
		p2p_judge(
			judgement, NOTE, P2P_IOMMU_TRANSLATING, initiator,
			"the IOMMU translates the DMA of %s (group %s): addresses that are mapped "
			"for it work, and raw BAR addresses do not",
			initiator->address, initiator->iommu_group);
	suggest_passthrough(judgement, "");
}

static void judge_host_bridge(struct p2p_judgement *judgement, const struct p2p_function *end,
			      bool leaving)
{
	const struct p2p_function *bridge = end->host_bridge;
	const struct p2p_cpus *cpus = &judgement->machine->system.cpus;
	enum p2p_fact trusted = p2p_host_bridge_trusted(cpus, end, leaving);
	char ids[16] = "";

	if (trusted == P2P_YES)
		return;
	judgement->unknown = true;
	if (bridge)
		snprintf(ids, sizeof(ids), " (%04x:%04x)", bridge->vendor_id, bridge->device_id);
	if (trusted == P2P_UNKNOWN)
		p2p_judge(judgement, NOTE, P2P_FACTS_MISSING, bridge ? bridge : end,
			  "whether Linux trusts the host bridge of bus %s%s for peer traffic is "
			  "unknown: that goes by its id and the CPU's family",
			  end->root_bus, ids);
	else
		p2p_judge(
			judgement, WARNING, P2P_HOST_BRIDGE_UNLISTED, bridge ? bridge : end,
			"the route from %s to %s crosses the host bridge of bus %s%s, which Linux "
			"does not trust for peer traffic%s; it may forward writes but not reads, "
			"or neither",
			judgement->question->initiator->address,
			judgement->question->target->address, end->root_bus, ids,
			p2p_host_bridge_trusted(cpus, end, false) == P2P_YES ?
				" to another host bridge" :
				"");
}

/* Linux gives no NUMA node on a machine that has only one, and a dump may just lack it. */
static bool may_be_two_sockets(const struct p2p_judgement *judgement)
{
	const struct p2p_function *initiator = judgement->question->initiator;
	const struct p2p_function *target = judgement->question->target;

	if (initiator->numa_node < 0 || target->numa_node < 0)
		return judgement->machine->from_dump;
	return initiator->numa_node != target->numa_node &&
	       (initiator->socket < 0 || target->socket < 0);
}

static void judge_root_complex(struct p2p_judgement *judgement)
{
	const struct p2p_function *initiator = judgement->question->initiator;
	const struct p2p_function *target = judgement->question->target;
	bool leaving = strcmp(initiator->root_bus, target->root_bus) != 0;

	judge_host_bridge(judgement, initiator, leaving);
	if (leaving && !judgement->unknown)
		judge_host_bridge(judgement, target, leaving);
	if (judgement->route->kind == P2PDMA_PATH_CROSS_SOCKET) {
		judgement->degraded = true;
		p2p_judge(judgement, WARNING, P2P_CROSS_SOCKET, initiator,
			  "%s hangs off the CPU in socket %d and %s off the one in socket %d, so "
			  "every packet crosses the link between them",
			  initiator->address, initiator->socket, target->address, target->socket);
	} else if (leaving && may_be_two_sockets(judgement)) {
		judgement->unknown = true;
		p2p_judge(judgement, NOTE, P2P_FACTS_MISSING, initiator,
			  "%s and %s are below different host bridges; whether those are in two "
			  "sockets is unknown",
			  initiator->address, target->address);
	}
}

void p2p_judge_route(struct p2p_judgement *judgement)
{
	const struct p2p_function *initiator = judgement->question->initiator;
	const struct p2p_function *target = judgement->question->target;
	const struct p2p_route *route = judgement->route;

	if (judgement->machine->system.cpus.virtual_machine == P2P_YES) {
		p2p_report_virtual_machine(judgement->out);
	} else if (route->reaches_root == P2P_YES) {
		judge_root_complex(judgement);
	} else if (!route->common) {
		const struct p2p_function *lost = *initiator->root_bus ? target : initiator;

		p2p_judge(judgement, NOTE, P2P_FACTS_MISSING, lost,
			  "the bridges above %s are missing, so the route is unknown",
			  lost->address);
		if (judgement->machine->from_dump)
			p2p_diagnosis_suggest(judgement->out,
					      "Dump all functions, without -s or -d: "
					      "`sudo lspci -vvv -xxxx`.");
	}
	judgement->unknown |= route->kind == P2PDMA_PATH_UNKNOWN;
	judgement->degraded |= route->common && route->reaches_root == P2P_YES;
	if (initiator == target) {
		p2p_judge(
			judgement, NOTE, P2P_FACTS_MISSING, initiator,
			"%s is both ends, and PCIe does not say whether a function reaches its own "
			"BARs",
			initiator->address);
		p2p_diagnosis_suggest(judgement->out, "Name two devices, or test the transfer.");
	} else {
		judge_acs(judgement);
	}
	if (judgement->question->physical)
		judge_physical_addresses(judgement);
	else
		judge_mapped_addresses(judgement);
}
