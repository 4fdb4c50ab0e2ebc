// SPDX-License-Identifier: MIT
/*
 * capture [DEVICE]      such as cuda:0, amd:0 or host
 * A capture loop for a card that keeps its vendor's driver and interrupts after each frame. For a
 * real card, give its address for "soft" and put its driver's calls in place of the two soft ones.
 */
#include <stdlib.h>
#include <string.h>

#include <p2pdma/ring.h>
#include <p2pdma/soft.h>

static uint8_t picture[1280 * 720];

static void check(int result)
{
	if (result < 0) {
		p2pdma_diagnosis_print(p2pdma_last_diagnosis(), stderr);
		exit(1);
	}
}

int main(int argc, char **argv)
{
	struct p2pdma_context *context;
	struct p2pdma_device *gpu;
	struct p2pdma_peer *card;
	struct p2pdma_ring *ring;
	const struct p2pdma_slot *slot;
	uint8_t pixel;

	check(p2pdma_context_open(NULL, &context));
	check(p2pdma_device_open(context, argc > 1 ? argv[1] : "auto", &gpu));
	check(p2pdma_peer_open(context, "soft", NULL, &card));
	check(p2pdma_ring_open(gpu, card, 4, sizeof(picture), NULL, &ring));

	for (int frame = 1; frame <= 8; frame++) {
		memset(picture, frame, sizeof(picture));

		/* The card's side: start its DMA on a free slot, and wait for the interrupt. */
		check(p2pdma_ring_claim(ring, 10000, &slot));
		check(p2pdma_soft_scatter(card, slot->segments, slot->segment_count, picture));
		check(p2pdma_soft_finish(card, 10000));
		check(p2pdma_ring_publish(ring));

		/* The program's side, which may be another thread. Kernels would run here. */
		check(p2pdma_ring_acquire(ring, NULL, 10000, &slot));
		check(p2pdma_buffer_read(slot->buffer, slot->offset + slot->size - 1, &pixel, 1));
		printf("frame %d from the soft peer: slot %u ends in %u\n", frame, slot->index,
		       pixel);
		check(p2pdma_ring_release(ring, NULL));
	}

	p2pdma_ring_close(ring);
	p2pdma_peer_close(card);
	p2pdma_device_close(gpu);
	p2pdma_context_close(context);
	return 0;
}
