#include "pmu.h"

#include "../base/sys.h"

#include <dirent.h>
#include <stdio.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* The type of the PMU that lists `cpu` as its own, or 0. */
static uint32_t pmu_of_cpu(uint32_t cpu)
{
	int fd = sys_open(PMU_FOLDER, O_RDONLY | O_DIRECTORY);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	char path[320];
	long type = 0;

	for (struct dirent *entry; folder && !type && (entry = readdir(folder));) {
		struct cpus cpus = { 0 };

		snprintf(path, sizeof(path), PMU_FOLDER "/%s/%s", entry->d_name, "cpus");
		if (!cpus_read(&cpus, path) || !cpus_has(&cpus, cpu))
			continue;
		snprintf(path, sizeof(path), PMU_FOLDER "/%s/%s", entry->d_name, "type");
		type = sys_read_number(path, 0);
	}
	if (folder)
		closedir(folder);
	else
		sys_close(&fd);
	return (uint32_t)type;
}

/* ARM's kernels offer an event to each PMU in turn. Those for hybrid x86 must be told which. */
int pmu_open(struct abi_attr attr, int32_t tid, int cpu)
{
	int fd = sys_perf_event_open(&attr, tid, cpu);
	uint32_t type = fd == -ENOENT ? pmu_of_cpu((uint32_t)cpu) : 0;

	if (!type || attr.type == ABI_SOFTWARE || attr.type == ABI_TRACEPOINT)
		return fd;
	if (attr.type == ABI_RAW)
		attr.type = type;
	else
		attr.config |= (uint64_t)type << 32;
	return sys_perf_event_open(&attr, tid, cpu);
}

/* Returns 0 if it opens on any chosen CPU. `absent` gets those on which it doesn't. */
static int try_on_each_cpu(struct capture *capture, struct abi_attr attr, struct cpus *absent)
{
	int result = -ENOENT;

	*absent = (struct cpus){ 0 };
	attr.disabled = 1;
	vec_each(station, &capture->stations) {
		if (!station->samples.page)
			continue;
		int fd = pmu_open(attr, 0, (int)station->cpu);

		if (fd < 0)
			cpus_add(absent, station->cpu);
		if (fd >= 0 || result == -ENOENT)
			result = LESSER(fd, 0);
		sys_close(&fd);
	}
	return result;
}

static bool fall_back_on_clock(struct capture *capture, uint32_t index, struct error *error)
{
	struct event *event = &capture->options->events[index];
	struct abi_attr *attr = &capture->attrs[index];

	if (event->type != ABI_HARDWARE || event->config != ABI_CYCLES || !event->frequency ||
	    capture->options->event_count > 1)
		return false;
	notes_add(capture->notes, error->remedy, "%s; recording cpu-clock instead", error->cause);
	snprintf(event->name, sizeof(event->name), "cpu-clock%s",
		 event->user == event->kernel ? ""
		 : event->user		      ? ":u"
					      : ":k");
	attr->type = event->type = ABI_SOFTWARE;
	attr->config = event->config = ABI_CPU_CLOCK;
	attr->precise_ip = 0;
	return true;
}

/* The kernel has one errno for several shortcomings. Asking for less tells them apart. */
static bool explain_poor_pmu(struct capture *capture, uint32_t index, int result,
			     struct error *error)
{
	const struct event *event = &capture->options->events[index];
	struct abi_attr counter = features_idle_attr(capture->features);
	struct cpus absent;

	counter.type = event->type;
	counter.config = event->config;
	explain_open_failure(event, 0, result, error);
	if ((result != -EOPNOTSUPP && result != -EPERM) || event->precise)
		return false;
	if (try_on_each_cpu(capture, counter, &absent) == 0) {
		fail(error, "can't record %s: the PMU counts, but has no interrupt to sample with",
		     event->name);
		advise(error, "use -e cpu-clock, or give the PMU its interrupt in the device tree");
	} else if (counter.exclude_kernel) {
		fail(error, "can't record %s: the PMU can't leave out the kernel", event->name);
		advise(error, "use -e cpu-clock, or run as root");
	}
	return fall_back_on_clock(capture, index, error);
}

bool pmu_settle(struct capture *capture, uint32_t index, struct error *error)
{
	const char *name = capture->options->events[index].name;
	struct abi_attr *attr = &capture->attrs[index], unfiltered = *attr;
	struct cpus absent;
	char list[128];
	int result = try_on_each_cpu(capture, *attr, &absent);

	unfiltered.exclude_kernel = unfiltered.exclude_user = 0;
	if (result) {
		if (!(attr->exclude_kernel || attr->exclude_user) ||
		    try_on_each_cpu(capture, unfiltered, &absent))
			return explain_poor_pmu(capture, index, result, error);
		*attr = unfiltered;
		capture->unfiltered |= UINT64_C(1) << index;
		notes_add(capture->notes, "its count includes both; -e cpu-clock needs no PMU",
			  "the PMU can't tell user code from the kernel, so prof sifts %s", name);
	}
	if (!absent.count)
		return true;
	for (uint32_t i = 0; i < capture->stations.count; i++)
		capture_tally(capture, i, index)->absent =
			cpus_has(&absent, capture->stations.at[i].cpu);
	cpus_format(&absent, list, sizeof(list));
	notes_add(capture->notes, "use -e cpu-clock, which needs no PMU",
		  "%s is not sampled on CPU %s: no PMU there has it", name, list);
	return true;
}
