#include "order.h"

#include "decode.h"

#define ORDER_SLACK MILLISECOND
#define MAX_TASK_RECORD (5 * KIB) /* PATH_MAX and the fixed fields */
#define CREDIT_SPAN (SECOND / 4)  /* the stacks of so long may come in one burst */
#define LEAST_FREE 128		  /* bytes; with less, a ring has no room for a switch */
#define SAMPLE_HEAD_LINES 5	  /* cache lines with its fields, chain and registers */
#define SAMPLE_END_LINES 3
#define MAX_QUEUED 16384 /* beyond this, records wait in their rings */

struct speaker {
	struct speaker_key {
		int32_t tid;
		uint32_t station, event;
	} key;
	uint32_t descriptor;
};

bool order_open(struct order *order, struct capture *capture, struct order_sink sink,
		struct error *error)
{
	*order = (struct order){ .capture = capture, .sink = sink, .time = capture_now(capture) };
	order->speakers = TABLE_OF(struct speaker, key);
	order->scratch = mem_resize(NULL, RING_MAX_RECORD);
	return (order->scratch && vec_extend(&order->heap, capture->stations.count)) ||
	       fail_memory(error);
}

void order_close(struct order *order)
{
	for (size_t i = order->released; i < order->queue.count; i++)
		mem_free(order->queue.at[i]);
	vec_free(&order->queue);
	vec_free(&order->heap);
	vec_free(&order->ahead.spans);
	table_free(&order->speakers);
	mem_free(order->scratch);
}

static void pass_loss(struct order *order, enum prof_loss_kind kind, uint32_t station,
		      uint32_t event, uint64_t count, uint64_t duration)
{
	uint32_t cpu = order->capture->stations.at[station].cpu;
	struct loss loss = {
		kind, order->time, count, duration, cpu, event == TRACKER ? 0 : event
	};

	/* A switch is no sample: switches_lost() has told of these. */
	if (event == TRACKER || !order->capture->options->events[event].off_cpu)
		order->sink.loss(order->sink.context, &loss);
}

static struct task_record *copy_record(const struct task_record *record)
{
	struct task_record copy = *record, *block;
	const char **texts[] = { &copy.name, &copy.cgroup, &copy.arguments };
	size_t size = sizeof(copy);

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
	block = mem_resize(NULL, size);
	if (!block)
		return NULL;
	char *end = (char *)(block + 1);

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		if (!*texts[i])
			continue;
		size = strlen(*texts[i]) + 1;
		*texts[i] = memcpy(end, *texts[i], size);
		end += size;
	}
	*block = copy;
	return block;
}

/* The addresses of which the record changes the maps. */
static struct address_span span_of_record(const struct task_record *record)
{
	if (record_starts_process(record) || record_is_exec(record))
		return (struct address_span){ 0, UINT64_MAX };
	if (record->kind != RECORD_MAP)
		return (struct address_span){ 0, 0 };
	return (struct address_span){ record->start, record->start + record->size };
}

static void note_ahead(struct order *order, const struct task_record *queued)
{
	struct address_span span = span_of_record(queued), *spans = order->ahead.spans.at;
	size_t last = order->ahead.spans.count - 1;

	if (!order->ahead.pid || queued->pid != order->ahead.pid)
		return;
	if (order->ahead.spans.count && span.end == spans[last].start)
		spans[last].start = span.start;
	else if (!vec_add(&order->ahead.spans, span))
		order->ahead.pid = 0;
}

static struct task_record *enqueue(struct order *order, const struct task_record *record)
{
	struct task_record *copy = copy_record(record);
	size_t place = order->queue.count;

	while (place > order->released && order->queue.at[place - 1]->time > record->time)
		place--;
	if (copy && vec_splice(&order->queue, place, 0, 1)) {
		note_ahead(order, copy);
		return order->queue.at[place] = copy;
	}
	mem_free(copy);
	pass_loss(order, PROF_LOSS_TASKS, 0, TRACKER, 1, 0);
	return NULL;
}

void order_push(struct order *order, const struct task_record *record)
{
	enqueue(order, record);
}

/* A thread with two trackers has each record written twice, a moment apart. */
static bool is_echo(const struct order *order, const struct task_record *record)
{
	for (size_t i = order->queue.count; i > order->released; i--) {
		const struct task_record *other = order->queue.at[i - 1];

		if (other->time > record->time || other->cpu != record->cpu ||
		    other->kind == RECORD_PROCESS)
			continue;
		return other->kind == record->kind && other->flags == record->flags &&
		       other->tid == record->tid && other->start == record->start &&
		       other->size == record->size && other->file.inode == record->file.inode &&
		       record->kind != RECORD_TASKS_LOST &&
		       (!record->name || !strcmp(other->name, record->name));
	}
	return false;
}

