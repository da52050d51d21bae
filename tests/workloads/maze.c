/* maze MILLISECONDS: takes a new way down every time, so that no two stacks are the same. */
#include "workload.h"

#define DEPTH 60

static uint64_t choices = 1;
static void (*const turns[2])(int);

INLINED void go_on(int depth)
{
	choices = choices * 6364136223846793005U + 1442695040888963407U;
	if (depth)
		turns[choices >> 63](depth - 1);
	for (volatile int i = depth ? 0 : 20000; i > 0; i--)
		continue;
}

NAMED void left(int depth)
{
	go_on(depth);
}

NAMED void right(int depth)
{
	go_on(depth);
}

static void (*const turns[2])(int) = { left, right };

int main(int argc, char **argv)
{
	int64_t end = number_argument(argc, argv, 1, 1000) * 1000;

	while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		left(DEPTH);
	return 0;
}
