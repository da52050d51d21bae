#include "capture.h"

#include "../base/sys.h"
#include "decode.h"
#include "hotplug.h"
#include "pmu.h"
#include "sizing.h"

#include <sys/prctl.h>
#include <unistd.h>

/*
 * Each wake-up is an interrupt in the recorded task. This is as much as the least exec writes.
 * The rest of its burst is fetched by the clock, for as long as more keeps coming.
 */
#define TASK_WAKE_BYTES 240
#define TASK_BURST (3 * MILLISECOND)
#define TASK_WAKE_GAP MILLISECOND
#define CALIBRATION_GAP (2 * SECOND)
#define MOST_PROBED_CPUS 16

static struct abi_attr sampling_attr(const struct capture *capture, const struct event *event)
{
	struct abi_attr attr = features_idle_attr(capture->features);

	attr.type = event->type;
	attr.config = event->config;
	attr.freq = event->frequency != 0;
	attr.period = attr.freq ? event->frequency : event->period;
	attr.precise_ip = event->precise & 3U;
	if (event->user || event->kernel) {
		attr.exclude_user = !event->user;
		attr.exclude_kernel = !event->kernel;
	}
	attr.sample_type |=
		ABI_SAMPLE_IP | (capture->options->data_addresses ? ABI_SAMPLE_ADDR : 0);
	/* A PMU tells the address only with its precise samples. */
	if (capture->options->data_addresses && event_needs_pmu(event) && !event->precise)
		attr.precise_ip = features_most_precise(attr) & 3U;
	/* Asked for the period, the kernel samples every software event whatever the period is. */
	if (attr.freq || attr.period == 1)
		attr.sample_type |= ABI_SAMPLE_PERIOD;
	if (capture->options->stacks != STACKS_NONE) {
		attr.sample_type |= ABI_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_kernel =
			attr.exclude_kernel && (capture->features & FEATURE_CHAIN_FILTER);
	}
	if (capture->options->stacks == STACKS_AUTO) {
		attr.sample_type |= ABI_SAMPLE_REGS_USER | ABI_SAMPLE_STACK_USER;
		attr.sample_regs_user = capture->platform->register_mask;
		attr.sample_stack_user = capture->options->stack_size;
	}
	return attr;
}

static struct abi_attr tracker_attr(const struct capture *capture)
{
	struct abi_attr attr = features_idle_attr(capture->features);

	attr.mmap = attr.comm = attr.task = 1;
	attr.mmap_data = capture->options->data_addresses;
	attr.mmap2 = !!(capture->features & FEATURE_FILE_IDS);
	attr.comm_exec = !!(capture->features & FEATURE_EXEC_FLAG);
	attr.ksymbol = !!(capture->features & FEATURE_KERNEL_CODE);
	return attr;
}

bool capture_add_station(struct capture *capture, uint32_t cpu)
{
	struct tally *tallies = mem_alloc((capture->options->event_count + 1) * sizeof(*tallies));

	if (tallies && vec_reserve(&capture->polled, 3 * capture->stations.count + 3) &&
	    vec_add(&capture->stations, (struct station){ cpu, .tallies = tallies }))
		return true;
	mem_free(tallies);
	return false;
}

/* Without /sys: an event on a task opens for any CPU that the kernel could ever have. */
static void probe_cpus(const struct capture *capture, struct cpus *cpus)
{
	for (int cpu = 0; cpu < MOST_PROBED_CPUS; cpu++) {
		int fd = pmu_open(features_idle_attr(capture->features), 0, cpu);

		if (fd >= 0)
			cpus_add(cpus, (uint64_t)cpu);
		sys_close(&fd);
	}
}

