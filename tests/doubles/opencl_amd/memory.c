// SPDX-License-Identifier: MIT
/* Memory objects, and the two pools that the kernel driver keeps for each GPU. */
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/opencl_amd/objects.h"

/* AMD's header shifts a signed int, so its masks hold bits 31 to 63. */
#define EXTERNAL_MASK  (~(EXTERNAL_PHYSICAL - 1))
#define USE_PERSISTENT ((cl_mem_flags)1 << 6)
#define ACCESS_FLAGS   (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define MAX_ALLOCATION GIB

static LIST_HEAD(, _cl_mem) imports;

bool memory_is_external(cl_mem memory)
{
	return memory->flags & EXTERNAL_MASK;
}

static uint64_t pool_size(void)
{
	return p2p_min(runtime.setup.aperture_mib, 96) * MIB;
}

static bool allocate_local(cl_mem memory)
{
	memory->bytes = calloc(1, memory->size);
	memory->local = true;
	return memory->bytes;
}

/* The first gap that fits. Nothing clears the marker. */
static bool allocate_export(cl_mem memory, cl_device_id device)
{
	uint64_t start = bus_bar_address(device->address, runtime.setup.vram_bar);
	uint64_t size = memory->size + runtime.setup.padding + PAGE;
	uint64_t address = start;
	cl_mem previous = NULL;
	cl_mem other;

	LIST_FOREACH(other, &device->exports, export_link) {
		if (other->bus.surface - address >= size)
			break;
		address = other->bus.surface + other->pool_size;
		previous = other;
	}
	if (!p2p_range_fits(address - start, size, pool_size()))
		return false;
	memory->bytes = bus_resolve(address, size);
	if (!memory->bytes)
		return false;

	memory->pool_size = size;
	memory->bus.surface = address;
	memory->bus.marker = address + size - PAGE + runtime.setup.marker_offset;
	memory->marker = memory->bytes + (memory->bus.marker - address);
	*(uint32_t *)memory->marker = AMD_DOUBLE_GARBAGE;
	if (previous)
		LIST_INSERT_AFTER(previous, memory, export_link);
	else
		LIST_INSERT_HEAD(&device->exports, memory, export_link);
	return true;
}

static bool strict_refuses(cl_mem memory, cl_device_id device)
{
	cl_mem other;

	LIST_FOREACH(other, &imports, import_link)
		if (other->device == device && other->bus.surface == memory->bus.surface)
			return true;
	return p2p_ranges_overlap(memory->bus.surface, memory->size, memory->bus.marker, PAGE);
}

/* The kernel takes any address. PAL reports success even where the kernel refused. */
static bool allocate_import(cl_mem memory, cl_device_id device)
{
	uint64_t size = memory->size + PAGE;

	if (runtime.setup.personality == AMD_STRICT && strict_refuses(memory, device))
		return false;
	if (runtime.setup.refuse_imports || size > pool_size() - device->import_pool_used)
		return runtime.setup.personality == AMD_PAL;

	memory->pool_size = size;
	memory->bytes = bus_resolve(memory->bus.surface, memory->size);
	memory->marker = bus_resolve(memory->bus.marker, sizeof(uint32_t));
	device->import_pool_used += size;
	LIST_INSERT_HEAD(&imports, memory, import_link);
	return true;
}

bool memory_allocate(cl_mem memory, cl_device_id device)
{
	bool allocated;

	if (memory->device)
		return true;
	if (runtime.setup.personality == AMD_ROCR ||
	    !(memory->flags & (BUS_ADDRESSABLE | EXTERNAL_MASK)))
		allocated = allocate_local(memory);
	else if (memory->flags & BUS_ADDRESSABLE)
		allocated = allocate_export(memory, device);
	else
		allocated = allocate_import(memory, device);
	if (allocated) {
		memory->device = device;
		memory->plugged = runtime.plugged;
	}
	return allocated;
}

static void destroy_memory(void *object)
{
	cl_mem memory = object;

	if (memory->local)
		free(memory->bytes);
	if (!memory->pool_size)
		return;
	if (memory->flags & BUS_ADDRESSABLE) {
		LIST_REMOVE(memory, export_link);
		return;
	}
	LIST_REMOVE(memory, import_link);
	/* PAL never frees the marker's object. */
	memory->device->import_pool_used -=
		runtime.setup.personality == AMD_PAL ? memory->size : memory->pool_size;
}

