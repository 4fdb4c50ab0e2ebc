#!/bin/sh
# SPDX-License-Identifier: MIT
# What a boot's guest() and host() share.

# check DESCRIPTION COMMAND...: one test, which passes if the command does.
check() {
	description=$1
	shift
	if output=$("$@" 2>&1); then
		echo "ok - $description"
	else
		echo "not ok - $description"
		echo "$output" | sed 's/^/# /'
	fi
}
