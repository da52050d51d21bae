/*
 * Remembers a rule for each of 32,768 tags.
 *
 * The recorder wakes up to cold CPU caches, so what counts is the lines that a look-up touches.
 * A set of eight entries fills one line. That an entry fits in a word has two reasons: the set
 * tells part of the tag, and programs have only a few hundred distinct rules, which are interned.
 */
#ifndef PROF_RULE_CACHE_H
#define PROF_RULE_CACHE_H

#include "../arch/rule.h"

struct rule_cache;

/* NULL without memory. */
struct rule_cache *rule_cache_create(void);
void rule_cache_destroy(struct rule_cache *cache);
/* NULL if the tag has none. Valid until the next rule is kept. */
const struct rule *rule_cache_find(struct rule_cache *cache, uint64_t tag);
void rule_cache_keep(struct rule_cache *cache, uint64_t tag, const struct rule *rule);

#endif
