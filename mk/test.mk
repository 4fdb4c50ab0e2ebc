# SPDX-License-Identifier: MIT
# Each tests/{unit,gpu}/test_*.c is one cmocka program. Every test speaks TAP, and leaves it in
# $(RESULTS) for tests/summary to count.

RESULTS := $(B)/results
TEST_LIBS = -lcmocka -ljansson -lm $(LIBRARY_LIBS)
TEST_SUPPORT := $(B)/obj/tests/support.a

selected = $(foreach name,$(sort $(wildcard $(1))),\
	$(if $(T),$(if $(strip $(foreach word,$(T),$(findstring $(word),$(name)))),$(name)),$(name)))
UNIT_TESTS := $(patsubst %.c,%,$(call selected,tests/unit/test_*.c))
GPU_TESTS := $(patsubst %.c,%,$(call selected,tests/gpu/test_*.c))
THREADED_TESTS := $(filter %_threads,$(UNIT_TESTS))

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	$(call quiet,AR) rm -f $@ && $(AR) rcs $@ $^

$(B)/tests/%: $(B)/obj/tests/%.o $(INTERNAL) $(TEST_SUPPORT)
	$(call link,$(TEST_LIBS))

# Other files add what tests need at run time: doubles in $(B)/doubles, tools, examples.
.PHONY: unit-programs threaded-programs gpu-programs
unit-programs: $(UNIT_TESTS:%=$(B)/%) $(DOUBLES)
threaded-programs: $(THREADED_TESTS:%=$(B)/%) $(DOUBLES)
gpu-programs: $(GPU_TESTS:%=$(B)/%)

.PHONY: run-plain run-asan run-tsan run-guest run-gpu
run-plain:
	@$(MAKE) $(PARALLEL) all unit-programs
	@tests/run --doubles $(B) $(RESULTS)/unit $(UNIT_TESTS)
run-asan:
	@$(MAKE) $(PARALLEL) B=$(B)/asan SANITIZE=address,undefined CFLAGS='-O1 -g' unit-programs
	@tests/run --doubles $(B)/asan $(RESULTS)/asan $(UNIT_TESTS)
run-tsan:
	@$(MAKE) $(PARALLEL) B=$(B)/tsan SANITIZE=thread CFLAGS='-O1 -g' threaded-programs
	@tests/run --doubles $(B)/tsan $(RESULTS)/tsan $(THREADED_TESTS)
run-gpu:
	@$(MAKE) $(PARALLEL) gpu-programs
	@tests/run $(B) $(RESULTS)/gpu $(GPU_TESTS)

# $(call run-tests,LEVELS,MORE_PACKAGES). One at a time: they share $(B), and guests want the CPU.
define run-tests
	@scripts/need-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(2)
	@rm -rf $(RESULTS)
	+@for level in $(1); do $(MAKE) run-$$level || exit; done
	@tests/summary $(RESULTS)
endef

.PHONY: test test-unit test-plain test-asan test-tsan test-guest test-gpu
test:
	$(call run-tests,plain asan tsan guest gpu,$(GUEST_PACKAGES) $(DEMO_PACKAGES))
test-unit:
	$(call run-tests,plain asan tsan)
test-plain test-asan test-tsan: test-%:
	$(call run-tests,$*)
test-gpu:
	$(call run-tests,gpu,$(DEMO_PACKAGES))
test-guest:
	$(call run-tests,guest,$(GUEST_PACKAGES))
