/* The seam for memory: every allocation passes through here, and any of them may fail. */
#ifndef PROF_MEM_H
#define PROF_MEM_H

#include "base.h"

/* Zeroed. */
void *mem_alloc(size_t size);
/* New bytes are not zeroed. On failure the old block stays valid. */
void *mem_resize(void *block, size_t size);
void mem_free(void *block);
char *mem_copy_text(const char *text);

#endif
