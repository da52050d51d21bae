/*
 * Sums blocks as they are sealed, one interval at a time, and ranks the rows of the interval that
 * is shown. Nothing outlasts its interval but the reader's objects, which go with their epoch.
 */
#ifndef PROF_LIVE_H
#define PROF_LIVE_H

#include "../record/recorder.h"
#include "../view/profile.h"

enum live_view {
	LIVE_FUNCTIONS,
	LIVE_MODULES,
	LIVE_PROCESSES,
	LIVE_THREADS
};

/* A row is known by its label, "DETAIL/NAME", in any interval. The detail has no slash. */
struct live_query {
	enum live_view view;
	uint32_t event;	     /* counted from 0 */
	struct bytes chosen; /* a label, or empty */
	/* If not 0, the rows are the chains of callers of the chosen one, from this many up. */
	unsigned depth;
	size_t chain_size; /* chains that agree in so many bytes are one */
	char filter[64];
};

struct live_row {
	double weight;
	uint32_t label;
};

struct live {
	struct prof_reader *reader;
	uint64_t duration;	   /* of what is shown */
	VEC(struct live_row) rows; /* the heaviest first */
	double idle_weight;
	struct texts labels;
	struct profile shown, open;
};

/* All of these return false without memory. `live` starts zeroed. */
bool live_open(struct live *live);
bool live_drain(struct live *live, struct recorder *recorder);
/* Ends the open interval, and shows it unless `duration` is 0. */
bool live_turn(struct live *live, uint64_t duration);
bool live_rank(struct live *live, const struct live_query *query);
void live_close(struct live *live, struct output *output);

#endif
