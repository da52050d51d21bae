/* What the recorder takes for itself. None of it outlasts the process. */
#ifndef PROF_RESOURCES_H
#define PROF_RESOURCES_H

#include "../base/error.h"

/* The best nice value allowed; and the real-time priority, unless that is 0. */
bool take_priority(unsigned realtime_priority, struct error *error);
/* Raises the limit on open files as far as it goes, and returns it. */
size_t take_descriptors(void);

#endif
