/*
 * Where a file begins and ends. Each file of a series is a recording of its own, with a head, its
 * own tables, tasks and notes, and a tail. One begins at the very time at which the last ended.
 */
#ifndef PROF_FILES_H
#define PROF_FILES_H

#include "recorder.h"

#define LEAST_FILE_LIMIT (32 * KIB)

/* Times are by the samples' clock. */
void files_begin(struct recorder *recorder, uint64_t start);
void files_end(struct recorder *recorder, uint64_t end, bool is_last);
/* Keeps a note for the files to come. */
void files_remember(struct recorder *recorder, const struct error *note);
/* Rotates if that is due. False once the file has reached its greatest size. */
bool files_step(struct recorder *recorder, uint64_t now);

#endif
