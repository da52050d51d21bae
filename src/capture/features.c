#include "features.h"

#include "../arch/machine.h"
#include "../base/sys.h"
#include "../base/vec.h"

#include <time.h>
#include <unistd.h>

/* Vendors backport, so each feature is tried by itself and no version number is consulted. */
static const struct {
	enum feature feature;
	const char *without; /* NULL where the profile is as good */
} probes[] = {
	{ FEATURE_LOST_COUNT, NULL },
	{ FEATURE_KERNEL_CODE, NULL },
	{ FEATURE_MONOTONIC, "times are of its perf clock" },
	{ FEATURE_FILE_IDS, "files are found by their paths alone" },
	{ FEATURE_DUMMY, NULL },
	{ FEATURE_CHAIN_FILTER, NULL },
	{ FEATURE_KERNEL_SAMPLES, NULL },
	{ FEATURE_USER_STACK, NULL },
};

struct abi_attr features_idle_attr(unsigned features)
{
	return (struct abi_attr){
		.type = ABI_SOFTWARE,
		.size = sizeof(struct abi_attr),
		.config = features & FEATURE_DUMMY ? ABI_DUMMY : ABI_CPU_CLOCK,
		.sample_type = ABI_SAMPLE_TID | ABI_SAMPLE_TIME | ABI_SAMPLE_ID,
		.read_format = ABI_READ_ENABLED | ABI_READ_RUNNING | ABI_READ_ID |
			       (features & FEATURE_LOST_COUNT ? ABI_READ_LOST : 0),
		.exclude_kernel = !(features & FEATURE_KERNEL_SAMPLES),
		.sample_id_all = 1,
		.use_clockid = !!(features & FEATURE_MONOTONIC),
		.clockid = features & FEATURE_MONOTONIC ? CLOCK_MONOTONIC : 0,
	};
}

static int open_probe(unsigned feature)
{
	struct abi_attr attr = features_idle_attr(feature);

	attr.disabled = 1;
	attr.ksymbol = feature == FEATURE_KERNEL_CODE;
	attr.mmap2 = attr.comm_exec = feature == FEATURE_FILE_IDS;
	attr.exclude_callchain_kernel = feature == FEATURE_CHAIN_FILTER;
	if (feature == FEATURE_USER_STACK) {
		attr.sample_type |= ABI_SAMPLE_REGS_USER | ABI_SAMPLE_STACK_USER;
		attr.sample_regs_user = platform_of_host() ? platform_of_host()->register_mask : 0;
		attr.sample_stack_user = KIB;
	}
	return sys_perf_event_open(&attr, 0, -1);
}

unsigned features_most_precise(struct abi_attr attr)
{
	attr.disabled = 1;
	for (attr.precise_ip = 3; attr.precise_ip; attr.precise_ip--) {
		int fd = sys_perf_event_open(&attr, 0, -1);

		if (fd >= 0) {
			sys_close(&fd);
			break;
		}
	}
	return attr.precise_ip;
}

bool features_probe(unsigned *features, struct error *error)
{
	static const struct event clock = { .name = "cpu-clock", .type = ABI_SOFTWARE };
	int plain = open_probe(0);

	if (plain < 0)
		return explain_open_failure(&clock, 0, plain, error);
	*features = 0;
	for (size_t i = 0; i < COUNT_OF(probes); i++) {
		int fd = open_probe(probes[i].feature);

		if (fd >= 0)
			*features |= probes[i].feature;
		sys_close(&fd);
	}
	sys_close(&plain);
	return true;
}

void features_note_missing(unsigned features, const struct notes *notes)
{
	struct bytes list = { 0 };

	for (size_t i = 0; i < COUNT_OF(probes); i++)
		if (!(features & probes[i].feature) && probes[i].without)
			bytes_printf(&list, "%s%s", list.count ? "; " : "", probes[i].without);
	if (list.count)
		notes_add(notes, "Linux 4.1 and later have all of that", "this kernel is old: %s",
			  (const char *)list.at);
	vec_free(&list);
}

long paranoid_level(void)
{
	return sys_read_number("/proc/sys/kernel/perf_event_paranoid", -2);
}

static bool explain_refusal(const struct event *event, int32_t tid, struct error *error)
{
	long level = paranoid_level();
	long needed = tid < 0 ? 0 : event->kernel || event->type == ABI_TRACEPOINT ? 1 : 2;
	const char *what = tid < 0 ? "the whole machine" : event->name;

	if (geteuid() != 0 && level > needed) {
		fail(error, "can't record %s: kernel.perf_event_paranoid is %ld", what, level);
		return advise(error, "run as root, or: sysctl kernel.perf_event_paranoid=%ld%s",
			      needed, tid < 0 ? ", or profile your own command: prof -- CMD" : "");
	}
	if (geteuid() != 0 && tid > 0) {
		fail(error, "can't record task %" PRId32 ": permission denied", tid);
		return advise(error, "run as root, or as the user who owns it");
	}
	fail(error, "can't record %s: permission denied by a container or a security policy", what);
	return advise(error, "allow perf_event_open, as with: docker run --cap-add PERFMON "
			     "--cap-add SYS_PTRACE (SYS_ADMIN before Linux 5.8)");
}

bool explain_open_failure(const struct event *event, int32_t tid, int result, struct error *error)
{
	int code = -result;

	if (code == EACCES || code == EPERM)
		return explain_refusal(event, tid, error);
	if (code == ENOSYS) {
		fail(error, "this kernel has no perf events, or a seccomp filter hides them");
		return advise(error, "build the kernel with CONFIG_PERF_EVENTS=y "
				     "(OpenWrt: CONFIG_KERNEL_PERF_EVENTS=y)");
	}
	if (code == ESRCH) {
		fail(error, "task %" PRId32 " has ended", tid);
		return advise(error, "choose one that runs: see ps");
	}
	if (code == EMFILE || code == ENFILE) {
		fail(error, "can't open %s: too many open files", event->name);
		return advise(error, "raise the limit (ulimit -n), or choose fewer CPUs with -C");
	}
	if (code == ENOMEM)
		return fail_memory(error);
	if (event_needs_pmu(event) && (code == ENOENT || code == ENODEV))
		fail(error, "can't record %s: this machine has no PMU, or its PMU lacks that event",
		     event->name);
	else if (event_needs_pmu(event) && code == EOPNOTSUPP)
		fail(error, "can't record %s: the PMU can't sample it in this way", event->name);
	else
		fail(error, "can't record %s: %s", event->name, strerror(code));
	return advise(error, event_is_clock(event) ? "try a lower rate (-F), or --stacks none"
						   : "use -e cpu-clock, which needs no PMU");
}