static void drain_station(struct order *order, uint32_t station)
{
	struct station *at = &order->capture->stations.at[station];
	uint64_t scratch[MAX_TASK_RECORD / sizeof(uint64_t)];
	struct abi_header header;
	struct task_record record;

	for (; order->queue.count - order->released < MAX_QUEUED && ring_peek(&at->tasks, &header);
	     ring_consume(&at->tasks, header.size)) {
		if (header.size > sizeof(scratch) ||
		    !decode_task_record(ring_record(&at->tasks, header.size, scratch), &record))
			continue;
		record.cpu = at->cpu;
		if (record.kind == RECORD_TASKS_LOST)
			capture_tally(order->capture, station, TRACKER)->lost += record.size;
		if (order->overlapping && is_echo(order, &record))
			continue;
		struct task_record *queued = enqueue(order, &record);

		if (queued)
			order->sink.arrive(order->sink.context, queued);
	}
}

void order_drain(struct order *order)
{
	for (uint32_t station = 0; station < order->capture->stations.count; station++)
		drain_station(order, station);
}

static bool is_first_speaker(struct order *order, int32_t tid, const struct descriptor *descriptor)
{
	struct speaker_key key = { tid, descriptor->station, descriptor->event };
	struct speaker *speaker = table_put(&order->speakers, &key, NULL);
	uint32_t id = table_id(&order->capture->descriptors, descriptor);

	if (speaker && !speaker->descriptor)
		speaker->descriptor = id;
	return !speaker || speaker->descriptor == id;
}

static void forget_speakers(struct order *order, int32_t tid)
{
	struct speaker_key key = { tid, 0, 0 };

	for (; order->speakers.count && key.station < order->capture->stations.count; key.station++)
		for (key.event = 0; key.event < order->capture->options->event_count; key.event++)
			table_remove(&order->speakers, &key);
}

static void release_tasks(struct order *order, uint64_t until)
{
	while (order->released < order->queue.count &&
	       order->queue.at[order->released]->time <= until) {
		struct task_record *record = order->queue.at[order->released++];

		order->ahead.pid = 0;
		record->time = order->time = GREATER(order->time, record->time);
		if (record->kind == RECORD_EXIT)
			forget_speakers(order, record->tid);
		order->sink.task(order->sink.context, record);
		mem_free(record);
	}
}

/* Passes on what the kernel has counted as lost and we have not, and returns how many. */
static uint64_t settle_losses(struct order *order, uint32_t station, uint32_t event)
{
	struct tally *tally = capture_tally(order->capture, station, event);
	uint64_t lost = capture_lost(order->capture, station, event);

	if (lost <= tally->lost)
		return 0;
	lost -= tally->lost;
	tally->lost += lost;
	pass_loss(order, event == TRACKER ? PROF_LOSS_TASKS : PROF_LOSS_RING, station, event, lost,
		  0);
	return lost;
}

static void release_lost(struct order *order, const struct descriptor *next, uint64_t count)
{
	struct capture *capture = order->capture;

	/* The record has one count for the ring, under the id of whichever event wrote next. */
	if (capture->options->event_count > 1 && (capture->features & FEATURE_LOST_COUNT)) {
		for (uint32_t event = 0; event < capture->options->event_count; event++)
			settle_losses(order, next->station, event);
		return;
	}
	/* Nearly all of them are switches then. */
	if (capture->options->off_cpu)
		return;
	capture_tally(capture, next->station, next->event)->lost += count;
	pass_loss(order, PROF_LOSS_RING, next->station, next->event, count, 0);
}

static void end_throttle(struct order *order, uint32_t station, uint32_t event)
{
	struct tally *tally = capture_tally(order->capture, station, event);

	if (tally->throttled_since)
		pass_loss(order, PROF_LOSS_THROTTLE, station, event, 1,
			  order->time - tally->throttled_since);
	tally->throttled_since = 0;
}

static void release_sample(struct order *order, struct station *at, size_t size,
			   const struct descriptor *descriptor)
{
	struct sample sample;

	if (!decode_sample(ring_record(&at->samples, size, order->scratch),
			   &order->capture->attrs[descriptor->event], order->capture->platform,
			   &sample)) {
		pass_loss(order, PROF_LOSS_DROPPED, descriptor->station, descriptor->event, 1, 0);
		return;
	}
	if ((order->capture->unfiltered >> descriptor->event & 1) &&
	    sample.in_kernel != order->capture->options->events[descriptor->event].kernel)
		return;
	if (order->overlapping && !is_first_speaker(order, sample.tid, descriptor))
		return;
	/* The next sample's size is likely the same, and its ends lie in other pages. */
	ring_prefetch(&at->samples, size + CACHE_LINE, SAMPLE_HEAD_LINES);
	ring_prefetch(&at->samples, 2 * size - CACHE_LINE, SAMPLE_END_LINES);
	sample.time = order->time;
	sample.cpu = at->cpu;
	sample.behind = ring_is_nearly_full(&at->samples);
	sample.event = descriptor->event;
	order->sink.sample(order->sink.context, &sample);
}

