/*
 * brief [rotate]: works and sleeps for a few milliseconds. To rotate, it sends its process group
 * SIGUSR2 halfway.
 */
#include "workload.h"

#include <signal.h>

NAMED void inner(void)
{
	spin(2);
}

NAMED void outer(void)
{
	inner();
	usleep(1000);
}

int main(int argc, char **argv)
{
	(void)argv;
	signal(SIGUSR2, SIG_IGN);
	outer();
	if (argc > 1)
		MUST(kill(0, SIGUSR2) == 0 && usleep(10000) == 0);
	outer();
	return 0;
}
