/*
 * Opens the file behind a map. Its path may lead to another file by now, or only in another mount
 * namespace, so there are several routes, and what a route finds has to prove its identity.
 */
#ifndef PROF_LOCATE_H
#define PROF_LOCATE_H

#include "../capture/records.h"

#define DELETED_SUFFIX " (deleted)"

struct file_place {
	struct file_id id;
	char *path; /* as the kernel gave it */
	int32_t tid;
	uint64_t start, size;
};

/* Tells whether a file has been written to. */
struct file_stamp {
	uint64_t size, modified;
};

/* A descriptor, or a negative errno. */
int locate_file(const struct file_place *place);

/*
 * By build id, beside the file, in .debug and under /usr/lib/debug: each in the task's root and
 * ours.
 */
#define DEBUG_PLACES 8

/*
 * Whether one of these places has a file for the module at `module_path`, whose `build_id` and
 * debug `link` may be empty. Gives its `path`, of PATH_MAX bytes, and `id` for locate_file().
 */
bool locate_debug_file(unsigned place, int32_t tid, const char *module_path, const char *build_id,
		       const char *link, char *path, struct file_id *id);
/* Opens for reading, but never a device or a FIFO, where the open itself can block or act. */
int open_regular_file(const char *path);
/* False where the kernel has added DELETED_SUFFIX to the path. `fd` may be negative. */
bool file_really_has_name(int fd, const struct file_place *place);

/* Zero on failure. */
bool file_stamp_take(int fd, struct file_stamp *stamp);

static inline bool file_stamps_agree(const struct file_stamp *a, const struct file_stamp *b)
{
	return a->size == b->size && a->modified == b->modified;
}

#endif
