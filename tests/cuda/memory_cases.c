// SPDX-License-Identifier: MIT
/* Allocating, wrapping, exporting, sharing, and the host's reads and writes. */
#include <fcntl.h>
#include <sys/resource.h>

#include "tests/cuda/fixture.h"
#include "tests/support/sweep.h"
#include "tests/support/tool.h"

#define SHARED_SIZE (100 * KIB)

void assert_exports(struct p2pdma_buffer *buffer)
{
	uintptr_t pointer = (uintptr_t)p2pdma_cuda_get_pointer(buffer);
	uint64_t offset;
	int fd;

	assert_ok(p2pdma_buffer_export(buffer, &fd, &offset));
	assert_int_equal(offset % p2p_page_size(), pointer % p2p_page_size());
	assert_int_equal(lseek(fd, 0, SEEK_END),
			 p2p_align_up(offset + buffer->info.size, p2p_page_size()));
	assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
	if (fake)
		assert_int_equal(fake->exported + offset, pointer);
	close(fd);
}

static void assert_usable(struct p2pdma_buffer *buffer)
{
	const uint8_t *bytes = new_bytes(buffer->info.size, buffer->info.size);

	assert_exports(buffer);
	assert_ok(p2pdma_buffer_write(buffer, 0, bytes, buffer->info.size));
	assert_holds(buffer, 0, bytes, buffer->info.size);
}

static void describes_the_gpu(void **state)
{
	const struct p2pdma_device_info *info = p2pdma_device_get_info(gpu);
	uint64_t total, unused;

	printf("# %s at %s\n", info->model, info->pci_address);
	assert_string_equal(info->backend, "cuda");
	assert_string_equal(p2pdma_device_get_info(new_device(info->pci_address))->name, "cuda:0");
	assert_ptr_equal(p2pdma_cuda_get_context(gpu), primary);
	assert_ok(p2pdma_device_check(gpu, 2 * P2PDMA_CAN_PLACE_MARKERS - 1));
	assert_ok(p2pdma_device_get_aperture(gpu, &total, &unused));
	assert_in_range(unused, 1, total);
}

static void allocations_of_any_size_export(void **state)
{
	struct p2pdma_buffer *buffer;

	assert_usable(new_buffer(gpu, 1));
	assert_usable(new_buffer(gpu, 4000));
	assert_usable(new_buffer(gpu, GPU_PAGE));
	assert_fails(p2pdma_buffer_alloc(gpu, 4096 * GIB, NULL, &buffer), ENOMEM, "out-of-memory");
	assert_finding("out-of-memory", "free of");
}

static void any_pointer_wraps_and_exports(void **state)
{
	assert_usable(new_wrap(new_allocation(4000), 4000));
	assert_usable(new_wrap(new_allocation(100) + 1, 99));
	assert_usable(new_wrap(new_allocation(4 * MIB) + 12345, 8191));
	assert_usable(new_wrap(new_sparse(3, 06)->start + 2 * GPU_PAGE - 100, 5000));
}

/* The driver's one answer, then ours. */
static int wrap_what_the_driver_refuses(void *pointer, uint64_t size)
{
	struct p2pdma_buffer *buffer;
	int fd, result;

	assert_int_equal(try_raw(cuMemGetHandleForAddressRange, &fd, (uintptr_t)pointer, size,
				 CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0),
			 CUDA_ERROR_INVALID_VALUE);
	result = p2pdma_cuda_wrap(gpu, pointer, size, &buffer);
	if (!result)
		assert_exports(buffer);
	p2pdma_buffer_close(buffer);
	return result;
}

static void tells_the_six_causes_apart(void **state)
{
	uint8_t *plain = new_allocation(GPU_PAGE);
	uint64_t page = p2p_page_size();
	CUdeviceptr managed = 0;
	void *pinned = NULL;

	raw(cuMemAllocManaged, &managed, GPU_PAGE, 1);
	raw(cuMemHostAlloc, &pinned, GPU_PAGE, 0);
	assert_ok(wrap_what_the_driver_refuses(plain + 512, page));
	assert_ok(wrap_what_the_driver_refuses(plain, 4000));
	assert_fails(wrap_what_the_driver_refuses(plain, 2 * GPU_PAGE), ERANGE, "out-of-range");
	assert_finding("out-of-range", "2097152 from there");
	assert_fails(wrap_what_the_driver_refuses(new_sparse(3, 05)->start, 3 * GPU_PAGE), EFAULT,
		     "range-has-hole");
	assert_finding("range-has-hole", "offset 2097152");
	assert_fails(wrap_what_the_driver_refuses((void *)(uintptr_t)managed, page), EMEDIUMTYPE,
		     "wrong-memory-kind");
	assert_finding("wrong-memory-kind", "managed");
	assert_fails(wrap_what_the_driver_refuses(pinned, page), EMEDIUMTYPE, "wrong-memory-kind");
	assert_finding("wrong-memory-kind", "pinned host");
	raw(cuMemFree_v2, managed);
	raw(cuMemFreeHost, pinned);
}

