#include "top.h"

const struct command top_command = { .name = "top", .summary = "" };
