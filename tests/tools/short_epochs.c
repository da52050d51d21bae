/* Takes the options of `prof record`, and records with a new epoch after every block. */
#include "src/cli/commands.h"
#include "src/cli/record_options.h"

static void print_note(void *context, const struct error *note)
{
	(void)context;
	print_message(note->cause, note->remedy);
}

int main(int argc, char **argv)
{
	static struct record_settings settings;
	static struct recorder recorder;
	struct error error;
	int status = EXIT_USAGE;

	if (argc < 2 || !record_settings_parse(&settings, &record_command, argv + 1, &status))
		return status;
	settings.recorder.epoch_rows = 1;
	bool ok = recorder_open(&recorder, &settings.recorder, &(struct notes){ print_note, NULL },
				&error) &&
		  recorder_start(&recorder, &error);

	while (ok && recorder_step(&recorder, NULL))
		recorder_flush(&recorder);
	if (ok)
		recorder_stop(&recorder);
	ok = ok && recorder_finish(&recorder, &error);
	recorder_close(&recorder);
	record_settings_free(&settings);
	return ok ? EXIT_DONE : print_error(&error, EXIT_FAILED);
}
