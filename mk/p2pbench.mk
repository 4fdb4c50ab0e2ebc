# SPDX-License-Identifier: MIT

P2PBENCH_SOURCES := $(sort $(wildcard tools/p2pbench/*.c tools/p2pbench/*/*.c))
BUILD_PACKAGES += libjansson-dev

$(B)/p2pbench: $(call objects,$(P2PBENCH_SOURCES)) $(TOOLS_COMMON) $(INTERNAL)
	$(call link,-ljansson -lm $(LIBRARY_LIBS))

all unit-programs guest-programs gpu-programs: $(B)/p2pbench

$(B)/fuzzers/fuzz_saved_run: $(TOOLS_COMMON) \
	$(call objects,$(addprefix tools/p2pbench/,compare_table.c report.c saved_run.c))
