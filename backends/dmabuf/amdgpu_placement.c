// SPDX-License-Identifier: MIT
/*
 * Why amdgpu moved a buffer to system RAM when a card attached. It pins one in VRAM only if the
 * driver is new enough, the kernel has move notifiers, and every importer may do peer-to-peer DMA.
 */
#include "backends/dmabuf/amdgpu.h"

#include <string.h>

#include "core/machine/system.h"
#include "core/mapping.h"

/* The first releases with "allow pinning DMA-bufs into VRAM if all importers can do P2P". */
#define FIRST_LINUX "6.15"
#define FIRST_DKMS  "6.14.14"

static bool explain_version(const char *gpu, const struct p2p_kernel *kernel,
			    const struct p2p_amdgpu_module *module)
{
	/* AMD's own package replaces the kernel's driver. */
	if (*module->version && strverscmp(module->version, FIRST_DKMS) < 0)
		p2p_report(ERROR, P2P_HOST_PLACEMENT, gpu,
			   "amdgpu-dkms %s pins every dma-buf in system RAM", module->version);
	else if (!*module->version && kernel->major && strverscmp(kernel->release, FIRST_LINUX) < 0)
		p2p_report(ERROR, P2P_HOST_PLACEMENT, gpu,
			   "the amdgpu of Linux %s pins every dma-buf in system RAM, unless the "
			   "distribution has backported a newer one",
			   kernel->release);
	else
		return false;
	p2p_suggest("Use Linux " FIRST_LINUX " or later, or amdgpu-dkms " FIRST_DKMS " or later.");
	return true;
}

static bool explain_option(const char *gpu, enum p2p_fact fact, const char *option,
			   const char *effect)
{
	if (fact != P2P_NO)
		return false;
	p2p_report(ERROR, P2P_HOST_PLACEMENT, gpu, "this kernel lacks %s, so %s", option, effect);
	p2p_suggest("Use a kernel built with %s=y.", option);
	return true;
}

static void list_candidates(const char *gpu, const char *card, const struct p2p_kernel *kernel)
{
	p2p_report(NOTE, P2P_HOST_PLACEMENT, gpu,
		   "the cause is unknown; it may be %sa host bridge across which Linux allows no "
		   "peer-to-peer DMA, another importer of this buffer that cannot do it, or full "
		   "visible VRAM",
		   kernel->pci_p2pdma == P2P_UNKNOWN ?
			   "a kernel without CONFIG_PCI_P2PDMA or CONFIG_DMABUF_MOVE_NOTIFY (its "
			   "configuration is not in /boot), " :
			   "");
	p2p_suggest("Run `p2pinfo path %s %s`, and look for other importers in "
		    "/sys/kernel/debug/dma_buf/bufinfo.",
		    card, gpu);
}

void p2p_amdgpu_explain_placement(const struct p2pdma_mapping *mapping)
{
	const struct p2pdma_device *device = mapping->buffer->device;
	const char *gpu = *device->pci_address ? device->pci_address : device->name;
	struct p2p_amdgpu_module module;
	struct p2p_kernel kernel;
	bool explained;

	p2p_kernel_read(device->object.context->root, &kernel);
	p2p_amdgpu_module_read(device->object.context->root, &module);

	/* All that apply: each fix is a new kernel, and nobody wants to build three. */
	explained = explain_version(gpu, &kernel, &module);
	explained |= explain_option(gpu, kernel.pci_p2pdma, "CONFIG_PCI_P2PDMA",
				    "amdgpu takes every card for one that cannot reach VRAM");
	explained |= explain_option(gpu, kernel.dmabuf_move_notify, "CONFIG_DMABUF_MOVE_NOTIFY",
				    "amdgpu will not pin a dma-buf in VRAM");
	if (!explained)
		list_candidates(gpu, mapping->peer->name, &kernel);
}
