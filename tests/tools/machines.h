/* Every machine, by its name. */
#ifndef TESTS_MACHINES_H
#define TESTS_MACHINES_H

#include "src/arch/machine.h"

static inline const struct machine *machine_named(const char *name)
{
	static const struct machine *const machines[] = {
		&machine_x86_64,  &machine_i386, &machine_aarch64, &machine_arm,
		&machine_riscv64, &machine_mips, &machine_mipsel,
	};

	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (!strcmp(machines[i]->name, name))
			return machines[i];
	return NULL;
}

#endif
