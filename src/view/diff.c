#include "diff.h"

#include "context.h"

#include <stdlib.h>

#define DIFF_FALSE_ALARMS 0.05 /* at most this part of unchanged pairs has a marked row */
#define DIFF_VERSION "0123456789.-"

/* Cuts off what compilers add to a name. Go has dots of its own, so not any dot will do. */
static void diff_cut_suffix(char *name)
{
	static const char words[][11] = { "isra.",     "constprop.", "part.", "llvm.",
					  "lto_priv.", "__uniq.",    "cold" };
	/* Only full names have these. Rust's hash changes with each build. */
	char *clone = strstr(name, " [clone "), *last = strrchr(name, ':');

	if (clone)
		*clone = '\0';
	if (last && last > name && last[1] == 'h' && strspn(last + 2, "0123456789abcdef") == 16)
		last[-1] = '\0';
	for (char *dot = name; (dot = strchr(dot, '.')); dot++)
		for (size_t i = 0; i < COUNT_OF(words); i++) {
			size_t size = strlen(words[i]);

			if (strncmp(dot + 1, words[i], size) == 0 &&
			    strchr(DIFF_VERSION, dot[1 + size])) {
				*dot = '\0';
				return;
			}
		}
}

/* Addresses move between builds, so libc.so.6+0x1a00 and libc-2.31.so+0x2b00 become libc+? */
static void diff_cut_address(char *name)
{
	char *end = strstr(name, ".so");

	if (!end && !(end = strrchr(name, '+')))
		return;
	while (end > name && strchr(DIFF_VERSION, end[-1]))
		end--;
	memcpy(end, "+?", sizeof("+?"));
}

/* Out of line, since each such conversion takes a dozen instructions. */
__attribute__((noinline)) static double diff_ratio(uint64_t part, uint64_t whole)
{
	return (double)part / (double)whole;
}

static void diff_count(struct diff_sum *sum, double samples, double period)
{
	sum->weight += samples * period;
	sum->squares += samples * period * period;
}

/* NULL without memory. */
static struct diff_event *diff_event_of(struct diff *diff, const struct prof_event *event)
{
	uint32_t name = texts_intern(&diff->texts, diff->wall ? "wall" : event->name);

	return name ? table_put(&diff->events, &name, NULL) : NULL;
}

static bool diff_add_sample(struct diff *diff, const struct prof_record *sample)
{
	struct diff_event *event = diff_event_of(diff, sample->event);
	const struct prof_frame *frame = self_of(sample)->frame;
	char name[PROF_MAX_NAME + sizeof("+?")];

	if (!event)
		return false;
	copy_text(name, PROF_MAX_NAME + 1, frame->func);
	(frame->named ? diff_cut_suffix : diff_cut_address)(name);

	struct diff_row_key key = { event->name, texts_intern(&diff->texts, name),
				    frame->module->kind == PROF_MODULE_KERNEL };
	uint32_t module = texts_intern(&diff->texts, base_name(frame->module->path));
	struct diff_row *row = table_put(&diff->rows, &key, NULL);

	if (!key.name || !module || !row)
		return false;

	struct diff_sum *sum = &row->sums[diff->side];
	double period = diff_ratio(sample->period, 1);

	diff_count(sum, 1, period);
	diff_count(&event->all.sums[diff->side], 1, period);
	if (sum->module && sum->module != module)
		module = texts_intern(&diff->texts, "[several]");
	return (sum->module = module);
}

