/*
 * The rows of a report, summed from a profile's cells. They form one tree for each event, whose
 * root is the row with the event's id. In a flat report all other rows hang right under it.
 *
 * In a call tree, a stack that comes back to a function goes on from that function's first row:
 * main;a;b;a;c counts as main;a;c. So each call shown took place, and no sample counts twice.
 */
#ifndef PROF_TALLY_H
#define PROF_TALLY_H

#include "profile.h"

enum tally_shape {
	TALLY_FLAT,
	TALLY_CALLEES,
	TALLY_CALLERS, /* of the profile's chosen functions */
};

enum tally_kind {
	TALLY_KEYS,	/* all of the keys in a flat report; in a tree, those of a group */
	TALLY_FUNCTION, /* in a tree */
	TALLY_LOST,
	TALLY_TRUNCATED,
};

struct tally_row {
	struct tally_key {
		uint32_t parent, kind;
		uint32_t values[PROFILE_KEYS]; /* texts or numbers */
	} key;
	uint32_t child, next; /* the heaviest first */
	uint32_t symbol;      /* a text; the name itself where several symbols share it */
	uint32_t last_cell, last_sure_cell; /* that added to the sums, so recursion counts once */
	bool recursive, shown;
	uint64_t samples; /* behind `self` */
	double self, total;
	double sure; /* the part of the total that rests on no guessed frame of this row */
};

/* `rows` is a table of struct tally_row, which the caller frees. False without memory. */
bool tally_profile(struct table *rows, const struct profile *profile, enum tally_shape shape);

static inline struct tally_row *tally_row(const struct table *rows, uint32_t id)
{
	return id ? table_entry(rows, id) : NULL;
}

#endif
