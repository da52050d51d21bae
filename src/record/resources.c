#include "resources.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#define BEST_NICE (-20)

bool take_priority(unsigned realtime_priority, struct error *error)
{
	struct sched_param realtime = { .sched_priority = (int)realtime_priority };
	struct rlimit limit;

	if (setpriority(PRIO_PROCESS, 0, BEST_NICE) < 0 && getrlimit(RLIMIT_NICE, &limit) == 0 &&
	    limit.rlim_cur > 20 && limit.rlim_cur < 40)
		setpriority(PRIO_PROCESS, 0,
			    LESSER(20 - (int)limit.rlim_cur, getpriority(PRIO_PROCESS, 0)));
	int code = realtime_priority ? pthread_setschedparam(pthread_self(), SCHED_FIFO, &realtime)
				     : 0;

	if (!code)
		return true;
	fail(error, "can't take the real-time priority %u: %s", realtime_priority, strerror(code));
	return advise(error, "run as root (CAP_SYS_NICE), raise ulimit -r, or leave -r out");
}

size_t take_descriptors(void)
{
	struct rlimit limit = { 1024, 1024 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		limit.rlim_cur = limit.rlim_max;
	return (size_t)LESSER(limit.rlim_cur, INT32_MAX);
}
