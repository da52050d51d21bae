/* The command that prof launches. It is forked first, and held until its events are open. */
#ifndef PROF_CHILD_H
#define PROF_CHILD_H

#include "../base/error.h"

#include <sys/types.h>

struct child {
	pid_t pid;
	int channel;
	char name[16];
	bool ended;
	int status; /* as a shell reports it */
};

/* Call it before prof changes its own priority, limits or signals, which a child would inherit. */
bool child_fork(struct child *child, char **words, bool stdout_to_stderr, struct error *error);
/* Lets it exec. If that fails the child has ended, with the status 127 or 126. */
bool child_release(struct child *child, char **words, struct error *error);
/* Ends a child that was never released. */
void child_abandon(struct child *child);
/* Waits for at most `patience`. */
bool child_has_ended(struct child *child, uint64_t patience);

#endif
