/* Events by the names that perf gives them. */
#ifndef PROF_EVENT_H
#define PROF_EVENT_H

#include "../base/error.h"
#include "perf_abi.h"

struct event {
	enum abi_type type;
	uint64_t config;
	bool user, kernel; /* the modifiers :u and :k; neither means all that is allowed */
	bool off_cpu;	   /* a clock of waits, which has neither frequency nor period */
	uint8_t precise;
	uint64_t frequency, period; /* one of them, once the rate is chosen */
	char name[96];
};

/* A tracepoint's number is left for event_resolve(), since that needs permission. */
bool event_parse(struct event *event, const char *name, struct error *error);
/* On failure `*misspelled` tells a name that the kernel lacks from a lack of access. */
bool event_resolve(struct event *event, bool *misspelled, struct error *error);

static inline bool event_is_clock(const struct event *event)
{
	return event->type == ABI_SOFTWARE && event->config <= ABI_TASK_CLOCK;
}

static inline bool event_needs_pmu(const struct event *event)
{
	return event->type != ABI_SOFTWARE && event->type != ABI_TRACEPOINT;
}

/* The period of every sample, or 0 where it varies. */
uint64_t event_fixed_period(const struct event *event);
/* The expected time between two samples on a busy CPU, or 0. */
uint64_t event_step(const struct event *event);

/* Software events come in bursts, which the kernel's control of their frequency lags behind. */
static inline bool event_is_periodic(const struct event *event)
{
	return event_step(event) && (event_is_clock(event) || event_needs_pmu(event));
}

#endif
