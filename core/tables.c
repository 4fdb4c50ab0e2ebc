// SPDX-License-Identifier: MIT
/* The only file in core/ that names a back end or a kind of peer. */
#include "core/backend.h"
#include "core/peer.h"

#define BACKEND(id)                                                                          \
	static int id##_load(struct p2p_backend *backend)                                    \
	{                                                                                    \
		return p2p_fail(ENODEV, P2P_UNSUPPORTED, NULL, #id " is not in this build"); \
	}                                                                                    \
	__attribute__((weak)) const struct p2p_backend_ops p2p_##id##_backend = {            \
		.name = #id, .claims = no_device, .load = id##_load                          \
	}

static bool no_device(const char *name)
{
	return false;
}

static bool no_peer(struct p2pdma_context *context, const char *name)
{
	return false;
}

BACKEND(cuda);
BACKEND(opencl_amd);
BACKEND(dmabuf);
__attribute__((weak)) const struct p2p_peer_ops p2p_vfio_peer = { .claims = no_peer };
__attribute__((weak)) const struct p2p_peer_ops p2p_pci_peer = { .claims = no_peer };
extern const struct p2p_peer_ops p2p_soft_peer;

const struct p2p_backend_ops *const p2p_backends[] = {
	&p2p_cuda_backend,
	&p2p_opencl_amd_backend,
	&p2p_dmabuf_backend,
	NULL,
};

const struct p2p_peer_ops *const p2p_peer_kinds[] = {
	&p2p_soft_peer,
	&p2p_vfio_peer,
	&p2p_pci_peer,
	NULL,
};
