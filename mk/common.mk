# SPDX-License-Identifier: MIT
# What both tools share. They link $(TOOLS_COMMON) and -ljansson.

BUILD_PACKAGES += libjansson-dev

TOOLS_COMMON := $(call objects,$(wildcard tools/common/*.c))
