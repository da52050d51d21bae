/*
 * What lies at a data address. A process's `data_maps` are its whole address space, by name only:
 * no file is opened for them. Variables come from the files that the process has mapped as code.
 */
#ifndef PROF_DATA_H
#define PROF_DATA_H

#include "tasks.h"

enum region {
	REGION_UNKNOWN,
	REGION_KERNEL,
	REGION_STACK,
	REGION_HEAP,
	REGION_ANON,
	REGIONS
};

struct data_space {
	struct modules *modules;
	struct module *regions[REGIONS];
};

struct datum {
	struct module *module; /* NULL where the sample has no data address */
	uint64_t address;      /* inside the module's ELF file; 0 where there can be no variable */
};

bool data_open(struct data_space *space, struct modules *modules, struct error *error);
/* Takes every map, executable or not. False without memory. */
bool data_apply(const struct data_space *space, struct process *process,
		const struct task_record *map);
struct datum data_resolve(const struct data_space *space, struct process *process,
			  const struct sample *sample);

#endif
