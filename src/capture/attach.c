#include "attach.h"

#include "../base/parse.h"
#include "../base/sys.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define ATTACH_SLICE MILLISECOND
#define MOST_PASSES 200
/* A fork that was under way during the attach has inherited nothing, and shows up this late. */
#define LAST_PASS_DELAY (20 * MILLISECOND)

struct seen_task {
	int32_t id; /* negative for a process */
	bool listed, inherited;
};

void attach_init(struct attach *attach)
{
	*attach = (struct attach){
		.processes = TABLE_OF(struct attach_target, id),
		.threads = TABLE_OF(struct attach_target, id),
		.seen = TABLE_OF(struct seen_task, id),
	};
}

void attach_free(struct attach *attach)
{
	table_free(&attach->processes);
	table_free(&attach->threads);
	table_free(&attach->seen);
	vec_free(&attach->jobs);
}

static bool add_target(struct table *targets, int32_t id, bool whole, bool asked)
{
	struct attach_target *target = table_put(targets, &id, NULL);

	if (target) {
		target->whole |= whole;
		target->asked |= asked;
	}
	return target;
}

static bool is_new(struct attach *attach, int32_t id)
{
	struct seen_task *seen = table_put(&attach->seen, &id, NULL);
	bool was_listed = !seen || seen->listed;

	if (seen)
		seen->listed = true;
	return !was_listed;
}

void attach_saw_fork(struct attach *attach, int32_t tid)
{
	struct seen_task *seen = attach->finished ? NULL : table_put(&attach->seen, &tid, NULL);

	if (seen)
		seen->inherited = true;
}

/* The first call notes which processes there are; later ones adopt the targets' new children. */
static void find_new_children(struct attach *attach)
{
	struct pids all = { 0 };
	struct proc_status status;
	bool first = !attach->seen.count;

	proc_list(0, &all);
	vec_each(pid, &all) {
		if (!is_new(attach, -*pid) || first || !proc_status(*pid, &status))
			continue;
		const struct attach_target *parent =
			table_find(&attach->processes, &status.parent_pid);

		if (parent && parent->whole)
			add_target(&attach->processes, *pid, true, false);
	}
	vec_free(&all);
}

static bool is_running(int32_t id, bool whole, struct proc_status *status)
{
	return proc_status(id, status) && (!status->dead || (whole && status->threads > 1));
}

static bool fail_no_task(struct error *error, const char *what, const char *name)
{
	if (!proc_is_ours()) {
		fail(error, "can't find %s %s: /proc is not mounted for this pid namespace", what,
		     name);
		return advise(error, "run: mount -t proc proc /proc");
	}
	fail(error, "no %s %s is running", what, name);
	return advise(error, "see ps for those that are; or record a new command: prof -- CMD");
}

/* The kernel keeps 15 bytes of a name, so a longer one is compared with the executable's. */
static bool has_name(int32_t pid, const char *name)
{
	char comm[COMM_SIZE], path[PATH_MAX];

	if (proc_comm(pid, pid, comm) && !strcmp(comm, name))
		return true;
	if (!proc_executable(pid, path, sizeof(path)))
		return strlen(comm) == 15 && starts_with(name, comm);
	return !strcmp(path, name) || !strcmp(base_name(path), name) ||
	       (strlen(comm) == 15 && starts_with(name, comm) &&
		!starts_with(base_name(path), comm));
}

bool attach_add_process(struct attach *attach, const char *name, struct error *error)
{
	struct pids all = { 0 };
	struct proc_status status;
	bool found = false, fits = true;
	uint64_t pid;

	if (!proc_is_ours())
		return fail_no_task(error, "process", name);
	find_new_children(attach);
	if (parse_number(name, &pid)) {
		if (pid > INT32_MAX || !is_running((int32_t)pid, true, &status))
			return fail_no_task(error, "process", name);
		return add_target(&attach->processes, status.pid, true, true) || fail_memory(error);
	}
	fits = proc_list(0, &all);
	vec_each(other, &all) {
		if (*other == getpid() || !has_name(*other, name) ||
		    !is_running(*other, true, &status))
			continue;
		found = true;
		fits &= add_target(&attach->processes, *other, true, true);
	}
	vec_free(&all);
	return fits ? found || fail_no_task(error, "process named", name) : fail_memory(error);
}

bool attach_add_thread(struct attach *attach, int32_t tid, struct error *error)
{
	struct proc_status status;
	char name[16];

	snprintf(name, sizeof(name), "%" PRId32, tid);
	if (!proc_is_ours() || !is_running(tid, false, &status))
		return fail_no_task(error, "thread", name);
	find_new_children(attach);
	return (add_target(&attach->threads, tid, false, true) &&
		add_target(&attach->processes, status.pid, false, false)) ||
	       fail_memory(error);
}

/*
 * With -t the other threads are tracked too, since what they map is the sampled thread's as well.
 */
static void plan_pass(struct attach *attach)
{
	struct pids threads = { 0 };

	find_new_children(attach);
	attach->jobs.count = attach->jobs_done = 0;
	table_each(struct attach_target, process, &attach->processes) {
		threads.count = 0;
		attach->missed += !proc_list(process->id, &threads);
		if (threads.count > 1 && vec_add(&threads, threads.at[0]))
			vec_splice(&threads, 0, 1, 0);
		vec_each(tid, &threads) {
			bool sampled = process->whole || table_find(&attach->threads, tid);
			struct attach_job job = { *tid, sampled ? 0 : ATTACH_TRACK_ONLY };

			if (is_new(attach, *tid) && !vec_add(&attach->jobs, job))
				attach->missed++;
		}
	}
	vec_free(&threads);
	attach->passes++;
}

