#!/bin/sh
# SPDX-License-Identifier: MIT
# p2pinfo against lspci, and against faults that are really caused.

machine() {
	kernel newest
	need_config SECURITY_LOCKDOWN_LSM
	iommu translating
	vram 8G
	module nvme
	expect_log 'failed to register the CMB'
}

guest() {
	# No OpenCL runtime: a real one takes long to start here.
	export OCL_ICD_VENDORS=/tmp
	run test_p2pinfo
}
