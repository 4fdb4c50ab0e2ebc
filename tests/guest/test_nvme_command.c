// SPDX-License-Identifier: MIT
/*
 * test_nvme_command [EXTRA]: what a user would give `p2pbench verify` as its --command. The NVMe
 * controller writes standard input to P2PDMA_ADDRESS, and EXTRA bytes more than it should.
 */
#include "tests/guest/support/bench.h"
#include "tests/guest/support/nvme.h"

static size_t extra;

static uint64_t number_in(const char *variable)
{
	const char *text = getenv(variable);

	require(text);
	return strtoull(text, NULL, 0);
}

static void the_card_writes(void **state)
{
	static uint8_t pattern[128 * KIB];
	size_t size = fread(pattern, 1, sizeof(pattern) - extra, stdin);
	struct p2pdma_context *context;
	struct p2pdma_device *memory;
	struct p2pdma_peer *peer;
	struct nvme *nvme;

	assert_int_equal(size, number_in("P2PDMA_SIZE"));
	assert_ok(p2pdma_context_open(NULL, &context));
	assert_ok(p2pdma_peer_open(context, NVME, NULL, &peer));
	memory = open_dmabuf_device(context);
	nvme = nvme_open(peer, open_bar(peer, 0), memory);
	nvme_put(nvme, number_in("P2PDMA_ADDRESS"), pattern, size + extra);
	nvme_close(nvme);
	p2pdma_device_close(memory);
	p2pdma_peer_close(peer);
	p2pdma_context_close(context);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_card_writes),
	};

	extra = argc > 1 ? strtoul(argv[1], NULL, 0) % KIB : 0;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
