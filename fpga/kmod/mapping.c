// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Pinning a dma-buf for a card. */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/dma-resv.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "module.h"
#include "probed.h"

#ifdef HAVE_BARE_NAMESPACE
MODULE_IMPORT_NS(DMA_BUF);
#else
MODULE_IMPORT_NS("DMA_BUF");
#endif

/* Both count a card's sessions together, so that opening another gains nothing. */
static unsigned int max_pinned_mib = 64 * 1024;
module_param(max_pinned_mib, uint, 0644);
MODULE_PARM_DESC(max_pinned_mib,
		 "MiB that a card's mappings may pin; each counts its whole dma-buf");

static unsigned int max_mappings = 16384;
module_param(max_mappings, uint, 0644);
MODULE_PARM_DESC(max_mappings, "Mappings that a card may have");

/* The card's lock is held meanwhile, and its removal must not wait for a hung GPU. */
#define FENCE_TIMEOUT (10L * HZ)

#ifdef HAVE_MOVE_NOTIFY
/* Required, but a pinned buffer does not move. Its successor is a promise that we cannot make. */
static void ignore_move(struct dma_buf_attachment *attachment)
{
}
#endif

static const struct dma_buf_attach_ops importer_operations = {
	.allow_peer2peer = true,
#ifdef HAVE_MOVE_NOTIFY
	.move_notify = ignore_move,
#endif
};

static int check_request(const struct p2pdma_card *card, const struct dma_buf *dmabuf,
			 const struct p2pdma_ioctl_map *request)
{
	u64 limit = (u64)READ_ONCE(max_pinned_mib) << 20;

	if (!request->size || request->offset > dmabuf->size ||
	    request->size > dmabuf->size - request->offset)
		return -ERANGE;
	if (card->mapping_count >= READ_ONCE(max_mappings) || dmabuf->size > limit ||
	    card->pinned_bytes > limit - dmabuf->size)
		return -EDQUOT;
	return 0;
}

/*
 * An IOMMU picks addresses under the mask. Without one, a narrow mask would only get us bounce
 * buffers, so the caller is given the true addresses to judge. Another driver's mask is its own.
 */
static int set_mask(const struct p2pdma_session *session)
{
	struct pci_dev *pdev = session->card->pdev;
	unsigned int bits = p2pdma_translating_domain(pdev) ? session->address_bits : 64;

	return session->card->bound ? dma_set_mask(&pdev->dev, GENMASK_ULL(bits - 1, 0)) : 0;
}

static int pin_and_map(struct p2pdma_mapping *mapping)
{
	struct dma_resv *reservation = mapping->dmabuf->resv;
	long result = dma_resv_lock_interruptible(reservation, NULL);

	if (result)
		return (int)result;
	result = dma_buf_pin(mapping->attachment);
	if (result)
		goto unlock;
	mapping->table = dma_buf_map_attachment(mapping->attachment, DMA_BIDIRECTIONAL);
	if (IS_ERR(mapping->table)) {
		result = PTR_ERR(mapping->table);
		goto unpin;
	}

	/* The exporter may still be moving or clearing the memory. */
	result = dma_resv_wait_timeout(reservation, DMA_RESV_USAGE_KERNEL, true, FENCE_TIMEOUT);
	if (result > 0) {
		result = 0;
		goto unlock;
	}
	if (!result)
		result = -ETIME;
	dma_buf_unmap_attachment(mapping->attachment, mapping->table, DMA_BIDIRECTIONAL);
unpin:
	dma_buf_unpin(mapping->attachment);
unlock:
	dma_resv_unlock(reservation);
	return (int)result;
}

static void unmap_and_unpin(struct p2pdma_mapping *mapping)
{
	dma_resv_lock(mapping->dmabuf->resv, NULL);
	dma_buf_unmap_attachment(mapping->attachment, mapping->table, DMA_BIDIRECTIONAL);
	dma_buf_unpin(mapping->attachment);
	dma_resv_unlock(mapping->dmabuf->resv);
}

/* Merges the entries that hold the range; only counts if @segments is NULL. 0: they end early. */
static u32 merge(struct sg_table *table, u64 offset, u64 size,
		 struct p2pdma_ioctl_segment *segments)
{
	struct scatterlist *entry;
	unsigned int i;
	u32 count = 0;
	u64 end = 0;

	for_each_sgtable_dma_sg(table, entry, i) {
		u64 skipped = min_t(u64, offset, sg_dma_len(entry));
		u64 taken = min_t(u64, size, sg_dma_len(entry) - skipped);
		u64 address = sg_dma_address(entry) + skipped;

		offset -= skipped;
		size -= taken;
		if (!taken)
			continue;
		if (!count || address != end)
			count++;
		end = address + taken;
		if (!segments)
			continue;
		if (!segments[count - 1].size)
			segments[count - 1].address = address;
		segments[count - 1].size += taken;
	}
	return size ? 0 : count;
}

static int list_segments(struct p2pdma_mapping *mapping, struct p2pdma_ioctl_map *request)
{
	u32 count = merge(mapping->table, request->offset, request->size, NULL);

	if (!count)
		return -EPROTO;
	mapping->segments =
		kvcalloc(count, sizeof(*mapping->segments), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mapping->segments)
		return -ENOMEM;
	mapping->segment_count =
		merge(mapping->table, request->offset, request->size, mapping->segments);
	request->segment_count = count;
	return 0;
}

struct p2pdma_mapping *p2pdma_mapping_create(struct p2pdma_session *session,
					     struct p2pdma_ioctl_map *request)
{
	struct p2pdma_mapping *mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	struct p2pdma_card *card = session->card;
	int error;

	lockdep_assert_held(&card->lock);
	if (!mapping)
		return ERR_PTR(-ENOMEM);
	mapping->dmabuf = dma_buf_get(request->fd);
	if (IS_ERR(mapping->dmabuf)) {
		error = -EBADF;
		goto free;
	}
	error = check_request(card, mapping->dmabuf, request);
	if (!error)
		error = set_mask(session);
	if (error)
		goto put;

	mapping->attachment = dma_buf_dynamic_attach(mapping->dmabuf, &card->pdev->dev,
						     &importer_operations, NULL);
	error = PTR_ERR_OR_ZERO(mapping->attachment);
	if (error)
		goto put;
	error = pin_and_map(mapping);
	if (error)
		goto detach;
	error = p2pdma_locate(card->pdev, mapping->table, request);
	if (!error)
		error = list_segments(mapping, request);
	if (error)
		goto unmap;

	card->pinned_bytes += mapping->dmabuf->size;
	card->mapping_count++;
	return mapping;
unmap:
	unmap_and_unpin(mapping);
detach:
	dma_buf_detach(mapping->dmabuf, mapping->attachment);
put:
	dma_buf_put(mapping->dmabuf);
free:
	kfree(mapping);
	/* NVIDIA's exporter refuses with a number that user space has no name for. */
	return ERR_PTR(error == -ENOTSUPP ? -EOPNOTSUPP : error);
}

void p2pdma_mapping_destroy(struct p2pdma_card *card, struct p2pdma_mapping *mapping)
{
	lockdep_assert_held(&card->lock);
	card->pinned_bytes -= mapping->dmabuf->size;
	card->mapping_count--;

	unmap_and_unpin(mapping);
	dma_buf_detach(mapping->dmabuf, mapping->attachment);
	dma_buf_put(mapping->dmabuf);
	kvfree(mapping->segments);
	kfree(mapping);
	cond_resched();
}
