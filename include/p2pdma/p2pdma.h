/* SPDX-License-Identifier: MIT */
/*
 * libp2pdma: peer-to-peer DMA between GPUs and PCIe cards.
 *
 * Errors. A call that returns int gives 0 or a negative errno, and replaces the calling thread's
 * diagnosis: a failure leaves at least one finding of severity error, a success may leave notes
 * and warnings. A failed call that would have made a handle stores NULL. Any call can fail with
 * -EINVAL (a NULL or malformed argument), -ENOMEM or -EMFILE; the lists below name the rest.
 *
 * Ownership. Each handle is closed once, in any order: a child keeps its parent alive. Closing
 * NULL does nothing. Strings and info structs belong to the handle that gave them. Descriptors,
 * pointers, contexts and streams that the caller passes in are only borrowed. Handles do not
 * survive fork().
 *
 * Threads. Every call may run beside any other, on the same handle too, unless its header says
 * otherwise. But a queue takes one thread at a time, and no handle is closed while it is in use.
 *
 * Options. Pass NULL, or a struct whose .struct_size is its sizeof. Zero is the default of every
 * other field. Unknown flags are refused. Info structs, findings and a ring's slots grow at their
 * end: never copy them by value or index them as an array.
 *
 * Timeouts are in milliseconds: 0 polls once, P2PDMA_FOREVER waits without limit.
 */
#ifndef P2PDMA_P2PDMA_H
#define P2PDMA_P2PDMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define P2PDMA_VERSION "1.0.0"
#define P2PDMA_FOREVER (-1)

struct p2pdma_bar;
struct p2pdma_buffer;
struct p2pdma_context;
struct p2pdma_copy;
struct p2pdma_device;
struct p2pdma_diagnosis;
struct p2pdma_mapping;
struct p2pdma_marker;
struct p2pdma_peer;
struct p2pdma_queue;

/** The version of the library that is loaded. */
const char *p2pdma_version(void);

/* Diagnosis: why a call failed, and what to do. */

enum p2pdma_severity {
	P2PDMA_SEVERITY_NOTE,
	P2PDMA_SEVERITY_WARNING, /* it may not work, or will be slow */
	P2PDMA_SEVERITY_ERROR,	 /* it cannot work as asked */
};

struct p2pdma_finding {
	const char *code; /* stable, such as "acs-redirect"; see `p2pinfo explain` */
	enum p2pdma_severity severity;
	const char *device;  /* a PCI address or a device's name; NULL if none is concerned */
	const char *message; /* the facts seen */
	const char *fix;
};

/**
 * What the calling thread's last call found. Never NULL. Valid until the thread's next call that
 * returns int, getters among them. Other calls, and p2pdma_diagnosis_copy(), leave it alone.
 */
const struct p2pdma_diagnosis *p2pdma_last_diagnosis(void);

/** The finding at @index, or NULL past the last. */
const struct p2pdma_finding *p2pdma_diagnosis_get(const struct p2pdma_diagnosis *diagnosis,
						  size_t index);

/** The first finding with @code, or NULL. */
const struct p2pdma_finding *p2pdma_diagnosis_find(const struct p2pdma_diagnosis *diagnosis,
						   const char *code);

/** Print every finding with its fix. */
void p2pdma_diagnosis_print(const struct p2pdma_diagnosis *diagnosis, FILE *stream);

/** Copy a diagnosis to keep it, or to hand it to another thread. The caller closes the copy. */
int p2pdma_diagnosis_copy(const struct p2pdma_diagnosis *diagnosis, struct p2pdma_diagnosis **copy);

/** Free a copy. */
void p2pdma_diagnosis_close(struct p2pdma_diagnosis *copy);

/* Context: the loaded back ends. */

struct p2pdma_context_options {
	size_t struct_size;
	uint64_t flags;	  /* none yet */
	const char *root; /* the folder that holds sys/, proc/ and dev/; default "/" */
	/*
	 * Receives the findings that no call can return, such as those made while closing. It runs
	 * on the thread that made them and must not call the library. .log_data must last until
	 * every handle that came from the context is closed.
	 */
	void (*log)(void *log_data, const struct p2pdma_finding *finding);
	void *log_data;
};

