/* Every machine, by its name or its number. */
#ifndef TESTS_MACHINES_H
#define TESTS_MACHINES_H

#include "src/arch/machine.h"

static const struct machine *const all_machines[] = {
	&machine_x86_64,  &machine_i386, &machine_aarch64, &machine_arm,
	&machine_riscv64, &machine_mips, &machine_mipsel,
};

/* The fuzzers' corpus holds these numbers, so a new machine goes last. */
static inline const struct machine *machine_numbered(size_t number)
{
	return all_machines[number % COUNT_OF(all_machines)];
}

static inline const struct machine *machine_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(all_machines); i++)
		if (!strcmp(all_machines[i]->name, name))
			return all_machines[i];
	return NULL;
}

#endif