/* The sample of a switch comes just before its record, unless the ring of stacks was full. */
static bool take_stack(struct order *order, struct station *at, uint64_t time,
		       struct sample *sample)
{
	struct abi_header header;
	struct sample found;
	uint64_t least = at->switched_at;

	at->switched_at = time;
	while (ring_peek(&at->stacks, &header)) {
		bool is_sample = header.type == ABI_RECORD_SAMPLE;

		if (is_sample && ring_field(&at->stacks, record_time_at(&header)) > time)
			break;
		is_sample = is_sample &&
			    decode_sample(ring_record(&at->stacks, header.size, order->scratch),
					  &order->capture->stack_attr, order->capture->platform,
					  &found);
		ring_withhold(&at->stacks, header.size);
		if (is_sample && found.tid == sample->tid && found.time >= least) {
			*sample = found;
			return true;
		}
	}
	return false;
}

static void release_switch(struct order *order, struct station *at, const struct abi_header *header,
			   const struct descriptor *descriptor)
{
	uint64_t task = ring_field(&at->samples, header->size - RECORD_TRAILER_SIZE);
	enum switch_kind kind = header->misc & ABI_MISC_SWITCH_OUT ? SWITCH_OUT : SWITCH_IN;
	int32_t ids[2];

	memcpy(ids, &task, sizeof(ids));
	struct sample sample = { .pid = ids[0], .tid = ids[1] };

	if (order->overlapping && !is_first_speaker(order, sample.tid, descriptor))
		return;
	if (kind == SWITCH_OUT &&
	    take_stack(order, at, ring_field(&at->samples, record_time_at(header)), &sample))
		kind = SWITCH_OUT_SAMPLED;
	sample.time = order->time;
	sample.cpu = at->cpu;
	sample.wait_flags = header->misc & ABI_MISC_PREEMPTED ? PROF_WAIT_PREEMPTED : 0;
	order->sink.switched(order->sink.context, &sample, kind);
}

/*
 * The record of a loss comes when it is over. By then other CPUs may have shown the end of a wait
 * whose true end was lost, so the gap is told where it begins: after the last record that fitted.
 */
static void foresee_gap(struct order *order, struct station *at)
{
	struct abi_header header;
	bool more = ring_peek(&at->samples, &header);

	/* A large sample may be lost while switches still fit, so a ring can hold both cases. */
	if (more && header.type == ABI_RECORD_LOST)
		order->sink.switches_lost(order->sink.context,
					  ring_field(&at->samples, record_time_at(&header)));
	else if (!more && at->full_at)
		order->sink.switches_lost(order->sink.context, at->full_at);
}

static void release_front(struct order *order, uint32_t station)
{
	struct station *at = &order->capture->stations.at[station];
	struct abi_header header;

	if (!ring_peek(&at->samples, &header))
		return;
	uint64_t id = ring_field(&at->samples,
				 record_id_at(&header, order->capture->options->data_addresses));
	const struct descriptor *from = table_find(&order->capture->descriptors, &id);

	switch (from && from->event != TRACKER ? header.type : 0) {
	case ABI_RECORD_SAMPLE:
		release_sample(order, at, header.size, from);
		break;
	case ABI_RECORD_SWITCH:
	case ABI_RECORD_SWITCH_CPU_WIDE:
		release_switch(order, at, &header, from);
		break;
	case ABI_RECORD_LOST:
		release_lost(order, from, ring_field(&at->samples, 16));
		break;
	case ABI_RECORD_THROTTLE:
		end_throttle(order, station, from->event);
		capture_tally(order->capture, station, from->event)->throttled_since = order->time;
		break;
	case ABI_RECORD_UNTHROTTLE:
		end_throttle(order, station, from->event);
		break;
	default:
		break;
	}
	ring_consume(&at->samples, header.size);
	if (order->capture->options->off_cpu)
		foresee_gap(order, at);
}

/* UINT64_MAX for an empty ring. */
static uint64_t front_time(struct order *order, uint32_t station)
{
	struct ring *ring = &order->capture->stations.at[station].samples;
	struct abi_header header;

	return ring_peek(ring, &header) ? ring_field(ring, record_time_at(&header)) : UINT64_MAX;
}

