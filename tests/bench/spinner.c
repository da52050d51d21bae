/*
 * Usage: spinner CPU SECONDS
 * Reads the clock on that CPU without pause, and prints the percentage of the time that was taken
 * from it, by interrupts and by other tasks.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LEAST_GAP 1000	/* nanoseconds; far more than one turn of the loop */
#define STACK_USED 8192 /* for the kernel to copy, like a real program's */

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	volatile char ballast[STACK_USED];
	cpu_set_t cpus;

	if (argc != 3)
		return 2;
	for (size_t i = 0; i < sizeof(ballast); i++)
		ballast[i] = 1;
	CPU_ZERO(&cpus);
	CPU_SET(strtoul(argv[1], NULL, 10), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		return 1;
	long long length = strtoll(argv[2], NULL, 10) * 1000000000LL, taken = 0;
	long long start = now(), last = start;

	for (long long time; last - start < length; last = time) {
		time = now();
		taken += time - last > LEAST_GAP ? time - last : 0;
	}
	printf("%f\n", 100.0 * (double)taken / (double)(last - start));
	return 0;
}
