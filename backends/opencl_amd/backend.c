// SPDX-License-Identifier: MIT
/* AMD's DirectGMA, through OpenCL's cl_amd_bus_addressable_memory. */
#include <string.h>

#include "backends/opencl_amd/queue.h"

static bool claims(const char *device_name)
{
	return !strncmp(device_name, "amd:", strlen("amd:"));
}

const struct p2p_backend_ops p2p_opencl_amd_backend = {
	.name = "opencl_amd",
	.imports_physical = true,
	.claims = claims,
	.load = p2p_amd_load,
	.unload = p2p_amd_unload,

	.device_open = p2p_amd_device_open,
	.device_close = p2p_amd_device_close,
	.device_explain = p2p_amd_device_explain,
	.device_aperture = p2p_amd_device_aperture,

	.buffer_alloc = p2p_amd_buffer_alloc,
	.buffer_import = p2p_amd_buffer_import,
	.buffer_release = p2p_amd_buffer_release,
	.buffer_open_window = p2p_amd_buffer_open_window,
	.buffer_read = p2p_amd_buffer_read,
	.buffer_write = p2p_amd_buffer_write,

	.marker_open = p2p_amd_marker_open,
	.marker_read = p2p_amd_marker_read,
	.marker_write = p2p_amd_marker_write,
	.marker_poll = p2p_amd_marker_poll,

	.queue_open = p2p_amd_queue_open,
	.queue_close = p2p_amd_queue_close,
	.queue_copy = p2p_amd_queue_copy,
	.copy_check = p2p_amd_copy_check,
	.queue_copy_pitched = p2p_amd_queue_copy_pitched,
	.queue_wait = p2p_amd_queue_wait,
	.queue_signal = p2p_amd_queue_signal,
	.queue_doorbell = p2p_amd_queue_doorbell,
	.queue_finish = p2p_amd_queue_finish,
	.queue_cancel = p2p_amd_queue_cancel,
};
