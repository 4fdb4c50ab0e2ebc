// SPDX-License-Identifier: MIT
/* `verify send`: the pattern over ordinary TCP. */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <p2pdma/verify.h>

#include "tools/p2pbench/verify_tcp.h"

#define SEND_CHUNK (256 * KIB)

static int serve_orders(int connection)
{
	static uint8_t chunk[SEND_CHUNK];

	for (uint64_t transfers = 0;; transfers++) {
		struct order order;
		uint32_t size;

		if (recv(connection, &order, sizeof(order), MSG_WAITALL) != sizeof(order))
			return complain("the receiver left after %" PRIu64 " transfers", transfers);
		if (ntohl(order.magic) != ORDER_MAGIC)
			return complain("the other end is not `p2pbench verify receive`");
		size = ntohl(order.size);
		if (!size) {
			printf("Sent %" PRIu64 " transfers; the receiver has the result.\n",
			       transfers);
			return EXIT_CLEAN;
		}
		for (uint64_t done = 0; done < size; done += SEND_CHUNK) {
			size_t part = p2p_min(SEND_CHUNK, size - done);

			p2pdma_pattern_fill(chunk, part, ntohl(order.seed), done);
			if (!send_all(connection, chunk, part))
				return complain("cannot send: %s", strerror(errno));
		}
	}
}

static int run_send(int argc, char **argv)
{
	int connection, status;

	if (argc != 3 || *argv[1] == '-')
		return bad_usage("give the receiver's address and port");
	connection = open_socket(argv[1], argv[2], false);
	if (connection < 0)
		return EXIT_TROUBLE;
	status = serve_orders(connection);
	close(connection);
	return status;
}

const struct command verify_send_command = {
	"verify send",
	"HOST PORT",
	"Connect to `p2pbench verify receive`, and send it the transfers that it asks for. This "
	"side\n"
	"uses ordinary TCP, and needs no GPU and no privilege.\n",
	run_send,
};
