/* SPDX-License-Identifier: MIT */
/* QEMU's edu device. It needs no queues, so it can be told to use any address at any time. */
#ifndef TESTS_EDU_H
#define TESTS_EDU_H

#include <p2pdma/p2pdma.h>

#define EDU_ID		 0x010000ed /* register 0 */
#define EDU_INVERTER	 0x04	    /* reads as the complement of what was written */
#define EDU_RAISE_IRQ	 0x60
#define EDU_CLEAR_IRQ	 0x64
#define EDU_MAX_TRANSFER 4092 /* its memory has 4096 bytes, but the last aborts QEMU 7.2 */

enum edu_direction {
	EDU_LOAD = 0,  /* from the bus address into the card's memory */
	EDU_STORE = 2, /* and back */
};

/* @registers is BAR 0. A transfer happens 100 ms after its start, and reports no fault. */
void edu_start(struct p2pdma_bar *registers, enum edu_direction direction, uint64_t address,
	       size_t size);
void edu_finish(struct p2pdma_bar *registers);

/* Both, waiting. */
void edu_transfer(struct p2pdma_bar *registers, enum edu_direction direction, uint64_t address,
		  size_t size);

#endif
