/* SPDX-License-Identifier: MIT */
#ifndef P2P_ADDRESS_H
#define P2P_ADDRESS_H

#include <stdbool.h>

/* Room for "ffffffff:ff:1f.7". */
#define P2P_PCI_ADDRESS_SIZE 20

/* Spells @text, a PCI address in any form that `lspci -s` takes for one function, as sysfs does. */
bool p2p_pci_address_parse(const char *text, char address[P2P_PCI_ADDRESS_SIZE]);

#endif
