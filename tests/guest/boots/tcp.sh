#!/bin/sh
# SPDX-License-Identifier: MIT
# Device-memory TCP: refused on ordinary NICs, and received on one made for it.

machine() {
	kernel newest
	need_config NET_DEVMEM
	need_config UDMABUF
	module virtio_net
	module e1000e
	module mirror_nic
	qemu -device virtio-net-pci,addr=10,romfile= -device e1000e,addr=11,romfile=
	# A GPU by its ids, for the NICs to be near to.
	qemu -device ati-vga,addr=12,romfile=
}

guest() {
	ip address add 192.0.2.1/24 dev mirror0
	ip link set mirror0 up
	run test_tcp
}
