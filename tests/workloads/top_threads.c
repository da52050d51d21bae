/* top_threads NAME: the process "boss" spins in two threads, one of them called NAME. */
#include "workload.h"

#include <pthread.h>
#include <sys/prctl.h>

NAMED void shared_leaf(long milliseconds)
{
	spin(milliseconds);
}

NAMED void often(void)
{
	shared_leaf(15);
}

NAMED void seldom(void)
{
	shared_leaf(5);
}

NAMED void *helper_loop(void *name)
{
	prctl(PR_SET_NAME, name);
	say_ready();
	for (;;) {
		spin(2);
		usleep(8000);
	}
}

int main(int argc, char **argv)
{
	pthread_t helper;

	MUST(argc == 2);
	prctl(PR_SET_NAME, "boss");
	MUST(pthread_create(&helper, NULL, helper_loop, argv[1]) == 0);
	for (;;) {
		often();
		seldom();
	}
}
