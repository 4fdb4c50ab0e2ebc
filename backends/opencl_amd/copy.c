// SPDX-License-Identifier: MIT
#include "backends/opencl_amd/queue.h"

static int check_direction(const struct p2pdma_buffer *to, const struct p2pdma_buffer *from)
{
	if (from->import.bar) {
		p2p_report(ERROR, P2P_UNSUPPORTED, from->device->name,
			   "DirectGMA can write into a card, but cannot read from it");
		p2p_suggest("Have the card write into a mapped buffer, or read with "
			    "p2pdma_buffer_read().");
		return -EOPNOTSUPP;
	}
	if (p2p_amd_memory_of(to))
		return 0;
	p2p_report(ERROR, P2P_UNSUPPORTED, to->device->name,
		   "DirectGMA cannot copy into an import that has no marker");
	p2p_suggest("Use p2pdma_queue_doorbell(), or import whole pages with a marker_bar.");
	return -EOPNOTSUPP;
}

static int begin_copy(struct p2p_amd_queue *own, const struct p2pdma_buffer *to, cl_event **event)
{
	const struct p2p_amd_buffer *target = to->priv;

	if (target->role == P2P_AMD_IMPORT) {
		own->wrote_others |= own->written_import && own->written_import != target->memory;
		own->written_import = target->memory;
	} else {
		own->wrote_others = true;
	}
	own->waited_last = false;
	return p2p_amd_step_begin(&own->steps, P2P_AMD_GPU_WORK, event);
}

int p2p_amd_queue_copy(struct p2pdma_queue *queue, struct p2pdma_buffer *to, uint64_t to_offset,
		       struct p2pdma_buffer *from, uint64_t from_offset, uint64_t size)
{
	struct p2p_amd_queue *own = queue->priv;
	cl_event *event;
	int result = check_direction(to, from);

	if (!result)
		result = begin_copy(own, to, &event);
	if (result)
		return result;
	return p2p_amd_step_end(&own->steps, "clEnqueueCopyBuffer",
				own->steps.cl->EnqueueCopyBuffer(own->steps.queue,
								 p2p_amd_memory_of(from),
								 p2p_amd_memory_of(to), from_offset,
								 to_offset, size, 0, NULL, event));
}

int p2p_amd_copy_check(struct p2pdma_device *device, const struct p2pdma_pitched_copy *shape)
{
	return check_direction(shape->to.buffer, shape->from.buffer);
}

static int copy_box(struct p2p_amd_queue *own, const struct p2pdma_pitched_copy *box)
{
	const struct p2pdma_region *to = &box->to;
	const struct p2pdma_region *from = &box->from;
	bool flat = box->depth == 1;
	cl_event *event;
	int result = begin_copy(own, to->buffer, &event);

	if (result)
		return result;
	return p2p_amd_step_end(&own->steps, "clEnqueueCopyBufferRect",
				own->steps.cl->EnqueueCopyBufferRect(
					own->steps.queue, p2p_amd_memory_of(from->buffer),
					p2p_amd_memory_of(to->buffer), (size_t[3]){ from->offset },
					(size_t[3]){ to->offset },
					(size_t[]){ box->width, box->height, box->depth },
					from->row_pitch, flat ? 0 : from->slice_pitch,
					to->row_pitch, flat ? 0 : to->slice_pitch, 0, NULL, event));
}

/* Within one buffer, OpenCL wants the same pitches on both sides. */
static bool takes_slices(const struct p2pdma_pitched_copy *shape)
{
	return shape->to.buffer != shape->from.buffer ||
	       shape->to.row_pitch == shape->from.row_pitch;
}

/* It also wants slices that are a whole number of rows apart. */
static bool stacks(const struct p2pdma_region *side, uint64_t height)
{
	return side->slice_pitch % side->row_pitch == 0 &&
	       side->slice_pitch / side->row_pitch >= height;
}

static bool takes_whole(const struct p2pdma_pitched_copy *shape)
{
	return takes_slices(shape) && stacks(&shape->to, shape->height) &&
	       stacks(&shape->from, shape->height) &&
	       (shape->to.buffer != shape->from.buffer ||
		shape->to.slice_pitch == shape->from.slice_pitch);
}

static int copy_slice(struct p2pdma_queue *queue, const struct p2pdma_pitched_copy *slice)
{
	const struct p2pdma_region *to = &slice->to;
	const struct p2pdma_region *from = &slice->from;
	int result = 0;

	if (takes_slices(slice))
		return copy_box(queue->priv, slice);
	for (uint64_t row = 0; row < slice->height && !result; row++)
		result = p2p_amd_queue_copy(queue, to->buffer, to->offset + row * to->row_pitch,
					    from->buffer, from->offset + row * from->row_pitch,
					    slice->width);
	return result;
}

int p2p_amd_queue_copy_pitched(struct p2pdma_queue *queue, const struct p2pdma_pitched_copy *shape)
{
	struct p2pdma_pitched_copy slice = *shape;
	int result = 0;

	if (takes_whole(shape))
		return copy_box(queue->priv, shape);
	slice.depth = 1;
	for (uint64_t i = 0; i < shape->depth && !result; i++) {
		result = copy_slice(queue, &slice);
		slice.to.offset += slice.to.slice_pitch;
		slice.from.offset += slice.from.slice_pitch;
	}
	return result;
}
