#include "mem.h"

#include <malloc.h>
#include <stdlib.h>

#define BLOCK_OVERHEAD 16

/* The heap is the process's, so this is too. The threads share it through atomics. */
static struct {
	size_t used, limit;
	int refused;
} heap_account;

size_t mem_limit(void)
{
	size_t limit = __atomic_load_n(&heap_account.limit, __ATOMIC_RELAXED);

	return limit ? limit : SIZE_MAX;
}

void mem_set_limit(size_t limit)
{
	__atomic_store_n(&heap_account.limit, limit, __ATOMIC_RELAXED);
}

size_t mem_used(void)
{
	return __atomic_load_n(&heap_account.used, __ATOMIC_RELAXED);
}

bool mem_take_refusal(void)
{
	return __atomic_exchange_n(&heap_account.refused, 0, __ATOMIC_RELAXED);
}

static size_t cost_of(void *block)
{
	return block ? malloc_usable_size(block) + BLOCK_OVERHEAD : 0;
}

static bool is_affordable(size_t size, size_t replaced)
{
	size_t limit = mem_limit(), used = mem_used() - replaced;

	if (size <= limit - LESSER(limit, used))
		return true;
	__atomic_store_n(&heap_account.refused, 1, __ATOMIC_RELAXED);
	return false;
}

static void *charge(void *block, size_t replaced)
{
	if (block)
		__atomic_fetch_add(&heap_account.used, cost_of(block) - replaced, __ATOMIC_RELAXED);
	return block;
}

void *mem_alloc(size_t size)
{
	return is_affordable(size, 0) ? charge(calloc(1, size ? size : 1), 0) : NULL;
}

void *mem_resize(void *block, size_t size)
{
	size_t before = cost_of(block);

	return is_affordable(size, before) ? charge(realloc(block, size ? size : 1), before) : NULL;
}

void mem_free(void *block)
{
	__atomic_fetch_sub(&heap_account.used, cost_of(block), __ATOMIC_RELAXED);
	free(block);
}

char *mem_copy_text(const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = mem_resize(NULL, size);

	return copy ? memcpy(copy, text, size) : NULL;
}
