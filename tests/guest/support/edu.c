// SPDX-License-Identifier: MIT
#include "tests/guest/support/edu.h"

#include "tests/guest/support/machine.h"

enum {
	REG_SOURCE = 0x80,
	REG_DESTINATION = 0x88,
	REG_SIZE = 0x90,
	REG_COMMAND = 0x98
};

#define CARD_MEMORY 0x40000
#define RUNNING	    1u

void edu_start(struct p2pdma_bar *registers, enum edu_direction direction, uint64_t address,
	       size_t size)
{
	bool load = direction == EDU_LOAD;

	require(size <= EDU_MAX_TRANSFER);
	assert_ok(p2pdma_bar_write64(registers, REG_SOURCE, load ? address : CARD_MEMORY));
	assert_ok(p2pdma_bar_write64(registers, REG_DESTINATION, load ? CARD_MEMORY : address));
	assert_ok(p2pdma_bar_write64(registers, REG_SIZE, size));
	assert_ok(p2pdma_bar_write64(registers, REG_COMMAND, direction | RUNNING));
}

void edu_finish(struct p2pdma_bar *registers)
{
	await(!(read_register(registers, REG_COMMAND) & RUNNING));
}

void edu_transfer(struct p2pdma_bar *registers, enum edu_direction direction, uint64_t address,
		  size_t size)
{
	edu_start(registers, direction, address, size);
	edu_finish(registers);
}
