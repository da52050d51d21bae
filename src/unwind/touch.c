#include "touch.h"

#include "../base/mem.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define LEAST_PAGE_SIZE 4096
#define MOST_PAGES (64 * KIB / LEAST_PAGE_SIZE + 1)

struct touch_request {
	int32_t tid;
	size_t count;
	struct iovec pages[MOST_PAGES];
};

static void *read_pages(void *context)
{
	struct touch_request *request = context;
	uint8_t bytes[MOST_PAGES];
	struct iovec local = { bytes, sizeof(bytes) };

	syscall(SYS_process_vm_readv, (long)request->tid, &local, 1L, request->pages,
		request->count, 0L);
	mem_free(request);
	return NULL;
}

void touch_pages(struct toucher *toucher, int32_t tid, uint64_t first, uint64_t last)
{
	if (last > UINTPTR_MAX || (toucher->started && pthread_tryjoin_np(toucher->thread, NULL)))
		return;
	struct touch_request *request = mem_alloc(sizeof(*request));

	toucher->started = false;
	if (!request)
		return;
	request->tid = tid;
	for (uint64_t at = first; at <= last && request->count < MOST_PAGES; at += LEAST_PAGE_SIZE)
		request->pages[request->count++] = (struct iovec){ (void *)(uintptr_t)at, 1 };
	toucher->started = pthread_create(&toucher->thread, NULL, read_pages, request) == 0;
	if (!toucher->started)
		mem_free(request);
}

void toucher_free(struct toucher *toucher)
{
	if (toucher->started)
		pthread_detach(toucher->thread);
}
