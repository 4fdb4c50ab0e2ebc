// SPDX-License-Identifier: MIT
#include "tests/support/handles.h"

#include "tests/support/check.h"

static int open_import(struct handles *all)
{
	struct p2pdma_import_options range = { .struct_size = sizeof(range),
					       .size = HANDLES_SIZE,
					       .marker_bar = all->bar,
					       .marker_offset = HANDLES_SIZE };

	return p2pdma_bar_import(all->bar, all->device, &range, &all->import);
}

static int open_copy(struct handles *all)
{
	struct p2pdma_pitched_copy shape = { .struct_size = sizeof(shape),
					     .to.buffer = all->import,
					     .from.buffer = all->buffer,
					     .width = KIB,
					     .height = HANDLES_SIZE / KIB };

	return p2pdma_copy_prepare(all->device, &shape, &all->copy);
}

static int open_ring(struct handles *all)
{
	struct p2pdma_ring_options options = { .struct_size = sizeof(options),
					       .flags = all->ring_flags };

	/* A playout ring whose card counts keeps its slots and return marker in the card. */
	if (all->ring_flags == (P2PDMA_RING_PLAYOUT | P2PDMA_RING_CARD_COUNTS)) {
		options.marker_bar = options.slot_bar = all->bar;
		options.marker_offset = 2 * HANDLES_SIZE;
		options.slot_offset = 3 * HANDLES_SIZE;
	}
	return p2pdma_ring_open(all->device, all->peer, 2, HANDLES_SIZE, &options, &all->ring);
}

static int open_one(struct handles *all, enum handle which)
{
	switch (which) {
	case HANDLE_CONTEXT:
		return p2pdma_context_open(NULL, &all->context);
	case HANDLE_DEVICE:
		return p2pdma_device_open(all->context, all->device_name, &all->device);
	case HANDLE_PEER:
		return p2pdma_peer_open(all->context, "soft", NULL, &all->peer);
	case HANDLE_BUFFER:
		return p2pdma_buffer_alloc(all->device, HANDLES_SIZE, NULL, &all->buffer);
	case HANDLE_MAPPING:
		return p2pdma_buffer_map(all->buffer, all->peer, NULL, &all->mapping);
	case HANDLE_BAR:
		return p2pdma_bar_open(all->peer, P2PDMA_SOFT_MEMORY_BAR, 0, &all->bar);
	case HANDLE_IMPORT:
		return open_import(all);
	case HANDLE_QUEUE:
		return p2pdma_queue_open(all->device, &all->queue);
	case HANDLE_MARKER:
		return p2pdma_marker_open(all->buffer, &all->marker);
	case HANDLE_MARKER_MAPPING:
		return p2pdma_marker_map(all->marker, all->peer, NULL, &all->marker_mapping);
	case HANDLE_IMPORT_MARKER:
		return p2pdma_marker_open(all->import, &all->import_marker);
	case HANDLE_COPY:
		return open_copy(all);
	case HANDLE_RING:
		return open_ring(all);
	default:
		return p2pdma_verifier_open(all->context, &all->verifier);
	}
}

int handles_open(struct handles *handles, enum handle count)
{
	int result = 0;

	for (enum handle which = 0; which < count && !result; which++)
		result = open_one(handles, which);
	return result;
}

#define CLOSE(which, kind, field)                      \
	case HANDLE_##which:                           \
		p2pdma_##kind##_close(handles->field); \
		handles->field = NULL;                 \
		break

void handles_close_one(struct handles *handles, enum handle which)
{
	switch (which) {
		CLOSE(CONTEXT, context, context);
		CLOSE(DEVICE, device, device);
		CLOSE(PEER, peer, peer);
		CLOSE(BUFFER, buffer, buffer);
		CLOSE(MAPPING, mapping, mapping);
		CLOSE(BAR, bar, bar);
		CLOSE(IMPORT, buffer, import);
		CLOSE(QUEUE, queue, queue);
		CLOSE(MARKER, marker, marker);
		CLOSE(MARKER_MAPPING, mapping, marker_mapping);
		CLOSE(IMPORT_MARKER, marker, import_marker);
		CLOSE(COPY, copy, copy);
		CLOSE(RING, ring, ring);
		CLOSE(VERIFIER, verifier, verifier);
	case HANDLE_COUNT:
		break;
	}
}

void handles_close(struct handles *handles)
{
	for (enum handle which = 0; which < HANDLE_COUNT; which++)
		handles_close_one(handles, which);
}
