/* regression ROUNDS PERCENT: three functions of fixed CPU time, of which parse takes PERCENT more.
 */
#include "workload.h"

NAMED void parse(long milliseconds)
{
	spin(milliseconds);
}

NAMED void render(long milliseconds)
{
	spin(milliseconds);
}

NAMED void store(long milliseconds)
{
	spin(milliseconds);
}

int main(int argc, char **argv)
{
	for (long left = number_argument(argc, argv, 1, 1); left > 0; left--) {
		parse(200 + 2 * number_argument(argc, argv, 2, 0));
		render(60);
		store(20);
	}
	return 0;
}
