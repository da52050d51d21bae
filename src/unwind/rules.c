#include "rules.h"

#include "../base/sys.h"
#include "guess.h"
#include "rule_cache.h"

#define INDEXING_SLICES 4 /* of a table that is not ready, before a guess stands in */
/* A guess can fail by the fault of one sample, so it is tried again at its 1st, 2nd, 4th.. use. */
#define LAST_RETRY 64

enum tag_kind {
	TAG_INTERRUPTED,
	TAG_RETURN,
	TAG_AFTER_CALL, /* has a rule, which means nothing, if a call precedes the address */
};

static bool has_code(const struct walk *walk, const struct frame *frame)
{
	const struct image *image = frame->module->image;

	return image && !(frame->flags & PROF_FRAME_OFFSET) && walk->machine &&
	       image->elf.machine == walk->machine->elf_machine && frame->address >> 40 == 0;
}

static bool open_code(const struct walk *walk, const struct frame *frame, struct code *code)
{
	*code = (struct code){ walk->machine, module_read(walk->walker->modules, frame->module) };
	return code->image;
}

/* With the bit that selects the instruction set. A return address has it; a pc does not. */
static uint64_t code_address(const struct code *code, const struct frame *frame)
{
	if (!code->machine->is_second_set)
		return frame->address;
	return frame->address |
	       ((frame->pc & 1) || (!is_return(frame) && code_is_second_set(code, frame->address)));
}

/* Multiples of the golden ratio spread evenly: those of a billion files lie gigabytes apart. */
static uint64_t frame_tag(const struct frame *frame, enum tag_kind kind)
{
	return frame->module->image->source.serial * GOLDEN_RATIO + (frame->address << 2 | kind);
}

static uint64_t rule_tag(const struct frame *frame)
{
	return frame_tag(frame, is_return(frame) ? TAG_RETURN : TAG_INTERRUPTED);
}

bool is_return_site(const struct walk *walk, const struct frame *frame, uint64_t *callee)
{
	struct rule_cache *cache = walk->walker->cache;
	struct code code;
	uint64_t target = 0;

	if (!has_code(walk, frame))
		return true;
	uint64_t tag = frame_tag(frame, TAG_AFTER_CALL);

	if ((!callee && rule_cache_find(cache, tag)) || !open_code(walk, frame, &code))
		return true;
	if (!code_follows_call(&code, code_address(&code, frame), &target) &&
	    !code_trampoline(&code, code_address(&code, frame), true).kind)
		return false;
	rule_cache_keep(cache, tag, &(struct rule){ .kind = RULE_NONE });
	if (callee)
		*callee = target;
	return true;
}

static enum verdict try_on_stack(void *context, const struct rule *rule, struct evidence *evidence)
{
	const struct walk *walk = context;
	struct caller caller;
	struct code code;
	enum prof_stop stop = apply_rule(walk, rule, &caller);

	*evidence = (struct evidence){ 0 };
	bool plausible = !stop && is_return_site(walk, &caller.frame, &evidence->callee);

	plausible |= (!stop || stop == PROF_STOP_UNMAPPED) && is_initial_stack(walk, caller.cfa);
	evidence->cfa = caller.cfa;
	if (!stop && caller.frame.module != walk->frame->module)
		evidence->callee = 0;
	if (!stop) /* looking at the caller's file may have closed this one */
		open_code(walk, walk->frame, &code);
	return plausible		? VERDICT_PLAUSIBLE
	       : stop == PROF_STOP_COPY ? VERDICT_UNSEEN
					: VERDICT_WRONG;
}

static struct rule table_rule(const struct walk *walk, const struct code *code,
			      const struct frame *frame)
{
	struct rule rule = { .kind = walk->walker->without_tables ? RULE_NONE : RULE_LATER };
	uint64_t target;
	for (int slice = 0; slice < INDEXING_SLICES && rule.kind == RULE_LATER; slice++)
		rule = image_rule(code->image, walk->machine, frame->address - is_return(frame));
	/* Tables are often wrong about a trampoline, but to look for one costs a read of the code.
	 */
	if (rule.flags & RULE_IN_LARGE_FUNCTION)
		return rule;
	struct rule signal = code_trampoline(code, code_address(code, frame), is_return(frame));

	if (signal.kind || walk->walker->without_tables)
		return signal;
	/* makecontext plants a return address that no call precedes: the start of a function. */
	if (rule.kind == RULE_NONE && is_return(frame) &&
	    image_rule(code->image, walk->machine, frame->address).kind == RULE_STEP &&
	    !code_follows_call(code, code_address(code, frame), &target))
		return (struct rule){ .kind = RULE_ENTRY, .flags = RULE_SIGNAL };
	return rule;
}

