/* The formatter against the C library's, which these programs still have. */
#include <float.h>
#include <limits.h>
#include <math.h>

#include "check.h"
#include "src/base/print.h"

static int ours(char *text, size_t room, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int size = format_into_text(text, room, format, args);

	va_end(args);
	return size;
}

static int ours_to_file(FILE *file, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int size = format_into_file(file, format, args);

	va_end(args);
	return size;
}

static bool same(const char *format, ...)
{
	char seen[2000], expected[2000];
	va_list args, again;

	va_start(args, format);
	va_copy(again, args);
	int size = format_into_text(seen, sizeof(seen), format, args);
	int expected_size = vsnprintf(expected, sizeof(expected), format, again);

	va_end(again);
	va_end(args);
	return check_text(seen, expected, format, __FILE__, __LINE__) &&
	       CHECK_EQUAL(size, expected_size);
}

static uint64_t random_bits(void)
{
	static uint64_t state = 88172645463325252;

	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

/* The nth of all the mixes of flags, width and precision; NULL after the last. */
static const char *layout(unsigned n, const char *conversion)
{
	static const char *const widths[] = { "", "1", "7", "25" };
	static const char *const precisions[] = { "", ".", ".0", ".1", ".3", ".22" };
	static char format[32];

	if (n / 64 >= COUNT_OF(precisions))
		return NULL;
	snprintf(format, sizeof(format), "<%%%s%s%s%s%s%s%s>", n & 1 ? "-" : "", n & 2 ? "0" : "",
		 n & 4 ? "+" : "", n & 8 ? "#" : "", widths[n / 16 % 4], precisions[n / 64],
		 conversion);
	return format;
}

static void integers_match_in_every_layout_and_size(void)
{
	static const long long values[] = {
		0, 1, -1, 8, 4095, INT_MAX, INT_MIN, UINT_MAX, 1LL << 32, LLONG_MAX, LLONG_MIN,
	};

	for (const char *letter = "duxo"; *letter; letter++)
		for (unsigned n = 0; layout(n, ""); n++)
			for (size_t i = 0; i < COUNT_OF(values); i++) {
				char longest[] = { 'l', 'l', *letter, 0 };
				char sized[] = { 'z', *letter, 0 };

				REQUIRE(same(layout(n, longest), values[i]));
				REQUIRE(same(layout(n, longest + 1), (long)values[i]));
				REQUIRE(same(layout(n, longest + 2), (int)values[i]));
				REQUIRE(same(layout(n, sized), (size_t)values[i]));
			}
}

static void fractions_match_in_every_layout(void)
{
	static const double values[] = {
		0,	-0.0,	0.5,	 1.5,	  2.5,		0.25,	  0.35,	     0.0625, 9.5,
		99.95,	-0.001, 999.999, 1e15,	  0x1p52,	0x1p53,	  1e22,	     1e23,   1. / 3,
		1e-300, -1e300, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, INFINITY, -INFINITY, NAN,
	};

	for (size_t i = 0; i < COUNT_OF(values); i++) {
		for (unsigned n = 0; layout(n, ""); n++)
			REQUIRE(same(layout(n, "f"), values[i]));
		REQUIRE(same("%.1200f", values[i]));
	}
}

static void random_fractions_round_alike(void)
{
	for (int i = 0; i < 20000; i++) {
		uint64_t bits = random_bits();
		double any;

		memcpy(&any, &bits, sizeof(any));
		REQUIRE(same("%.*f", i % 400, any));
		REQUIRE(same("%.*f %.*f", i % 4, i / 1000.0, i % 5, i / 32.0));
	}
}

static void texts_and_stars_match(void)
{
	const char unended[] = { 'a', 'b' };

	same("");
	same("100%% %c%3c%-3c|", 'a', 0xff, 'c');
	same("%s|%8s|%-8s|%.2s|%8.0s|%2s", "", "\xff%d", "left", unended, "none", "longer");
	same("%*s|%*s|%-*s|%.*s|%.*s", 5, "a", -5, "b", -5, "c", 1, "de", -1, "fg");
	same("%0*d|%0*d|%.*d|%*.*f", 5, -3, -5, 3, -1, 0, 9, 2, 2.675);
	same("%d %" PRIu64 " %f %" PRIx64 " %s", 1, UINT64_MAX, 2.0, UINT64_C(1) << 40, "end");
}

static void a_text_is_cut_to_its_room_and_its_whole_size_returned(void)
{
	for (size_t room = 0; room < 16; room++) {
		char seen[16] = "***************", expected[16] = "***************";

		CHECK_EQUAL(ours(seen, room, "ab%5d%s", 42, "tail"), 11);
		snprintf(expected, room, "ab%5d%s", 42, "tail");
		CHECK(memcmp(seen, expected, sizeof(seen)) == 0);
	}
	CHECK_EQUAL(ours(NULL, 0, "%1000d", 1), 1000);
}

static void an_unknown_conversion_shows_and_fails(void)
{
	char text[16];

	CHECK_EQUAL(ours(text, sizeof(text), "a%g%s", 1.0, "b"), -1);
	CHECK_TEXT(text, "a%!");
	CHECK_EQUAL(ours(text, sizeof(text), "a%"), -1);
}

static void a_file_gets_more_than_a_buffer_or_fails(void)
{
	static char seen[4000], expected[4000];
	FILE *file = fmemopen(seen, sizeof(seen), "w"), *full = fopen("/dev/full", "w");

	REQUIRE(file && full);
	CHECK_EQUAL(ours_to_file(file, "%1500d|%-1500s|", 7, "x"), 3002);
	fclose(file);
	snprintf(expected, sizeof(expected), "%1500d|%-1500s|", 7, "x");
	CHECK_TEXT(seen, expected);
	setvbuf(full, NULL, _IONBF, 0);
	CHECK_EQUAL(ours_to_file(full, "%d", 1), -1);
	CHECK(ferror(full));
	fclose(full);
}

int main(void)
{
	RUN(integers_match_in_every_layout_and_size);
	RUN(fractions_match_in_every_layout);
	RUN(random_fractions_round_alike);
	RUN(texts_and_stars_match);
	RUN(a_text_is_cut_to_its_room_and_its_whole_size_returned);
	RUN(an_unknown_conversion_shows_and_fails);
	RUN(a_file_gets_more_than_a_buffer_or_fails);
	return check_status();
}
