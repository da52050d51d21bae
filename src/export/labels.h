/* Names for the binary exports, whose readers print them as they are. */
#ifndef PROF_LABELS_H
#define PROF_LABELS_H

#include "../base/vec.h"
#include "../view/print.h"

#define LABEL_GUESSED " [guessed]"

/* Adds `text` as print_text() shows it, without a NUL. */
static inline void label_add(struct bytes *to, const char *text)
{
	for (char glyph[GLYPH_ROOM]; *text; bytes_add(to, glyph, strlen(glyph)))
		text += first_glyph(text, glyph);
}

#endif
