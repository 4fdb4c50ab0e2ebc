// SPDX-License-Identifier: MIT
/* Drivers, GPUs and cards that the double alone can stand for. */
#include <fcntl.h>
#include <limits.h>

#include <p2pdma/doctor.h>

#include "backends/cuda/kernels.h"
#include "tests/cuda/fixture.h"
#include "tests/support/scenario.h"
#include "tests/support/tool.h"
#include "tests/support/tree.h"

static void assert_absent(const char *code, const char *text)
{
	open_context(NULL);
	assert_fails(p2pdma_device_open(context, "cuda:0", &gpu), ENODEV, code);
	assert_finding(code, text);
	assert_string_equal(p2pdma_context_get_backend(context, 0)->absence->code, code);
	p2pdma_context_close(context);
	context = NULL;
}

static void says_why_it_is_absent(void **state)
{
	fake->init_result = CUDA_ERROR_NO_DEVICE;
	assert_absent("no-such-device", "CUDA_VISIBLE_DEVICES");
	fake->init_result = CUDA_ERROR_STUB_LIBRARY;
	assert_absent("library-missing", "stub");
	fake->init_result = CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
	assert_absent("driver-error", "different versions");
	fake->init_result = CUDA_ERROR_OPERATING_SYSTEM;
	assert_absent("driver-error", "restart the program");
	fake->init_result = 12345;
	assert_absent("driver-error", "12345");
}

static void keeps_two_gpus_apart(void **state)
{
	struct p2pdma_device *second = new_device("83:00.0"), *third;
	struct p2pdma_buffer *theirs = new_buffer(second, 8), *buffer;
	void *window;
	int fd;

	assert_fails(p2pdma_device_open(context, "cuda:2", &third), ENODEV, "no-such-device");
	assert_fails(p2pdma_device_open(context, "cuda:-1", &third), ENODEV, "no-such-device");
	assert_ok(p2pdma_buffer_begin_access(theirs, P2PDMA_ACCESS_READ, &window));
	assert_ok(p2pdma_buffer_end_access(theirs, P2PDMA_ACCESS_READ));
	assert_fails(p2pdma_cuda_wrap(gpu, p2pdma_cuda_get_pointer(theirs), 8, &buffer), EXDEV,
		     "wrong-device");
	assert_fails(p2pdma_queue_copy(new_queue(), new_buffer(gpu, 8), 0, theirs, 0, 8), EXDEV,
		     "wrong-device");
	assert_ok(p2pdma_buffer_share(theirs, &fd));
	assert_fails(p2pdma_buffer_open_shared(gpu, fd, 8, &buffer), EXDEV, "wrong-device");
	close(fd);
}

static void getters_refuse_other_back_ends(void **state)
{
	struct p2pdma_device *host = new_device("memfd");
	struct p2pdma_queue *queue;

	assert_fails(p2pdma_cuda_adopt_stream(host, NULL, &queue), EINVAL, "invalid-argument");
	assert_ok(p2pdma_queue_open(host, &queue));
	assert_null(p2pdma_cuda_get_stream(queue));
	assert_null(p2pdma_cuda_get_context(host));
	assert_null(p2pdma_cuda_get_pointer(new_buffer(host, 8)));
	assert_null(p2pdma_cuda_get_stream(NULL));
	assert_null(p2pdma_cuda_get_context(NULL));
	assert_null(p2pdma_cuda_get_pointer(NULL));
	p2pdma_queue_close(queue);
}

static int export_on(const char *module)
{
	const char *root = tree_one_switch();
	uint64_t offset;
	int fd;

	tree_write(root, "proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX %s  580.178.04\n",
		   module);
	open_gpu(root);
	return p2pdma_buffer_export(new_buffer(gpu, 8), &fd, &offset);
}

static void blames_the_closed_module(void **state)
{
	fake->attributes[CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED] = 0;
	assert_fails(export_on("x86_64 Kernel Module"), EOPNOTSUPP, "nvidia-closed-module");
	assert_finding("export-unsupported", "P2PDMA_RING_HOST_SLOTS");
}

