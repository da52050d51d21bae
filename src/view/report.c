#include "report.h"

#include "../base/parse.h"

#include <stdlib.h>

#define REPORT_WIDEST_COLUMN 56
#define REPORT_NUMBER_SIZE 12
#define LOST_NAME "[lost]"

static const struct {
	const char *name, *title, *json_key;
} report_keys[PROFILE_KEYS] = {
	[KEY_COMM] = { "comm", "comm", "comm" }, [KEY_PID] = { "pid", "pid", "pid" },
	[KEY_TID] = { "tid", "tid", "tid" },	 [KEY_CPU] = { "cpu", "cpu", "cpu" },
	[KEY_DSO] = { "dso", "module", "dso" },	 [KEY_SYM] = { "sym", "function", "func" },
};

struct report_row {
	struct report_row_key {
		uint32_t event;
		uint32_t lost;
		uint32_t values[PROFILE_KEYS]; /* texts or numbers */
	} key;
	uint32_t order;	    /* of first appearance, which settles ties */
	uint32_t last_cell; /* that added to the total, so that recursion counts once */
	uint64_t samples;
	double self, total;
	bool shown;
};

/* One event's part of the report. */
struct report_table {
	FILE *out;
	const struct profile *profile;
	const struct report_layout *layout;
	const struct profile_event *event;
	struct report_row *rows, *end;
	size_t hidden;
	double hidden_weight;
	int widths[PROFILE_KEYS];
	bool totals;
};

static void report_add_column(struct report_layout *layout, enum profile_key key)
{
	if (!(layout->keys & 1U << key))
		layout->columns[layout->column_count++] = key;
	layout->keys |= 1U << key;
}

bool report_sort_by(struct report_layout *layout, const char *list, struct error *error)
{
	char name[32];

	layout->column_count = layout->keys = 0;
	while (take_item(&list, name, sizeof(name))) {
		unsigned key = 0;

		if (strcmp(name, "symbol") == 0) /* perf's longer spelling */
			copy_text(name, sizeof(name), "sym");
		while (key < PROFILE_KEYS && strcmp(name, report_keys[key].name) != 0)
			key++;
		if (key == PROFILE_KEYS) {
			fail(error, "can't sort by '%s'", name);
			return advise(error, "use a list of: comm, pid, tid, cpu, dso, sym");
		}
		report_add_column(layout, key);
	}
	/* A name alone does not tell which function it is. */
	if (layout->keys & 1U << KEY_SYM)
		report_add_column(layout, KEY_DSO);
	return true;
}

static bool report_add_cell(struct table *rows, const struct profile *profile, uint32_t cell_id)
{
	const struct profile_cell *cell = table_entry(&profile->cells, cell_id);
	const struct profile_group *group = table_entry(&profile->groups, cell->key.group);
	struct report_row_key key = { .event = group->event };

	memcpy(key.values, group->values, sizeof(group->values));
	for (uint32_t id = cell->key.node; id;) {
		const struct profile_node *node = table_entry(&profile->nodes, id);
		const struct profile_function *function =
			table_entry(&profile->functions, node->function);

		key.values[KEY_DSO] = profile->keys & 1U << KEY_DSO ? function->dso : 0;
		key.values[KEY_SYM] = profile->keys & 1U << KEY_SYM ? function->name : 0;

		struct report_row *row = table_put(rows, &key, NULL);

		if (!row)
			return false;
		row->order = table_id(rows, row);
		if (id == cell->key.node) {
			row->self += cell->weight;
			row->samples += cell->samples;
		}
		if (row->last_cell != cell_id)
			row->total += cell->weight;
		row->last_cell = cell_id;
		id = key.values[KEY_DSO] ? node->caller : 0;
	}
	return true;
}

