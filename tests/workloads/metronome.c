/* metronome: faults in its next page every 10 ms, until its standard input ends. */
#include "workload.h"

#include <poll.h>
#include <sys/mman.h>

#define MOST_PAGES 30000

NAMED void tick(volatile char *page)
{
	*page = 1;
}

int main(void)
{
	size_t size = (size_t)getpagesize();
	char *pages = mmap(NULL, MOST_PAGES * size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(pages != MAP_FAILED);
	madvise(pages, MOST_PAGES * size, MADV_NOHUGEPAGE);
	say_ready();
	for (size_t i = 0; i < MOST_PAGES && !poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 10); i++)
		tick(pages + i * size);
	puts("done");
	return 0;
}
