/* A recording described: its head and tail, and the modules and processes that samples hit. */
#ifndef PROF_INFO_H
#define PROF_INFO_H

#include "../base/table.h"
#include "walks.h"

struct inventory {
	struct texts texts;
	struct table modules, processes;
	struct walks walks;
	uint32_t epoch;
	struct table known_stacks, known_threads; /* by the reader's ids in that epoch */
};

void inventory_init(struct inventory *inventory);
/* False without memory. */
bool inventory_add(struct inventory *inventory, const struct prof_record *sample);
/* Prints the recording, and leaves the inventory empty for the next. */
void inventory_print(FILE *out, struct inventory *inventory, const struct prof_info *info,
		     bool json);
void inventory_free(struct inventory *inventory);

#endif
