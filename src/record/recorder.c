#include "recorder.h"

#include "../base/sys.h"
#include "../capture/hotplug.h"
#include "describe.h"
#include "resources.h"

/* Short-lived processes and their files should still exist when their samples are unwound. */
#define ROUND_GAP (100 * MILLISECOND)
#define BLOCK_GAP (900 * MILLISECOND)
#define MOST_OPEN_MODULES 512
#define RESERVED_DESCRIPTORS 32

static void take_note(void *context, const struct error *note)
{
	struct recorder *recorder = context;

	journal_note(&recorder->journal, note);
	recorder->user_notes.take(recorder->user_notes.context, note);
}

static void on_arrival(void *context, struct task_record *record)
{
	struct recorder *recorder = context;

	if (record->pid <= 0)
		return;
	if (record->kind == RECORD_FORK)
		attach_saw_fork(&recorder->options->attach, record->tid);
	if (record->kind == RECORD_MAP && !(record->flags & PROF_TASK_DATA))
		record->module = modules_of_map(&recorder->modules, record);
	else if (record_starts_process(record) || record_is_exec(record))
		scan_newcomer(&recorder->scan, record);
}

static void on_loss(void *context, const struct loss *loss)
{
	struct recorder *recorder = context;

	journal_loss(&recorder->journal, loss);
	if (loss->kind == PROF_LOSS_TASKS)
		scan_distrust(&recorder->scan);
}

static void apply_task(struct recorder *recorder, struct task_record *record)
{
	struct process *process = tasks_process(&recorder->tasks, record->pid);
	bool was_begun = process && process->exec == EXEC_BEGUN;

	if (record->kind == RECORD_FORK && record->parent_pid > 0)
		scan_thread(&recorder->scan, record->parent_pid, record->parent_tid);
	/* Arguments that were read for one exec may be those of the next. */
	if (record->arguments && order_is_premature(&recorder->order, record))
		record->arguments = NULL;
	struct thread *thread = tasks_apply(&recorder->tasks, record);

	if (!thread || (record->kind == RECORD_MAP && recorder->options->capture.data_addresses &&
			!data_apply(&recorder->data, thread->process, record))) {
		recorder->journal.writer.out_of_memory = true;
		return;
	}
	/* What is known of a process that execs is written once its executable is among it. */
	if (record->kind != RECORD_PROCESS || thread->process->exec != EXEC_BEGUN)
		journal_task(&recorder->journal, record, thread);
	if (was_begun && record->kind == RECORD_MAP && thread->process->exec != EXEC_BEGUN)
		journal_task(&recorder->journal,
			     &(struct task_record){ RECORD_PROCESS, .time = record->time,
						    .pid = record->pid, .tid = record->pid },
			     thread);
}

static void infer_exec(struct recorder *recorder, const struct task_record *next)
{
	struct renaming renaming;
	struct task_record exec = { RECORD_COMM, PROF_TASK_EXEC, next->time,	       next->cpu,
				    next->pid,	 next->pid,	 .name = renaming.name };

	if (!execs_reveals(&recorder->renamings, next, &renaming))
		return;
	apply_task(recorder, &exec);
	scan_newcomer(&recorder->scan, &exec);
}

static void on_task(void *context, struct task_record *record)
{
	struct recorder *recorder = context;

	if (record->kind == RECORD_TASKS_LOST)
		on_loss(recorder, &(struct loss){ PROF_LOSS_TASKS, record->time, record->size,
						  .cpu = record->cpu });
	else if (record->kind == RECORD_KERNEL_CODE || record->kind == RECORD_KERNEL_CODE_GONE)
		kernel_apply(&recorder->kernel, record);
	else if (record->pid > 0 && attach_admits_record(&recorder->options->attach, record)) {
		if (!(recorder->capture.features & FEATURE_EXEC_FLAG))
			infer_exec(recorder, record);
		apply_task(recorder, record);
	}
	module_release(record->module);
}