struct p2pdma_backend_info {
	const char *name;		      /* "cuda", "opencl_amd" or "dmabuf" */
	const struct p2pdma_finding *absence; /* why it cannot be used; NULL if it can */
	const char *const *device_names;      /* for p2pdma_device_open() */
	size_t device_count;
};

/** Make a context. No vendor's library is loaded until a call needs it. -ENOENT: no such root. */
int p2pdma_context_open(const struct p2pdma_context_options *options,
			struct p2pdma_context **context);

/** Close a context. */
void p2pdma_context_close(struct p2pdma_context *context);

/** Load the back end at @index, counting from 0, and describe it. NULL past the last. */
const struct p2pdma_backend_info *p2pdma_context_get_backend(struct p2pdma_context *context,
							     size_t index);

/* Path: can one device's DMA reach another's memory? */

enum p2pdma_path_route {
	P2PDMA_PATH_UNKNOWN,
	P2PDMA_PATH_SWITCH,
	P2PDMA_PATH_HOST_BRIDGE,
	P2PDMA_PATH_CROSS_SOCKET,
};

enum p2pdma_verdict {
	P2PDMA_VERDICT_UNKNOWN, /* a deciding fact is hidden, or only a transfer can tell */
	P2PDMA_VERDICT_OK,
	P2PDMA_VERDICT_DEGRADED, /* works, by a detour or a slow link */
	P2PDMA_VERDICT_BLOCKED,
};

#define P2PDMA_PATH_PHYSICAL (1u << 0) /* the initiator gets raw BAR addresses (DirectGMA) */
#define P2PDMA_PATH_BAR	     (1u << 1) /* use .bar, not the target's largest memory BAR */

struct p2pdma_path_options {
	size_t struct_size;
	uint64_t flags;
	uint64_t size; /* bytes that must be reachable at once */
	uint32_t bar;
	uint32_t address_bits; /* of the initiator's DMA engine */
};

/* The caller sets .struct_size; the library fills in the rest. */
struct p2pdma_path {
	size_t struct_size;
	uint64_t bandwidth; /* bytes per second of the slowest link; 0 if unknown */
	enum p2pdma_path_route route;
	enum p2pdma_verdict write;
	enum p2pdma_verdict read;
	uint32_t hop_count;
};

/**
 * Judge the path as `p2pinfo path` does, before anything is allocated. Each end is a PCI address
 * or a device's name. The findings are in the diagnosis.
 * -EHOSTUNREACH: writes are blocked; @path is filled in all the same. -ENODEV: no such device.
 */
int p2pdma_path_check(struct p2pdma_context *context, const char *initiator, const char *target,
		      const struct p2pdma_path_options *options, struct p2pdma_path *path);

/* Device: a source of memory. */

enum p2pdma_capability {
	P2PDMA_CAN_EXPORT = 1 << 0,	   /* buffers export as dma-bufs */
	P2PDMA_CAN_IMPORT_BAR = 1 << 1,	   /* its queues can write into a card */
	P2PDMA_CAN_PEER_READ = 1 << 2,	   /* a card may read its buffers, not only write them */
	P2PDMA_CAN_CPU_WINDOW = 1 << 3,	   /* allocated buffers can be mapped for the CPU */
	P2PDMA_CAN_SHARE = 1 << 4,	   /* buffers can be opened by another process */
	P2PDMA_CAN_QUEUE_WAIT = 1 << 5,	   /* queues wait for markers and signal them */
	P2PDMA_CAN_PLACE_MARKERS = 1 << 6, /* p2pdma_marker_open_at() */
};

enum p2pdma_placement {
	P2PDMA_PLACEMENT_UNKNOWN,
	P2PDMA_PLACEMENT_HOST,	 /* system RAM */
	P2PDMA_PLACEMENT_DEVICE, /* a GPU's own memory */
	P2PDMA_PLACEMENT_CARD,	 /* an imported BAR */
};

