// SPDX-License-Identifier: MIT
/* BARs and imports, on the soft peer. */
#include <sys/mman.h>

#include "tests/support/rig.h"

#define BAR_SIZE (256 * MIB)

static void registers_have_their_width(void **state)
{
	uint64_t quad;
	uint32_t word;
	uint16_t half;
	uint8_t byte;

	assert_ok(p2pdma_bar_write64(rig.bar, 8, UINT64_MAX));
	assert_ok(p2pdma_bar_write8(rig.bar, 8, 0x11));
	assert_ok(p2pdma_bar_write16(rig.bar, 10, 0x3322));
	assert_ok(p2pdma_bar_write32(rig.bar, 4, 0x77665544));
	assert_ok(p2pdma_bar_flush(rig.bar, 0));
	assert_ok(p2pdma_bar_read64(rig.bar, 8, &quad));
	assert_int_equal(quad, 0xffffffff3322ff11);
	assert_ok(p2pdma_bar_read32(rig.bar, 0, &word));
	assert_int_equal(word, 0);
	assert_ok(p2pdma_bar_read16(rig.bar, 6, &half));
	assert_int_equal(half, 0x7766);
	assert_ok(p2pdma_bar_read8(rig.bar, 4, &byte));
	assert_int_equal(byte, 0x44);

	assert_fails(p2pdma_bar_read32(rig.bar, 2, &word), EINVAL, "unaligned");
	assert_fails(p2pdma_bar_write64(rig.bar, BAR_SIZE, 0), ERANGE, "range-exceeds-bar");
	assert_fails(p2pdma_bar_write(rig.bar, BAR_SIZE - 1, "ab", 2), ERANGE, "range-exceeds-bar");
	assert_fails(p2pdma_bar_read(rig.bar, UINT64_MAX, &word, 2), ERANGE, "range-exceeds-bar");
}

static void bars_that_do_not_open(void **state)
{
	struct p2pdma_peer *peer = rig.card.peer;
	struct p2pdma_bar *bar;

	assert_fails(p2pdma_bar_open(peer, 1, 0, &bar), ENXIO, "invalid-argument");
	assert_fails(p2pdma_bar_open(peer, 6, 0, &bar), ENXIO, "invalid-argument");
	assert_fails(p2pdma_bar_open(peer, 2, 2, &bar), EINVAL, "invalid-argument");
	assert_fails(p2pdma_bar_open(peer, 0, P2PDMA_BAR_WRITE_COMBINE, &bar), EOPNOTSUPP,
		     "unsupported");
}

static void through_a_descriptor(void **state)
{
	struct p2pdma_peer *peer = rig.card.peer;
	int fd = memfd_create("node", MFD_CLOEXEC);
	struct p2pdma_bar *bar;
	uint32_t word = 0;

	assert_int_equal(ftruncate(fd, 128 * KIB), 0);
	assert_fails(p2pdma_bar_open_fd(peer, 0, -1, 0, 0, &bar), EBADF, "system-error");
	assert_fails(p2pdma_bar_open_fd(peer, 0, fd, 100, 0, &bar), EINVAL, "unaligned");
	assert_fails(p2pdma_bar_open_fd(peer, 0, fd, 128 * KIB, 0, &bar), ERANGE, "out-of-range");
	assert_ok(p2pdma_bar_open_fd(peer, 0, fd, 64 * KIB, 0, &bar));
	assert_ok(p2pdma_bar_write32(bar, 8, 0xfeed));
	assert_int_equal(pread(fd, &word, 4, 64 * KIB + 8), 4);
	assert_int_equal(word, 0xfeed);
	p2pdma_bar_close(bar);
	assert_int_equal(close(fd), 0);
}

static int try_import(struct p2pdma_import_options options)
{
	struct p2pdma_buffer *remote;
	int ret;

	options.struct_size = sizeof(options);
	ret = p2pdma_bar_import(rig.bar, rig.device, &options, &remote);
	p2pdma_buffer_close(remote);
	return ret;
}

#define IMPORT(...) try_import((struct p2pdma_import_options){ __VA_ARGS__ })
#define MARKED(...) IMPORT(.marker_bar = rig.bar, __VA_ARGS__)

