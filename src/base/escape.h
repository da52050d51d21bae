/* One escaper for each output syntax. Names come from outside, and may hold any bytes. */
#ifndef PROF_ESCAPE_H
#define PROF_ESCAPE_H

#include "base.h"

#include <stdio.h>

/*
 * For a terminal or a line of text: control characters, bytes that are not UTF-8 and characters
 * that reorder or break a line become \xNN. Returns the number of characters; with a NULL `out`
 * it only counts them.
 */
size_t print_text(FILE *out, const char *text);
/* The same, and the ASCII characters in `separators` become \xNN too. */
void print_field(FILE *out, const char *text, const char *separators);
/* The same as the content of an XML element; not for attributes. */
void print_xml(FILE *out, const char *text);
/* A JSON string with its quotes, or null. A byte that is not UTF-8 becomes the text \xNN. */
void print_json(FILE *out, const char *text);

#endif
