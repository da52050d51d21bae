#include "print.h"

#include <limits.h>

/* The digits that a double can have before its point, with one for a carry, and after it. */
#define FORMAT_WHOLE 310
#define FORMAT_FRACTION 1074
/* So many doublings or halvings of a digit, with its carry, fit 32 bits. */
#define FORMAT_SHIFT 28

struct format_sink {
	char *at;
	size_t used, room, total;
	FILE *file; /* takes a full buffer; without one, the rest is only counted */
	bool failed;
};

struct format_field {
	bool left, zeros, plus, alternate;
	int width, precision; /* which is negative if there is none */
	const char *prefix, *body;
	size_t size, zeros_before, zeros_after;
	char digits[FORMAT_WHOLE + FORMAT_FRACTION + 2];
};

static void format_flush(struct format_sink *sink)
{
	sink->failed |= fwrite(sink->at, 1, sink->used, sink->file) != sink->used;
	sink->used = 0;
}

/* With a step of 0, repeats one character. */
static void format_put(struct format_sink *sink, const char *text, size_t size, size_t step)
{
	for (sink->total += size; size; size--, text += step) {
		if (sink->used == sink->room) {
			if (!sink->file)
				return;
			format_flush(sink);
		}
		sink->at[sink->used++] = *text;
	}
}

static void format_put_field(struct format_sink *sink, const struct format_field *field)
{
	size_t prefix_size = strlen(field->prefix);
	size_t size = prefix_size + field->zeros_before + field->size + field->zeros_after;
	size_t gap = GREATER((size_t)field->width, size) - size;
	size_t after = field->left ? gap : 0, zeros = field->zeros ? gap - after : 0;

	format_put(sink, " ", gap - after - zeros, 0);
	format_put(sink, field->prefix, prefix_size, 1);
	format_put(sink, "0", zeros + field->zeros_before, 0);
	format_put(sink, field->body, field->size, 1);
	format_put(sink, "0", field->zeros_after, 0);
	format_put(sink, " ", after, 0);
}

/* Writes backwards from `end`, and nothing for 0. Returns the first digit. */
static char *format_digits(char *end, uint64_t value, unsigned base)
{
	while (value) {
		/* Small machines divide 64 bits slowly. */
		uint64_t rest = value > SIZE_MAX ? value / base : (size_t)value / base;

		*--end = "0123456789abcdef"[value - rest * base];
		value = rest;
	}
	return end;
}

static void format_integer(struct format_field *field, uint64_t value, unsigned base)
{
	char *end = field->digits + FORMAT_WHOLE;
	size_t least = field->precision < 0 ? 1 : (size_t)field->precision;

	field->body = format_digits(end, value, base);
	field->size = (size_t)(end - field->body);
	field->zeros &= field->precision < 0;
	field->zeros_before = GREATER(least, field->size) - field->size;
	if (field->alternate && base == 16 && value)
		field->prefix = "0x";
	if (field->alternate && base == 8 && !field->zeros_before)
		field->zeros_before = 1;
}

/* Multiplies the digits before `end` by 2 to the `shift` and adds `carry`. Returns their start. */
static char *format_double_up(char *start, char *end, int shift, uint32_t carry)
{
	while (end > start || carry) {
		if (--end >= start)
			carry += (uint32_t)(*end - '0') << shift;
		*end = (char)('0' + carry % 10);
		carry /= 10;
	}
	return end;
}

/* Divides the digits from `start` by 2 to the `shift`, exactly. Returns their end. */
static char *format_halve(char *start, const char *end, int shift)
{
	for (uint32_t rest = 0; start < end || rest; start++) {
		rest = rest * 10 + (uint32_t)(start < end ? *start - '0' : 0);
		*start = (char)('0' + (rest >> shift));
		rest &= (UINT32_C(1) << shift) - 1;
	}
	return start;
}

