// SPDX-License-Identifier: MIT
/* A card's BAR of 8 pages, imported with one address as both surface and marker. */
#include "tests/support/opencl.h"

#define BAR_SIZE (8 * PAGE)

static uint8_t frame[BAR_SIZE];

static struct amd_rig rig_of(enum amd_personality personality, unsigned int aperture_mib)
{
	fill_random(frame, sizeof(frame), personality);
	return (struct amd_rig){ { personality, tree_directgma(aperture_mib, BAR_SIZE),
				   .aperture_mib = aperture_mib } };
}

static void without_an_aperture_every_first_use_fails(void **state)
{
	struct amd_rig rig = rig_of(AMD_GSL, 0);
	struct raw_opencl cl;
	cl_mem remote, local;

	amd_rig_start(&rig);
	raw_opencl_open(&cl);
	remote = raw_import(&cl, CARD_MEMORY, BAR_SIZE, CARD_MEMORY);
	local = raw_buffer(&cl, CL_MEM_COPY_HOST_PTR, BAR_SIZE, frame);
	assert_int_equal(
		clEnqueueWriteBuffer(cl.queue, remote, CL_TRUE, 0, BAR_SIZE, frame, NO_EVENTS), -4);
	assert_int_equal(clEnqueueCopyBuffer(cl.queue, local, remote, 0, 0, BAR_SIZE, NO_EVENTS),
			 -4);
	assert_int_equal(clEnqueueMigrateMemObjects(cl.queue, 1, &remote, 0, NO_EVENTS), -4);
	clReleaseMemObject(local);
	clReleaseMemObject(remote);
	raw_opencl_close(&cl);

	assert_fails(p2pdma_device_open(rig.context, "amd:0", &rig.gpu), ENODEV,
		     "directgma-disabled");
	assert_finding("directgma-disabled", "amdgpu.direct_gma_size=96");
	amd_rig_close(&rig);
}

static void with_one_the_signal_overwrites_data(void **state)
{
	struct amd_rig rig = rig_of(AMD_PAL, 96);
	struct p2pdma_buffer *import;
	struct raw_opencl cl;
	cl_mem remote;

	amd_rig_open(&rig);
	raw_opencl_open(&cl);
	remote = raw_import(&cl, CARD_MEMORY, BAR_SIZE, CARD_MEMORY);
	assert_int_equal(
		clEnqueueWriteBuffer(cl.queue, remote, CL_TRUE, 0, BAR_SIZE, frame, NO_EVENTS), 0);
	assert_int_equal(cl.write_signal(cl.queue, remote, 1, 0, NO_EVENTS), 0);
	assert_int_equal(clFinish(cl.queue), 0);
	assert_int_equal(word_at(CARD_MEMORY), 1);
	assert_memory_equal(at_physical(CARD_MEMORY + 4, BAR_SIZE - 4), frame + 4, BAR_SIZE - 4);
	clReleaseMemObject(remote);
	raw_opencl_close(&cl);

	assert_fails(amd_rig_import(&rig, 0, BAR_SIZE, 0, &import), EINVAL, "marker-overlap");
	assert_finding("marker-overlap", "7 pages of surface and 1 of marker");
	assert_int_equal(amd_double()->count().imports, 1);
	amd_rig_close(&rig);
}

static void with_seven_and_one_the_bytes_and_the_marker_arrive(void **state)
{
	static const enum amd_personality runtimes[] = { AMD_PAL, AMD_GSL, AMD_STRICT };

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		struct amd_rig rig = rig_of(runtimes[i], 96);
		struct p2pdma_buffer *local, *remote;
		struct p2pdma_marker *sent;

		amd_rig_open(&rig);
		assert_ok(amd_rig_import(&rig, 0, 7 * PAGE, 7 * PAGE, &remote));
		assert_ok(p2pdma_marker_open(remote, &sent));
		assert_ok(p2pdma_buffer_alloc(rig.gpu, 7 * PAGE, NULL, &local));
		assert_ok(p2pdma_buffer_write(local, 0, frame, 7 * PAGE));
		assert_ok(p2pdma_queue_copy(rig.queue, remote, 0, local, 0, 7 * PAGE));
		assert_ok(p2pdma_queue_signal(rig.queue, sent, 1));
		assert_ok(p2pdma_queue_finish(rig.queue, PATIENCE_MS));

		assert_memory_equal(at_physical(CARD_MEMORY, 7 * PAGE), frame, 7 * PAGE);
		assert_int_equal(word_at(CARD_MEMORY + 7 * PAGE), 1);
		assert_int_equal(amd_double()->count().hardware_signals, 1);
		p2pdma_marker_close(sent);
		p2pdma_buffer_close(remote);
		p2pdma_buffer_close(local);
		amd_rig_close(&rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_an_aperture_every_first_use_fails),
		cmocka_unit_test(with_one_the_signal_overwrites_data),
		cmocka_unit_test(with_seven_and_one_the_bytes_and_the_marker_arrive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
