#include "live.h"

#include "../read/reader.h"

#include <stdlib.h>

#define LIVE_KEYS (1U << KEY_COMM | 1U << KEY_PID | 1U << KEY_TID | 1U << KEY_PROCESS)

bool live_open(struct live *live)
{
	profile_init(&live->open, LIVE_KEYS);
	live->reader = reader_create();
	return live->reader;
}

/* The record that named a process was of an earlier interval, so it is told again. */
static bool live_name_process(struct live *live, const struct tasks *tasks,
			      const struct prof_thread *thread)
{
	int32_t pid = thread->process->pid;
	const struct task_slot *leader = table_find(&tasks->threads, &pid);
	struct prof_record comm = { .kind = PROF_COMM, .epoch = live->open.epoch };

	if (!leader || thread->tid == pid)
		return true;
	comm.task.name = ((const struct thread *)leader->task)->comm;
	comm.task.pid = comm.task.tid = pid;
	return profile_add(&live->open, NULL, &comm);
}

bool live_drain(struct live *live, struct recorder *recorder)
{
	const struct prof_record *record;
	bool ok = true;

	for (struct block *block; ok && (block = output_take(&recorder->output));
	     block_free(block)) {
		reader_feed(live->reader, block->bytes.at);
		while (ok && (record = prof_next(live->reader)))
			ok = (record->kind != PROF_SAMPLE ||
			      live_name_process(live, &recorder->tasks, record->thread)) &&
			     profile_add(&live->open, prof_info(live->reader), record);
	}
	return ok && !prof_error(live->reader);
}

/* To the profile, each interval is a recording. */
bool live_turn(struct live *live, uint64_t duration)
{
	const struct prof_info *info = prof_info(live->reader);
	struct prof_record edge = { .kind = PROF_END };

	if (!info || !profile_add(&live->open, info, &edge))
		return false;
	profile_free(duration ? &live->shown : &live->open);
	if (duration) {
		live->shown = live->open;
		live->duration = duration;
	}
	reader_restart_counts(live->reader);
	profile_init(&live->open, LIVE_KEYS);
	edge.kind = PROF_START;
	return profile_add(&live->open, info, &edge);
}

static const struct profile_function_key *live_function(const struct profile *profile,
							const struct profile_node *node)
{
	return table_entry(&profile->functions, node->function);
}

/* All waits end in the scheduler, so they are shown where the program entered the kernel. */
static uint32_t live_user_node(const struct profile *profile, uint32_t leaf)
{
	for (uint32_t id = leaf; id;) {
		const struct profile_node *node = table_entry(&profile->nodes, id);
		const struct profile_function *function =
			table_entry(&profile->functions, node->function);

		if (function->kind != PROF_MODULE_KERNEL && function->kind != PROF_MODULE_VDSO)
			return id;
		id = node->caller;
	}
	return leaf;
}

/* Returns whether the cell is idle time, which has one row in every view. */
static bool live_label_cell(struct bytes *label, const struct profile *profile,
			    const struct profile_cell_key *cell, enum live_view view)
{
	const struct profile_group *group = table_entry(&profile->groups, cell->group);
	const struct profile_function_key *leaf =
		live_function(profile, table_entry(&profile->nodes, cell->node));
	const char *name = texts_get(&profile->texts, leaf->name);
	const char *module = texts_get(&profile->texts, leaf->dso);
	bool idle = !group->values[KEY_PID] && !strcmp(name, "[idle]");

	label->count = 0;
	if (idle || view == LIVE_MODULES)
		bytes_printf(label, "/%s", idle ? name : module);
	else if (view == LIVE_FUNCTIONS)
		bytes_printf(label, "%s/%s", base_name(module), name);
	else
		bytes_printf(
			label, "%" PRId32 "/%s",
			(int32_t)group->values[view == LIVE_THREADS ? KEY_TID : KEY_PID],
			texts_get(&profile->texts,
				  group->values[view == LIVE_THREADS ? KEY_COMM : KEY_PROCESS]));
	return idle;
}

static void live_label_callers(struct bytes *label, const struct profile *profile,
			       const struct profile_cell_key *cell, const struct live_query *query)
{
	unsigned skipped = query->depth - (query->view != LIVE_FUNCTIONS);
	const char *joint = "/";
	uint32_t id = cell->node;

	for (label->count = 0; id && label->count <= query->chain_size;) {
		const struct profile_node *node = table_entry(&profile->nodes, id);

		id = node->caller;
		if (skipped) {
			skipped--;
			continue;
		}
		bytes_printf(label, "%s%s%s", joint,
			     texts_get(&profile->texts, live_function(profile, node)->name),
			     node->guessed ? " [guessed]" : "");
		joint = " < ";
	}
	if (!id && (cell->truncated || !label->count))
		bytes_printf(label, "%s[%s]", joint, cell->truncated ? "truncated" : "none");
}

static bool live_count(struct live *live, const char *label, double weight)
{
	uint32_t id = texts_intern(&live->labels, label);

	if (!id || !vec_extend(&live->rows, id))
		return false;
	live->rows.at[id - 1].label = id;
	live->rows.at[id - 1].weight += weight;
	return true;
}

static int live_compare(const void *one, const void *other)
{
	const struct live_row *a = one, *b = other;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return (int)(a->label - b->label);
}

bool live_rank(struct live *live, const struct live_query *query)
{
	const struct profile *profile = &live->shown;
	const struct profile_event *event = table_entry(&profile->events, query->event + 1);
	bool waiting = !strcmp(texts_get(&profile->texts, event->key.name), PROF_OFF_CPU);
	struct bytes label = { 0 };
	bool ok = true;

	texts_free(&live->labels);
	live->rows.count = 0;
	live->idle_weight = 0;
	table_each(struct profile_cell, cell, &profile->cells) {
		const struct profile_group *group = table_entry(&profile->groups, cell->key.group);
		struct profile_cell_key key = cell->key;

		if (group->event != query->event + 1)
			continue;
		if (waiting)
			key.node = live_user_node(profile, key.node);
		if (live_label_cell(&label, profile, &key, query->view))
			live->idle_weight += cell->weight;
		if (label.failed ||
		    (query->depth ? strcmp((char *)label.at, (char *)query->chosen.at) != 0
				  : !strstr((char *)label.at, query->filter)))
			continue;
		if (query->depth)
			live_label_callers(&label, profile, &key, query);
		ok &= live_count(live, (char *)label.at, cell->weight);
	}
	ok &= !label.failed;
	vec_free(&label);
	/* Whatever the filter: they may be of anything. */
	if (event->lost && !query->depth)
		ok &= live_count(live, "/[lost]", event->lost_weight);
	if (live->rows.count)
		qsort(live->rows.at, live->rows.count, sizeof(*live->rows.at), live_compare);
	return ok;
}

void live_close(struct live *live, struct output *output)
{
	while (output->first)
		block_free(output_take(output));
	prof_close(live->reader);
	profile_free(&live->open);
	profile_free(&live->shown);
	texts_free(&live->labels);
	vec_free(&live->rows);
}
