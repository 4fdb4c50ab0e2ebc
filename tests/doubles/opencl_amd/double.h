/* SPDX-License-Identifier: MIT */
/*
 * A double of AMD's OpenCL runtime: an ICD that the real loader loads. It follows ROCm/clr and
 * GPUOpen-Drivers/pal, and declares the extension anew, so that it shares no mistake with the
 * library. Physical addresses are resolved through sysfs, be that a fake tree or a guest's own.
 */
#ifndef TESTS_OPENCL_AMD_DOUBLE_H
#define TESTS_OPENCL_AMD_DOUBLE_H

#include <stdbool.h>
#include <stdint.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define BUS_ADDRESSABLE	  ((cl_mem_flags)1 << 30)
#define EXTERNAL_PHYSICAL ((cl_mem_flags)1 << 31)
#define DEVICE_TOPOLOGY	  0x4037

struct bus_address {
	cl_ulong surface;
	cl_ulong marker;
};

typedef cl_int wait_signal_fn(cl_command_queue queue, cl_mem memory, cl_uint value, cl_uint count,
			      const cl_event *after, cl_event *event);
typedef cl_int write_signal_fn(cl_command_queue queue, cl_mem memory, cl_uint value,
			       cl_ulong offset, cl_uint count, const cl_event *after,
			       cl_event *event);
typedef cl_int make_resident_fn(cl_command_queue queue, cl_uint memory_count, cl_mem *memories,
				cl_bool blocking, struct bus_address *addresses, cl_uint count,
				const cl_event *after, cl_event *event);

enum amd_personality {
	AMD_PAL,    /* amdgpu-pro: hides a failed import */
	AMD_GSL,    /* fglrx and Windows before 2018: allocates at first use */
	AMD_ROCR,   /* ROCm: accepts every call and does nothing */
	AMD_STRICT, /* not AMD's behaviour: the specification and our conjectures, enforced */
};

#define AMD_DOUBLE_MAX_GPUS 2
#define AMD_DOUBLE_GARBAGE  0xdeadbeefu /* a new marker's value */

struct amd_setup {
	enum amd_personality personality;
	const char *root;		       /* holds sys/; "" for this machine */
	const char *gpus[AMD_DOUBLE_MAX_GPUS]; /* PCI addresses */
	unsigned int vram_bar;		       /* the export pool is at the start of it */
	unsigned int aperture_mib;
	uint64_t padding;	/* between a surface and its marker's page */
	uint32_t marker_offset; /* within that page */
	bool refuse_imports;	/* the kernel does, for a reason of its own */
	bool fail_pinning;	/* making buffers resident does not work */
};

struct amd_counts {
	size_t objects; /* contexts, queues, memory objects and events that are alive */
	size_t imports; /* external buffers ever asked for */
	size_t hardware_waits;
	size_t hardware_signals;
	size_t lost_writes; /* by the GPU: into a failed import, or to an address in no BAR */
	uint64_t export_pool_used;
	uint64_t import_pool_used;
};

/*
 * The ICD exports this as `amd_double_controls`. A program that does not know the double sees a PAL
 * runtime with a pool of 32 MiB, if AMD_DOUBLE_VRAM names a BAR of this machine: "0000:04:00.0/2".
 */
struct amd_double {
	/* Plugs GPUs in, or with NULL takes them out. @setup's strings are borrowed. */
	void (*set_up)(const struct amd_setup *setup);
	struct amd_counts (*count)(void);
	/* The memory at a physical address, for a test that plays a card. NULL if no BAR has it. */
	void *(*physical)(uint64_t address, uint64_t size);
	/* Fails the @nth call from now, counting from 1; 0 fails none. Releases never fail. */
	void (*fail_call)(unsigned long nth);
	const char *(*failed_call)(void);
	/* The next copy is accepted, and fails when it runs. */
	void (*fault_next_copy)(void);
};

#endif
