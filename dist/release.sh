#!/bin/sh
# Usage: release.sh ARCH FILE [FLAG..] (from the top of the checkout)
# Builds the release binary for ARCH. With LDFLAGS set and empty, it keeps its symbols.
set -eu
here=$(dirname "$(readlink -f "$0")")
. "$here/common.sh"
. "$here/libraries.sh"

arch=$1 file=$2
shift 2
"$here/cc.sh" "$arch" --version >/dev/null # fetches the headers

# Where gcc is named, its code is 7 to 15% smaller than clang's.
gcc='' tuning='' squeeze='' linking='' helpers='' port=$arch port_tuning=''
headers=$cache/packages/$arch/usr/include/$arch-linux-musl
case $arch in
x86_64 | i386)
	gcc='x86_64-linux-gnu-gcc-12 -malign-data=abi' squeeze="@$here/x86.flags"
	[ "$arch" = x86_64 ] || gcc="$gcc -m32 -march=i686 -mpreferred-stack-boundary=2"
	;;
mips | mipsel)
	# Not installed, since Debian's cross compilers and gcc-multilib exclude each other.
	cross=$cache/packages/gcc-mips
	"$here/fetch.sh" "$cross" bookworm "$(dpkg --print-architecture)" \
		cpp-12-mipsel-linux-gnu gcc-12-mipsel-linux-gnu binutils-mipsel-linux-gnu
	gcc="env LD_LIBRARY_PATH=$cross/usr/lib/$(gcc-12 -dumpmachine)
		$cross/usr/bin/mipsel-linux-gnu-gcc-12 -march=mips32 -msoft-float -mno-shared -mplt
		-mno-check-zero-division"
	[ "$arch" = mipsel ] || gcc="$gcc -EB"
	headers=$(dirname "$("$here/cc.sh" "$arch" -print-file-name=libc.a)")/../include
	# What gcc calls, and clang does in place.
	helpers='bswapsi2 bswapdi2 cmpdi2 ucmpdi2 ctzdi2 ffsdi2 popcountsi2 popcountdi2' port=mips
	squeeze='-fno-tree-dominator-opts -fno-thread-jumps -fno-move-loop-invariants
		-fno-tree-loop-optimize -fno-tree-sra -fno-caller-saves -fno-shrink-wrap
		-fno-optimize-sibling-calls -fno-jump-tables -fno-partial-inlining
		-fno-guess-branch-probability'
	fetch_builtins
	;;
aarch64)
	# One instruction reaches any address within a megabyte, and functions share their prologues.
	tuning=-mcmodel=tiny
	linking=-Wl,-mllvm,-machine-outliner-reruns=2,-mllvm,-homogeneous-prolog-epilog
	;;
armv7) tuning='-mthumb -mimplicit-it=always' port=arm ;;
# As ARM code it would be too large. Its atomics are calls of the kernel's helpers. musl's
# assembly doesn't suit this Thumb.
armv5) tuning='-mthumb -Wno-atomic-alignment' port=arm port_tuning=-marm ;;
# Its libc.a is of a later musl than the source.
riscv64) port= ;;
esac
small="$tuning -fno-pic -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
	-fmerge-all-constants -ffunction-sections -fdata-sections"

fetch_source zlib
fetch_source musl
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/parts"

# shellcheck disable=SC2086 # the lists are meant to be split into words
{
	compile() {
		if [ -n "$gcc" ]; then
			$gcc $small -nostdinc -isystem "$headers" \
				-isystem "$(gcc-12 -print-file-name=include)" "$@"
		else
			"$here/cc.sh" "$arch" -flto $small "$@"
		fi
	}

	# Compression is much of the recorder's time, so zlib isn't squeezed as hard as the rest.
	compile_small_zlib "$work" compile -Os
	rm -f "$work/adler32.o" # stand_ins.c has its own
	# Link-time optimisation breaks musl's malloc.
	[ -z "$port" ] || compile_small_musl "$work/parts" "$port" compile -Oz -fno-lto $port_tuning
	for part in $helpers; do
		compile -Os -c -o "$work/parts/$part.o" "$builtins/$part.c"
	done
	find "$work/parts" -name '*.o' | LC_ALL=C sort | xargs "llvm-ar-$llvm" rc "$work/parts.a"
	compile -std=c11 -Wall -Wextra -Oz ${gcc:+-fwhole-program} $squeeze -I"$zlib" -c \
		-o "$work/prof.o" "$here/small.c" "$@"
	"$here/cc.sh" "$arch" -Oz -flto $small -o "$file" "$work"/*.o "$work/parts.a" ${LDFLAGS--s} \
		$linking -Wl,--gc-sections,--icf=safe,-O2,--no-rosegment,-z,norelro \
		-Wl,--build-id=sha1,--no-eh-frame-hdr,-T,"$here/tight.ld"
}
