/* The live view. */
#ifndef PROF_TOP_H
#define PROF_TOP_H

#include "command.h"

extern const struct command top_command;

#endif
