#include "tally.h"

#include <stdlib.h>

struct tally_step {
	uint32_t function;
	bool guessed, recursive;
};

/* What is remembered of a function from one cell to the next. */
struct tally_memo {
	uint32_t group, row; /* in a flat report: its latest row, and for which group */
	uint16_t place;	     /* in a tree: its index in the path, if the path agrees */
};

struct tallier {
	struct table *rows;
	const struct profile *profile;
	enum tally_shape shape;

	/* The cell being added, and its stack without recursion. */
	uint32_t cell_id;
	const struct profile_cell *cell;
	struct tally_step path[PROF_MAX_DEPTH];
	size_t depth;
	struct tally_memo *memos; /* by function */
};

/* The row of `key` and a function, which may be 0. Returns its id, or 0 without memory. */
static uint32_t tally_row_of(struct tallier *tally, struct tally_key key, uint32_t function_id)
{
	const struct profile *profile = tally->profile;
	uint32_t symbol = 0;

	if (function_id && profile->keys & 1U << KEY_DSO) {
		const struct profile_function *function =
			table_entry(&profile->functions, function_id);

		key.values[KEY_DSO] = function->key.dso;
		if (profile->keys & 1U << KEY_SYM) {
			key.values[KEY_SYM] = function->key.name;
			symbol = function->key.symbol;
		}
	}

	struct tally_row *row = table_put(tally->rows, &key, NULL);

	if (!row)
		return 0;
	row->symbol = !row->symbol || row->symbol == symbol ? symbol : key.values[KEY_SYM];
	return table_id(tally->rows, row);
}

/* Counts the cell for a row. False for row 0. */
static bool tally_count(struct tallier *tally, uint32_t id, struct tally_step step, bool self)
{
	struct tally_row *row = tally_row(tally->rows, id);

	if (!row)
		return false;
	row->recursive |= step.recursive;
	if (self) {
		row->self += tally->cell->weight;
		row->samples += tally->cell->samples;
	}
	if (row->last_cell != tally->cell_id)
		row->total += tally->cell->weight;
	row->last_cell = tally->cell_id;
	if (!step.guessed && row->last_sure_cell != tally->cell_id) {
		row->sure += tally->cell->weight;
		row->last_sure_cell = tally->cell_id;
	}
	return true;
}

/* Lists the cell's stack from the leaf, or for callers from the innermost chosen function. */
static size_t tally_list_stack(struct tallier *tally, bool *from_leaf)
{
	size_t count = 0;

	*from_leaf = true;
	for (uint32_t id = tally->cell->key.node; id;) {
		const struct profile_node *node = table_entry(&tally->profile->nodes, id);
		const struct profile_function *function =
			table_entry(&tally->profile->functions, node->function);

		if (count || tally->shape != TALLY_CALLERS || function->chosen)
			tally->path[count++] =
				(struct tally_step){ node->function, node->guessed, 0 };
		else
			*from_leaf = false;
		id = node->caller;
	}
	return count;
}

/* Puts the listed stack in the tree's order, and cuts its loops out. */
static void tally_fold_path(struct tallier *tally, size_t count)
{
	struct tally_step *path = tally->path;

	for (size_t i = 0; tally->shape == TALLY_CALLEES && i < count / 2; i++) {
		struct tally_step step = path[i];

		path[i] = path[count - 1 - i];
		path[count - 1 - i] = step;
	}
	tally->depth = 0;
	for (size_t i = 0; i < count; i++) {
		uint16_t *place = &tally->memos[path[i].function].place;

		if (*place < tally->depth && path[*place].function == path[i].function) {
			path[*place].recursive = true;
			path[*place].guessed |= path[i].guessed;
		} else {
			*place = (uint16_t)tally->depth;
			path[*place] = path[i];
		}
		tally->depth = *place + 1U;
	}
}

/* Counts the cell for a row under `key->parent`, and makes that row the parent. */
static bool tally_descend(struct tallier *tally, struct tally_key *key, enum tally_kind kind,
			  struct tally_step step, bool self)
{
	key->kind = kind;

	uint32_t row = tally_row_of(tally, *key, step.function);

	*key = (struct tally_key){ .parent = row };
	return tally_count(tally, row, step, self);
}