static void imports_are_checked(void **state)
{
	struct card other = soft_card(rig.context, NULL);
	struct p2pdma_bar *again, *registers, *foreign;
	uint64_t page = p2p_page_size();

	assert_ok(p2pdma_bar_open(rig.card.peer, 2, 0, &again));
	assert_ok(p2pdma_bar_open(rig.card.peer, 0, 0, &registers));
	assert_ok(p2pdma_bar_open(other.peer, 0, 0, &foreign));

	assert_fails(IMPORT(.offset = BAR_SIZE), ERANGE, "range-exceeds-bar");
	assert_fails(IMPORT(.offset = 4, .size = UINT64_MAX - 1), ERANGE, "range-exceeds-bar");
	assert_fails(IMPORT(.marker_offset = 4), EINVAL, "invalid-argument");
	assert_fails(MARKED(.size = 8 * page), EINVAL, "marker-overlap");
	assert_finding("marker-overlap", "7 pages of surface and 1 of marker");
	assert_fails(IMPORT(.size = 9, .marker_offset = 8, .marker_bar = again), EINVAL,
		     "marker-overlap");
	assert_fails(MARKED(.size = 8, .marker_offset = 10), EINVAL, "unaligned");
	assert_fails(MARKED(.size = 8, .marker_offset = BAR_SIZE), ERANGE, "range-exceeds-bar");
	assert_fails(IMPORT(.marker_bar = foreign), EINVAL, "invalid-argument");
	assert_ok(MARKED(.size = 8, .marker_offset = 8));
	assert_ok(IMPORT(.marker_bar = registers));

	p2pdma_bar_close(again);
	p2pdma_bar_close(registers);
	p2pdma_bar_close(foreign);
	p2pdma_peer_close(other.peer);
}

static void an_import_leaves_the_bar_alone(void **state)
{
	static uint8_t before[RIG_SIZE + 4], after[RIG_SIZE + 4];
	struct p2pdma_buffer *remote;
	struct p2pdma_marker *marker;

	fill_random(before, sizeof(before), 1);
	assert_ok(p2pdma_bar_write(rig.bar, 0, before, sizeof(before)));
	remote = rig_import();
	assert_int_equal(p2pdma_buffer_get_info(remote)->placement, P2PDMA_PLACEMENT_CARD);
	assert_ok(p2pdma_marker_open(remote, &marker));
	p2pdma_marker_close(marker);
	p2pdma_buffer_close(remote);
	assert_ok(p2pdma_bar_read(rig.bar, 0, after, sizeof(after)));
	assert_memory_equal(before, after, sizeof(before));
}

static void what_an_import_cannot_do(void **state)
{
	struct p2pdma_import_options odd = { sizeof(odd), .offset = 2, .size = 64 };
	struct p2pdma_mapping *mapping;
	struct p2pdma_buffer *remote;
	struct p2pdma_marker *marker;
	uint64_t offset;
	int fd;

	assert_ok(p2pdma_bar_import(rig.bar, rig.device, &odd, &remote));
	assert_fails(p2pdma_marker_open(remote, &marker), ENXIO, "invalid-argument");
	assert_fails(p2pdma_buffer_export(remote, &fd, &offset), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_buffer_share(remote, &fd), EOPNOTSUPP, "unsupported");
	assert_fails(p2pdma_buffer_map(remote, rig.card.peer, NULL, &mapping), EOPNOTSUPP,
		     "unsupported");
	assert_fails(p2pdma_queue_doorbell(rig.queue, remote, 0, 1), EINVAL, "unaligned");
	assert_fails(p2pdma_queue_doorbell(rig.queue, rig.buffer, 0, 1), EINVAL,
		     "invalid-argument");
	assert_ok(p2pdma_marker_open_at(remote, 2, &marker));
	assert_fails(p2pdma_queue_wait(rig.queue, marker, 1), EOPNOTSUPP, "unsupported");
	p2pdma_marker_close(marker);
	p2pdma_buffer_close(remote);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(registers_have_their_width),	  rig_test(bars_that_do_not_open),
		rig_test(through_a_descriptor),		  rig_test(imports_are_checked),
		rig_test(an_import_leaves_the_bar_alone), rig_test(what_an_import_cannot_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
