#include "child.h"

#include "../base/sys.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool is_in_path(const char *name)
{
	char path[PATH_MAX];

	for (const char *folder = getenv("PATH"); folder && !strchr(name, '/');) {
		int size = (int)strcspn(folder, ":");

		snprintf(path, sizeof(path), "%.*s%s%s", size, folder, size ? "/" : "", name);
		if (access(path, F_OK) == 0)
			return true;
		folder = folder[size] ? folder + size + 1 : NULL;
	}
	return strchr(name, '/');
}

/* If the recorder dies first, the read sees the end of the channel and the command never runs. */
static void run_child(const struct child *child, char **words, bool stdout_to_stderr)
{
	char go;

	prctl(PR_SET_NAME, child->name);
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (sys_read(child->channel, &go, 1) != 1)
		_exit(1);
	execvp(words[0], words);
	int code = errno;

	/* A folder of PATH that can't be searched gives EACCES too. */
	if (code == EACCES && !is_in_path(words[0]))
		code = ENOENT;

	sys_write(child->channel, &code, sizeof(code));
	_exit(code == ENOENT || code == ENOTDIR ? 127 : 126);
}

bool child_fork(struct child *child, char **words, bool stdout_to_stderr, struct error *error)
{
	int ends[2] = { -1, -1 };

	*child = (struct child){ .pid = -1, .channel = -1 };
	copy_text(child->name, sizeof(child->name), base_name(words[0]));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
		child->pid = fork();
	if (child->pid < 0) {
		fail(error, "can't start %s: %s", words[0], strerror(errno));
		sys_close(&ends[0]);
		sys_close(&ends[1]);
		return advise(error, "check the limits on processes and open files (ulimit -a)");
	}
	child->channel = ends[child->pid == 0];
	sys_close(&ends[child->pid != 0]);
	if (child->pid == 0)
		run_child(child, words, stdout_to_stderr);
	return true;
}

bool child_release(struct child *child, char **words, struct error *error)
{
	int code = -sys_write(child->channel, "", 1);

	if (!code)
		sys_read(child->channel, &code, sizeof(code));
	sys_close(&child->channel);
	if (!code)
		return true;
	child_has_ended(child, SECOND);
	if (code == ENOENT && !strchr(words[0], '/'))
		fail(error, "can't run %s: command not found", words[0]);
	else
		fail(error, "can't run %s: %s", words[0], strerror(code));
	return advise(error, code == ENOENT ? "check its name and PATH; see also: prof --help"
					    : "check that it is a program that you may execute");
}

void child_abandon(struct child *child)
{
	if (child->pid <= 0 || child->channel < 0)
		return;
	sys_close(&child->channel);
	child_has_ended(child, SECOND);
}

bool child_has_ended(struct child *child, uint64_t patience)
{
	for (uint64_t start = sys_now(); !child->ended;) {
		int status = 0;

		if (waitpid(child->pid, &status, WNOHANG) != 0) {
			child->ended = true;
			child->status =
				WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		} else if (sys_now() - start >= patience) {
			break;
		} else {
			nanosleep(&(struct timespec){ .tv_nsec = 2 * MILLISECOND }, NULL);
		}
	}
	return child->ended;
}