static bool tally_add_flat(struct tallier *tally, const struct tally_key *key, size_t count)
{
	const struct profile_cell *cell = tally->cell;
	bool by_code = tally->profile->keys & 1U << KEY_DSO;

	for (size_t i = 0; i < (by_code ? count : 1); i++) {
		struct tally_step step = tally->path[i];
		struct tally_memo *memo = &tally->memos[step.function];

		if (memo->group != cell->key.group) {
			memo->group = cell->key.group;
			memo->row = tally_row_of(tally, *key, step.function);
		}
		if (!tally_count(tally, memo->row, step, !by_code || i == cell->self))
			return false;
	}
	return true;
}

static bool tally_add_cell(struct tallier *tally)
{
	const struct profile_cell *cell = tally->cell;
	const struct profile_group *group = table_entry(&tally->profile->groups, cell->key.group);
	const struct tally_step none = { 0 };
	struct tally_key key = { .parent = group->event };
	bool from_leaf, callers = tally->shape == TALLY_CALLERS, ok = true;
	size_t count = tally_list_stack(tally, &from_leaf);

	if (!count)
		return true;
	tally_row(tally->rows, group->event)->total += cell->weight;
	memcpy(key.values, group->values, sizeof(group->values));
	if (tally->shape == TALLY_FLAT)
		return tally_add_flat(tally, &key, count);
	tally_fold_path(tally, count);

	bool self = callers && from_leaf;

	if (tally->profile->keys & GROUP_KEYS)
		ok = tally_descend(tally, &key, TALLY_KEYS, none, self);
	if (ok && cell->key.truncated && !callers)
		ok = tally_descend(tally, &key, TALLY_TRUNCATED, none, false);
	for (size_t i = 0; ok && i < tally->depth; i++)
		ok = tally_descend(tally, &key, TALLY_FUNCTION, tally->path[i],
				   callers ? self : i + 1 == tally->depth);
	if (ok && cell->key.truncated && callers)
		ok = tally_descend(tally, &key, TALLY_TRUNCATED, none, self);
	return ok;
}

struct tally_rank {
	double first, second;
	uint32_t id; /* the order of first appearance settles ties */
};

/* The lightest first. */
static int tally_compare(const void *one, const void *other)
{
	const struct tally_rank *a = one, *b = other;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	if (a->second != b->second)
		return a->second < b->second ? -1 : 1;
	return (a->id < b->id) - (a->id > b->id);
}

static bool tally_link_rows(struct table *rows, enum tally_shape shape)
{
	VEC(struct tally_rank) ranks = { 0 };

	if (!vec_reserve(&ranks, rows->count))
		return false;
	table_each(struct tally_row, row, rows)
		if (row->key.parent)
			ranks.at[ranks.count++] =
				(struct tally_rank){ shape == TALLY_FLAT ? row->self : 0,
						     row->total, table_id(rows, row) };
	if (ranks.count)
		qsort(ranks.at, ranks.count, sizeof(*ranks.at), tally_compare);
	vec_each(rank, &ranks) {
		struct tally_row *row = table_entry(rows, rank->id);
		struct tally_row *parent = table_entry(rows, row->key.parent);

		row->next = parent->child;
		parent->child = rank->id;
	}
	vec_free(&ranks);
	return true;
}

bool tally_profile(struct table *rows, const struct profile *profile, enum tally_shape shape)
{
	struct tallier tally = { .rows = rows, .profile = profile, .shape = shape };

	*rows = TABLE_OF(struct tally_row, key);
	tally.memos = mem_alloc((profile->functions.count + 1) * sizeof(*tally.memos));

	bool ok = tally.memos;

	for (uint32_t id = 1; ok && id <= profile->events.count; id++)
		ok = table_put(rows, &(struct tally_key){ .values = { id } }, NULL);
	while (ok && tally.cell_id < profile->cells.count) {
		tally.cell = table_entry(&profile->cells, ++tally.cell_id);
		ok = tally_add_cell(&tally);
	}
	mem_free(tally.memos);
	for (uint32_t id = 1; ok && id <= profile->events.count; id++) {
		const struct profile_event *event = table_entry(&profile->events, id);

		if (!event->lost)
			continue;

		struct tally_row *row =
			table_put(rows, &(struct tally_key){ id, TALLY_LOST, { 0 } }, NULL);

		if (!row)
			return false;
		row->self = row->total = row->sure = event->lost_weight;
		row->samples = event->lost;
	}
	return ok && tally_link_rows(rows, shape);
}
