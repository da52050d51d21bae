#include "context.h"

/* What a frame says of its callees. */
#define MARK_NOTHING "-"
#define MARK_IRQ "I"
#define MARK_SOFTIRQ "S"
#define MARK_IRQ_THREAD "i"
#define MARK_SOFTIRQ_THREAD "s"
#define MARK_RESUME "R" /* on its way out of an interrupt, the task does work of its own */

/* A mark, then the functions that have it. One * in a name stands for any text. */
static const char *const context_marks[] = {
	MARK_SOFTIRQ "handle_softirqs __do_softirq __softirqentry_text_start ",
	MARK_IRQ "__irqentry_text_start handle_irq_event* irq_exit* do_IRQ "
		 /* x86 */
		 "asm_sysvec_* sysvec_* fred_sysvec_* asm_common_interrupt common_interrupt "
		 "apic_timer_interrupt smp_*_interrupt "
		 /* ARM, 64 and 32 bits */
		 "el0*_irq el1*_irq el0_interrupt el1_interrupt gic_handle_irq "
		 "generic_handle_arch_irq __irq_svc __irq_usr handle_IRQ handle_IPI "
		 /* MIPS, RISC-V, s390 */
		 "handle_int except_vec_vi* plat_irq_dispatch do_irq riscv_intc_irq "
		 "do_io_irq do_ext_irq ",
	MARK_RESUME "irqentry_exit* exit_to_user* do_notify_resume schedule preempt_schedule_irq ",
	MARK_IRQ_THREAD "irq_thread ",
	MARK_SOFTIRQ_THREAD "run_ksoftirqd ",
};

static char context_mark_of(const char *name)
{
	size_t size = strcspn(name, "."); /* compilers add suffixes such as .isra.0 */

	for (size_t i = 0; i < COUNT_OF(context_marks); i++)
		for (const char *at = context_marks[i] + 1, *end; *at; at = end + 1) {
			size_t head = 0;

			end = strchr(at, ' ');
			while (head < size && at[head] == name[head] && at + head < end)
				head++;

			size_t tail = (size_t)(end - at) - head - 1;

			if (at[head] == '*' ? tail <= size - head &&
						      !memcmp(end - tail, name + size - tail, tail)
					    : head == size && at + head == end)
				return *context_marks[i];
		}
	return *MARK_NOTHING;
}

static char context_mark(struct contexts *contexts, const struct prof_frame *frame)
{
	char uncached = 0;
	char *mark = vec_extend(&contexts->roles, (size_t)frame->id + 1)
			     ? &contexts->roles.at[frame->id]
			     : &uncached;

	/* A driver may have a function of the same name. */
	if (!*mark)
		*mark = context_mark_of(strcmp(frame->module->path, "[kernel]") ? "" : frame->func);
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

	if (at->frame->module->kind != PROF_MODULE_KERNEL)
		return context;
	context.kind = context_is_idle(sample) ? CONTEXT_IDLE : CONTEXT_KERNEL;
	if (measures_waits(sample->event))
		return context;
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

bool measures_waits(const struct prof_event *event)
{
	return !strcmp(event->name, PROF_OFF_CPU);
}

bool measures_cpu_time(const struct prof_event *event)
{
	return !strcmp(event->unit, "nanoseconds") && !measures_waits(event);
}
