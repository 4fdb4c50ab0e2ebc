# SPDX-License-Identifier: MIT
# TOOL --help | awk -v tool=TOOL -v version=V -f roff.awk -f man1.awk
# The help begins with its usage lines; "*Title*" or "Title:" begins a section, and an indented
# line with a gap of two spaces is an item of a list.

{ sub(/ +$/, "") }

!past_usage && $0 != "" {
	is_first = sub(/^(Usage|  or): +/, "")
	sub(/^ +/, "")
	usage = usage (is_first && usage != "" ? ".br\n" : "") \
		in_font(literal($0), "^" tool "( [a-z][a-z\\\\-]*)*", "B", 0, 0) "\n"
	next
}

$0 == "" {
	if (summary != "")
		past_summary = 1
	past_usage = 1
	state = ""
	next
}

!past_summary { summary = summary $0 "\n" }

/^\*.*\*$/ || (state == "" && /^[A-Z][a-z ]*:$/) {
	gsub(/^\*|[*:]$/, "")
	body = body (index($0, tool) == 1 ? ".SS " literal($0) : ".SH " toupper($0)) "\n"
	state = "text"
	next
}

/^ / {
	indent = match($0, /[^ ]/)
	sub(/^ +/, "")
	if (state == "item" && indent > item_indent + 4) {
		body = body prose($0) "\n"
		next
	}
	term = $0
	meaning = ""
	if (match($0, /  +/)) {
		term = substr($0, 1, RSTART - 1)
		meaning = prose(substr($0, RSTART + RLENGTH)) "\n"
	}
	body = body ".TP\n\\fB" literal(term) "\\fP\n" meaning
	state = "item"
	item_indent = indent
	next
}

{
	body = body (state != "text" && past_summary ? ".PP\n" : "") prose($0) "\n"
	state = "text"
}

END {
	if (summary == "")
		exit 1
	printf "%s", heading(tool, 1, "User Commands")
	printf ".SH NAME\n%s \\- %s\n", tool, literal(first_sentence(summary))
	printf ".SH SYNOPSIS\n%s.SH DESCRIPTION\n%s", usage, body
	printf ".SH SEE ALSO\n.BR %s (1),\n.BR p2pdma (3)\n", tool == "p2pinfo" ? "p2pbench" : "p2pinfo"
}
