#include "readers.h"

#include "../base/parse.h"
#include "../view/choose.h"
#include "../view/info.h"
#include "../view/report.h"
#include "../view/script.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define DEFAULT_PERCENT_LIMIT 0.5
#define DEFAULT_CALLERS_LIMIT 2 /* in percent of the function's own total */

/* One run of a command. */
struct reading {
	VEC(const char *) files;
	bool json, tasks, full_names;
	struct report_layout layout;
	bool limited;	    /* the user chose the report's rows */
	const char *callee; /* of --callers */

	/* Takes each record; false without memory. */
	bool (*take)(struct reading *reading, const struct prof_info *info,
		     const struct prof_record *record);
	const char *file; /* being read */
	uint64_t recordings, latest_time;
	struct profile profile;
	struct inventory inventory;
};

static bool reading_add_file(void *settings, const char *value, struct error *error)
{
	struct reading *reading = settings;

	return vec_add(&reading->files, value) || fail_memory(error);
}

static bool reading_set_only_file(void *settings, const char *value, struct error *error)
{
	if (((struct reading *)settings)->files.count)
		return fail(error, "info takes one file, and %s is a second", value);
	return reading_add_file(settings, value, error);
}

static bool reading_set_json(void *settings, const char *value, struct error *error)
{
	(void)value, (void)error;
	((struct reading *)settings)->json = true;
	return true;
}

static bool reading_set_tasks(void *settings, const char *value, struct error *error)
{
	(void)value, (void)error;
	((struct reading *)settings)->tasks = true;
	return true;
}

static bool reading_set_full_names(void *settings, const char *value, struct error *error)
{
	(void)value, (void)error;
	((struct reading *)settings)->full_names = true;
	return true;
}

/* Takes --tree, which has no value, and --callers. */
static bool reading_set_shape(void *settings, const char *value, struct error *error)
{
	struct reading *reading = settings;

	if (reading->layout.shape != TALLY_FLAT)
		return fail(error, "a report takes only one --tree or --callers");
	reading->layout.shape = value ? TALLY_CALLERS : TALLY_CALLEES;
	reading->callee = value;
	return true;
}

/* For hands that are used to perf. */
static bool reading_ignore(void *settings, const char *value, struct error *error)
{
	(void)settings, (void)value, (void)error;
	return true;
}

static bool reading_set_sort(void *settings, const char *value, struct error *error)
{
	return report_sort_by(&((struct reading *)settings)->layout, value, error);
}

static bool reading_set_percent(void *settings, const char *value, struct error *error)
{
	struct reading *reading = settings;
	const char *at = value;
	uint64_t whole = 0;
	bool sound = take_decimal(&at, &whole);
	double percent = (double)whole, place = 1;

	if (take_char(&at, '.'))
		for (; *at >= '0' && *at <= '9'; at++) {
			place /= 10;
			percent += (*at - '0') * place;
			sound = true;
		}
	take_char(&at, '%');
	reading->layout.percent_limit = percent;
	reading->limited = true;
	return (sound && !*at && percent <= 100) ||
	       fail(error, "--percent-limit takes a number from 0 to 100, not '%s'", value);
}

static bool reading_set_rows(void *settings, const char *value, struct error *error)
{
	struct reading *reading = settings;

	reading->limited = true;
	return (parse_number(value, &reading->layout.row_limit) && reading->layout.row_limit) ||
	       fail(error, "--rows takes a number above 0, not '%s'", value);
}

static void reading_print_note(void *context, const struct error *note)
{
	const struct reading *reading = context;
	struct error named;

	fail(&named, "%s: %s", reading->file, note->cause);
	print_message(named.cause, note->remedy);
}

/* Says what a recording lacks. */
static void reading_note_gaps(struct reading *reading, const struct prof_info *info)
{
	const struct notes notes = { reading_print_note, reading };

	for (size_t i = 0; i < info->note_count; i++)
		notes_add(&notes, info->notes[i].remedy, "%s", info->notes[i].cause);
	if (info->lost_task_records)
		notes_add(&notes,
			  "record with larger rings (-m), or with a real-time priority (-r)",
			  "%" PRIu64 " task record%s lost, so names may be missing or out of date",
			  info->lost_task_records, plural(info->lost_task_records));
	if (info->damaged_blocks)
		notes_add(&notes, "the rest was read; if this is a copy, copy it again",
			  "%" PRIu64 " block%s damaged or missing%s", info->damaged_blocks,
			  plural(info->damaged_blocks),
			  info->complete ? "" : ", and the recording is unfinished");
	else if (!info->complete)
		notes_add(&notes, "the recorder still runs or was killed, or the file was cut",
			  "the recording is unfinished; %.2f s of it were read",
			  in_seconds(info->end_time - info->start_time));
}