static void on_scanned(void *context, struct task_record *record)
{
	if (record->kind == RECORD_MAP)
		on_arrival(context, record);
	on_task(context, record);
}

static struct thread *sampled_thread(struct recorder *recorder, const struct sample *sample)
{
	if (sample->pid > 0 && sample->tid > 0)
		return scan_thread(&recorder->scan, sample->pid, sample->tid);
	struct thread *thread = tasks_thread(&recorder->tasks, sample->pid, sample->pid ? -1 : 0);

	if (thread)
		copy_text(thread->comm, sizeof("[exited]"), sample->pid ? "[exited]" : "swapper");
	return thread;
}

/* Code is listed before it runs, so any poll since the sample's time is recent enough. */
static void update_jit(struct recorder *recorder, const struct sample *sample,
		       struct process *process)
{
	const struct trace *trace = &recorder->trace;
	bool wanted = false;

	if (process->jit && (process->jit->behind || process->jit->polled_at > sample->time))
		return;
	for (size_t i = 0; i < trace->depth; i++)
		wanted |= trace->frames[i].module->kind == PROF_MODULE_JIT;
	if (!wanted)
		return;
	uint64_t now = capture_now(&recorder->capture);

	if (!process->jit)
		process->jit =
			jit_create(&recorder->jits, process->pid, process->namespace_pid,
				   process->began_at ? now - LESSER(process->began_at, now) : 0);
	if (!process->jit)
		return;
	process->jit->polled_at = now;
	jit_poll(process->jit, sample->tid);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct recorder *recorder = context;

	if (!attach_admits_sample(&recorder->options->attach, sample))
		return;
	struct thread *thread = sampled_thread(recorder, sample);
	struct datum datum = { 0 };

	if (thread) {
		unwind(&recorder->unwinder, sample, thread, &recorder->trace);
		update_jit(recorder, sample, thread->process);
		if (recorder->options->capture.data_addresses)
			datum = data_resolve(&recorder->data, thread->process, sample);
		bool unknown = datum.module == recorder->data.regions[REGION_UNKNOWN];
		bool bare_file =
			datum.module && datum.module->kind == PROF_MODULE_FILE && !datum.address;

		if ((unknown || bare_file) &&
		    scan_data_map(&recorder->scan, sample->pid, sample->data_address, unknown))
			datum = data_resolve(&recorder->data, thread->process, sample);
	}
	journal_sample(&recorder->journal, sample, thread, &recorder->trace, datum);
}

bool recorder_open(struct recorder *recorder, struct recorder_options *options,
		   const struct notes *notes, struct error *error)
{
	struct order_sink sink = { on_arrival, on_task, on_sample, on_loss, recorder };

	recorder->options = options;
	recorder->user_notes = *notes;
	recorder->notes = (struct notes){ take_note, recorder };
	recorder->renamings = TABLE_OF(struct renaming, pid);
	tasks_init(&recorder->tasks);
	journal_init(&recorder->journal, &recorder->output, &recorder->kernel);
	if (options->epoch_rows)
		recorder->journal.epoch_rows = options->epoch_rows;
	if (!output_open(&recorder->output, options->output_path, error))
		return false;
	if (options->command &&
	    !child_fork(&recorder->child, options->command, recorder->output.is_stdout, error))
		return false;
	if (!take_priority(options->realtime_priority, error))
		return false;
	recorder->descriptor_limit = take_descriptors();

	if (!capture_open(&recorder->capture, &options->capture, options->whole_machine,
			  &recorder->notes, error) ||
	    !order_open(&recorder->order, &recorder->capture, sink, error) ||
	    !modules_open(&recorder->modules,
			  LESSER(recorder->descriptor_limit / 4, MOST_OPEN_MODULES),
			  &recorder->notes, error) ||
	    !data_open(&recorder->data, &recorder->modules, error) ||
	    !kernel_open(&recorder->kernel, &recorder->modules, error))
		return false;
	options->symfs.notes = recorder->notes;
	recorder->modules.symfs = &options->symfs;
	recorder->jits.modules = &recorder->modules;
	recorder->kernel.clock_offset = recorder->capture.clock_offset;
	/* It takes a slow CPU seconds, which would be most of a short profile. */
	if (options->capture.slow_cpu && !recorder->capture.attrs[0].exclude_kernel)
		kernel_preload(&recorder->kernel);
	unwinder_init(&recorder->unwinder, &recorder->modules, &recorder->kernel,
		      options->capture.stacks != STACKS_NONE);
	recorder->scan = (struct scan){
		.tasks = &recorder->tasks,
		.order = &recorder->order,
		.sink = { on_scanned, recorder },
		.wants = (options->with_arguments ? WANT_ARGUMENTS : 0) |
			 (options->capture.data_addresses ? WANT_DATA_MAPS : 0),
		.possible = proc_is_ours(),
		.whole_machine = options->whole_machine,
	};
	return true;
}

