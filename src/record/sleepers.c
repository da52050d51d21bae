#include "sleepers.h"

#include "../base/parse.h"
#include "../base/sys.h"
#include "../capture/proc.h"

#include <unistd.h>

/* The line ends with the stack pointer and the pc. */
static bool read_pointers(int32_t tid, uint64_t *sp, uint64_t *pc)
{
	struct proc_path path;
	char text[256] = "";

	*sp = *pc = 0;
	sys_read_file(proc_file(&path, tid, "syscall"), text, sizeof(text));
	for (const char *at = text; (at = strstr(at, " 0x"));) {
		at += strlen(" 0x");
		*sp = *pc;
		take_hex(&at, pc);
	}
	return *sp && *pc;
}

bool sleeper_read(struct sleeper *sleeper, int32_t tid, struct capture *capture)
{
	struct sample *sample = &sleeper->sample;
	const struct platform *platform = capture->platform;
	struct proc_path path;

	*sample = (struct sample){ capture_now(capture), .tid = tid,
				   .user_chain = { &sleeper->pc, 1 } };
	if (!read_pointers(tid, &sample->user_sp, &sleeper->pc))
		return false;
	if (capture->options->stacks != STACKS_AUTO)
		return true;
	/* A 64-bit program seldom has both its code and its stack so low. */
	const struct sample_layout *layout =
		platform->narrow.machine && (sample->user_sp | sleeper->pc) <= UINT32_MAX
			? &platform->narrow
			: &platform->wide;

	if (!layout->machine)
		return true;
	for (size_t i = 0; i < layout->count; i++)
		sleeper->registers[i] = layout->registers[i] == layout->machine->sp
						? sample->user_sp
					: layout->registers[i] == REGISTER_PC ? sleeper->pc
									      : 0;
	/* Unlike process_vm_readv, this does not wait for a userfaultfd. */
	int memory = sys_open(proc_file(&path, tid, "mem"), O_RDONLY);
	ssize_t size =
		pread(memory, sleeper->stack, sizeof(sleeper->stack), (off_t)sample->user_sp);

	sys_close(&memory);
	sample->layout = layout;
	sample->registers = sleeper->registers;
	sample->stack = sleeper->stack;
	sample->stack_size = (size_t)GREATER(size, 0);
	return true;
}

void sleeper_complete(const struct thread *thread, struct journal *journal, struct trace *trace,
		      bool with_callers)
{
	struct proc_path path;
	char text[4096] = "";
	size_t count = 0;
	/* Only root may read the first: lines such as "[<0>] pipe_read+0x1d7/0x3e0". */
	bool has_stack =
		sys_read_file(proc_file(&path, thread->tid, "stack"), text, sizeof(text)) > 0;

	if (!has_stack)
		sys_read_file(proc_file(&path, thread->tid, "wchan"), text, sizeof(text));
	/* A leaf whose return address is in an unknown register looks like a thread's entry. */
	bool whole = trace->depth ? trace->depth > 1 && trace->stop == PROF_STOP_WHOLE
				  : has_stack && !thread->process->maps &&
					    thread->process->known == KNOWN_FULLY;

	trace->stop = whole || !with_callers ? PROF_STOP_WHOLE : PROF_STOP_NO_STATE;
	for (char *line = text, *next; *line && trace->depth < PROF_MAX_DEPTH; line = next) {
		next = line + strcspn(line, "\n");
		if (*next)
			*next++ = '\0';
		char *name = strchr(line, ' ') ? strchr(line, ' ') + 1 : line;

		name[strcspn(name, "+")] = '\0';
		/* What has no name shows as a number. */
		uint32_t id = *name > '9' ? texts_intern(&journal->names, name) : 0;

		if (!id)
			continue;
		memmove(&trace->frames[count + 1], &trace->frames[count],
			(trace->depth++ - count) * sizeof(struct frame));
		trace->frames[count++] =
			(struct frame){ journal->namer.kernel->proper, id, FRAME_BY_NAME, 0 };
	}
	if (!with_callers)
		trace->depth = LESSER(trace->depth, 1);
}
