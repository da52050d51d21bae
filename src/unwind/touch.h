/*
 * The kernel's copy of a stack stops at the first page that was never touched, as in a large local
 * buffer. Reading such pages maps the zero page there, at no cost in memory, and later copies are
 * whole. The read waits for as long as the process makes it (swap, userfaultfd), so a thread of
 * its own does it, which nobody waits for.
 */
#ifndef PROF_TOUCH_H
#define PROF_TOUCH_H

#include "../base/base.h"

#include <pthread.h>

struct toucher {
	pthread_t thread;
	bool started;
};

/* Does nothing while the last request is under way. The range is at most 64 KiB. */
void touch_pages(struct toucher *toucher, int32_t tid, uint64_t first, uint64_t last);
void toucher_free(struct toucher *toucher);

#endif
