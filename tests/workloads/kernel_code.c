/*
 * kernel_code [MILLISECONDS]: time in the code that the kernel lends a process. It reads the clock
 * through the vDSO. Then timer signals interrupt a leaf, whose return address is in a register;
 * their handler returns through the C library's trampoline, and after that through the vDSO's.
 */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "workload.h"

static volatile int signals_left;
static volatile unsigned value;

NAMED void reads_clock(long milliseconds)
{
	int64_t end = clock_microseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000;

	while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 2000; i++)
			clock_microseconds(CLOCK_MONOTONIC);
}

static void start_timer(void)
{
	MUST(setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 1 }, NULL) == 0);
}

NAMED void handler(int number)
{
	for (int i = 0; i < 200000; i++)
		value = value * 5 + (unsigned)number;
	if (--signals_left)
		start_timer();
}

NAMED void interrupted_leaf(void)
{
	while (signals_left)
		value++;
}

INLINED void take_signals(long milliseconds)
{
	signals_left = 1 + (int)milliseconds / 8;
	start_timer();
	interrupted_leaf();
	value++;
}

NAMED void through_libc(long milliseconds)
{
	MUST(sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = handler }, NULL) == 0);
	take_signals(milliseconds);
}

NAMED void through_vdso(long milliseconds)
{
	/* The kernel's own structure: with no flags, it has no restorer. */
	unsigned long action[5] = { (unsigned long)handler };

	MUST(syscall(SYS_rt_sigaction, SIGVTALRM, action, NULL, 8) == 0);
	take_signals(milliseconds);
}

int main(int argc, char **argv)
{
	long milliseconds = number_argument(argc, argv, 1, 100);

	touch_stack();
	reads_clock(milliseconds);
	through_libc(milliseconds);
	through_vdso(milliseconds);
	return 0;
}