/* For a CPU that no list shows as online. Only an event of the whole machine can tell. */
static bool may_be_online(const struct capture *capture, uint32_t cpu)
{
	int fd = pmu_open(features_idle_attr(capture->features), WHOLE_MACHINE, (int)cpu);
	bool offline = fd == -ENODEV;

	if (fd < 0 && !offline)
		notes_add(capture->notes, "mount /sys, which tells",
			  "CPU %" PRIu32 " may be offline, and then gives no samples", cpu);
	sys_close(&fd);
	return !offline;
}

static bool add_stations(struct capture *capture, bool whole_machine, struct error *error)
{
	struct cpus online, *chosen = &capture->options->cpus;
	bool listed = cpus_online(&online);
	struct cpus watched = online;

	if (!listed)
		probe_cpus(capture, &watched);
	else if (!whole_machine)
		cpus_read(&watched, "/sys/devices/system/cpu/present");
	capture->all_cpus = !chosen->count;
	if (capture->all_cpus)
		*chosen = watched;
	for (uint32_t cpu = 0; cpu < PROF_MAX_CPUS; cpu++) {
		if (!capture->all_cpus && cpus_has(chosen, cpu) && !cpus_has(&online, cpu) &&
		    (listed || !cpus_has(&watched, cpu) || !may_be_online(capture, cpu))) {
			fail(error, "CPU %" PRIu32 " is not online", cpu);
			return advise(error, "give -C some of /sys/devices/system/cpu/online");
		}
		if (cpus_has(&watched, cpu) && !capture_add_station(capture, cpu))
			return fail_memory(error);
	}
	return true;
}

static void close_rings(struct capture *capture)
{
	vec_each(station, &capture->stations) {
		ring_close(&station->tasks);
		ring_close(&station->samples);
		ring_close(&station->stacks);
	}
}

int capture_open_station(struct capture *capture, struct station *station, size_t size)
{
	struct abi_attr attr = features_idle_attr(capture->features);
	int cpu = (int)station->cpu;

	attr.disabled = 1;
	int result =
		ring_open(&station->tasks, attr, cpu, capture->task_ring_size, TASK_WAKE_BYTES);

	if (!result && (capture->all_cpus || cpus_has(&capture->options->cpus, station->cpu)))
		result = ring_open(&station->samples, attr, cpu, size, size / 4);
	if (!result && capture->options->wait_stacks)
		result = ring_open(&station->stacks, attr, cpu, size, size / 4);
	return result;
}

static int open_rings(struct capture *capture, size_t size)
{
	int result = 0;

	vec_each(station, &capture->stations)
		if (!result)
			result = capture_open_station(capture, station, size);
	if (result)
		close_rings(capture);
	return result;
}

void capture_list_polled(struct capture *capture)
{
	capture->polled.count = 0;
	vec_each(station, &capture->stations) {
		if (station->samples.page)
			capture->polled.at[capture->polled.count++] =
				(struct pollfd){ station->samples.fd, POLLIN, 0 };
		if (station->stacks.page)
			capture->polled.at[capture->polled.count++] =
				(struct pollfd){ station->stacks.fd, POLLIN, 0 };
	}
	vec_each(station, &capture->stations)
		capture->polled.at[capture->polled.count++] =
			(struct pollfd){ station->tasks.page ? station->tasks.fd : -1, POLLIN, 0 };
}

/* An ordinary user may lock only so much memory, so the rings shrink until they fit. */
static bool map_rings(struct capture *capture, struct error *error)
{
	size_t wanted = sizing_ring(capture->options), least = sizing_least_ring(capture->options);
	size_t size = wanted;
	int result;

	capture->task_ring_size = sizing_task_ring(capture->options, size);
	while ((result = open_rings(capture, size)) == -EPERM || result == -ENOMEM) {
		if (size / 2 < least) {
			fail(error, "can't lock memory for even the smallest rings");
			return advise(error,
				      "raise the limit (ulimit -l), or stop other profilers");
		}
		size /= 2;
		capture->task_ring_size =
			LESSER(capture->task_ring_size, GREATER(size / 2, LEAST_RING_SIZE));
	}
	if (result)
		return explain_open_failure(&capture->options->events[0], 0, result, error);
	if (size < wanted && capture->options->ring_size)
		notes_add(capture->notes, "raise the limit on locked memory: ulimit -l",
			  "the rings have %zu KiB each, not %zu KiB", size / KIB, wanted / KIB);
	capture->options->ring_size = size;
	capture_list_polled(capture);
	return true;
}

