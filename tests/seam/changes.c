/*
 * changes exec PROGRAM..: works, then becomes that program.
 * changes rename: takes a new name, loads a library, and works on.
 * changes vdso: spends its time in the vDSO.
 */
#include "../workloads/workload.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/prctl.h>

NAMED void before(void)
{
	spin(60);
}

NAMED void after(void)
{
	spin(100);
}

int main(int argc, char **argv)
{
	MUST(argc > 1);
	before();
	if (!strcmp(argv[1], "exec"))
		MUST(execv(argv[2], argv + 2) == 0);
	if (!strcmp(argv[1], "rename")) {
		prctl(PR_SET_NAME, "renamed");
		MUST(dlopen("libm.so.6", RTLD_NOW));
		after();
		return 0;
	}
	for (int i = 0; i < 5000000; i++)
		clock_microseconds(CLOCK_MONOTONIC);
	return 0;
}
