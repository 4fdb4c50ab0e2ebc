/* SPDX-License-Identifier: MIT */
/* The kernel's numbers for device-memory TCP, which headers before Linux 6.12 lack. */
#ifndef P2P_NET_UAPI_H
#define P2P_NET_UAPI_H

#include <stdint.h>

/* The generic netlink family "netdev". */
#define P2P_NETDEV_CMD_BIND_RX	    13
#define P2P_NETDEV_A_DMABUF_IFINDEX 1
#define P2P_NETDEV_A_DMABUF_QUEUES  2
#define P2P_NETDEV_A_DMABUF_FD	    3
#define P2P_NETDEV_A_DMABUF_ID	    4
#define P2P_NETDEV_A_QUEUE_ID	    1
#define P2P_NETDEV_A_QUEUE_TYPE	    3
#define P2P_NETDEV_QUEUE_TYPE_RX    0

/* The family "ethtool". */
#define P2P_ETHTOOL_A_RINGS_TCP_DATA_SPLIT 11
#define P2P_ETHTOOL_A_RINGS_HDS_THRESH	   17
#define P2P_ETHTOOL_TCP_DATA_SPLIT_ENABLED 2

#define P2P_MSG_SOCK_DEVMEM    0x2000000
#define P2P_SCM_DEVMEM_LINEAR  78
#define P2P_SCM_DEVMEM_DMABUF  79
#define P2P_SO_DEVMEM_DONTNEED 80

/* What one SO_DEVMEM_DONTNEED takes. It refuses more ranges, and ignores more fragments. */
#define P2P_DONTNEED_MAX_RANGES	   128
#define P2P_DONTNEED_MAX_FRAGMENTS 1024

struct p2p_dmabuf_cmsg {
	uint64_t offset;
	uint32_t size;
	uint32_t token;
	uint32_t dmabuf_id;
	uint32_t flags;
};

struct p2p_token_range {
	uint32_t first;
	uint32_t count;
};

#endif
