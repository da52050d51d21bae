#include "readers.h"

#include "../export/perf_data.h"
#include "../export/pprof.h"
#include "reading.h"

struct export_run {
	struct reading reading;
	const char *format, *path;
	struct perf_data *perf_data;
};

static bool export_set_format(void *settings, const char *value, struct error *error)
{
	(void)error;
	((struct export_run *)settings)->format = value;
	return true;
}

static bool export_set_path(void *settings, const char *value, struct error *error)
{
	(void)error;
	((struct export_run *)settings)->path = value;
	return true;
}

static bool export_take(struct reading *reading, const struct prof_info *info,
			const struct prof_record *record)
{
	return perf_data_add(((struct export_run *)reading)->perf_data, info, record);
}

static int export_run(const struct command *command, char **words)
{
	struct export_run run = { .reading.take = export_take, .format = "pprof" };
	const struct notes notes = { reading_print_note, &run.reading };
	struct profile profile;
	struct error error;
	int status;

	if (!command_parse(command, words, &run.reading, &status))
		return reading_finish(&run.reading, status);
	if (!strcmp(run.format, "perf")) {
		run.perf_data = perf_data_open(run.path, &notes, &error);
		status = run.perf_data ? reading_read_files(&run.reading) : EXIT_FAILED;
		if (!run.perf_data || !perf_data_close(run.perf_data, status == EXIT_DONE, &error))
			status = print_error(&error, EXIT_FAILED);
		return reading_finish(&run.reading, status);
	}
	status = reading_sum_files(&run.reading, &profile, PPROF_KEYS);
	if (status == EXIT_DONE && ((run.path && !freopen(run.path, "w", stdout)) ||
				    !pprof_write(stdout, &profile, &notes)))
		status = EXIT_FAILED;
	profile_free(&profile);
	return reading_finish(&run.reading, status);
}

static const struct option_spec export_options[] = {
	{ 'f', "format", "folded|svg|pprof|perf", "what to write", export_set_format },
	{ 'o', "output", "OUT", "where to write (standard output)", export_set_path },
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.synopsis = "-f FORMAT [-o OUT] [options] [FILE..]",
	.summary = "Write a flame graph, or a profile that another tool reads.",
	.options = { export_options, summing_options, filter_options, reading_options },
	.operand = reading_add_file,
	.run = export_run,
};
