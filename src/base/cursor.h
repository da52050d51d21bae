/*
 * The one reader of binary formats. A read past the end gives zero and sets `failed`, and so does
 * every read after it: parse on, and check once.
 */
#ifndef PROF_CURSOR_H
#define PROF_CURSOR_H

#include "base.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct cursor {
	const uint8_t *at;
	size_t left;
	bool big_endian;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size, bool big_endian)
{
	return (struct cursor){ .at = data, .left = size, .big_endian = big_endian };
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->left = 0;
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (cursor->failed || size > cursor->left) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size) {
		cursor->at += size;
		cursor->left -= (size_t)size;
	}
	return bytes;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	const uint8_t *byte = cursor_bytes(cursor, 1);

	return byte ? *byte : 0;
}

uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
/* 64 bits if `wide`, else 32. */
uint64_t cursor_word(struct cursor *cursor, bool wide);
/* LEB128. */
uint64_t cursor_varint(struct cursor *cursor);
int64_t cursor_signed_varint(struct cursor *cursor);
/* Up to and over a NUL; "" on failure. */
const char *cursor_text(struct cursor *cursor);
/* A cursor over the next `size` bytes, which this one steps over. */
struct cursor cursor_part(struct cursor *cursor, uint64_t size);

#endif
