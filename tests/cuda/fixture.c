// SPDX-License-Identifier: MIT
#include "tests/cuda/fixture.h"

#include <dlfcn.h>

#include "core/base/library.h"

struct test_driver driver;
struct cuda_double *fake;
CUcontext primary;
struct p2pdma_context *context;
struct p2pdma_device *gpu;
char logged[64];

static const struct p2p_symbol symbols[] = {
#define FUNCTION(name, ...) { #name, offsetof(struct test_driver, name), false },
#define OPTIONAL(name, ...) { #name, offsetof(struct test_driver, name), true },
#include "tests/cuda/functions.def"
};

static struct {
	void (*close)(void *thing);
	void *thing;
} made[128];
static size_t made_count;
static size_t descriptors;

static int load_driver(void)
{
	return p2p_library_load("libcuda.so.1", "NVIDIA's driver", symbols, ARRAY_SIZE(symbols),
				&driver);
}

void use_double(void)
{
	assert_ok(load_driver());
	fake = dlsym(dlopen("libcuda.so.1", RTLD_NOW), CUDA_DOUBLE_SYMBOL);
	require(fake);
	setenv("P2PDMA_CUDA_DOUBLE", "1", 1);
}

bool use_real_gpu(void)
{
	struct p2p_cuda_driver library;

	if (p2p_cuda_driver_load(&library) || load_driver()) {
		printf("1..1\nok 1 # SKIP no NVIDIA GPU: %s\n",
		       p2pdma_diagnosis_get(p2pdma_last_diagnosis(), 0)->message);
		return false;
	}
	/* Kept, since making a context takes half a second. */
	assert_int_equal(driver.cuDevicePrimaryCtxRetain(&primary, 0), CUDA_SUCCESS);
	return true;
}

static void remember(void *data, const struct p2pdma_finding *finding)
{
	snprintf(logged, sizeof(logged), "%s", finding->code);
}

void open_context(const char *root)
{
	struct p2pdma_context_options options = { sizeof(options), .root = root, .log = remember };

	assert_ok(p2pdma_context_open(&options, &context));
}

void open_gpu(const char *root)
{
	open_context(root);
	assert_ok(p2pdma_device_open(context, "cuda:0", &gpu));
}

int fixture_begin(void **state)
{
	if (fake)
		fake->reset(CUDA_DOUBLE_MAX_GPUS);
	assert_int_equal(driver.cuDevicePrimaryCtxRetain(&primary, 0), CUDA_SUCCESS);
	descriptors = count_descriptors();
	*logged = 0;
	return 0;
}

int fixture_open(void **state)
{
	fixture_begin(state);
	open_gpu(NULL);
	return 0;
}

int fixture_close(void **state)
{
	CUcontext current;

	while (made_count) {
		made_count--;
		made[made_count].close(made[made_count].thing);
	}
	p2pdma_device_close(gpu);
	p2pdma_context_close(context);
	gpu = NULL;
	context = NULL;
	assert_int_equal(driver.cuCtxGetCurrent(&current), CUDA_SUCCESS);
	assert_null(current);
	assert_string_equal(logged, "");
	driver.cuDevicePrimaryCtxRelease_v2(0);

	/* The real driver opens descriptors of its own as it goes. */
	if (fake) {
		assert_int_equal(fake->deadlocks, 0);
		assert_int_equal(fake->held(), 0);
		assert_int_equal(count_descriptors(), descriptors);
	}
	return 0;
}

void push_primary(void)
{
	assert_int_equal(driver.cuCtxPushCurrent_v2(primary), CUDA_SUCCESS);
}

CUresult pop_primary(CUresult result)
{
	CUcontext popped;

	driver.cuCtxPopCurrent_v2(&popped);
	return result;
}

static void *keep(void *thing, void (*close)(void *thing))
{
	require(thing && made_count < ARRAY_SIZE(made));
	made[made_count].close = close;
	made[made_count++].thing = thing;
	return thing;
}

#define CLOSER(kind)                          \
	static void close_##kind(void *thing) \
	{                                     \
		p2pdma_##kind##_close(thing); \
	}
