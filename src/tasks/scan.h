/*
 * Decides when /proc is read. A pass over all tasks runs in slices beside the sampling; a task
 * that is needed before the pass reaches it is read at once. Each is read only once, unless the
 * kernel loses task records.
 */
#ifndef PROF_SCAN_H
#define PROF_SCAN_H

#include "../capture/order.h"
#include "../capture/proc.h"
#include "tasks.h"

struct scan {
	struct tasks *tasks;
	struct order *order;
	struct task_sink sink; /* gets records that are true at the stream's present time */
	unsigned wants;	       /* enum proc_want, beyond what is always read */
	bool possible, whole_machine;

	struct pids processes, threads; /* that the pass has yet to read, the next one last */
	int32_t current;
	bool passing, again;
	uint64_t not_before, no_search_before, no_check_before;
};

void scan_free(struct scan *scan);
/* Starts a pass over the whole machine, or else over the processes that `tasks` holds. */
void scan_begin(struct scan *scan);
/* Does a slice of the pass, and returns whether there is more. */
bool scan_step(struct scan *scan);
/* After a loss nothing is sure, and all is read again. */
void scan_distrust(struct scan *scan);

/* The thread, with it and its process read if they were not. NULL without memory. */
struct thread *scan_thread(struct scan *scan, int32_t pid, int32_t tid);
/*
 * Looks in /proc for the data map at `address`, since no record tells of an mremap: as often as is
 * affordable if it is `unknown`, else now and then. Returns whether it did.
 */
bool scan_data_map(struct scan *scan, int32_t pid, uint64_t address, bool unknown);
/* When a fork or an exec arrives: queues what only /proc knows of the process behind it. */
void scan_newcomer(struct scan *scan, const struct task_record *record);

#endif
