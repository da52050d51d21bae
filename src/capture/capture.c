#include "capture.h"

#include "../base/sys.h"
#include "decode.h"
#include "sizing.h"

#include <sys/prctl.h>
#include <unistd.h>

#define TASK_RING_SIZE (64 * KIB)
/*
 * Each wake-up is an interrupt in the recorded task. This is as much as the least exec writes.
 * The rest of its burst is fetched by the clock, for as long as more keeps coming.
 */
#define TASK_WAKE_BYTES 240
#define TASK_BURST (3 * MILLISECOND)
#define TASK_WAKE_GAP MILLISECOND
#define CALIBRATION_GAP (2 * SECOND)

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
	attr.mmap2 = attr.comm_exec = !!(capture->features & FEATURE_FILE_IDS);
	attr.ksymbol = !!(capture->features & FEATURE_KERNEL_CODE);
	return attr;
}

static bool add_stations(struct capture *capture, struct error *error)
{
	struct cpus online, *chosen = &capture->options->cpus;

	cpus_online(&online);
	if (!chosen->count)
		*chosen = online;
	for (uint32_t cpu = 0; cpu < PROF_MAX_CPUS; cpu++) {
		if (cpus_has(chosen, cpu) && !cpus_has(&online, cpu)) {
			fail(error, "CPU %" PRIu32 " is not online", cpu);
			return advise(error, "give -C some of /sys/devices/system/cpu/online");
		}
		if (!cpus_has(&online, cpu))
			continue;
		struct tally *tallies =
			mem_alloc((capture->options->event_count + 1) * sizeof(*tallies));

		if (!tallies ||
		    !vec_add(&capture->stations, (struct station){ cpu, .tallies = tallies })) {
			mem_free(tallies);
			return fail_memory(error);
		}
	}
	return vec_reserve(&capture->polled, 2 * capture->stations.count) || fail_memory(error);
}

static void close_rings(struct capture *capture)
{
	vec_each(station, &capture->stations) {
		ring_close(&station->tasks);
		ring_close(&station->samples);
	}
}

static int open_rings(struct capture *capture, size_t size, size_t task_size)
{
	struct abi_attr attr = features_idle_attr(capture->features);
	int result = 0;

	attr.disabled = 1;
	vec_each(station, &capture->stations) {
		int cpu = (int)station->cpu;

		if (!result)
			result = ring_open(&station->tasks, attr, cpu, task_size, TASK_WAKE_BYTES);
		if (!result && cpus_has(&capture->options->cpus, station->cpu))
			result = ring_open(&station->samples, attr, cpu, size, size / 4);
	}
	if (result)
		close_rings(capture);
	return result;
}

/* An ordinary user may lock only so much memory, so the rings shrink until they fit. */
static bool map_rings(struct capture *capture, struct error *error)
{
	size_t wanted = sizing_ring(capture->options), least = sizing_least_ring(capture->options);
	size_t size = wanted, task_size = GREATER(TASK_RING_SIZE, (size_t)getpagesize());
	int result;

	if (capture->options->ring_size)
		task_size = GREATER(task_size, size / 4);
	while ((result = open_rings(capture, size, task_size)) == -EPERM || result == -ENOMEM) {
		if (size / 2 < least) {
			fail(error, "can't lock memory for even the smallest rings");
			return advise(error,
				      "raise the limit (ulimit -l), or stop other profilers");
		}
		size /= 2;
		task_size = LESSER(task_size, GREATER(size / 2, LEAST_RING_SIZE));
	}
	if (result)
		return explain_open_failure(&capture->options->events[0], 0, result, error);
	if (size < wanted && capture->options->ring_size)
		notes_add(capture->notes, "raise the limit on locked memory: ulimit -l",
			  "the rings have %zu KiB each, not %zu KiB", size / KIB, wanted / KIB);
	capture->options->ring_size = size;

	vec_each(station, &capture->stations)
		if (station->samples.page)
			capture->polled.at[capture->polled.count++] =
				(struct pollfd){ station->samples.fd, POLLIN, 0 };
	vec_each(station, &capture->stations)
		capture->polled.at[capture->polled.count++] =
			(struct pollfd){ station->tasks.fd, POLLIN, 0 };
	return true;
}