static int report_compare_rows(const void *first, const void *second)
{
	const struct report_row *a = first, *b = second;

	if (a->key.event != b->key.event)
		return a->key.event < b->key.event ? -1 : 1;
	if (a->self != b->self)
		return a->self > b->self ? -1 : 1;
	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

/* Leaves the rows sorted, and so no longer fit for look-ups. */
static bool report_make_rows(struct table *rows, const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->cells.count; id++)
		if (!report_add_cell(rows, profile, id))
			return false;
	table_each(struct profile_event, event, &profile->events) {
		struct report_row_key key = { table_id(&profile->events, event), .lost = true };

		if (!event->lost)
			continue;

		struct report_row *row = table_put(rows, &key, NULL);

		if (!row)
			return false;
		row->self = row->total = event->lost_weight;
		row->samples = event->lost;
	}
	if (rows->count)
		qsort(rows->entries, rows->count, rows->entry_size, report_compare_rows);
	return true;
}

static double report_share(const struct report_table *table, double weight)
{
	return table->event->weight > 0 ? 100 * weight / table->event->weight : 0;
}

static bool report_key_is_text(enum profile_key key)
{
	return key == KEY_COMM || key >= KEY_DSO;
}

static const char *report_cell_text(const struct report_table *table, const struct report_row *row,
				    size_t column, char number[REPORT_NUMBER_SIZE])
{
	enum profile_key key = table->layout->columns[column];

	if (!row)
		return report_keys[key].title;
	if (row->key.lost)
		return column ? "" : LOST_NAME;
	if (report_key_is_text(key))
		return texts_get(&table->profile->texts, row->key.values[key]);
	snprintf(number, REPORT_NUMBER_SIZE, "%" PRId32, (int32_t)row->key.values[key]);
	return number;
}

/* Without a row, these two take the titles. */
static void report_fit_row(struct report_table *table, const struct report_row *row)
{
	char number[REPORT_NUMBER_SIZE];

	for (size_t i = 0; i < table->layout->column_count; i++) {
		int width = (int)print_text(NULL, report_cell_text(table, row, i, number));

		table->widths[i] = GREATER(table->widths[i], LESSER(width, REPORT_WIDEST_COLUMN));
	}
}

static void report_text_row(const struct report_table *table, const struct report_row *row)
{
	size_t count = row && row->key.lost ? 1 : table->layout->column_count;
	char number[REPORT_NUMBER_SIZE];

	if (!row)
		fputs(table->totals ? "#  self    total" : "#  self", table->out);
	else
		fprintf(table->out, "%6.2f%%", report_share(table, row->self));
	if (row && table->totals)
		fprintf(table->out, "  %6.2f%%", report_share(table, row->total));
	for (size_t i = 0; i < count; i++) {
		int width = table->widths[i];

		if (report_key_is_text(table->layout->columns[i]))
			width = i + 1 < count ? -width : 0;
		fputs("  ", table->out);
		print_padded(table->out, report_cell_text(table, row, i, number), width);
	}
	fputc('\n', table->out);
}

static void report_choose_rows(struct report_table *table)
{
	uint64_t shown = 0;

	report_fit_row(table, NULL);
	for (struct report_row *row = table->rows; row != table->end; row++) {
		row->shown = row->key.lost ||
			     (shown < table->layout->row_limit &&
			      report_share(table, row->total) >= table->layout->percent_limit);
		if (row->shown) {
			shown++;
			report_fit_row(table, row);
		} else {
			table->hidden++;
			table->hidden_weight += row->self;
		}
	}
}

static void report_text_heading(const struct report_table *table)
{
	const struct profile_event *event = table->event;
	FILE *out = table->out;

	fputs("# ", out);
	print_text(out, texts_get(&table->profile->texts, event->key.name));
	fprintf(out, ": %" PRIu64 " sample%s in %.2f s, ", event->samples, plural(event->samples),
		in_seconds(event->duration));
	if (event->lost)
		fprintf(out, "%" PRIu64 " lost, ", event->lost);
	if (strcmp(texts_get(&table->profile->texts, event->unit), "nanoseconds") == 0)
		fprintf(out, "weighing %.3f s\n", event->weight / 1e9);
	else
		fprintf(out, "weighing %.0f events\n", event->weight);
	if (event->multiplexed)
		fprintf(out,
			"# multiplexed: it had a counter %.1f%% of the time; weights are scaled up\n",
			report_share(table, event->unscaled_weight));
	if (event->throttles)
		fprintf(out, "# throttled %" PRIu64 " time%s: %.3f s went unsampled\n",
			event->throttles, plural(event->throttles),
			in_seconds(event->throttled_time));
	if (table->totals && event->truncated)
		fprintf(out, "# truncated stacks: %" PRIu64 ", so totals may be too low\n",
			event->truncated);
	if (table->totals && event->guessed)
		fprintf(out, "# stacks with guessed frames: %" PRIu64 "\n", event->guessed);
}

