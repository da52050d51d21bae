/* Hardware events on cores of different kinds, and on PMUs that can do less than is asked. */
#ifndef PROF_PMU_H
#define PROF_PMU_H

#include "capture.h"

/* As sys_perf_event_open(), but finds the PMU of that CPU where the kernel doesn't by itself. */
int pmu_open(struct abi_attr attr, int32_t tid, int cpu);

/*
 * Tries a hardware event on each CPU, and with a note settles for what works: fewer CPUs, no
 * filter by mode, or cpu-clock in place of cycles. Changes the event and its attr to match.
 */
bool pmu_settle(struct capture *capture, uint32_t index, struct error *error);

#endif
