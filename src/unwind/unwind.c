#include "unwind.h"

#include "../base/sys.h"

/* A program's entry point calls into the C library within so many bytes. */
#define ENTRY_CODE_SIZE 64

void unwinder_init(struct unwinder *unwinder, struct modules *modules, struct kernel *kernel,
		   bool with_stacks)
{
	long limit = sys_read_number("/proc/sys/kernel/perf_event_max_stack", 127);

	*unwinder = (struct unwinder){ modules, kernel, with_stacks, (size_t)limit };
}

static void add_kernel_frames(struct unwinder *unwinder, const struct sample *sample,
			      struct trace *trace)
{
	struct chain chain = sample->kernel_chain;

	if (!chain.count && sample->in_kernel)
		chain = (struct chain){ &sample->ip, 1 };
	for (size_t i = 0; i < LESSER(chain.count, PROF_MAX_DEPTH / 2); i++)
		trace->frames[trace->depth++] =
			(struct frame){ kernel_module_at(unwinder->kernel, chain.at[i] - (i > 0),
							 sample->time),
					chain.at[i], i ? PROF_FRAME_RETURN : 0 };
}

static bool locate_frame(struct unwinder *unwinder, const struct thread *thread, uint64_t pc,
			 unsigned flags, struct frame *frame)
{
	uint64_t back = flags & PROF_FRAME_RETURN ? 1 : 0;
	const struct map *map = maps_find(thread->process->maps, pc - back);

	*frame = (struct frame){ map ? map->module : unwinder->modules->unknown, pc, flags };
	if (!map || map->module->kind == PROF_MODULE_JIT)
		return map;

	struct module *module = map->module;
	uint64_t offset = pc - map->start + map->offset;

	frame->address = offset;
	if (module->kind != PROF_MODULE_FILE)
		return true;
	if (module->fd < 0)
		module->place =
			(struct file_place){ module->place.id, module->place.path, thread->tid,
					     map->start, map->end - map->start };
	if (!module->parsed)
		module_read(unwinder->modules, module);
	if (module->image && elf_address_of(&module->image->elf, offset - back, &frame->address))
		frame->address += back;
	else
		*frame = (struct frame){ module, offset, flags | PROF_FRAME_OFFSET };
	return true;
}

static bool is_program_entry(const struct frame *frame)
{
	const struct image *image = frame->module->image;

	return image && image->elf.entry && frame->address - image->elf.entry < ENTRY_CODE_SIZE;
}

static bool has_user_state(const struct sample *sample, struct process *process, uint64_t pc)
{
	if (sample->in_user)
		process->exec = EXEC_NONE;
	return process->exec == EXEC_NONE ||
	       (process->exec == EXEC_LOADED && maps_find(process->maps, pc));
}

/* The kernel follows whatever the frame pointer holds, so its chain ends in garbage. */
static enum prof_stop add_user_frames(struct unwinder *unwinder, const struct sample *sample,
				      struct thread *thread, struct trace *trace)
{
	struct chain chain = sample->user_chain;

	if (!chain.count && sample->in_user)
		chain = (struct chain){ &sample->ip, 1 };
	if (!chain.count)
		return thread->process->maps || thread->process->exec ? PROF_STOP_NO_STATE
								      : PROF_STOP_WHOLE;
	if (!has_user_state(sample, thread->process, chain.at[0]))
		return PROF_STOP_NO_STATE;
	for (size_t i = 0; i < chain.count; i++) {
		struct frame *frame = &trace->frames[trace->depth];

		if (trace->depth == PROF_MAX_DEPTH)
			return PROF_STOP_DEPTH;
		bool mapped = locate_frame(unwinder, thread, chain.at[i], i ? PROF_FRAME_RETURN : 0,
					   frame);

		trace->depth += mapped || !i;
		if (!mapped)
			return i ? PROF_STOP_CHAIN : PROF_STOP_UNMAPPED;
		if (is_program_entry(frame))
			return PROF_STOP_WHOLE;
	}
	return PROF_STOP_CHAIN;
}

void unwind(struct unwinder *unwinder, const struct sample *sample, struct thread *thread,
	    struct trace *trace)
{
	trace->depth = 0;
	add_kernel_frames(unwinder, sample, trace);
	trace->stop = add_user_frames(unwinder, sample, thread, trace);
	if (sample->kernel_chain.count + sample->user_chain.count >= unwinder->chain_limit)
		trace->stop = PROF_STOP_DEPTH;
	if (!unwinder->with_stacks)
		trace->stop = PROF_STOP_WHOLE;
	if (!trace->depth)
		trace->frames[trace->depth++] =
			(struct frame){ unwinder->modules->unknown, sample->ip, 0 };
}
