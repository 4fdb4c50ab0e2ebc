/* SPDX-License-Identifier: MIT */
#ifndef TESTS_CUDA_TOOLKIT_H
#define TESTS_CUDA_TOOLKIT_H

/* The facts of layout.def as cuda.h has them; NULL where the build found no toolkit. */
extern const unsigned long long *const toolkit_facts;

#endif
