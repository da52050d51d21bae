/*
 * The file, device, pipe or series of files that a recording goes to.
 *
 * A file with contents is never written to: it becomes FILE.old, and a new one is made with
 * O_EXCL. So no link, mode or owner that somebody has prepared applies to the recording.
 */
#ifndef PROF_DESTINATION_H
#define PROF_DESTINATION_H

#include "../base/error.h"
#include "../base/vec.h"

#include <limits.h>

struct series_file {
	uint64_t inode, size;
	uint32_t number;
};

struct destination {
	/* Set by the caller, in a zeroed struct. */
	bool sync;
	bool is_series; /* of files PATH.000001 and so on */
	uint32_t keep;	/* of those; 0 for all */

	const char *path; /* as given, or "standard output" */
	int fd;
	bool is_path, is_regular, is_stdout;
	bool created;	 /* and to be removed unless the recording starts */
	bool replaces;	 /* `fd` is still that of the earlier file */
	uint32_t number; /* of the series' latest file */
	VEC(struct series_file) finished;
	char name[PATH_MAX]; /* of the file itself */
};

/* Makes sure that `path` can be written, and leaves what it holds. "-" is standard output. */
bool destination_open(struct destination *to, const char *path, struct error *error);
/* Sets an earlier file aside. */
bool destination_start(struct destination *to, struct error *error);

/* These return 0 or an errno. */
int destination_sync(const struct destination *to);
/* Goes on to the series' next file, and deletes one that is no longer to be kept. */
int destination_advance(struct destination *to);
int destination_close(struct destination *to);

/* Words an errno, and returns false. */
bool destination_fail(const struct destination *to, int code, struct error *error);

#endif