static void refuses_bad_wraps(void **state)
{
	uint8_t *plain = new_allocation(4096);
	struct p2pdma_marker *marker;
	struct p2pdma_buffer *buffer;
	uint32_t *word;
	void *window;

	assert_fails(p2pdma_cuda_wrap(gpu, NULL, 1, &buffer), EINVAL, "invalid-argument");
	assert_fails(p2pdma_cuda_wrap(gpu, plain, 0, &buffer), EINVAL, "invalid-argument");
	assert_fails(p2pdma_cuda_wrap(gpu, plain + 1, UINT64_MAX, &buffer), ERANGE, "out-of-range");
	assert_fails(p2pdma_cuda_wrap(gpu, &buffer, 8, &buffer), EMEDIUMTYPE, "wrong-memory-kind");
	assert_fails(p2pdma_cuda_wrap_sparse(gpu, new_sparse(2, 0)->start, 3 * GPU_PAGE, &buffer),
		     ERANGE, "out-of-range");
	assert_fails(p2pdma_cuda_wrap(new_device("memfd"), plain, 8, &buffer), EINVAL,
		     "invalid-argument");
	assert_null(buffer);

	buffer = new_wrap(plain + 1, 100);
	assert_fails(p2pdma_buffer_begin_access(buffer, P2PDMA_ACCESS_READ, &window), EOPNOTSUPP,
		     "no-cpu-window");
	assert_fails(p2pdma_marker_open_at(buffer, 4, &marker), EINVAL, "unaligned");
	assert_ok(p2pdma_marker_open_at(buffer, 3, &marker));
	assert_ok(p2pdma_cuda_get_marker_pointer(gpu, marker, &word));
	assert_ptr_equal(word, plain + 4);
	p2pdma_marker_close(marker);
}

static void explains_memory_that_went_away(void **state)
{
	struct sparse *sparse = new_sparse(2, 03);
	struct p2pdma_buffer *buffer = new_wrap(sparse->start, 2 * GPU_PAGE);
	uint64_t offset;
	int fd;

	sparse_map(sparse, 01);
	assert_fails(p2pdma_buffer_export(buffer, &fd, &offset), EFAULT, "range-has-hole");
}

/* The descriptors are used up: a limit of 0 would also fail the poll() of the driver's thread. */
static void explains_the_descriptor_limit(void **state)
{
	struct p2pdma_buffer *buffer = new_buffer(gpu, 4096);
	int fillers[256], fd, exported, shared;
	struct rlimit before, few;
	size_t filled = 0;
	uint64_t offset;

	getrlimit(RLIMIT_NOFILE, &before);
	few = (struct rlimit){ ARRAY_SIZE(fillers), before.rlim_max };
	setrlimit(RLIMIT_NOFILE, &few);
	while (filled < ARRAY_SIZE(fillers) && (fd = dup(STDOUT_FILENO)) >= 0)
		fillers[filled++] = fd;
	shared = p2pdma_buffer_share(buffer, &fd);
	exported = p2pdma_buffer_export(buffer, &fd, &offset);
	while (filled)
		close(fillers[--filled]);
	setrlimit(RLIMIT_NOFILE, &before);
	assert_int_equal(shared, -EMFILE);
	assert_fails(exported, EMFILE, "descriptor-limit");
	assert_exports(buffer);
}

