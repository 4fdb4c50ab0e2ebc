// SPDX-License-Identifier: MIT
/* The physical address space: every BAR that sysfs lists, mapped when it is first reached. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/doubles/opencl_amd/objects.h"

struct bar {
	uint64_t address;
	uint64_t size;
	uint8_t *bytes;
};

static struct bar mapped[16];
static size_t mapped_count;

static struct bar read_bar(const char *device, unsigned int index)
{
	struct bar bar = { 0 };
	char path[PATH_MAX];
	char line[128];
	FILE *file;

	snprintf(path, sizeof(path), "%s/sys/bus/pci/devices/%s/resource", runtime.setup.root,
		 device);
	file = fopen(path, "re");
	if (!file)
		return bar;
	for (unsigned int i = 0; i <= index && fgets(line, sizeof(line), file); i++) {
		char *end;

		bar.address = strtoull(line, &end, 16);
		bar.size = bar.address ? strtoull(end, NULL, 16) - bar.address + 1 : 0;
	}
	fclose(file);
	return bar;
}

static bool holds(const struct bar *bar, uint64_t address, uint64_t size)
{
	return address >= bar->address && p2p_range_fits(address - bar->address, size, bar->size);
}

static void *map_bar(const char *device, unsigned int index, struct bar bar, uint64_t address)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/sys/bus/pci/devices/%s/resource%u", runtime.setup.root,
		 device, index);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	bar.bytes = mmap(NULL, bar.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (bar.bytes == MAP_FAILED || mapped_count == ARRAY_SIZE(mapped))
		abort();
	mapped[mapped_count++] = bar;
	return bar.bytes + (address - bar.address);
}

uint64_t bus_bar_address(const char *device, unsigned int index)
{
	return read_bar(device, index).address;
}

void *bus_resolve(uint64_t address, uint64_t size)
{
	char path[PATH_MAX];
	struct dirent *entry;
	void *found = NULL;
	DIR *devices;

	for (size_t i = 0; i < mapped_count; i++)
		if (holds(&mapped[i], address, size))
			return mapped[i].bytes + (address - mapped[i].address);

	snprintf(path, sizeof(path), "%s/sys/bus/pci/devices", runtime.setup.root);
	devices = opendir(path);
	if (!devices)
		return NULL;
	while (!found && (entry = readdir(devices))) {
		for (unsigned int index = 0; index < 6 && !found; index++) {
			struct bar bar = read_bar(entry->d_name, index);

			if (holds(&bar, address, size))
				found = map_bar(entry->d_name, index, bar, address);
		}
	}
	closedir(devices);
	return found;
}

void bus_reset(void)
{
	for (size_t i = 0; i < mapped_count; i++)
		munmap(mapped[i].bytes, mapped[i].size);
	mapped_count = 0;
}
