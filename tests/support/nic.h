/* SPDX-License-Identifier: MIT */
/* NICs in made-up machines, and memory for them to reach. */
#ifndef TESTS_NIC_H
#define TESTS_NIC_H

#include "tests/support/tree.h"

/* Lists a NIC in /sys/class/@class. @device is a path below /sys/bus/pci/devices, or NULL. */
void tree_add_nic(const char *root, const char *class, const char *name, const char *device);

/* tree_one_switch(), whose card is the RDMA device "mlx5_0". */
const char *tree_with_mlx5(void);

struct p2pdma_context *open_context_at(const char *root);

#endif
