/*
 * As much of printf as prof uses, in a fifth of musl's room: the conversions d u x o s c f, the
 * flags - 0 + #, width, precision, * and the sizes l, ll and z. dist/small.c puts it in the place
 * of the C library's, so all other code just calls printf.
 */
#ifndef PROF_BASE_PRINT_H
#define PROF_BASE_PRINT_H

#include <stdarg.h>
#include <stdio.h>

#include "base.h"

/* As vsnprintf and vfprintf. A conversion that they don't know is printed as "%!" and gives -1. */
int format_into_text(char *text, size_t room, const char *format, va_list args);
int format_into_file(FILE *file, const char *format, va_list args);

#endif
