# SPDX-License-Identifier: MIT
# Examples link the static library, so they can use nothing that a user cannot.

$(B)/examples/%: $(B)/obj/examples/%.o $(B)/libp2pdma.a
	$(call link,$(EXAMPLE_LIBS) $(LIBRARY_LIBS))

unit-programs gpu-programs: $(B)/examples/demo $(B)/examples/capture $(B)/examples/doorbell

.PHONY: demo
demo:
	@scripts/need-packages $(BUILD_PACKAGES) $(DEMO_PACKAGES)
	@$(MAKE) -s V=1 $(PARALLEL) all $(B)/examples/demo
	@$(B)/examples/demo $(DEVICE)
