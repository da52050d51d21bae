/* split [MILLISECONDS [wait]]: spends its CPU time 60/30/10 in three functions. */
#include "workload.h"

NAMED void sixty(void)
{
	spin(30);
}

NAMED void thirty(void)
{
	spin(15);
}

NAMED void ten(void)
{
	spin(5);
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		say_ready();
		wait_for_go();
	}
	for (long left = number_argument(argc, argv, 1, 1000); left > 0; left -= 50) {
		sixty();
		thirty();
		ten();
	}
	return 0;
}
