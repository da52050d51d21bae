/* The cursor, the line reader and the source. */
#include "../../src/base/cursor.h"
#include "../../src/base/lines.h"
#include "../../src/base/source.h"
#include "../../src/base/vec.h"
#include "check.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define OVER(literal) cursor_over(literal, sizeof(literal) - 1, false)

static void a_cursor_reads_both_byte_orders(void)
{
	static const uint8_t data[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	struct cursor little = cursor_over(data, sizeof(data), false);
	struct cursor big = cursor_over(data, sizeof(data), true);

	CHECK_EQUAL(cursor_u8(&little), 1);
	CHECK_EQUAL(cursor_u16(&little), 0x0302);
	CHECK_EQUAL(cursor_u32(&little), 0x07060504);
	CHECK_EQUAL(cursor_u64(&little), 0x0f0e0d0c0b0a0908);
	CHECK(!little.failed && !little.left);
	CHECK_EQUAL(cursor_u16(&big), 0x0102);
	CHECK_EQUAL(cursor_word(&big, false), 0x03040506);
	CHECK_EQUAL(cursor_word(&big, true), 0x0708090a0b0c0d0e);
}

static void after_a_read_past_the_end_every_read_fails(void)
{
	struct cursor cursor = OVER("abc");

	CHECK_EQUAL(cursor_u32(&cursor), 0);
	CHECK(cursor.failed);
	CHECK_EQUAL(cursor_u8(&cursor), 0);
	CHECK(!cursor_bytes(&cursor, 0));
	CHECK(cursor_part(&cursor, 0).failed);
}

static void varints_come_back_as_they_were_written(void)
{
	struct bytes bytes = { 0 };

	for (int bit = 0; bit < 64; bit++) {
		bytes_add_varint(&bytes, UINT64_C(1) << bit);
		bytes_add_varint(&bytes, UINT64_MAX >> bit);
	}
	struct cursor cursor = cursor_over(bytes.at, bytes.count, false);

	for (int bit = 0; bit < 64; bit++) {
		CHECK_EQUAL(cursor_varint(&cursor), UINT64_C(1) << bit);
		CHECK_EQUAL(cursor_varint(&cursor), UINT64_MAX >> bit);
	}
	CHECK(!cursor.failed && !cursor.left);
	vec_free(&bytes);
}

static void varints_are_leb128(void)
{
	struct cursor cursor = OVER("\xb9\x64"
				    "\x7e\xff\x00\x80\x7f"
				    "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f");

	CHECK_EQUAL(cursor_varint(&cursor), 12857);
	CHECK_EQUAL(cursor_signed_varint(&cursor), -2);
	CHECK_EQUAL(cursor_signed_varint(&cursor), 127);
	CHECK_EQUAL(cursor_signed_varint(&cursor), -128);
	CHECK_EQUAL(cursor_signed_varint(&cursor), INT64_MIN);
}

static void a_cut_or_endless_varint_fails(void)
{
	struct cursor cut = OVER("\xff");
	struct cursor endless = OVER("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");

	CHECK(cursor_varint(&cut) == 0 && cut.failed);
	CHECK(cursor_varint(&endless) == 0 && endless.failed);
}

static void a_text_needs_its_nul(void)
{
	struct cursor cursor = OVER("one\0\0cut");

	CHECK_TEXT(cursor_text(&cursor), "one");
	CHECK_TEXT(cursor_text(&cursor), "");
	CHECK(!cursor.failed);
	CHECK_TEXT(cursor_text(&cursor), "");
	CHECK(cursor.failed);
}

static void a_part_ends_at_its_size_and_fails_alone(void)
{
	struct cursor whole = OVER("abcd"), part = cursor_part(&whole, 2);

	CHECK(cursor_u32(&part) == 0 && part.failed);
	CHECK_EQUAL(cursor_u8(&whole), 'c');
	part = cursor_part(&whole, (UINT64_C(1) << 32) + 1);
	CHECK(part.failed && !part.left && whole.failed);
}

/* Opens `lines` on an empty file, and returns a descriptor that appends to it. */
static int open_growing(struct lines *lines)
{
	int fd = memfd_create("lines", 0);
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	CHECK(lines_open(lines, path));
	return fd;
}

static void lines_of_any_length_that_fits_come_whole(void)
{
	struct lines lines;
	int fd = open_growing(&lines), longest = sizeof(lines.buffer) - 1;

	for (int size = longest; size > 0; size -= 97)
		dprintf(fd, "%0*d\n\n", size, 7);
	for (int size = longest; size > 0; size -= 97) {
		const char *line = lines_next(&lines);

		REQUIRE(line);
		CHECK_EQUAL(strspn(line, "0"), size - 1);
		CHECK_TEXT(line + strspn(line, "0"), "7");
		CHECK_TEXT(lines_next(&lines), "");
	}
	CHECK_TEXT(lines_next(&lines), NULL);
	lines_close(&lines);
	close(fd);
}

static void a_line_that_is_too_long_is_skipped_whole(void)
{
	struct lines lines;
	int fd = open_growing(&lines), room = sizeof(lines.buffer);

	dprintf(fd, "before\n%0*d\nbetween\n%0*d\nafter\n", room, 1, 3 * room + 5, 2);
	CHECK_TEXT(lines_next(&lines), "before");
	CHECK_TEXT(lines_next(&lines), "between");
	CHECK_TEXT(lines_next(&lines), "after");
	lines_close(&lines);
	close(fd);
}

static void an_unended_line_waits_for_its_end(void)
{
	struct lines lines;
	int fd = open_growing(&lines);

	dprintf(fd, "half");
	CHECK_TEXT(lines_next(&lines), NULL);
	dprintf(fd, " and half\n");
	CHECK_TEXT(lines_next(&lines), "half and half");
	lines_close(&lines);
	close(fd);
}

static void an_unreadable_file_has_no_lines_and_says_why(void)
{
	struct lines lines;

	CHECK(!lines_open(&lines, "/proc/self/nonesuch"));
	CHECK_TEXT(lines_next(&lines), NULL);
	CHECK_EQUAL(lines.error, ENOENT);
	CHECK(lines_open(&lines, "/"));
	CHECK_TEXT(lines_next(&lines), NULL);
	CHECK_EQUAL(lines.error, EISDIR);
	lines_close(&lines);
}

static void sources_that_share_a_cache_give_their_own_bytes(void)
{
	static struct source_cache cache;
	static uint8_t data[2][300001], seen[5000];
	struct source sources[2];

	for (size_t i = 0; i < 2; i++) {
		for (size_t at = 0; at < sizeof(data[i]); at++)
			data[i][at] = (uint8_t)(at % 251 + i);
		sources[i] = (struct source){ .fd = memfd_create("source", 0),
					      .size = sizeof(data[i]),
					      .cache = &cache,
					      .serial = i + 1 };
		CHECK_EQUAL(write(sources[i].fd, data[i], sizeof(data[i])), sizeof(data[i]));
	}
	for (size_t step = 0; step < 4000; step++) {
		size_t i = step % 2, at = step / 2 * 7919 % 302000, size = step * 31 % 5000 + 1;
		bool fits = at + size <= sizeof(data[i]);

		REQUIRE(source_read(&sources[i], at, seen, size) == fits);
		REQUIRE(!fits || memcmp(seen, data[i] + at, size) == 0);
	}
	CHECK(!source_read(&sources[0], UINT64_MAX, seen, 2));
	CHECK(ftruncate(sources[0].fd, 10) == 0);
	sources[0].serial = 3;
	CHECK(!source_read(&sources[0], 8, seen, 4));
	close(sources[0].fd);
	close(sources[1].fd);
}

int main(void)
{
	RUN(a_cursor_reads_both_byte_orders);
	RUN(after_a_read_past_the_end_every_read_fails);
	RUN(varints_come_back_as_they_were_written);
	RUN(varints_are_leb128);
	RUN(a_cut_or_endless_varint_fails);
	RUN(a_text_needs_its_nul);
	RUN(a_part_ends_at_its_size_and_fails_alone);
	RUN(lines_of_any_length_that_fits_come_whole);
	RUN(a_line_that_is_too_long_is_skipped_whole);
	RUN(an_unended_line_waits_for_its_end);
	RUN(an_unreadable_file_has_no_lines_and_says_why);
	RUN(sources_that_share_a_cache_give_their_own_bytes);
	return check_status();
}
