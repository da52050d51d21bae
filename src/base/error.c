#include "error.h"

#include <stdarg.h>
#include <stdio.h>

bool fail(struct error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->cause, sizeof(error->cause), format, args);
	va_end(args);
	error->remedy[0] = '\0';
	return false;
}

bool advise(struct error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->remedy, sizeof(error->remedy), format, args);
	va_end(args);
	return false;
}

bool fail_memory(struct error *error)
{
	fail(error, OUT_OF_MEMORY);
	return advise(error, "free some memory, or raise the limit (ulimit -v)");
}

void notes_add(const struct notes *notes, const char *remedy, const char *format, ...)
{
	struct error note;
	va_list args;

	va_start(args, format);
	vsnprintf(note.cause, sizeof(note.cause), format, args);
	va_end(args);
	copy_text(note.remedy, sizeof(note.remedy), remedy);
	notes->take(notes->context, &note);
}
