#include "commands.h"

#include "../base/parse.h"
#include "../view/diff_print.h"
#include "reading.h"

struct diff_run {
	struct reading reading;
	struct diff diff;
	uint64_t row_limit;
};

static bool diff_set_rate(void *settings, const char *value, struct error *error)
{
	(void)value, (void)error;
	return ((struct diff_run *)settings)->diff.by_rate = true;
}

static bool diff_set_rows(void *settings, const char *value, struct error *error)
{
	return reading_parse_rows(value, &((struct diff_run *)settings)->row_limit, error);
}

/* A command that ran to its end did a fixed amount of work. All else was watched for a while. */
static bool diff_is_whole_run(const struct prof_info *info)
{
	/* Letters may be joined, as in -qd5. After -- come the command's own. */
	for (const char *word = info->options; *word && !starts_with(word, "-- "); skip_word(&word))
		if (starts_with(word, "--duration") ||
		    (*word == '-' && word[1 + strspn(word + 1, "gq")] == 'd'))
			return false;
	return info->complete && starts_with(info->target, "the command");
}

static bool diff_take(struct reading *reading, const struct prof_info *info,
		      const struct prof_record *record)
{
	struct diff *diff = &((struct diff_run *)reading)->diff;

	if (record->kind == PROF_END) {
		reading_note_gaps(reading, info);
		diff->by_rate |= !diff_is_whole_run(info);
	}
	return diff_add(diff, info, record);
}

static int diff_show(struct diff_run *run, const char **paths)
{
	struct diff *diff = &run->diff;
	int status = EXIT_FAILED;

	table_each(struct diff_event, event, &diff->events) {
		bool before = event->runs[DIFF_BEFORE] > 0;

		if (before && event->runs[DIFF_AFTER] > 0) {
			diff_compare(diff, event);
			diff_print(stdout, diff, event, run->row_limit, run->reading.json);
			status = EXIT_DONE;
			continue;
		}
		run->reading.file = paths[before];
		notes_add(&run->reading.notes, "record both with the same -e", "no %s to compare",
			  texts_get(&diff->texts, event->name));
	}
	return status;
}

static int diff_run(const struct command *command, char **words)
{
	struct diff_run run = { 0 };
	struct reading *reading = &run.reading;
	int status = EXIT_DONE;

	run.reading.take = diff_take;
	if (!command_parse(command, words, reading, &status))
		return reading_finish(reading, status);

	const char **paths = reading->files.at;

	if (reading->files.count != DIFF_SIDES) {
		print_message("diff takes two files", "see: prof diff --help");
		status = EXIT_USAGE;
	}
	diff_init(&run.diff);
	run.diff.wall = reading->filter.wall;
	reading->files.count = 1;
	for (; run.diff.side < DIFF_SIDES && status == EXIT_DONE; run.diff.side++) {
		reading->files.at = paths + run.diff.side;
		status = reading_read_files(reading);
	}
	reading->files.at = paths;
	if (status == EXIT_DONE)
		status = diff_show(&run, paths);
	diff_free(&run.diff);
	return reading_finish(reading, status);
}

static const struct option_spec diff_options[] = {
	{ 0, "rate", NULL, "compare commands per second, not per run", diff_set_rate },
	{ 'n', "rows", "COUNT", "show the first COUNT rows of each table", diff_set_rows },
	{ 0 },
};

const struct command diff_command = {
	.name = "diff",
	.synopsis = "[options] BEFORE AFTER",
	.summary = "Show which functions grew or shrank.",
	.options = { diff_options, summing_options, filter_options, reading_options, json_options },
	.operand = reading_add_file,
	.run = diff_run,
};
