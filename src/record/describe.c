#include "describe.h"

#include "../base/sys.h"

#include <sys/utsname.h>
#include <time.h>

static void describe_machine(struct bytes *text, const struct capture *capture)
{
	struct utsname system = { 0 };
	char model[128];

	uname(&system);
	cpus_model(model, sizeof(model));
	head_add(text, "host", system.nodename);
	head_add(text, "kernel", system.release);
	head_add(text, "arch", system.machine);
	head_add(text, "cpu", model);
	bytes_printf(text, "cpus: %zu\n", capture->stations.count);
}

static void describe_date(struct bytes *text, uint64_t wall)
{
	time_t seconds = (time_t)(wall / SECOND);
	struct tm date = { 0 };

	gmtime_r(&seconds, &date);
	bytes_printf(text, "date: %04d-%02d-%02dT%02d:%02d:%02dZ\n", date.tm_year + 1900,
		     date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);
}

/*
 * Below a microsecond, a timer's sample has only the jitter of its interrupt, which would be a
 * fifth of the file. Events that happen, rather than tick, keep their nanoseconds.
 */
static uint64_t choose_tick(const struct capture_options *options)
{
	for (uint32_t i = 0; i < options->event_count; i++)
		if (!event_is_periodic(&options->events[i]))
			return 1;
	return MICROSECOND;
}

/* The lines that say the most come first, for `zcat | head`. */
void write_head(struct journal *journal, struct capture *capture, const char *options,
		const char *target, uint64_t start)
{
	static const char *const stacks[] = {
		[STACKS_AUTO] = "auto", [STACKS_FP] = "fp", [STACKS_NONE] = "none"
	};
	uint64_t wall = sys_wall_time() - (capture_now(capture) - start);
	struct bytes text = { 0 };

	bytes_printf(&text, "format: %d\nwriter: prof " PROF_VERSION "\n", PROF_FORMAT_VERSION);
	describe_date(&text, wall);
	head_add(&text, "options", options);
	describe_machine(&text, capture);
	head_add(&text, "target", target);
	head_add(&text, "stacks", stacks[capture->options->stacks]);
	head_add(&text, "clock", capture->features & FEATURE_MONOTONIC ? "monotonic" : "perf");
	journal->tick = choose_tick(capture->options);
	bytes_printf(&text, "tick: %" PRIu64 "\nstart: %" PRIu64 "\nwall: %" PRIu64 "\n",
		     journal->tick, start - start % journal->tick, wall - start % journal->tick);
	for (uint32_t i = 0; i < capture->options->event_count; i++) {
		const struct event *event = &capture->options->events[i];
		uint64_t period = event_fixed_period(event), step = event_step(event);

		if (step < journal->tick) /* the writer takes it for none, so the reader must too */
			step = 0;
		journal->writer.events[i] = (struct event_coding){ period, step / journal->tick };
		bytes_printf(&text,
			     "event: %s unit=%s frequency=%" PRIu64 " period=%" PRIu64
			     " step=%" PRIu64 "\n",
			     event->name, event_is_clock(event) ? "nanoseconds" : "count",
			     event->frequency, period, step);
	}
	schema_describe(&text);
	writer_put_text(&journal->writer, "head", &text);
	vec_free(&text);
}

void write_tail(struct journal *journal, const struct capture *capture,
		const struct event_totals *totals, uint64_t end)
{
	struct bytes text = { 0 };

	bytes_printf(&text, "end: %" PRIu64 "\n", end);
	for (uint32_t i = 0; i < capture->options->event_count; i++)
		bytes_printf(&text,
			     "event: %s samples=%" PRIu64 " lost=%" PRIu64 " count=%" PRIu64
			     " enabled=%" PRIu64 " running=%" PRIu64 "\n",
			     capture->options->events[i].name, journal->events[i].samples,
			     journal->events[i].lost, totals[i].count, totals[i].enabled,
			     totals[i].running);
	writer_put_text(&journal->writer, "tail", &text);
	vec_free(&text);
}
