/* SPDX-License-Identifier: MIT */
/* VRAM of a GPU that the kernel's own amdgpu driver runs. */
#ifndef P2P_AMDGPU_H
#define P2P_AMDGPU_H

#include "backends/dmabuf/dmabuf.h"

/* For a device whose node is open. */
int p2p_amdgpu_open(struct p2pdma_device *device);

/* Reports what can have kept a mapping out of VRAM on this kernel. */
void p2p_amdgpu_explain_placement(const struct p2pdma_mapping *mapping);

#endif
