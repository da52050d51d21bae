/*
 * prof as `make` and the releases build it for static musl: with short stand-ins for those parts
 * of its libraries that are large and of which it uses little. The linker then leaves theirs out.
 */
#include "../prof.c"

#include <limits.h>
#include <sys/resource.h>
#include <sys/syscall.h>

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
