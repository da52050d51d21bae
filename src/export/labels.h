/* Names for the binary exports, whose readers print them as they are. */
#ifndef PROF_LABELS_H
#define PROF_LABELS_H

#include "../base/escape.h"
#include "../base/vec.h"

#define LABEL_GUESSED " [guessed]"

/* Adds `text` as print_text() shows it, without a NUL. */
static inline void label_add(struct bytes *to, const char *text)
{
	for (size_t size; *text; text += size) {
		uint8_t lead = (uint8_t)*text;
		char character[5];

		size = 1 + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
		copy_text(character, size + 1, text);
		if (print_text(NULL, character) == 1) {
			bytes_add(to, text, size);
		} else {
			bytes_printf(to, "\\x%02x", (uint8_t)*text);
			size = 1;
		}
	}
}

#endif
