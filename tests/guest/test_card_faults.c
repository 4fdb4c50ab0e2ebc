// SPDX-License-Identifier: MIT
/* Each allocation and system call of the pci and VFIO peers fails in turn. */
#include <p2pdma/vfio.h>

#include "tests/guest/support/bench.h"
#include "tests/support/sweep.h"
#include "tests/support/tree.h"

static struct bench bench;

/* The real card and nodes, but no other device: reading them all is another sweep's business. */
static struct p2pdma_context *open_narrow_context(void)
{
	struct p2pdma_context_options options = { sizeof(options), .root = temp_folder() };
	struct p2pdma_context *context;

	tree_link(options.root, "dev", "/dev");
	tree_link(options.root, "sys/bus/pci/devices/" EDU, "/sys/bus/pci/devices/" EDU);
	assert_ok(p2pdma_context_open(&options, &context));
	return context;
}

static int use_card(void *data)
{
	struct p2pdma_mapping *mapping = NULL;
	struct p2pdma_bar *registers = NULL;
	struct p2pdma_peer *peer = NULL;
	int result, interrupt = -1;
	uint32_t id;

	step(p2pdma_peer_open(bench.context, EDU, NULL, &peer));
	step(p2pdma_bar_open(peer, 0, 0, &registers));
	step(p2pdma_bar_read32(registers, 0, &id));
	assert_int_equal(id, EDU_ID);
	step(p2pdma_buffer_map(bench.buffer, peer, NULL, &mapping));
	if (*(enum way *)data == VFIO)
		step(p2pdma_vfio_open_interrupts(peer, &interrupt, 1));
out:
	if (interrupt >= 0)
		close(interrupt);
	p2pdma_mapping_close(mapping);
	p2pdma_bar_close(registers);
	p2pdma_peer_close(peer);
	return result;
}

static void sweep_card(enum way way)
{
	grant(EDU, way);
	/* Hundreds of resets would take most of the time. */
	assert_ok(write_setting("\n", "/sys/bus/pci/devices/" EDU "/reset_method"));
	bench = (struct bench){ .context = open_narrow_context() };
	assert_ok(p2pdma_device_open(bench.context, "host", &bench.memory));
	assert_ok(p2pdma_buffer_alloc(bench.memory, 8192, NULL, &bench.buffer));
	assert_ok(use_card(&way));

	assert_true(sweep(&one_system_fault, use_card, &way) > 10);
	assert_int_equal(read_function(EDU).bus_master, P2P_NO);
	bench_close(&bench);
	assert_ok(write_setting("default", "/sys/bus/pci/devices/" EDU "/reset_method"));
}

static void through_the_module(void **state)
{
	sweep_card(BOUND);
}

static void through_vfio(void **state)
{
	sweep_card(VFIO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		leakless_test(through_the_module),
		leakless_test(through_vfio),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