struct p2pdma_device_info {
	const char *name; /* opens this device again */
	const char *backend;
	const char *model;
	const char *pci_address;	 /* NULL if it has none */
	uint64_t max_buffer_size;	 /* 0: only free memory limits it */
	uint32_t capabilities;		 /* what the driver claims; see p2pdma_device_check() */
	enum p2pdma_placement placement; /* of the buffers that it allocates */
	bool unified_memory; /* integrated or coherent: memory outside a BAR is normal */
	bool cpu_queues;     /* its queues and imports run on the CPU, not on a GPU */
};

/**
 * Open "cuda:N", "amd:N" (DirectGMA), "drm:card0", "drm:renderD128", "udmabuf", "heap:NAME",
 * "memfd", "host" (the first of udmabuf, the system heap and memfd that works), a GPU's PCI
 * address, or "auto" (the first GPU of a vendor's back end, else "host").
 * -ENODEV: no such device, or its back end is absent. -EACCES: no permission.
 */
int p2pdma_device_open(struct p2pdma_context *context, const char *name,
		       struct p2pdma_device **device);

/** Close a device. */
void p2pdma_device_close(struct p2pdma_device *device);

/** Describe a device. */
const struct p2pdma_device_info *p2pdma_device_get_info(const struct p2pdma_device *device);

/**
 * Can the device do all of @capabilities? Exports and CPU windows are settled with a trial
 * buffer. A negative errno, mostly -EOPNOTSUPP, comes with the reason.
 */
int p2pdma_device_check(struct p2pdma_device *device, uint32_t capabilities);

/**
 * How much of the device's memory cards can reach (BAR1, visible VRAM or the DirectGMA pool), and
 * how much of that is unused now. -EOPNOTSUPP: it has no aperture, or does not tell.
 */
int p2pdma_device_get_aperture(struct p2pdma_device *device, uint64_t *total, uint64_t *unused);

/* Buffer: memory of a device. */

#define P2PDMA_BUFFER_HUGE_PAGES (1u << 0) /* host memory in huge pages: fewer segments */
#define P2PDMA_BUFFER_CPU_WINDOW (1u << 1) /* make the CPU window now, or fail */

struct p2pdma_buffer_options {
	size_t struct_size;
	uint64_t flags;
};

struct p2pdma_buffer_info {
	struct p2pdma_device *device;
	uint64_t size;
	enum p2pdma_placement placement; /* as asked for; a mapping says where it really is */
	bool unconfirmed;		 /* an import whose runtime would hide a failure */
};

enum p2pdma_access {
	P2PDMA_ACCESS_READ = 1 << 0,
	P2PDMA_ACCESS_WRITE = 1 << 1,
	P2PDMA_ACCESS_BOTH = P2PDMA_ACCESS_READ | P2PDMA_ACCESS_WRITE,
};

enum p2pdma_copy_method {
	P2PDMA_COPY_FASTEST, /* by size and direction, as measured on this machine */
	P2PDMA_COPY_WINDOW,  /* the CPU's loads and stores */
	P2PDMA_COPY_ENGINE,  /* the GPU's copy engine */
};

/**
 * Allocate @size bytes that a card can reach. Their first contents are unspecified.
 * -ENOMEM: the memory or the aperture is full.
 */
int p2pdma_buffer_alloc(struct p2pdma_device *device, uint64_t size,
			const struct p2pdma_buffer_options *options, struct p2pdma_buffer **buffer);

/**
 * Make a buffer of @size bytes at @offset of any exporter's dma-buf; a @size of 0 takes the rest.
 * @device is "host", or the DRM device whose memory it is. @fd is duplicated.
 * -EBADF: not a dma-buf. -ERANGE: past its end. -EOPNOTSUPP: a device of another back end.
 */
int p2pdma_buffer_wrap(struct p2pdma_device *device, int fd, uint64_t offset, uint64_t size,
		       struct p2pdma_buffer **buffer);

/** Close a buffer. Its memory stays until its mappings, markers and queued work are gone. */
void p2pdma_buffer_close(struct p2pdma_buffer *buffer);

/** Describe a buffer. */
const struct p2pdma_buffer_info *p2pdma_buffer_get_info(const struct p2pdma_buffer *buffer);

