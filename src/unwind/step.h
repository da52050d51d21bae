/* One step of a walk: a rule, applied to the registers and the copy of the stack. */
#ifndef PROF_STEP_H
#define PROF_STEP_H

#include "walk.h"

struct walk {
	struct walker *walker;
	const struct user_state *state;
	const struct machine *machine;
	struct trace *trace;
	uint64_t mask; /* of a word */
	uint64_t registers[REGISTER_COUNT], known;
	struct frame *frame; /* the one that the registers are of */
};

/* The caller's registers. */
struct caller {
	uint64_t cfa, pc, kept[KEPT_REGISTERS];
	bool has_kept[KEPT_REGISTERS];
	struct frame frame;
};

static inline bool is_return(const struct frame *frame)
{
	return frame->flags & PROF_FRAME_RETURN;
}

static inline bool knows(const struct walk *walk, unsigned number)
{
	return walk->known >> number & 1;
}

/*
 * Where an address's lowest bit selects the instruction set, it stays in `pc` but not in `address`.
 */
bool locate_frame(const struct walk *walk, uint64_t pc, unsigned flags, struct frame *frame);
bool read_stack(const struct walk *walk, uint64_t address, uint64_t *word);
/* Returns PROF_STOP_WHOLE if the rule leads up the stack to an address in code. */
enum prof_stop apply_rule(const struct walk *walk, const struct rule *rule, struct caller *caller);
/*
 * Whether argc and argv lie there, as at a program's start. Where the entry jumps on, as musl's
 * does, the outermost function has that CFA, and for a return address whatever the link register
 * held.
 */
bool is_initial_stack(const struct walk *walk, uint64_t sp);
/* Whether the frame pointer is set up in the frame in hand, by what another rule makes of it. */
bool is_framed(const struct walk *walk, const struct rule *rule);

#endif
