#include "features.h"

#include "../arch/machine.h"
#include "../base/sys.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define UNKNOWN_LEVEL (-2)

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
	attr.context_switch = feature == FEATURE_SWITCHES;
	attr.mmap2 = feature == FEATURE_FILE_IDS;
	attr.comm_exec = feature == FEATURE_EXEC_FLAG;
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

/* Vendors backport, so each feature is tried by itself and no version number is consulted. */
bool features_probe(unsigned *features, struct error *error)
{
	static const struct event clock = { .name = "cpu-clock", .type = ABI_SOFTWARE };
	int plain = open_probe(0);

	if (plain < 0)
		return explain_open_failure(&clock, 0, plain, error);
	*features = 0;
	for (unsigned feature = 1; feature <= FEATURE_SWITCHES; feature *= 2) {
		int fd = open_probe(feature);

		if (fd >= 0)
			*features |= feature;
		sys_close(&fd);
	}
	sys_close(&plain);
	return true;
}

bool features_explain_missing(unsigned features, struct error *note)
{
	static const char separator[] = "; ";
	char list[sizeof(note->cause) / 2];
	bool stacks = features & FEATURE_USER_STACK;

	snprintf(list, sizeof(list), "%s%s%s%s",
		 stacks ? "" : "; user stacks are by frame pointers alone (on MIPS, no callers)",
		 features & FEATURE_FILE_IDS ? "" : "; files are found by their paths alone",
		 features & FEATURE_EXEC_FLAG ? "" : "; execs are inferred",
		 features & FEATURE_MONOTONIC ? "" : "; times are of its perf clock");
	if (!list[0])
		return false;
	fail(note, "%s: %s",
	     platform_of_host() ? "this kernel is old" : "prof can't unwind on this architecture",
	     list + strlen(separator));
	advise(note, "%suse Linux 4.1 or later (RISC-V: 5.4, MIPS: 5.13)",
	       stacks ? "" : "build programs with -fno-omit-frame-pointer, or ");
	return true;
}

bool features_allow_waits(unsigned features, struct error *error)
{
	if (features & FEATURE_SWITCHES)
		return true;
	fail(error, "can't record waits: this kernel doesn't report task switches");
	return advise(error, "use Linux 4.3 or later");
}

bool advise_kernel_option(struct error *error, const char *lead, const char *options,
			  const char *in_openwrt)
{
	return advise(
		error,
		"%sbuild the kernel with %s (OpenWrt: %s; Buildroot: in "
		"BR2_LINUX_KERNEL_CONFIG_FRAGMENT_FILES; Yocto: in a .cfg in the kernel's SRC_URI)",
		lead, options, in_openwrt);
}

bool explain_silence(const struct event *event, struct error *error)
{
	fail(error, "%s gave no sample", event->name);
	if (!event_needs_pmu(event))
		return advise(error,
			      "try again; the kernel may also need CONFIG_HIGH_RES_TIMERS=y");
	return advise(
		error,
		"the PMUs of some boards and virtual machines never interrupt; use -e cpu-clock");
}

static long paranoid_level(void)
{
	return sys_read_number("/proc/sys/kernel/perf_event_paranoid", UNKNOWN_LEVEL);
}

static bool explain_policy(const char *what, struct error *error)
{
	fail(error, "%s: permission denied by a container or a security policy", what);
	return advise(error, "allow perf_event_open, as with: docker run --cap-add PERFMON "
			     "--cap-add SYS_PTRACE (SYS_ADMIN before Linux 5.8)");
}

bool explain_denial(const char *what, long needed, struct error *error)
{
	long level = paranoid_level();
	const char *who = "run as root or with CAP_PERFMON";

	if (level == UNKNOWN_LEVEL)
		fail(error, "%s: permission denied, and kernel.perf_event_paranoid can't be read",
		     what);
	else if (level > needed)
		fail(error, "%s: %skernel.perf_event_paranoid is %ld", what,
		     geteuid() ? "" : "root is confined here, and ", level);
	else
		return explain_policy(what, error);
	if (geteuid() == 0)
		who = "run as the host's root, as with: docker run --cap-add PERFMON "
		      "--cap-add SYS_PTRACE (SYS_ADMIN before Linux 5.8)";
	else if (level > 2) /* a patch of distributions, which CAP_PERFMON may not satisfy */
		who = "run as root (CAP_PERFMON may not do at this level)";
	return advise(error, "%s, or: sysctl kernel.perf_event_paranoid=%ld%s", who, needed,
		      needed ? "" : ", or profile your own command: prof -- CMD");
}

static bool explain_refusal(const struct event *event, int32_t tid, int code, struct error *error)
{
	long level = paranoid_level();
	long needed = tid < 0 ? 0 : event->kernel || event->type == ABI_TRACEPOINT ? 1 : 2;
	char what[sizeof(event->name) + 32];

	snprintf(what, sizeof(what), "can't record %s",
		 tid < 0 ? "the whole machine" : event->name);
	if (code == ENOSYS)
		return explain_policy(what, error);
	/* Before any task is tried, the probe has shown that the level is at most 2. */
	if (geteuid() != 0 && tid > 0 && tid != getpid() &&
	    (level == UNKNOWN_LEVEL ? 2 : level) <= needed) {
		fail(error, "can't record task %" PRId32 ": permission denied", tid);
		return advise(error, "run as root, or as the user who owns it");
	}
	return explain_denial(what, needed, error);
}

bool explain_open_failure(const struct event *event, int32_t tid, int result, struct error *error)
{
	int code = -result;

	/* A kernel that has this sysctl has the system call, which a filter then hides. */
	if (code == EACCES || code == EPERM ||
	    (code == ENOSYS && paranoid_level() != UNKNOWN_LEVEL))
		return explain_refusal(event, tid, code, error);
	if (code == ENOSYS) {
		fail(error, "this kernel has no perf events");
		return advise_kernel_option(error, "", "CONFIG_PERF_EVENTS=y",
					    "CONFIG_KERNEL_PERF_EVENTS=y");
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
	if (event_needs_pmu(event) && code == ENOENT)
		return advise_kernel_option(
			error,
			"use -e cpu-clock, which needs no PMU; or give a board's PMU its node in the device tree, and ",
			"CONFIG_HW_PERF_EVENTS=y", "CONFIG_KERNEL_PERF_EVENTS=y");
	return advise(error, event_is_clock(event) ? "try a lower rate (-F), or --stacks none"
						   : "use -e cpu-clock, which needs no PMU");
}
