/* SPDX-License-Identifier: MIT */
/*
 * Rules about one function or driver, shared by p2pinfo and by failed calls. Pure: each adds its
 * findings to @out, and is true if it found the fault. An unknown fact is never a fault.
 */
#ifndef P2P_RULES_H
#define P2P_RULES_H

#include "core/diagnose/diagnosis.h"
#include "core/machine/system.h"

/* `device-not-responding`, an error. */
bool p2p_rule_not_responding(const struct p2p_function *function, struct p2pdma_diagnosis *out);

/* `bar-unassigned` and `bar-stale`, errors. A host bridge's offset is not taken for staleness. */
bool p2p_rule_bar_unassigned(const struct p2p_function *function, int bar,
			     struct p2pdma_diagnosis *out);
bool p2p_rule_bar_stale(const struct p2p_function *function, int bar, struct p2pdma_diagnosis *out);

/* `memory-decode-off`, `bus-master-off` and `powered-down`. Runtime suspend is always a note. */
bool p2p_rule_decode_off(const struct p2p_function *function, enum p2pdma_severity severity,
			 struct p2pdma_diagnosis *out);
bool p2p_rule_bus_master_off(const struct p2p_function *function, enum p2pdma_severity severity,
			     struct p2pdma_diagnosis *out);
bool p2p_rule_powered_down(const struct p2p_function *function, enum p2pdma_severity severity,
			   struct p2pdma_diagnosis *out);

/* `lockdown`. @device may be NULL. */
bool p2p_rule_lockdown(const struct p2p_kernel *kernel, const char *device,
		       enum p2pdma_severity severity, struct p2pdma_diagnosis *out);

/* `nvidia-closed-module`. */
bool p2p_rule_nvidia_closed(const struct p2p_nvidia_module *nvidia, const char *device,
			    enum p2pdma_severity severity, struct p2pdma_diagnosis *out);

/* `importer-missing`: not installed, unsigned under Secure Boot, not loaded, or not granted. */
bool p2p_rule_importer_missing(const struct p2p_system *system, const struct p2p_function *card,
			       enum p2pdma_severity severity, struct p2pdma_diagnosis *out);

#endif
