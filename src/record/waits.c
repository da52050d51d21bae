#include "waits.h"

#define SHORT_WAIT (250 * MICROSECOND) /* shorter ones are summed */
#define PORTION_LIFE (4 * SECOND)
/* The stream is a millisecond behind, and a younger wait is most likely over. */
#define LASTING_WAIT (1200 * MICROSECOND)
/* After the end, /proc may show a later wait of a thread that switches often. */
#define STEADY_WAIT (100 * MILLISECOND)

/* An empty one still claims its share, or the waits that /proc can show would get too much. */
struct wait_stack {
	uint64_t hash;
	size_t depth;
	enum prof_stop stop;
	struct frame frames[];
};

/* The waits of one class that have one stack, or none. */
struct portion {
	struct wait_stack *stack;
	uint64_t time; /* not yet written. At 0 the stack stays, until its class has a newer one */
	uint64_t weight; /* its claim on the time that has no stack */
	uint64_t made_at;
	unsigned class, flags;
};

struct waiter {
	enum {
		UNHEARD, /* it has waited `since` then, if a switch to it comes first */
		RUNNING,
		WAITING,
	} state;
	bool heard;  /* at any time */
	bool asleep; /* as /proc said */
	unsigned flags;
	uint32_t cpu;
	uint64_t since;
	uint64_t found_at; /* when /proc was asked about this wait, or 0 */
	struct wait_stack *stack;
	VEC(struct portion) portions; /* those without a stack first */
};

static struct wait_stack *keep_stack(const struct trace *trace)
{
	struct wait_stack *stack =
		trace ? mem_alloc(sizeof(*stack) + trace->depth * sizeof(struct frame)) : NULL;

	if (!stack)
		return NULL;
	stack->hash = stack->stop = trace->stop;
	for (; stack->depth < trace->depth; stack->depth++) {
		const struct frame *frame = &trace->frames[stack->depth];

		stack->frames[stack->depth] = *frame;
		stack->hash = (stack->hash ^ stack->hash >> 29 ^ frame->address ^
			       module_hold(frame->module)->serial << 40) *
			      UINT64_C(0x2545f4914f6cdd1d);
	}
	return stack;
}

static void drop_stack(struct wait_stack **stack)
{
	for (size_t i = 0; *stack && i < (*stack)->depth; i++)
		module_release((*stack)->frames[i].module);
	mem_free(*stack);
	*stack = NULL;
}

static void write_wait(struct waits *waits, struct thread *thread, const struct wait_stack *stack,
		       uint64_t length, unsigned flags)
{
	struct journal *journal = waits->journal;
	struct trace *trace = &waits->trace;
	struct sample sample = { waits->order->time,   length,
				 thread->waiter->cpu,  waits->event,
				 thread->process->pid, .wait_flags = flags };
	bool known = stack && stack->depth;

	if (known) {
		trace->depth = stack->depth;
		trace->stop = stack->stop;
		memcpy(trace->frames, stack->frames, stack->depth * sizeof(struct frame));
	} else {
		trace->depth = 1;
		trace->stop = PROF_STOP_NO_STATE;
		trace->frames[0] = (struct frame){ journal->namer.kernel->modules->unknown,
						   texts_intern(&journal->names, "[no stack]"),
						   FRAME_BY_NAME, 0 };
	}
	journal_sample(journal, &sample, known || trace->frames[0].address ? thread : NULL, trace,
		       (struct datum){ 0 });
}

static void remove_portion(struct waiter *waiter, size_t index)
{
	drop_stack(&waiter->portions.at[index].stack);
	vec_splice(&waiter->portions, index, 1, 0);
}

static void share_out(struct waiter *waiter, struct portion *bare)
{
	uint64_t claims = 0;

	vec_each(other, &waiter->portions)
		if (other->stack && other->class == bare->class)
			claims += other->weight;
	vec_each(other, &waiter->portions) {
		if (!other->stack || other->class != bare->class)
			continue;
		uint64_t part = other->weight == claims
					? bare->time
					: (uint64_t)((double)bare->time * (double)other->weight /
						     (double)claims);

		other->time += part;
		other->flags |= PROF_WAIT_SUMMED;
		bare->time -= part;
		claims -= other->weight;
	}
}

