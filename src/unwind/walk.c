#include "walk.h"

#include "../base/cursor.h"
#include "guess.h"

#define CACHED_RULE_BITS 13
#define CACHED_CALL_BITS 11
#define LARGEST_COPY (64 * KIB)
#define LONGEST_ARGUMENTS (2 * MIB)
#define AUXILIARY_WORDS 32 /* at the least, between argv and its texts */
#define INDEXING_SLICES 4  /* of a table that is not ready, before a guess stands in */

struct rule_cache {
	struct cached_rule {
		uint64_t tag;
		struct rule rule;
	} rules[1 << CACHED_RULE_BITS];
	uint64_t calls[1 << CACHED_CALL_BITS]; /* tags of addresses that follow a call */
};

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

void walker_free(struct walker *walker)
{
	mem_free(walker->cache);
	mem_free(walker->explorer);
}

static bool is_return(const struct frame *frame)
{
	return frame->flags & PROF_FRAME_RETURN;
}

/* Where an address's lowest bit selects the instruction set, it stays in `pc` but not in `address`.
 */
static bool locate_frame(const struct walk *walk, uint64_t pc, unsigned flags, struct frame *frame)
{
	uint64_t back = flags & PROF_FRAME_RETURN ? 1 : 0;
	uint64_t plain = walk->machine && walk->machine->alignment > 1 ? pc & ~UINT64_C(1) : pc;
	const struct map *map = maps_find(walk->state->maps, plain - back);

	*frame = (struct frame){ map ? map->module : walk->walker->modules->unknown, plain, flags,
				 pc };
	if (!map || map->module->kind == PROF_MODULE_JIT)
		return map;

	struct module *module = map->module;
	uint64_t offset = plain - map->start + map->offset;

	if (module->fd < 0) {
		module->place.tid = walk->state->tid;
		module->place.start = map->start;
		module->place.size = map->end - map->start;
	}
	if (!module->parsed)
		module_read(walk->walker->modules, module);
	if (module->image && elf_address_of(&module->image->elf, offset - back, &frame->address))
		frame->address += back;
	else
		*frame = (struct frame){ module, offset, flags | PROF_FRAME_OFFSET, pc };
	return true;
}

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

static uint64_t frame_tag(const struct frame *frame)
{
	return frame->module->image->source.serial << 41 | frame->address << 1 | is_return(frame);
}

