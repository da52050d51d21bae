#include "guess.h"

/* In instructions. A guess that spends them all takes about two milliseconds. */
#define RETURN_BUDGET 6000
#define CALLEE_BUDGET 4000
#define SEARCH_BUDGET 12000

#define SCANNED_WORDS 256

#define PROLOGUE_REACH (8 * KIB) /* how far back a function's start is looked for */
#define PROLOGUE_FENCE 1024	 /* and how far beyond the address its paths may stray */
#define MOST_DOUBTS 4

struct guess {
	struct explorer *explorer;
	const struct code *code;
	uint64_t address;
	const struct judge *judge;
	struct rule rule;
	bool met_goal;
	uint64_t link_callee; /* of the doubt being settled, if that rests on the link register */
	size_t doubt_count;
	struct doubt {
		struct rule rule;
		struct evidence evidence;
	} doubts[MOST_DOUBTS];
};

static enum verdict try_candidate(const struct guess *guess, const struct rule *rule,
				  struct evidence *evidence)
{
	return guess->judge->try_rule(guess->judge->context, rule, evidence);
}

static void add_doubt(struct guess *guess, const struct rule *rule, struct evidence evidence)
{
	for (size_t i = 0; i < guess->doubt_count; i++)
		if (guess->doubts[i].evidence.cfa == evidence.cfa)
			return;
	if (guess->doubt_count < MOST_DOUBTS)
		guess->doubts[guess->doubt_count++] = (struct doubt){ *rule, evidence };
}

static bool take_candidate(void *context, const struct rule *rule, bool doubtful)
{
	struct guess *guess = context;
	struct evidence evidence;
	enum verdict verdict = try_candidate(guess, rule, &evidence);

	if (doubtful && verdict == VERDICT_PLAUSIBLE)
		add_doubt(guess, rule, evidence);
	if (doubtful || verdict == VERDICT_WRONG)
		return false;
	guess->rule = *rule;
	return true;
}

static bool take_first_plausible(void *context, const struct rule *rule, bool doubtful)
{
	const struct guess *guess = context;

	(void)doubtful;
	take_candidate(context, rule, true);
	return guess->doubt_count;
}

/* A sweep may run into the next function, whose return leaves the link register as it is now. */
static bool take_first_restored(void *context, const struct rule *rule, bool doubtful)
{
	const struct guess *guess = context;

	return take_first_plausible(context, rule, doubtful) &&
	       guess->doubts[guess->doubt_count - 1].rule.pc.kind == PLACE_SAVED;
}

/*
 * A switch's jump looks like a tail call while the link register is still the caller's. It is none
 * if the frame that the function has at its switch is there, and holds that link too.
 */
static bool has_saved_link(const struct guess *guess, const struct rule *at_switch)
{
	struct evidence evidence;

	return guess->link_callee && at_switch->pc.kind == PLACE_SAVED &&
	       try_candidate(guess, at_switch, &evidence) == VERDICT_PLAUSIBLE &&
	       evidence.callee == guess->link_callee;
}

static bool take_from_callee(void *context, const struct rule *rule, bool doubtful)
{
	struct guess *guess = context;

	guess->met_goal |= !doubtful;
	return (!doubtful || has_saved_link(guess, rule)) && take_candidate(guess, rule, false);
}

/*
 * A return address may be left over from an earlier call. If its callee leads to our address, the
 * path from there gives the rule; if it can't lead there, the candidate is wrong.
 */
static bool settle_doubts(struct guess *guess)
{
	const struct doubt *unrefuted = NULL;

	for (const struct doubt *doubt = guess->doubts; doubt < guess->doubts + guess->doubt_count;
	     doubt++) {
		struct quest quest = { guess->code,
				       doubt->evidence.callee,
				       .goal = guess->address,
				       .budget = CALLEE_BUDGET,
				       take_from_callee,
				       guess };

		guess->met_goal = false;
		guess->link_callee = doubt->rule.pc.kind == PLACE_VALUE ? quest.start : 0;
		enum quest_end end = quest.start ? explore(guess->explorer, &quest) : QUEST_OPEN;

		guess->link_callee = 0;
		if (end == QUEST_TAKEN)
			return true;
		if (end == QUEST_OPEN && !guess->met_goal &&
		    (!unrefuted || unrefuted->rule.pc.kind < doubt->rule.pc.kind))
			unrefuted = doubt;
	}
	guess->doubt_count = 0;
	if (unrefuted)
		guess->rule = unrefuted->rule;
	return unrefuted;
}