/* The leader first, then from the newest: they are the likeliest to be busy, or starting others. */
static struct attach_job next_job(struct attach *attach)
{
	return attach->jobs.at[attach->jobs.count - ++attach->jobs_done];
}

static int try_thread(const struct capture *capture, int32_t tid)
{
	struct abi_attr attr = features_idle_attr(capture->features);
	int fd = sys_perf_event_open(&attr, tid, (int)capture->stations.at[0].cpu);
	int result = LESSER(fd, 0);

	sys_close(&fd);
	return result;
}

bool attach_start(struct attach *attach, struct capture *capture, size_t spare_descriptors,
		  struct error *error)
{
	size_t needed = 0;
	int result = -ESRCH;

	table_each(struct attach_target, process, &attach->processes) {
		int refusal = try_thread(capture, process->id);

		if (refusal && refusal != -ESRCH)
			return explain_open_failure(capture->options->events, process->id, refusal,
						    error);
	}
	plan_pass(attach);
	vec_each(job, &attach->jobs)
		needed += capture->stations.count +
			  (job->flags
				   ? 0
				   : capture->options->cpus.count * (capture->options->event_count +
								     capture->options->off_cpu));
	if (needed > spare_descriptors && try_thread(capture, WHOLE_MACHINE) == 0) {
		attach->filtering = attach->finished = true;
		return capture_attach(capture, WHOLE_MACHINE, 0, error) == 0;
	}

	/*
	 * Go on to the first thread that is sampled: an event may be refused where a tracker isn't.
	 */
	fail(error, "the target has ended");
	while (result == -ESRCH && attach->jobs_done < attach->jobs.count) {
		struct attach_job job = next_job(attach);

		result = capture_attach(capture, job.tid, job.flags, error);
		if (!result && job.flags)
			result = -ESRCH;
	}
	attach->spare_descriptors = spare_descriptors;
	return result == 0;
}

static void run_job(struct attach *attach, struct capture *capture, struct attach_job job)
{
	struct error error;
	int result = capture->descriptors.count < attach->spare_descriptors
			     ? capture_attach(capture, job.tid, job.flags, &error)
			     : -EMFILE;

	/* What a later pass finds has most likely inherited its events. */
	attach->missed += result && result != -ESRCH && attach->passes == 1;
}

/* Whether the last pass found a thread that had not inherited the events. */
static bool pass_found_strays(struct attach *attach, struct order *order)
{
	order_drain(order);
	vec_each(job, &attach->jobs) {
		const struct seen_task *seen = table_find(&attach->seen, &job->tid);

		if (!seen->inherited)
			return true;
	}
	return false;
}

static void finish_attach(struct attach *attach, const struct notes *notes)
{
	attach->finished = true;
	if (attach->passes >= MOST_PASSES)
		notes_add(notes, "record the whole machine with -a",
			  "some threads may be left out: they start faster than prof can attach");
	if (attach->missed)
		notes_add(notes, "raise the limit on open files (ulimit -n), or run as root",
			  "%zu threads are left out: their events could not be opened",
			  attach->missed);
}

uint64_t attach_step(struct attach *attach, struct order *order)
{
	uint64_t start = sys_now();

	if (attach->finished)
		return UINT64_MAX;
	if (attach->jobs_done == attach->jobs.count) {
		bool settled = attach->passes > 1 && !pass_found_strays(attach, order);

		if (attach->passes >= MOST_PASSES ||
		    (settled && attach->last_pass_at == UINT64_MAX)) {
			finish_attach(attach, order->capture->notes);
			return UINT64_MAX;
		}
		if (settled && !attach->last_pass_at)
			attach->last_pass_at = start + LAST_PASS_DELAY;
		if (settled && start < attach->last_pass_at)
			return attach->last_pass_at - start;
		attach->last_pass_at = settled ? UINT64_MAX : 0;
		plan_pass(attach);
		order->overlapping |= attach->jobs.count > 0;
		start = sys_now();
	}
	while (attach->jobs_done < attach->jobs.count && sys_now() - start < ATTACH_SLICE)
		run_job(attach, order->capture, next_job(attach));
	return 0;
}

static bool any_target_lives(struct table *targets)
{
	struct proc_status status;

	table_each(struct attach_target, target, targets) {
		if (target->asked && is_running(target->id, target->whole, &status))
			return true;
		target->asked = false;
	}
	return false;
}

bool attach_targets_live(struct attach *attach)
{
	return any_target_lives(&attach->processes) || any_target_lives(&attach->threads);
}

bool attach_is_sampled(const struct attach *attach, int32_t pid, int32_t tid)
{
	const struct attach_target *process = table_find(&attach->processes, &pid);

	return process && (process->whole || table_find(&attach->threads, &tid));
}

bool attach_admits_record(struct attach *attach, const struct task_record *record)
{
	if (!attach->filtering || record->kind > RECORD_PROCESS)
		return true;
	if (record->kind == RECORD_FORK) {
		bool is_process = record_starts_process(record);
		struct table *targets = is_process ? &attach->processes : &attach->threads;

		table_remove(targets, &record->tid); /* the number may have been a target's */
		if (attach_is_sampled(attach, record->parent_pid, record->parent_tid))
			add_target(targets, record->tid, is_process, false);
	}
	return table_find(&attach->processes, &record->pid);
}

bool attach_admits_sample(const struct attach *attach, const struct sample *sample)
{
	return !attach->filtering || attach_is_sampled(attach, sample->pid, sample->tid);
}
