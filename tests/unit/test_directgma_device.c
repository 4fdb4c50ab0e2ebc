// SPDX-License-Identifier: MIT
/* Finding the GPU, and working with a program's own OpenCL objects. */
#include <p2pdma/opencl.h>

#include "tests/support/opencl.h"

#define SECOND_GPU "0000:83:00.0"

static void add_gpu(const char *root, const char *address, uint64_t vram)
{
	struct tree_function gpu = tree_radeon;

	gpu.address = address;
	gpu.parent = NULL;
	gpu.bars[0].address = vram;
	gpu.bars[5].size = 0;
	gpu.bars[5].address = 0;
	tree_add_mappable(root, &gpu);
}

static struct amd_rig two_gpus(void)
{
	struct amd_rig rig = {
		{ AMD_PAL, tree_directgma(96, MIB), { TREE_GPU, SECOND_GPU }, .aperture_mib = 96 }
	};

	add_gpu(rig.setup.root, SECOND_GPU, 0x4000000000);
	return rig;
}

static void a_device_says_what_it_is_and_cannot_do(void **state)
{
	const struct p2pdma_device_info *info;
	struct p2pdma_device *other;
	struct amd_rig rig = { 0 };
	uint64_t total, unused;

	amd_rig_open(&rig);
	info = p2pdma_device_get_info(rig.gpu);
	assert_string_equal(info->backend, "opencl_amd");
	assert_string_equal(info->pci_address, TREE_GPU);
	assert_non_null(strstr(info->model, "test double"));
	assert_int_equal(info->max_buffer_size, 96 * MIB - PAGE);
	assert_ok(p2pdma_device_get_aperture(rig.gpu, &total, &unused));
	assert_int_equal(total, 96 * MIB);
	assert_ok(p2pdma_device_check(rig.gpu, P2PDMA_CAN_IMPORT_BAR | P2PDMA_CAN_QUEUE_WAIT |
						       P2PDMA_CAN_CPU_WINDOW));
	assert_fails(p2pdma_device_check(rig.gpu, P2PDMA_CAN_EXPORT), EOPNOTSUPP,
		     "export-unsupported");
	assert_fails(p2pdma_device_check(rig.gpu, P2PDMA_CAN_PEER_READ), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_device_check(rig.gpu, P2PDMA_CAN_SHARE), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_device_check(rig.gpu, P2PDMA_CAN_PLACE_MARKERS), EOPNOTSUPP,
		     "unsupported");
	amd_rig_hide_vram(&rig);
	assert_fails(p2pdma_device_check(rig.gpu, P2PDMA_CAN_CPU_WINDOW), EOPNOTSUPP,
		     "no-cpu-window");
	assert_fails(p2pdma_device_open(rig.context, "amd:1", &other), ENODEV, "no-such-device");
	amd_rig_close(&rig);
}

static void rocm_is_refused_and_pointed_to_dma_buf(void **state)
{
	struct amd_rig rig = { { AMD_ROCR } };

	amd_rig_start(&rig);
	assert_fails(p2pdma_device_open(rig.context, "amd:0", &rig.gpu), ENODEV,
		     "directgma-disabled");
	assert_finding("directgma-disabled", "ROCm");
	assert_finding("directgma-disabled", "drm:renderD128");
	amd_rig_close(&rig);

	tree_remove(rig.setup.root, DIRECT_GMA_SIZE);
	amd_rig_start(&rig);
	assert_fails(p2pdma_device_open(rig.context, "amd:0", &rig.gpu), ENODEV,
		     "directgma-disabled");
	assert_finding("directgma-disabled", "no direct_gma_size");
	assert_finding("directgma-disabled", "drm:renderD128");
	amd_rig_close(&rig);
}

static void a_runtime_with_no_gpu_is_named(void **state)
{
	struct amd_rig rig = { 0 };

	amd_rig_start(&rig);
	amd_double()->set_up(NULL);
	assert_fails(p2pdma_device_open(rig.context, "amd:0", &rig.gpu), ENODEV,
		     "directgma-disabled");
	assert_finding("directgma-disabled", "installed: AMD Accelerated");
	amd_rig_close(&rig);
}

static void a_driver_that_hides_its_aperture_is_held_to_the_cap(void **state)
{
	struct amd_rig rig = { { AMD_GSL, tree_directgma(0, MIB), .aperture_mib = 8 } };
	struct p2pdma_buffer *buffer;
	uint64_t total, unused;

	tree_remove(rig.setup.root, "sys/module/amdgpu");
	amd_rig_open(&rig);
	assert_fails(p2pdma_device_get_aperture(rig.gpu, &total, &unused), EOPNOTSUPP,
		     "unsupported");
	assert_fails(p2pdma_buffer_alloc(rig.gpu, 96 * MIB, NULL, &buffer), ENOMEM,
		     "aperture-too-small");
	assert_fails(p2pdma_buffer_alloc(rig.gpu, 8 * MIB, NULL, &buffer), ENOMEM,
		     "directgma-refused");
	assert_non_null(strstr(p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 2)->message,
			       "whose size this driver does not show"));
	amd_rig_close(&rig);
}

static void a_gpu_on_a_high_bus_opens_by_its_address(void **state)
{
	struct amd_rig rig = two_gpus();

	amd_rig_start(&rig);
	assert_ok(p2pdma_device_open(rig.context, "83:00.0", &rig.gpu));
	assert_string_equal(p2pdma_device_get_info(rig.gpu)->name, "amd:1");
	amd_rig_close(&rig);
}

