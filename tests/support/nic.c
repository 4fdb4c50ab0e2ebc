// SPDX-License-Identifier: MIT
#include "tests/support/nic.h"

#include <limits.h>

void tree_add_nic(const char *root, const char *class, const char *name, const char *device)
{
	char path[PATH_MAX], target[PATH_MAX];

	snprintf(path, sizeof(path), "sys/class/%s/%s/uevent", class, name);
	tree_write(root, path, "\n");
	if (!device)
		return;
	snprintf(path, sizeof(path), "sys/class/%s/%s/device", class, name);
	snprintf(target, sizeof(target), "../../../bus/pci/devices/%s", device);
	tree_link(root, path, target);
}

const char *tree_with_mlx5(void)
{
	const char *root = tree_one_switch();
	struct tree_function nic = tree_card;

	nic.ids = 0x15b3101d;
	nic.class_code = 0x020000;
	nic.driver = "mlx5_core";
	tree_add(root, &nic);
	tree_add_nic(root, "infiniband", "mlx5_0", TREE_CARD);
	return root;
}

struct p2pdma_context *open_context_at(const char *root)
{
	struct p2pdma_context_options options = { .struct_size = sizeof(options), .root = root };
	struct p2pdma_context *context;

	assert_ok(p2pdma_context_open(&options, &context));
	return context;
}
