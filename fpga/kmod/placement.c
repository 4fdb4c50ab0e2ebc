// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What is really behind the addresses that an exporter gave. */
#include <linux/dma-map-ops.h>
#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/mm.h>
#include <linux/scatterlist.h>

#include "module.h"

struct search {
	struct pci_dev *card;
	struct iommu_domain *domain; /* NULL if nothing translates */
	struct range last_bar;	     /* spares a walk of all devices for each entry */
	bool last_bar_is_offset;     /* its host bridge gives it another address on the bus */
	struct p2pdma_ioctl_map *result;
};

struct iommu_domain *p2pdma_translating_domain(struct pci_dev *pdev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);

	return domain && domain->type != IOMMU_DOMAIN_IDENTITY ? domain : NULL;
}

struct p2pdma_ioctl_address p2pdma_address_of(struct pci_dev *pdev)
{
	return (struct p2pdma_ioctl_address){ .domain = pci_domain_nr(pdev->bus),
					      .bus = pdev->bus->number,
					      .devfn = pdev->devfn };
}

static bool bar_holds(struct pci_dev *pdev, int bar, u64 address)
{
	const struct resource *resource = &pdev->resource[bar];

	return resource->flags & IORESOURCE_MEM && resource->parent && address >= resource->start &&
	       address <= resource->end;
}

static bool find_bar(struct search *search, u64 address)
{
	struct p2pdma_ioctl_map *result = search->result;
	struct pci_dev *pdev = NULL;

	if (address >= search->last_bar.start && address <= search->last_bar.end)
		return true;

	for_each_pci_dev(pdev)
	{
		for (int bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
			if (!bar_holds(pdev, bar, address))
				continue;
			if (!(result->found & P2PDMA_FOUND_BAR)) {
				result->owner = p2pdma_address_of(pdev);
				result->owner_bar = bar;
			}
			result->found |= P2PDMA_FOUND_BAR;
			search->last_bar.start = pci_resource_start(pdev, bar);
			search->last_bar.end = pci_resource_end(pdev, bar);
			search->last_bar_is_offset =
				pci_bus_address(pdev, bar) != search->last_bar.start;
			pci_dev_put(pdev);
			return true;
		}
	}
	return false;
}

/* A hole in the memory map has reserved pages, and so has a BAR that was given pages. */
static bool is_ram(u64 address)
{
	unsigned long pfn = PHYS_PFN(address);

	return pfn_valid(pfn) && !PageReserved(pfn_to_page(pfn));
}

static int locate_byte(struct search *search, dma_addr_t address)
{
	u64 physical = search->domain ? iommu_iova_to_phys(search->domain, address) : address;

	/* The kernel gives out no address inside a bridge's window, so this is no coincidence. */
	if (search->domain && !physical) {
		search->result->found |= P2PDMA_FOUND_RAW_BAR;
		return find_bar(search, address) && !search->last_bar_is_offset ? 0 : -EPROTO;
	}

	if (is_ram(physical))
		search->result->found |= P2PDMA_FOUND_RAM;
	else if (find_bar(search, physical))
		return !search->domain && search->last_bar_is_offset ? -EPROTO : 0;
	else
		search->result->found |= P2PDMA_FOUND_OTHER;

	/* Nobody would do the syncs: we are not told when the card transfers. */
	if (!dev_is_dma_coherent(&search->card->dev) ||
	    (!search->domain && dma_need_sync(&search->card->dev, address)))
		return -EADDRNOTAVAIL;
	return 0;
}

/* Exporters do not mix kinds of memory within an entry, so its two ends are enough. */
int p2pdma_locate(struct pci_dev *pdev, struct sg_table *table, struct p2pdma_ioctl_map *result)
{
	struct search search = { .card = pdev,
				 .domain = p2pdma_translating_domain(pdev),
				 .last_bar = { .start = 1, .end = 0 },
				 .result = result };
	struct scatterlist *entry;
	unsigned int i;

	/* A driver that has moved its card to a domain of its own: exporters map into the default.
	 */
	if (search.domain && !(search.domain->type & __IOMMU_DOMAIN_DMA_API))
		return -EPROTO;

	for_each_sgtable_dma_sg(table, entry, i) {
		dma_addr_t address = sg_dma_address(entry);
		unsigned int size = sg_dma_len(entry);
		int error;

		if (!size)
			continue;
		/* An IOMMU bounces only part pages, and only for a card such as a Thunderbolt one.
		 */
		if (pdev->untrusted && !PAGE_ALIGNED(address | size))
			return -EADDRNOTAVAIL;
		error = locate_byte(&search, address);
		if (!error)
			error = locate_byte(&search, address + size - 1);
		if (error)
			return error;
		cond_resched();
	}
	return 0;
}
