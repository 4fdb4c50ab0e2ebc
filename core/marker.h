/* SPDX-License-Identifier: MIT */
#ifndef P2P_MARKER_H
#define P2P_MARKER_H

#include "core/buffer.h"

struct p2pdma_marker {
	struct p2p_object object;
	/* What a user of the marker holds: .object, or the buffer whose own marker this is. */
	struct p2p_object *holder;
	struct p2pdma_buffer *buffer; /* the four bytes are at .offset of this */
	uint64_t offset;

	atomic_uint mapping_count; /* above 0, a card may write it */
	atomic_bool orphaned;	   /* its card was revoked, so nothing will signal it */
	atomic_uint forgeries;	   /* odd while it holds a false value that releases a queue */
};

/* The bare accesses: ordered like a register's, with no flush of the card's writes. */
int p2p_marker_load(struct p2pdma_marker *marker, uint32_t *value);
int p2p_marker_store(struct p2pdma_marker *marker, uint32_t value);

/* p2pdma_marker_open(), without clearing the diagnosis. */
int p2p_marker_open(struct p2pdma_buffer *buffer, struct p2pdma_marker **marker);

/* -ENODEV for an orphan, or for a marker in a revoked card. */
int p2p_marker_check(const struct p2pdma_marker *marker);

/* For the buffer that owns it. */
void p2p_marker_free(struct p2pdma_marker *marker);

#endif