static void a_slot_in_two_domains_is_told_by_a_trial(void **state)
{
	struct amd_rig rig = {
		{ AMD_PAL, tree_directgma(96, MIB), { "0001:03:00.0" }, .aperture_mib = 96 }
	};

	add_gpu(rig.setup.root, "0001:03:00.0", 0x4000000000);
	add_gpu(rig.setup.root, "0002:03:00.0", 0x5000000000);
	amd_rig_start(&rig);
	assert_ok(p2pdma_device_open(rig.context, "amd:0", &rig.gpu));
	assert_string_equal(p2pdma_device_get_info(rig.gpu)->pci_address, "0001:03:00.0");
	amd_rig_close(&rig);
}

static void the_callers_objects_are_adopted_and_handed_back(void **state)
{
	struct amd_rig rig = two_gpus();
	struct p2pdma_mapping *mapping;
	struct p2pdma_buffer *buffer, *again;
	struct raw_opencl cl;
	uint32_t word = 0x600d;
	cl_mem memory;

	amd_rig_start(&rig);
	raw_opencl_open(&cl);
	memory = raw_buffer(&cl, BUS_ADDRESSABLE, 2 * PAGE, NULL);
	assert_ok(p2pdma_opencl_adopt_context(rig.context, cl.context, cl.gpus[0], &rig.gpu));
	assert_ok(p2pdma_opencl_adopt_queue(rig.gpu, cl.queue, &rig.queue));
	assert_ok(p2pdma_opencl_wrap(rig.gpu, memory, &buffer));
	assert_ptr_equal(p2pdma_opencl_get_context(rig.gpu), cl.context);
	assert_ptr_equal(p2pdma_opencl_get_device(rig.gpu), cl.gpus[0]);
	assert_ptr_equal(p2pdma_opencl_get_queue(rig.queue), cl.queue);
	assert_ptr_equal(p2pdma_opencl_get_memory(buffer), memory);
	assert_int_equal(p2pdma_buffer_get_info(buffer)->size, 2 * PAGE);
	assert_fails(p2pdma_opencl_wrap(rig.gpu, memory, &again), EEXIST, "already-imported");

	/* The library keeps the objects alive, and its finish covers the caller's commands. */
	assert_int_equal(clEnqueueWriteBuffer(cl.queue, memory, CL_FALSE, 8, 4, &word, NO_EVENTS),
			 0);
	clReleaseMemObject(memory);
	raw_opencl_close(&cl);
	assert_ok(p2pdma_queue_finish(rig.queue, PATIENCE_MS));
	assert_ok(p2pdma_peer_open(rig.context, TREE_CARD, NULL, &rig.card));
	assert_ok(p2pdma_buffer_map(buffer, rig.card, NULL, &mapping));
	assert_int_equal(word_at(only_address(mapping) + 8), word);
	p2pdma_mapping_close(mapping);
	p2pdma_buffer_close(buffer);
	amd_rig_close(&rig);
}

static void unfit_objects_are_refused(void **state)
{
	struct amd_rig rig = two_gpus();
	struct p2pdma_device *device, *host;
	struct p2pdma_buffer *buffer;
	struct p2pdma_queue *queue;
	cl_command_queue unordered;
	struct raw_opencl cl;
	cl_mem plain, foreign;

	amd_rig_open(&rig);
	raw_opencl_open(&cl);
	assert_fails(p2pdma_opencl_adopt_context(rig.context, NULL, NULL, &device), EINVAL,
		     "invalid-argument");
	assert_fails(p2pdma_opencl_adopt_context(rig.context, cl.context, NULL, &device), EINVAL,
		     "invalid-argument");
	assert_fails(p2pdma_opencl_adopt_context(rig.context, p2pdma_opencl_get_context(rig.gpu),
						 cl.gpus[1], &device),
		     EXDEV, "wrong-device");
	assert_ok(p2pdma_opencl_adopt_context(rig.context, cl.context, cl.gpus[1], &device));

	unordered = clCreateCommandQueue(cl.context, cl.gpus[1],
					 CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
	assert_fails(p2pdma_opencl_adopt_queue(device, unordered, &queue), EINVAL,
		     "invalid-argument");
	assert_fails(p2pdma_opencl_adopt_queue(device, cl.queue, &queue), EXDEV, "wrong-device");
	assert_fails(p2pdma_opencl_adopt_queue(rig.gpu, cl.queue, &queue), EXDEV, "wrong-device");

	plain = raw_buffer(&cl, 0, PAGE, NULL);
	foreign = raw_buffer(&cl, BUS_ADDRESSABLE, PAGE, NULL);
	assert_fails(p2pdma_opencl_wrap(device, plain, &buffer), EMEDIUMTYPE, "wrong-memory-kind");
	assert_fails(p2pdma_opencl_wrap(rig.gpu, foreign, &buffer), EXDEV, "wrong-device");

	assert_ok(p2pdma_device_open(rig.context, "memfd", &host));
	assert_fails(p2pdma_opencl_wrap(host, foreign, &buffer), EINVAL, "invalid-argument");
	assert_null(p2pdma_opencl_get_context(host));
	assert_null(p2pdma_opencl_get_memory(NULL));

	p2pdma_device_close(host);
	p2pdma_device_close(device);
	clReleaseMemObject(plain);
	clReleaseMemObject(foreign);
	clReleaseCommandQueue(unordered);
	raw_opencl_close(&cl);
	amd_rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_device_says_what_it_is_and_cannot_do),
		cmocka_unit_test(rocm_is_refused_and_pointed_to_dma_buf),
		cmocka_unit_test(a_runtime_with_no_gpu_is_named),
		cmocka_unit_test(a_driver_that_hides_its_aperture_is_held_to_the_cap),
		cmocka_unit_test(a_gpu_on_a_high_bus_opens_by_its_address),
		cmocka_unit_test(a_slot_in_two_domains_is_told_by_a_trial),
		cmocka_unit_test(the_callers_objects_are_adopted_and_handed_back),
		cmocka_unit_test(unfit_objects_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
