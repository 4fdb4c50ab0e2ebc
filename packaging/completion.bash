# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for p2pinfo and p2pbench. Commands and options are read from the tool's own help.

_p2pdma_words() {
	local tool=$1 current=$2 previous=$3 help path
	local typed="${COMP_WORDS[*]:1:COMP_CWORD-1}"

	help=$("$tool" --help 2>/dev/null) || return
	if [[ $current == -* ]]; then
		grep -oE -- '--[a-z][a-z0-9-]*' <<<"$help"
		return
	fi
	# An option's value is a number or a file; bash itself completes files.
	if [[ $previous == --* ]] && grep -qE -- "${previous}[ =](DIR|FILE|N|SIZE|BYTE)" <<<"$help"; then
		return
	fi

	# The next word of each usage line that begins with what is typed.
	if [[ $typed != *[^a-z\ -]* ]]; then
		sed -nE "s/^(Usage|  or): +[a-z0-9]+ (\[[^]]*\]\.* )*${typed:+$typed }([a-z][a-z-]*).*/\3/p" \
			<<<"$help"
	fi
	case " $typed " in
	*" explain "*) "$tool" explain 2>/dev/null | sed -nE 's/^ *([a-z][a-z0-9-]+)(  .*)?$/\1/p' ;;
	*" path "* | *" doctor "* | *" matrix "* | *" tree "* | *" --peer " | *" --device ")
		for path in /sys/bus/pci/devices/*:*; do
			[[ -e $path ]] && echo "${path##*/}"
		done
		;;
	esac
}

_p2pdma() {
	# Bash splits words at the colons of a PCI address, and replaces only the last part.
	local line=${COMP_LINE:0:COMP_POINT}
	local current=${line##* }
	local kept=${current%"${current##*:}"}

	mapfile -t COMPREPLY < <(compgen -W "$(_p2pdma_words "$1" "$current" "$3" | sort -u)" -- "$current")
	COMPREPLY=("${COMPREPLY[@]#"$kept"}")
}

complete -o default -F _p2pdma p2pinfo p2pbench
