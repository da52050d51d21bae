/* The rule for a frame: from the cache, its file's tables or its code. */
#ifndef PROF_RULES_H
#define PROF_RULES_H

#include "step.h"

/* Whether a frame's address is one that a function returns to. Code that we can't read passes. */
bool is_return_site(const struct walk *walk, const struct frame *frame, uint64_t *callee);
/* Of the frame in hand. A guess needs its registers, so along the kernel's chain there is none. */
struct rule find_rule(struct walk *walk);
/* The tables of hand-written code are often wrong: glibc's memcpy for i386 is one such. */
enum prof_stop review_table(struct walk *walk, struct rule *rule, struct caller *caller);

#endif
