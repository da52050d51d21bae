/* The texts of a recording's first and last block. */
#ifndef PROF_DESCRIBE_H
#define PROF_DESCRIBE_H

#include "../capture/capture.h"
#include "journal.h"

void write_head(struct journal *journal, struct capture *capture, const char *options,
		const char *target, uint64_t start);
void write_tail(struct journal *journal, const struct capture *capture,
		const struct event_totals *totals, uint64_t end);

#endif
