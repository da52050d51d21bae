/*
 * Opens the file behind a map. Its path may lead to another file by now, or only in another mount
 * namespace, so there are several routes, and what a route finds has to prove its identity.
 *
 * Whoever runs the process chooses these paths and what lies there. So a file is first only held,
 * with O_PATH, which neither blocks nor reaches a driver, and opened once it has passed.
 */
#ifndef PROF_LOCATE_H
#define PROF_LOCATE_H

#include "../capture/records.h"

#define DELETED_SUFFIX " (deleted)"

#define UNKNOWN_USER UINT32_MAX

/* Of a process. An unknown user may read what everybody may. */
struct rights {
	uint32_t user, group;
	bool confined; /* its root folder is not ours */
};

struct file_place {
	struct file_id id;
	char *path; /* as the kernel gave it */
	int32_t tid;
	uint64_t start, size;
	struct rights rights;
	bool is_debug_file;   /* so no map proves that the process may read it */
	bool is_execute_only; /* for some users; locate_file() sets it */
};

/* Tells whether a file has been written to. */
struct file_stamp {
	uint64_t size, modified;
	uint32_t owner;
};

void rights_take(int32_t tid, struct rights *rights);

/* A descriptor, or a negative errno: EPERM where the process itself may not read the file. */
int locate_file(struct file_place *place);

/*
 * By build id, beside the file, in .debug and under /usr/lib/debug: each in the task's root and
 * ours.
 */
#define DEBUG_PLACES 8

/*
 * Whether one of these places has a file for the module at `module_path`, whose `build_id` and
 * debug `link` may be empty. Takes the task and its rights from `file`, and fills in its id and its
 * path, of PATH_MAX bytes.
 */
bool locate_debug_file(unsigned place, const char *module_path, const char *build_id,
		       const char *link, struct file_place *file);
/* Opens for reading, but never a device or a FIFO, where the open itself can block or act. */
int open_regular_file(const char *path);
/* The same for what an O_PATH descriptor holds, which it closes. Without /proc, `path` is tried if
 * not NULL. */
int open_held_file(int held, const char *path);
/* False where the kernel has added DELETED_SUFFIX to the path. `fd` may be negative. */
bool file_really_has_name(int fd, const struct file_place *place);

/* Zero on failure. */
bool file_stamp_take(int fd, struct file_stamp *stamp);

static inline bool file_stamps_agree(const struct file_stamp *a, const struct file_stamp *b)
{
	return a->size == b->size && a->modified == b->modified;
}

#endif
