// SPDX-License-Identifier: MIT
#include "tests/support/card.h"

#include <p2pdma/soft.h>

#include "tests/support/check.h"

static void soft_write(struct card *card, uint64_t address, const void *data, size_t size)
{
	uint32_t value;

	/* A word is one store, as on a bus, since it may be a marker that is being polled. */
	if (size == sizeof(value) && !(address % sizeof(value))) {
		memcpy(&value, data, sizeof(value));
		assert_ok(p2pdma_soft_signal(card->peer, address, value));
	} else {
		assert_ok(p2pdma_soft_write(card->peer, address, data, size));
	}
	assert_ok(p2pdma_soft_finish(card->peer, PATIENCE_MS));
}

static void soft_read(struct card *card, uint64_t address, void *data, size_t size)
{
	assert_ok(p2pdma_soft_read(card->peer, address, data, size));
	assert_ok(p2pdma_soft_finish(card->peer, PATIENCE_MS));
}

struct card soft_card(struct p2pdma_context *context, const struct p2pdma_peer_options *limits)
{
	struct card card = {
		.write = soft_write,
		.read = soft_read,
		.memory_bar = P2PDMA_SOFT_MEMORY_BAR,
	};

	assert_ok(p2pdma_peer_open(context, "soft", limits, &card.peer));
	return card;
}

void card_scatter(struct card *card, const struct p2pdma_segment *segments, size_t count,
		  const void *data)
{
	const uint8_t *next = data;

	for (size_t i = 0; i < count; next += segments[i++].size)
		card->write(card, segments[i].address, next, segments[i].size);
}

void card_gather(struct card *card, const struct p2pdma_segment *segments, size_t count, void *data)
{
	uint8_t *next = data;

	for (size_t i = 0; i < count; next += segments[i++].size)
		card->read(card, segments[i].address, next, segments[i].size);
}

void card_signal(struct card *card, uint64_t address, uint32_t value)
{
	card->write(card, address, &value, sizeof(value));
}
