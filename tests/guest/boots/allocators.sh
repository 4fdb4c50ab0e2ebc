#!/bin/sh
# SPDX-License-Identifier: MIT
# The kernel's exporters, and the amdgpu route.

machine() {
	kernel newest
	iommu translating
	need_config UDMABUF
	need_config DMABUF_HEAPS_SYSTEM
	qemu -device virtio-gpu-pci,addr=8
	cmdline drm_kms_helper.fbdev_emulation=0
	module vgem
	module virtio-gpu
	module p2pdma
	module test_vram
}

guest() {
	run test_allocators
	run test_amdgpu
}
