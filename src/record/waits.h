/*
 * Turns switches into samples of waits.
 *
 * Every switch is timed, so each thread's total is exact. In a flood only some have a stack, and
 * which ones is settled before anybody knows how long they will wait. A thread's waits are put in
 * classes, by state and by length within a factor of two, and the time of those without a stack is
 * shared among the stacks of their own class. So a few long waits are never charged to the stack
 * of many short ones.
 *
 * Stacks are kept as frames, not as rows, since a wait may outlive its epoch.
 */
#ifndef PROF_WAITS_H
#define PROF_WAITS_H

#include "../capture/order.h"
#include "../tasks/narrow.h"
#include "journal.h"

struct waits {
	struct tasks *tasks;
	struct journal *journal;
	struct order *order;
	const struct narrow *narrow;
	uint32_t event;
	uint64_t start; /* since then no switch is missing */
	uint64_t blind; /* the time in which some were */
	bool knows_all; /* threads that were there at the start */
	bool stopped, saw_preemption;
	struct trace trace;
};

/* The recording starts at the order's time. */
void waits_init(struct waits *waits, struct tasks *tasks, struct journal *journal,
		struct order *order, const struct narrow *narrow);

/* A thread leaves its CPU; `trace` may be NULL. */
void waits_begin(struct waits *waits, struct thread *thread, const struct sample *sample,
		 const struct trace *trace);
void waits_end(struct waits *waits, struct thread *thread, uint64_t time);
/* To be told of forks and exits, once they are applied. */
void waits_follow(struct waits *waits, const struct task_record *record, struct thread *thread);
/* Cuts all waits at the order's time, and starts afresh at `until`. */
void waits_interrupt(struct waits *waits, uint64_t until);

/* Whether /proc should be asked where the thread is. `watched`: its switches are recorded. */
bool waits_lacks_stack(struct waits *waits, struct thread *thread, bool watched);
/* The answer, which was complete at `time`. The trace may be empty. */
void waits_found(struct thread *thread, const struct trace *trace, bool asleep, uint64_t time);

/* Write what has been summed: of one thread, which may be NULL, and of all. */
void waits_settle(struct waits *waits, struct thread *thread);
void waits_flush(struct waits *waits);
/* As waits_flush(), and writes the waits that go on as far as `time`. */
void waits_catch_up(struct waits *waits, uint64_t time);
/* No more switches will come. /proc may still be asked. */
void waits_stop(struct waits *waits, uint64_t time);
/* Writes the waits that are open. */
void waits_finish(struct waits *waits);

#endif
