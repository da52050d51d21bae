/* prof check: what this machine allows, found by trying. */
#ifndef PROF_CHECK_H
#define PROF_CHECK_H

#include "command.h"

extern const struct command check_command;

#endif
