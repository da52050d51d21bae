/*
 * The bound on the recorder's memory: its rings, its program and stacks, and its heap.
 *
 * Well before the heap's limit, what can be had again is evicted: first the writer's tables, which
 * starts an epoch, then those of the files. At the limit an allocation fails. That costs names, or
 * samples that are counted; it ends the recording only if evicting no longer helps.
 */
#ifndef PROF_BUDGET_H
#define PROF_BUDGET_H

#include "recorder.h"

#define LEAST_MAX_MEMORY (3 * MIB)

/* Once the rings are open. */
bool budget_open(struct recorder *recorder, struct error *error);
/* After each round. Clears the writer's `out_of_memory` if the recording can go on. */
void budget_step(struct recorder *recorder, bool output_is_full);
/* Frees what was set aside for completing the file. */
void budget_release(struct recorder *recorder);
/* Why the recording ran out of memory. Returns false. */
bool budget_fail(const struct recorder *recorder, struct error *error);

#endif
