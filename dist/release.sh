#!/bin/sh
# Usage: release.sh ARCH FILE [FLAG..] (from the top of the checkout)
# Builds the release binary for ARCH. With LDFLAGS set and empty, it keeps its symbols.
set -eu
here=$(dirname "$(readlink -f "$0")")
. "$here/common.sh"

arch=$1 file=$2
shift 2
case $arch in
armv7) tuning=-mthumb ;;
# As ARM code it would be too large. Its atomics are calls of the kernel's helpers.
armv5) tuning='-mthumb -Wno-atomic-alignment' ;;
*) tuning= ;;
esac
small="$tuning -flto -fno-pic -fomit-frame-pointer -fno-asynchronous-unwind-tables
	-fno-unwind-tables -fmerge-all-constants"

fetch_source zlib
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# shellcheck disable=SC2086 # the lists are meant to be split into words
{
	# Compression is much of the recorder's time, so zlib isn't squeezed as hard as the rest.
	compile_zlib "$work" "$here/cc.sh" "$arch" -Os $small
	"$here/cc.sh" "$arch" -std=c11 -Wall -Wextra -Oz $small -pthread -I"$zlib" -o "$file" \
		prof.c "$work"/*.o ${LDFLAGS--s} -Wl,--gc-sections,--icf=safe,-O2,--no-rosegment,-z,norelro \
		-Wl,--build-id=sha1,--no-eh-frame-hdr,-T,"$here/tight.ld" "$@"
}