/* Time whose class has no stack waits a while for one, unless this is the last chance. */
static void write_portions(struct waits *waits, struct thread *thread, bool last)
{
	struct waiter *waiter = thread->waiter;

	for (size_t i = 0; i < waiter->portions.count;) {
		struct portion *portion = &waiter->portions.at[i];
		bool over = last || waits->order->time - portion->made_at > PORTION_LIFE;

		if (!portion->stack)
			share_out(waiter, portion);
		if (portion->time && (portion->stack || over)) {
			write_wait(waits, thread, portion->stack, portion->time, portion->flags);
			portion->time = 0;
		}
		if (over || (!portion->stack && !portion->time))
			remove_portion(waiter, i);
		else
			i++;
	}
}

/* Takes the waiter's stack if it needs it. False if the wait should be a sample of its own. */
static bool sum_wait(struct waits *waits, struct waiter *waiter, uint64_t length)
{
	struct wait_stack *stack = waiter->stack;
	struct portion *same = NULL;
	uint64_t least = MICROSECOND;
	unsigned class = waiter->flags;
	bool has_bare = false;

	for (; 2 * least <= length; least *= 2)
		class += 2;
	/* /proc is asked at set times, so it has already favoured the longer waits. */
	uint64_t weight = waiter->found_at ? least + least / 2 : length;

	for (size_t i = 0; i < waiter->portions.count && !same;) {
		struct portion *portion = &waiter->portions.at[i++];

		if (portion->class != class)
			continue;
		has_bare |= !portion->stack;
		if (!stack || !portion->stack)
			same = stack || portion->stack ? NULL : portion;
		else if (!portion->time)
			remove_portion(waiter, --i);
		else if (portion->stack->hash == stack->hash)
			same = portion;
	}
	if (stack && !has_bare && length >= SHORT_WAIT)
		return false;
	if (same) {
		same->time += length;
		same->weight += weight;
		same->flags |= PROF_WAIT_SUMMED;
		return true;
	}
	size_t place = stack ? waiter->portions.count : 0;

	if (!vec_splice(&waiter->portions, place, 0, 1))
		return false;
	waiter->portions.at[place] =
		(struct portion){ stack, length, weight, waits->order->time, class, waiter->flags };
	waiter->stack = NULL;
	return true;
}

static void enter_state(struct waiter *waiter, unsigned state, uint64_t since, unsigned flags)
{
	drop_stack(&waiter->stack);
	waiter->state = state;
	waiter->since = since;
	waiter->flags = flags;
	waiter->found_at = 0;
	waiter->asleep = false;
}

/* Counts the wait up to the order's time. Only a `whole` one has a length that gives a class. */
static void count_wait(struct waits *waits, struct thread *thread, bool whole, unsigned flags)
{
	struct waiter *waiter = thread->waiter;
	uint64_t time = waits->order->time, length = time - waiter->since;

	if (waiter->state != RUNNING && time > waiter->since &&
	    narrow_admits(waits->narrow, thread) && !(whole && sum_wait(waits, waiter, length)))
		write_wait(waits, thread, waiter->stack, length, waiter->flags | flags);
}

static void forget_waiter(void *context, struct thread *thread)
{
	write_portions(context, thread, true);
	drop_stack(&thread->waiter->stack);
	vec_free(&thread->waiter->portions);
	mem_free(thread->waiter);
	thread->waiter = NULL;
}

void waits_init(struct waits *waits, struct tasks *tasks, struct journal *journal,
		struct order *order, const struct narrow *narrow)
{
	waits->tasks = tasks;
	waits->journal = journal;
	waits->order = order;
	waits->narrow = narrow;
	waits->event = order->capture->options->wait_event;
	waits->start = order->time;
	tasks->forget = forget_waiter;
	tasks->context = waits;
}

/* A thread that turns up later, without a fork, has not been waiting since the start. */
static struct waiter *waiter_of(struct waits *waits, struct thread *thread)
{
	if (thread->waiter)
		return thread->waiter;
	thread->waiter = mem_alloc(sizeof(struct waiter));
	if (thread->waiter)
		enter_state(thread->waiter, waits->knows_all ? RUNNING : UNHEARD, waits->start, 0);
	else
		waits->journal->writer.out_of_memory = true;
	return thread->waiter;
}

