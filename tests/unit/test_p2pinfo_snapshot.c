// SPDX-License-Identifier: MIT
#include <linux/pci_regs.h>

#include "tests/support/tool.h"
#include "tests/support/tree.h"

#define SECRET "s3cr3t!!"

static const char *root, *copy;

/* With one of everything that a snapshot must carry, and a secret wherever machines have one. */
static int eventful_machine(void **state)
{
	static const char *const files[][2] = {
		{ "proc/sys/kernel/osrelease", "6.12.9\n" },
		{ "proc/sys/kernel/hostname", SECRET },
		{ "proc/cmdline", "systemd.hostname=" SECRET " iommu=pt\n" },
		{ "proc/cpuinfo",
		  "vendor_id: GenuineIntel\ncpu family: 6\nflags: fpu\nSerial: " SECRET },
		{ "proc/driver/nvidia/version",
		  "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.1  (root@" SECRET ")\n" },
		{ "proc/iomem", "0-0 : " SECRET "\n0-0 : " TREE_CARD "\n  0-0 : xdma\n" },
		{ "boot/config-6.12.9",
		  "CONFIG_IO_STRICT_DEVMEM=y\nCONFIG_DEFAULT_HOSTNAME=" SECRET },
		{ "lib/modules/6.12.9/modules.dep", "updates/p2pdma.ko:\n" },
		{ "sys/kernel/security/lockdown", "none [integrity] confidentiality\n" },
		{ "sys/module/amdgpu/parameters/direct_gma_size", "96\n" },
		{ "sys/devices/system/node/node1/cpulist", "8-15\n" },
		{ "sys/devices/system/cpu/cpu8/topology/physical_package_id", "1\n" },
		{ "sys/bus/pci/devices/" TREE_CARD "/vpd", SECRET },
		{ "sys/bus/pci/devices/" TREE_GPU "/resource1_resize", "0000000000018000\n" },
		{ "sys/bus/pci/devices/" TREE_GPU "/power_state", "D3hot\n" },
		{ "sys/bus/pci/devices/" TREE_GPU "/power/runtime_status", "suspended\n" },
		{ "sys/bus/pci/devices/0000:81:00.0/mem_info_vis_vram_total", "268435456\n" },
		{ "sys/bus/pci/devices/0000:81:00.0/unique_id", SECRET },
		{ "sys/bus/pci/devices/0000:04:00.1/p2pdma/p2pdma!0000:04:00.1/dev", "10:1\n" },
	};
	static const struct tree_function functions[] = {
		{ "0000:80:00.0", NULL, 0x80862030, 0, TREE_ROOT_PORT, .numa_node = 1 },
		{ "0000:81:00.0", "0000:80:00.0", 0x100267c4, 0x030000, .numa_node = 1, .width = 4,
		  .bars = { { 0xb0000000, 256 * MIB } }, .driver = "amdgpu", .iommu = "DMA-FQ" },
		{ "0000:04:00.1", "0000:02:01.0", 0x10ee903f, 0x058000,
		  .physical_function = TREE_CARD },
	};
	uint64_t serial;

	root = tree_one_switch();
	copy = temp_folder();
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		tree_add(root, &functions[i]);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		tree_write(root, files[i][0], "%s", files[i][1]);
	memcpy(&serial, SECRET, sizeof(serial));
	tree_set_config(root, TREE_CARD, 0x100, PCI_EXT_CAP_ID_DSN, 4);
	tree_set_config(root, TREE_CARD, 0x104, serial, sizeof(serial));
	tree_set_config(root, "0000:02:01.0", 0x106, TREE_ACS_REDIRECT, 2);
	tree_cut(root, tree_attribute("0000:81:00.0", "config"), 64);
	return 0;
}

static void assert_same_reports(const char *options, const char *const *commands)
{
	assert_status(run_tool("p2pinfo %s snapshot %s", options, copy), 0);
	for (; *commands; commands++) {
		char *original = strdup(run_tool("p2pinfo %s --json %s", options, *commands)->out);

		assert_contains(original, "schema");
		assert_string_equal(run_tool("p2pinfo --root %s --json %s", copy, *commands)->out,
				    original);
		free(original);
	}
}

static void a_snapshot_gives_the_same_reports_and_no_secret(void **state)
{
	char options[256];

	snprintf(options, sizeof(options), "--root %s", root);
	assert_same_reports(options,
			    (const char *[]){ "list --all", "doctor", "matrix", "tree", NULL });
	assert_status(run_tool("grep -rq '" SECRET "' %s", root), 0);
	assert_status(run_tool("grep -r '" SECRET "' %s", copy), 1);
	assert_contains(run_tool("cat %s/proc/cmdline", copy)->out, "iommu=pt");
}

