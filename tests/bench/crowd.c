/*
 * Usage: crowd PROCESSES THREADS
 * Starts that many sleepers of each kind, prints "ready" and spins, so that there is always
 * something to sample. End it by its process group.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *sleep_forever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t small_stack;
	pthread_t thread;

	if (argc != 3) {
		fputs("usage: crowd PROCESSES THREADS\n", stderr);
		return 2;
	}
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		pid_t child = fork();

		if (child < 0) {
			perror("crowd: fork");
			return 1;
		}
		if (child == 0)
			sleep_forever(NULL);
	}
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 128 << 10);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		if (pthread_create(&thread, &small_stack, sleep_forever, NULL)) {
			fputs("crowd: can't start a thread\n", stderr);
			return 1;
		}
	}
	puts("ready");
	fflush(stdout);
	for (;;)
		;
}
