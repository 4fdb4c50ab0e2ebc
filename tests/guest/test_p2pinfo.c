// SPDX-License-Identifier: MIT
/* Each test causes a fault, has p2pinfo name it, and runs the fix that p2pinfo printed. */
#include "tests/guest/support/machine.h"
#include "tests/support/tool.h"
#include "tools/common/parse.h"

#define PATH	  "p2pinfo --json path " EDU " " IVSHMEM
#define DOCTOR	  "p2pinfo --json doctor"
#define NO_ROOT	  "setpriv --reuid=65534 --regid=65534 --clear-groups "
#define ROOT_PORT "0000:00:02.0"

static void shell(const char *command)
{
	assert_status(run_tool("%s", command), 0);
}

static const struct tool_run *report(const char *command, int status)
{
	const struct tool_run *run = run_tool("%s", command);

	assert_status(run, status);
	require(run->json);
	return run;
}

static json_t *expect(const struct tool_run *run, const char *code, const char *device)
{
	json_t *finding;
	size_t i;

	json_array_foreach(json_object_get(run->json, "findings"), i, finding)
		if (!strcmp(text_at(finding, "code"), code) &&
		    !strcmp(text_at(finding, "device"), device))
			return finding;
	fail_msg("no %s for '%s' in %s", code, device, run->out);
	return NULL;
}

/* Runs each `command` of a finding's fix. */
static void follow_fix(const json_t *finding)
{
	char *fix = strdup(text_at(finding, "fix")), *rest = fix;
	int count = 0;

	for (; strsep(&rest, "`") && rest; count++)
		shell(strsep(&rest, "`"));
	free(fix);
	assert_true(count > 0);
}

static json_t *find_bar(const json_t *devices, const char *address, int index)
{
	json_t *device, *bar;
	size_t i, k;

	json_array_foreach(devices, i, device)
		json_array_foreach(json_object_get(device, "bars"), k, bar)
			if (!strcmp(text_at(device, "address"), address) &&
			    json_integer_value(json_object_get(bar, "index")) == index)
				return bar;
	return NULL;
}

static void every_bar_agrees_with_lspci(void **state)
{
	json_t *list = json_incref(report("p2pinfo --json list --all", 0)->json), *device;
	json_t *devices = json_object_get(list, "devices");
	char *rest = run_tool("lspci -Dnvv")->out, *line;
	const char *address = "";
	size_t i, count = 0;

	while ((line = strsep(&rest, "\n"))) {
		uint64_t size;
		json_t *bar;

		if (*line && *line != '\t')
			address = strsep(&line, " ");
		if (!line || strncmp(line, "\tRegion ", 8) != 0)
			continue;
		bar = find_bar(devices, address, line[8] - '0');
		require(bar);
		assert_int_equal(strtoull(text_at(bar, "address"), NULL, 16),
				 strtoull(strstr(line, " at ") + 4, NULL, 16));
		assert_int_equal(json_is_true(json_object_get(bar, "prefetchable")),
				 strstr(line, ", prefetchable") != NULL);
		line[strlen(line) - 1] = '\0';
		assert_true(parse_size(strrchr(line, '=') + 1, &size));
		assert_int_equal(json_integer_value(json_object_get(bar, "size")), size);
		count++;
	}
	assert_true(count >= 8);
	json_array_foreach(devices, i, device)
		count -= json_array_size(json_object_get(device, "bars"));
	assert_int_equal(count, 0);
	json_decref(list);
}

static void decode_and_bus_mastering_off(void **state)
{
	const struct tool_run *run;
	json_t *decode;

	/* This also makes the bridges above it bus masters. */
	assert_ok(write_setting("1", "/sys/bus/pci/devices/" EDU "/enable"));
	shell("setpci -s " EDU " COMMAND=0:4 && setpci -s " IVSHMEM " COMMAND=0:2");
	run = report(PATH, 1);
	assert_string_equal(text_at(run->json, "write"), "blocked");
	decode = json_incref(expect(run, "memory-decode-off", IVSHMEM));
	follow_fix(expect(run, "bus-master-off", EDU));
	follow_fix(decode);
	json_decref(decode);
	expect(report(PATH, 0), "virtual-machine", "");
}

static void a_cleared_bar_register(void **state)
{
	shell("setpci -s " FAR_EDU " BASE_ADDRESS_0=0");
	follow_fix(expect(report(DOCTOR, 1), "bar-stale", FAR_EDU));
	assert_null(reported_finding(report(DOCTOR, 0), "bar-stale"));
}

static void a_translating_iommu(void **state)
{
	follow_fix(expect(report(PATH " --physical", 1), "iommu-translating", EDU));
	assert_null(reported_finding(report(PATH " --physical", 0), "iommu-translating"));
}

static void acs_on_a_root_port(void **state)
{
	follow_fix(expect(report(DOCTOR, 0), "acs-redirect", ROOT_PORT));
	expect(report(DOCTOR, 0), "acs-redirect", "0000:00:03.0");
}

static int open_bar(void)
{
	struct p2pdma_context *context;
	struct p2pdma_peer *peer;
	struct p2pdma_bar *bar;
	int result;

	assert_ok(p2pdma_context_open(NULL, &context));
	assert_ok(p2pdma_peer_open(context, NVME, NULL, &peer));
	result = p2pdma_bar_open(peer, 0, 0, &bar);
	p2pdma_bar_close(bar);
	p2pdma_peer_close(peer);
	p2pdma_context_close(context);
	return result;
}

static void a_drivers_claim(void **state)
{
	assert_fails(open_bar(), EBUSY, "bar-claimed");
	follow_fix(expect(report("p2pinfo --json path " EDU " " NVME, 0), "bar-claimed", NVME));
	assert_ok(open_bar());
}

static void no_root(void **state)
{
	const struct tool_run *run = report(NO_ROOT DOCTOR, 0);

	expect(run, "not-permitted", "");
	expect(run, "acs-unknown", ROOT_PORT);
	assert_null(reported_finding(run, "acs-redirect"));
}

static void lockdown(void **state)
{
	assert_null(reported_finding(report(DOCTOR, 0), "lockdown"));
	assert_ok(write_setting("integrity", "/sys/kernel/security/lockdown"));
	expect(report(DOCTOR, 0), "lockdown", "");
	assert_fails(open_bar(), EPERM, "lockdown");
}

static void a_snapshot_and_a_dump_tell_the_same(void **state)
{
	shell("p2pinfo snapshot /tmp/snapshot");
	shell("for command in doctor 'list --all'; do p2pinfo --json $command >/tmp/live && "
	      "p2pinfo --root /tmp/snapshot --json $command | diff /tmp/live - || exit; done");
	shell("p2pinfo tree --dot | grep -e --  >/tmp/live && lspci -nxxxx | "
	      "p2pinfo --dump - tree --dot | grep -e -- | diff /tmp/live -");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_bar_agrees_with_lspci),
		cmocka_unit_test(decode_and_bus_mastering_off),
		cmocka_unit_test(a_cleared_bar_register),
		cmocka_unit_test(a_translating_iommu),
		cmocka_unit_test(acs_on_a_root_port),
		cmocka_unit_test(a_drivers_claim),
		cmocka_unit_test(no_root),
		cmocka_unit_test(lockdown),
		cmocka_unit_test(a_snapshot_and_a_dump_tell_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
