// SPDX-License-Identifier: MIT
/* The real libibverbs, over soft-RoCE. */
#include <infiniband/verbs.h>

#include <p2pdma/net.h>

#include "tests/support/privilege.h"
#include "tests/support/tool.h"

#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static struct p2pdma_context *context;
static struct ibv_pd *pd;

static int try_register(const char *device_name, uint64_t size)
{
	struct p2pdma_registration *registration;
	struct p2pdma_device *device;
	struct p2pdma_buffer *buffer;
	int result;

	assert_ok(p2pdma_device_open(context, device_name, &device));
	assert_ok(p2pdma_buffer_alloc(device, size, NULL, &buffer));
	result = p2pdma_buffer_register(buffer, pd, WRITABLE, NULL, &registration);
	if (!result)
		assert_false(p2pdma_registration_get_info(registration)->dmabuf);
	p2pdma_buffer_close(buffer);
	p2pdma_registration_close(registration);
	p2pdma_device_close(device);
	return result;
}

static void the_lack_of_dmabuf_registration_is_explained(void **state)
{
	assert_ok(try_register("udmabuf", MIB));
	assert_finding("rdma-provider", "rxe0 cannot register dma-bufs: its provider");

	assert_fails(try_register("heap:system", MIB), EOPNOTSUPP, "unsupported");
	assert_finding("rdma-provider", "rxe0");
	assert_finding("unsupported", "\"udmabuf\"");
}

static void the_limit_on_locked_memory_is_named(void **state)
{
	int result;

	limit_locked_memory(256 * KIB);
	assert_ok(try_register("memfd", 128 * KIB));
	result = try_register("memfd", MIB);
	lift_locked_memory_limit();
	assert_fails(result, ENOMEM, "locked-memory");
	assert_finding("locked-memory", "256 KiB");
}

static bool is_granted(struct ibv_qp_init_attr attributes, uint32_t sends, uint32_t receives)
{
	struct ibv_qp *pair;

	attributes.cap.max_send_wr = sends;
	attributes.cap.max_recv_wr = receives;
	pair = ibv_create_qp(pd, &attributes);
	return pair && !ibv_destroy_qp(pair);
}

static void the_depth_is_what_rxe_grants(void **state)
{
	struct ibv_cq *completions = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct p2pdma_rdma_depth depth = { .struct_size = sizeof(depth) };
	struct ibv_qp_init_attr attributes = {
		.send_cq = completions,
		.recv_cq = completions,
		.cap = { .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};

	assert_ok(p2pdma_rdma_find_depth(pd, &attributes, &depth));
	assert_true(is_granted(attributes, depth.max_send_wr, depth.max_recv_wr));
	assert_false(is_granted(attributes, depth.max_send_wr + 1, 1));
	assert_false(is_granted(attributes, 1, depth.max_recv_wr + 1));

	attributes.cap.max_send_sge = 33;
	assert_fails(p2pdma_rdma_find_depth(pd, &attributes, &depth), EINVAL, "invalid-argument");
	assert_finding("invalid-argument", "max_sge 32");
	assert_int_equal(ibv_destroy_cq(completions), 0);
}

static void many_senders_move_verified_data(void **state)
{
	/* GID 1 is the interface's IPv4 address. */
	const struct tool_run *run = run_tool("/run/build/examples/many_senders rxe0 1 udmabuf");

	assert_status(run, 0);
	assert_contains(run->out, "128 messages from 4 senders arrived intact");
	assert_contains(run->err, "rdma-provider");
}

static void p2pinfo_shows_the_device(void **state)
{
	const struct tool_run *run = run_tool("p2pinfo --json nic rxe0");
	json_t *device = json_array_get(json_object_get(run->json, "rdma"), 0);
	json_t *first = json_array_get(json_object_get(device, "depths"), 0);

	assert_status(run, 0);
	assert_true(json_is_false(json_object_get(device, "dmabuf")));
	assert_true(json_is_null(json_object_get(device, "striding")));
	assert_int_equal(json_integer_value(json_object_get(first, "max_send_wr")), 32768);

	run = run_tool("mkdir /tmp/broken && : >/tmp/broken/libibverbs.so.1 && "
		       "LD_LIBRARY_PATH=/tmp/broken p2pinfo --json nic rxe0");
	assert_status(run, 1);
	assert_non_null(reported_finding(run, "library-missing"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_lack_of_dmabuf_registration_is_explained),
		cmocka_unit_test(the_limit_on_locked_memory_is_named),
		cmocka_unit_test(the_depth_is_what_rxe_grants),
		cmocka_unit_test(many_senders_move_verified_data),
		cmocka_unit_test(p2pinfo_shows_the_device),
	};
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *nic;
	int failures;

	require(devices && *devices && !strcmp(ibv_get_device_name(*devices), "rxe0"));
	nic = ibv_open_device(*devices);
	require(nic);
	pd = ibv_alloc_pd(nic);
	require(pd);
	assert_ok(p2pdma_context_open(NULL, &context));

	failures = cmocka_run_group_tests(tests, NULL, NULL);
	p2pdma_context_close(context);
	ibv_dealloc_pd(pd);
	ibv_close_device(nic);
	ibv_free_device_list(devices);
	return failures;
}