static void blames_a_geforce_and_works_otherwise(void **state)
{
	fake->model = "NVIDIA GeForce (test double)";
	fake->attributes[CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED] = 0;
	fake->attributes[CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED] = 0;
	assert_fails(export_on("x86_64 Kernel Module"), EOPNOTSUPP, "export-unsupported");
	assert_finding("export-unsupported", "the arguments are fine");
	assert_finding("export-unsupported", "P2PDMA_RING_HOST_SLOTS");
	scenario_round_trip(gpu, new_card());
}

static bool doctor_finds_no_export(uint64_t flags)
{
	struct p2pdma_doctor_options options = { sizeof(options), flags };
	struct p2pdma_diagnosis *found;
	bool finds;

	assert_ok(p2pdma_doctor_examine(context, &options, &found));
	finds = p2pdma_diagnosis_find(found, "export-unsupported");
	p2pdma_diagnosis_close(found);
	return finds;
}

static void the_doctor_tries_an_export_unless_told_not_to(void **state)
{
	open_context(NULL);
	assert_false(doctor_finds_no_export(0));
	fake->model = "NVIDIA GeForce (test double)";
	fake->attributes[CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED] = 0;
	assert_true(doctor_finds_no_export(0));
	assert_false(doctor_finds_no_export(P2PDMA_DOCTOR_FILES_ONLY));
}

static void blames_an_integrated_gpu(void **state)
{
	fake->attributes[CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED] = 0;
	fake->attributes[CU_DEVICE_ATTRIBUTE_INTEGRATED] = 1;
	assert_fails(export_on("Open Kernel Module for aarch64"), EOPNOTSUPP, "export-unsupported");
	assert_finding("export-unsupported", "DGX Spark");
	assert_finding("export-unsupported", "P2PDMA_RING_HOST_SLOTS");
}

static void blames_an_integrated_gpu_that_claims_exports(void **state)
{
	fake->attributes[CU_DEVICE_ATTRIBUTE_INTEGRATED] = 1;
	fake->export_result = CUDA_ERROR_INVALID_VALUE;
	assert_fails(export_on("Open Kernel Module for aarch64"), EOPNOTSUPP, "export-unsupported");
	assert_finding("export-unsupported", "p2pdma_cuda_get_buffer_pointer");
}

static void does_not_trust_the_export_attribute(void **state)
{
	fake->export_result = CUDA_ERROR_NOT_SUPPORTED;
	assert_fails(export_on("Open Kernel Module for x86_64"), EOPNOTSUPP, "export-unsupported");
	assert_fails(p2pdma_device_check(gpu, P2PDMA_CAN_EXPORT), EOPNOTSUPP, "export-unsupported");
}

static void maps_the_dmabuf_where_the_driver_allows(void **state)
{
	fake->dmabufs_map = true;
	scenario_round_trip(gpu, new_card());
	assert_int_equal(fake->vulkan_maps, 0);
}

static void works_without_a_window(void **state)
{
	static const char *const reasons[] = {
		[VULKAN_NO_DRIVER] = "no driver",
		[VULKAN_OTHER_GPU] = "does not list this GPU",
		[VULKAN_NO_VISIBLE_MEMORY] = "that the CPU can see",
		[VULKAN_WRONG_BYTES] = "does not show the buffer's bytes",
	};
	struct p2pdma_queue *queue = new_queue();
	struct p2pdma_marker *marker;

	for (fake->vulkan = VULKAN_NO_DRIVER; fake->vulkan < ARRAY_SIZE(reasons); fake->vulkan++) {
		assert_fails(p2pdma_device_check(gpu, P2PDMA_CAN_CPU_WINDOW), EOPNOTSUPP,
			     "no-cpu-window");
		assert_finding("no-cpu-window", reasons[fake->vulkan]);
		marker = new_marker(gpu);
		assert_ok(p2pdma_queue_wait(queue, marker, 1));
		assert_ok(p2pdma_queue_signal(queue, marker, 2));
		assert_ok(p2pdma_marker_signal(marker, 1));
		assert_ok(p2pdma_marker_wait(marker, 2, PATIENCE_MS));
	}
}

static const char *missing_library;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's names */
void *__real_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags);