static void prepare_waits(struct capture *capture, uint32_t stack_size)
{
	static const struct event switches = { .type = ABI_SOFTWARE,
					       .config = ABI_CONTEXT_SWITCHES,
					       .period = 1 };
	struct abi_attr *attr = &capture->attrs[capture->options->wait_event];

	*attr = features_idle_attr(capture->features);
	attr->context_switch = 1;
	capture->stack_attr = sampling_attr(capture, &switches);
	if (!stack_size)
		capture->stack_attr.sample_stack_user =
			LESSER(capture->stack_attr.sample_stack_user, WAIT_STACK_SIZE);
}

bool capture_open(struct capture *capture, struct capture_options *options, bool whole_machine,
		  const struct notes *notes, struct error *error)
{
	*capture = (struct capture){ .options = options, .notes = notes };
	capture->descriptors = TABLE_OF(struct descriptor, id);
	if (!features_probe(&capture->features, error) ||
	    (options->off_cpu && !features_allow_waits(capture->features, error)) ||
	    !add_stations(capture, whole_machine, error))
		return false;
	capture->platform = platform_of_host();
	struct error note;

	/* What wasn't asked for isn't missed. */
	if (features_explain_missing(
		    capture->features | (options->stacks == STACKS_AUTO ? 0 : FEATURE_USER_STACK),
		    &note))
		notes->take(notes->context, &note);
	if (options->stacks == STACKS_AUTO && !(capture->features & FEATURE_USER_STACK))
		options->stacks = STACKS_FP;
	sizing_choose_rates(options, whole_machine, notes);
	/* A switch happens in the kernel. */
	if (options->off_cpu && !(capture->features & FEATURE_KERNEL_SAMPLES)) {
		options->wait_stacks = 0;
		explain_denial("only long waits have stacks, from /proc", 1, &note);
		notes->take(notes->context, &note);
	}
	if (!map_rings(capture, error))
		return false;
	uint32_t asked_stack_size = options->stack_size;

	sizing_choose_stack(options);
	capture->drain_gap = sizing_ring_time(options) / 8 * 3;

	bool kernel_left_out = false;

	for (uint32_t i = 0; i < options->event_count; i++) {
		capture->attrs[i] = sampling_attr(capture, &options->events[i]);
		kernel_left_out |= capture->attrs[i].exclude_kernel && !options->events[i].user;
		if (event_needs_pmu(&options->events[i]) && !pmu_settle(capture, i, error))
			return false;
	}
	if (options->off_cpu)
		prepare_waits(capture, asked_stack_size);
	if (kernel_left_out) {
		explain_denial("time in the kernel is left out", 1, &note);
		notes->take(notes->context, &note);
	}
	return true;
}

void capture_close(struct capture *capture)
{
	table_each(struct descriptor, descriptor, &capture->descriptors)
		sys_close(&descriptor->fd);
	table_free(&capture->descriptors);
	close_rings(capture);
	vec_each(station, &capture->stations)
		mem_free(station->tallies);
	vec_free(&capture->stations);
	vec_free(&capture->polled);
}

struct abi_counts capture_read_counts(int fd)
{
	struct abi_counts counts = { 0 };

	sys_read(fd, &counts, sizeof(counts));
	return counts;
}

