#!/bin/sh
# Usage: cc.sh ARCH ARGS..
set -eu
arch=$1
shift
here=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/prof
suite=bookworm gcc=12
case $arch in
x86_64) debian=amd64 flags='--target=x86_64-linux-musl' ;;
i386) debian=i386 flags='--target=i386-linux-musl -march=i686' ;;
aarch64) debian=arm64 flags='--target=aarch64-linux-musl' ;;
armv7) debian=armhf flags='--target=armv7a-linux-musleabihf -mfpu=vfpv3-d16' ;;
armv5) debian=armel flags='--target=armv5te-linux-musleabi -mfloat-abi=soft' ;;
mipsel) debian=mipsel flags='--target=mipsel-linux-musl' ;;
riscv64) debian=riscv64 suite=trixie gcc=14 flags='--target=riscv64-linux-musl -mno-relax' ;;
*) echo "cc.sh: no toolchain for $arch yet" >&2 && exit 2 ;;
esac
root=$cache/packages/$arch
"$here/fetch.sh" "$root" $suite $debian musl-dev linux-libc-dev libgcc-$gcc-dev zlib1g-dev
lib=$(echo "$root"/usr/lib/*-linux-musl*)
gnu=$(basename "$root"/usr/lib/gcc/*)
set -- $flags -Qunused-arguments -nostdlibinc -isystem "$root/usr/include/${lib##*/}" \
	-idirafter "$root/usr/include/$gnu" -idirafter "$root/usr/include" "$@"
for argument; do
	case $argument in -c | -S | -E) exec clang "$@" ;; esac
done
exec clang -fuse-ld=lld -static --sysroot="$root" -B"$lib" -L"$lib" -B"$root/usr/lib/gcc/$gnu/$gcc" -L"$root/usr/lib/gcc/$gnu/$gcc" -L"$root/usr/lib/$gnu" "$@"
