/*
 * What has been learnt from the contents of one ELF file, and of its separate debug file: names
 * and unwind rules by address. Each table is opened when it is first asked.
 */
#ifndef PROF_IMAGE_H
#define PROF_IMAGE_H

#include "../arch/machine.h"
#include "elf_min.h"

enum symbol_kind {
	SYMBOL_OF_CODE,
	SYMBOL_OF_DATA,
	SYMBOL_KINDS
};

struct image {
	uint32_t references;
	struct source
		source; /* its descriptor is that of the module last passed to module_read() */
	struct elf elf;
	struct elf_symbols *symbols;
	bool symbols_loaded;
};

/* Does a slice of loading all that image_symbol() needs. A failure costs only some names. */
enum step image_load_symbols(struct image *image, enum symbol_kind kind, struct error *error);
/* The function or variable at `address`. The name is empty where only its start is known. */
bool image_symbol(struct image *image, enum symbol_kind kind, uint64_t address, uint64_t *start,
		  char *name, size_t room);
/* From the first of its tables that covers exactly `address`. */
struct rule image_rule(struct image *image, const struct machine *machine, uint64_t address);

#endif
