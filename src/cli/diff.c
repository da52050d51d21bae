#include "readers.h"

const struct command diff_command = { .name = "diff", .summary = "" };
