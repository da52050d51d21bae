/*
 * Short stand-ins for those parts of musl and zlib that are large and of which prof uses little.
 * The linker then leaves theirs out.
 */
#include "../src/base/print.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

/* The libraries call these too, which -fwhole-program can't know. */
#if __has_attribute(externally_visible)
#define STAND_IN __attribute__((externally_visible))
#else
#define STAND_IN
#endif

STAND_IN int vsnprintf(char *restrict text, size_t room, const char *restrict format, va_list args)
{
	return format_into_text(text, room, format, args);
}

STAND_IN int vfprintf(FILE *restrict file, const char *restrict format, va_list args)
{
	return format_into_file(file, format, args);
}

/* What prof looks for is a few bytes long. */
STAND_IN char *strstr(const char *text, const char *part)
{
	size_t size = strlen(part);

	while (size && (text = strchr(text, *part)) && strncmp(text, part, size) != 0)
		text++;
	return (char *)text;
}

static void swap_items(char *one, char *other, size_t size)
{
	typedef uint32_t __attribute__((may_alias, aligned(1))) word;

	for (; size >= sizeof(word); size -= sizeof(word)) {
		word held = *(word *)(one + size - sizeof(word));

		*(word *)(one + size - sizeof(word)) = *(word *)(other + size - sizeof(word));
		*(word *)(other + size - sizeof(word)) = held;
	}
	while (size--) {
		char held = one[size];

		one[size] = other[size];
		other[size] = held;
	}
}

/* Shell's sort, with Gonnet's gaps. Like musl's smoothsort, it needs no memory. */
STAND_IN void qsort(void *items, size_t count, size_t size,
		    int (*compare)(const void *, const void *))
{
	char *first = items, *end = first + count * size;

	for (size_t gap = count; gap > 1;) {
		gap = gap < 5 ? 1 : (5 * gap - 1) / 11;
		size_t stride = gap * size;

		for (char *next = first + stride; next < end; next += size)
			for (char *at = next; at >= first + stride && compare(at - stride, at) > 0;
			     at -= stride)
				swap_items(at - stride, at, size);
	}
}

/* Only compressed debug sections have this checksum. The sums can't overflow within a run. */
STAND_IN uLong adler32(uLong before, const Bytef *at, uInt size)
{
	uint32_t sum = before & 0xffff, sum_of_sums = (uint32_t)before >> 16;

	if (!at)
		return 1;
	while (size) {
		uInt run = LESSER(size, 4096);

		for (size -= run; run--; sum_of_sums += sum)
			sum += *at++;
		sum %= 65521;
		sum_of_sums %= 65521;
	}
	return sum_of_sums << 16 | sum;
}

/* Mutexes and conditions of the default kind, without timeouts: a futex in the first word. */
enum {
	FUTEX_PRIVATE_WAIT = 128,
	FUTEX_PRIVATE_WAKE
};
enum {
	MUTEX_FREE,
	MUTEX_HELD,
	MUTEX_WANTED
};

static void futex(void *word, long operation, long value)
{
	int saved = errno;

	syscall(SYS_futex, word, operation, value, NULL);
	errno = saved;
}

STAND_IN int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	/* Who finds it taken may have wiped another's mark, and so marks it until it is its own. */
	for (int mark = MUTEX_HELD; __atomic_exchange_n((int *)mutex, mark, __ATOMIC_ACQUIRE);
	     mark = MUTEX_WANTED)
		futex(mutex, FUTEX_PRIVATE_WAIT, MUTEX_WANTED);
	return 0;
}

STAND_IN int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	if (__atomic_exchange_n((int *)mutex, MUTEX_FREE, __ATOMIC_RELEASE) == MUTEX_WANTED)
		futex(mutex, FUTEX_PRIVATE_WAKE, 1);
	return 0;
}

STAND_IN int pthread_cond_wait(pthread_cond_t *restrict condition, pthread_mutex_t *restrict mutex)
{
	int signals = __atomic_load_n((int *)condition, __ATOMIC_RELAXED);

	pthread_mutex_unlock(mutex);
	futex(condition, FUTEX_PRIVATE_WAIT, signals);
	return pthread_mutex_lock(mutex);
}

STAND_IN int pthread_cond_signal(pthread_cond_t *condition)
{
	__atomic_add_fetch((int *)condition, 1, __ATOMIC_RELAXED);
	futex(condition, FUTEX_PRIVATE_WAKE, 1);
	return 0;
}

#ifndef __GLIBC__ /* whose headers the linters read */
/* musl's can also set the limit thread by thread, as only Linux before 2.6.10 needs. */
STAND_IN int setrlimit(int resource, const struct rlimit *limit)
{
	unsigned long narrow[] = { (unsigned long)LESSER(limit->rlim_cur, ULONG_MAX),
				   (unsigned long)LESSER(limit->rlim_max, ULONG_MAX) };
	long result = syscall(SYS_prlimit64, 0L, (long)resource, limit, NULL);

	return (int)(result && errno == ENOSYS ? syscall(SYS_setrlimit, (long)resource, narrow)
					       : result);
}

/* musl's also converts the requests that hold a time, and prof makes none. */
STAND_IN int ioctl(int fd, int request, ...)
{
	va_list args;

	va_start(args, request);
	void *argument = va_arg(args, void *);

	va_end(args);
	return (int)syscall(SYS_ioctl, (long)fd, (long)request, argument);
}

/* With these, musl keeps threads from starting while dlopen() runs. prof loads nothing. */
STAND_IN void __inhibit_ptc(void)
{
}

STAND_IN void __acquire_ptc(void)
{
}

STAND_IN void __release_ptc(void)
{
}
#endif

#ifdef SYSTEM_ZLIB
/* A distribution's zlib stores its CRC tables. These are worked out, for eight bytes at a time. */
static uint32_t crc_tables[8][256];

__attribute__((constructor)) static void make_crc_tables(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (unsigned bit = 0; bit < 64; bit++) {
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
			crc_tables[bit / 8][byte] = crc;
		}
	}
}

STAND_IN uLong crc32(uLong before, const Bytef *at, uInt size)
{
	uint32_t crc = ~(uint32_t)before;

	if (!at)
		return 0;
	for (; size >= 8; size -= 8) {
		uint32_t rest = crc;

		crc = 0;
#pragma GCC unroll 8
		for (int table = 7; table >= 0; table--, rest >>= 8)
			crc ^= crc_tables[table][(uint8_t)rest ^ *at++];
	}
	while (size--)
		crc = crc >> 8 ^ crc_tables[0][(uint8_t)crc ^ *at++];
	return ~crc;
}
#endif