bool capture_open(struct capture *capture, struct capture_options *options, bool whole_machine,
		  const struct notes *notes, struct error *error)
{
	*capture = (struct capture){ .options = options, .notes = notes };
	capture->descriptors = TABLE_OF(struct descriptor, id);
	if (!features_probe(&capture->features, error) || !add_stations(capture, error))
		return false;
	capture->platform = platform_of_host();
	if (options->stacks == STACKS_AUTO && !(capture->features & FEATURE_USER_STACK)) {
		options->stacks = STACKS_FP;
		notes_add(notes,
			  "build programs with -fno-omit-frame-pointer, or use a newer kernel",
			  "stacks are by frame pointers alone: %s",
			  capture->platform ? "this kernel can't copy user stacks"
					    : "prof can't unwind on this architecture");
	}
	sizing_choose_rates(options, whole_machine, notes);
	if (!map_rings(capture, error))
		return false;
	sizing_choose_stack(options);

	bool kernel_left_out = false;

	for (uint32_t i = 0; i < options->event_count; i++) {
		capture->attrs[i] = sampling_attr(capture, &options->events[i]);
		kernel_left_out |= capture->attrs[i].exclude_kernel && !options->events[i].user;
	}
	features_note_missing(capture->features, notes);
	if (kernel_left_out)
		notes_add(notes, "to see it, run as root, or: sysctl kernel.perf_event_paranoid=1",
			  "time in the kernel is left out: kernel.perf_event_paranoid is %ld",
			  paranoid_level());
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

static struct abi_counts read_counts(int fd)
{
	struct abi_counts counts = { 0 };

	sys_read(fd, &counts, sizeof(counts));
	return counts;
}

static int open_descriptor(struct capture *capture, uint32_t station, uint32_t event, int32_t tid,
			   unsigned flags)
{
	struct station *at = &capture->stations.at[station];
	struct abi_attr attr = event == TRACKER ? tracker_attr(capture) : capture->attrs[event];
	const struct ring *ring = event == TRACKER ? &at->tasks : &at->samples;

	if (!ring->page)
		return 0;
	/* Not opened disabled and enabled later: a fork between the two could stay disabled. */
	attr.inherit = tid != WHOLE_MACHINE;
	attr.disabled = attr.enable_on_exec = !!(flags & ATTACH_ON_EXEC);
	int fd = sys_perf_event_open(&attr, tid, (int)at->cpu);

	if (fd < 0)
		return fd;
	uint64_t id = read_counts(fd).id;
	int result = id ? sys_ioctl(fd, ABI_IOC_SET_OUTPUT, (uintptr_t)ring->fd) : -EIO;
	struct descriptor *descriptor = result ? NULL : table_put(&capture->descriptors, &id, NULL);

	if (!descriptor) {
		sys_close(&fd);
		return result ? result : -ENOMEM;
	}
	*descriptor = (struct descriptor){ id, fd, event, station, attr.inherit };
	return 0;
}

int capture_attach(struct capture *capture, int32_t tid, unsigned flags, struct error *error)
{
	uint32_t event_count = flags & ATTACH_TRACK_ONLY ? 0 : capture->options->event_count;

	/* Trackers come last, so that a fork's record shows that the child has all the events. */
	for (uint32_t turn = 0; turn <= event_count; turn++) {
		uint32_t event = turn < event_count ? turn : TRACKER;

		for (uint32_t station = 0; station < capture->stations.count; station++) {
			int result = open_descriptor(capture, station, event, tid, flags);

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

/* Returns whether a sample ring is filling up. */
bool capture_wait(struct capture *capture, uint64_t timeout, const sigset_t *blocked)
{
	size_t sample_rings = capture->polled.count - capture->stations.count;
	size_t count = capture->polled.count;
	bool filling = false;

	uint64_t since_tasks = sys_now() - capture->tasks_woke_at;

	if (since_tasks < TASK_WAKE_GAP)
		count = sample_rings;
	if (since_tasks < TASK_BURST)
		timeout = LESSER(timeout, TASK_WAKE_GAP);
	struct timespec limit = { (time_t)(timeout / SECOND), (long)(timeout % SECOND) };

	if (ppoll(capture->polled.at, count, &limit, blocked) <= 0)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (capture->polled.at[i].revents && i < sample_rings)
			filling = true;
		else if (capture->polled.at[i].revents)
			capture->tasks_woke_at = sys_now();
	}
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
		struct abi_counts counts = read_counts(descriptor->fd);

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
}

uint64_t capture_lost(const struct capture *capture, uint32_t station, uint32_t event)
{
	uint64_t lost = 0;

	if (capture->features & FEATURE_LOST_COUNT)
		table_each(struct descriptor, descriptor, &capture->descriptors)
			if (descriptor->station == station && descriptor->event == event)
				lost += read_counts(descriptor->fd).lost;
	return lost;
}
