# SPDX-License-Identifier: MIT
#
#   make         the library and the tools, in build/
#   make demo    stream frames through the best memory of this machine
#   make test    test-unit, test-guest and test-gpu; T='WORD...' runs only the programs named so
#   make lint    formatting, static analysis, headers and the ABI
#
# The rules are in mk/, one file a subject.

B ?= build
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

FIRST := mk/compile.mk mk/library.mk
LAST := mk/test.mk mk/lint.mk
include $(FIRST) $(filter-out $(FIRST) $(LAST),$(sort $(wildcard mk/*.mk))) $(LAST)

.PHONY: all clean
clean:
	rm -rf $(B)

-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