static void report_text_table(const struct report_table *table)
{
	report_text_heading(table);
	if (table->rows != table->end)
		report_text_row(table, NULL);
	for (const struct report_row *row = table->rows; row != table->end; row++)
		if (row->shown)
			report_text_row(table, row);
	if (table->hidden)
		fprintf(table->out, "# and %zu more row%s with %.2f%%%s\n", table->hidden,
			plural(table->hidden), report_share(table, table->hidden_weight),
			table->layout->row_limit == UINT64_MAX ? "; to see all: --percent-limit 0"
							       : "");
}

static void report_json_row(const struct report_table *table, const struct report_row *row)
{
	FILE *out = table->out;

	fprintf(out, "{\"self\":%.4f,\"total\":%.4f,\"self_weight\":%.0f,\"total_weight\":%.0f",
		report_share(table, row->self), report_share(table, row->total), row->self,
		row->total);
	json_count(out, "samples", row->samples);
	for (size_t i = 0; i < table->layout->column_count; i++) {
		enum profile_key key = table->layout->columns[i];
		const char *name = report_keys[key].json_key;
		uint32_t value = row->key.values[key];

		if (row->key.lost)
			json_text(out, name, report_key_is_text(key) ? LOST_NAME : NULL);
		else if (report_key_is_text(key))
			json_text(out, name, texts_get(&table->profile->texts, value));
		else
			json_int(out, name, (int32_t)value);
	}
	if (row->key.lost)
		json_flag(out, "lost", true);
	fputc('}', out);
}

static void report_json_table(const struct report_table *table)
{
	const struct profile_event *event = table->event;
	const char *separator = "\n";
	FILE *out = table->out;

	fputs("{\"event\":", out);
	print_json(out, texts_get(&table->profile->texts, event->key.name));
	json_text(out, "unit", texts_get(&table->profile->texts, event->unit));
	json_count(out, "duration", event->duration);
	json_count(out, "samples", event->samples);
	json_count(out, "lost", event->lost);
	fprintf(out, ",\"weight\":%.0f,\"scale\":%.4f", event->weight,
		event->weight > 0 ? event->weight / event->unscaled_weight : 1);
	json_flag(out, "multiplexed", event->multiplexed);
	json_count(out, "throttles", event->throttles);
	json_count(out, "throttled_time", event->throttled_time);
	json_flag(out, "stacks", event->stacks);
	json_count(out, "truncated", event->truncated);
	json_count(out, "guessed", event->guessed);
	fputs(",\"rows\":[", out);
	for (const struct report_row *row = table->rows; row != table->end; row++) {
		if (!row->shown)
			continue;
		fputs(separator, out);
		report_json_row(table, row);
		separator = ",\n";
	}
	fputs("]}", out);
}

bool report_print(FILE *out, const struct profile *profile, const struct report_layout *layout)
{
	struct table rows = TABLE_OF(struct report_row, key);

	if (!report_make_rows(&rows, profile)) {
		table_free(&rows);
		return false;
	}

	struct report_row *next = (void *)rows.entries;
	size_t left = rows.count;

	if (layout->json)
		fputs("{\"events\":[", out);
	table_each(struct profile_event, event, &profile->events) {
		struct report_table table = { out, profile, layout, event, .rows = next };
		uint32_t id = table_id(&profile->events, event);

		for (; left && next->key.event == id; left--)
			next++;
		table.end = next;
		table.totals = table.event->stacks && layout->keys & 1U << KEY_DSO;
		report_choose_rows(&table);
		if (id > 1)
			fputs(layout->json ? ",\n" : "\n", out);
		if (layout->json)
			report_json_table(&table);
		else
			report_text_table(&table);
	}
	if (layout->json)
		fputs("]}\n", out);
	table_free(&rows);
	return true;
}
