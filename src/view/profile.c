#include "profile.h"

/* A table whose entries are all key. */
#define TABLE_OF_KEYS(type) ((struct table){ .entry_size = sizeof(type), .key_size = sizeof(type) })

/* What the reader's ids stand for here. */
struct known_stack {
	uint32_t id, node;
	bool guessed; /* in any frame */
};

struct known_thread {
	uint32_t id, comm;
};

void profile_init(struct profile *profile, unsigned keys)
{
	*profile = (struct profile){
		.keys = keys,
		.events = TABLE_OF(struct profile_event, key),
		.functions = TABLE_OF(struct profile_function, key),
		.places = TABLE_OF_KEYS(struct profile_place),
		.nodes = TABLE_OF_KEYS(struct profile_node),
		.groups = TABLE_OF_KEYS(struct profile_group),
		.cells = TABLE_OF(struct profile_cell, key),
		.known_stacks = TABLE_OF(struct known_stack, id),
		.known_threads = TABLE_OF(struct known_thread, id),
	};
}

/* These return 0 or NULL without memory. */
static uint32_t profile_intern(struct table *table, const void *key)
{
	const void *entry = table_put(table, key, NULL);

	return entry ? table_id(table, entry) : 0;
}

static uint32_t profile_node_of(struct profile *profile, const struct prof_frame *frame,
				uint32_t caller)
{
	struct profile_function_key function = { .name = texts_intern(&profile->texts,
								      frame->func) };

	function.symbol = frame->symbol == frame->func
				  ? function.name
				  : texts_intern(&profile->texts, frame->symbol);
	function.dso = texts_intern(&profile->texts, frame->module->path);
	if (!function.name || !function.symbol || !function.dso)
		return 0;

	struct profile_function *known = table_put(&profile->functions, &function, NULL);

	if (!known)
		return 0;
	known->kind = frame->module->kind;
	known->named = frame->named;

	struct profile_node node = { table_id(&profile->functions, known), caller,
				     frame->flags & PROF_FRAME_GUESSED, 0 };

	if (profile->keys & KEEP_PLACES) {
		const char *build_id = frame->module->build_id;
		struct profile_place place = { frame->address, frame->flags, node.function,
					       build_id ? texts_intern(&profile->texts, build_id)
							: 0,
					       0 };

		node.place = profile_intern(&profile->places, &place);
		if (!node.place || (build_id && !place.build_id))
			return 0;
	}
	return profile_intern(&profile->nodes, &node);
}

static const struct known_stack *profile_stack_of(struct profile *profile,
						  const struct prof_stack *stack)
{
	const struct prof_stack *unknown[PROF_MAX_DEPTH];
	struct known_stack *known = NULL;
	size_t count = 0;

	for (; stack && !(known = table_find(&profile->known_stacks, &stack->id));
	     stack = stack->caller)
		unknown[count++] = stack;
	while (count) {
		struct known_stack caller = known ? *known : (struct known_stack){ 0 };

		stack = unknown[--count];

		uint32_t node = profile_node_of(profile, stack->frame, caller.node);

		known = node ? table_put(&profile->known_stacks, &stack->id, NULL) : NULL;
		if (!known)
			return NULL;
		known->node = node;
		known->guessed = caller.guessed || stack->frame->flags & PROF_FRAME_GUESSED;
	}
	return known;
}

static uint32_t profile_group_of(struct profile *profile, const struct prof_record *sample)
{
	const struct prof_thread *thread = sample->thread;
	struct profile_group group = {
		.event = profile->event_ids[sample->event->index],
		.values = { [KEY_PID] = (uint32_t)thread->process->pid,
			    [KEY_TID] = (uint32_t)thread->tid,
			    [KEY_CPU] = sample->cpu },
	};

	for (unsigned key = 0; key < COUNT_OF(group.values); key++)
		if (!(profile->keys & 1U << key))
			group.values[key] = 0;
	if (profile->keys & 1U << KEY_COMM) {
		struct known_thread *known = table_put(&profile->known_threads, &thread->id, NULL);

		if (known && !known->comm)
			known->comm = texts_intern(&profile->texts, thread->comm);
		if (!known || !known->comm)
			return 0;
		group.values[KEY_COMM] = known->comm;
	}
	if (profile->keys & 1U << KEY_DATA) {
		const struct prof_frame *data = sample->data;

		profile->has_data |= data != NULL;
		group.values[KEY_DATA] =
			texts_intern(&profile->texts, data ? data->func : "[none]");
		group.values[KEY_DATA_DSO] =
			texts_intern(&profile->texts, data ? data->module->path : "[none]");
		if (!group.values[KEY_DATA] || !group.values[KEY_DATA_DSO])
			return 0;
	}
	return profile_intern(&profile->groups, &group);
}

