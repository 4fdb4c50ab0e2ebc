/* SPDX-License-Identifier: MIT */
/* What every measurement says about itself: where it ran, and on what. */
#ifndef P2PBENCH_REPORT_H
#define P2PBENCH_REPORT_H

#include <jansson.h>

#include <p2pdma/verify.h>

/*
 * {"schema": 1, "command", "version", "date", "machine": {"cpu", "cpus", "architecture", "kernel",
 * "virtual"}, "devices": [], "peer": null, "soft_peer": false, "double": false}
 */
json_t *report_new(const char *command);

/* Adds {"name", "backend", "model", "address", "double"} to "devices", and returns that entry. */
json_t *report_add_device(json_t *report, const struct p2pdma_device *device);

void report_set_peer(json_t *report, const struct p2pdma_peer *peer);

/* The same facts as a few lines of text, with a plain word on what was not hardware. */
void report_print_heading(const json_t *report);

/*
 * Ends a verify command: adds the verifier's counts and findings, prints the report as JSON or as
 * text, and gives the exit status. @failure, if not NULL, is why the run stopped early.
 */
int report_verifier(json_t *report, struct p2pdma_verifier *verifier,
		    const struct p2pdma_diagnosis *failure, bool json);

#endif
