/*
 * Finds unwind rules by running code symbolically, along every branch and over every call.
 *
 * A function must undo what it did to the stack before it returns. So a path from any address to
 * a return shows where the return address is, in a prologue and an epilogue too, and without
 * knowing where the function starts. For one that never returns, a path from its start does.
 *
 * The pitfall is a call that does not return, after which a path runs on into unrelated code.
 * Paths are tried in the order of how many calls they pass, and what they give is only a candidate.
 */
#ifndef PROF_EXPLORE_H
#define PROF_EXPLORE_H

#include "../image/code.h"

struct explorer;

/* NULL without memory. Free it with mem_free(). */
struct explorer *explorer_create(void);

struct quest {
	const struct code *code;
	uint64_t start;
	bool after_call; /* `start` is a return address */
	uint64_t goal;	 /* 0: find returns. Otherwise `start` is a function's, and this is in it */
	uint64_t fence;	 /* if not 0, paths end outside `start` to `fence` */
	unsigned budget; /* of instructions; what is left afterwards */
	/*
	 * Gets each candidate, and returns true to end the quest. A doubtful one needs more proof.
	 */
	bool (*take)(void *context, const struct rule *rule, bool doubtful);
	void *context;
	/* Past a switch, whose cases no path leads to, also try the code that follows any jump. */
	bool sweep;
};

enum quest_end {
	QUEST_TAKEN,
	QUEST_EXHAUSTED, /* every path was followed to its end */
	QUEST_OPEN,	 /* some path could not be followed */
};

enum quest_end explore(struct explorer *explorer, struct quest *quest);

#endif