static bool start_attached(struct recorder *recorder, struct error *error)
{
	struct attach *attach = &recorder->options->attach;
	size_t taken =
		RESERVED_DESCRIPTORS + recorder->modules.most_open + recorder->capture.polled.count;

	return attach_start(attach, &recorder->capture,
			    recorder->descriptor_limit - LESSER(taken, recorder->descriptor_limit),
			    error);
}

/* No record tells of the tasks that a pass of the attach has found, so /proc must. */
static void scan_targets(struct recorder *recorder)
{
	table_each(struct attach_target, target, &recorder->options->attach.processes)
		if (!tasks_thread(&recorder->tasks, target->id, target->id))
			recorder->journal.writer.out_of_memory = true;
	scan_begin(&recorder->scan);
}

static uint64_t continue_attach(struct recorder *recorder)
{
	struct attach *attach = &recorder->options->attach;
	unsigned passes = attach->passes;
	uint64_t timeout = attach_step(attach, &recorder->order);

	/* The duration counts from when every thread is being sampled. */
	if (passes == 1 && !attach->finished)
		recorder->attached_at = sys_now();
	if (attach->passes != passes && attach->jobs.count)
		scan_targets(recorder);
	return timeout;
}

/* Its first samples come from inside the exec, before the kernel tells its name. */
static void introduce_child(struct recorder *recorder)
{
	struct task_record comm = { RECORD_COMM,
				    PROF_TASK_SCANNED,
				    recorder->order.time,
				    .pid = recorder->child.pid,
				    .tid = recorder->child.pid,
				    .name = recorder->child.name };

	apply_task(recorder, &comm);
	struct process *process = tasks_process(&recorder->tasks, comm.pid);

	if (process && !recorder->options->whole_machine) {
		process->known = KNOWN_FULLY;
		process->exec = EXEC_BEGUN;
	}
}

static bool start_sampling(struct recorder *recorder, struct error *error)
{
	struct recorder_options *options = recorder->options;

	if (options->attach.processes.count)
		return start_attached(recorder, error);
	options->attach.finished = true;
	if (options->whole_machine)
		return capture_attach(&recorder->capture, WHOLE_MACHINE, 0, error) == 0;
	return capture_attach(&recorder->capture, recorder->child.pid, ATTACH_ON_EXEC, error) == 0;
}

bool recorder_start(struct recorder *recorder, struct error *error)
{
	struct recorder_options *options = recorder->options;
	uint64_t start = recorder->order.time = capture_now(&recorder->capture);
	struct error note;

	if (!start_sampling(recorder, error))
		return false;
	recorder->started_at = recorder->attached_at = recorder->round_at = recorder->sealed_at =
		sys_now();
	if (options->command && !child_release(&recorder->child, options->command, error))
		return false;
	if (!output_start(&recorder->output, error))
		return false;
	write_head(&recorder->journal, &recorder->capture, options->options_text,
		   options->target_text, start);
	if (options->whole_machine && !proc_shows_all(&note))
		take_note(recorder, &note);
	scan_targets(recorder);
	if (options->command)
		introduce_child(recorder);
	return true;
}

