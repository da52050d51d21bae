/* Files that the user brings for the modules of a stripped target. */
#ifndef PROF_SYMFS_H
#define PROF_SYMFS_H

#include "../../prof.h"
#include "../base/error.h"
#include "../base/vec.h"

/* A zeroed one is empty. */
struct symfs {
	VEC(const char *) roots;
	struct notes notes; /* set before the first look-up */
};

/* `path` is an ELF file or a folder, and must outlive the set. */
bool symfs_add(struct symfs *symfs, const char *path, struct error *error);
/* A prof_namer; the context is the set. */
const char *symfs_name(void *context, const struct prof_info *info, struct prof_frame *frame);
void symfs_free(struct symfs *symfs);

#endif
