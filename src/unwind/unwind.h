/* From a sample to its frames, each as a module and an address in it. */
#ifndef PROF_UNWIND_H
#define PROF_UNWIND_H

#include "../modules/kernel.h"
#include "../tasks/tasks.h"

struct frame {
	struct module *module;
	uint64_t address;
	unsigned flags; /* enum prof_frame_flag */
};

/* Leaf first; never empty. */
struct trace {
	struct frame frames[PROF_MAX_DEPTH];
	size_t depth;
	enum prof_stop stop;
};

struct unwinder {
	struct modules *modules;
	struct kernel *kernel;
	bool with_stacks;
	size_t chain_limit; /* of the kernel's call chains */
};

void unwinder_init(struct unwinder *unwinder, struct modules *modules, struct kernel *kernel,
		   bool with_stacks);
void unwind(struct unwinder *unwinder, const struct sample *sample, struct thread *thread,
	    struct trace *trace);

#endif