bool diff_add(struct diff *diff, const struct prof_info *info, const struct prof_record *record)
{
	if (record->kind == PROF_SAMPLE)
		return diff_add_sample(diff, record);
	for (size_t i = 0; record->kind == PROF_END && i < info->event_count; i++) {
		const struct prof_event *recorded = &info->events[i];
		struct diff_event *event = diff_event_of(diff, recorded);
		double part = 1, lost = diff_ratio(recorded->lost, 1);
		double period = recorded->samples ? diff_ratio(recorded->weight, recorded->samples)
						  : diff_ratio(recorded->period, 1);

		if (!event)
			return false;
		if (recorded->running_time && recorded->running_time < recorded->enabled_time)
			part = diff_ratio(recorded->running_time, recorded->enabled_time);
		diff_count(&event->lost.sums[diff->side], lost, period);
		diff_count(&event->all.sums[diff->side], lost, period);
		if (period > event->grain && !measures_waits(recorded))
			event->grain = period;
		if (diff->wall && i)
			continue; /* the recording has been counted */
		event->timed = strcmp(recorded->unit, "nanoseconds") == 0;
		event->runs[diff->side] += part;
		event->seconds[diff->side] +=
			part * diff_ratio(GREATER(info->end_time - info->start_time, 1), SECOND);
	}
	return true;
}

/* The natural logarithm to six places, without libm; finite for 0. */
static double diff_log(double x)
{
	double sum = 0;

	/* Each step takes x closer to 1, and the logarithm of its factor is known. */
	for (unsigned steps = 0; steps < 128 && (x > 1.5 || x < 0.75); steps++) {
		sum += x > 1 ? 0.693147180560 : -0.693147180560;
		x *= x > 1 ? 0.5 : 2;
	}

	double t = (x - 1) / (x + 1), square = t * t;

	return sum + 2 * t * (1 + square * (1. / 3 + square * (1. / 5 + square / 7)));
}

/*
 * A likelihood-ratio test of two Poisson counts. With no change, the logarithm of the ratio passes
 * a limit with a chance of at most 2 exp(-limit), however few the samples are.
 */
static void diff_judge(const struct diff *diff, const struct diff_event *event,
		       struct diff_row *row)
{
	const double *exposures = diff->by_rate ? event->seconds : event->runs;
	double weights[DIFF_SIDES] = { row->sums[0].weight, row->sums[1].weight };
	double grain = event->grain, evidence = 0;

	row->base = weights[0] / exposures[0];
	row->change = weights[1] / exposures[1] - row->base;

	unsigned lesser = row->change < 0;

	/* All that the lesser side lost may have been this function's. */
	if (row->key.name)
		weights[lesser] += event->lost.sums[lesser].weight;

	double mean = (weights[0] + weights[1]) / (exposures[0] + exposures[1]);

	row->verdict = DIFF_NOISE;
	if (weights[lesser] >= mean * exposures[lesser])
		return;
	for (unsigned side = 0; side < DIFF_SIDES; side++) {
		const struct diff_sum *sum = &row->sums[side];

		if (sum->squares > grain * sum->weight)
			grain = sum->squares / sum->weight;
		evidence += weights[side] * diff_log(weights[side] / (mean * exposures[side]));
	}

	uint32_t tests = (uint32_t)(diff->rows.count + 2 * diff->events.count);

	if (evidence > grain * diff_log(tests * (2 / DIFF_FALSE_ALARMS)))
		row->verdict = lesser ? DIFF_SHRANK : DIFF_GREW;
}

/* By verdict; then growth before shrinkage, and of either the largest first. */
static int diff_order(const void *one, const void *other)
{
	const struct diff_row *a = one, *b = other;

	if (a->verdict != b->verdict)
		return (int)a->verdict - (int)b->verdict;
	if (a->change == b->change)
		return (int)(a->key.name - b->key.name);
	return (a->change > b->change) == (a->change > 0 || b->change > 0) ? -1 : 1;
}

void diff_compare(struct diff *diff, struct diff_event *event)
{
	diff_judge(diff, event, &event->all);
	diff_judge(diff, event, &event->lost);
	table_each(struct diff_row, row, &diff->rows)
		if (row->key.event == event->name)
			diff_judge(diff, event, row);
	if (diff->rows.count)
		qsort(diff->rows.entries, diff->rows.count, sizeof(struct diff_row), diff_order);
}

void diff_free(struct diff *diff)
{
	texts_free(&diff->texts);
	table_free(&diff->events);
	table_free(&diff->rows);
}
