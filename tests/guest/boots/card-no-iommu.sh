#!/bin/sh
# SPDX-License-Identifier: MIT
# shellcheck disable=SC1091
. tests/guest/cards.sh

machine() {
	kernel newest
	card_machine
}

guest() {
	run test_dma bound
	run test_dma shared user
	run test_dma bound scenarios
	run test_pci
	# Here only the module stands between the card and released memory.
	run test_abuse bound
	run test_abuse shared
}

host() {
	check_vram
}
