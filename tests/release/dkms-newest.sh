#!/bin/sh
# SPDX-License-Identifier: MIT
# A guest boot: DMA through the module that DKMS built from the package.

machine() {
	# shellcheck disable=SC2154 # The harness names a boot after its file, or the link to it.
	kernel "${name#dkms-}"
	iommu translating
	module "$BUILD/deb/$RELEASE/p2pdma.ko"
	module test_vram
	module vgem
	# One test aims DMA at an address that was taken away.
	expect_log 'DMAR: DRHD: handling fault|DMAR: .DMA Write.*device .03:00.0|dmar_fault: '
}

guest() {
	run test_dma bound
}
