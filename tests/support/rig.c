// SPDX-License-Identifier: MIT
#include "tests/support/rig.h"

struct rig rig;

static void remember(void *data, const struct p2pdma_finding *finding)
{
	snprintf(data, sizeof(rig.logged), "%s", finding->code);
}

int rig_open(void **state)
{
	struct p2pdma_context_options options = {
		.struct_size = sizeof(options),
		.log = remember,
		.log_data = rig.logged,
	};

	rig = (struct rig){ .descriptors = count_descriptors(), .mappings = count_mappings() };
	assert_ok(p2pdma_context_open(&options, &rig.context));
	assert_ok(p2pdma_device_open(rig.context, "memfd", &rig.device));
	assert_ok(p2pdma_buffer_alloc(rig.device, RIG_SIZE, NULL, &rig.buffer));
	assert_ok(p2pdma_queue_open(rig.device, &rig.queue));
	rig.card = soft_card(rig.context, NULL);
	assert_ok(p2pdma_bar_open(rig.card.peer, rig.card.memory_bar, 0, &rig.bar));
	return 0;
}

int rig_close(void **state)
{
	p2pdma_context_close(rig.context);
	p2pdma_device_close(rig.device);
	p2pdma_peer_close(rig.card.peer);
	p2pdma_buffer_close(rig.buffer);
	p2pdma_bar_close(rig.bar);
	p2pdma_queue_close(rig.queue);
	assert_int_equal(count_descriptors(), rig.descriptors);
	assert_int_equal(count_mappings(), rig.mappings);
	assert_string_equal(rig.logged, "");
	return 0;
}

uint64_t rig_map(struct p2pdma_mapping **mapping)
{
	uint64_t address = 0;

	assert_ok(p2pdma_buffer_map(rig.buffer, rig.card.peer, NULL, mapping));
	assert_ok(p2pdma_mapping_get_address(*mapping, 0, RIG_SIZE, &address));
	return address;
}

struct p2pdma_buffer *rig_import(void)
{
	struct p2pdma_import_options range = {
		.struct_size = sizeof(range),
		.size = RIG_SIZE,
		.marker_bar = rig.bar,
		.marker_offset = RIG_SIZE,
	};
	struct p2pdma_buffer *remote;

	assert_ok(p2pdma_bar_import(rig.bar, rig.device, &range, &remote));
	return remote;
}
