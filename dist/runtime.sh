#!/bin/sh
# Usage: runtime.sh ARCH COMPILER
# Builds musl, zlib and the compiler's arithmetic from source and for size, once, and prints the
# folder that holds their include and lib. This takes a minute, so it is only for targets where
# Debian's libraries won't do.
set -eu
here=$(dirname "$(readlink -f "$0")")
. "$here/common.sh"

arch=$1 compiler="$2 -fno-pic"
runtime=$cache/runtime/$arch-1 # count up when the recipe changes

# What C needs on a 32-bit machine without an FPU.
arithmetic='adddf3 addsf3 subdf3 subsf3 muldf3 mulsf3 divdf3 divsf3 negdf2 negsf2 comparedf2
	comparesf2 extendsfdf2 truncdfsf2 fixdfdi fixdfsi fixsfdi fixsfsi fixunsdfdi fixunsdfsi
	fixunssfdi fixunssfsi floatdidf floatdisf floatsidf floatsisf floatundidf floatundisf
	floatunsidf floatunsisf fp_mode muldc3 mulsc3 divdi3 moddi3 udivdi3 umoddi3 udivmoddi4
	ashldi3 ashrdi3 lshrdi3 mulodi4'

# shellcheck disable=SC2086 # the lists are meant to be split into words
build() {
	fetch_source musl
	fetch_source zlib
	fetch_builtins
	echo "Building musl for $arch into $runtime" >&2
	work=$(mktemp -d "$runtime.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	unset MAKEFLAGS MFLAGS CPPFLAGS LDFLAGS DESTDIR
	"$musl/configure" --target="$arch-linux-musl" --prefix="$work/done" --disable-shared \
		--disable-wrapper CC="$compiler" CFLAGS='-Oz -w' AR="llvm-ar-$llvm" RANLIB=true >/dev/null
	# With tables, for the programs that the tests unwind. A release drops them.
	make -s -j "$(nproc)" CPPFLAGS= CFLAGS='-Oz -w -fasynchronous-unwind-tables' install >/dev/null

	compiler="$compiler -Os -nostdlibinc -isystem $work/done/include"
	mkdir z gcc
	compile_zlib z $compiler
	"llvm-ar-$llvm" rc done/lib/libz.a z/*.o
	for part in $arithmetic; do
		$compiler -ffunction-sections -c -o "gcc/$part.o" "$builtins/$part.c"
	done
	"llvm-ar-$llvm" rc done/lib/libgcc.a gcc/*.o
	# The compiler links these, and musl needs nothing of them.
	"llvm-ar-$llvm" rc done/lib/libgcc_eh.a
	$compiler -c -x c -o done/lib/crtbeginT.o /dev/null
	cp done/lib/crtbeginT.o done/lib/crtend.o
	mv "$work/done" "$runtime"
}

if [ ! -d "$runtime" ]; then
	mkdir -p "$cache/runtime"
	exec 9>"$runtime.lock"
	flock 9
	[ -d "$runtime" ] || build >&2
fi
echo "$runtime"
