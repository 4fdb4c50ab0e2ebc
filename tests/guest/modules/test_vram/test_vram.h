/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef TEST_VRAM_H
#define TEST_VRAM_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define VRAM_PIECE 0x10000

/* With no flag, it behaves like NVIDIA's exporter: static, and with no pages. */
#define VRAM_SCATTERED (1u << 0) /* its pieces lie in the BAR in reverse order */
#define VRAM_DYNAMIC   (1u << 1) /* it must be pinned, like amdgpu's */
#define VRAM_RAW       (1u << 2) /* it ignores the importer's IOMMU */
#define VRAM_STRAY     (1u << 3) /* and gives addresses where there is nothing */
#define VRAM_REFUSING  (1u << 4)
#define VRAM_LATE      (1u << 5) /* it is cleared after the map, and a fence tells when */

/* Whole pieces. Returns a dma-buf. */
struct vram_export {
	__u64 offset;
	__u32 size;
	__u32 flags;
};
#define VRAM_EXPORT _IOW('V', 0, struct vram_export)

#endif
