// SPDX-License-Identifier: MIT
/* p2pinfo doctor: every finding about the GPUs, the cards, the bridges above them and the drivers.
 */
#include "tools/p2pinfo/doctor.h"

#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>

#include "core/diagnose/directgma.h"
#include "core/diagnose/placement.h"
#include "core/diagnose/rules.h"
#include "tools/p2pinfo/backends.h"

/* Backwards, since a bridge comes before all that is below it. */
static struct tally *count_ends(const struct p2p_machine *machine)
{
	struct tally *tallies = must(calloc(machine->count + 1, sizeof(*tallies)));

	for (size_t i = machine->count; i-- > 0;) {
		const struct p2p_function *function = &machine->functions[i];
		struct tally *own = &tallies[i], *above;
		bool gpu = p2p_function_is_gpu(function);

		if (gpu || p2p_function_is_card(function))
			*own = (struct tally){ gpu, 1, 0, p2p_function_is_driven(function),
					       function };
		if (!function->parent || !own->ends)
			continue;
		above = &tallies[function->parent - machine->functions];
		if (own->gpus || !above->gpus)
			above->end = own->end;
		above->gpus += own->gpus;
		above->ends += own->ends;
		above->branches += !function->is_virtual;
		above->in_use |= own->in_use;
	}
	return tallies;
}

/* A card that no driver has enabled yet is not at fault, and a NIC that is down masters no bus. */
static void examine_state(const struct p2p_machine *machine, const struct p2p_function *function,
			  const struct tally *tally, struct p2pdma_diagnosis *out)
{
	enum p2pdma_severity off = tally->in_use ? P2PDMA_SEVERITY_ERROR : P2PDMA_SEVERITY_NOTE;
	bool must_master = tally->in_use && p2p_function_kind(function) != P2P_KIND_NIC;
	/* A driver may well leave a function alone until it is opened. */
	bool held = *function->driver && !tally->in_use;

	if (function->is_virtual && !tally->in_use)
		return;
	/* GPUs, NICs, drives and their bridges sleep when idle, which a dump does not show. */
	if (machine->from_dump && !is_special_card(tally->end) &&
	    p2p_rule_powered_down(function, P2PDMA_SEVERITY_NOTE, out)) {
		p2p_diagnosis_suggest(out,
				      "None is needed if it was suspended for being idle, which a "
				      "dump does not show. To tell, run p2pinfo on that machine.");
		return;
	}
	if (function->power > P2P_POWER_D0)
		p2p_rule_powered_down(function, held ? P2PDMA_SEVERITY_NOTE : P2PDMA_SEVERITY_ERROR,
				      out);
	if (p2p_function_is_bridge(function) || p2p_function_largest_bar(function) >= 0)
		p2p_rule_decode_off(function, off, out);
	p2p_rule_bus_master_off(function,
				must_master ? P2PDMA_SEVERITY_WARNING : P2PDMA_SEVERITY_NOTE, out);
}

/* Firmware hides some of a chipset's functions after Linux has seen them. */
static bool examine_silence(const struct p2p_function *function, struct p2pdma_diagnosis *out)
{
	bool on_root_bus = *function->root_bus && !*function->parent_address;
	size_t first = out->count;

	if (!p2p_rule_not_responding(function, out))
		return false;
	if (on_root_bus && p2p_function_kind(function) == P2P_KIND_OTHER) {
		p2p_diagnosis_soften(out, first, P2PDMA_SEVERITY_NOTE);
		p2p_diagnosis_suggest(
			out, "None is needed for a part of the chipset, which firmware may hide. "
			     "If it is your card, remove it and rescan the bus.");
	}
	return true;
}

static void examine_functions(const struct p2p_machine *machine, const struct tally *tallies,
			      struct p2pdma_diagnosis *out)
{
	const struct p2p_system *system = &machine->system;
	const struct p2p_function *last_port = NULL;

	for (size_t i = 0; i < machine->count; i++) {
		const struct p2p_function *function = &machine->functions[i];

		if (examine_silence(function, out) || !tallies[i].ends)
			continue;
		for (int bar = 0; bar < P2PDMA_BAR_COUNT && !p2p_function_is_bridge(function);
		     bar++)
			p2p_rule_bar_unreachable(function, bar, P2PDMA_SEVERITY_ERROR, out);
		examine_state(machine, function, &tallies[i], out);
		/* The functions of one card share its link. */
		if (function->parent != last_port)
			p2p_rule_link_downgraded(&system->cpus, function, tallies[i].end, out);
		last_port = function->parent;

		if (p2p_function_is_gpu(function))
			p2p_rule_small_bar(function, out);
		if (is_special_card(function)) {
			p2p_rule_bar_claimed(&system->kernel, function, P2PDMA_SEVERITY_NOTE, out);
			p2p_rule_importer_missing(system, function, P2PDMA_SEVERITY_NOTE, out);
		}
	}
}