static void reading_note_losses(struct reading *reading, const struct prof_info *info)
{
	const struct notes notes = { reading_print_note, reading };

	for (size_t i = 0; i < info->event_count; i++) {
		const struct prof_event *event = &info->events[i];

		if (event->lost || event->throttles)
			notes_add(&notes, "to see when: prof script --tasks",
				  "%s: %" PRIu64 " sample%s lost, throttled %" PRIu64 " time%s",
				  event->name, event->lost, plural(event->lost), event->throttles,
				  plural(event->throttles));
		if (event->running_time < event->enabled_time)
			notes_add(&notes, "prof report scales them",
				  "%s was multiplexed, and its periods are not scaled here",
				  event->name);
	}
}

static int reading_read_file(struct reading *reading, const char *path)
{
	struct prof_reader *reader = prof_open(path);
	const struct prof_record *record;
	struct error error;
	int status = EXIT_DONE;

	if (reading->full_names)
		prof_use_full_names(reader);
	reading->file = strcmp(path, "-") == 0 ? "standard input" : path;
	while (status == EXIT_DONE && !ferror(stdout) && (record = prof_next(reader))) {
		reading->recordings += record->kind == PROF_START;
		if (!reading->take(reading, prof_info(reader), record)) {
			fail_memory(&error);
			status = print_error(&error, EXIT_FAILED);
		}
	}
	if (prof_error(reader)) {
		print_message(prof_error(reader), prof_remedy(reader));
		status = EXIT_FAILED;
	}

	int write_error = errno; /* which finish_stdout() reports */

	prof_close(reader);
	errno = write_error;
	return status;
}

static int reading_read_files(struct reading *reading)
{
	static char buffer[16 * KIB]; /* stdout's own is 1 KiB under musl */
	int status = EXIT_DONE;

	signal(SIGPIPE, SIG_IGN);
	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	if (!reading->files.count)
		return reading_read_file(reading, "prof.data");
	vec_each(path, &reading->files)
		if (status == EXIT_DONE && !ferror(stdout))
			status = reading_read_file(reading, *path);
	return status;
}

static int reading_finish(struct reading *reading, int status)
{
	if (status == EXIT_DONE)
		status = finish_stdout();
	vec_free(&reading->files);
	profile_free(&reading->profile);
	inventory_free(&reading->inventory);
	return status;
}

static bool report_take(struct reading *reading, const struct prof_info *info,
			const struct prof_record *record)
{
	if (record->kind == PROF_END)
		reading_note_gaps(reading, info);
	return profile_add(&reading->profile, info, record);
}

static bool report_show(struct reading *reading, struct error *error)
{
	struct profile *profile = &reading->profile;

	if (profile->cells.count && profile->keys & 1U << KEY_DATA && !profile->has_data) {
		fail(error, "can't sort by data: no sample has a data address");
		return advise(error,
			      "record with --addr, such as: prof -e page-faults --addr -- CMD");
	}
	if (reading->layout.shape != TALLY_FLAT && !profile->has_stacks) {
		fail(error, "can't show calls: no stacks were recorded");
		return advise(error, "record with --stacks auto");
	}
	if (reading->callee && !choose_functions(profile, reading->callee, error))
		return false;
	return report_print(stdout, profile, &reading->layout) || fail_memory(error);
}

static int report_run(const struct command *command, char **words)
{
	struct reading reading = { .take = report_take, .layout.row_limit = UINT64_MAX };
	struct error error;
	int status;

	if (!command_parse(command, words, &reading, &status))
		return reading_finish(&reading, status);
	report_complete_columns(&reading.layout);
	reading.layout.json = reading.json;
	reading.layout.limit_is_relative = reading.callee && !reading.limited;
	if (!reading.limited && !reading.json)
		reading.layout.percent_limit =
			reading.callee ? DEFAULT_CALLERS_LIMIT : DEFAULT_PERCENT_LIMIT;
	profile_init(&reading.profile, reading.layout.keys);
	status = reading_read_files(&reading);
	if (status == EXIT_DONE && !report_show(&reading, &error))
		status = print_error(&error, EXIT_FAILED);
	return reading_finish(&reading, status);
}