/**
 * Export a buffer as a dma-buf, in which its first byte is at @offset. The caller closes @fd,
 * which is close-on-exec and keeps the memory alive. A dma-buf holds whole pages, so that of a
 * wrapped pointer can include its neighbours. -EOPNOTSUPP: this memory is no dma-buf.
 */
int p2pdma_buffer_export(struct p2pdma_buffer *buffer, int *fd, uint64_t *offset);

/**
 * Get a descriptor that another process passes to p2pdma_buffer_open_shared(). The caller closes
 * it. -EOPNOTSUPP: the buffer was not allocated by the library, or the device cannot share.
 */
int p2pdma_buffer_share(struct p2pdma_buffer *buffer, int *fd);

/**
 * Open a shared buffer on the same device. @size is what it was allocated with.
 * -EBADF: @fd is not from p2pdma_buffer_share(). -ERANGE: the buffer is smaller.
 */
int p2pdma_buffer_open_shared(struct p2pdma_device *device, int fd, uint64_t size,
			      struct p2pdma_buffer **buffer);

/**
 * Copy from any host memory into a buffer. On return the data has landed: work queued and DMA
 * started afterwards see it. The call is not ordered against work that is already queued; finish
 * the queue or wait for a marker first. A GPU's first read or write sets up its CPU window and
 * measures both ways, which can take a second. -ERANGE: past the end. -ENODEV: a revoked import.
 */
int p2pdma_buffer_write(struct p2pdma_buffer *buffer, uint64_t offset, const void *data,
			size_t size);

/** Copy from a buffer into any host memory. Ordering and errors as p2pdma_buffer_write(). */
int p2pdma_buffer_read(struct p2pdma_buffer *buffer, uint64_t offset, void *data, size_t size);

/** Fix the way that reads and writes take. -EOPNOTSUPP: this buffer does not have that way. */
int p2pdma_buffer_set_copy_method(struct p2pdma_buffer *buffer, enum p2pdma_copy_method method);

/**
 * Get the buffer's CPU window, to use until p2pdma_buffer_end_access(). On a GPU it is
 * write-combined, and reading it is very slow. -EOPNOTSUPP: the CPU cannot map this memory.
 */
int p2pdma_buffer_begin_access(struct p2pdma_buffer *buffer, enum p2pdma_access access,
			       void **pointer);

/** End CPU access, with the @access that began it, and push out what the CPU wrote. */
int p2pdma_buffer_end_access(struct p2pdma_buffer *buffer, enum p2pdma_access access);

/**
 * Make what a card has written visible to the device. Needed only where the card reported its
 * completion by other means than a marker.
 */
int p2pdma_buffer_flush(struct p2pdma_buffer *buffer);

/* Peer: the card. */

#define P2PDMA_PEER_IGNORE_PATH (1u << 0) /* map and import over a path that looks blocked */
#define P2PDMA_PEER_STOP_DMA	(1u << 1) /* see p2pdma_peer_open() */

/* What the card's DMA engine takes. Zero means no limit. */
struct p2pdma_peer_options {
	size_t struct_size;
	uint64_t flags;
	uint32_t address_bits;
	uint32_t max_segments; /* 1: one contiguous run */
	uint64_t max_segment_size;
	uint64_t alignment; /* of each segment's address; a power of two */
	uint64_t boundary;  /* no segment crosses a multiple of it; a power of two */
};

#define P2PDMA_BAR_COUNT 6

struct p2pdma_peer_info {
	const char *name;	 /* the PCI address, or "soft" */
	const char *kind;	 /* "pci", "vfio" or "soft" */
	const char *pci_address; /* NULL for the soft peer */
	uint64_t bar_sizes[P2PDMA_BAR_COUNT];
	bool soft; /* software, not a card */
};

/**
 * Open a card by its PCI address, or "soft" for a new software card (see soft.h). Opening does
 * not touch the card, except that the kernel resets one under vfio-pci. To map a dma-buf for any
 * other real card, root must have bound it to the p2pdma module, or shared it with the module.
 *
 * If the peer is revoked, or the process ends, while memory is mapped, a card that is bound to the
 * p2pdma module is stopped and reset. For a card that keeps its own driver, stopping DMA first is
 * the caller's duty, unless P2PDMA_PEER_STOP_DMA asks the module to turn its bus mastering off.
 * -ENODEV: no such card.
 */
