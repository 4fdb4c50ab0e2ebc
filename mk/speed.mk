# SPDX-License-Identifier: MIT

# This test calls the inside of `p2pbench speed`.
$(B)/tests/unit/test_speed_race: $(call objects,$(wildcard tools/common/*.c) tools/p2pbench/report.c \
	$(addprefix tools/p2pbench/speed/,bench.c plot.c race.c table.c targets.c))
