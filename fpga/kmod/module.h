/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Locks, outermost first: the PCI device's lock, p2pdma_card.lock, then a dma-buf's reservation or
 * p2pdma_card.bar_lock, which is also taken under mmap_lock. No lock of ours is held while user
 * memory is touched, since a user can make that last for ever.
 */
#ifndef P2PDMA_MODULE_H
#define P2PDMA_MODULE_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/xarray.h>

#include "uapi.h"

/* Lives as long as the grant, or a descriptor of the node or of a session. */
struct p2pdma_card {
	struct kref references;
	struct pci_dev *pdev;
	bool bound; /* the module is its driver */
	bool gone;  /* set under both locks; the device is then no longer ours to touch */
	unsigned int minor;

	struct mutex lock;
	struct list_head sessions; /* those that have not ended */
	struct list_head orphans;  /* mappings of ended sessions, which the card may still use */
	u64 pinned_bytes;
	unsigned int mapping_count;
	bool halted;	  /* we took bus mastering away */
	bool interrupted; /* its engine may hold addresses that were released */

	struct mutex bar_lock;
	struct list_head openers;
	struct list_head mappers;
	atomic_t bar_mappings;
	struct page *blank_page;
};

struct p2pdma_session {
	struct p2pdma_card *card;
	struct list_head link; /* empty once it has ended */
	struct xarray mappings;
	u32 next_handle;
	u32 address_bits;
	bool stops_dma;
};

struct p2pdma_mapping {
	struct list_head link; /* as an orphan */
	struct dma_buf *dmabuf;
	struct dma_buf_attachment *attachment;
	struct sg_table *table;
	struct p2pdma_ioctl_segment *segments;
	u32 segment_count;
};

/* An open node. */
struct p2pdma_opener {
	struct p2pdma_card *card;
	struct address_space *mapping;
	struct list_head link;
};

/* card.c. Creating and removing need the device's lock; starting and ending, the card's. */
struct p2pdma_card *p2pdma_card_create(struct pci_dev *pdev, bool bound);
void p2pdma_card_remove(struct p2pdma_card *card);
void p2pdma_card_put(struct p2pdma_card *card);
int p2pdma_card_start_session(struct p2pdma_card *card, struct p2pdma_session *session);
void p2pdma_card_end_session(struct p2pdma_card *card, struct p2pdma_session *session, bool busy);
int p2pdma_card_recover(struct p2pdma_card *card);

/* registry.c. Finding a card takes a reference to it. */
int p2pdma_registry_init(void);
void p2pdma_registry_exit(void);
int p2pdma_registry_add(struct p2pdma_card *card);
void p2pdma_registry_remove(struct p2pdma_card *card);
struct p2pdma_card *p2pdma_registry_find(unsigned int minor);

/* node.c */
extern const struct file_operations p2pdma_node_operations;
int p2pdma_request_read(void *request, size_t size, size_t first_size, unsigned int command,
			unsigned long argument);
int p2pdma_request_write(const void *request, size_t size, unsigned int command,
			 unsigned long argument);

/* A request's number without its size. */
#define P2PDMA_REQUEST(command) ((command) & ~IOCSIZE_MASK)

/* session.c. Returns a descriptor. */
int p2pdma_session_open(struct p2pdma_card *card, const struct p2pdma_ioctl_start *request);

/* mapping.c. Both need the card's lock. */
struct p2pdma_mapping *p2pdma_mapping_create(struct p2pdma_session *session,
					     struct p2pdma_ioctl_map *request);
void p2pdma_mapping_destroy(struct p2pdma_card *card, struct p2pdma_mapping *mapping);

/* placement.c */
struct iommu_domain *p2pdma_translating_domain(struct pci_dev *pdev);
struct p2pdma_ioctl_address p2pdma_address_of(struct pci_dev *pdev);
int p2pdma_locate(struct pci_dev *pdev, struct sg_table *table, struct p2pdma_ioctl_map *result);

/* bar.c */
int p2pdma_bar_mmap(struct file *file, struct vm_area_struct *vma);
void p2pdma_bars_revoke(struct p2pdma_card *card);

#endif
