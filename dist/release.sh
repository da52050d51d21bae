#!/bin/sh
# Usage: release.sh ARCH FILE [FLAG..] (from the top of the checkout)
# Builds the release binary for ARCH. With LDFLAGS set and empty, it keeps its symbols.
set -eu
here=$(dirname "$(readlink -f "$0")")
. "$here/common.sh"

arch=$1 file=$2
shift 2
tuning='' gcc='' libraries=''
case $arch in
# For x86, gcc's code is 7% smaller than clang's.
x86_64) gcc='-m64' ;;
i386) gcc='-m32 -march=i686 -mpreferred-stack-boundary=2' ;;
aarch64)
	# The closest to its limit, so its libraries are built for size too.
	runtime=$("$here/runtime.sh" aarch64 "clang-$llvm --target=aarch64-linux-musl")
	libraries="$runtime/lib/libc.a $runtime/lib/libgcc.a"
	;;
armv7) tuning=-mthumb ;;
# As ARM code it would be too large. Its atomics are calls of the kernel's helpers.
armv5) tuning='-mthumb -Wno-atomic-alignment' ;;
esac
small="$tuning -fno-pic -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
	-fmerge-all-constants -ffunction-sections -fdata-sections"

fetch_source zlib
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# shellcheck disable=SC2086 # the lists are meant to be split into words
{
	compile() {
		if [ -z "$gcc" ]; then
			"$here/cc.sh" "$arch" -flto $small "$@"
			return
		fi
		x86_64-linux-gnu-gcc-12 $gcc $small -malign-data=abi -nostdinc \
			-isystem "$cache/packages/$arch/usr/include/$arch-linux-musl" \
			-isystem "$(x86_64-linux-gnu-gcc-12 -print-file-name=include)" "$@"
	}

	"$here/cc.sh" "$arch" --version >/dev/null # fetches the headers
	# Compression is much of the recorder's time, so zlib isn't squeezed as hard as the rest.
	compile_zlib "$work" compile -Os
	compile -std=c11 -Wall -Wextra -Oz ${gcc:+-fwhole-program} -I"$zlib" -c -o "$work/prof.o" \
		prof.c "$@"
	"$here/cc.sh" "$arch" -Oz -flto $small -o "$file" "$work"/*.o $libraries ${LDFLAGS--s} \
		-Wl,--gc-sections,--icf=safe,-O2,--no-rosegment,-z,norelro \
		-Wl,--build-id=sha1,--no-eh-frame-hdr,-T,"$here/tight.ld"
}
