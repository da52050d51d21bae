/*
 * Usage: measure COMMAND..
 * Prints two lines of JSON, as the command starts and as it ends; the command's stdout is
 * discarded. A child's peak RSS includes what it had before its exec, so its parent must be this
 * small.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	int status;

	if (argc < 2) {
		fputs("usage: measure COMMAND..\n", stderr);
		return 2;
	}
	long long start = now();
	pid_t child = fork();

	if (child == 0) {
		dprintf(STDOUT_FILENO, "{\"pid\": %d, \"exec_time\": %lld}\n", getpid(), now());
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		execvp(argv[1], argv + 1);
		perror(argv[1]);
		_exit(127);
	}
	if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
		perror("measure");
		return 1;
	}
	printf("{\"wall_seconds\": %f, \"cpu_seconds\": %f, \"peak_rss\": %lld}\n",
	       (double)(now() - start) / 1e9, seconds(usage.ru_utime) + seconds(usage.ru_stime),
	       usage.ru_maxrss * 1024LL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