void *__wrap_dlopen(const char *name, int flags)
{
	if (missing_library && !strcmp(name, missing_library))
		name = "libabsent.so";
	return __real_dlopen(name, flags);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static void names_the_library_that_a_window_lacks(void **state)
{
	missing_library = "libvulkan.so.1";
	assert_fails(p2pdma_device_check(gpu, P2PDMA_CAN_CPU_WINDOW), EOPNOTSUPP, "no-cpu-window");
	assert_finding("no-cpu-window", "libvulkan.so.1");
	assert_finding("library-missing", "Install libvulkan1");

	missing_library = "libEGL.so.1";
	fake->vulkan = VULKAN_NO_DRIVER;
	assert_fails(p2pdma_device_check(gpu, P2PDMA_CAN_CPU_WINDOW), EOPNOTSUPP, "no-cpu-window");
	assert_finding("no-cpu-window", "libEGL.so.1");
	assert_finding("library-missing", "Install libegl1");

	missing_library = NULL;
	fake->vulkan = VULKAN_WORKS;
	assert_ok(p2pdma_device_check(gpu, P2PDMA_CAN_CPU_WINDOW));
}

static void an_old_vulkan_maps_only_one_allocation(void **state)
{
	uint8_t *start = new_shareable(2)->start;

	fake->no_placed_maps = true;
	assert_ok(p2pdma_buffer_set_copy_method(new_wrap(start + GPU_PAGE, 8), P2PDMA_COPY_WINDOW));
	assert_fails(p2pdma_buffer_set_copy_method(new_wrap(start + GPU_PAGE - 4, 8),
						   P2PDMA_COPY_WINDOW),
		     EOPNOTSUPP, "no-cpu-window");
	assert_finding("no-cpu-window", "550");
}

static void wrapped_memory_gets_no_unproved_window(void **state)
{
	struct p2pdma_buffer *buffer = new_wrap(new_shareable(1)->start, 8);

	fake->vulkan = VULKAN_WRONG_BYTES;
	assert_fails(p2pdma_buffer_set_copy_method(buffer, P2PDMA_COPY_WINDOW), EOPNOTSUPP,
		     "no-cpu-window");
	assert_finding("no-cpu-window", "does not show");
}

static void refuses_what_an_old_gpu_lacks(void **state)
{
	struct p2pdma_buffer *buffer;
	struct p2pdma_marker *marker;

	fake->no_stream_waits = fake->no_jit = true;
	fake->attributes[CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 0;
	fake->attributes[CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 0;
	fake->attributes[CU_DEVICE_ATTRIBUTE_INTEGRATED] = 1;
	open_gpu(NULL);
	marker = new_marker(gpu);
	assert_true(p2pdma_device_get_info(gpu)->unified_memory);
	assert_fails(p2pdma_queue_wait(new_queue(), marker, 1), EOPNOTSUPP, "unsupported");
	assert_finding("unsupported", "p2pdma_marker_wait");
	assert_fails(p2pdma_bar_import(new_bar(new_card(), 0), gpu, NULL, &buffer), EOPNOTSUPP,
		     "unsupported");
	assert_fails(p2pdma_device_check(gpu, P2PDMA_CAN_SHARE), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_device_check(gpu, P2PDMA_CAN_CPU_WINDOW), EOPNOTSUPP, "no-cpu-window");
	assert_fails(p2pdma_queue_gather(new_queue(), new_buffer(gpu, 8), 0, new_buffer(gpu, 8),
					 &(struct p2pdma_extent){ 0, 8 }, 1),
		     EIO, "driver-error");
	assert_finding("driver-error", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION");
}

static void wait_both_ways(void)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_exposed_queue();
	struct card *card = new_card();
	uint64_t address = new_marker_mapping(marker, card);

	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	card_signal(card, address, 1);
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_ok(p2pdma_marker_wait(marker, 1, 0));
}

static void a_gather_that_fails_half_way_stays_queued_and_halts(void **state)
{
	struct p2pdma_buffer *from = new_buffer(gpu, KIB), *to = new_buffer(gpu, KIB);
	struct p2pdma_queue *queue = new_exposed_queue();
	struct p2pdma_marker *gate = new_marker(gpu);
	struct p2pdma_extent extents[P2P_KERNEL_PIECES + 1];
	unsigned int half_issued = 0;
	const char *struck = "";

	for (size_t i = 0; i < ARRAY_SIZE(extents); i++)
		extents[i] = (struct p2pdma_extent){ i, 1 };
	for (uint32_t nth = 1; struck; nth++) {
		unsigned int launches;
		int result;

		assert_ok(p2pdma_queue_wait(queue, gate, nth));
		launches = fake->launches;
		fake->arm(nth);
		result = p2pdma_queue_gather(queue, to, 0, from, extents, ARRAY_SIZE(extents));
		struck = fake->struck();
		fake->arm(0);
		launches = fake->launches - launches;
		assert_ok(p2pdma_marker_signal(gate, nth));
		if (struck && launches == 1) {
			assert_ok(result);
			assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EIO, "driver-error");
			half_issued++;
		} else {
			p2pdma_queue_finish(queue, PATIENCE_MS);
		}
	}
	assert_int_equal(half_issued, 1);
}

static bool kernel_spins(struct p2pdma_queue *queue)
{
	unsigned int before;

	assert_fails(p2pdma_queue_finish(queue, 2), ETIMEDOUT, "timed-out");
	before = fake->spins;
	assert_fails(p2pdma_queue_finish(queue, 2), ETIMEDOUT, "timed-out");
	return fake->spins != before;
}

static void a_wait_spins_only_while_another_on_its_marker_is_ended(void **state)
{
	struct p2pdma_queue *ended = new_exposed_queue(), *other = new_exposed_queue();
	struct p2pdma_marker *marker = new_marker(gpu);

	for (uint32_t count = 1; count <= 2; count++) {
		assert_ok(p2pdma_queue_wait(ended, marker, count));
		assert_ok(p2pdma_queue_wait(ended, marker, count + 5));
		assert_ok(p2pdma_queue_wait(other, marker, count));
		assert_false(kernel_spins(other));

		assert_ok(p2pdma_queue_cancel(ended));
		assert_fails(p2pdma_queue_finish(ended, PATIENCE_MS), ECANCELED, "wait-cancelled");
		assert_marker(marker, count - 1);
		assert_true(kernel_spins(other));
		assert_ok(p2pdma_marker_signal(marker, count));
		assert_ok(p2pdma_queue_finish(other, PATIENCE_MS));
	}
}

static void a_wait_that_fails_half_way_tells_the_callers_kernels(void **state)
{
	struct p2pdma_queue *queue = new_exposed_queue();
	struct p2pdma_marker *marker = new_marker(gpu);
	unsigned int broken = 0;
	const char *struck = "";
	const uint32_t *halted;

	assert_ok(p2pdma_marker_signal(marker, 0));
	assert_ok(p2pdma_cuda_get_halt_pointer(queue, &halted));
	for (uint32_t nth = 1; struck; nth++) {
		int result;

		fake->arm(nth);
		result = p2pdma_queue_wait(queue, marker, nth);
		struck = fake->struck();
		fake->arm(0);
		assert_ok(p2pdma_marker_signal(marker, nth));
		raw(cuStreamSynchronize, p2pdma_cuda_get_stream(queue));
		if (!result && *halted) {
			assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EIO, "driver-error");
			broken++;
		}
		assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	}
	assert_int_equal(broken, 1);
}

static void a_wait_spins_where_the_driver_cannot_wait_on_64_bits(void **state)
{
	fake->attributes[CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS] = 0;
	open_gpu(NULL);
	wait_both_ways();
	assert_int_equal(fake->wide_waits, 0);
}

static void hopper_needs_no_flush(void **state)
{
	wait_both_ways();
	assert_int_equal(fake->flushes + fake->flushing_waits + fake->host_functions, 0);
}

static void flushes_in_the_stream_where_it_can(void **state)
{
	fake->attributes[CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING] = 0;
	fake->attributes[CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES] = 1;
	open_gpu(NULL);
	wait_both_ways();
	assert_int_equal(fake->flushing_waits, 1);
	assert_int_equal(fake->flushes, 1);
}

static void flushes_by_the_cpu_elsewhere(void **state)
{
	struct p2pdma_marker *in_host;

	fake->attributes[CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING] = 0;
	open_gpu(NULL);
	wait_both_ways();
	assert_int_equal(fake->host_functions, 1);
	assert_int_equal(fake->flushes, 1);
	in_host = new_marker(new_device("memfd"));
	assert_ok(p2pdma_marker_signal(new_marker(gpu), 1));
	assert_int_equal(fake->flushes, 2);
	new_marker_mapping(in_host, new_card());
	assert_fails(p2pdma_queue_wait(new_exposed_queue(), in_host, 1), EOPNOTSUPP,
		     "flush-needed");
}

static void a_marker_in_host_memory_flushes_the_gpu(void **state)
{
	struct p2pdma_marker *in_host;

	fake->attributes[CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING] = 0;
	open_gpu(NULL);
	in_host = new_marker(new_device("memfd"));
	assert_ok(p2pdma_marker_signal(in_host, 1));
	assert_int_equal(fake->flushes, 1);
	assert_ok(p2pdma_marker_wait(in_host, 1, 0));
	assert_int_equal(fake->flushes, 2);
}

static void a_gpu_that_offers_no_flush_gets_a_copy_instead(void **state)
{
	fake->attributes[CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING] = 0;
	fake->attributes[CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS] = 0;
	open_gpu(NULL);
	lose_patience();
	assert_ok(p2pdma_buffer_flush(new_buffer(gpu, 8)));
	/* With no channel no copy ends, and so no flush does. */
	fake->channels = 0;
	assert_fails(p2pdma_buffer_flush(new_buffer(gpu, 8)), EBUSY, "too-many-waits");
	fake->channels = 8;
}

/* CUDA would accept the import, and the IOMMU drop whatever the GPU then wrote. */
static void an_import_that_the_iommu_would_drop_is_refused(void **state)
{
	const char *root = tree_one_switch();
	struct p2pdma_buffer *remote;
	struct card card = { 0 };

	tree_write(root, tree_attribute(TREE_CARD, "resource2"), "%s", "");
	tree_cut(root, tree_attribute(TREE_CARD, "resource2"), tree_card.bars[2].size);
	tree_write(root, "proc/sys/kernel/osrelease", "6.12.9\n");
	tree_set_iommu(root, TREE_GPU, "DMA-FQ");
	tree_set_config(root, tree_gpu.parent, 0x106, TREE_ACS_REDIRECT, 2);
	open_gpu(root);
	assert_ok(p2pdma_peer_open(context, TREE_CARD, NULL, &card.peer));
	assert_fails(p2pdma_bar_import(new_bar(&card, 2), gpu, NULL, &remote), EHOSTUNREACH,
		     "iommu-translating");
	assert_finding("iommu-translating", "iommu=pt");
	assert_finding("iommu-translating", "P2PDMA_RING_CPU_DOORBELL");
	assert_int_equal(fake->io_registrations, 0);

	tree_set_iommu(root, TREE_GPU, "identity");
	assert_ok(p2pdma_bar_import(new_bar(&card, 2), gpu, NULL, &remote));
	p2pdma_buffer_close(remote);
	p2pdma_peer_close(card.peer);
}

static void imports_a_cards_bar_as_io_memory(void **state)
{
	const char *root = tree_one_switch();
	struct p2pdma_buffer *remote, *local;
	struct p2pdma_queue *queue;
	struct card card = { 0 };
	char path[PATH_MAX], seen[8];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", root, tree_attribute(TREE_CARD, "resource2"));
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	assert_int_equal(ftruncate(fd, (off_t)tree_card.bars[2].size), 0);
	open_gpu(root);
	assert_ok(p2pdma_peer_open(context, TREE_CARD, NULL, &card.peer));

	fake->unprivileged = true;
	assert_fails(p2pdma_bar_import(new_bar(&card, 2), gpu, NULL, &remote), EPERM,
		     "not-permitted");
	assert_finding("not-permitted", "PeerMappingOverride");
	fake->io_pages_absent = true;
	assert_fails(p2pdma_bar_import(new_bar(&card, 2), gpu, NULL, &remote), EOPNOTSUPP,
		     "unsupported");
	assert_finding("unsupported", "all present");

	fake->unprivileged = fake->io_pages_absent = false;
	remote = import_range(new_bar(&card, 2), 5000, 8);
	assert_int_equal(fake->io_registrations, 1);
	local = new_buffer(gpu, 8);
	queue = new_queue();
	assert_ok(p2pdma_buffer_write(local, 0, "arrived", 8));
	assert_ok(p2pdma_queue_copy(queue, remote, 0, local, 0, 8));
	assert_ok(p2pdma_queue_finish(queue, PATIENCE_MS));
	assert_int_equal(pread(fd, seen, 8, 5000), 8);
	assert_string_equal(seen, "arrived");
	assert_ok(p2pdma_peer_revoke(card.peer));
	assert_int_equal(fake->registrations, 0);
	p2pdma_buffer_close(remote);
	p2pdma_peer_close(card.peer);
	close(fd);
}

/* What the kernel says for every failure of NVIDIA's exporter to map. */
static int map_without_memory(struct p2pdma_mapping *mapping)
{
	return p2p_fail_system(ENOMEM, NULL, "cannot attach");
}

static void gives_both_of_bar1s_figures(void **state)
{
	struct p2pdma_buffer *buffer = new_buffer(gpu, 300 * MIB);
	struct p2pdma_peer *peer = new_card()->peer;
	const struct p2p_peer_ops *soft = peer->ops;
	struct p2p_peer_ops failing = *soft;
	struct p2pdma_mapping *mapping;
	uint64_t total, unused;

	failing.map = map_without_memory;
	peer->ops = &failing;
	assert_fails(p2pdma_buffer_map(buffer, peer, NULL, &mapping), ENOMEM, "out-of-memory");
	assert_null(p2pdma_diagnosis_find(p2pdma_last_diagnosis(), "aperture-too-small"));

	fake->bar1_total = 256 * MIB;
	fake->bar1_used = 32 * MIB;
	assert_fails(p2pdma_buffer_map(buffer, peer, NULL, &mapping), ENOMEM, "aperture-too-small");
	assert_finding("aperture-too-small",
		       "300 MiB of BAR1, which has 224 MiB unused of 256 MiB");
	assert_finding("aperture-too-small", "Resizable BAR");

	gpu->info.unified_memory = true;
	assert_fails(p2pdma_buffer_map(buffer, peer, NULL, &mapping), ENOMEM, "out-of-memory");
	assert_null(p2pdma_diagnosis_find(p2pdma_last_diagnosis(), "aperture-too-small"));
	gpu->info.unified_memory = false;

	fake->bar1_total = 0;
	assert_fails(p2pdma_buffer_map(buffer, peer, NULL, &mapping), ENOMEM, "out-of-memory");
	assert_finding("aperture-too-small", "NVML does not tell");
	assert_fails(p2pdma_device_get_aperture(gpu, &total, &unused), EOPNOTSUPP, "unsupported");
	peer->ops = soft;
}

static void a_sparse_check_asks_once_a_mapping(void **state)
{
	struct p2pdma_pitched_copy shape = { sizeof(shape), .width = 1, .height = 4 * GPU_PAGE };
	struct p2pdma_copy *copy;

	assert_ok(p2pdma_cuda_wrap_sparse(gpu, new_sparse(4, 017)->start, 4 * GPU_PAGE,
					  &shape.from.buffer));
	shape.to.buffer = new_buffer(gpu, 4 * GPU_PAGE);
	fake->queries = 0;
	assert_ok(p2pdma_copy_prepare(gpu, &shape, &copy));
	/* And once whether the range is still reserved. */
	assert_int_equal(fake->queries, 4 + 1);
	p2pdma_copy_close(copy);
	p2pdma_buffer_close(shape.from.buffer);
}

static void a_lost_context_is_reported_and_closes(void **state)
{
	struct sparse *sparse = new_sparse(1, 1);
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *queue = new_exposed_queue();

	assert_ok(p2pdma_queue_wait(queue, marker, 1));
	assert_ok(
		p2pdma_queue_copy(queue, new_buffer(gpu, 8), 0, new_wrap(sparse->start, 8), 0, 8));
	sparse_map(sparse, 0);
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_fails(p2pdma_queue_finish(queue, PATIENCE_MS), EIO, "driver-error");
	assert_finding("driver-error", "the context is lost");
	context->base.log = NULL;
}

/* The second device's patience cannot be shortened until it is open. */
static void a_device_opens_and_closes_beside_a_wait(void **state)
{
	struct p2pdma_marker *marker = new_marker(gpu);
	struct p2pdma_queue *waiting = new_exposed_queue(), *queue;
	struct p2pdma_buffer *buffer = new_buffer(gpu, 16);
	const struct p2pdma_extent extent = { 8, 8 };
	struct p2pdma_device *late;

	assert_ok(p2pdma_queue_wait(waiting, marker, 1));
	assert_ok(p2pdma_device_open(context, "cuda:0", &late));
	p2p_cuda_gpu_of(late)->patience_ms = 20;
	assert_ok(p2pdma_queue_open(late, &queue));
	assert_ok(p2pdma_queue_gather(queue, buffer, 0, buffer, &extent, 1));
	assert_ok(p2pdma_marker_signal(marker, 1));
	assert_ok(p2pdma_queue_finish(waiting, PATIENCE_MS));
	p2pdma_queue_close(queue);

	assert_ok(p2pdma_queue_wait(waiting, marker, 2));
	p2pdma_device_close(late);
	assert_string_equal(logged, "gpu-busy");
	*logged = 0;
	assert_ok(p2pdma_marker_signal(marker, 2));
	/* Its pinned page and its hold on the context. */
	fake->forgiven = 2;
}

static void the_tools_and_examples_use_it(void **state)
{
	static const char *const examples[] = { "capture", "doorbell" };
	const struct tool_run *run = run_tool("p2pinfo list");

	assert_status(run, 0);
	assert_contains(run->out, "test double");
	run = run_tool("p2pinfo explain CUDA_ERROR_INVALID_VALUE");
	assert_status(run, 0);
	assert_contains(run->out, "six causes");
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		assert_status(run_tool("'%s/%s' cuda:0", build_path("examples"), examples[i]), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		bare_test(says_why_it_is_absent),
		cuda_test(keeps_two_gpus_apart),
		cuda_test(getters_refuse_other_back_ends),
		bare_test(blames_the_closed_module),
		bare_test(blames_a_geforce_and_works_otherwise),
		bare_test(the_doctor_tries_an_export_unless_told_not_to),
		bare_test(blames_an_integrated_gpu),
		bare_test(blames_an_integrated_gpu_that_claims_exports),
		bare_test(does_not_trust_the_export_attribute),
		cuda_test(maps_the_dmabuf_where_the_driver_allows),
		cuda_test(works_without_a_window),
		cuda_test(names_the_library_that_a_window_lacks),
		cuda_test(an_old_vulkan_maps_only_one_allocation),
		cuda_test(wrapped_memory_gets_no_unproved_window),
		bare_test(refuses_what_an_old_gpu_lacks),
		cuda_test(a_gather_that_fails_half_way_stays_queued_and_halts),
		cuda_test(a_wait_spins_only_while_another_on_its_marker_is_ended),
		cuda_test(a_wait_that_fails_half_way_tells_the_callers_kernels),
		bare_test(a_wait_spins_where_the_driver_cannot_wait_on_64_bits),
		cuda_test(hopper_needs_no_flush),
		bare_test(flushes_in_the_stream_where_it_can),
		bare_test(flushes_by_the_cpu_elsewhere),
		bare_test(a_marker_in_host_memory_flushes_the_gpu),
		bare_test(a_gpu_that_offers_no_flush_gets_a_copy_instead),
		bare_test(an_import_that_the_iommu_would_drop_is_refused),
		bare_test(imports_a_cards_bar_as_io_memory),
		cuda_test(gives_both_of_bar1s_figures),
		cuda_test(a_sparse_check_asks_once_a_mapping),
		cuda_test(a_lost_context_is_reported_and_closes),
		cuda_test(a_device_opens_and_closes_beside_a_wait),
		cmocka_unit_test(the_tools_and_examples_use_it),
	};

	use_double();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
