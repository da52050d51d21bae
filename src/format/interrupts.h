/*
 * The kernel's functions that tell of interrupts. The recorder keeps the stacks of an idle CPU that
 * have one, and the views give those a root of their own, so both need the same list.
 */
#ifndef PROF_INTERRUPTS_H
#define PROF_INTERRUPTS_H

#include "../base/base.h"

/* What a frame says of its callees. */
#define MARK_NOTHING "-"
#define MARK_IRQ "I"
#define MARK_SOFTIRQ "S"
#define MARK_IRQ_THREAD "i"
#define MARK_SOFTIRQ_THREAD "s"
#define MARK_RESUME "R" /* on its way out of an interrupt, the task does work of its own */

static inline char interrupt_mark_of(const char *name)
{
	/* A mark, then the functions that have it. One * in a name stands for any text. */
	static const char *const marks[] = {
		MARK_SOFTIRQ "handle_softirqs __do_softirq __softirqentry_text_start ",
		MARK_IRQ
		"__irqentry_text_start handle_irq_event* generic_handle_*irq irq_exit* "
		"__irq_exit_rcu do_IRQ "
		/* x86 */
		"asm_sysvec_* sysvec_* fred_sysvec_* asm_common_interrupt common_interrupt "
		"apic_timer_interrupt smp_*_interrupt "
		/* ARM, 64 and 32 bits */
		"el0*_irq el1*_irq el0_interrupt el1_interrupt gic_handle_irq "
		"__irq_svc __irq_usr handle_IRQ handle_IPI "
		/* MIPS, RISC-V */
		"handle_int except_vec_vi* plat_irq_dispatch do_irq handle_riscv_irq "
		"riscv_intc_irq ",
		MARK_RESUME
		"irqentry_exit* exit_to_user* do_notify_resume schedule preempt_schedule_irq ",
		MARK_IRQ_THREAD "irq_thread ",
		MARK_SOFTIRQ_THREAD "run_ksoftirqd ",
	};
	size_t size = strcspn(name, "."); /* compilers add suffixes such as .isra.0 */

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		for (const char *at = marks[i] + 1, *end; *at; at = end + 1) {
			size_t head = 0;

			end = strchr(at, ' ');
			while (head < size && at[head] == name[head] && at + head < end)
				head++;

			size_t tail = (size_t)(end - at) - head - 1;

			if (at[head] == '*' ? tail <= size - head &&
						      !memcmp(end - tail, name + size - tail, tail)
					    : head == size && at + head == end)
				return *marks[i];
		}
	return *MARK_NOTHING;
}

#endif
