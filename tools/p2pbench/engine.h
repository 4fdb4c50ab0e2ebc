/* SPDX-License-Identifier: MIT */
/* Making a card write the pattern: the soft peer directly, a real card through a command. */
#ifndef P2PBENCH_ENGINE_H
#define P2PBENCH_ENGINE_H

#include <p2pdma/soft.h>

/* Far longer than any transfer here takes, even on a crowded machine. */
#define ENGINE_TIMEOUT_MS 30000

/* Part of a mapping or slot, as the card sees it. */
struct target {
	struct p2pdma_segment *segments;
	size_t count;
	uint64_t size;
};

/* Makes @target the @size bytes at @offset of @segments, which hold them. Free .segments. */
void target_cut(struct target *target, const struct p2pdma_segment *segments, size_t count,
		uint64_t offset, uint64_t size);

/* Both return once the card is done, and report a failure in the thread's diagnosis. */
int engine_write_soft(struct p2pdma_peer *peer, const struct target *target, const void *data);
int engine_write_command(const char *command, const struct target *target, const void *data,
			 uint32_t seed);

#endif
