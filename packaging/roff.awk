# SPDX-License-Identifier: MIT
# What the two makers of manual pages share.

# Text that roff prints as it stands.
function literal(text) {
	gsub(/\\/, "\\\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/`/, "\\(ga", text)
	gsub(/'/, "\\(aq", text)
	gsub(/\n\./, "\n\\\\\\&.", text)
	return text ~ /^\./ ? "\\&" text : text
}

# Sets each match of a pattern in a font, less the first and last few characters, which are markup.
function in_font(text, pattern, font, head, tail,    done) {
	while (match(text, pattern)) {
		done = done substr(text, 1, RSTART - 1) "\\f" font \
			substr(text, RSTART + head, RLENGTH - head - tail) "\\fP"
		text = substr(text, RSTART + RLENGTH)
	}
	return done text
}

# Running text, in which `this` is a command.
function prose(text) {
	gsub(/`/, "\001", text)
	return in_font(literal(text), "\001[^\001]*\001", "B", 1, 1)
}

function heading(name, section, manual) {
	return ".TH " toupper(name) " " section " \"\" \"libp2pdma " version "\" \"" manual "\"\n" \
		".nh\n.ad l\n"
}

function first_sentence(text) {
	gsub(/\n/, " ", text)
	sub(/[.?]( .*)?$/, "", text)
	return text ~ /^[A-Z][a-z ]/ ? tolower(substr(text, 1, 1)) substr(text, 2) : text
}