/* Works out every decimal digit, so that it rounds as the C library does: a tie goes to even. */
static void format_fixed(struct format_field *field, uint64_t bits)
{
	int exponent = (int)(bits >> 52 & 0x7ff);
	uint64_t mantissa = bits << 12 >> 12;

	if (exponent == 0x7ff) {
		field->body = mantissa ? "nan" : "inf";
		field->size = 3;
		field->zeros = false;
		return;
	}
	size_t precision = field->precision < 0 ? 6 : (size_t)field->precision;
	char *point = field->digits + FORMAT_WHOLE + 1, *end = point;
	char *start = format_digits(point, mantissa | (uint64_t)(exponent > 0) << 52, 10);

	*--start = '0';
	for (int shift = GREATER(exponent, 1) - 1075, step; shift; shift -= step) {
		step = GREATER(LESSER(shift, FORMAT_SHIFT), -FORMAT_SHIFT);
		if (step > 0)
			start = format_double_up(start, end, step, 0);
		else
			end = format_halve(start, end, -step);
	}
	if ((size_t)(end - point) > precision) {
		/* The last digit of a fraction is never 0. */
		char *cut = point + precision;
		bool up = *cut > '5' || (*cut == '5' && (cut + 1 < end || cut[-1] & 1));

		end = cut;
		start = format_double_up(start, end, 0, up);
	}
	while (start + 1 < point && *start == '0')
		start++;
	field->zeros_after = precision - (size_t)(end - point);
	if (precision || field->alternate) {
		memmove(point + 1, point, (size_t)(end++ - point));
		*point = '.';
	}
	field->body = start;
	field->size = (size_t)(end - start);
}

static int format_count(const char **at, va_list *args)
{
	int count = 0;

	if (**at == '*') {
		++*at;
		return va_arg(*args, int);
	}
	while (**at >= '0' && **at <= '9')
		count = count * 10 + *(*at)++ - '0';
	return count;
}

/* Reads flags, width and precision, and returns what follows them. */
static const char *format_layout(struct format_field *field, const char *at, va_list *args)
{
	memset(field, 0, offsetof(struct format_field, digits));
	for (;; at++) {
		if (*at == '-')
			field->left = true;
		else if (*at == '0')
			field->zeros = true;
		else if (*at == '+')
			field->plus = true;
		else if (*at == '#')
			field->alternate = true;
		else
			break;
	}
	field->width = format_count(&at, args);
	if (field->width < 0) {
		field->left = true;
		field->width = -field->width;
	}
	field->precision = -1;
	if (*at == '.') {
		at++;
		field->precision = format_count(&at, args);
	}
	return at;
}

/* Prints the conversion that follows a %, and returns its end. */
static const char *format_conversion(struct format_sink *sink, const char *at, va_list *args)
{
	struct format_field field;
	bool wide = false;
	uint64_t value;

	at = format_layout(&field, at, args);
	for (const char *size = at; *at == 'l' || *at == 'z'; at++)
		wide = sizeof(long) == sizeof(value) || at > size;
	const char *positive = field.plus ? "+" : "";

	field.prefix = "";
	field.body = at;
	field.size = 1;
	if (*at == 's') {
		const char *text = va_arg(*args, const char *);

		field.body = text ? text : "(null)";
		field.size = strnlen(field.body,
				     (size_t)(field.precision < 0 ? INT_MAX : field.precision));
	} else if (*at == 'd') {
		int64_t number = wide ? va_arg(*args, int64_t) : va_arg(*args, int);

		field.prefix = number < 0 ? "-" : positive;
		format_integer(&field, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
	} else if (*at == 'u' || *at == 'x' || *at == 'o') {
		value = wide ? va_arg(*args, uint64_t) : va_arg(*args, unsigned);
		format_integer(&field, value, *at == 'u' ? 10 : *at == 'x' ? 16 : 8);
	} else if (*at == 'c') {
		field.digits[0] = (char)va_arg(*args, int);
		field.body = field.digits;
	} else if (*at == 'f') {
		double number = va_arg(*args, double);

		memcpy(&value, &number, sizeof(value));
		field.prefix = value >> 63 ? "-" : positive;
		format_fixed(&field, value);
	} else if (*at != '%') {
		/* Its argument can't be skipped, so all that follows would be wrong. */
		format_put(sink, "%!", 2, 1);
		sink->failed = true;
		return "";
	}
	format_put_field(sink, &field);
	return at + 1;
}

static int format_into(struct format_sink *sink, const char *at, va_list given)
{
	va_list args;

	va_copy(args, given);
	while (*at) {
		size_t size = 0;

		while (at[size] && at[size] != '%')
			size++;
		format_put(sink, at, size, 1);
		at += size;
		if (*at)
			at = format_conversion(sink, at + 1, &args);
	}
	va_end(args);
	if (sink->file)
		format_flush(sink);
	return sink->failed || sink->total > INT_MAX ? -1 : (int)sink->total;
}

int format_into_text(char *text, size_t room, const char *format, va_list args)
{
	struct format_sink sink = { .at = text, .room = room ? room - 1 : 0 };
	int size = format_into(&sink, format, args);

	if (room)
		text[sink.used] = '\0';
	return size;
}

int format_into_file(FILE *file, const char *format, va_list args)
{
	char buffer[512]; /* so that a message to stderr is one write */
	struct format_sink sink = { .at = buffer, .room = sizeof(buffer), .file = file };

	return format_into(&sink, format, args);
}