static int open_into_ring(struct capture *capture, uint32_t station, uint32_t event, int32_t tid,
			  unsigned flags, bool stacks)
{
	struct station *at = &capture->stations.at[station];
	struct abi_attr attr = event == TRACKER ? tracker_attr(capture)
			       : stacks		? capture->stack_attr
						: capture->attrs[event];
	const struct ring *ring = event == TRACKER ? &at->tasks
				  : stacks	   ? &at->stacks
						   : &at->samples;

	if (!ring->page || capture_tally(capture, station, event)->absent)
		return 0;
	/* Not opened disabled and enabled later: a fork between the two could stay disabled. */
	attr.inherit = tid != WHOLE_MACHINE;
	attr.disabled = attr.enable_on_exec = !!(flags & ATTACH_ON_EXEC);
	int fd = pmu_open(attr, tid, (int)at->cpu);

	if (fd < 0)
		return fd;
	uint64_t id = capture_read_counts(fd).id;
	int result = id ? sys_ioctl(fd, ABI_IOC_SET_OUTPUT, (uintptr_t)ring->fd) : -EIO;
	struct descriptor *descriptor = result ? NULL : table_put(&capture->descriptors, &id, NULL);

	if (!descriptor) {
		sys_close(&fd);
		return result ? result : -ENOMEM;
	}
	*descriptor = (struct descriptor){ id, fd, event, station, attr.inherit };
	return 0;
}

int capture_open_event(struct capture *capture, uint32_t station, uint32_t event, int32_t tid,
		       unsigned flags)
{
	int result = event == capture->options->wait_event
			     ? open_into_ring(capture, station, event, tid, flags, true)
			     : 0;

	return result ? result : open_into_ring(capture, station, event, tid, flags, false);
}

int capture_attach(struct capture *capture, int32_t tid, unsigned flags, struct error *error)
{
	uint32_t event_count = flags & ATTACH_TRACK_ONLY ? 0 : capture->options->event_count;

	if (tid == WHOLE_MACHINE)
		return hotplug_watch_machine(capture, error);
	/* Trackers come last, so that a fork's record shows that the child has all the events. */
	for (uint32_t turn = 0; turn <= event_count; turn++) {
		uint32_t event = turn < event_count ? turn : TRACKER;

		for (uint32_t station = 0; station < capture->stations.count; station++) {
			int result = capture_open_event(capture, station, event, tid, flags);

			if (result) {
				explain_open_failure(
					&capture->options->events[event == TRACKER ? 0 : event],
					tid, result, error);
				return result;
			}
		}
	}
	return 0;
}

void capture_stop(struct capture *capture)
{
	table_each(struct descriptor, descriptor, &capture->descriptors)
		if (descriptor->event != TRACKER)
			sys_ioctl(descriptor->fd, ABI_IOC_DISABLE, 0);
	table_each(struct descriptor, descriptor, &capture->descriptors)
		if (descriptor->event == TRACKER)
			sys_ioctl(descriptor->fd, ABI_IOC_DISABLE, 0);
}

/* No call reads the perf clock, but the record of a change of our own name is stamped with it. */
static void calibrate_clock(struct capture *capture)
{
	struct abi_attr attr = features_idle_attr(capture->features);
	struct abi_header header;
	struct ring ring;
	char name[COMM_SIZE] = "";

	attr.comm = 1;
	if (ring_open(&ring, attr, -1, (size_t)getpagesize(), 0) < 0)
		return;
	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, name);
	uint64_t now = sys_now();

	if (ring_peek(&ring, &header))
		capture->clock_offset = ring_field(&ring, record_time_at(&header)) - now;
	ring_close(&ring);
}

uint64_t capture_now(struct capture *capture)
{
	if (!(capture->features & FEATURE_MONOTONIC) &&
	    (!capture->calibrated_at || sys_now() - capture->calibrated_at > CALIBRATION_GAP)) {
		calibrate_clock(capture);
		capture->calibrated_at = sys_now();
	}
	return sys_now() + capture->clock_offset;
}

