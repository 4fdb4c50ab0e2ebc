// SPDX-License-Identifier: MIT
#include "core/machine/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Digits only: strtoul() alone would also take signs, spaces and "0x". */
static bool read_number(const char **text, unsigned long *value)
{
	size_t length = strspn(*text, "0123456789abcdefABCDEF");
	char *end;

	*value = strtoul(*text, &end, 16);
	*text += length;
	return length && length <= 8 && end == *text;
}

bool p2p_pci_address_parse(const char *text, char address[P2P_PCI_ADDRESS_SIZE])
{
	unsigned long domain = 0, bus, device, function = 0;

	if (!read_number(&text, &bus) || *text++ != ':' || !read_number(&text, &device))
		return false;
	if (*text == ':') {
		text++;
		domain = bus;
		bus = device;
		if (!read_number(&text, &device))
			return false;
	}
	if (*text == '.') {
		text++;
		if (!read_number(&text, &function))
			return false;
	}
	if (*text || bus > 0xff || device > 0x1f || function > 7)
		return false;
	snprintf(address, P2P_PCI_ADDRESS_SIZE, "%04x:%02lx:%02lx.%lx", (unsigned int)domain, bus,
		 device, function);
	return true;
}