int p2pdma_peer_open(struct p2pdma_context *context, const char *name,
		     const struct p2pdma_peer_options *options, struct p2pdma_peer **peer);

/**
 * Open a card from a descriptor of its node under /dev/p2pdma, such as one passed into a
 * container. @fd is duplicated. -EBADF: not such a node.
 */
int p2pdma_peer_open_fd(struct p2pdma_context *context, int fd,
			const struct p2pdma_peer_options *options, struct p2pdma_peer **peer);

/** Close a peer. */
void p2pdma_peer_close(struct p2pdma_peer *peer);

/** Describe a peer. */
const struct p2pdma_peer_info *p2pdma_peer_get_info(const struct p2pdma_peer *peer);

/** Does the card still answer, at the addresses it had? Reads no BAR. -ENODEV: it does not. */
int p2pdma_peer_check(struct p2pdma_peer *peer);

/**
 * Let go of the card, before a reset or a new bitstream. Waits for the markers that its mappings
 * let it write end with -ENODEV; queues that use it are released as in p2pdma_queue_close() and
 * drained; its mappings, imports and BARs are undone, and their handles return -ENODEV until they
 * are closed. Buffers survive, and the card can be opened again. A warning `gpu-busy` says that a
 * driver keeps an import, unused, until the GPU's other work pauses.
 * -EBUSY: a queue could not be drained, and may still write into the card; call again.
 */
int p2pdma_peer_revoke(struct p2pdma_peer *peer);

/* Mapping: a buffer made reachable for one peer. */

struct p2pdma_segment {
	uint64_t address; /* a bus address, good for this peer only */
	uint64_t size;
};

enum p2pdma_route {
	P2PDMA_ROUTE_SOFT,
	P2PDMA_ROUTE_MODULE,   /* the p2pdma kernel module attached the dma-buf */
	P2PDMA_ROUTE_DRIVER,   /* the card's own driver did */
	P2PDMA_ROUTE_VFIO,     /* an address in the card's VFIO domain */
	P2PDMA_ROUTE_PHYSICAL, /* the GPU's raw BAR address (DirectGMA) */
};

#define P2PDMA_MAP_ALLOW_HOST	(1u << 0) /* accept GPU memory that its driver moved to RAM */
#define P2PDMA_MAP_ALLOW_WINDOW (1u << 1) /* VFIO may map a GPU's CPU window: unproven */

struct p2pdma_map_options {
	size_t struct_size;
	uint64_t flags;
	uint64_t offset;
	uint64_t size;	 /* default: the rest of the buffer */
	uint64_t access; /* what the card does, enum p2pdma_access; default: all that is possible */
};

struct p2pdma_mapping_info {
	uint64_t offset;
	uint64_t size;
	enum p2pdma_access access;
	enum p2pdma_route route;
	enum p2pdma_placement placement; /* where the memory really is */
};

/**
 * Pin a buffer and give it bus addresses for @peer, which hold until the mapping is closed.
 * A VFIO peer also maps an import, which is how one card reaches another's BAR.
 * -ERANGE: past the end, or beyond the card's address width, where a bounce buffer would be needed.
 * -E2BIG: the card's limits cannot be met. -EHOSTUNREACH: the path is blocked. -EXDEV: the memory
 * ended up in host RAM. -ENODEV: the card is gone or revoked, or the kernel module does not serve
 * it. -EACCES: the card was not granted. -ENOMEM: the aperture is full. -EDQUOT: a limit on pinned
 * memory. -EOPNOTSUPP: no route joins the two. Any other error is the exporter's.
 */
int p2pdma_buffer_map(struct p2pdma_buffer *buffer, struct p2pdma_peer *peer,
		      const struct p2pdma_map_options *options, struct p2pdma_mapping **mapping);

/**
 * Make a mapping from the @segments that the card's own driver got for an exported buffer. They
 * must cover exactly the range in @options; they are copied, merged and held to the peer's
 * limits. That driver keeps the memory pinned. Errors as p2pdma_buffer_map().
 */
