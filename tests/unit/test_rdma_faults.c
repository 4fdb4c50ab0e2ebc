// SPDX-License-Identifier: MIT
/* Each verb, allocation and system call of the RDMA calls, failed in turn. */
#include <p2pdma/net.h>

#include "tests/doubles/verbs.h"
#include "tests/support/nic.h"
#include "tests/support/sweep.h"

static const struct fault_source verbs_faults = { verbs_double_arm, verbs_double_struck,
						  verbs_double_held };
static struct p2pdma_context *context;
static struct p2pdma_buffer *buffer;

static int use_nic(void *data)
{
	struct ibv_qp_init_attr attributes = { .qp_type = IBV_QPT_RC, .cap.max_send_sge = 1 };
	struct p2pdma_rdma_depth depth = { .struct_size = sizeof(depth) };
	struct ibv_pd *pd = verbs_double_open(&(struct verbs_double){ .name = "mlx5_0" });
	struct p2pdma_registration *registration = NULL;
	const struct p2pdma_registration_info *info;
	static uint64_t counter;
	uint64_t arrived;
	int result;

	step(p2pdma_rdma_find_depth(pd, &attributes, &depth));
	assert_true(depth.max_send_wr == 8192 && depth.max_recv_wr == 32768);

	step(p2pdma_buffer_register(buffer, pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
				    NULL, &registration));
	info = p2pdma_registration_get_info(registration);
	counter++;
	assert_true(verbs_double_write(info->mr, info->address, &counter, sizeof(counter)));
	step(p2pdma_buffer_read(buffer, 0, &arrived, sizeof(arrived)));
	assert_int_equal(arrived, counter);
out:
	p2pdma_registration_close(registration);
	verbs_double_close(pd);
	return result;
}

static int find_nearest(void *data)
{
	char name[P2PDMA_NIC_NAME_SIZE];
	int result = p2pdma_nic_find_nearest(context, TREE_GPU, P2PDMA_NIC_RDMA, name);

	assert_string_equal(name, result ? "" : "mlx5_0");
	return result;
}

static void each_verb_can_fail(void **state)
{
	assert_true(sweep(&verbs_faults, use_nic, NULL) > 10);
}

static void each_system_call_can_fail(void **state)
{
	assert_true(sweep(&one_system_fault, use_nic, NULL) > 1);
	assert_true(sweep(&lasting_system_faults, find_nearest, NULL) > 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_verb_can_fail),
		cmocka_unit_test(each_system_call_can_fail),
	};
	struct p2pdma_device *device;
	int failures;

	context = open_context_at(tree_with_mlx5());
	assert_ok(p2pdma_device_open(context, "memfd", &device));
	assert_ok(p2pdma_buffer_alloc(device, 4 * KIB, NULL, &buffer));
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	p2pdma_buffer_close(buffer);
	p2pdma_device_close(device);
	p2pdma_context_close(context);
	return failures;
}
