/* SPDX-License-Identifier: MIT */
/*
 * What a ring knows of one frame, and the rule that decides whether a frame is good. The host, the
 * library's kernels and a program's device code all apply the same inline functions.
 *
 *	the card's record --\
 *	the card marker -----> p2pdma_frame_judge() --> struct p2pdma_frame
 *	the frame's place --/
 */
#ifndef P2PDMA_FRAME_H
#define P2PDMA_FRAME_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__CUDACC__) || defined(__HIPCC__)
#define P2PDMA_INLINE static inline __host__ __device__
#else
#define P2PDMA_INLINE static inline
#endif

enum p2pdma_frame_status {
	P2PDMA_FRAME_NONE, /* no frame: it has not come yet, or the wait for it was ended */
	P2PDMA_FRAME_GOOD,
	P2PDMA_FRAME_OVERRUN,	/* the card has lapped the slot, or may have begun to */
	P2PDMA_FRAME_TRUNCATED, /* the frame was longer than its slot */
	P2PDMA_FRAME_DAMAGED,	/* the card reported an error, or its record is impossible */
};

/* What is known of one frame. Kernels read this struct too, so its size is fixed. */
struct p2pdma_frame {
	uint64_t sequence; /* counts from 0, and counts lost frames too */
	uint64_t time_ns;  /* by the card's clock if the card gives it, else CLOCK_MONOTONIC */
	uint64_t length;   /* bytes in the slot; never more than the slot's size */
	uint32_t status;   /* enum p2pdma_frame_status */
	uint32_t lost;	   /* frames missing between the previous acquire and this frame */
};

#define P2PDMA_RECORD_WHOLE_SLOT UINT32_MAX /* as .length */

/*
 * A frame's record as it crosses the bus, little-endian. With P2PDMA_RING_CARD_RECORDS a capturing
 * card writes it after the frame and before the card marker. A card that plays out may read it once
 * the return marker has announced the frame.
 */
struct p2pdma_record {
	uint64_t sequence;
	uint64_t time_ns; /* 0: the library takes the time at which it sees the frame */
	uint32_t length;
	uint32_t lost;	 /* frames that the card dropped just before this one */
	uint32_t status; /* P2PDMA_FRAME_GOOD, _TRUNCATED or _DAMAGED */
	uint32_t count;	 /* the marker's value that announces this frame; exposes a stale record */
};

/* Where a frame stands in its ring. */
struct p2pdma_frame_place {
	uint64_t number; /* how many frames the ring carried before this one */
	uint64_t slot_size;
	uint32_t ready;	       /* the card marker's value from which the slot is the program's */
	uint32_t lap;	       /* overrun once the marker is this far past .ready; 0: never */
	uint32_t skipped;      /* frames that the program skipped just before this one */
	uint32_t needs_record; /* not 0: a frame without a record of its own is damaged */
};

/* The program's side of a ring while device code has it. The host reads it, and sets .stopped. */
struct p2pdma_ring_progress {
	uint64_t next; /* the number of the next frame */
	uint64_t acquired;
	uint64_t released;
	uint64_t dropped;
	uint64_t torn;
	uint32_t skipped; /* frames stepped over since the last acquire */
	uint32_t stopped;
};

/**
 * Does the card marker's value @count show that a frame which has come is, or may be, overwritten?
 * It may if the count has gone back, since the card has then started again.
 */
P2PDMA_INLINE bool p2pdma_frame_is_lapped(const struct p2pdma_frame_place *place, uint32_t count)
{
	return place->lap && count - place->ready >= place->lap;
}

/**
 * Describe a frame that has come. @record was read after the card marker gave @count, and may be
 * NULL. @now_ns is the frame's time unless the record has one.
 */
P2PDMA_INLINE struct p2pdma_frame p2pdma_frame_judge(const struct p2pdma_frame_place *place,
						     uint32_t count,
						     const struct p2pdma_record *record,
						     uint64_t now_ns)
{
	struct p2pdma_frame frame = { place->number, now_ns, place->slot_size, P2PDMA_FRAME_GOOD,
				      place->skipped };

	if (p2pdma_frame_is_lapped(place, count)) {
		frame.status = P2PDMA_FRAME_OVERRUN;
		return frame;
	}
	if (!record || record->count != place->ready) {
		if (!place->needs_record)
			return frame;
		frame.length = 0;
		frame.status = P2PDMA_FRAME_DAMAGED;
		if (record && place->lap && (int32_t)(record->count - place->ready) > 0)
			frame.status = P2PDMA_FRAME_OVERRUN;
		return frame;
	}

	frame.lost += record->lost;
	if (record->time_ns)
		frame.time_ns = record->time_ns;
	if (record->length < frame.length && record->length != P2PDMA_RECORD_WHOLE_SLOT)
		frame.length = record->length;
	if (record->sequence >= place->number)
		frame.sequence = record->sequence;

	if (record->sequence < place->number ||
	    (record->status != P2PDMA_FRAME_GOOD && record->status != P2PDMA_FRAME_TRUNCATED))
		frame.status = P2PDMA_FRAME_DAMAGED;
	else if (record->length > frame.length && record->length != P2PDMA_RECORD_WHOLE_SLOT)
		frame.status = P2PDMA_FRAME_TRUNCATED;
	else
		frame.status = record->status;
	return frame;
}

#ifdef __cplusplus
}
#endif

#endif
