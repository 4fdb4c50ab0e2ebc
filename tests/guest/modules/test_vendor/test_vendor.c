// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Stands in for a card's own driver, such as XDMA. It claims the BARs, and maps BAR n at offset
 * n << 32 of /dev/test_vendor/ADDRESS.
 */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>

#define INDEX_SHIFT (32 - PAGE_SHIFT)

static unsigned int address_bits = 64;
module_param(address_bits, uint, 0644);
MODULE_PARM_DESC(address_bits, "The DMA mask of the cards that are bound from now on");

static int vendor_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct pci_dev *pdev = to_pci_dev(((struct miscdevice *)file->private_data)->parent);
	unsigned long bar = vma->vm_pgoff >> INDEX_SHIFT;

	if (bar >= PCI_STD_NUM_BARS)
		return -EINVAL;
	vma->vm_pgoff -= bar << INDEX_SHIFT;
	vma->vm_page_prot = pgprot_noncached(vma->vm_page_prot);
	return vm_iomap_memory(vma, pci_resource_start(pdev, bar), pci_resource_len(pdev, bar));
}

static const struct file_operations node_operations = { .owner = THIS_MODULE, .mmap = vendor_mmap };

struct card {
	struct miscdevice node;
	char name[32];
};

static int vendor_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct card *card = devm_kzalloc(&pdev->dev, sizeof(*card), GFP_KERNEL);
	int error = card ? pcim_enable_device(pdev) : -ENOMEM;

	if (!error)
		error = dma_set_mask(&pdev->dev, GENMASK_ULL(address_bits - 1, 0));
	if (!error)
		error = pci_request_regions_exclusive(pdev, KBUILD_MODNAME);
	if (error)
		return error;
	pci_set_master(pdev);
	pci_set_drvdata(pdev, card);

	snprintf(card->name, sizeof(card->name), KBUILD_MODNAME "/%s", pci_name(pdev));
	card->node = (struct miscdevice){ .minor = MISC_DYNAMIC_MINOR,
					  .name = card->name,
					  .fops = &node_operations,
					  .parent = &pdev->dev,
					  .mode = 0666 };
	return misc_register(&card->node);
}

static void vendor_remove(struct pci_dev *pdev)
{
	struct card *card = pci_get_drvdata(pdev);

	misc_deregister(&card->node);
	pci_release_regions(pdev);
}

static struct pci_driver vendor_driver = { .name = KBUILD_MODNAME,
					   .probe = vendor_probe,
					   .remove = vendor_remove };
module_pci_driver(vendor_driver);

MODULE_DESCRIPTION("A card's own driver, for tests");
MODULE_LICENSE("Dual MIT/GPL");
