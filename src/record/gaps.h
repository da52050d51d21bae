/* Notes on what a recording lacks. */
#ifndef PROF_GAPS_H
#define PROF_GAPS_H

#include "recorder.h"

/* At the end. `totals` has an entry for each event. */
void note_gaps(struct recorder *recorder, const struct event_totals *totals);
/* Says so if the recording is narrowed, and no task has matched. */
void note_no_match(struct recorder *recorder, bool at_end);

#endif
