# What the scripts of this folder share. They set $here to it first.
# shellcheck shell=sh disable=SC2034,SC2154

cache=${XDG_CACHE_HOME:-$HOME/.cache}/prof
llvm=19 # older linkers can't relax RISC-V code
musl=$cache/source/musl
builtins=$cache/source/llvm-toolchain-$llvm/compiler-rt/lib/builtins

# The part of zlib that prof uses. Its CRC tables are computed on first use, and its CRC reads one
# word at a time instead of five.
zlib=$cache/source/zlib
zlib_parts='adler32 crc32 deflate inffast inflate inftrees trees zutil'
zlib_flags='-w -DDYNAMIC_CRC_TABLE -DZ_TESTN=1'

# Usage: fetch_source PACKAGE [PATTERN..]
fetch_source() {
	"$here/fetch.sh" "$cache/source/$1" bookworm source "$@"
}

fetch_builtins() {
	fetch_source "llvm-toolchain-$llvm" '*/compiler-rt/lib/builtins'
}

# Usage: compile_zlib DIR COMPILER..
compile_zlib() (
	cd "$1" || exit
	shift
	for part in $zlib_parts; do
		# shellcheck disable=SC2086 # a list of words
		"$@" $zlib_flags -ffunction-sections -fdata-sections -c "$zlib/$part.c" || exit
	done
)
