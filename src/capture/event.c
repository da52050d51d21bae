#include "event.h"

#include "../../prof.h"
#include "../base/parse.h"
#include "../base/sys.h"
#include "features.h"

#include <stdio.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each list is in the order of the kernel's numbers; `|` separates the spellings of one entry. */
static const char software_names[] = "cpu-clock task-clock page-faults|faults context-switches|cs "
				     "cpu-migrations|migrations minor-faults major-faults "
				     "alignment-faults emulation-faults dummy bpf-output "
				     "cgroup-switches";
static const char hardware_names[] = "cycles|cpu-cycles instructions cache-references cache-misses "
				     "branches|branch-instructions branch-misses bus-cycles "
				     "stalled-cycles-frontend|idle-cycles-frontend "
				     "stalled-cycles-backend|idle-cycles-backend ref-cycles";
static const char cache_names[] = "L1-dcache|l1d L1-icache|l1i LLC dTLB iTLB branch node";
static const char cache_accesses[] = "loads stores prefetches";
static const char cache_misses[] = "load-misses store-misses prefetch-misses";

/* The place in `list` of the first `size` bytes of `name`, or -1. */
static int find_name(const char *list, const char *name, size_t size)
{
	for (int place = 0; *list;) {
		size_t length = strcspn(list, "| ");

		if (length == size && !strncasecmp(list, name, size))
			return place;
		list += length;
		place += *list == ' ';
		list += *list != '\0';
	}
	return -1;
}

static bool parse_cache_event(const char *name, uint64_t *config)
{
	for (const char *dash = strchr(name, '-'); dash; dash = strchr(dash + 1, '-')) {
		int cache = find_name(cache_names, name, (size_t)(dash - name));
		int access = find_name(cache_accesses, dash + 1, strlen(dash + 1));
		int miss = find_name(cache_misses, dash + 1, strlen(dash + 1));

		if (cache >= 0 && (access >= 0 || miss >= 0)) {
			*config =
				(uint64_t)(cache | GREATER(access, miss) << 8 | (miss >= 0) << 16);
			return true;
		}
	}
	return false;
}

static bool is_tracepoint_name(const char *name)
{
	const char *colon = strchr(name, ':');

	for (const char *at = name; *at; at++)
		if (*at <= ' ' || *at == '/' || *at == '.' || (*at == ':' && at != colon))
			return false;
	return colon && colon > name && colon[1];
}

/* `name` is without modifiers. */
static bool identify_event(struct event *event, const char *name)
{
	int software = find_name(software_names, name, strlen(name));
	int hardware = find_name(hardware_names, name, strlen(name));
	const char *digits = name + 1;

	if (software >= 0 || hardware >= 0) {
		event->type = software >= 0 ? ABI_SOFTWARE : ABI_HARDWARE;
		event->config = (uint64_t)GREATER(software, hardware);
		return true;
	}
	event->type = ABI_CACHE;
	if (parse_cache_event(name, &event->config))
		return true;
	event->type = ABI_RAW;
	return name[0] == 'r' && take_hex(&digits, &event->config) && !*digits;
}

bool event_parse(struct event *event, const char *name, struct error *error)
{
	char bare[sizeof(event->name)];

	*event = (struct event){ 0 };
	copy_text(event->name, sizeof(event->name), name);
	copy_text(bare, sizeof(bare), name);
	event->off_cpu = !strcmp(name, PROF_OFF_CPU);
	if (event->off_cpu)
		return identify_event(event, "task-clock");
	char *colon = strrchr(bare, ':');

	if (colon && colon[1] && !colon[1 + strspn(colon + 1, "ukp")]) {
		event->user = strchr(colon, 'u');
		event->kernel = strchr(colon, 'k');
		for (const char *at = colon; *at; at++)
			event->precise += *at == 'p' && event->precise < 3;
		*colon = '\0';
	}
	if (identify_event(event, bare))
		return true;

	if (is_tracepoint_name(bare)) {
		bare[strcspn(bare, ":")] = '\0';
		if (!identify_event(event, bare)) {
			event->type = ABI_TRACEPOINT;
			return true;
		}
		fail(error, "unknown modifier in the event '%s'", name);
		return advise(error, "use :u for user code, :k for the kernel, :p for less skid");
	}
	fail(error, "unknown event '%s'", name);
	return advise(error, "use a name of perf's, such as cpu-clock, page-faults, cycles, "
			     "L1-dcache-load-misses, r1a8 or sched:sched_switch");
}

/* A tracefs that is attached nowhere, and is gone with its descriptor. Needs Linux 5.2 and root. */
static int open_private_tracefs(void)
{
	int root = -ENOSYS;
#ifdef SYS_fsopen
	enum {
		CLOSE_ON_EXEC = 1,
		CREATE = 6
	};
	int context = (int)syscall(SYS_fsopen, "tracefs", (long)CLOSE_ON_EXEC);

	if (context >= 0 && syscall(SYS_fsconfig, (long)context, (long)CREATE, NULL, NULL, 0L) == 0)
		root = (int)syscall(SYS_fsmount, (long)context, (long)CLOSE_ON_EXEC, 0L);
	sys_close(&context);
#endif
	return root;
}

static int open_tracepoint_folder(void)
{
	int events = sys_open("/sys/kernel/tracing/events", O_RDONLY | O_DIRECTORY);

	if (events < 0)
		events = sys_open("/sys/kernel/debug/tracing/events", O_RDONLY | O_DIRECTORY);
	int root = events < 0 ? open_private_tracefs() : -1;

	if (root >= 0)
		events = sys_open_at(root, "events", O_RDONLY | O_DIRECTORY);
	sys_close(&root);
	return events;
}

bool event_resolve(struct event *event, bool *misspelled, struct error *error)
{
	char path[sizeof(event->name) + 8], text[32] = "";
	const char *digits = text;

	*misspelled = false;
	if (event->type != ABI_TRACEPOINT)
		return true;
	const char *point = strchr(event->name, ':') + 1;
	int events = open_tracepoint_folder();

	snprintf(path, sizeof(path), "%.*s/%.*s/id", (int)(point - 1 - event->name), event->name,
		 (int)strcspn(point, ":"), point);
	int fd = events < 0 ? events : sys_open_at(events, path, O_RDONLY);

	*misspelled = events >= 0 && (fd == -ENOENT || fd == -ENOTDIR);
	if (fd >= 0)
		sys_read(fd, text, sizeof(text) - 1);
	sys_close(&fd);
	sys_close(&events);
	if (take_decimal(&digits, &event->config))
		return true;
	if (*misspelled) {
		fail(error, "unknown event '%s': this kernel has no such tracepoint", event->name);
		return advise(error,
			      "they are listed in tracefs: /sys/kernel/tracing/available_events");
	}
	fail(error, "can't look up the tracepoint %s: tracefs is not mounted or not readable",
	     event->name);
	return advise_kernel_option(
		error, "run as root, after: mount -t tracefs nodev /sys/kernel/tracing; or ",
		"CONFIG_FTRACE=y CONFIG_ENABLE_DEFAULT_TRACERS=y",
		"CONFIG_KERNEL_FTRACE=y CONFIG_KERNEL_ENABLE_DEFAULT_TRACERS=y");
}

/* For its clocks the kernel turns a frequency into a period, once. */
uint64_t event_fixed_period(const struct event *event)
{
	return event->frequency && event_is_clock(event) ? SECOND / event->frequency
							 : event->period;
}

uint64_t event_step(const struct event *event)
{
	if (event->frequency)
		return SECOND / event->frequency;
	return event_is_clock(event) ? event->period : 0;
}
