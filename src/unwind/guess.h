/*
 * A rule for code that has no tables. The code proposes (explore.h) and the stack decides: a
 * candidate must lead to an address that directly follows a call. A doubtful one must also agree
 * with the function that this call calls, where that is known.
 */
#ifndef PROF_GUESS_H
#define PROF_GUESS_H

#include "explore.h"

enum verdict {
	VERDICT_WRONG,
	VERDICT_UNSEEN, /* the return address would lie beyond the copy of the stack */
	VERDICT_PLAUSIBLE,
};

struct evidence {
	uint64_t cfa;
	uint64_t callee; /* what the call calls, if that is direct and in the same file; else 0 */
};

struct judge {
	/* Tries a rule on the frame in hand, and leaves the code readable. */
	enum verdict (*try_rule)(void *context, const struct rule *rule, struct evidence *evidence);
	void *context;
};

struct rule guess_rule(struct explorer *explorer, const struct code *code, uint64_t address,
		       bool is_return, const struct judge *judge);

#endif