static void seal_block(struct recorder *recorder, uint64_t now)
{
	journal_seal(&recorder->journal);
	if (now - recorder->sealed_at < BLOCK_GAP)
		return;
	recorder->sealed_at = now;
	tasks_sweep(&recorder->tasks, recorder->order.time);
	modules_sweep(&recorder->modules);
}

void recorder_flush(struct recorder *recorder)
{
	order_round(&recorder->order);
	seal_block(recorder, sys_now());
}

static bool target_has_ended(struct recorder *recorder)
{
	struct attach *attach = &recorder->options->attach;

	return attach->processes.count && !attach_targets_live(attach);
}

bool recorder_step(struct recorder *recorder, const sigset_t *blocked)
{
	struct recorder_options *options = recorder->options;
	bool filling = capture_wait(&recorder->capture, recorder->timeout, blocked);
	uint64_t now = sys_now(), deadline = options->duration
						     ? recorder->attached_at + options->duration
						     : UINT64_MAX;
	bool round_due = now - recorder->round_at >= ROUND_GAP;

	recorder->timed_out = now >= deadline;
	if (recorder->timed_out || (options->command && child_has_ended(&recorder->child, 0)) ||
	    (round_due && target_has_ended(recorder)))
		return false;
	if (round_due)
		recorder->round_at = now;
	/* The scan and the attach compare /proc with the stream, which must stay close behind. */
	if (filling || round_due || !recorder->timeout || order_is_crowded(&recorder->order))
		order_round(&recorder->order);
	else
		order_drain(&recorder->order);
	if (round_due && hotplug_follow(&recorder->capture))
		scan_distrust(&recorder->scan);

	uint64_t timeout = continue_attach(recorder);
	bool naming = namer_step(&recorder->journal.namer);
	struct output_state output = output_state(&recorder->output);

	if (scan_step(&recorder->scan) || naming)
		timeout = 0;
	if ((now - recorder->sealed_at >= BLOCK_GAP || journal_is_large(&recorder->journal)) &&
	    !naming && !output.full)
		seal_block(recorder, now);

	deadline = LESSER(deadline, recorder->round_at + ROUND_GAP);
	now = sys_now();
	recorder->timeout = deadline > now ? LESSER(timeout, deadline - now) : 0;
	return !output.failed && !recorder->journal.writer.out_of_memory;
}

/* Each task's own clock starts afresh, so one that ends within a period is never sampled. */
static void note_unsampled(struct recorder *recorder, uint32_t index, uint64_t counted)
{
	const struct event *event = &recorder->options->capture.events[index];
	const struct abi_attr *attr = &recorder->capture.attrs[index];
	const struct event_tally *tally = &recorder->journal.events[index];
	uint64_t period = event_fixed_period(event), sampled = tally->weight + tally->lost * period;

	if (!event_is_clock(event) || attr->exclude_kernel || attr->exclude_user ||
	    recorder->options->whole_machine || recorder->options->attach.filtering ||
	    recorder->order.overlapping || tally->throttles ||
	    counted < sampled + sampled / 8 + 50 * period)
		return;
	notes_add(&recorder->notes, "to see such tasks, record with -a, or raise the rate with -F",
		  "%" PRIu64
		  "%% of the CPU time is in no sample, as when tasks end within one period",
		  (counted - sampled) / (counted / 100));
}

static void note_jit_gaps(struct recorder *recorder)
{
	const struct event_tally *tally = &recorder->journal.events[0];
	uint64_t nameless =
		recorder->journal.namer.nameless_jit_weight / GREATER(tally->weight / 100, 1);

	if (recorder->jits.malformed)
		notes_add(
			&recorder->notes, "a line is START SIZE NAME, with the numbers in hex",
			"%" PRIu64
			" malformed lines of JIT maps were skipped, the first from process %" PRId32,
			recorder->jits.malformed, recorder->jits.malformed_pid);
	if (nameless >= 10)
		notes_add(&recorder->notes,
			  "have it write /tmp/perf-PID.map: node --perf-basic-prof; "
			  "for Java, jcmd PID Compiler.perfmap just before recording",
			  "%" PRIu64
			  "%% of the profile is in a program's JIT code that has no names",
			  LESSER(nameless, 100));
}

