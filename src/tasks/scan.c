#include "scan.h"

#include "../base/sys.h"

#define SCAN_SLICE MILLISECOND
/* Losses come when the machine is busy, which is no time for one pass after another. */
#define RESCAN_GAP SECOND
#define DATA_CHECK_GAP (10 * MILLISECOND)

/* One reading of a task. */
struct task_reading {
	struct scan *scan;
	bool premature;
	uint64_t data_address; /* if not 0, only the data map that holds it is wanted */
};

void scan_free(struct scan *scan)
{
	vec_free(&scan->processes);
	vec_free(&scan->threads);
}

static void take_scanned(void *context, struct task_record *record)
{
	struct task_reading *reading = context;
	struct scan *scan = reading->scan;

	if (reading->data_address && (!(record->flags & PROF_TASK_DATA) ||
				      reading->data_address - record->start >= record->size))
		return;
	order_drain(scan->order);
	if (order_is_premature(scan->order, record)) {
		reading->premature = true;
		return;
	}
	record->time = scan->order->time;
	scan->sink.take(scan->sink.context, record);
}

static enum knowledge read_process(struct scan *scan, int32_t pid)
{
	struct task_reading reading = { .scan = scan };
	struct task_sink sink = { take_scanned, &reading };
	bool found = scan->possible &&
		     proc_scan_process(pid, WANT_IDENTITY | WANT_CODE | scan->wants, &sink);

	return found && !reading.premature ? KNOWN_FULLY : KNOWN_PARTLY;
}

static void read_thread(struct scan *scan, int32_t pid, int32_t tid)
{
	struct task_reading reading = { .scan = scan };

	if (scan->possible)
		proc_scan_thread(pid, tid, &(struct task_sink){ take_scanned, &reading });
}

struct thread *scan_thread(struct scan *scan, int32_t pid, int32_t tid)
{
	struct thread *thread = tasks_thread(scan->tasks, pid, tid);

	if (thread && thread->process->known == KNOWN_NOT)
		thread->process->known = read_process(scan, pid);
	if (thread && thread->known == KNOWN_NOT) {
		thread->known = KNOWN_PARTLY;
		read_thread(scan, pid, tid);
	}
	return thread;
}

/* The map may be gone again, so such searches get at most a tenth of the time. */
bool scan_data_map(struct scan *scan, int32_t pid, uint64_t address, bool unknown)
{
	struct task_reading reading = { scan, false, address };
	uint64_t start = sys_now(),
		 *not_before = unknown ? &scan->no_search_before : &scan->no_check_before;

	if (!scan->possible || pid <= 0 || start < *not_before)
		return false;
	proc_scan_process(pid, WANT_CODE | WANT_DATA_MAPS,
			  &(struct task_sink){ take_scanned, &reading });
	*not_before = start + 10 * (sys_now() - start) + (unknown ? 0 : DATA_CHECK_GAP);
	return true;
}

static void reverse_pids(struct pids *pids)
{
	for (size_t i = 0; i < pids->count / 2; i++) {
		int32_t first = pids->at[i];

		pids->at[i] = pids->at[pids->count - 1 - i];
		pids->at[pids->count - 1 - i] = first;
	}
}

void scan_begin(struct scan *scan)
{
	scan->processes.count = scan->threads.count = 0;
	scan->passing = scan->possible;
	scan->again = false;
	scan->not_before = sys_now() + RESCAN_GAP;
	if (scan->possible && scan->whole_machine)
		proc_list(0, &scan->processes);
	else
		table_each(struct task_slot, slot, &scan->tasks->processes)
			if (slot->id > 0 && !vec_add(&scan->processes, slot->id))
				break;
	reverse_pids(&scan->processes);
}

static void scan_next(struct scan *scan)
{
	if (!scan->threads.count) {
		scan->current = scan->processes.at[--scan->processes.count];
		proc_list(scan->current, &scan->threads);
		reverse_pids(&scan->threads);
		return;
	}
	struct task_record comm = { RECORD_COMM, .pid = scan->current };

	comm.tid = scan->threads.at[--scan->threads.count];
	order_drain(scan->order);
	if (!order_is_premature(scan->order, &comm))
		scan_thread(scan, comm.pid, comm.tid);
}

/* A thread that a whole pass has not found has exited, though the record of that was lost. */
static void bury_unseen(struct scan *scan)
{
	struct proc_status status;

	table_each(struct task_slot, slot, &scan->tasks->threads) {
		struct thread *thread = slot->task;

		if (slot->id > 0 && thread->known != KNOWN_FULLY && !thread->exited_at &&
		    !proc_status(slot->id, &status))
			thread->exited_at = scan->order->time;
	}
}

bool scan_step(struct scan *scan)
{
	uint64_t start = sys_now();

	if (!scan->passing && scan->again && start >= scan->not_before)
		scan_begin(scan);
	if (!scan->passing)
		return false;
	while (scan->processes.count || scan->threads.count) {
		if (sys_now() - start >= SCAN_SLICE)
			return true;
		scan_next(scan);
	}
	bury_unseen(scan);
	scan->passing = false;
	return false;
}

void scan_distrust(struct scan *scan)
{
	table_each(struct task_slot, slot, &scan->tasks->threads) {
		struct thread *thread = slot->task;

		if (slot->id > 0 && !thread->exited_at)
			thread->known = thread->process->known = KNOWN_NOT;
	}
	scan->again = true;
}

struct newcomer {
	struct order *order;
	uint64_t time;
};

static void queue_facts(void *context, struct task_record *facts)
{
	const struct newcomer *newcomer = context;

	facts->time = newcomer->time;
	facts->flags = 0;
	order_push(newcomer->order, facts);
}

/* A child's executable and arguments are its parent's; /proc may already show those of an exec. */
void scan_newcomer(struct scan *scan, const struct task_record *record)
{
	struct newcomer newcomer = { scan->order, record->time };
	unsigned wants = record_is_exec(record) ? scan->wants & WANT_ARGUMENTS : 0;

	if (record_starts_process(record) || !tasks_process(scan->tasks, record->pid) ||
	    !tasks_process(scan->tasks, record->pid)->namespace_pid)
		wants |= WANT_IDENTITY;
	if (!scan->possible ||
	    !proc_scan_process(record->pid, wants, &(struct task_sink){ queue_facts, &newcomer }))
		queue_facts(&newcomer, &(struct task_record){ RECORD_PROCESS, .pid = record->pid,
							      .tid = record->pid });
}