CLOSER(bar)
CLOSER(buffer)
CLOSER(device)
CLOSER(mapping)
CLOSER(marker)
CLOSER(peer)
CLOSER(queue)

struct p2pdma_buffer *new_buffer(struct p2pdma_device *device, uint64_t size)
{
	struct p2pdma_buffer *buffer;

	assert_ok(p2pdma_buffer_alloc(device, size, NULL, &buffer));
	return keep(buffer, close_buffer);
}

struct p2pdma_buffer *new_wrap(void *pointer, uint64_t size)
{
	struct p2pdma_buffer *buffer;

	assert_ok(p2pdma_cuda_wrap(gpu, pointer, size, &buffer));
	return keep(buffer, close_buffer);
}

struct p2pdma_marker *new_marker(struct p2pdma_device *device)
{
	struct p2pdma_marker *marker;

	assert_ok(p2pdma_marker_open(new_buffer(device, 1), &marker));
	return keep(marker, close_marker);
}

struct p2pdma_queue *new_queue(void)
{
	struct p2pdma_queue *queue;

	assert_ok(p2pdma_queue_open(gpu, &queue));
	return keep(queue, close_queue);
}

struct p2pdma_queue *new_exposed_queue(void)
{
	struct p2pdma_queue *queue = new_queue();

	assert_non_null(p2pdma_cuda_get_stream(queue));
	return queue;
}

struct p2pdma_device *new_device(const char *name)
{
	struct p2pdma_device *device;

	assert_ok(p2pdma_device_open(context, name, &device));
	return keep(device, close_device);
}

struct card *new_card(void)
{
	struct card *card = keep(malloc(sizeof(*card)), free);

	*card = soft_card(context, NULL);
	keep(card->peer, close_peer);
	return card;
}

struct p2pdma_bar *new_bar(struct card *card, unsigned int index)
{
	struct p2pdma_bar *bar;

	assert_ok(p2pdma_bar_open(card->peer, index, 0, &bar));
	return keep(bar, close_bar);
}

static uint64_t keep_mapping(struct p2pdma_mapping *mapping)
{
	uint64_t address = 0;

	keep(mapping, close_mapping);
	assert_ok(p2pdma_mapping_get_address(mapping, 0, mapping->info.size, &address));
	return address;
}

uint64_t new_mapping(struct p2pdma_buffer *buffer, struct card *card)
{
	struct p2pdma_mapping *mapping;

	assert_ok(p2pdma_buffer_map(buffer, card->peer, NULL, &mapping));
	return keep_mapping(mapping);
}

uint64_t new_marker_mapping(struct p2pdma_marker *marker, struct card *card)
{
	struct p2pdma_mapping *mapping;

	assert_ok(p2pdma_marker_map(marker, card->peer, NULL, &mapping));
	return keep_mapping(mapping);
}

static void free_allocation(void *pointer)
{
	raw(cuMemFree_v2, (uintptr_t)pointer);
}

uint8_t *new_allocation(size_t size)
{
	CUdeviceptr pointer = 0;

	raw(cuMemAlloc_v2, &pointer, size);
	return keep((void *)(uintptr_t)pointer, free_allocation);
}

uint8_t *new_bytes(size_t size, uint64_t seed)
{
	uint8_t *bytes = keep(malloc(size), free);

	fill_random(bytes, size, seed);
	return bytes;
}

static void destroy_stream(void *stream)
{
	raw(cuStreamDestroy_v2, stream);
}

