/* What the parts of the demangler share. */
#ifndef PROF_DEMANGLE_PARTS_H
#define PROF_DEMANGLE_PARTS_H

#include "demangle.h"

/* The output. One byte of `room` is kept for the terminator. */
struct demangled {
	char *text;
	size_t length, room;
	bool failed;
};

void demangled_add(struct demangled *out, const char *text, size_t length);

/* `end` is the name's terminator, or the @ before a version or "plt". */
bool demangle_rust(const char *name, const char *end, bool brief, struct demangled *out);

#endif
