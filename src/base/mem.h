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

/* From now on an allocation that would pass the limit is refused. At first there is none. */
void mem_set_limit(size_t limit);
size_t mem_limit(void);
size_t mem_used(void);
/* Whether the limit has refused one since the last call. */
bool mem_take_refusal(void);

#endif
