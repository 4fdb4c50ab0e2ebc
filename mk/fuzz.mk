# SPDX-License-Identifier: MIT
# `make fuzz` runs each tests/fuzz/fuzz_X.c under libFuzzer for FUZZ_SECONDS; T=WORD picks some.
# Seeds come from tests/fuzz/X/, and words from tests/fuzz/X.dict. What is learnt, and any input
# that crashes, stays in $(B)/fuzz/. A target that needs a tool's objects lists them:
#   $(B)/fuzzers/fuzz_X: $(call objects,tools/...)

FUZZ_SECONDS ?= 60
FUZZ_PACKAGES := clang libclang-rt-dev
FUZZ_LIBS = -fsanitize=fuzzer -ljansson -lm $(LIBRARY_LIBS)
FUZZ_TARGETS = $(patsubst tests/fuzz/fuzz_%.c,%,$(call selected,tests/fuzz/fuzz_*.c))

$(B)/fuzzers/fuzz_%: $(B)/obj/tests/fuzz/fuzz_%.o $(INTERNAL)
	$(call link,$(FUZZ_LIBS))

.PHONY: fuzz fuzz-nothing
fuzz:
	@scripts/need-packages $(BUILD_PACKAGES) $(FUZZ_PACKAGES)
	@$(MAKE) $(PARALLEL) B=$(B)/fuzz CC=clang SANITIZE=address,undefined \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' fuzz-nothing \
		$(FUZZ_TARGETS:%=$(B)/fuzz/fuzzers/fuzz_%)
	@$(MAKE) fuzz-nothing $(FUZZ_TARGETS:%=run-fuzzer/%)

# With no goal at all, where T picks no fuzzer, make would build `all`.
fuzz-nothing:
	@:

run-fuzzer/%:
	@mkdir -p $(B)/fuzz/corpus/$*
	@$(B)/fuzz/fuzzers/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-artifact_prefix=$(B)/fuzz/$*- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(B)/fuzz/corpus/$* $(wildcard tests/fuzz/$*/) >$(B)/fuzz/$*.log 2>&1 || \
		{ tail -n 60 $(B)/fuzz/$*.log; exit 1; }
	@printf '%-24s %s\n' fuzz_$* "$$(tail -n 1 $(B)/fuzz/$*.log)"
