#include "context.h"

#include "../format/interrupts.h"

static char context_mark(struct contexts *contexts, const struct prof_frame *frame)
{
	char uncached = 0;
	char *mark = vec_extend(&contexts->roles, (size_t)frame->id + 1)
			     ? &contexts->roles.at[frame->id]
			     : &uncached;

	/* A driver may have a function of the same name. */
	if (!*mark)
		*mark = interrupt_mark_of(strcmp(frame->module->path, "[kernel]") ? ""
										  : frame->func);
	return *mark;
}

/* Without callers, only the recorder's [idle] or the lack of a name speaks for the idle loop. */
static bool context_is_idle(const struct prof_record *sample)
{
	const struct prof_frame *leaf = sample->stack->frame;

	return !strcmp(leaf->func, "[idle]") ||
	       (!sample->thread->tid && starts_with(sample->thread->comm, "swapper") &&
		(sample->stack->caller || !leaf->named));
}

struct context context_of(struct contexts *contexts, const struct prof_record *sample)
{
	static const struct prof_process processes[] = { { .cgroup = "[softirq]" },
							 { .cgroup = "[irq]" } };
	static const struct prof_thread threads[] = {
		{ PROF_MAX_ID + 1, 0, "[softirq]", &processes[0] },
		{ PROF_MAX_ID + 2, 0, "[irq]", &processes[1] },
	};
	struct context context = { CONTEXT_USER, sample->thread, NULL };
	const struct prof_stack *at = sample->stack;
	bool resumed = false;
	char found = 0;

	/* A wait is in the kernel, even if its stack lacks those frames. */
	if (measures_waits(sample->event))
		context.kind = CONTEXT_KERNEL;
	if (context.kind == CONTEXT_KERNEL || at->frame->module->kind != PROF_MODULE_KERNEL)
		return context;
	context.kind = context_is_idle(sample) ? CONTEXT_IDLE : CONTEXT_KERNEL;
	if (contexts->epoch != sample->epoch)
		contexts_free(contexts);
	contexts->epoch = sample->epoch;

	/* Interrupts nest: the innermost counts, from the outermost of its frames that we know. */
	for (; at && at->frame->module->kind == PROF_MODULE_KERNEL; at = at->caller) {
		char mark = context_mark(contexts, at->frame);

		if (mark == *MARK_NOTHING || (mark == *MARK_IRQ && resumed && !found))
			continue;
		if (found && mark != found) {
			if (found == *MARK_SOFTIRQ && mark == *MARK_SOFTIRQ_THREAD)
				context.entry = NULL;
			break;
		}
		if (mark == *MARK_RESUME) {
			resumed = true;
			continue;
		}
		context.kind = mark == *MARK_IRQ || mark == *MARK_IRQ_THREAD ? CONTEXT_IRQ
									     : CONTEXT_SOFTIRQ;
		if (mark == *MARK_IRQ_THREAD || mark == *MARK_SOFTIRQ_THREAD)
			break;
		found = mark;
		context.entry = at;
	}
	if (context.entry)
		context.thread = &threads[context.kind == CONTEXT_IRQ];
	return context;
}

void contexts_free(struct contexts *contexts)
{
	vec_free(&contexts->roles);
}

static bool context_in_libc(const struct prof_frame *frame)
{
	static const char names[][11] = { "libc.", "libc-", "libpthread", "libuClibc", "ld-musl" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (starts_with(base_name(frame->module->path), names[i]))
			return true;
	return false;
}

const struct prof_stack *self_of(const struct prof_record *sample)
{
	const struct prof_stack *at = sample->stack, *self = at;

	if (!measures_waits(sample->event))
		return self;
	for (; at && at->frame->module->kind == PROF_MODULE_KERNEL; at = at->caller)
		if (at == self && at->caller && strstr(at->frame->func, "sched"))
			self = at->caller;
	if (at)
		self = at;
	while (at && context_in_libc(at->frame))
		at = at->caller;
	return at && at->frame->named ? at : self;
}
