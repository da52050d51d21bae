/*
 * Merges all rings into one stream in time order.
 *
 * Task records are copied out as soon as they come, and wait in a sorted queue. Samples are large,
 * and wait in their rings. A round notes the clock, drains the task rings, and releases all that
 * is older than the note less a little slack. A quiet ring holds nothing back.
 *
 * Cause always precedes effect: the kernel has written a map's record before any code in the map
 * runs, so the drain finds it for every sample that is older than the note. An unrelated record
 * can still be late, if its CPU stalls between stamping and writing it. It gets the time of the
 * record before it, and `time` never falls.
 */
#ifndef PROF_ORDER_H
#define PROF_ORDER_H

#include "capture.h"

struct order_sink {
	/* At once, out of order: the moment to look at what may soon be gone. */
	void (*arrive)(void *context, struct task_record *record);
	/* In time order. Every record that has arrived comes here too. */
	void (*task)(void *context, struct task_record *record);
	void (*sample)(void *context, const struct sample *sample);
	void (*loss)(void *context, const struct loss *loss);
	void (*switched)(void *context, const struct sample *sample, enum switch_kind kind);
	/* From the stream's time `until` that one, switches may be missing. */
	void (*switches_lost)(void *context, uint64_t until);
	void *context;
};

struct address_span {
	uint64_t start, end;
};

struct ring_front {
	uint64_t time;
	uint32_t station;
};

struct order {
	struct capture *capture;
	struct order_sink sink;
	uint64_t time; /* all before this has been released */
	VEC(struct task_record *) queue;
	size_t released; /* the queue starts here */
	VEC(struct ring_front) heap;
	uint64_t *scratch;
	uint64_t credited_at;
	uint64_t lost_with_room; /* samples that the kernel dropped for reasons of its own */

	/* What the queue holds for one process, so that reading its maps is not quadratic. */
	struct {
		int32_t pid; /* or 0 */
		VEC(struct address_span) spans;
	} ahead;

	/*
	 * A thread that starts during an attach may both inherit events and get its own. Once
	 * `overlapping` is set, each thread is heard through only the first of them to speak.
	 */
	bool overlapping;
	struct table speakers;
};

bool order_open(struct order *order, struct capture *capture, struct order_sink sink,
		struct error *error);
void order_close(struct order *order);

/* Moves task records into the queue. A sink's task() and sample() may call it. */
void order_drain(struct order *order);
/* Queues a copy of a record, after those of the same time. */
void order_push(struct order *order, const struct task_record *record);
/* Returns the time up to which all has been released. */
uint64_t order_round(struct order *order);
/* Whether so many task records are queued that a round should not wait for its time. */
bool order_is_crowded(const struct order *order);
/* Once the events are stopped: releases the rest, and the losses that no record has told. */
void order_finish(struct order *order);

/*
 * /proc shows the present, which is ahead of the stream. Tells whether something read there is
 * the work of a record that is still queued, and so not yet true.
 */
bool order_is_premature(struct order *order, const struct task_record *scanned);

#endif
