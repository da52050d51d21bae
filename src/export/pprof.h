/* A profile as pprof's gzipped protocol buffer. */
#ifndef PROF_PPROF_H
#define PROF_PPROF_H

#include "../view/profile.h"

#include <stdio.h>

/* What the profile must tell apart. */
#define PPROF_KEYS (1U << KEY_COMM | 1U << KEY_PID | 1U << KEY_TID | KEEP_PLACES)

/* Each event becomes a sample type. False without memory. */
bool pprof_write(FILE *out, const struct profile *profile);

#endif