static void the_window_shows_the_same_bytes_and_disturbs_none(void **state)
{
	/* Ends with a GPU page, so that only added padding can hold the proof. */
	struct p2pdma_buffer *buffer = new_buffer(gpu, GPU_PAGE);
	uint8_t *bytes = new_bytes(GPU_PAGE, 1);
	void *window;

	assert_ok(p2pdma_buffer_set_copy_method(buffer, P2PDMA_COPY_ENGINE));
	assert_ok(p2pdma_buffer_write(buffer, 0, bytes, GPU_PAGE));
	assert_false(buffer->has_window);
	assert_ok(p2pdma_buffer_begin_access(buffer, P2PDMA_ACCESS_BOTH, &window));
	assert_memory_equal((uint8_t *)window + GPU_PAGE - 100, bytes + GPU_PAGE - 100, 100);
	fill_random(bytes + 7, 5000, 2);
	memcpy((uint8_t *)window + 7, bytes + 7, 5000);
	assert_ok(p2pdma_buffer_end_access(buffer, P2PDMA_ACCESS_BOTH));
	assert_holds(buffer, 0, bytes, GPU_PAGE);
}

static void every_way_moves_pinned_and_pageable_memory(void **state)
{
	static const size_t sizes[] = { 1, 63, 4097, 300001, 5 * MIB + 3 };
	struct p2pdma_buffer *buffer = new_buffer(gpu, 6 * MIB);
	uint8_t *pageable = new_bytes(6 * MIB, 1), *pinned = NULL;

	raw(cuMemHostAlloc, (void **)&pinned, 6 * MIB, 0);
	require(pinned);
	for (int method = P2PDMA_COPY_FASTEST; method <= P2PDMA_COPY_ENGINE; method++) {
		assert_ok(p2pdma_buffer_set_copy_method(buffer, method));
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			const uint8_t *sent = pageable + 11 * method + i;

			assert_ok(p2pdma_buffer_write(buffer, i, sent, sizes[i]));
			assert_ok(p2pdma_buffer_read(buffer, i, pinned + 1, sizes[i]));
			assert_ok(p2pdma_buffer_write(buffer, 77, pinned + 1, sizes[i]));
			assert_holds(buffer, 77, sent, sizes[i]);
		}
	}
	raw(cuMemFreeHost, pinned);
}

static void the_callers_context_stays_current(void **state)
{
	struct p2pdma_buffer *buffer, *wrapped;
	struct p2pdma_device *adopted;
	struct p2pdma_queue *queue;
	CUcontext own, current;
	CUdeviceptr pointer;
	CUstream stream;

	assert_fails(p2pdma_cuda_adopt_context(context, NULL, &adopted), EINVAL,
		     "invalid-argument");
	assert_int_equal(driver.cuCtxCreate_v2(&own, 0, 0), CUDA_SUCCESS);
	assert_int_equal(driver.cuMemAlloc_v2(&pointer, 4000), CUDA_SUCCESS);
	assert_int_equal(driver.cuStreamCreate(&stream, 0), CUDA_SUCCESS);
	assert_ok(p2pdma_cuda_adopt_context(context, NULL, &adopted));
	assert_ptr_equal(p2pdma_cuda_get_context(adopted), own);
	assert_string_equal(p2pdma_device_get_info(adopted)->name, "cuda:0");

	assert_fails(p2pdma_cuda_wrap(gpu, (void *)(uintptr_t)pointer, 4000, &wrapped), EXDEV,
		     "wrong-device");
	assert_fails(p2pdma_cuda_adopt_stream(gpu, stream, &queue), EXDEV, "wrong-device");
	assert_ok(p2pdma_cuda_wrap(adopted, (void *)(uintptr_t)pointer, 4000, &wrapped));
	assert_usable(wrapped);
	buffer = new_buffer(gpu, 4000);
	assert_usable(buffer);
	assert_ok(p2pdma_cuda_adopt_stream(adopted, stream, &queue));
	assert_fails(p2pdma_queue_copy(queue, wrapped, 0, buffer, 0, 8), EXDEV, "wrong-device");
	p2pdma_queue_close(queue);
	p2pdma_buffer_close(wrapped);
	p2pdma_device_close(adopted);

	assert_int_equal(driver.cuCtxGetCurrent(&current), CUDA_SUCCESS);
	assert_ptr_equal(current, own);
	assert_int_equal(driver.cuStreamDestroy_v2(stream), CUDA_SUCCESS);
	assert_int_equal(driver.cuMemFree_v2(pointer), CUDA_SUCCESS);
	assert_int_equal(driver.cuCtxDestroy_v2(own), CUDA_SUCCESS);
}

