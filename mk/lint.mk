# SPDX-License-Identifier: MIT
# F='FILE...' limits lint-format, lint-tidy and format to those files.

CODE_FOLDERS := $(wildcard include core backends fpga net tools tests examples)
CODE = $(or $(F),$(shell find $(CODE_FOLDERS) -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh'))
# Kernel modules need the kernel's flags, so the guest's rules run clang-tidy on them.
TIDY_SOURCES = $(filter-out fpga/kmod/% tests/guest/modules/%,$(filter %.c,$(CODE)))
SCRIPTS = $(shell grep -rlsE '^.!/bin/(ba)?sh' .ci scripts $(CODE_FOLDERS))

.PHONY: format lint lint-all lint-format lint-tidy lint-shell
format:
	@clang-format -i $(CODE)

lint:
	@scripts/need-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) $(PARALLEL) lint-all

# Other files add their own checks.
lint-all: lint-format lint-tidy lint-shell

lint-format:
	@clang-format --dry-run --Werror $(CODE)

lint-tidy:
	@$(MAKE) $(TIDY_SOURCES:%=tidy/%)

# The analyzer follows each assertion as a branch, and at full depth spends minutes on the tests.
tidy/tests/%: TIDY_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=25000

tidy/%:
	@out=$$(clang-tidy --quiet $* -- $(OWN_CPPFLAGS) -std=gnu11 $(TIDY_FLAGS) 2>&1) || \
		{ echo "$$out"; exit 1; }

lint-shell:
	@shellcheck $(SCRIPTS)
