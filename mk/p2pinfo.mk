# SPDX-License-Identifier: MIT

P2PINFO_SOURCES := $(sort $(wildcard tools/p2pinfo/*.c))
BUILD_PACKAGES += libpci-dev pci.ids

$(B)/p2pinfo: $(call objects,$(P2PINFO_SOURCES)) $(TOOLS_COMMON) $(INTERNAL)
	$(call link,-lpci -ljansson $(LIBRARY_LIBS))

all unit-programs gpu-programs: $(B)/p2pinfo

TEST_PACKAGES += pciutils
$(B)/tests/unit/test_tools_common $(B)/tests/guest/test_p2pinfo: $(TOOLS_COMMON)

$(B)/fuzzers/fuzz_arguments: $(TOOLS_COMMON)
$(B)/fuzzers/fuzz_dump $(B)/fuzzers/fuzz_sysfs: $(TOOLS_COMMON) \
	$(call objects,$(filter-out %/main.c,$(P2PINFO_SOURCES)) tests/support/tree.c)
$(B)/fuzzers/fuzz_dump $(B)/fuzzers/fuzz_sysfs: FUZZ_LIBS += -lpci -lcmocka

.PHONY: bench-doctor troubleshooting lint-troubleshooting
bench-doctor: $(B)/p2pinfo $(B)/tests/bench/doctor
	@P2PDMA_TEST_BUILD=$(abspath $(B)) $(B)/tests/bench/doctor

$(B)/troubleshooting: $(call objects,tools/guide/troubleshooting.c core/diagnose/catalogue.c)
	$(call link,)

troubleshooting: $(B)/troubleshooting
	@$< >docs/troubleshooting.md

lint-all: lint-troubleshooting
lint-troubleshooting: $(B)/troubleshooting
	@$< | cmp -s - docs/troubleshooting.md || \
		{ echo 'docs/troubleshooting.md is out of date: run `make troubleshooting`'; exit 1; }