/* For a function that never returns: a direct call to it, found on the stack, tells its start. */
static bool scan_stack(struct guess *guess)
{
	const struct machine *machine = guess->code->machine;
	unsigned budget = SEARCH_BUDGET;

	for (int words = 1; words <= SCANNED_WORDS && budget; words++) {
		struct rule slot = {
			RULE_STEP, RULE_GUESSED,
			.cfa = place_at(PLACE_VALUE, machine->sp, words * machine->word_size),
			.pc = place_at(PLACE_SAVED, REGISTER_CFA, -machine->word_size)
		};
		struct evidence evidence;

		if (try_candidate(guess, &slot, &evidence) != VERDICT_PLAUSIBLE || !evidence.callee)
			continue;
		struct quest quest = { guess->code,
				       evidence.callee,
				       .goal = guess->address,
				       .budget = LESSER(budget, CALLEE_BUDGET),
				       take_from_callee,
				       guess };

		budget -= quest.budget;
		if (explore(guess->explorer, &quest) == QUEST_TAKEN)
			return true;
		budget += quest.budget;
	}
	return false;
}

/* The size of an instruction that saves a register or makes room, as in a prologue; else 0. */
static unsigned opens_frame(const struct code *code, uint64_t address)
{
	struct instruction instruction = { .state = 0 };
	unsigned sp = code->machine->sp;

	code_decode(code, address, &instruction);
	for (size_t i = 0; instruction.flow == FLOW_NEXT && i < instruction.effect_count; i++) {
		const struct effect *effect = &instruction.effects[i];

		if (effect->kind == EFFECT_SET && effect->to == sp && effect->from == sp &&
		    effect->offset < 0)
			return instruction.size;
	}
	return 0;
}

/* A function may make room, as for variable arguments, before it saves its return address. */
static bool continues_prologue(const struct code *code, uint64_t address, unsigned step)
{
	for (unsigned back = step; code->machine->link != NO_REGISTER && back <= 4; back += step)
		if (opens_frame(code, address - back) == back)
			return true;
	return false;
}

/* Failing that: tries what may be its start, from the nearest on back. */
static bool search_prologue(struct guess *guess)
{
	const struct machine *machine = guess->code->machine;
	unsigned step = machine->is_second_set && !(guess->address & 1) ? 4 : machine->alignment;
	unsigned budget = SEARCH_BUDGET;

	for (uint64_t back = step; back <= LESSER(guess->address, PROLOGUE_REACH) && budget;
	     back += step) {
		struct quest quest = { guess->code,
				       guess->address - back,
				       .goal = guess->address,
				       .fence = guess->address + PROLOGUE_FENCE,
				       LESSER(budget, CALLEE_BUDGET),
				       take_first_plausible,
				       guess };

		if (!opens_frame(guess->code, quest.start) ||
		    continues_prologue(guess->code, quest.start, step))
			continue;
		budget -= quest.budget;
		explore(guess->explorer, &quest);
		budget += quest.budget - LESSER(quest.budget, 32); /* what it costs to set out */
		if (settle_doubts(guess))
			return true;
	}
	return false;
}

struct rule guess_rule(struct explorer *explorer, const struct code *code, uint64_t address,
		       bool is_return, const struct judge *judge)
{
	struct guess guess = { explorer, code, address, judge, .rule.kind = RULE_NONE };
	struct quest quest = { code,	       address, is_return, .budget = RETURN_BUDGET,
			       take_candidate, &guess };

	enum quest_end end = explore(explorer, &quest);

	if (end == QUEST_TAKEN)
		return guess.rule;
	if (is_return && code_ends_thread(code, address))
		return (struct rule){ .kind = RULE_ENTRY };
	if (settle_doubts(&guess))
		return guess.rule;
	quest = (struct quest){
		code,	address,      is_return, .budget = RETURN_BUDGET, take_first_restored,
		&guess, .sweep = true
	};
	if (end == QUEST_OPEN)
		explore(explorer, &quest);
	if (settle_doubts(&guess))
		return guess.rule;
	if (scan_stack(&guess) || search_prologue(&guess) || is_return ||
	    !code->machine->is_second_set)
		return guess.rule;
	/* An interrupted pc may have been taken for the wrong instruction set. */
	quest = (struct quest){ code, address ^ 1, .budget = RETURN_BUDGET, take_candidate,
				&guess };
	explore(explorer, &quest);
	return guess.rule;
}
