#!/bin/sh
# Usage: musl-zlib.sh DIR | --fetch
# Checks for what the default build needs, and puts a static zlib into DIR: a small one if its
# source is in the cache, where --fetch tries to put it, or else the system's. Likewise a small musl.
set -eu
here=$(cd "${0%/*}" && pwd)
. "$here/common.sh"
. "$here/libraries.sh"

missing() {
	echo "make: can't find $1" >&2
	echo "      on Debian: apt-get install musl-tools zlib1g-dev (make run does that for you)," >&2
	echo "      or build with a compiler that has zlib: make CC=cc" >&2
	exit 1
}

# The path of one of the system compiler's headers.
header() {
	echo '#include <zlib.h>' | cc -M -x c - 2>/dev/null | tr ' ' '\n' | grep -m 1 "/$1\$"
}

if [ "$1" = --fetch ]; then
	for library in zlib musl; do
		fetch_source $library || echo "Going on with the system's $library, which is larger" >&2
	done
	exit 0
fi

command -v musl-gcc >/dev/null || missing musl-gcc
command -v cc >/dev/null || missing cc
mkdir -p "$1"
rm -f "$1"/*.[aoh]

# The small parts go first in a copy of the system's musl, which must be of the source's version.
machine=$(cc -dumpmachine)
libc=/usr/lib/${machine%%-*}-linux-musl/libc.a
installed=$(dpkg-query -W -f '${Version}' musl-dev 2>/dev/null) || installed=
if [ -f "$libc" ] && [ -d "$musl/arch/${machine%%-*}" ] &&
	[ "${installed%-*}" = "$(cat "$musl/VERSION")" ]; then
	compile_small_musl "$1" "${machine%%-*}" musl-gcc -Os -fno-pie -fno-asynchronous-unwind-tables
	cp "$libc" "$1"
	ar rcsb "$(ar t "$libc" | sed -n 1p)" "$1/libc.a" "$1"/*.o
	rm "$1"/*.o
fi

if [ -d "$zlib" ]; then
	cp "$zlib/zlib.h" "$zlib/zconf.h" "$1"
	compile_small_zlib "$1" musl-gcc -Os -fPIE -fno-asynchronous-unwind-tables
	ar rcs "$1/libz.a" "$1"/*.o
	exit 0
fi

zlib_h=$(header zlib.h) || missing zlib.h
zconf_h=$(header zconf.h) || missing zconf.h
archive=$(cc -print-file-name=libz.a)
[ -f "$archive" ] || missing libz.a

echo "Using the system's zlib and musl; \`make size\` fetches their sources for a smaller prof"
ln -sf "$zlib_h" "$zconf_h" "$archive" "$1"
