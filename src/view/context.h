/*
 * Whom a sample works for. The kernel says only which task was current, so interrupts are told by
 * the names of the kernel's frames.
 */
#ifndef PROF_CONTEXT_H
#define PROF_CONTEXT_H

#include "../base/vec.h"
#include "events.h"

enum context_kind {
	CONTEXT_USER,
	CONTEXT_KERNEL,
	CONTEXT_SOFTIRQ,
	CONTEXT_IRQ,
	CONTEXT_IDLE
};

struct context {
	enum context_kind kind;
	const struct prof_thread *thread; /* the sample's, or [irq] or [softirq] with pid 0 */
	const struct prof_stack *entry;	  /* of an interrupt: its callers are another's. Or NULL */
};

/* Remembers what each frame means. A zeroed one is empty. */
struct contexts {
	uint32_t epoch;
	VEC(char) roles;
};

struct context context_of(struct contexts *contexts, const struct prof_record *sample);
void contexts_free(struct contexts *contexts);

/*
 * The frame whose own time a sample is: its leaf. But all waits end in the scheduler, so a wait has
 * the first of these: the C library's caller if it has a name, the innermost frame outside the
 * kernel, the scheduler's caller.
 */
const struct prof_stack *self_of(const struct prof_record *sample);

#endif
