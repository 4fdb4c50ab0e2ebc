/* SPDX-License-Identifier: MIT */
/* What main.c hands to a command. */
#ifndef P2PINFO_H
#define P2PINFO_H

#include "core/diagnose/path.h"
#include "tools/common/report.h"

/* The command line. main.c has refused what the command does not take, and lacks nothing it needs.
 */
struct request {
	const char *operands[2]; /* NULL where not given */
	const char *root;
	const char *dump;
	bool json;
	bool all;
	bool dot;
	bool physical;
	int bar; /* -1 if not given */
	uint32_t dma_bits;
	uint64_t size;
	uint64_t surface;
	uint64_t marker;
};

struct inquiry {
	struct request request;
	bool live;	  /* neither --root nor --dump: only then may a driver be asked */
	const char *root; /* for p2p_sysfs_text() and the like; NULL with --dump */
	struct p2p_machine machine;
	struct p2pdma_context *context; /* NULL unless live */
	json_t *drivers;		/* see inquiry_drivers() */

	/*
	 * A command adds to these. Without --json it prints its own text too. Unless it returns
	 * EXIT_TROUBLE, main.c then prints the findings, or the report with the findings in it.
	 */
	struct p2pdma_diagnosis findings;
	json_t *report;
};

/* Each returns the exit status, which for most is findings_status(&inquiry->findings). */
int command_list(struct inquiry *inquiry);
int command_path(struct inquiry *inquiry);
int command_check_import(struct inquiry *inquiry) __attribute__((weak));
int command_matrix(struct inquiry *inquiry);
int command_tree(struct inquiry *inquiry);
int command_doctor(struct inquiry *inquiry);
int command_nic(struct inquiry *inquiry) __attribute__((weak));
int command_explain(struct inquiry *inquiry);
int command_snapshot(struct inquiry *inquiry);

/* The function behind an address in any spelling, or a name such as cuda:0. Complains if NULL. */
const struct p2p_function *inquiry_find(struct inquiry *inquiry, const char *name);

/* Vendor and model, printable and never empty. Valid until the next call. */
const char *function_name(const struct p2p_function *function);

#endif
