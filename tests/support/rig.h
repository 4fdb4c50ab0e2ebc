/* SPDX-License-Identifier: MIT */
/* A fixture for core's tests: host memory and a soft peer, checked for leaks afterwards. */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include <p2pdma/soft.h>

#include "tests/support/card.h"
#include "tests/support/check.h"

#define RIG_SIZE (64 * KIB)

struct rig {
	struct p2pdma_context *context;
	struct p2pdma_device *device;
	struct p2pdma_buffer *buffer; /* RIG_SIZE bytes of zeros */
	struct p2pdma_queue *queue;
	struct p2pdma_bar *bar; /* the card's memory */
	struct card card;
	char logged[64]; /* the code of the last finding that the log got */
	size_t descriptors;
	size_t mappings;
};

extern struct rig rig;

int rig_open(void **state);
int rig_close(void **state);

#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_open, rig_close)

/* Maps all of the rig's buffer, which must give one segment. */
uint64_t rig_map(struct p2pdma_mapping **mapping);

/* Imports the first RIG_SIZE bytes of the rig's BAR, with a marker right behind them. */
struct p2pdma_buffer *rig_import(void);

#endif