static void sift_down(struct order *order, size_t place)
{
	struct ring_front *heap = order->heap.at, moving = heap[place];

	for (size_t child; (child = 2 * place + 1) < order->heap.count; place = child) {
		child += child + 1 < order->heap.count && heap[child + 1].time < heap[child].time;
		if (moving.time <= heap[child].time)
			break;
		heap[place] = heap[child];
	}
	heap[place] = moving;
}

static void release_until(struct order *order, uint64_t limit)
{
	order_drain(order);
	/* CPUs may have been added. Without memory their rings overflow, which counts as a loss. */
	(void)vec_extend(&order->heap, order->capture->stations.count);
	struct ring_front *oldest = order->heap.at;

	for (uint32_t station = (uint32_t)order->heap.count; station--;) {
		struct station *at = &order->capture->stations.at[station];

		at->full_at =
			at->samples.page && ring_used(&at->samples) + LEAST_FREE > at->samples.size
				? capture_now(order->capture)
				: 0;
		order->heap.at[station] =
			(struct ring_front){ front_time(order, station), station };
		sift_down(order, station);
	}
	while (oldest->time <= limit) {
		release_tasks(order, oldest->time);
		order->time = GREATER(order->time, oldest->time);
		release_front(order, oldest->station);
		oldest->time = front_time(order, oldest->station);
		sift_down(order, 0);
	}
	release_tasks(order, limit);
	vec_each(at, &order->capture->stations)
		ring_end_round(&at->samples, order->capture->attrs[0].sample_stack_user);
	if (vec_splice(&order->queue, 0, order->released, 0))
		order->released = 0;
}

static void allow_stacks(struct order *order, uint64_t now)
{
	const struct capture *capture = order->capture;
	uint64_t each_millisecond = (uint64_t)capture->options->wait_stacks *
				    (capture->stack_attr.sample_stack_user + KIB / 2) / 1000;
	uint64_t passed = now / MILLISECOND - order->credited_at / MILLISECOND;

	order->credited_at = now;
	vec_each(at, &capture->stations) {
		at->stack_credit = LESSER(at->stack_credit + passed * each_millisecond,
					  CREDIT_SPAN / MILLISECOND * each_millisecond);
		at->stack_credit -= ring_give_back(
			&at->stacks, (size_t)LESSER(at->stack_credit, at->stacks.size));
	}
}

uint64_t order_round(struct order *order)
{
	uint64_t now = capture_now(order->capture);

	release_until(order, now - ORDER_SLACK);
	allow_stacks(order, now);
	return now - ORDER_SLACK;
}

bool order_is_crowded(const struct order *order)
{
	return order->queue.count > MAX_QUEUED / 16;
}

void order_finish(struct order *order)
{
	release_until(order, UINT64_MAX - 1);
	for (uint32_t station = 0; station < order->capture->stations.count; station++) {
		settle_losses(order, station, TRACKER);
		for (uint32_t event = 0; event < order->capture->options->event_count; event++) {
			uint64_t untold = settle_losses(order, station, event);

			/* A ring that overflowed either told of it, or is still full. */
			if (!order->capture->stations.at[station].samples.was_full)
				order->lost_with_room += untold;
			end_throttle(order, station, event);
		}
	}
}

/* Without memory it is, so that nothing untrue is believed. */
static bool is_premature_map(struct order *order, const struct task_record *map)
{
	if (order->ahead.pid != map->pid) {
		order->ahead.pid = map->pid;
		order->ahead.spans.count = 0;
		for (size_t i = order->released; i < order->queue.count; i++)
			note_ahead(order, order->queue.at[i]);
	}
	vec_each(span, &order->ahead.spans)
		if (span->start < map->start + map->size && map->start < span->end)
			return true;
	return order->ahead.pid != map->pid;
}

static bool brings_about(const struct task_record *queued, const struct task_record *scanned)
{
	if (queued->pid != scanned->pid)
		return false;
	return record_starts_process(queued) || record_is_exec(queued) ||
	       (scanned->kind == RECORD_COMM && queued->tid == scanned->tid &&
		(queued->kind == RECORD_COMM || queued->kind == RECORD_FORK));
}

bool order_is_premature(struct order *order, const struct task_record *scanned)
{
	if (scanned->kind == RECORD_MAP && scanned->pid)
		return is_premature_map(order, scanned);
	for (size_t i = order->released; i < order->queue.count; i++)
		if (brings_about(order->queue.at[i], scanned))
			return true;
	return false;
}
