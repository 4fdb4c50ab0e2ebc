// SPDX-License-Identifier: MIT
#include "core/diagnose/placement.h"

#include <string.h>

/* The first releases with "allow pinning DMA-bufs into VRAM if all importers can do P2P". */
#define FIRST_LINUX "6.15"
#define FIRST_DKMS  "6.14.14"

static bool judge_version(const char *gpu, const struct p2p_kernel *kernel,
			  const struct p2p_amdgpu_module *module, enum p2pdma_severity severity,
			  struct p2pdma_diagnosis *out)
{
	/* AMD's own package replaces the kernel's driver. */
	if (*module->version && strverscmp(module->version, FIRST_DKMS) < 0)
		p2p_diagnosis_add(out, severity, P2P_HOST_PLACEMENT, gpu,
				  "amdgpu-dkms %s pins every dma-buf in system RAM",
				  module->version);
	else if (!*module->version && kernel->major && strverscmp(kernel->release, FIRST_LINUX) < 0)
		p2p_diagnosis_add(out, severity, P2P_HOST_PLACEMENT, gpu,
				  "the amdgpu of Linux %s pins every dma-buf in system RAM, unless "
				  "the distribution has backported a newer one",
				  kernel->release);
	else
		return false;
	p2p_diagnosis_suggest(out, "Use Linux %s or later, or amdgpu-dkms %s or later.",
			      FIRST_LINUX, FIRST_DKMS);
	return true;
}

bool p2p_rule_amdgpu_pins_in_ram(const char *gpu, const struct p2p_kernel *kernel,
				 const struct p2p_amdgpu_module *module,
				 enum p2pdma_severity severity, struct p2pdma_diagnosis *out)
{
	const struct {
		enum p2p_fact fact;
		const char *name;
		const char *effect;
	} options[] = {
		{ kernel->pci_p2pdma, "CONFIG_PCI_P2PDMA",
		  "takes every card for one that cannot reach VRAM" },
		{ kernel->dmabuf_move_notify, "CONFIG_DMABUF_MOVE_NOTIFY",
		  "will not pin a dma-buf in VRAM" },
	};
	bool found = judge_version(gpu, kernel, module, severity, out);

	/* All that apply: each fix is a new kernel, and nobody wants to build three. */
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (options[i].fact != P2P_NO)
			continue;
		p2p_diagnosis_add(out, severity, P2P_HOST_PLACEMENT, gpu,
				  "this kernel lacks %s, so amdgpu %s", options[i].name,
				  options[i].effect);
		p2p_diagnosis_suggest(out, "Use a kernel built with %s=y.", options[i].name);
		found = true;
	}
	return found;
}
