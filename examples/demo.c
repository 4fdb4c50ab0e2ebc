// SPDX-License-Identifier: MIT
/*
 * demo [DEVICE]
 * The soft peer captures frames into a ring in the device's memory. The device's queue sends each
 * one back into the peer's BAR, where every byte is checked.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <p2pdma/ring.h>
#include <p2pdma/soft.h>

#define FRAME_SIZE (1920 * 1080 * 2)
#define FRAMES	   120
#define SLOTS	   4
#define TIMEOUT_MS 30000

static uint32_t frames[SLOTS][FRAME_SIZE / 4], echo[FRAME_SIZE / 4];

static void check(int result)
{
	if (result < 0) {
		p2pdma_diagnosis_print(p2pdma_last_diagnosis(), stderr);
		exit(1);
	}
}

static double seconds(void)
{
	struct timespec now;

	timespec_get(&now, TIME_UTC);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The soft peer is a thread, so it needs memory that the CPU can reach. */
static struct p2pdma_device *open_best(struct p2pdma_context *context)
{
	struct p2pdma_device *device;

	if (!p2pdma_device_open(context, "auto", &device) &&
	    !p2pdma_device_check(device, P2PDMA_CAN_CPU_WINDOW | P2PDMA_CAN_PEER_READ))
		return device;
	p2pdma_diagnosis_print(p2pdma_last_diagnosis(), stderr);
	p2pdma_device_close(device);
	check(p2pdma_device_open(context, "host", &device));
	return device;
}

static void describe(struct p2pdma_device *device, struct p2pdma_ring *ring)
{
	const struct p2pdma_device_info *info = p2pdma_device_get_info(device);
	const struct p2pdma_slot *slot;

	printf("memory  %s: %s; its queue runs on the %s\n", info->name, info->model,
	       info->cpu_queues ? "CPU" : "GPU");
	printf("card    the soft peer: software, so the rate below is not a card's\n");
	for (uint32_t i = 0; (slot = p2pdma_ring_get_slot(ring, i)); i++)
		printf("slot %u  bus address %#" PRIx64 ", %" PRIu64 " bytes\n", i,
		       slot->segments[0].address, slot->segments[0].size);
	printf("marker  bus address %#" PRIx64 "\n",
	       p2pdma_ring_get_info(ring)->card_marker_address);
}

/* What a card's logic does: wait for a free slot, fill it, count it. */
static void capture(struct p2pdma_peer *card, struct p2pdma_ring *ring, uint32_t n)
{
	const struct p2pdma_ring_info *info = p2pdma_ring_get_info(ring);
	const struct p2pdma_slot *slot = p2pdma_ring_get_slot(ring, n % SLOTS);

	for (uint32_t i = 0; i < FRAME_SIZE / 4; i++)
		frames[n % SLOTS][i] = n << 24 | i;
	check(p2pdma_soft_wait(card, info->return_marker_address, n + 1 - SLOTS));
	check(p2pdma_soft_scatter(card, slot->segments, slot->segment_count, frames[n % SLOTS]));
	check(p2pdma_soft_signal(card, info->card_marker_address, n + 1));
}

int main(int argc, char **argv)
{
	struct p2pdma_ring_options counting = { sizeof(counting), P2PDMA_RING_CARD_COUNTS };
	struct p2pdma_import_options range = { sizeof(range), .size = SLOTS * FRAME_SIZE,
					       .marker_offset = SLOTS * FRAME_SIZE };
	struct p2pdma_context *context;
	struct p2pdma_device *device;
	struct p2pdma_peer *card;
	struct p2pdma_ring *ring;
	struct p2pdma_bar *bar;
	struct p2pdma_buffer *remote;
	struct p2pdma_marker *sent;
	struct p2pdma_queue *queue;
	const struct p2pdma_slot *slot;
	double start;

	check(p2pdma_context_open(NULL, &context));
	if (argc > 1)
		check(p2pdma_device_open(context, argv[1], &device));
	else
		device = open_best(context);
	check(p2pdma_peer_open(context, "soft", NULL, &card));
	check(p2pdma_ring_open(device, card, SLOTS, FRAME_SIZE, &counting, &ring));
	check(p2pdma_bar_open(card, P2PDMA_SOFT_MEMORY_BAR, P2PDMA_BAR_WRITE_COMBINE, &bar));
	range.marker_bar = bar;
	check(p2pdma_bar_import(bar, device, &range, &remote));
	check(p2pdma_marker_open(remote, &sent));
	check(p2pdma_queue_open(device, &queue));
	describe(device, ring);

	start = seconds();
	for (uint32_t n = 0; n < FRAMES + SLOTS; n++) {
		uint64_t place = n % SLOTS * FRAME_SIZE;

		if (n >= SLOTS) {
			check(p2pdma_marker_wait(sent, n + 1 - SLOTS, TIMEOUT_MS));
			check(p2pdma_bar_read(bar, place, echo, FRAME_SIZE));
			if (memcmp(echo, frames[n % SLOTS], FRAME_SIZE) != 0) {
				fprintf(stderr, "frame %u came back wrong\n", n - SLOTS);
				return 1;
			}
		}
		if (n < FRAMES) {
			capture(card, ring, n);
			check(p2pdma_ring_acquire(ring, queue, TIMEOUT_MS, &slot));
			check(p2pdma_queue_copy(queue, remote, place, slot->buffer, slot->offset,
						FRAME_SIZE));
			check(p2pdma_ring_release(ring, queue));
			check(p2pdma_queue_signal(queue, sent, n + 1));
		}
	}
	printf("%d frames went in and came back with every byte right: %.2f GB/s each way\n",
	       FRAMES, 1e-9 * FRAMES * FRAME_SIZE / (seconds() - start));

	p2pdma_queue_close(queue);
	p2pdma_marker_close(sent);
	p2pdma_buffer_close(remote);
	p2pdma_bar_close(bar);
	p2pdma_ring_close(ring);
	p2pdma_peer_close(card);
	p2pdma_device_close(device);
	p2pdma_context_close(context);
	return 0;
}