void waits_begin(struct waits *waits, struct thread *thread, const struct sample *sample,
		 const struct trace *trace)
{
	struct waiter *waiter = waiter_of(waits, thread);

	if (!waiter)
		return;
	waiter->heard = true;
	if (sample->time < waits->start)
		return;
	enter_state(waiter, WAITING, sample->time, sample->wait_flags);
	waiter->cpu = sample->cpu;
	waiter->stack = keep_stack(trace);
	waits->saw_preemption |= sample->wait_flags != 0;
}

void waits_end(struct waits *waits, struct thread *thread, uint64_t time)
{
	struct waiter *waiter = waiter_of(waits, thread);

	if (!waiter || time < waits->start)
		return;
	/* /proc was ahead of the stream, and showed what came after this wait. */
	if (time < waiter->found_at)
		drop_stack(&waiter->stack);
	else if (waiter->state == UNHEARD && waiter->found_at && !waiter->asleep)
		waiter->flags = PROF_WAIT_PREEMPTED;
	count_wait(waits, thread, waiter->state == WAITING, 0);
	enter_state(waiter, RUNNING, time, 0);
}

void waits_follow(struct waits *waits, const struct task_record *record, struct thread *thread)
{
	if (record->kind == RECORD_EXIT && thread->waiter)
		forget_waiter(waits, thread);
	if (record->kind == RECORD_FORK && waiter_of(waits, thread)) {
		enter_state(thread->waiter, UNHEARD, GREATER(record->time, waits->start),
			    PROF_WAIT_PREEMPTED);
		thread->waiter->cpu = record->cpu;
	}
}

bool waits_lacks_stack(struct waits *waits, struct thread *thread, bool watched)
{
	struct waiter *waiter = waiter_of(waits, thread);

	if (!waiter || !(watched || waiter->heard) || waiter->state == RUNNING || waiter->stack ||
	    waiter->flags || waiter->found_at)
		return false;
	return waiter->state == UNHEARD || capture_now(waits->order->capture) - waiter->since >
						   (waits->stopped ? STEADY_WAIT : LASTING_WAIT);
}

void waits_found(struct thread *thread, const struct trace *trace, bool asleep, uint64_t time)
{
	struct waiter *waiter = thread->waiter;

	waiter->found_at = time;
	waiter->stack = keep_stack(trace);
	waiter->asleep = asleep;
}

void waits_settle(struct waits *waits, struct thread *thread)
{
	if (thread && thread->waiter)
		write_portions(waits, thread, false);
}

void waits_flush(struct waits *waits)
{
	table_each(struct task_slot, slot, &waits->tasks->threads)
		waits_settle(waits, slot->task);
}

/* A young wait without a stack is left whole, since /proc may yet give it one. */
void waits_catch_up(struct waits *waits, uint64_t time)
{
	time = waits->order->time = GREATER(waits->order->time, time);
	table_each(struct task_slot, slot, &waits->tasks->threads) {
		struct thread *thread = slot->task;
		struct waiter *waiter = thread->waiter;

		waits_settle(waits, thread);
		if (!waiter || thread->exited_at || !(waiter->state == WAITING || waiter->asleep) ||
		    time < waiter->found_at ||
		    time < waiter->since + (waiter->stack ? 0 : STEADY_WAIT))
			continue;
		count_wait(waits, thread, false, 0);
		waiter->since = time;
	}
}

/* A thread of which nothing was heard may as well have run, unless /proc showed it asleep. */
static void cut_waits(struct waits *waits, unsigned flags)
{
	table_each(struct task_slot, slot, &waits->tasks->threads) {
		struct thread *thread = slot->task;
		struct waiter *waiter = thread->waiter;

		if (!waiter)
			continue;
		write_portions(waits, thread, waits->stopped);
		if (!thread->exited_at && (waiter->state == WAITING || waiter->asleep))
			count_wait(waits, thread, false, flags);
		enter_state(waiter, UNHEARD, waits->start, 0);
	}
}

void waits_interrupt(struct waits *waits, uint64_t until)
{
	uint64_t from = GREATER(waits->order->time, waits->start);

	if (until <= waits->start || !waits->order->capture->options->off_cpu)
		return;
	waits->start = GREATER(until, from);
	waits->blind += GREATER(waits->start - from, 1);
	cut_waits(waits, 0);
}

void waits_stop(struct waits *waits, uint64_t time)
{
	waits->order->time = GREATER(waits->order->time, time);
	waits->stopped = true;
}

void waits_finish(struct waits *waits)
{
	cut_waits(waits, PROF_WAIT_OPEN);
}
