/* Names for the binary exports, whose readers print them as they are. */
#ifndef PROF_LABELS_H
#define PROF_LABELS_H

#include "../base/escape.h"
#include "../base/table.h"

#define LABEL_GUESSED " [guessed]"

/* Interns `text` as print_text() shows it, followed by `suffix`. 0 without memory. */
static inline uint32_t label_intern(struct texts *texts, const char *text, const char *suffix)
{
	struct bytes label = { 0 };

	for (size_t size; *text; text += size) {
		uint8_t lead = (uint8_t)*text;
		char character[5];

		size = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
		copy_text(character, size + 1, text);
		if (print_text(NULL, character) == 1) {
			bytes_add(&label, text, size);
		} else {
			bytes_printf(&label, "\\x%02x", lead);
			size = 1;
		}
	}
	bytes_printf(&label, "%s", suffix);

	uint32_t id = label.failed ? 0 : texts_intern(texts, (const char *)label.at);

	vec_free(&label);
	return id;
}

#endif
