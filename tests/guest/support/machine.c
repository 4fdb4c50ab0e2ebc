// SPDX-License-Identifier: MIT
#include "tests/guest/support/machine.h"

#include <fcntl.h>
#include <limits.h>

uint32_t read_register(struct p2pdma_bar *bar, uint64_t offset)
{
	uint32_t value;

	assert_ok(p2pdma_bar_read32(bar, offset, &value));
	return value;
}

int write_setting(const char *text, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int fd, result;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	result = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return result;
}

void bind_driver(const char *address, const char *driver)
{
	write_setting(address, "/sys/bus/pci/devices/%s/driver/unbind", address);
	assert_ok(write_setting(driver ? driver : "\n", "/sys/bus/pci/devices/%s/driver_override",
				address));
	if (driver)
		assert_ok(write_setting(address, "/sys/bus/pci/drivers/%s/bind", driver));
}

struct p2pdma_device *open_dmabuf_device(struct p2pdma_context *context)
{
	struct p2pdma_device *device;

	assert_ok(p2pdma_device_open(context, access("/dev/udmabuf", F_OK) ? "drm:card0" : "host",
				     &device));
	return device;
}

size_t count_dmabufs(void)
{
	FILE *list = fopen("/sys/kernel/debug/dma_buf/bufinfo", "re");
	size_t count = SIZE_MAX;
	char line[256];

	require(list);
	while (fgets(line, sizeof(line), list))
		if (strstr(line, " objects, "))
			count = strtoul(line + strlen("Total "), NULL, 10);
	fclose(list);
	require(count != SIZE_MAX);
	return count;
}
