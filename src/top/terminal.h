/*
 * The terminal on standard input and output. No call waits for it, except to give it back. There
 * is one, and signal handlers restore it, so its state is global.
 */
#ifndef PROF_TERMINAL_H
#define PROF_TERMINAL_H

#include "../base/base.h"

#include <sys/types.h>

struct terminal_size {
	int lines, columns;
};

/* Whether there is one that knows escape codes. */
bool terminal_is_usable(void);
/*
 * From now on, any signal that would end or suspend the process gives the terminal back first.
 * Those of job control are blocked: let them in where no call below is under way.
 */
void terminal_guard(void);

enum terminal_state {
	TERMINAL_AWAY, /* we are in the background */
	TERMINAL_KEPT,
	TERMINAL_FRESH, /* just taken or resized: send TERMINAL_SETUP, and draw it all */
};

/* The other screen, cleared, without a cursor or wrapping. */
#define TERMINAL_SETUP "\033[?1049h\033[?25l\033[?7l\033[2J"

/* Takes the terminal if it can be had, and updates `size`. */
enum terminal_state terminal_take(struct terminal_size *size);
/* Returns false if it is stalled or gone. */
bool terminal_give_back(void);
/* As much as it takes at once; -1 with errno. */
ssize_t terminal_write(const void *data, size_t size);

#endif
