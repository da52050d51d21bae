/* Usage: names_app local|vdso|dlsym MILLISECONDS. Spends the time in that kind of code. */
#include "workload.h"

#include <dlfcn.h>
#include <string.h>

int counters[100];
int limits[10] = { 1 };
static const char motto[] = "measure, then cut";

static NAMED void hidden_work(long milliseconds)
{
	spin(milliseconds);
}

static NAMED void call_often(char kind)
{
	for (int i = 0; i < 10000; i++)
		if (kind == 'v')
			clock_microseconds(CLOCK_MONOTONIC);
		else
			counters[1] += dlsym(RTLD_DEFAULT, "printf") == motto;
}

int main(int argc, char **argv)
{
	long milliseconds = number_argument(argc, argv, 2, 300);

	if (!strcmp(argv[1], "local"))
		hidden_work(milliseconds);
	while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < milliseconds * 1000)
		call_often(argv[1][0]);
	return argc > 3 && puts(motto);
}
