#include "image.h"

enum step image_load_symbols(struct image *image, enum symbol_kind kind, struct error *error)
{
	if (kind != SYMBOL_OF_CODE || image->symbols_loaded)
		return STEP_DONE;
	if (!image->symbols)
		image->symbols = elf_symbols_create();
	enum step step =
		image->symbols ? elf_symbols_load(image->symbols, &image->elf, error) : STEP_DONE;

	image->symbols_loaded = step != STEP_AGAIN;
	return step;
}

bool image_symbol(struct image *image, enum symbol_kind kind, uint64_t address, uint64_t *start,
		  char *name, size_t room)
{
	return kind == SYMBOL_OF_CODE && image->symbols &&
	       elf_symbols_find(image->symbols, &image->elf, address, start, name, room);
}

struct rule image_rule(struct image *image, const struct machine *machine, uint64_t address)
{
	(void)image, (void)machine, (void)address;
	return (struct rule){ RULE_NONE };
}
