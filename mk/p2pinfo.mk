# SPDX-License-Identifier: MIT

P2PINFO_SOURCES := $(sort $(wildcard tools/p2pinfo/*.c))
BUILD_PACKAGES += libpci-dev pci.ids

$(B)/p2pinfo: $(call objects,$(P2PINFO_SOURCES)) $(TOOLS_COMMON) $(INTERNAL)
	$(call link,-lpci -ljansson $(LIBRARY_LIBS))

all unit-programs gpu-programs: $(B)/p2pinfo
