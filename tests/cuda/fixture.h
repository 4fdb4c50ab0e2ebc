/* SPDX-License-Identifier: MIT */
/*
 * The cases in this folder run twice: against the double of libcuda, and on a real GPU, which is
 * what keeps the double honest. The library is always called with no CUDA context current.
 */
#ifndef TESTS_CUDA_FIXTURE_H
#define TESTS_CUDA_FIXTURE_H

#include <p2pdma/soft.h>

#include "backends/cuda/memory.h"
#include "tests/doubles/cuda/control.h"
#include "tests/support/card.h"
#include "tests/support/check.h"

#define GPU_PAGE (2 * MIB)

struct test_driver {
#define FUNCTION(name, ...) CUresult (*name)(__VA_ARGS__);
#define OPTIONAL	    FUNCTION
#include "tests/cuda/functions.def"
};

extern struct test_driver driver;
extern struct cuda_double *fake; /* NULL on a real GPU */
extern CUcontext primary;

extern struct p2pdma_context *context;
extern struct p2pdma_device *gpu;
extern char logged[64]; /* the code of the last finding that the log got */

/* Once a program. False, with a skipped test printed, if there is no GPU. */
void use_double(void);
bool use_real_gpu(void);

/* A case gets "cuda:0" open; or with the second, only the double in its first state. */
#define cuda_test(test) cmocka_unit_test_setup_teardown(test, fixture_open, fixture_close)
#define bare_test(test) cmocka_unit_test_setup_teardown(test, fixture_begin, fixture_close)
int fixture_begin(void **state);
int fixture_open(void **state);
int fixture_close(void **state);
void open_context(const char *root);
void open_gpu(const char *root); /* and the context */

/* A driver call in the primary context: its result, or an assertion that it succeeds. */
#define try_raw(function, ...) (push_primary(), pop_primary(driver.function(__VA_ARGS__)))
#define raw(...)	       assert_int_equal(try_raw(__VA_ARGS__), CUDA_SUCCESS)
void push_primary(void);
CUresult pop_primary(CUresult result);

/* What these make is closed when the case ends, last first. */
struct p2pdma_buffer *new_buffer(struct p2pdma_device *device, uint64_t size);
struct p2pdma_buffer *new_wrap(void *pointer, uint64_t size);
struct p2pdma_marker *new_marker(struct p2pdma_device *device);
struct p2pdma_queue *new_queue(void);
struct p2pdma_queue *new_exposed_queue(void); /* the caller has its stream, so the GPU waits */
struct p2pdma_device *new_device(const char *name);
struct card *new_card(void);
struct p2pdma_bar *new_bar(struct card *card, unsigned int index);
uint64_t new_mapping(struct p2pdma_buffer *buffer, struct card *card); /* its bus address */
uint64_t new_marker_mapping(struct p2pdma_marker *marker, struct card *card);
uint8_t *new_allocation(size_t size); /* from cuMemAlloc() */
uint8_t *new_bytes(size_t size, uint64_t seed);
CUstream new_stream(void);

/* A reserved range of GPU pages, of which those in @mask are mapped. They keep their bytes. */
struct sparse {
	uint8_t *start;
	unsigned int pages;
	unsigned int mask;
	CUmemGenericAllocationHandle handles[8];
};
struct sparse *new_sparse(unsigned int pages, unsigned int mask);
struct sparse *new_shareable(unsigned int pages); /* all mapped, as PyTorch's expandable segments */
void sparse_map(struct sparse *sparse, unsigned int mask);
void sparse_protect(struct sparse *sparse, unsigned int page, unsigned int access);

/* The caller closes it. */
struct p2pdma_buffer *import_range(struct p2pdma_bar *bar, uint64_t offset, uint64_t size);

void assert_holds(struct p2pdma_buffer *buffer, uint64_t offset, const void *data, size_t size);
void assert_exports(struct p2pdma_buffer *buffer);     /* exactly its own pages */
void assert_kernels_reach(struct p2pdma_buffer *slot); /* a host buffer that no GPU has used */
void assert_marker(struct p2pdma_marker *marker, uint32_t expected);

/* The worker of a queue that is not exposed hands a wait to the GPU only after a while. */
void await_wait_on_gpu(void);

/* Where a case knows that the context will not become idle. */
void lose_patience(void);

/* Each gives the number of failures. */
int run_memory_cases(void);
int run_wrap_cases(void);
int run_settle_cases(void);
int run_copy_cases(void);
int run_queue_cases(void);
int run_ring_cases(void);
int run_engine_cases(void);

/* The other process of a case that shares a buffer: this program again, with arguments. */
int serve_shared_buffer(char **arguments);

#endif
