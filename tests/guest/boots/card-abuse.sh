#!/bin/sh
# SPDX-License-Identifier: MIT
# shellcheck disable=SC1091
. tests/guest/cards.sh

machine() {
	kernel newest
	iommu translating
	card_machine
	memory 512M
	vram 64M
	cpus 2
	# Makes the kernel report the use of freed memory, and overruns.
	cmdline 'slub_debug=FZP,kmalloc-*'
	with_vfio
	expect_log 'All device reset methods disabled'
}

guest() {
	run test_abuse bound
	run test_abuse shared
	run test_abuse vfio
	run test_ioctl
	run test_card_faults
}