int p2pdma_buffer_map_segments(struct p2pdma_buffer *buffer, struct p2pdma_peer *peer,
			       const struct p2pdma_segment *segments, size_t count,
			       const struct p2pdma_map_options *options,
			       struct p2pdma_mapping **mapping);

/** Undo a mapping. The card must have stopped using its addresses. */
void p2pdma_mapping_close(struct p2pdma_mapping *mapping);

/** Describe a mapping. */
const struct p2pdma_mapping_info *p2pdma_mapping_get_info(const struct p2pdma_mapping *mapping);

/**
 * The addresses to program into the card: in the buffer's order, and as few as its limits allow.
 * The array belongs to the mapping. -ENODEV: the peer was revoked.
 */
int p2pdma_mapping_get_segments(const struct p2pdma_mapping *mapping,
				const struct p2pdma_segment **segments, size_t *count);

/**
 * The bus address of the @size bytes at @offset of the mapping.
 * -ERANGE: past the end. -E2BIG: they are not in one segment. -ENODEV: the peer was revoked.
 */
int p2pdma_mapping_get_address(const struct p2pdma_mapping *mapping, uint64_t offset, uint64_t size,
			       uint64_t *address);

/* BAR: a CPU mapping of a card's memory or registers. */

#define P2PDMA_BAR_WRITE_COMBINE (1u << 0) /* for memory; needs a prefetchable BAR */

struct p2pdma_bar_info {
	uint64_t address; /* the CPU's physical address; the soft peer's own for its BARs */
	uint64_t size;
	uint32_t index;
	bool prefetchable;
	bool write_combined;
};

/**
 * Map BAR @index. Neither this nor an import reads or writes the BAR.
 * -ENXIO: no such BAR, or it is unassigned. -EOPNOTSUPP: an I/O BAR, or it cannot be
 * write-combined. -EACCES: the file's mode. -EPERM: lockdown. -EBUSY: a driver has claimed it,
 * or it is open with the other caching.
 */
int p2pdma_bar_open(struct p2pdma_peer *peer, unsigned int index, uint64_t flags,
		    struct p2pdma_bar **bar);

/**
 * Map BAR @index through its driver's node, such as /dev/xdma0_user, in which it starts at
 * @offset. @fd is duplicated. The driver decides the caching; @flags says what it chose.
 */
int p2pdma_bar_open_fd(struct p2pdma_peer *peer, unsigned int index, int fd, uint64_t offset,
		       uint64_t flags, struct p2pdma_bar **bar);

/** Close a BAR. */
void p2pdma_bar_close(struct p2pdma_bar *bar);

/** Describe a BAR. */
const struct p2pdma_bar_info *p2pdma_bar_get_info(const struct p2pdma_bar *bar);

/**
 * Read a little-endian register with one access of exactly that width, before any later load.
 * -ERANGE: past the end. -EINVAL: @offset is not a multiple of the width. -ENODEV: revoked.
 */
int p2pdma_bar_read8(struct p2pdma_bar *bar, uint64_t offset, uint8_t *value);
int p2pdma_bar_read16(struct p2pdma_bar *bar, uint64_t offset, uint16_t *value);
int p2pdma_bar_read32(struct p2pdma_bar *bar, uint64_t offset, uint32_t *value);
int p2pdma_bar_read64(struct p2pdma_bar *bar, uint64_t offset, uint64_t *value);

/** Write a register likewise, after all the thread's earlier stores, as a doorbell needs. */
int p2pdma_bar_write8(struct p2pdma_bar *bar, uint64_t offset, uint8_t value);
int p2pdma_bar_write16(struct p2pdma_bar *bar, uint64_t offset, uint16_t value);
int p2pdma_bar_write32(struct p2pdma_bar *bar, uint64_t offset, uint32_t value);
int p2pdma_bar_write64(struct p2pdma_bar *bar, uint64_t offset, uint64_t value);

/** Copy from a BAR's memory, with accesses of any width and order. Not for registers. */
int p2pdma_bar_read(struct p2pdma_bar *bar, uint64_t offset, void *data, size_t size);

