/* Records one by one, as `perf script -F +pid` lays them out or as lines of JSON. */
#ifndef PROF_SCRIPT_H
#define PROF_SCRIPT_H

#include "print.h"

/* These print nothing for the start and the end of a recording. */
void script_print_text(FILE *out, const struct prof_info *info, const struct prof_record *record);
void script_print_json(FILE *out, const struct prof_record *record);

#endif
