# SPDX-License-Identifier: MIT
# NICs and capture cards. The library takes only headers from these packages.

BUILD_PACKAGES += libibverbs-dev libmnl-dev
GUEST_PACKAGES += ethtool iproute2

$(B)/examples/many_senders: EXAMPLE_LIBS += -libverbs
guest-programs: $(B)/examples/many_senders $(B)/examples/v4l2_capture
$(B)/tests/guest/test_rdma: TEST_LIBS += -libverbs
$(B)/tests/guest/test_tcp: TEST_LIBS += $(WRAPPED_CALLS:%=-Wl,--wrap=%)

# One double stands for both libraries, as the provider shares its state with libibverbs.
DOUBLES += $(B)/doubles/libibverbs.so.1 $(B)/doubles/libmlx5.so.1
$(call objects,tests/doubles/verbs.c): OWN_CFLAGS += -fvisibility=default

# With a sanitizer it names libc's functions without versions, and a test's --wrap catches them.
$(B)/doubles/libibverbs.so.1: SANITIZER_FLAGS :=
$(B)/doubles/libibverbs.so.1: $(call objects,tests/doubles/verbs.c)
	$(call link,-shared -Xlinker -soname=$(@F))

$(B)/doubles/libmlx5.so.1: $(B)/doubles/libibverbs.so.1
	@ln -sf $(<F) $@

VERBS_TESTS := $(addprefix $(B)/tests/unit/,test_rdma test_rdma_faults)
$(VERBS_TESTS): $(B)/doubles/libibverbs.so.1
$(VERBS_TESTS): TEST_LIBS += $(B)/doubles/libibverbs.so.1