static struct rule analyse_frame(struct walk *walk, const struct code *code)
{
	struct walker *walker = walk->walker;
	struct rule rule = { .kind = RULE_NONE };

	uint64_t start = sys_now();

	if (!walker->explorer)
		walker->explorer = explorer_create();
	if (walker->explorer)
		rule = guess_rule(walker->explorer, code, code_address(code, walk->frame),
				  is_return(walk->frame), &(struct judge){ try_on_stack, walk });
	walker->guess_time += sys_now() - start;
	if (rule.kind == RULE_STEP && is_framed(walk, &rule))
		rule.flags = RULE_FRAMED;
	return rule;
}

/* On machines with a link, clang's CFI tells of a prologue only at its end, and of no epilogue. */
static struct rule check_table(struct walk *walk, const struct code *code, struct rule rule)
{
	struct caller by_table, by_code;

	if (walk->machine->link == NO_REGISTER || (rule.flags & RULE_SIGNAL) ||
	    !code_follows_frame_change(code, code_address(code, walk->frame)))
		return rule;
	struct rule analysed = analyse_frame(walk, code);

	if (analysed.kind != RULE_STEP || apply_rule(walk, &analysed, &by_code))
		return rule;
	bool agree = !apply_rule(walk, &rule, &by_table) && by_table.cfa == by_code.cfa &&
		     by_table.pc == by_code.pc;

	return agree ? rule : analysed;
}

struct rule find_rule(struct walk *walk)
{
	const struct frame *frame = walk->frame;
	struct code code;

	if (!has_code(walk, frame))
		return (struct rule){ .kind = RULE_NONE };
	struct rule_cache *cache = walk->walker->cache;
	const struct rule *cached = rule_cache_find(cache, rule_tag(frame));

	if (cached && cached->kind)
		return *cached;
	struct rule none = { .kind = RULE_NONE, .uses = cached ? cached->uses + 1 : 0 };
	bool has_stack = knows(walk, walk->machine->sp) && !walk->state->no_guessing;

	if (cached) {
		if (!has_stack || none.uses > LAST_RETRY)
			return none;
		rule_cache_keep(cache, rule_tag(frame), &none);
	}
	if (none.uses & (none.uses - 1) || !open_code(walk, frame, &code))
		return none;

	struct rule rule = table_rule(walk, &code, frame);
	bool settled = rule.kind != RULE_LATER;

	if (!settled || rule.kind == RULE_NONE) {
		rule.kind = code_starts_program(&code, code_address(&code, frame), is_return(frame))
				    ? RULE_ENTRY
				    : RULE_NONE;
		settled &= has_stack || rule.kind || !walk->state->stack;
		if (!rule.kind && has_stack)
			rule = analyse_frame(walk, &code);
	} else if ((rule.flags & RULE_ONLY_AT_CALLS) && !is_return(frame) && walk->known) {
		struct rule analysed = analyse_frame(walk, &code);

		rule.flags |= RULE_GUESSED;
		rule = analysed.kind == RULE_STEP ? analysed : rule;
	} else if (rule.kind == RULE_STEP && !is_return(frame) && has_stack) {
		rule = check_table(walk, &code, rule);
	}
	if (rule.kind == RULE_NONE)
		rule = none;
	if (settled)
		rule_cache_keep(cache, rule_tag(frame), &rule);
	return rule;
}

static bool rests_on_guess(const struct trace *trace)
{
	for (size_t i = 0; i < trace->depth; i++)
		if (trace->frames[i].flags & PROF_FRAME_GUESSED)
			return true;
	return false;
}

enum prof_stop review_table(struct walk *walk, struct rule *rule, struct caller *caller)
{
	struct code code;
	struct rule analysed = { .kind = RULE_NONE };

	/* The fault is likelier that guess's, and must not cost later walks a sound rule. */
	if (rests_on_guess(walk->trace))
		return apply_rule(walk, rule, caller);
	if (open_code(walk, walk->frame, &code))
		analysed = analyse_frame(walk, &code);
	if (analysed.kind == RULE_STEP)
		*rule = analysed;
	rule->flags |= RULE_REVIEWED;
	rule_cache_keep(walk->walker->cache, rule_tag(walk->frame), rule);
	return apply_rule(walk, rule, caller);
}
