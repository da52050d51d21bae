#include "symfs.h"

bool symfs_add(struct symfs *symfs, const char *path, struct error *error)
{
	return vec_add(&symfs->roots, path) || fail_memory(error);
}

const char *symfs_name(void *context, const struct prof_info *info, struct prof_frame *frame)
{
	(void)context, (void)info, (void)frame;
	return NULL;
}

void symfs_free(struct symfs *symfs)
{
	vec_free(&symfs->roots);
}