/* Checks the owner's bytes, and answers through a window of its own. */
int serve_shared_buffer(char **arguments)
{
	struct p2pdma_buffer *buffer;
	int fd = (int)strtol(arguments[0], NULL, 10);

	fixture_open(NULL);
	assert_ok(p2pdma_buffer_open_shared(gpu, fd, SHARED_SIZE, &buffer));
	assert_holds(buffer, 0, new_bytes(SHARED_SIZE, 1), SHARED_SIZE);
	assert_exports(buffer);
	assert_ok(p2pdma_buffer_set_copy_method(buffer, P2PDMA_COPY_WINDOW));
	assert_ok(p2pdma_buffer_write(buffer, 0, new_bytes(SHARED_SIZE, 2), SHARED_SIZE));
	p2pdma_buffer_close(buffer);
	return fixture_close(NULL);
}

static void another_process_shares_a_buffer(void **state)
{
	struct p2pdma_buffer *buffer = new_buffer(gpu, SHARED_SIZE), *other;
	uint64_t offset;
	int fd;

	assert_ok(p2pdma_buffer_write(buffer, 0, new_bytes(SHARED_SIZE, 1), SHARED_SIZE));
	assert_ok(p2pdma_buffer_share(buffer, &fd));
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_int_equal(fcntl(fd, F_SETFD, 0), 0);
	assert_status(run_tool("/proc/%d/exe %d", getpid(), fd), 0);
	assert_holds(buffer, 0, new_bytes(SHARED_SIZE, 2), SHARED_SIZE);

	assert_fails(p2pdma_buffer_open_shared(gpu, fd, 3 * MIB, &other), ERANGE, "out-of-range");
	close(fd);
	assert_fails(p2pdma_buffer_open_shared(gpu, fd, 1, &other), EBADF, "invalid-argument");
	assert_ok(p2pdma_buffer_export(buffer, &fd, &offset));
	assert_fails(p2pdma_buffer_open_shared(gpu, fd, 1, &other), EBADF, "invalid-argument");
	close(fd);
	assert_fails(p2pdma_buffer_share(new_wrap(new_allocation(8), 8), &fd), EOPNOTSUPP,
		     "unsupported");
}

static void cycle(struct p2pdma_buffer *buffer, struct card *card, unsigned long round)
{
	struct p2pdma_buffer *fresh = NULL;
	struct p2pdma_mapping *mapping;
	uint64_t offset;
	int fd;

	if (round % 50 == 0)
		assert_ok(p2pdma_buffer_alloc(gpu, MIB, NULL, &fresh));
	assert_ok(p2pdma_buffer_export(fresh ?: buffer, &fd, &offset));
	assert_ok(p2pdma_buffer_map(fresh ?: buffer, card->peer, NULL, &mapping));
	p2pdma_buffer_close(fresh);
	p2pdma_mapping_close(mapping);
	close(fd);
}

/* Nothing else may be allocating on the GPU. */
static void cycles_leave_gpu_memory_flat(void **state)
{
	unsigned long cycles = rounds(500, 100000);
	struct p2pdma_buffer *buffer = new_buffer(gpu, MIB);
	size_t before = 0, after = 0, total, descriptors, mappings;
	struct card *card = new_card();

	for (unsigned long round = 0; round < 100; round++)
		cycle(buffer, card, round);
	raw(cuMemGetInfo_v2, &before, &total);
	descriptors = count_descriptors();
	mappings = count_mappings();
	for (unsigned long round = 0; round < cycles; round++)
		cycle(buffer, card, round);
	raw(cuMemGetInfo_v2, &after, &total);
	printf("# %lu cycles: %zu bytes free before, %zu after\n", cycles, before, after);
	assert_true(after >= before);
	assert_int_equal(count_descriptors(), descriptors);
	assert_true(count_mappings() <= mappings);
}

int run_memory_cases(void)
{
	const struct CMUnitTest memory[] = {
		cuda_test(describes_the_gpu),
		cuda_test(allocations_of_any_size_export),
		cuda_test(any_pointer_wraps_and_exports),
		cuda_test(tells_the_six_causes_apart),
		cuda_test(refuses_bad_wraps),
		cuda_test(explains_memory_that_went_away),
		cuda_test(explains_the_descriptor_limit),
		cuda_test(the_window_shows_the_same_bytes_and_disturbs_none),
		cuda_test(every_way_moves_pinned_and_pageable_memory),
		cuda_test(the_callers_context_stays_current),
		cuda_test(another_process_shares_a_buffer),
		cuda_test(cycles_leave_gpu_memory_flat),
	};

	return cmocka_run_group_tests(memory, NULL, NULL);
}
