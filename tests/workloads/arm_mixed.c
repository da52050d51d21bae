/*
 * One stack through every kind of ARM code, and a signal. The file is compiled once for each link
 * of the chain, with its own options and -DSELF=name -DNEXT=name, and once without for the ends.
 */
#include <signal.h>

#include "workload.h"

#ifdef SELF
int NEXT(int depth);

NAMED int SELF(int depth)
{
	volatile int local[40];

	local[depth] = depth;
	return NEXT(depth + 1) + local[depth];
}
#else
int FIRST(int depth);

static long milliseconds;
static volatile sig_atomic_t handled;

NAMED static void handler(int signal_number)
{
	spin(milliseconds);
	handled = signal_number;
}

NAMED int interrupted(int depth)
{
	struct sigaction action = { .sa_handler = handler };

	for (int with_info = 0; with_info < 2; with_info++) { /* the frames differ */
		action.sa_flags = with_info ? SA_SIGINFO : 0;
		handled = 0;
		MUST(sigaction(SIGALRM, &action, NULL) == 0);
		ualarm(20000, 0);
		while (!handled)
			continue;
	}
	return depth;
}

int main(int argc, char **argv)
{
	milliseconds = number_argument(argc, argv, 1, 200);
	return FIRST(0) < 0;
}
#endif
