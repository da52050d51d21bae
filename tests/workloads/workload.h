/* What the workloads share: spinning by CPU time, and the handshake with the test. */
#ifndef TESTS_WORKLOAD_H
#define TESTS_WORKLOAD_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its name and its frame: not inlined, cloned or merged with its twin. */
#ifdef __clang__
#define NAMED __attribute__((noinline, disable_tail_calls))
#else
#define NAMED __attribute__((noipa))
#endif

#define INLINED static inline __attribute__((always_inline))

/* Ends the workload with errno's text unless the condition holds. */
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))

INLINED int64_t clock_microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Uses this much of the thread's CPU time inside the calling function, however busy the machine. */
INLINED void spin(long milliseconds)
{
	int64_t end = clock_microseconds(CLOCK_THREAD_CPUTIME_ID) + (int64_t)milliseconds * 1000;

	do {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	} while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < end);
}

/* By where the stack starts, a frame may end in an untouched page, of which no copy is made. */
static __attribute__((noinline, unused)) void touch_stack(void)
{
	volatile char room[32 * 1024];

	for (size_t i = 0; i < sizeof(room); i += 1024)
		room[i] = 0;
}

/* Lets the test's start_workload() return. */
static inline void say_ready(void)
{
	MUST(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

/* Waits for the test's go(), or for the end of standard input. */
static inline void wait_for_go(void)
{
	char byte;

	MUST(read(STDIN_FILENO, &byte, 1) >= 0);
}

static inline long number_argument(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? strtol(argv[index], NULL, 10) : otherwise;
}

#endif
