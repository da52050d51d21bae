/*
 * Asks the kernel for the name of one address.
 *
 * /proc/kallsyms has no random access: the kernel formats over 100,000 lines, which would be a
 * third of the recorder's work and of its memory. From Linux 5.13, a BPF program may print an
 * address with %pS. Ours does only that. It is attached to nothing, and runs only when it is asked.
 */
#ifndef PROF_SYMBOLIZER_H
#define PROF_SYMBOLIZER_H

#include "../base/base.h"

#define SYMBOLIZER_TEXT_SIZE 640 /* the kernel's longest name, two numbers and a module's name */

struct symbolizer {
	bool is_open;
	int program, answer; /* descriptors; the second is of a map */
};

struct symbolized {
	char name[SYMBOLIZER_TEXT_SIZE];
	const char *owner; /* a loadable module, or empty */
	uint64_t start;
};

/* Fails on older kernels, and without CAP_BPF and CAP_PERFMON. */
bool symbolizer_open(struct symbolizer *symbolizer);
void symbolizer_close(struct symbolizer *symbolizer);
bool symbolizer_ask(const struct symbolizer *symbolizer, uint64_t address,
		    struct symbolized *found);

#endif
