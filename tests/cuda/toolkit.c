// SPDX-License-Identifier: MIT
/* The one file that sees the toolkit's cuda.h. It does not compile if a function differs. */
#include "tests/cuda/toolkit.h"

#include <stddef.h>

#ifdef HAVE_CUDA_TOOLKIT
#include <cuda.h>

#include <p2pdma/cuda.h>

#include "backends/cuda/driver.h"

#define FUNCTION(name, ...)                                                               \
	_Static_assert(__builtin_types_compatible_p(typeof(name), CUresult(__VA_ARGS__)), \
		       #name " differs from cuda.h");
#if CUDA_VERSION >= 12050
#define OPTIONAL FUNCTION
#else
#define OPTIONAL(...)
#endif
#include "backends/cuda/functions.def"

_Static_assert(__builtin_types_compatible_p(typeof(p2pdma_cuda_get_context(NULL)), CUcontext) &&
		       __builtin_types_compatible_p(typeof(p2pdma_cuda_get_stream(NULL)), CUstream),
	       "the public header's handles are not CUDA's");

const unsigned long long *const toolkit_facts = (const unsigned long long[]){
#define FACT(fact) fact,
#include "tests/cuda/layout.def"
};
#else
const unsigned long long *const toolkit_facts = NULL;
#endif
