// SPDX-License-Identifier: MIT
/* The host's reads and writes of a buffer. */
#include <string.h>

#include "core/arguments.h"
#include "core/buffer.h"
#include "core/mmio/mmio.h"

static int copy_by_window(struct p2pdma_buffer *buffer, enum p2pdma_access access, uint64_t offset,
			  void *host, size_t size)
{
	int result = p2p_buffer_open_window(buffer);
	uint8_t *device;

	if (!result)
		result = p2p_buffer_sync(buffer, access, true);
	if (result)
		return result;
	device = buffer->window.address + offset;
	if (!buffer->window.is_mmio) {
		if (access == P2PDMA_ACCESS_WRITE)
			memcpy(device, host, size);
		else
			memcpy(host, device, size);
	} else if (access == P2PDMA_ACCESS_WRITE) {
		p2p_mmio_write(device, host, size);
		p2p_mmio_flush(device + size - 1);
	} else {
		p2p_mmio_read(host, device, size);
	}
	return p2p_buffer_sync(buffer, access, false);
}

static bool has_engine(const struct p2pdma_buffer *buffer)
{
	return buffer->ops->buffer_write && !buffer->import.bar;
}

static int transfer(struct p2pdma_buffer *buffer, enum p2pdma_access access, uint64_t offset,
		    void *host, size_t size)
{
	int result = p2p_buffer_check(buffer, offset, size);

	if (result || !size)
		return result;
	if (!has_engine(buffer) || buffer->copy_method == P2PDMA_COPY_WINDOW)
		return copy_by_window(buffer, access, offset, host, size);
	if (access == P2PDMA_ACCESS_WRITE)
		return buffer->ops->buffer_write(buffer, offset, host, size);
	return buffer->ops->buffer_read(buffer, offset, host, size);
}

int p2pdma_buffer_write(struct p2pdma_buffer *buffer, uint64_t offset, const void *data,
			size_t size)
{
	if (!p2p_enter(buffer && (data || !size)))
		return p2p_fail_null();
	return transfer(buffer, P2PDMA_ACCESS_WRITE, offset, (void *)data, size);
}

int p2pdma_buffer_read(struct p2pdma_buffer *buffer, uint64_t offset, void *data, size_t size)
{
	if (!p2p_enter(buffer && (data || !size)))
		return p2p_fail_null();
	return transfer(buffer, P2PDMA_ACCESS_READ, offset, data, size);
}

static int check_method(struct p2pdma_buffer *buffer, enum p2pdma_copy_method method)
{
	switch (method) {
	case P2PDMA_COPY_FASTEST:
		return 0;
	case P2PDMA_COPY_WINDOW:
		return p2p_buffer_open_window(buffer);
	case P2PDMA_COPY_ENGINE:
		if (has_engine(buffer))
			return 0;
		p2p_report(ERROR, P2P_UNSUPPORTED, buffer->device->name,
			   "no copy engine moves data between the host and %s",
			   buffer->import.bar ? "an imported BAR" : "this device's memory");
		p2p_suggest("Use P2PDMA_COPY_FASTEST or P2PDMA_COPY_WINDOW.");
		return -EOPNOTSUPP;
	}
	return p2p_fail(EINVAL, P2P_INVALID_ARGUMENT, NULL, "%u is not a copy method",
			(unsigned int)method);
}

int p2pdma_buffer_set_copy_method(struct p2pdma_buffer *buffer, enum p2pdma_copy_method method)
{
	int result;

	if (!p2p_enter(buffer))
		return p2p_fail_null();
	result = p2p_buffer_check(buffer, 0, 0);
	if (!result)
		result = check_method(buffer, method);
	if (!result)
		buffer->copy_method = method;
	return result;
}