/** Copy into a BAR's memory likewise. The writes are posted: sent, but perhaps not there yet. */
int p2pdma_bar_write(struct p2pdma_bar *bar, uint64_t offset, const void *data, size_t size);

/** Wait until earlier writes have reached the card, by reading the harmless word at @offset. */
int p2pdma_bar_flush(struct p2pdma_bar *bar, uint64_t offset);

struct p2pdma_import_options {
	size_t struct_size;
	uint64_t flags; /* none yet */
	uint64_t offset;
	uint64_t size; /* default: the rest of the BAR */
	struct p2pdma_bar
		*marker_bar;	/* any of this card; default: no marker. DirectGMA needs one */
	uint64_t marker_offset; /* in that BAR, outside the range; a multiple of 4 */
};

/**
 * Make a range of a BAR a buffer of @device, so that its queues and kernels write into the card.
 * A range of exactly 4 bytes, such as a doorbell, needs no marker even on DirectGMA.
 * -ERANGE: past the end. -EINVAL: the marker overlaps the range. -EHOSTUNREACH: the path is
 * blocked. -EPERM: the GPU's driver wants privilege. -ENOMEM: the aperture is full.
 * -EEXIST: DirectGMA has this address already. -EOPNOTSUPP: the device cannot import this BAR.
 */
int p2pdma_bar_import(struct p2pdma_bar *bar, struct p2pdma_device *device,
		      const struct p2pdma_import_options *options, struct p2pdma_buffer **buffer);

/*
 * Marker: a 32-bit counter that says "the data before me has arrived". It has reached a value
 * when (int32_t)(marker - value) >= 0, so it may wrap. One party signals it, with rising values.
 */

/**
 * Open the buffer's own marker, which lies outside its bytes; every open gives the same one. It
 * starts at 0, unless a warning `marker-unset` says that the card must write it first. An
 * import's marker is where its options put it, and holds what the card holds. It is not shared
 * with its buffer: between processes, use p2pdma_marker_open_at().
 * -ENXIO: an import that named no marker.
 */
int p2pdma_marker_open(struct p2pdma_buffer *buffer, struct p2pdma_marker **marker);

/**
 * Use the four bytes at @offset of a buffer as a marker; they keep their value.
 * -ERANGE: past the end. -EINVAL: not aligned to 4. -EOPNOTSUPP: DirectGMA.
 */
int p2pdma_marker_open_at(struct p2pdma_buffer *buffer, uint64_t offset,
			  struct p2pdma_marker **marker);

/** Close a marker. */
void p2pdma_marker_close(struct p2pdma_marker *marker);

/**
 * Give a marker a bus address for @peer: one segment of 4 bytes. @options has no range.
 * Errors as p2pdma_buffer_map().
 */
int p2pdma_marker_map(struct p2pdma_marker *marker, struct p2pdma_peer *peer,
		      const struct p2pdma_map_options *options, struct p2pdma_mapping **mapping);

/** Read a marker's value now. */
int p2pdma_marker_read(struct p2pdma_marker *marker, uint32_t *value);

/**
 * Set a marker from the host, after the thread's earlier writes and after flushing the card's: so
 * a host publishes a frame for a card that only interrupts.
 */
int p2pdma_marker_signal(struct p2pdma_marker *marker, uint32_t value);

/**
 * Wait on the host until a marker has reached @value, then flush the card's writes.
 * -ETIMEDOUT. -ENODEV: the peer that it was mapped for is revoked, and it was not mapped anew.
 */
int p2pdma_marker_wait(struct p2pdma_marker *marker, uint32_t value, int timeout_ms);

/*
 * Queue: ordered work of a device. Calls return once the work is queued. The queue keeps the
 * buffers and markers that it uses alive until it is finished or closed. All these calls give
 * -ERANGE past a buffer's end, -ENODEV for a revoked import, and -EXDEV for a buffer or marker
 * that the queue's device cannot reach.
 */

/** Make a queue. cuda.h and opencl.h adopt the caller's stream or command queue instead. */
int p2pdma_queue_open(struct p2pdma_device *device, struct p2pdma_queue **queue);