static bool script_take(struct reading *reading, const struct prof_info *info,
			const struct prof_record *record)
{
	const struct notes notes = { reading_print_note, reading };

	if (record->kind == PROF_START && record->time < reading->latest_time) {
		notes_add(&notes, "recordings are printed one after another, in the order given",
			  "this recording starts before the previous one ends");
	} else if (record->kind == PROF_END && fflush(stdout) == 0) {
		reading->latest_time = record->time;
		reading_note_gaps(reading, info);
		if (!reading->tasks)
			reading_note_losses(reading, info);
	} else if (record->kind == PROF_SAMPLE || reading->tasks) {
		if (reading->json)
			script_print_json(stdout, record);
		else
			script_print_text(stdout, info, record);
	}
	return true;
}

static int script_run(const struct command *command, char **words)
{
	struct reading reading = { .take = script_take };
	int status;

	if (command_parse(command, words, &reading, &status))
		status = reading_read_files(&reading);
	return reading_finish(&reading, status);
}

static bool info_take(struct reading *reading, const struct prof_info *info,
		      const struct prof_record *record)
{
	if (record->kind == PROF_END) {
		if (reading->recordings > 1 && !reading->json)
			putchar('\n');
		inventory_print(stdout, &reading->inventory, info, reading->json);
	}
	return record->kind != PROF_SAMPLE || inventory_add(&reading->inventory, record);
}

static int info_run(const struct command *command, char **words)
{
	struct reading reading = { .take = info_take };
	int status;

	inventory_init(&reading.inventory);
	if (command_parse(command, words, &reading, &status))
		status = reading_read_files(&reading);
	return reading_finish(&reading, status);
}

static const struct option_spec reading_options[] = {
	{ 'i', "input", "FILE", "the same as FILE (prof.data; - is standard input)",
	  reading_add_file },
	{ 0, "full-names", NULL, "show C++ and Rust names with their whole signatures",
	  reading_set_full_names },
	{ 0, "json", NULL, "print JSON", reading_set_json },
	{ 0 },
};

static const struct option_spec report_options[] = {
	{ 0, "tree", NULL, "show the calls from the top down", reading_set_shape },
	{ 0, "callers", "FUNC", "show the calls that lead to FUNC", reading_set_shape },
	{ 's', "sort", "KEY[,..]", "by comm, pid, tid, cpu, dso, sym, data (sym,dso)",
	  reading_set_sort },
	{ 0, "percent-limit", "N", "leave out rows with a total under N% (0.5)",
	  reading_set_percent },
	{ 'n', "rows", "COUNT", "show the first COUNT rows of each table", reading_set_rows },
	{ 0, "stdio", NULL, NULL, reading_ignore },
	{ 0 },
};

static const struct option_spec script_options[] = {
	{ 0, "tasks", NULL, "also comm, map, fork, exit, process and loss records",
	  reading_set_tasks },
	{ 0 },
};

static const struct option_spec info_options[] = {
	{ 'i', "input", "FILE", "the same as FILE (prof.data; - is standard input)",
	  reading_set_only_file },
	{ 0, "json", NULL, "print JSON, with every process", reading_set_json },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.synopsis = "[options] [FILE..]",
	.summary = "Show where the time went, in one table or call tree for each event.",
	.options = { report_options, reading_options },
	.operand = reading_add_file,
	.run = report_run,
};

const struct command script_command = {
	.name = "script",
	.synopsis = "[options] [FILE..]",
	.summary = "Print each sample with its stack, as perf script does.",
	.options = { script_options, reading_options },
	.operand = reading_add_file,
	.run = script_run,
};

const struct command info_command = {
	.name = "info",
	.synopsis = "[options] [FILE]",
	.summary = "Describe a recording: machine, events, modules and processes.",
	.options = { info_options },
	.operand = reading_set_only_file,
	.run = info_run,
};
