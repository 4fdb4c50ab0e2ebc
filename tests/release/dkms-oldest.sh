#!/bin/sh
# SPDX-License-Identifier: MIT
# A guest boot: DMA through the module that DKMS built from the package.

machine() {
	kernel oldest
	iommu translating
	module "$BUILD/deb/$RELEASE/p2pdma.ko"
	module test_vram
	module vgem
}

guest() {
	run test_dma bound
}
