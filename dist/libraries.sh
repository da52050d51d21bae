# How zlib and the larger parts of musl are built for size. Read after common.sh.
# shellcheck shell=sh disable=SC2154

# Usage: compile_small_zlib DIR COMPILER..
# What it writes and what it accepts stay the same. What is cut out fails to link, or to start.
compile_small_zlib() (
	mkdir -p "$1/zlib"
	cp "$zlib"/*.[ch] "$1/zlib"
	cd "$1/zlib" || exit
	# One way to compress, that of levels 4 to 9; no names or comments in gzip headers.
	sed -i -e 's/s->level == 0 ? deflate_stored/0 ? deflate_stored/' \
		-e 's/s->strategy == Z_\(HUFFMAN_ONLY\|RLE\) ?/0 ?/' \
		-e 's/level < 0 || level > 9/level < 4 || level > 9/' \
		-e 's/ deflate_\(stored\|fast\)}/ deflate_slow}/' \
		-e 's/s->gzhead == Z_NULL/1/' \
		-e 's/if (s->status == \(EXTRA\|NAME\|COMMENT\|HCRC\)_STATE) {/if (0) {/' \
		-e 's/state->head != Z_NULL/0/' \
		-e 's/ZEXPORT \(deflateSetHeader\|inflateGetHeader\|deflateParams\)/&_cut/' \
		deflate.c inflate.c
	# The fixed codes are worked out on first use, and bits are put out by a function.
	sed -i -e 's/defined(GEN_TREES_H) || !defined(STDC)/1/' \
		-e '/^local void tr_static_init()/i\
local void put_bits(deflate_state *s, int bits, int count) send_bits(s, bits, count)\
#undef send_bits\
#define send_bits put_bits' trees.c deflate.h
	shift
	zlib=. compile_zlib . "$@" -DBUILDFIXED
	mv ./*.o ..
)

# What prof has of musl, but for the short or the hot: memcpy and its kin stay as they are.
# Of its two allocators, the older is the smaller, and maps and unmaps far less often.
musl_parts='dirent/fdopendir dirent/readdir env/__init_tls env/__libc_start_main
	env/getenv fcntl/fcntl fcntl/open fcntl/openat internal/intscan internal/procfdname
	internal/shgetc internal/vdso malloc/calloc malloc/oldmalloc/malloc
	malloc/oldmalloc/malloc_usable_size misc/getrlimit mman/mmap
	mman/mremap network/socketpair process/_Fork process/execvp process/fork linux/ppoll
	signal/sigaction stat/fstatat stdio/__fdopen stdio/__fmodeflags stdio/__lockfile
	stdio/__overflow stdio/__stdio_exit stdio/__stdio_read stdio/__stdio_write stdio/fclose
	stdio/fflush stdio/fopen stdio/fputc stdio/freopen stdio/fwrite stdio/putchar stdio/puts
	stdlib/strtol string/strcasecmp string/strncasecmp thread/__lock thread/__timedwait
	thread/__wait thread/pthread_create thread/pthread_join thread/pthread_setschedparam
	thread/vmlock time/__secs_to_tm time/clock_gettime time/clock_nanosleep unistd/dup3'

# Usage: compile_small_musl DIR ARCH COMPILER..
# ARCH is musl's name for it. The rest of musl must come from a libc.a of the same version.
compile_small_musl() (
	cd "$1" || exit
	port=$2
	shift 2
	for part in $musl_parts; do
		[ ! -e "$musl/src/${part%/*}/$port/${part##*/}.c" ] || continue
		"$@" -std=c99 -ffreestanding -fno-strict-aliasing -fno-stack-protector -w \
			-ffunction-sections -fdata-sections -D_XOPEN_SOURCE=700 -I"$musl/arch/$port" \
			-I"$musl/arch/generic" -I"$musl/src/include" -I"$musl/src/internal" \
			-I"$musl/include" -c "$musl/src/$part.c" || exit
	done
)
