#!/bin/sh
# SPDX-License-Identifier: MIT
# shellcheck disable=SC1091
. tests/guest/cards.sh

machine() {
	kernel oldest
	iommu translating
	card_machine
	with_vfio
}

guest() {
	run test_dma bound
	run test_dma shared user
	run test_dma vfio
	run test_abuse bound
	run test_ioctl

	# Bounce buffers appear only without translation.
	echo 0000:03:00.0 >/sys/bus/pci/devices/0000:03:00.0/driver/unbind
	echo identity >/sys/bus/pci/devices/0000:03:00.0/iommu_group/type
	run test_pci
}

host() {
	check_vram
}
