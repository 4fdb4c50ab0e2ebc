#!/bin/sh
# SPDX-License-Identifier: MIT
# DirectGMA, with ivshmem as the GPU behind the double of AMD's runtime.

machine() {
	kernel newest
	iommu passthrough
	module p2pdma
}

with_double() (
	export OCL_ICD_VENDORS=/run/build/doubles/libamdocl-double.so AMD_DOUBLE_VRAM=0000:04:00.0/2
	"$@"
)

guest() {
	bind_driver 0000:05:00.0 p2pdma
	run test_directgma
	check 'the capture example runs on amd:0' with_double /run/build/examples/capture amd:0

	# The test for owners of an AMD GPU. The controller's memory is still on.
	with_double env DIRECTGMA_CARD=05:00.0 DIRECTGMA_BAR=2 DIRECTGMA_OFFSET=0x10000 \
		/run/build/tests/gpu/test_directgma >/tmp/tap 2>&1 || true
	check 'the hardware test passes both ways' sh -c "grep -c '^ok [23] ' /tmp/tap | grep -x 2 ||
		! cat /tmp/tap"
}

host() {
	printf 'written by the card to the surface address' >"$OUT/frame"
	check 'the host finds what the card wrote in the pool' \
		cmp -n 42 -i 40M:0 "$OUT/vram" "$OUT/frame"
}
