/* Names a recording's frames from the files that the user brings. */
#ifndef PROF_SYMFS_H
#define PROF_SYMFS_H

#include "symfs_files.h"

/* A prof_namer; the context is the set. */
const char *symfs_name(void *context, const struct prof_info *info, struct prof_frame *frame);
/* If it was asked for names, it first notes the paths that had nothing to do with them. */
void symfs_free(struct symfs *symfs);

#endif
