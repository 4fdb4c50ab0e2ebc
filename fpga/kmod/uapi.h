/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The interface of /dev/p2pdma/ADDRESS, the node of one card.
 *
 * A struct grows at its end, and the request number carries its size. The module takes a shorter
 * struct of an earlier release as if the rest were zero, and a longer one if the rest is zero
 * (otherwise E2BIG). Unknown flags and reserved fields that are not zero give EINVAL. Once the card
 * has left the module, every request gives ENODEV.
 */
#ifndef P2PDMA_UAPI_H
#define P2PDMA_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define P2PDMA_IOCTL_TYPE 0xbd

struct p2pdma_ioctl_address {
	__u32 domain;
	__u8 bus;
	__u8 devfn;
	__u16 reserved;
};

#define P2PDMA_CARD_BOUND      (1u << 0) /* the module is its driver, and the node maps its BARs */
#define P2PDMA_CARD_TRANSLATED (1u << 1) /* by an IOMMU */

/* On the node. All fields are results. */
struct p2pdma_ioctl_info {
	struct p2pdma_ioctl_address card;
	__u32 flags;
	__u32 address_bits; /* the most that a session can get; another driver decides its own */
};
#define P2PDMA_IOCTL_INFO _IOR(P2PDMA_IOCTL_TYPE, 0, struct p2pdma_ioctl_info)

#define P2PDMA_START_STOP_DMA (1u << 0) /* implied for a bound card */

/*
 * On the node, opened for writing. Returns a close-on-exec descriptor, the session, which owns
 * mappings: so they end with their process, even if another holds the same node open.
 *
 * A bound card is a bus master while it has a session. A STOP_DMA session interrupts the card if it
 * ends with mappings, with P2PDMA_STOP_BUSY or without a STOP. Its mappings then stay pinned until
 * the card's last session ends, and are released after bus mastering is turned off. A bound card is
 * also reset, so that its engine does not resume for the next session.
 * EBUSY: that reset waits for the BARs to be unmapped. EAGAIN: the kernel is busy with the card.
 */
struct p2pdma_ioctl_start {
	__u32 flags;
	__u32 address_bits; /* of the card's engine, 24 to 64; an IOMMU keeps below it */
};
#define P2PDMA_IOCTL_START _IOW(P2PDMA_IOCTL_TYPE, 1, struct p2pdma_ioctl_start)

#define P2PDMA_STOP_BUSY (1u << 0) /* the card may still use addresses that came from elsewhere */

/* On a session. Ends it now; further requests give ENODEV. A reset waits for its descriptor. */
struct p2pdma_ioctl_stop {
	__u32 flags;
	__u32 reserved;
};
#define P2PDMA_IOCTL_STOP _IOW(P2PDMA_IOCTL_TYPE, 2, struct p2pdma_ioctl_stop)

#define P2PDMA_FOUND_RAM     (1u << 0)
#define P2PDMA_FOUND_BAR     (1u << 1) /* see .owner */
#define P2PDMA_FOUND_OTHER   (1u << 2)
#define P2PDMA_FOUND_RAW_BAR (1u << 3) /* addresses that the card's IOMMU would not pass */

/*
 * On a session. Pins a dma-buf and maps it for the card.
 * EBADF: no dma-buf. ERANGE: empty, or past its end. EDQUOT: over the module's limits.
 * EADDRNOTAVAIL: the card would reach a bounce buffer, or miss the CPU's cache.
 * EPROTO: the exporter's addresses are not good for this card. ETIME: its fences never signalled.
 * Any other error is the exporter's.
 */
struct p2pdma_ioctl_map {
	__s32 fd;
	__u32 flags; /* none yet */
	__u64 offset;
	__u64 size;

	/* Results. */
	__u32 handle;
	__u32 segment_count;
	__u32 found; /* what is behind the addresses */
	__u32 owner_bar;
	struct p2pdma_ioctl_address owner; /* of the first BAR found */
};
#define P2PDMA_IOCTL_MAP _IOWR(P2PDMA_IOCTL_TYPE, 3, struct p2pdma_ioctl_map)

struct p2pdma_ioctl_segment {
	__u64 address;
	__u64 size;
};

/* On a session. Gets a mapping's merged segments. ENOENT: no such handle. EINVAL: wrong count. */
struct p2pdma_ioctl_segments {
	__u32 handle;
	__u32 segment_count;
	__u64 segments; /* points to that many */
};
#define P2PDMA_IOCTL_SEGMENTS _IOW(P2PDMA_IOCTL_TYPE, 4, struct p2pdma_ioctl_segments)

/* On a session. The card must have stopped using the addresses. ENOENT: no such handle. */
struct p2pdma_ioctl_unmap {
	__u32 handle;
	__u32 flags; /* none yet */
};
#define P2PDMA_IOCTL_UNMAP _IOW(P2PDMA_IOCTL_TYPE, 5, struct p2pdma_ioctl_unmap)

/*
 * The mmap() offset of a bound card's BAR on the node. Only a BAR of whole pages can be mapped,
 * and none under lockdown. Once the card has left, the mapping shows a page of all ones.
 */
#define P2PDMA_MMAP_SHIFT	  48
#define P2PDMA_MMAP_WRITE_COMBINE 8 /* add to the index */
#define P2PDMA_MMAP_OFFSET(index) ((__u64)(index) << P2PDMA_MMAP_SHIFT)

#endif
