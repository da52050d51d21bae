/* A compared event as a table, or as one line of JSON for each row. */
#ifndef PROF_DIFF_PRINT_H
#define PROF_DIFF_PRINT_H

#include "diff.h"

#include <stdio.h>

/* Prints at most `row_limit` functions, and then the rows [lost] and [all]. */
void diff_print(FILE *out, const struct diff *diff, const struct diff_event *event,
		uint64_t row_limit, bool json);

#endif