static bool profile_add_sample(struct profile *profile, const struct prof_record *sample)
{
	struct profile_event *event =
		table_entry(&profile->events, profile->event_ids[sample->event->index]);
	const struct known_stack *stack = profile_stack_of(profile, sample->stack);
	uint32_t group = profile_group_of(profile, sample);

	if (!stack || !group)
		return false;

	struct profile_cell_key key = { group, stack->node, sample->stop != PROF_STOP_WHOLE };
	struct profile_cell *cell = table_put(&profile->cells, &key, NULL);

	if (!cell ||
	    (!cell->open && !vec_add(&profile->open_cells, table_id(&profile->cells, cell))))
		return false;
	cell->open = true;
	cell->samples++;
	cell->open_weight += (double)sample->period;
	event->truncated += key.truncated;
	event->guessed += stack->guessed;
	return true;
}

static bool profile_begin_recording(struct profile *profile, const struct prof_info *info)
{
	for (size_t i = 0; i < info->event_count; i++) {
		uint32_t unit = texts_intern(&profile->texts, info->events[i].unit);
		struct profile_event_key key = { .name = texts_intern(&profile->texts,
								      info->events[i].name) };

		for (size_t earlier = 0; earlier < i; earlier++)
			key.repeat += strcmp(info->events[earlier].name, info->events[i].name) == 0;

		struct profile_event *event = table_put(&profile->events, &key, NULL);

		if (!unit || !key.name || !event)
			return false;
		event->unit = unit;
		event->stacks |= strcmp(info->stacks, "none") != 0;
		profile->has_stacks |= event->stacks;
		profile->event_ids[i] = table_id(&profile->events, event);
	}
	return true;
}

static void profile_close_event(struct profile *profile, const struct prof_info *info,
				const struct prof_event *recorded)
{
	uint32_t id = profile->event_ids[recorded->index];
	struct profile_event *event = table_entry(&profile->events, id);
	double scale = 1, weight = 0, mean_period = (double)GREATER(recorded->period, 1);

	if (recorded->running_time && recorded->running_time < recorded->enabled_time) {
		scale = (double)recorded->enabled_time / (double)recorded->running_time;
		event->multiplexed = true;
	}
	vec_each(cell_id, &profile->open_cells) {
		struct profile_cell *cell = table_entry(&profile->cells, *cell_id);
		const struct profile_group *group = table_entry(&profile->groups, cell->key.group);

		if (group->event != id)
			continue;
		weight += cell->open_weight;
		cell->weight += cell->open_weight * scale;
		cell->open_weight = 0;
		cell->open = false;
	}
	if (recorded->samples)
		mean_period = weight / (double)recorded->samples;

	double lost_weight = (double)recorded->lost * mean_period;

	event->unscaled_weight += weight + lost_weight;
	event->weight += (weight + lost_weight) * scale;
	event->lost_weight += lost_weight * scale;
	event->samples += recorded->samples;
	event->lost += recorded->lost;
	event->throttles += recorded->throttles;
	event->throttled_time += recorded->throttled_time;
	event->duration += info->end_time - info->start_time;
}

bool profile_add(struct profile *profile, const struct prof_info *info,
		 const struct prof_record *record)
{
	if (record->kind == PROF_START || record->epoch != profile->epoch) {
		table_free(&profile->known_stacks);
		table_free(&profile->known_threads);
		profile->epoch = record->epoch;
	}
	if (record->kind == PROF_SAMPLE)
		return profile_add_sample(profile, record);
	if (record->kind == PROF_START)
		return profile_begin_recording(profile, info);
	if (record->kind == PROF_END) {
		for (size_t i = 0; i < info->event_count; i++)
			profile_close_event(profile, info, &info->events[i]);
		profile->open_cells.count = 0;
	}
	return true;
}

void profile_free(struct profile *profile)
{
	texts_free(&profile->texts);
	table_free(&profile->events);
	table_free(&profile->functions);
	table_free(&profile->places);
	table_free(&profile->nodes);
	table_free(&profile->groups);
	table_free(&profile->cells);
	table_free(&profile->known_stacks);
	table_free(&profile->known_threads);
	vec_free(&profile->open_cells);
}