CUstream new_stream(void)
{
	CUstream stream = NULL;

	raw(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
	return keep(stream, destroy_stream);
}

void sparse_protect(struct sparse *sparse, unsigned int page, unsigned int access)
{
	const CUmemAccessDesc rights = { { CU_MEM_LOCATION_TYPE_DEVICE, 0 }, access };

	raw(cuMemSetAccess, (uintptr_t)sparse->start + page * GPU_PAGE, GPU_PAGE, &rights, 1);
}

void sparse_map(struct sparse *sparse, unsigned int mask)
{
	for (unsigned int page = 0; page < sparse->pages; page++) {
		CUdeviceptr pointer = (uintptr_t)sparse->start + page * GPU_PAGE;

		if (sparse->mask & ~mask & 1u << page) {
			raw(cuMemUnmap, pointer, GPU_PAGE);
		} else if (mask & ~sparse->mask & 1u << page) {
			raw(cuMemMap, pointer, GPU_PAGE, 0, sparse->handles[page], 0);
			sparse_protect(sparse, page, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
		}
	}
	sparse->mask = mask;
}

static void free_sparse(void *thing)
{
	struct sparse *sparse = thing;

	sparse_map(sparse, 0);
	raw(cuMemAddressFree, (uintptr_t)sparse->start, sparse->pages * GPU_PAGE);
	for (unsigned int page = 0; page < sparse->pages; page++)
		raw(cuMemRelease, sparse->handles[page]);
	free(sparse);
}

static struct sparse *new_range(unsigned int pages, unsigned int mask, unsigned int handle_types)
{
	const CUmemAllocationProp properties = {
		.type = CU_MEM_ALLOCATION_TYPE_PINNED,
		.requestedHandleTypes = handle_types,
		.location = { CU_MEM_LOCATION_TYPE_DEVICE, 0 },
	};
	struct sparse *sparse = keep(calloc(1, sizeof(*sparse)), free_sparse);
	CUdeviceptr start = 0;

	raw(cuMemAddressReserve, &start, pages * GPU_PAGE, 0, 0, 0);
	sparse->start = (uint8_t *)(uintptr_t)start;
	for (; sparse->pages < pages; sparse->pages++)
		raw(cuMemCreate, &sparse->handles[sparse->pages], GPU_PAGE, &properties, 0);
	sparse_map(sparse, mask);
	return sparse;
}

struct sparse *new_sparse(unsigned int pages, unsigned int mask)
{
	return new_range(pages, mask, 0);
}

struct sparse *new_shareable(unsigned int pages)
{
	return new_range(pages, (1u << pages) - 1, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
}

struct p2pdma_buffer *import_range(struct p2pdma_bar *bar, uint64_t offset, uint64_t size)
{
	struct p2pdma_import_options range = { sizeof(range), .offset = offset, .size = size };
	struct p2pdma_buffer *remote;

	assert_ok(p2pdma_bar_import(bar, gpu, &range, &remote));
	return remote;
}

void assert_holds(struct p2pdma_buffer *buffer, uint64_t offset, const void *data, size_t size)
{
	uint8_t *seen = calloc(1, size);

	require(seen);
	assert_ok(p2pdma_buffer_read(buffer, offset, seen, size));
	/* cmocka compares byte by byte. */
	if (memcmp(seen, data, size) != 0)
		assert_memory_equal(seen, data, size);
	free(seen);
}

void assert_marker(struct p2pdma_marker *marker, uint32_t expected)
{
	uint32_t value = ~expected;

	assert_ok(p2pdma_marker_read(marker, &value));
	assert_int_equal(value, expected);
}

void await_wait_on_gpu(void)
{
	while (!atomic_load(&p2p_cuda_gpu_of(gpu)->shared->waiting_queues))
		usleep(100);
}

void lose_patience(void)
{
	p2p_cuda_gpu_of(gpu)->patience_ms = 20;
}

void assert_kernels_reach(struct p2pdma_buffer *slot)
{
	size_t size = slot->info.size;
	struct p2pdma_buffer *frame = new_buffer(gpu, size);
	const uint8_t *bytes = new_bytes(size, 1);
	CUstream stream = new_stream();
	void *pointer;

	assert_null(p2pdma_cuda_get_pointer(slot));
	assert_ok(p2pdma_cuda_get_buffer_pointer(gpu, slot, &pointer));
	assert_ptr_equal(p2pdma_cuda_get_pointer(slot), pointer);
	assert_ok(p2pdma_buffer_write(slot, 0, bytes, size));
	raw(cuMemcpyDtoDAsync_v2, (uintptr_t)p2pdma_cuda_get_pointer(frame), (uintptr_t)pointer,
	    size, stream);
	raw(cuStreamSynchronize, stream);
	assert_holds(frame, 0, bytes, size);
}
