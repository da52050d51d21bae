/* Sets of CPUs, and what the machine has. */
#ifndef PROF_CPUS_H
#define PROF_CPUS_H

#include "../../prof.h"
#include "../base/base.h"

struct cpus {
	uint32_t count;
	uint8_t bits[PROF_MAX_CPUS / 8];
};

static inline bool cpus_has(const struct cpus *cpus, uint32_t cpu)
{
	return cpus->bits[cpu / 8] >> cpu % 8 & 1;
}

/* Adds a list such as "0,2-5". */
bool cpus_parse(struct cpus *cpus, const char *list);
void cpus_online(struct cpus *cpus);
/* Empty where unknown. */
void cpus_model(char *model, size_t room);

#endif
