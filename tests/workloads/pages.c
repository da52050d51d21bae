/* pages COUNT: faults in that many pages, ten a millisecond, and prints the first one's address. */
#include "workload.h"

#include <sys/mman.h>

int main(int argc, char **argv)
{
	size_t count = (size_t)number_argument(argc, argv, 1, 1000), size = (size_t)getpagesize();
	volatile char *pages = mmap(NULL, count * size, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(pages != MAP_FAILED);
	madvise((void *)pages, count * size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++) {
		pages[i * size] = 1;
		if (i % 10 == 0)
			usleep(1000);
	}
	printf("%p\n", (void *)pages);
	return 0;
}