static bool a_ring_is_filling(struct capture *capture)
{
	vec_each(station, &capture->stations)
		if (station->samples.page &&
		    ring_used(&station->samples) > station->samples.size / 8)
			return true;
	return false;
}

/*
 * Returns whether a sample ring is filling up. Each would wake us by itself, to cold caches. So
 * while they fill at a known pace, the clock wakes us once for them all.
 */
bool capture_wait(struct capture *capture, uint64_t timeout, const sigset_t *blocked)
{
	size_t sample_rings = capture->polled.count - capture->stations.count;
	size_t first = capture->drain_at ? sample_rings : 0, end = capture->polled.count;
	uint64_t now = sys_now(), since_tasks = now - capture->tasks_woke_at;
	bool filling = false;

	if (since_tasks < TASK_WAKE_GAP)
		end = sample_rings;
	if (since_tasks < TASK_BURST)
		timeout = LESSER(timeout, TASK_WAKE_GAP);
	if (capture->drain_at)
		timeout = LESSER(timeout, capture->drain_at - LESSER(now, capture->drain_at));
	struct timespec limit = { (time_t)(timeout / SECOND), (long)(timeout % SECOND) };

	if (ppoll(capture->polled.at + first, end - first, &limit, blocked) <= 0)
		end = first;
	now = sys_now();
	for (size_t i = first; i < end; i++) {
		if (capture->polled.at[i].revents && i < sample_rings)
			filling = true;
		else if (capture->polled.at[i].revents)
			capture->tasks_woke_at = now;
	}
	if (capture->drain_at && now >= capture->drain_at) {
		filling = a_ring_is_filling(capture);
		capture->drain_at = 0;
	}
	if (filling && capture->drain_gap)
		capture->drain_at = now + capture->drain_gap;
	return filling;
}

/*
 * A task's event for one CPU counts as enabled while the task runs on any CPU. The time that it
 * could have run is the running time of the same task's tracker there, which never waits for a
 * counter. That tracker is the next one after it in the table.
 */
void capture_totals(const struct capture *capture, struct event_totals *totals)
{
	uint64_t *on_cpu = mem_alloc(capture->stations.count * sizeof(*on_cpu));

	for (uint32_t id = (uint32_t)capture->descriptors.count; id; id--) {
		const struct descriptor *descriptor = table_entry(&capture->descriptors, id);
		struct abi_counts counts = capture_read_counts(descriptor->fd);

		if (descriptor->event == TRACKER) {
			if (on_cpu)
				on_cpu[descriptor->station] = counts.running;
			continue;
		}
		if (!event_needs_pmu(&capture->options->events[descriptor->event]))
			counts.enabled = counts.running;
		else if (descriptor->per_task && on_cpu)
			counts.enabled = LESSER(counts.enabled, on_cpu[descriptor->station]);
		totals[descriptor->event].count += counts.count;
		totals[descriptor->event].enabled += GREATER(counts.enabled, counts.running);
		totals[descriptor->event].running += counts.running;
	}
	mem_free(on_cpu);
	vec_each(station, &capture->stations)
		for (uint32_t event = 0; event < capture->options->event_count; event++) {
			totals[event].count += station->tallies[event].retired.count;
			totals[event].enabled += station->tallies[event].retired.enabled;
			totals[event].running += station->tallies[event].retired.running;
		}
}

uint64_t capture_lost(const struct capture *capture, uint32_t station, uint32_t event)
{
	uint64_t lost = capture_tally(capture, station, event)->retired.lost;

	if (capture->features & FEATURE_LOST_COUNT)
		table_each(struct descriptor, descriptor, &capture->descriptors)
			if (descriptor->station == station && descriptor->event == event)
				lost += capture_read_counts(descriptor->fd).lost;
	return lost;
}

bool capture_hides_losses(struct capture *capture)
{
	vec_each(station, &capture->stations)
		if (station->samples.was_full)
			return !(capture->features & FEATURE_LOST_COUNT);
	return false;
}