static bool flags_conflict(cl_mem_flags flags)
{
	cl_mem_flags access = flags & ACCESS_FLAGS;
	cl_mem_flags host = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR;

	if (access && !p2p_is_power_of_two(access))
		return true;
	if ((flags & CL_MEM_USE_HOST_PTR) &&
	    (flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)))
		return true;
	if ((flags & EXTERNAL_MASK) &&
	    (flags & (host | CL_MEM_COPY_HOST_PTR | CL_MEM_READ_WRITE | CL_MEM_READ_ONLY)))
		return true;
	return (flags & BUS_ADDRESSABLE) && (flags & host);
}

static cl_int check_create(cl_context context, cl_mem_flags flags, size_t size, const void *host)
{
	bool wants_host = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR | EXTERNAL_MASK);
	const struct bus_address *bus = host;

	if (!is(context, CONTEXT))
		return CL_INVALID_CONTEXT;
	if (flags_conflict(flags))
		return CL_INVALID_VALUE;
	if (!size || size > MAX_ALLOCATION)
		return CL_INVALID_BUFFER_SIZE;
	if (wants_host == !host)
		return CL_INVALID_HOST_PTR;
	if (bus && (flags & EXTERNAL_MASK) &&
	    (!bus->surface || !bus->marker || (bus->surface | bus->marker) % PAGE))
		return CL_INVALID_HOST_PTR;
	if ((flags & USE_PERSISTENT) && (flags & (BUS_ADDRESSABLE | EXTERNAL_MASK)))
		return CL_INVALID_VALUE;
	return CL_SUCCESS;
}

static bool allocates_at_once(cl_context context, cl_mem_flags flags)
{
	const char *forced = getenv("DISABLE_DEFERRED_ALLOC");

	if ((flags & CL_MEM_COPY_HOST_PTR) || (forced && !strcmp(forced, "1")))
		return true;
	return runtime.setup.personality != AMD_GSL && context->device_count == 1;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
			    cl_int *error)
{
	cl_int status;
	cl_mem memory;

	ENTER_CREATE("clCreateBuffer", error);
	status = check_create(context, flags, size, host);
	if (status)
		return created(NULL, status, error);

	memory = object_new(sizeof(*memory), MEMORY, context, destroy_memory);
	memory->flags = flags;
	memory->size = flags & (BUS_ADDRESSABLE | EXTERNAL_MASK) ? p2p_align_up(size, PAGE) : size;
	if (flags & EXTERNAL_MASK) {
		memory->flags |= CL_MEM_WRITE_ONLY;
		memory->bus = *(struct bus_address *)host;
		runtime.counts.imports++;
	}
	if (allocates_at_once(context, flags) && !memory_allocate(memory, context->devices[0])) {
		release(memory);
		return created(NULL, CL_MEM_OBJECT_ALLOCATION_FAILURE, error);
	}
	if (flags & CL_MEM_COPY_HOST_PTR)
		memcpy(memory->bytes, host, size);
	return created(memory, CL_SUCCESS, error);
}

/* The double has no sub-buffers of ordinary memory either, and says so with another error. */
static cl_mem create_sub_buffer(cl_mem memory, cl_mem_flags flags, cl_buffer_create_type type,
				const void *region, cl_int *error)
{
	bool refused = memory->flags & (BUS_ADDRESSABLE | EXTERNAL_MASK);

	return created(NULL, refused ? CL_INVALID_VALUE : CL_OUT_OF_RESOURCES, error);
}

static cl_int get_memory_info(cl_mem memory, cl_mem_info name, size_t room, void *out,
			      size_t *out_size)
{
	ENTER("clGetMemObjectInfo");
	if (!is(memory, MEMORY))
		return CL_INVALID_MEM_OBJECT;
	switch (name) {
	case CL_MEM_FLAGS:
		return ANSWER(cl_mem_flags, memory->flags);
	case CL_MEM_SIZE:
		return ANSWER(size_t, memory->size);
	case CL_MEM_CONTEXT:
		return ANSWER(cl_context, memory->object.context);
	default:
		return CL_INVALID_VALUE;
	}
}

static cl_int retain_memory(cl_mem memory)
{
	return retain_call(memory, MEMORY, CL_INVALID_MEM_OBJECT);
}

static cl_int release_memory(cl_mem memory)
{
	return release_call(memory, MEMORY, CL_INVALID_MEM_OBJECT);
}

void memory_add_calls(void)
{
	dispatch.clCreateBuffer = create_buffer;
	dispatch.clCreateSubBuffer = create_sub_buffer;
	dispatch.clGetMemObjectInfo = get_memory_info;
	dispatch.clRetainMemObject = retain_memory;
	dispatch.clReleaseMemObject = release_memory;
}
