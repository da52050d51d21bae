/* What the recorder does with each record of the stream: tasks, samples, switches and losses. */
#ifndef PROF_INTAKE_H
#define PROF_INTAKE_H

#include "recorder.h"

struct order_sink intake_sink(struct recorder *recorder);
/* The sink of the /proc scan. `context` is the recorder. */
void intake_scanned(void *context, struct task_record *record);
/* Applies a record that is true at the stream's time, and writes it. */
void intake_task(struct recorder *recorder, struct task_record *record);
/*
 * Does a slice of a pass over all threads, asking /proc about waits that have no stack. Returns
 * whether the pass has more.
 */
bool intake_survey(struct recorder *recorder);

#endif