static void note_gaps(struct recorder *recorder, const struct event_totals *totals)
{
	const struct capture_options *options = &recorder->options->capture;
	uint64_t lost = 0, throttles = 0;
	struct error note;

	for (uint32_t i = 0; i < options->event_count; i++) {
		const struct event_tally *tally = &recorder->journal.events[i];

		lost += tally->lost;
		throttles += tally->throttles;
		note_unsampled(recorder, i, totals[i].count);
		if (event_needs_pmu(&options->events[i]) && !tally->samples && !tally->lost &&
		    totals[i].enabled > 100 * MILLISECOND) {
			explain_silence(&options->events[i], &note);
			take_note(recorder, &note);
		}
	}
	if (options->data_addresses && !recorder->journal.last.data_address)
		notes_add(&recorder->notes,
			  "use -e page-faults, or a precise event of memory accesses",
			  "--addr had no effect: no sample had a data address");
	if (lost)
		notes_add(
			&recorder->notes,
			recorder->options->realtime_priority
				? "enlarge the rings with -m, or lower the rate with -F"
				: "if real-time tasks starve prof, outrank them with -r PRIORITY; "
				  "else enlarge the rings with -m, or lower the rate with -F",
			"%" PRIu64 " samples were lost: the recorder did not keep up", lost);
	if (throttles)
		notes_add(&recorder->notes, "lower the rate with -F",
			  "the kernel throttled the sampling %" PRIu64
			  " times, so busy moments have too few samples",
			  throttles);
	if (recorder->journal.lost_tasks)
		notes_add(
			&recorder->notes,
			"enlarge the rings with -m; if real-time tasks starve prof, outrank them with -r PRIORITY",
			"%" PRIu64
			" task records were lost: processes that ended meanwhile may lack names",
			recorder->journal.lost_tasks);
}

void recorder_stop(struct recorder *recorder)
{
	capture_stop(&recorder->capture);
	recorder->ended_at = sys_now();
	order_finish(&recorder->order);
	if (capture_hides_losses(&recorder->capture))
		notes_add(
			&recorder->notes, "enlarge the rings with -m, or lower the rate with -F",
			"a ring was full at the end: this kernel doesn't count what was lost then");
}

bool recorder_finish(struct recorder *recorder, struct error *error)
{
	struct event_totals totals[PROF_MAX_EVENTS] = { { 0 } };
	uint64_t end = recorder->ended_at + recorder->capture.clock_offset;

	capture_totals(&recorder->capture, totals);
	journal_seal(&recorder->journal);
	note_gaps(recorder, totals);
	note_jit_gaps(recorder);
	journal_seal(&recorder->journal);
	write_tail(&recorder->journal, &recorder->capture, totals,
		   GREATER(end, recorder->order.time));
	if (!output_close(&recorder->output, error))
		return false;
	if (!recorder->journal.writer.out_of_memory)
		return true;
	fail(error, "out of memory: the recording ends early");
	return advise(error, "what was written can be read; --stacks none needs less memory");
}

void recorder_close(struct recorder *recorder)
{
	struct error ignored;

	child_abandon(&recorder->child);
	if (!recorder->output.closing)
		output_close(&recorder->output, &ignored);
	journal_free(&recorder->journal);
	unwinder_free(&recorder->unwinder);
	scan_free(&recorder->scan);
	table_free(&recorder->renamings);
	tasks_free(&recorder->tasks);
	kernel_close(&recorder->kernel);
	order_close(&recorder->order);
	modules_close(&recorder->modules);
	capture_close(&recorder->capture);
}
