#include "hotplug.h"

#include "../base/sys.h"

#define CPU_CHECK_GAP (150 * MILLISECOND)

/* Returns 0 also for a CPU that is offline, whose `enabled` stays 0. */
static int watch_cpu(struct capture *capture, uint32_t station, struct error *error)
{
	int result = capture_open_event(capture, station, TRACKER, WHOLE_MACHINE, 0);
	uint32_t event = 0;

	if (result == -ENODEV)
		return 0;
	capture->stations.at[station].enabled = !result;
	while (!result && event < capture->options->event_count)
		result = capture_open_event(capture, station, event++, WHOLE_MACHINE, 0);
	if (result)
		explain_open_failure(&capture->options->events[event ? event - 1 : 0],
				     WHOLE_MACHINE, result, error);
	return result;
}

int hotplug_watch_machine(struct capture *capture, struct error *error)
{
	int result = 0;

	capture->machine_wide = true;
	for (uint32_t station = 0; !result && station < capture->stations.count; station++)
		result = watch_cpu(capture, station, error);
	capture->cpus_checked_at = sys_now();
	return result;
}

/* An event's time stands still once its CPU has gone, even if that is back by now. */
static void retire_dead_events(struct capture *capture)
{
	table_each(struct descriptor, descriptor, &capture->descriptors) {
		if (descriptor->event != TRACKER)
			continue;
		struct station *at = &capture->stations.at[descriptor->station];
		uint64_t enabled = capture_read_counts(descriptor->fd).enabled;

		at->enabled = enabled > at->enabled ? enabled : 0;
	}
	for (uint32_t id = (uint32_t)capture->descriptors.count; id; id--) {
		struct descriptor dead =
			*(struct descriptor *)table_entry(&capture->descriptors, id);

		if (capture->stations.at[dead.station].enabled)
			continue;
		struct abi_counts counts = capture_read_counts(dead.fd);
		struct abi_counts *sum = &capture_tally(capture, dead.station, dead.event)->retired;

		sum->count += counts.count;
		sum->enabled += counts.enabled;
		sum->running += counts.running;
		sum->lost += counts.lost;
		sys_close(&dead.fd);
		table_remove(&capture->descriptors, &dead.id);
	}
}

static void note_unwatched(struct capture *capture, uint32_t cpu, const char *remedy)
{
	notes_add(capture->notes, remedy, "CPU %" PRIu32 " came online, and is not sampled", cpu);
}

/* Even one that can't be sampled gets a station, so that it is noted only once. */
static void add_new_cpus(struct capture *capture)
{
	struct cpus online, known = { 0 };

	cpus_online(&online);
	vec_each(station, &capture->stations)
		cpus_add(&known, station->cpu);
	for (uint32_t cpu = 0, left = online.count; left; cpu++) {
		if (!cpus_has(&online, cpu))
			continue;
		left--;
		if (cpus_has(&known, cpu) || !capture_add_station(capture, cpu))
			continue;
		if (!capture->machine_wide)
			note_unwatched(capture, cpu,
				       "record with -a, which follows CPUs that are added");
		else if (capture_open_station(capture,
					      &capture->stations.at[capture->stations.count - 1],
					      capture->options->ring_size))
			note_unwatched(capture, cpu, "raise the limit on locked memory: ulimit -l");
		capture_list_polled(capture);
	}
}

bool hotplug_follow(struct capture *capture)
{
	struct error error;
	bool resumed = false;

	if (sys_now() - capture->cpus_checked_at < CPU_CHECK_GAP)
		return false;
	add_new_cpus(capture);
	if (capture->machine_wide)
		retire_dead_events(capture);
	for (uint32_t i = 0; capture->machine_wide && i < capture->stations.count; i++) {
		struct station *at = &capture->stations.at[i];

		if (at->enabled || !at->tasks.page)
			continue;
		int result = watch_cpu(capture, i, &error);

		if (!at->enabled)
			continue;
		resumed = true;
		if (result)
			note_unwatched(capture, at->cpu, error.cause);
		else if (!capture->noted_hotplug)
			notes_add(capture->notes,
				  "to miss nothing, keep the CPUs online while recording",
				  "CPU %" PRIu32
				  " came online: up to 0.4 s after each such change is not sampled",
				  at->cpu);
		capture->noted_hotplug |= !result;
	}
	capture->cpus_checked_at = sys_now();
	return resumed;
}
