/*
 * The kernel's function names, from /proc/kallsyms.
 *
 * The file gives no sizes, so a function ends at the next symbol. It lists the kernel proper in
 * order, and then each module out of order. Names keep the file's order, each stored as what
 * differs from the one before, which halves them; a sorted index for each owner points into them.
 */
#ifndef PROF_KALLSYMS_H
#define PROF_KALLSYMS_H

#include "../base/lines.h"
#include "../base/vec.h"

#define KALLSYMS_PATH "/proc/kallsyms"
#define KALLSYMS_NAME_SIZE 256

struct kallsyms_run {
	char owner[64]; /* a module, "bpf", or empty for the kernel proper */
	uint64_t base;
	size_t first, count;
	bool unsorted;
};

struct kallsyms_entry {
	int32_t offset;	 /* from the run's base */
	uint32_t number; /* of its name */
};

struct kallsyms {
	VEC(struct kallsyms_run) runs;
	VEC(struct kallsyms_entry) entries;
	struct bytes names;
	VEC(uint32_t) restarts; /* where every so many names one is stored whole */
	uint64_t text_start, text_end;
	unsigned hidden;   /* symbols whose address read as 0 */
	size_t starved_at; /* the heap that others had in use when the names did not fit; or 0 */

	/* While loading. */
	struct lines *lines;
	bool with_modules;
	char last_name[KALLSYMS_NAME_SIZE];
};

/* The address of _stext, which is among the first lines; 0 if it is hidden. */
uint64_t kallsyms_text_start(const char *path);

/* Drops what was loaded. Without modules, reading can stop at the end of the kernel's text. */
void kallsyms_begin(struct kallsyms *kallsyms, const char *path, bool with_modules);
/* Returns whether there is more to read. */
bool kallsyms_load(struct kallsyms *kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);

/* The owner's function at `address`, if it starts at `least` or later. */
bool kallsyms_find(const struct kallsyms *kallsyms, const char *owner, uint64_t least,
		   uint64_t address, uint64_t *start, char name[KALLSYMS_NAME_SIZE]);

#endif
