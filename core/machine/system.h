/* SPDX-License-Identifier: MIT */
/* The facts about a machine's CPUs, kernel and drivers. Zero or "" means unknown. */
#ifndef P2P_SYSTEM_H
#define P2P_SYSTEM_H

#include "core/machine/function.h"

#define P2P_SECURE_BOOT_VARIABLE \
	"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

enum p2p_lockdown {
	P2P_LOCKDOWN_UNKNOWN,
	P2P_LOCKDOWN_NONE,
	P2P_LOCKDOWN_INTEGRITY,
	P2P_LOCKDOWN_CONFIDENTIALITY,
};

struct p2p_cpus {
	char vendor[16]; /* such as "AuthenticAMD" */
	uint32_t family;
	enum p2p_fact virtual_machine;
};

struct p2p_kernel {
	char release[72]; /* as `uname -r` */
	uint32_t major;
	uint32_t minor;
	enum p2p_lockdown lockdown;
	enum p2p_fact secure_boot;
	enum p2p_fact signed_modules_only;
	enum p2p_fact iomem_relaxed;

	/* From /boot/config-RELEASE. */
	enum p2p_fact pci_p2pdma;
	enum p2p_fact dmabuf_move_notify;
	enum p2p_fact io_strict_devmem;
	enum p2p_fact net_devmem;
	enum p2p_fact udmabuf;
	enum p2p_fact hsa_amd_p2p;
};

struct p2p_kernel_option {
	const char *name;
	size_t offset;	    /* of its fact in struct p2p_kernel */
	bool off_if_absent; /* not so for one that later kernels drop and always have on */
};

/* Ends with a NULL name. */
extern const struct p2p_kernel_option p2p_kernel_options[];

struct p2p_nvidia_module {
	enum p2p_fact loaded;
	enum p2p_fact open; /* the open kernel module, not the proprietary one */
	char version[32];
	enum p2p_fact peer_mapping_override; /* lets users without CAP_SYS_ADMIN import a BAR */
};

struct p2p_amdgpu_module {
	enum p2p_fact loaded;
	enum p2p_fact has_direct_gma; /* the parameter exists: only in AMD's DKMS driver */
	enum p2p_fact direct_gma_on;  /* unknown if the parameter cannot be read */
	uint64_t direct_gma_size;     /* in bytes, as set; the driver caps it at 96 MiB */
	char version[32];	      /* only AMD's DKMS driver states one */
};

struct p2p_importer_module {
	enum p2p_fact loaded;
	enum p2p_fact installed;
};

struct p2p_system {
	struct p2p_cpus cpus;
	struct p2p_kernel kernel;
	struct p2p_nvidia_module nvidia;
	struct p2p_amdgpu_module amdgpu;
	struct p2p_importer_module importer;
};

/* None of these fails or reports: what cannot be read is unknown. */
void p2p_system_read(const char *root, struct p2p_system *system);
void p2p_drivers_read(const char *root, struct p2p_system *system); /* all but .cpus */
void p2p_cpus_read(const char *root, struct p2p_cpus *cpus);
void p2p_kernel_read(const char *root, struct p2p_kernel *kernel);
void p2p_nvidia_module_read(const char *root, struct p2p_nvidia_module *nvidia);
void p2p_amdgpu_module_read(const char *root, struct p2p_amdgpu_module *amdgpu);
void p2p_importer_module_read(const char *root, struct p2p_importer_module *importer);

/* The socket of a NUMA node's CPUs, or -1. */
int p2p_socket_read(const char *root, int numa_node);

#endif
