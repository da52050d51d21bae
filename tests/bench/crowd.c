/*
 * Usage: crowd PROCESSES THREADS MAPS
 * Starts that many sleepers of each kind, and makes that many executable maps. Then it prints
 * "ready" and spins, so that there is always something to sample. End it by its process group.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void *sleep_forever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void require(int success, const char *what)
{
	if (success)
		return;
	fprintf(stderr, "crowd: can't %s\n", what);
	exit(1);
}

int main(int argc, char **argv)
{
	int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	pthread_attr_t small_stack;
	pthread_t thread;

	if (argc != 4) {
		fputs("usage: crowd PROCESSES THREADS MAPS\n", stderr);
		return 2;
	}
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		pid_t child = fork();

		require(child >= 0, "fork");
		if (child == 0)
			sleep_forever(NULL);
	}
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 128 << 10);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
		require(!pthread_create(&thread, &small_stack, sleep_forever, NULL),
			"start a thread");
	/* They all have one offset, so the kernel can't merge them. */
	for (long left = strtol(argv[3], NULL, 10); left > 0; left--)
		require(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) != MAP_FAILED,
			"map itself");
	puts("ready");
	fflush(stdout);
	for (;;)
		;
}
