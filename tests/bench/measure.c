/*
 * Usage: measure COMMAND..
 * Prints two lines of JSON, as the command starts and as it ends; the command's stdout goes to
 * stderr. A child's peak RSS includes what it had before its exec, so its parent must be this
 * small.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	struct timespec now;
	struct rusage usage;
	int status;

	if (argc < 2) {
		fputs("usage: measure COMMAND..\n", stderr);
		return 2;
	}
	pid_t child = fork();
	if (child == 0) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		dprintf(STDOUT_FILENO, "{\"pid\": %d, \"exec_time\": %lld}\n", getpid(),
			now.tv_sec * 1000000000LL + now.tv_nsec);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execvp(argv[1], argv + 1);
		perror(argv[1]);
		_exit(127);
	}
	if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
		perror("measure");
		return 1;
	}
	printf("{\"cpu_seconds\": %f, \"peak_rss\": %lld}\n",
	       seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss * 1024LL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