static void so_does_one_of_this_machine(void **state)
{
	assert_same_reports("", (const char *[]){ "list --all", "doctor", NULL });
}

static void a_folder_with_files_is_left_alone(void **state)
{
	const struct tool_run *run;

	tree_write(copy, ".notes", "mine");
	run = run_tool("p2pinfo --root %s snapshot %s", root, copy);
	assert_status(run, 2);
	assert_contains(run->err, "has files in it");
	assert_status(run_tool("p2pinfo --root %s snapshot %s/.notes", root, copy), 2);
	assert_string_equal(run_tool("ls -A %s; cat %s/.notes", copy, copy)->out, ".notes\nmine");
}

static void a_snapshot_that_cannot_be_finished_is_removed(void **state)
{
	const struct tool_run *run = run_tool(
		"trap '' XFSZ; ulimit -f 2; p2pinfo --root %s snapshot %s/new", root, copy);

	assert_status(run, 2);
	assert_contains(run->err, "cannot write the snapshot");
	assert_string_equal(run_tool("ls -A %s", copy)->out, "");
}

static void another_format_or_a_damaged_file_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"format\": 2}", "format 2" },
		{ "{\"format\": 1, \"backends\": 7}", "damaged" },
		{ "{\"format\": 1, \"backe", "damaged" },
		{ "", "damaged" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct tool_run *run;

		tree_write(root, "p2pinfo.json", "%s", cases[i][0]);
		run = run_tool("p2pinfo --root %s doctor", root);
		assert_status(run, 2);
		assert_contains(run->err, cases[i][1]);
	}
}

static void what_the_back_ends_said_is_read_back(void **state)
{
	const struct tool_run *run;

	tree_write(root, "p2pinfo.json",
		   "{\"format\": 1, \"backends\": [7, {\"name\": \"cuda\", \"available\": true, "
		   "\"devices\": [{\"name\": \"cuda:0\", \"model\": \"\\u001b[2J\", \"address\": "
		   "\"" TREE_GPU "\", \"exports\": false, \"aperture\": {\"size\": 268435456, "
		   "\"free\": 1048576}, \"finding\": {\"code\": \"export-unsupported\", "
		   "\"message\": \"a GeForce\", \"fix\": \"Use another.\"}}]}]}");
	run = run_tool("p2pinfo --root %s list", root);
	assert_contains(run->out, "cuda:0: ?[2J");
	assert_contains(run->out, "BAR1: 256 MiB, of which 1 MiB is free");
	run = run_tool("p2pinfo --root %s path 4:0 cuda:0 --size 2M --json", root);
	assert_contains(text_at(reported_finding(run, "aperture-too-small"), "message"),
			"2 MiB must be reachable at once, but only 1 MiB of the 256 MiB of BAR1");
	run = run_tool("p2pinfo --root %s doctor --json", root);
	assert_string_equal(text_at(reported_finding(run, "export-unsupported"), "severity"),
			    "warning");
}

/* The archive is never made anew: it stands for the snapshots in old bug reports. */
static void a_snapshot_of_release_1_0_is_still_read(void **state)
{
	static const char *const codes[] = {
		"acs-redirect",		"acs-unknown",	     "lockdown",     "bar-claimed",
		"nvidia-closed-module", "importer-missing",  "powered-down", "link-downgraded",
		"iommu-translating",	"aperture-too-small"
	};
	const struct tool_run *run = run_tool("tar -C %s -xzf tests/data/snapshot-1.0.tar.gz && "
					      "p2pinfo --root %s/snapshot --json doctor",
					      copy, copy);

	assert_status(run, 0);
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		assert_non_null(reported_finding(run, codes[i]));
	run = run_tool("p2pinfo --root %s/snapshot --json path 4:0 81:0", copy);
	assert_string_equal(text_at(run->json, "route"), "cross-socket");
	assert_contains(run_tool("p2pinfo --root %s/snapshot", copy)->out, "memfd");
}

#define machine_test(test) cmocka_unit_test_setup(test, eventful_machine)

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(a_snapshot_gives_the_same_reports_and_no_secret),
		machine_test(so_does_one_of_this_machine),
		machine_test(a_folder_with_files_is_left_alone),
		machine_test(a_snapshot_that_cannot_be_finished_is_removed),
		machine_test(another_format_or_a_damaged_file_is_refused),
		machine_test(what_the_back_ends_said_is_read_back),
		machine_test(a_snapshot_of_release_1_0_is_still_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
