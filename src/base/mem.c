#include "mem.h"

#include <stdlib.h>

void *mem_alloc(size_t size)
{
	return calloc(1, size ? size : 1);
}

void *mem_resize(void *block, size_t size)
{
	return realloc(block, size ? size : 1);
}

void mem_free(void *block)
{
	free(block);
}

char *mem_copy_text(const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = mem_resize(NULL, size);

	return copy ? memcpy(copy, text, size) : NULL;
}
