// SPDX-License-Identifier: MIT
/* Rules about what the kernel and its modules allow. */
#include <string.h>

#include "core/diagnose/rules.h"
#include "core/machine/sysfs.h"

bool p2p_rule_lockdown(const struct p2p_kernel *kernel, const char *device,
		       enum p2pdma_severity severity, struct p2pdma_diagnosis *out)
{
	if (kernel->lockdown <= P2P_LOCKDOWN_NONE)
		return false;
	p2p_diagnosis_add(
		out, severity, P2P_LOCKDOWN, device,
		"the kernel is locked down (%s%s), so not even root can map a BAR through "
		"sysfs or use setpci",
		kernel->lockdown == P2P_LOCKDOWN_INTEGRITY ? "integrity" : "confidentiality",
		kernel->secure_boot == P2P_YES ? ", with Secure Boot" : "");
	return true;
}

bool p2p_rule_bar_claimed(const struct p2p_kernel *kernel, const struct p2p_function *card,
			  enum p2pdma_severity severity, struct p2pdma_diagnosis *out)
{
	if (!card->claimed || !p2p_function_is_driven(card) || kernel->iomem_relaxed == P2P_YES ||
	    kernel->io_strict_devmem == P2P_NO)
		return false;
	p2p_diagnosis_add(out, severity, P2P_BAR_CLAIMED, card->address,
			  "the driver %s has claimed BARs of %s, so %s refuses to map them through "
			  "sysfs",
			  card->driver, card->address,
			  kernel->io_strict_devmem == P2P_YES ?
				  "this kernel" :
				  "a kernel with CONFIG_IO_STRICT_DEVMEM");
	p2p_suggest_unbinding(card, out);
	return true;
}

void p2p_suggest_unbinding(const struct p2p_function *card, struct p2pdma_diagnosis *out)
{
	p2p_diagnosis_suggest(out,
			      "Open the BAR from the driver's node with p2pdma_bar_open_fd(), or "
			      "unbind the driver with `echo %s > " P2P_PCI_DEVICES
			      "/%s/driver/unbind`, or boot with iomem=relaxed, which lifts that "
			      "protection for every device.",
			      card->address, card->address);
}

bool p2p_rule_nvidia_closed(const struct p2p_nvidia_module *nvidia, const char *device,
			    enum p2pdma_severity severity, struct p2pdma_diagnosis *out)
{
	if (nvidia->open != P2P_NO)
		return false;
	p2p_diagnosis_add(out, severity, P2P_NVIDIA_CLOSED_MODULE, device,
			  "NVIDIA's proprietary kernel module%s%s is loaded, and only the open one "
			  "exports dma-bufs",
			  *nvidia->version ? " " : "", nvidia->version);
	return true;
}

static void suggest_granting(const struct p2p_function *card, struct p2pdma_diagnosis *out)
{
	if (*card->driver)
		p2p_diagnosis_suggest(
			out,
			"Let the module serve it beside %s: "
			"`echo %s > /sys/bus/pci/drivers/p2pdma/share`. Whoever may open "
			"its node must then stop its DMA before unmapping.",
			card->driver, card->address);
	else
		p2p_diagnosis_suggest(out,
				      "Give it to the module: `echo p2pdma > " P2P_PCI_DEVICES
				      "/%s/driver_override`, then "
				      "`echo %s > /sys/bus/pci/drivers_probe`.",
				      card->address, card->address);
}

bool p2p_rule_importer_missing(const struct p2p_system *system, const struct p2p_function *card,
			       enum p2pdma_severity severity, struct p2pdma_diagnosis *out)
{
	const struct p2p_importer_module *importer = &system->importer;
	bool must_sign = system->kernel.signed_modules_only == P2P_YES;
	const char *state, *fix = NULL;

	if (card->granted == P2P_YES || importer->loaded == P2P_UNKNOWN ||
	    strstr(card->driver, "vfio"))
		return false;
	if (importer->loaded == P2P_YES) {
		state = "is loaded, but was not granted this card";
	} else if (importer->installed == P2P_NO) {
		state = "is not installed for this kernel";
		fix = must_sign ? "Install the p2pdma-dkms package, enrol DKMS's signing key with "
				  "`mokutil --import /var/lib/dkms/mok.pub`, reboot, and run "
				  "`modprobe p2pdma`." :
				  "Install the p2pdma-dkms package and run `modprobe p2pdma`.";
	} else if (must_sign) {
		state = "is not loaded, and this kernel refuses unsigned modules, as under Secure "
			"Boot";
		fix = "Run `modprobe p2pdma`. If the key is rejected, enrol it with "
		      "`mokutil --import /var/lib/dkms/mok.pub` and reboot.";
	} else {
		state = importer->installed == P2P_YES ? "is installed, but not loaded" :
							 "is not loaded";
		fix = "Run `modprobe p2pdma`; the p2pdma-dkms package installs it.";
	}
	p2p_diagnosis_add(out, severity, P2P_IMPORTER_MISSING, card->address,
			  "mapping a dma-buf for %s takes the p2pdma kernel module, which %s",
			  card->address, state);
	if (fix)
		p2p_diagnosis_suggest(out, "%s Then grant it the card; p2pinfo will say how.", fix);
	else
		suggest_granting(card, out);
	return true;
}