/**
 * Close a queue, once its work has ended. A wait that is still unmet is released, not waited for:
 * a CPU queue drops the work behind it. A GPU runs that work on whatever the buffers hold, and is
 * released through the marker, so a signal that a card or queue sends at that moment can be lost.
 * A queue that cannot be released is abandoned with all that it uses, and the log gets
 * `queue-abandoned`.
 */
void p2pdma_queue_close(struct p2pdma_queue *queue);

/**
 * Copy @size bytes between ranges that do not overlap.
 * -EINVAL: they do, within one buffer. -EFAULT: a range has an unmapped page.
 */
int p2pdma_queue_copy(struct p2pdma_queue *queue, struct p2pdma_buffer *to, uint64_t to_offset,
		      struct p2pdma_buffer *from, uint64_t from_offset, uint64_t size);

struct p2pdma_extent {
	uint64_t offset;
	uint64_t size;
};

/**
 * Copy @extents of @from, one after the other, to @to_offset of @to: on a GPU in one step, at any
 * alignment. The list is copied. Errors as p2pdma_queue_copy().
 */
int p2pdma_queue_gather(struct p2pdma_queue *queue, struct p2pdma_buffer *to, uint64_t to_offset,
			struct p2pdma_buffer *from, const struct p2pdma_extent *extents,
			size_t count);

/**
 * Hold later work until a marker in the device's memory has reached @value and the card's writes
 * are visible. -EOVERFLOW: this device could misjudge the wait at the 32-bit wrap; wait on the
 * host instead. -EOPNOTSUPP: the marker is in a card, or the driver has no such wait.
 */
int p2pdma_queue_wait(struct p2pdma_queue *queue, struct p2pdma_marker *marker, uint32_t value);

/** Set a marker after the writes of all earlier work. */
int p2pdma_queue_signal(struct p2pdma_queue *queue, struct p2pdma_marker *marker, uint32_t value);

/** Write a register of an imported BAR with one 32-bit store, after all earlier work's writes. */
int p2pdma_queue_doorbell(struct p2pdma_queue *queue, struct p2pdma_buffer *registers,
			  uint64_t offset, uint32_t value);

/**
 * Wait until all queued work has run. -ETIMEDOUT: it stays queued. -EIO: it failed.
 * -ENODEV, -ECANCELED: a wait was released unmet, by a revoke or by closing another queue that
 * waited for the same marker; the queue refuses work with that error until this call gives it.
 */
int p2pdma_queue_finish(struct p2pdma_queue *queue, int timeout_ms);

/* One side of a pitched copy. Row y of slice z starts at offset + z * slice_pitch + y * row_pitch.
 */
struct p2pdma_region {
	struct p2pdma_buffer *buffer;
	uint64_t offset;
	uint64_t row_pitch;   /* default: the width */
	uint64_t slice_pitch; /* default: row_pitch * height */
};

/* A 2D or 3D copy. No byte may be in both regions. */
struct p2pdma_pitched_copy {
	size_t struct_size;
	uint64_t flags; /* none yet */
	struct p2pdma_region to;
	struct p2pdma_region from;
	uint64_t width;	 /* bytes in a row */
	uint64_t height; /* rows in a slice; default 1 */
	uint64_t depth;	 /* slices; default 1 */
};

/**
 * Check a pitched copy and queue it. Only the bytes that it touches need be mapped.
 * -EFAULT: one is not; the finding names the row, and nothing was queued.
 */
int p2pdma_queue_copy_pitched(struct p2pdma_queue *queue, const struct p2pdma_pitched_copy *shape);

/**
 * Check a pitched copy once, to run it many times on the queues of @device. Its pages must stay
 * mapped while it is used. Errors as p2pdma_queue_copy_pitched().
 */
int p2pdma_copy_prepare(struct p2pdma_device *device, const struct p2pdma_pitched_copy *shape,
			struct p2pdma_copy **copy);

/** Queue a prepared copy. */
int p2pdma_queue_copy_prepared(struct p2pdma_queue *queue, struct p2pdma_copy *copy);

/** Close a prepared copy. */
void p2pdma_copy_close(struct p2pdma_copy *copy);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
