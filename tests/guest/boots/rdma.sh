#!/bin/sh
# SPDX-License-Identifier: MIT
# Soft-RoCE with the real libibverbs, and capture from vivid. Neither does real DMA.

machine() {
	kernel newest
	need_config RDMA_RXE
	need_config VIDEO_VIVID
	need_config UDMABUF
	memory 1G
	module dummy numdummies=1
	module crc32_generic
	module rdma_rxe
	module vivid n_devs=1 node_types=1 num_inputs=1 input_types=3
	expect_log 'speed is unknown|rxe_(reg_user_mr|create_qp): returned err'
}

guest() {
	ip address add 192.0.2.1/24 dev dummy0
	ip link set dummy0 up
	rdma link add rxe0 type rxe netdev dummy0
	run test_rdma
	run test_v4l2
}
