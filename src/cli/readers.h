/* The commands that read recordings. */
#ifndef PROF_READERS_H
#define PROF_READERS_H

#include "command.h"

extern const struct command report_command, script_command, info_command, export_command,
	diff_command;

#endif