static size_t tag_slot(uint64_t tag, unsigned bits)
{
	return (size_t)(tag * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

static uint64_t word_at(const struct machine *machine, const uint8_t *at)
{
	struct cursor cursor = cursor_over(at, machine->word_size, machine->big_endian);

	return cursor_word(&cursor, machine->word_size == 8);
}

static bool read_stack(const struct walk *walk, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - walk->state->registers[walk->machine->sp];
	size_t size = walk->state->stack_size;

	if (offset >= size || size - offset < walk->machine->word_size)
		return false;
	*word = word_at(walk->machine, walk->state->stack + offset);
	return true;
}

static bool knows(const struct walk *walk, unsigned number)
{
	return walk->known >> number & 1;
}

/* On PROF_STOP_COPY, `*value` is the address that could not be read. */
static enum prof_stop fetch(const struct walk *walk, struct place place, uint64_t cfa,
			    uint64_t *value)
{
	if (place.kind < PLACE_VALUE || (place.base != REGISTER_CFA && !knows(walk, place.base)))
		return PROF_STOP_NO_RULE;
	*value = place.base == REGISTER_CFA ? cfa : walk->registers[place.base];
	*value = (*value + (uint64_t)(int64_t)place.offset) & walk->mask;
	if (place.kind == PLACE_VALUE || read_stack(walk, *value, value))
		return PROF_STOP_WHOLE;
	return *value < walk->state->registers[walk->machine->sp] ? PROF_STOP_NO_RULE
								  : PROF_STOP_COPY;
}

static void fetch_kept(const struct walk *walk, const struct rule *rule, struct caller *caller)
{
	for (size_t i = 0; i < KEPT_REGISTERS; i++) {
		unsigned number = walk->machine->kept[i];
		uint64_t *value = &caller->kept[i];

		*value = UINT64_MAX;
		caller->has_kept[i] =
			number != NO_REGISTER && !fetch(walk, rule->kept[i], caller->cfa, value);
		/* In an epilogue, tables still give the slot that a register has been popped from.
		 */
		bool popped = !caller->has_kept[i] && *value < walk->registers[walk->machine->sp];

		if ((rule->kept[i].kind == PLACE_SAME || popped) && knows(walk, number)) {
			*value = walk->registers[number];
			caller->has_kept[i] = true;
		}
	}
}

/* The signature takes the bits that addresses don't, and how many they take is up to the kernel. */
static uint64_t strip_signature(const struct walk *walk, uint64_t pc)
{
	static const uint8_t address_bits[] = { 52, 48, 47, 42, 39, 36 };

	for (size_t i = 0; i < COUNT_OF(address_bits) && !maps_find(walk->state->maps, pc - 1); i++)
		pc &= (UINT64_C(1) << address_bits[i]) - 1;
	return pc;
}

/* Returns PROF_STOP_WHOLE if the rule leads up the stack to an address in code. */
static enum prof_stop apply_rule(const struct walk *walk, const struct rule *rule,
				 struct caller *caller)
{
	uint64_t sp = walk->registers[walk->machine->sp];
	bool interrupted = rule->flags & RULE_SIGNAL;
	enum prof_stop stop = fetch(walk, rule->cfa, 0, &caller->cfa);

	caller->pc = caller->cfa;
	if (stop)
		return stop;
	caller->cfa = (caller->cfa + (uint64_t)(int64_t)rule->cfa_addend) & walk->mask;
	/* Only a frame that was interrupted can have its return address still in a register. */
	if (!interrupted && (caller->cfa < sp || (caller->cfa == sp && is_return(walk->frame))))
		return PROF_STOP_STALLED;
	stop = fetch(walk, rule->pc, caller->cfa, &caller->pc);
	if (stop)
		return stop;
	if (walk->machine->signs_returns)
		caller->pc = strip_signature(walk, caller->pc);
	if (!locate_frame(walk, caller->pc, interrupted ? 0 : PROF_FRAME_RETURN, &caller->frame))
		return PROF_STOP_UNMAPPED;
	fetch_kept(walk, rule, caller);
	return PROF_STOP_WHOLE;
}

/* Whether a frame's address is one that a function returns to. Code that we can't read passes. */
static bool is_return_site(const struct walk *walk, const struct frame *frame, uint64_t *callee)
{
	struct code code;
	uint64_t target = 0;

	if (!has_code(walk, frame))
		return true;
	uint64_t tag = frame_tag(frame),
		 *cached = &walk->walker->cache->calls[tag_slot(tag, CACHED_CALL_BITS)];

	if ((*cached == tag && !callee) || !open_code(walk, frame, &code))
		return true;
	if (!code_follows_call(&code, code_address(&code, frame), &target) &&
	    !code_trampoline(&code, code_address(&code, frame), true).kind)
		return false;
	*cached = tag;
	if (callee)
		*callee = target;
	return true;
}

/*
 * Whether argc and argv lie there, as at a program's start. Where the entry jumps on, as musl's
 * does, the outermost function has that CFA, and for a return address whatever the link register
 * held.
 */
static bool is_initial_stack(const struct walk *walk, uint64_t sp)
{
	uint64_t size = walk->machine->word_size, count, first, end, variable;

	return walk->machine->link != NO_REGISTER && read_stack(walk, sp, &count) &&
	       count < LONGEST_ARGUMENTS && read_stack(walk, sp + size, &first) &&
	       first - sp < LONGEST_ARGUMENTS && read_stack(walk, sp + size * (count + 1), &end) &&
	       !end && first > sp + size * (count + AUXILIARY_WORDS) &&
	       read_stack(walk, sp + size * (count + 2), &variable) &&
	       (!variable || variable - first < LONGEST_ARGUMENTS);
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

/* Whether the frame pointer is set up in the frame in hand, by what another rule makes of it. */
static bool is_framed(const struct walk *walk, const struct rule *rule)
{
	struct caller by_rule, by_pointer;
	enum prof_stop stop = apply_rule(walk, rule, &by_rule);

	/* Beyond the copy, `pc` is where the return address lies. */
	return (!stop || stop == PROF_STOP_COPY) &&
	       stop == apply_rule(walk, &walk->machine->frame_rule, &by_pointer) &&
	       by_rule.pc == by_pointer.pc && (stop || by_rule.kept[0] == by_pointer.kept[0]);
}

static struct rule table_rule(const struct walk *walk, const struct code *code,
			      const struct frame *frame)
{
	struct rule rule = code_trampoline(code, code_address(code, frame), is_return(frame));

	uint64_t target;

	if (rule.kind || walk->walker->without_tables)
		return rule;
	rule.kind = RULE_LATER;
	for (int slice = 0; slice < INDEXING_SLICES && rule.kind == RULE_LATER; slice++)
		rule = image_rule(code->image, walk->machine, frame->address - is_return(frame));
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

	if (!walker->explorer)
		walker->explorer = explorer_create();
	if (walker->explorer)
		rule = guess_rule(walker->explorer, code, code_address(code, walk->frame),
				  is_return(walk->frame), &(struct judge){ try_on_stack, walk });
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

static struct cached_rule *cache_slot(const struct walk *walk)
{
	return &walk->walker->cache->rules[tag_slot(frame_tag(walk->frame), CACHED_RULE_BITS)];
}

/* Of the frame in hand. A guess needs its registers, so along the kernel's chain there is none. */
static struct rule find_rule(struct walk *walk)
{
	const struct frame *frame = walk->frame;
	struct code code;

	if (!has_code(walk, frame))
		return (struct rule){ .kind = RULE_NONE };
	uint64_t tag = frame_tag(frame);
	struct cached_rule *cached = cache_slot(walk);

	if (cached->tag == tag)
		return cached->rule;
	if (!open_code(walk, frame, &code))
		return (struct rule){ .kind = RULE_NONE };

	struct rule rule = table_rule(walk, &code, frame);
	bool settled = rule.kind != RULE_LATER, has_stack = knows(walk, walk->machine->sp);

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
	if (settled)
		*cached = (struct cached_rule){ tag, rule };
	return rule;
}

static bool add_frame(struct walk *walk, const struct frame *frame)
{
	struct trace *trace = walk->trace;

	if (trace->depth >= walk->state->most_frames) {
		trace->stop = trace->depth == PROF_MAX_DEPTH ? PROF_STOP_DEPTH : PROF_STOP_BEHIND;
		return false;
	}
	walk->frame = &trace->frames[trace->depth++];
	*walk->frame = *frame;
	return true;
}

static bool keeps_frame_pointer(const struct walk *walk, const struct rule *rule)
{
	return rule->kind == RULE_NONE ||
	       (rule->kind == RULE_STEP && !(rule->flags & RULE_SIGNAL) &&
		((rule->flags & RULE_FRAMED) || rule->cfa.base == walk->machine->fp));
}

/*
 * Adds the chain's entries from `first` on. The kernel followed whatever the frame pointer held,
 * so a careful walk ends at the first function that does not set one up.
 */
static enum prof_stop follow_chain(struct walk *walk, size_t first, bool careful)
{
	const struct chain *chain = &walk->state->chain;
	struct frame frame;

	walk->known = 0;
	for (size_t i = first; i < chain->count; i++) {
		if (!locate_frame(walk, chain->at[i], PROF_FRAME_RETURN, &frame) ||
		    (careful && !is_return_site(walk, &frame, NULL)))
			break;
		if (!add_frame(walk, &frame))
			return walk->trace->stop;
		struct rule rule = find_rule(walk);

		if (rule.kind == RULE_ENTRY)
			return PROF_STOP_WHOLE;
		if (careful && !keeps_frame_pointer(walk, &rule))
			break;
	}
	return careful ? PROF_STOP_COPY : PROF_STOP_CHAIN;
}

/* The place in the kernel's chain of the frame in hand's caller, or 0: retraces the kernel's walk.
 */
static size_t place_in_chain(const struct walk *walk)
{
	const struct machine *machine = walk->machine;
	const struct rule *rule = &machine->frame_rule;
	uint64_t fp = walk->state->registers[machine->fp];

	for (size_t place = 1; place < walk->state->chain.count && knows(walk, machine->fp);
	     place++) {
		if (fp == walk->registers[machine->fp])
			return place;
		if (!read_stack(walk,
				fp + (uint64_t)(int64_t)(rule->cfa.offset + rule->kept[0].offset),
				&fp))
			break;
	}
	return 0;
}

static enum prof_stop try_frame_pointer(const struct walk *walk, struct caller *caller)
{
	const struct machine *machine = walk->machine;

	if (machine->frame_rule.kind != RULE_STEP || !knows(walk, machine->fp) ||
	    walk->registers[machine->fp] % machine->word_size)
		return PROF_STOP_NO_RULE;
	enum prof_stop stop = apply_rule(walk, &machine->frame_rule, caller);

	if (stop == PROF_STOP_COPY && place_in_chain(walk))
		return stop;
	return !stop && is_return_site(walk, &caller->frame, NULL) ? stop : PROF_STOP_NO_RULE;
}

/* The tables of hand-written code are often wrong: glibc's memcpy for i386 is one such. */
static enum prof_stop review_table(struct walk *walk, struct rule *rule, struct caller *caller)
{
	struct code code;
	struct rule analysed = { .kind = RULE_NONE };

	if (open_code(walk, walk->frame, &code))
		analysed = analyse_frame(walk, &code);
	if (analysed.kind == RULE_STEP)
		*rule = analysed;
	rule->flags |= RULE_REVIEWED;
	*cache_slot(walk) = (struct cached_rule){ frame_tag(walk->frame), *rule };
	return apply_rule(walk, rule, caller);
}

/* Finds the caller. `rule` becomes the one that did. */
static enum prof_stop find_caller(struct walk *walk, struct rule *rule, struct caller *caller)
{
	enum prof_stop stop =
		rule->kind == RULE_STEP ? apply_rule(walk, rule, caller) : PROF_STOP_NO_RULE;

	if ((stop == PROF_STOP_UNMAPPED || (!stop && (rule->flags & RULE_GUESSED) &&
					    !is_return_site(walk, &caller->frame, NULL))) &&
	    is_initial_stack(walk, caller->cfa)) {
		rule->kind = RULE_ENTRY;
		return PROF_STOP_WHOLE;
	}
	if (rule->kind == RULE_STEP &&
	    !(rule->flags & (RULE_GUESSED | RULE_SIGNAL | RULE_REVIEWED)) &&
	    (stop == PROF_STOP_UNMAPPED ||
	     (!stop && !is_return(walk->frame) && !is_return_site(walk, &caller->frame, NULL))))
		stop = review_table(walk, rule, caller);
	if ((rule->flags & RULE_GUESSED) && stop != PROF_STOP_COPY &&
	    (stop || !is_return_site(walk, &caller->frame, NULL)))
		stop = PROF_STOP_NO_RULE;
	if (stop != PROF_STOP_NO_RULE)
		return stop;
	/* Interrupted in a leaf or a prologue, the frame pointer is still the caller's. */
	*rule = walk->machine->frame_rule;
	rule->flags |= is_return(walk->frame) ? 0 : RULE_GUESSED;
	return try_frame_pointer(walk, caller);
}

static void become_caller(struct walk *walk, const struct rule *rule, const struct caller *caller)
{
	const struct machine *machine = walk->machine;

	walk->known = rule->flags & RULE_LOOSE ? 0 : UINT64_C(1) << machine->sp;
	walk->registers[machine->sp] = caller->cfa;
	for (size_t i = 0; i < KEPT_REGISTERS; i++) {
		if (!caller->has_kept[i] ||
		    (machine->kept[i] == machine->link && !(rule->flags & RULE_SIGNAL)))
			continue;
		walk->known |= UINT64_C(1) << machine->kept[i];
		walk->registers[machine->kept[i]] = caller->kept[i];
	}
}

static enum prof_stop leave_copy(struct walk *walk, const struct rule *rule, uint64_t wanted)
{
	size_t place = is_framed(walk, rule) ? place_in_chain(walk) : 0, depth = walk->trace->depth;
	enum prof_stop stop = place ? follow_chain(walk, place, true) : PROF_STOP_COPY;

	if (depth < walk->trace->depth && (rule->flags & RULE_GUESSED))
		walk->trace->frames[depth].flags |= PROF_FRAME_GUESSED;
	walk->walker->wanted = wanted;
	return stop;
}

static enum prof_stop walk_frames(struct walk *walk)
{
	for (;;) {
		struct rule rule = find_rule(walk);
		struct caller caller;

		/* A handler "returns" to the first instruction of its trampoline. */
		if (rule.flags & RULE_SIGNAL)
			walk->frame->flags &= ~(unsigned)PROF_FRAME_RETURN;
		if (rule.kind == RULE_ENTRY)
			return PROF_STOP_WHOLE;
		if (rule.kind == RULE_CORRUPT)
			return PROF_STOP_BAD_TABLE;
		enum prof_stop stop = find_caller(walk, &rule, &caller);

		if (rule.kind == RULE_ENTRY)
			return PROF_STOP_WHOLE;
		/* RISC-V leaves the link of the call to execve, which may look like a caller. */
		if (stop && is_return(walk->frame) &&
		    is_initial_stack(walk, walk->registers[walk->machine->sp])) {
			walk->trace->depth--;
			return PROF_STOP_WHOLE;
		}
		if (stop == PROF_STOP_COPY)
			return leave_copy(walk, &rule, caller.pc);
		/* It may be no caller, but an exception's landing pad in a return address's place.
		 */
		if (stop == PROF_STOP_UNMAPPED && is_return(walk->frame))
			walk->frame->flags |= PROF_FRAME_GUESSED;
		if (stop)
			return stop;
		caller.frame.flags |= rule.flags & RULE_GUESSED ? PROF_FRAME_GUESSED : 0;
		if (!add_frame(walk, &caller.frame))
			return walk->trace->stop;
		become_caller(walk, &rule, &caller);
		if ((rule.flags & RULE_SIGNAL) &&
		    caller.cfa - walk->state->registers[walk->machine->sp] > LARGEST_COPY)
			return PROF_STOP_OTHER_STACK;
	}
}

/* Adds the leaf, and tells whether the walk can go on. */
static bool begin_walk(struct walk *walk, uint64_t pc)
{
	struct frame leaf;
	bool mapped = locate_frame(walk, pc, 0, &leaf);

	walk->trace->stop = PROF_STOP_UNMAPPED;
	if (walk->machine && !walk->walker->cache)
		walk->walker->cache = mem_alloc(sizeof(*walk->walker->cache));
	if (walk->machine && !walk->walker->cache) {
		walk->trace->stop = PROF_STOP_NO_RULE;
		mapped = false;
	}
	return add_frame(walk, &leaf) && mapped;
}

void walk_stack(struct walker *walker, const struct user_state *state, struct trace *trace)
{
	struct walk walk = { walker,
			     state,
			     state->machine,
			     trace,
			     .mask = state->machine->word_size == 8 ? UINT64_MAX : UINT32_MAX,
			     .known = (UINT64_C(1) << REGISTER_COUNT) - 1 };

	memcpy(walk.registers, state->registers, sizeof(walk.registers));
	if (begin_walk(&walk, state->registers[REGISTER_PC]))
		trace->stop = walk_frames(&walk);
}

void walk_chain(struct walker *walker, const struct user_state *state, struct trace *trace)
{
	struct walk walk = { walker, state, state->machine, trace, .known = 0 };

	if (begin_walk(&walk, state->chain.at[0]))
		trace->stop = follow_chain(&walk, 1, false);
}
