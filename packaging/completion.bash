# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for p2pinfo and p2pbench. Commands and options are read from the tool's own help.

_p2pdma_pci_addresses() {
	local path

	for path in /sys/bus/pci/devices/*:*; do
		[[ -e $path ]] && echo "${path##*/}"
	done
}

# Prints nothing where a file or a number is due: bash then completes files.
_p2pdma_candidates() {
	local tool=$1 current=$2 previous=$3 help commands command='' word

	help=$("$tool" --help 2>/dev/null) || return
	if [[ $current == -* ]]; then
		grep -oE -- '--[a-z][a-z0-9-]*' <<<"$help"
		return
	fi
	if [[ $previous == --* && $help =~ "$previous"[\ =][A-Z] ]]; then
		return
	fi

	# One a line, each word followed by a space: "verify send ".
	commands=$(sed -nE 's/$/ /; s/^(Usage|  or): +[a-z0-9]+ (([a-z-]+ )+).*/\2/p' <<<"$help")
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $'\n'$commands == *$'\n'"$command$word "* ]] && command+="$word "
	done
	sed -nE "s/^$command([a-z][a-z-]*) .*/\1/p" <<<"$commands"

	case $command in
	'explain ') "$tool" explain | sed -nE 's/^  ([^ ]+).*/\1/p' ;;
	'path ' | 'check-import ') _p2pdma_pci_addresses ;;
	esac
}

_p2pdma() {
	# Bash splits words at the colons of a PCI address, and replaces only the last part.
	local line=${COMP_LINE:0:COMP_POINT}
	local current=${line##* }
	local kept=${current%"${current##*:}"}

	mapfile -t COMPREPLY < <(compgen -W "$(_p2pdma_candidates "$1" "$current" "$3")" -- "$current")
	COMPREPLY=("${COMPREPLY[@]#"$kept"}")
}

complete -o default -F _p2pdma p2pinfo p2pbench
