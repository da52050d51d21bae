/*
 * Attaches to running processes and threads (-p, -t).
 *
 * Each thread gets events of its own, which all that it starts afterwards inherit. What starts
 * during the attach may or may not have inherited them, so further passes attach to whatever is
 * new, and the orderer sorts out those that are heard twice.
 *
 * Where that takes more descriptors than can be had, the whole machine is sampled and filtered.
 */
#ifndef PROF_ATTACH_H
#define PROF_ATTACH_H

#include "order.h"
#include "proc.h"

struct attach_job {
	int32_t tid;
	unsigned flags;
};

struct attach {
	struct table processes; /* of struct attach_target */
	struct table threads;	/* those that -t names, and when filtering their offspring */
	struct table seen;	/* processes that ran before, and threads that a pass has taken */
	VEC(struct attach_job) jobs;
	size_t jobs_done, missed, spare_descriptors;
	unsigned passes;
	uint64_t last_pass_at; /* 0 until it is planned, UINT64_MAX once it has begun */
	bool finished, filtering;
};

struct attach_target {
	int32_t id;
	bool whole; /* all of a process's threads are sampled */
	bool asked; /* for by the user; the recording ends with the last of these */
};

void attach_init(struct attach *attach);
void attach_free(struct attach *attach);
/* `name` is a pid or a process's name. */
bool attach_add_process(struct attach *attach, const char *name, struct error *error);
bool attach_add_thread(struct attach *attach, int32_t tid, struct error *error);

/* Attaches to the first thread of each target, which shows whether that is allowed. */
bool attach_start(struct attach *attach, struct capture *capture, size_t spare_descriptors,
		  struct error *error);
/* Does a slice of the rest. Returns how soon it wants the next call; UINT64_MAX for never. */
uint64_t attach_step(struct attach *attach, struct order *order);
/* To be told as soon as its record arrives. */
void attach_saw_fork(struct attach *attach, int32_t tid);
bool attach_targets_live(struct attach *attach);

/* Whether -p or -t names the thread. */
bool attach_is_sampled(const struct attach *attach, int32_t pid, int32_t tid);
/* The filter. It must see the task records in time order. */
bool attach_admits_record(struct attach *attach, const struct task_record *record);
bool attach_admits_sample(const struct attach *attach, const struct sample *sample);

#endif
