# SPDX-License-Identifier: MIT

VERSION := $(shell sed -n 's/^.define P2PDMA_VERSION "\(.*\)"/\1/p' include/p2pdma/p2pdma.h)
SONAME := libp2pdma.so.$(firstword $(subst ., ,$(VERSION)))

LIBRARY_SOURCES := $(sort $(wildcard core/*.c core/*/*.c backends/*/*.c fpga/*.c fpga/soft/*.c \
	net/*.c))
LIBRARY_LIBS := -ldrm -ldrm_amdgpu

# The whole library with its private names still visible, for p2pinfo and the tests.
INTERNAL := $(B)/obj/internal.o
$(INTERNAL): $(call objects,$(LIBRARY_SOURCES))
	$(call quiet,LD) $(CC) -r -nostdlib -o $@ $^

# A static library has no export list, so the private names are made local instead.
$(B)/libp2pdma.a: $(INTERNAL)
	$(call quiet,AR) $(OBJCOPY) --localize-hidden $< $(B)/obj/p2pdma.o && \
		rm -f $@ && $(AR) rcs $@ $(B)/obj/p2pdma.o

# Never unloaded: each thread's diagnosis has a destructor in it.
SHARED_FLAGS := -shared -Wl,-soname,$(SONAME),--version-script=core/libp2pdma.map,-z,nodelete
$(B)/libp2pdma.so.$(VERSION): $(INTERNAL) core/libp2pdma.map
	$(call link,$(SHARED_FLAGS) $(LIBRARY_LIBS))

$(B)/libp2pdma.so: $(B)/libp2pdma.so.$(VERSION)
	@ln -sf $(<F) $(B)/$(SONAME) && ln -sf $(SONAME) $@

all: $(B)/libp2pdma.so $(B)/libp2pdma.a
