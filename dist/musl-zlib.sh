#!/bin/sh
# Usage: musl-zlib.sh DIR | --fetch
# Checks for what the default build needs, and puts a static zlib into DIR: a small one if its
# source is in the cache, where --fetch tries to put it, or else the system's.
set -eu
here=$(cd "${0%/*}" && pwd)
. "$here/common.sh"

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
	fetch_source zlib || echo "Going on with the system's zlib, which is larger" >&2
	exit 0
fi

command -v musl-gcc >/dev/null || missing musl-gcc
command -v cc >/dev/null || missing cc
if [ -d "$zlib" ]; then
	mkdir -p "$1"
	cp "$zlib/zlib.h" "$zlib/zconf.h" "$1"
	compile_zlib "$1" musl-gcc -Os -fPIE -fno-asynchronous-unwind-tables
	ar rcs "$1/libz.a" "$1"/*.o
	exit 0
fi

zlib_h=$(header zlib.h) || missing zlib.h
zconf_h=$(header zconf.h) || missing zconf.h
archive=$(cc -print-file-name=libz.a)
[ -f "$archive" ] || missing libz.a

mkdir -p "$1"
ln -sf "$zlib_h" "$zconf_h" "$archive" "$1"