static const struct p2p_function *first_with_driver(const struct p2p_machine *machine,
						    const char *driver)
{
	for (size_t i = 0; i < machine->count; i++)
		if (!strcmp(machine->functions[i].driver, driver))
			return &machine->functions[i];
	return NULL;
}

/* A back end that is absent matters only where its GPU is there. */
static void examine_backends(struct inquiry *inquiry)
{
	json_t *backend, *device;
	size_t i, k;

	json_array_foreach(backends_of(inquiry), i, backend) {
		bool vendors = strcmp(text_of(backend, "name"), "dmabuf") != 0;
		bool cuda = !strcmp(text_of(backend, "name"), "cuda");

		if (cuda && first_with_driver(&inquiry->machine, "nvidia"))
			backend_report(inquiry, backend, P2PDMA_SEVERITY_WARNING);
		json_array_foreach(json_object_get(backend, "devices"), k, device)
			if (vendors || *text_of(device, "address"))
				backend_report(inquiry, device,
					       cuda ? P2PDMA_SEVERITY_WARNING :
						      P2PDMA_SEVERITY_NOTE);
	}
}

static void examine_system(struct inquiry *inquiry)
{
	const struct p2p_machine *machine = &inquiry->machine;
	const struct p2p_system *system = &machine->system;
	const struct p2p_function *nvidia = first_with_driver(machine, "nvidia");
	const struct p2p_function *amd = first_with_driver(machine, "amdgpu");
	struct p2pdma_diagnosis *out = &inquiry->findings;
	bool unprivileged = false;

	inquiry_note_empty(inquiry);
	if (system->cpus.virtual_machine == P2P_YES)
		p2p_report_virtual_machine(out);
	p2p_rule_lockdown(&system->kernel, NULL, P2PDMA_SEVERITY_WARNING, out);
	p2p_rule_nvidia_closed(&system->nvidia, nvidia ? nvidia->address : NULL,
			       P2PDMA_SEVERITY_WARNING, out);
	if (amd) {
		p2p_rule_directgma_disabled(amd, &system->amdgpu, P2PDMA_SEVERITY_NOTE, out);
		p2p_rule_amdgpu_pins_in_ram(amd->address, &system->kernel, &system->amdgpu,
					    P2PDMA_SEVERITY_NOTE, out);
	}

	for (size_t i = 0; i < machine->count && !machine->from_dump; i++)
		unprivileged |= machine->functions[i].config_size == PCI_STD_HEADER_SIZEOF;
	if (unprivileged) {
		p2p_diagnosis_add(out, P2PDMA_SEVERITY_NOTE, P2P_NOT_PERMITTED, NULL,
				  "p2pinfo ran without root, so it saw no ACS or relaxed ordering; "
				  "the BARs' files in sysfs are also root's alone");
		p2p_diagnosis_suggest(out, "Run `sudo p2pinfo doctor`. To use a card without root, "
					   "grant it to the p2pdma module or to vfio-pci.");
	}
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void print_summary(const struct inquiry *inquiry, size_t gpus, size_t cards)
{
	const struct p2p_system *system = &inquiry->machine.system;
	size_t errors = count_findings(&inquiry->findings, P2PDMA_SEVERITY_ERROR);
	size_t warnings = count_findings(&inquiry->findings, P2PDMA_SEVERITY_WARNING);
	size_t notes = count_findings(&inquiry->findings, P2PDMA_SEVERITY_NOTE);

	if (errors || warnings)
		printf("%s%zu error%s, %zu warning%s%s", colour(errors ? RED : YELLOW), errors,
		       plural(errors), warnings, plural(warnings), colour(PLAIN));
	else
		printf("%sNo error or warning%s", colour(GREEN), colour(PLAIN));
	printf(", %zu note%s.\n\n", notes, plural(notes));
	print_item(12, "devices", "%zu GPU%s and %zu card%s, of %zu PCI function%s", gpus,
		   plural(gpus), cards, plural(cards), inquiry->machine.count,
		   plural(inquiry->machine.count));
	if (*system->kernel.release)
		print_item(12, "kernel", "Linux %s", system->kernel.release);
	if (system->nvidia.open != P2P_UNKNOWN)
		print_item(12, "nvidia", "%s module %s",
			   system->nvidia.open == P2P_YES ? "open" : "proprietary",
			   system->nvidia.version);
}

int command_doctor(struct inquiry *inquiry)
{
	const struct p2p_machine *machine = &inquiry->machine;
	struct tally *tallies = count_ends(machine);
	size_t gpus = 0, cards = 0;

	examine_system(inquiry);
	examine_backends(inquiry);
	examine_functions(machine, tallies, &inquiry->findings);
	examine_routes(machine, tallies, &inquiry->findings);
	free(tallies);

	for (size_t i = 0; i < machine->count; i++) {
		gpus += p2p_function_is_gpu(&machine->functions[i]);
		cards += p2p_function_is_card(&machine->functions[i]);
	}
	if (!inquiry->request.json)
		print_summary(inquiry, gpus, cards);
	return findings_status(&inquiry->findings);
}
