/* SPDX-License-Identifier: MIT */
/* p2pbench's commands. Each has a file of its own, and a line in main.c. */
#ifndef P2PBENCH_COMMAND_H
#define P2PBENCH_COMMAND_H

#include "core/util.h"

enum {
	STATUS_GOOD,
	STATUS_BAD,	/* damage, or a finding of severity error */
	STATUS_TROUBLE, /* bad usage or unreadable input */
};

struct command {
	const char *name;      /* one word, or two: "verify send" */
	const char *arguments; /* for the usage line */
	/* A paragraph, an empty line, then lines like "  --size SIZE    what it does". */
	const char *help;
	/* argv[0] is "p2pbench NAME", ready for getopt_long(). main() has handled --help. */
	int (*run)(int argc, char **argv);
};

extern const struct command compare_command __attribute__((weak));
extern const struct command diff_command __attribute__((weak));
extern const struct command speed_command __attribute__((weak));
extern const struct command verify_command __attribute__((weak));
extern const struct command verify_receive_command __attribute__((weak));
extern const struct command verify_send_command __attribute__((weak));

/* Both print "p2pbench NAME: <text>" and give STATUS_TROUBLE. */
int trouble(const char *format, ...) P2P_PRINTF(1, 2);
int bad_usage(const char *format, ...) P2P_PRINTF(1, 2);

/* Points to --help, for when getopt_long() has complained already. Gives STATUS_TROUBLE. */
int suggest_help(void);

#endif
