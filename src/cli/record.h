/* prof record */
#ifndef PROF_RECORD_H
#define PROF_RECORD_H

#include "command.h"

extern const struct command record_command;

#endif
