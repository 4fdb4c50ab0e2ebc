// SPDX-License-Identifier: MIT
/* Each route under lockdown, which lasts until the guest ends. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "tests/guest/support/bench.h"

static int lock_down(void **state)
{
	return write_setting("integrity", "/sys/kernel/security/lockdown");
}

static void the_module_maps_memory_but_no_bar(void **state)
{
	struct bench bench;

	grant(EDU, BOUND);
	bench_allocate(&bench, BOUND);
	assert_ok(p2pdma_peer_open(bench.context, EDU, NULL, &bench.peer));
	assert_fails(p2pdma_bar_open(bench.peer, 0, 0, &bench.registers), EPERM, "lockdown");
	bench_disconnect(&bench);

	grant(EDU, SHARED);
	bench_connect(&bench, EDU);
	assert_dma_works(&bench);
	bench_close(&bench);
}

static void an_unsigned_module_is_explained(void **state)
{
	struct bench bench;

	bind_driver(EDU, NULL);
	bind_driver(NVME, NULL);
	assert_ok((int)syscall(SYS_delete_module, "p2pdma", O_NONBLOCK));
	bench_allocate(&bench, BOUND);
	assert_ok(p2pdma_peer_open(bench.context, EDU, NULL, &bench.peer));
	assert_fails(p2pdma_bar_open(bench.peer, 0, 0, &bench.registers), EPERM, "lockdown");
	assert_fails(p2pdma_buffer_map(bench.buffer, bench.peer, NULL, &bench.mapping), ENODEV,
		     "importer-missing");
	assert_finding("importer-missing", "sign");
	bench_close(&bench);
}

static void vfio_works(void **state)
{
	struct bench bench;

	grant(EDU, VFIO);
	bench_allocate(&bench, VFIO);
	bench_connect(&bench, EDU);
	assert_dma_works(&bench);
	bench_close(&bench);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		leakless_test(the_module_maps_memory_but_no_bar),
		leakless_test(an_unsigned_module_is_explained),
		leakless_test(vfio_works),
	};

	return cmocka_run_group_tests(tests, lock_down, NULL);
}
