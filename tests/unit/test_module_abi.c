// SPDX-License-Identifier: MIT
/* Programs and modules of different releases meet, so none of these numbers may change. */
#include "fpga/kmod/uapi.h"
#include "tests/support/check.h"

#define assert_member(type, member, offset, size)                             \
	do {                                                                  \
		assert_int_equal(offsetof(struct type, member), offset);      \
		assert_int_equal(sizeof(((struct type *)0)->member), (size)); \
	} while (0)

/* A struct may grow, and the size in its request with it. */
static void assert_request(unsigned long request, unsigned int direction, unsigned int number,
			   size_t size)
{
	assert_int_equal(request & ~IOCSIZE_MASK, _IOC(direction, 0xbd, number, 0));
	assert_true(_IOC_SIZE(request) >= size);
	assert_int_equal(_IOC_SIZE(request) % 8, 0);
}

static void requests(void **state)
{
	assert_request(P2PDMA_IOCTL_INFO, _IOC_READ, 0, 16);
	assert_request(P2PDMA_IOCTL_START, _IOC_WRITE, 1, 8);
	assert_request(P2PDMA_IOCTL_STOP, _IOC_WRITE, 2, 8);
	assert_request(P2PDMA_IOCTL_MAP, _IOC_READ | _IOC_WRITE, 3, 48);
	assert_request(P2PDMA_IOCTL_SEGMENTS, _IOC_WRITE, 4, 16);
	assert_request(P2PDMA_IOCTL_UNMAP, _IOC_WRITE, 5, 8);
}

static void structs(void **state)
{
	assert_member(p2pdma_ioctl_address, domain, 0, 4);
	assert_member(p2pdma_ioctl_address, bus, 4, 1);
	assert_member(p2pdma_ioctl_address, devfn, 5, 1);
	assert_member(p2pdma_ioctl_info, card, 0, 8);
	assert_member(p2pdma_ioctl_info, flags, 8, 4);
	assert_member(p2pdma_ioctl_info, address_bits, 12, 4);
	assert_member(p2pdma_ioctl_start, flags, 0, 4);
	assert_member(p2pdma_ioctl_start, address_bits, 4, 4);
	assert_member(p2pdma_ioctl_stop, flags, 0, 4);
	assert_member(p2pdma_ioctl_stop, reserved, 4, 4);
	assert_member(p2pdma_ioctl_map, fd, 0, 4);
	assert_member(p2pdma_ioctl_map, flags, 4, 4);
	assert_member(p2pdma_ioctl_map, offset, 8, 8);
	assert_member(p2pdma_ioctl_map, size, 16, 8);
	assert_member(p2pdma_ioctl_map, handle, 24, 4);
	assert_member(p2pdma_ioctl_map, segment_count, 28, 4);
	assert_member(p2pdma_ioctl_map, found, 32, 4);
	assert_member(p2pdma_ioctl_map, owner_bar, 36, 4);
	assert_member(p2pdma_ioctl_map, owner, 40, 8);
	assert_member(p2pdma_ioctl_segment, address, 0, 8);
	assert_member(p2pdma_ioctl_segment, size, 8, 8);
	assert_int_equal(sizeof(struct p2pdma_ioctl_segment), 16);
	assert_member(p2pdma_ioctl_segments, handle, 0, 4);
	assert_member(p2pdma_ioctl_segments, segment_count, 4, 4);
	assert_member(p2pdma_ioctl_segments, segments, 8, 8);
	assert_member(p2pdma_ioctl_unmap, handle, 0, 4);
	assert_member(p2pdma_ioctl_unmap, flags, 4, 4);
}

static void flags_and_offsets(void **state)
{
	assert_int_equal(P2PDMA_CARD_BOUND, 1);
	assert_int_equal(P2PDMA_CARD_TRANSLATED, 2);
	assert_int_equal(P2PDMA_START_STOP_DMA, 1);
	assert_int_equal(P2PDMA_STOP_BUSY, 1);
	assert_int_equal(P2PDMA_FOUND_RAM, 1);
	assert_int_equal(P2PDMA_FOUND_BAR, 2);
	assert_int_equal(P2PDMA_FOUND_OTHER, 4);
	assert_int_equal(P2PDMA_FOUND_RAW_BAR, 8);
	assert_int_equal(P2PDMA_MMAP_OFFSET(2 + P2PDMA_MMAP_WRITE_COMBINE), 0xa000000000000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests),
		cmocka_unit_test(structs),
		cmocka_unit_test(flags_and_offsets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
