# SPDX-License-Identifier: MIT
# `make soak` runs the long forms of the tests, which ask rounds() how long to go on, and then the
# fuzzers. T=WORD picks some, as for `make test`.

.PHONY: soak
soak:
	@P2PDMA_SOAK=1 P2PDMA_TEST_TIMEOUT=7200 $(MAKE) test
	@$(MAKE) fuzz
