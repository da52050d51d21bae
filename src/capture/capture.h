/*
 * The perf events of a recording and their rings.
 *
 * Each CPU has two rings. All sampling events write to one. A tracker event writes task records
 * to the other, so that a flood of samples can't push them out, and wakes the recorder at once,
 * while the files of a short-lived process can still be opened.
 *
 * Waits take two events. The small records of every switch go among the samples, and give the
 * times. The stacks of threads that leave the CPU go to a third ring, whose room is given back at
 * a limited rate: beyond that the kernel copies no stacks, and nothing else is lost.
 */
#ifndef PROF_CAPTURE_H
#define PROF_CAPTURE_H

#include "../base/table.h"
#include "cpus.h"
#include "features.h"
#include "records.h"
#include "ring.h"

#include <poll.h>
#include <signal.h>

enum stack_mode {
	STACKS_AUTO,
	STACKS_FP,
	STACKS_NONE,
};

/* What the user asked for. Zero means the default. */
struct capture_options {
	uint32_t event_count;
	uint64_t frequency, period;
	enum stack_mode stacks;
	uint32_t stack_size;
	bool slow_cpu;	     /* the default rate was lowered for it */
	bool data_addresses; /* and the maps that are not executable */
	size_t ring_size;
	uint64_t max_memory;  /* of the whole recorder */
	bool off_cpu;	      /* one of the events is that of waits.. */
	uint32_t wait_event;  /* ..namely this */
	uint32_t wait_stacks; /* a second on each CPU, at most */

	/* The large ones last, where they lengthen no offset. */
	struct cpus cpus;
	struct event events[PROF_MAX_EVENTS];
};

#define WHOLE_MACHINE (-1)
#define TRACKER UINT32_MAX /* in place of an event's number */

struct descriptor {
	uint64_t id; /* the kernel's; inherited copies of the event have it too */
	int fd;
	uint32_t event;
	uint32_t station; /* an index */
	bool per_task;
};

/* What belongs to one CPU. */
struct station {
	uint32_t cpu;
	struct ring tasks, samples; /* the second is not open on a CPU that -C leaves out */
	struct ring stacks;	    /* of waits; open only if those are recorded */
	uint64_t stack_credit;	    /* the bytes of it that may be given back */
	uint64_t switched_at;	    /* the latest switch away from a thread */
	uint64_t full_at;	    /* when the sample ring was seen to overflow; or 0 */
	uint64_t enabled; /* the time of the whole machine's tracker here, when last read */
	struct tally {
		uint64_t lost; /* as passed on so far */
		uint64_t throttled_since;
		struct abi_counts retired; /* of events that died with the CPU */
		bool absent;		   /* no PMU here has the event */
	} * tallies;			   /* for each event, and last for the trackers */
};

struct capture {
	struct capture_options *options; /* with the defaults filled in */
	const struct notes *notes;
	unsigned features;
	const struct platform *platform;
	VEC(struct station) stations;
	struct table descriptors;
	VEC(struct pollfd) polled; /* the rings of samples and stacks, then the task rings */
	size_t task_ring_size;
	uint64_t unfiltered; /* a bit for each event whose :u or :k the PMU can't apply */
	bool all_cpus, machine_wide, noted_hotplug;
	uint64_t tasks_woke_at, cpus_checked_at;
	uint64_t drain_gap, drain_at;	      /* see capture_wait(); 0 for none */
	uint64_t clock_offset, calibrated_at; /* the perf clock less CLOCK_MONOTONIC */

	/* The large ones last, where they lengthen no offset. */
	struct abi_attr stack_attr; /* samples the switches */
	struct abi_attr attrs[PROF_MAX_EVENTS];
};

/* Probes the kernel, chooses rates and sizes, and maps the rings. Nothing is sampled yet. */
bool capture_open(struct capture *capture, struct capture_options *options, bool whole_machine,
		  const struct notes *notes, struct error *error);
void capture_close(struct capture *capture);

enum attach_flag {
	ATTACH_TRACK_ONLY = 1,
	ATTACH_ON_EXEC = 2,
};

/*
 * Starts to record a thread and all that it starts from now on, or the whole machine. Returns 0,
 * or a negative errno with the error filled in.
 */
int capture_attach(struct capture *capture, int32_t tid, unsigned flags, struct error *error);
void capture_stop(struct capture *capture);

/*
 * The steps of opening, for a CPU that comes later. Those with an int give 0 or a negative errno.
 */
bool capture_add_station(struct capture *capture, uint32_t cpu);
int capture_open_station(struct capture *capture, struct station *station, size_t size);
void capture_list_polled(struct capture *capture);
int capture_open_event(struct capture *capture, uint32_t station, uint32_t event, int32_t tid,
		       unsigned flags);
struct abi_counts capture_read_counts(int fd);

/* The time by the clock of the records. */
uint64_t capture_now(struct capture *capture);
/* Sleeps until a ring needs reading, `timeout` has passed, or a signal outside `blocked` comes. */
bool capture_wait(struct capture *capture, uint64_t timeout, const sigset_t *blocked);

struct event_totals {
	uint64_t count, enabled, running;
};

void capture_totals(const struct capture *capture, struct event_totals *totals);
/* The kernel's count of what a station's ring lost of an event; 0 before Linux 6.0. */
uint64_t capture_lost(const struct capture *capture, uint32_t station, uint32_t event);
/* Before Linux 6.0 only the next record that fits tells of a loss, and at the end none comes. */
bool capture_hides_losses(struct capture *capture);

static inline struct tally *capture_tally(const struct capture *capture, uint32_t station,
					  uint32_t event)
{
	return &capture->stations.at[station].tallies[LESSER(event, capture->options->event_count)];
}

#endif
