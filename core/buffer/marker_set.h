/* SPDX-License-Identifier: MIT */
/* A buffer's markers, and the cards that can write them. */
#ifndef P2P_MARKER_SET_H
#define P2P_MARKER_SET_H

#include <sys/queue.h>

#include "core/base/object.h"
#include "core/base/pace.h"

/* What a card tells by writing a marker. Only a ring knows that of its marker. */
enum p2p_announcement {
	P2P_ANNOUNCES_UNKNOWN,
	P2P_ANNOUNCES_GPU_DATA,
	P2P_ANNOUNCES_NO_GPU_DATA,
};

/* One for each word that is used as a marker. It lives as long as its buffer. */
struct p2pdma_marker {
	/*
	 * What a user of the marker holds: .buffer, or for an own marker the buffer that owns it.
	 */
	struct p2p_object *holder;
	struct p2pdma_buffer *buffer; /* holds the marker's word at .offset */
	uint64_t offset;
	struct p2pdma_marker *next;

	struct p2p_pace pace;
	atomic_bool orphaned;	    /* a card that could write the word was revoked */
	struct p2p_revocable *card; /* a ring's card; its revoke orphans the marker */

	/* The next word is the library's, and the two are aligned for a GPU's 64-bit wait. */
	bool has_wake_word;
	unsigned int listeners; /* waits that rely on it; the back end guards the count */

	enum p2p_announcement announces;
	/* Set while it is listed as polled by kernels that cannot flush: see unflushed.h. */
	void (*unlist)(struct p2pdma_marker *marker);
	LIST_ENTRY(p2pdma_marker) polled_link;
};

/* A range of a buffer that a mapping opens to a card. */
struct p2p_exposure {
	const struct p2p_revocable *card;
	uint64_t offset;
	uint64_t size; /* 0 if the card may only read */
	LIST_ENTRY(p2p_exposure) link;
};

struct p2p_marker_set {
	pthread_mutex_t lock;
	struct p2pdma_marker *own;   /* outside the buffer's bytes */
	struct p2p_object *own_word; /* the buffer that holds .own */

	struct p2pdma_marker *placed;
	void *by_offset; /* the same markers, as a tree of tsearch() */
	size_t placed_count;
	bool has_orphans;

	LIST_HEAD(, p2p_exposure) exposures;
};

/* The marker at @offset of @buffer. @set is that buffer's set. NULL without memory. */
struct p2pdma_marker *p2p_markers_place(struct p2p_marker_set *set, struct p2pdma_buffer *buffer,
					struct p2p_object *holder, uint64_t offset);

/* For a buffer that is being destroyed. */
void p2p_markers_release(struct p2p_marker_set *set);

/* A mapping that lets a card write a marker's word ties the marker to that card. */
void p2p_markers_tie(struct p2p_marker_set *set, struct p2p_exposure *exposure);
void p2p_markers_untie(struct p2p_marker_set *set, struct p2p_exposure *exposure);
void p2p_markers_orphan(struct p2p_marker_set *set, const struct p2p_exposure *exposure);
bool p2p_markers_are_tied(struct p2p_marker_set *set, const struct p2pdma_marker *marker);

#endif
