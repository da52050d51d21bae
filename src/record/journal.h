/*
 * Turns samples, tasks and losses into rows of the open block.
 *
 * A new frame gets its id at once, and joins a list of those to be named. Naming may have to load
 * a large symbol table, so it runs in slices between the rounds, and the block stays open until
 * that list is empty.
 */
#ifndef PROF_JOURNAL_H
#define PROF_JOURNAL_H

#include "../tasks/data.h"
#include "../unwind/unwind.h"
#include "../write/writer.h"
#include "hottest.h"
#include "namer.h"

/* A frame of which only the name is known. Its address is an id in the journal's `names`. */
#define FRAME_BY_NAME 0x8000

#define RECENT_STACKS 16
#define RECENT_DEPTH 48

/* From the root. */
struct recent_stack {
	size_t depth;
	struct stack_step {
		uint64_t address;
		uint32_t module, flags, stack;
	} steps[RECENT_DEPTH];
};

struct journal {
	struct texts names;
	bool in_pid_namespace;
	bool had_no_room;	 /* for some samples of this file */
	bool starved;		 /* of memory: new rows are dropped */
	VEC(uint32_t) anonymous; /* the open block's samples of pid 0 */
	uint64_t tick;		 /* the unit of times in rows */
	uint64_t time;		 /* of the latest row */
	size_t sealed_text;
	size_t epoch_rows;
	struct row_ref outsider;
	/* Cells that a row does not use repeat the row before, which makes their deltas 0. */
	struct {
		uint64_t start, data_address;
		int32_t parent_pid, parent_tid;
	} last;

	uint64_t lost_tasks, dropped_tasks;

	/* The large ones last, where they lengthen no offset. */
	struct hottest hottest;
	struct namer namer;
	struct writer writer;
	struct event_tally {
		uint64_t samples, weight, lost, throttles;
		uint64_t dropped; /* and not yet in a row */
		struct {
			uint64_t samples, weight, lost;
		} sealed;
	} events[PROF_MAX_EVENTS];		   /* of the present file */
	struct recent_stack recent[RECENT_STACKS]; /* by tid */
};

void event_tally_add(struct event_tally *sum, const struct event_tally *part);

void journal_init(struct journal *journal, struct output *output, struct kernel *kernel);
void journal_free(struct journal *journal);

void journal_sample(struct journal *journal, const struct sample *sample, struct thread *thread,
		    const struct trace *trace, struct datum datum);
void journal_task(struct journal *journal, const struct task_record *record, struct thread *thread);
void journal_loss(struct journal *journal, const struct loss *loss);
void journal_note(struct journal *journal, const struct error *note);

/* About the bytes that the open block will have before it is compressed. */
size_t journal_open_size(const struct journal *journal);
/* Whether the open block should be sealed before its time. */
bool journal_is_large(const struct journal *journal);
/* Names what is left, however long that takes, and sends the open block. */
void journal_seal(struct journal *journal);
/* Right after a seal. */
void journal_new_epoch(struct journal *journal);
void journal_new_file(struct journal *journal);

#endif
