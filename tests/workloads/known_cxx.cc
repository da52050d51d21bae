// known_cxx [MILLISECONDS]: as known.c, with virtual calls, templates and frames that clean up.
#include <sys/syscall.h>

#include "workload.h"

namespace known
{
volatile unsigned value;

INLINED void churn(unsigned rounds)
{
	while (rounds--)
		value = value * 5 + 1;
}

struct Guard {
	NAMED ~Guard()
	{
		churn(20);
	}
};

template <int rounds> NAMED void repeat()
{
	churn(rounds);
	if (value == 1 && value == 2)
		throw rounds;
}

struct Shape {
	virtual void draw() = 0;
};

struct Circle : Shape {
	NAMED void draw() override
	{
		Guard guard;

		repeat<30>();
	}
};

struct Square : Shape {
	NAMED void draw() override
	{
		churn(30);
	}
};

NAMED void catches(Shape *shape)
{
	try {
		shape->draw();
	} catch (int rounds) {
		churn(rounds);
	}
	churn(10);
}

NAMED void run(long milliseconds)
{
	Circle circle;
	Square square;
	int64_t end = clock_microseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000;
	long long start = clock_microseconds(CLOCK_MONOTONIC);

	do {
		for (int i = 0; i < 2000; i++) {
			catches(&circle);
			catches(&square);
		}
	} while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < end);
	long long stop = clock_microseconds(CLOCK_MONOTONIC);
	printf("thread main %ld %lld %lld\n", syscall(SYS_gettid), start, stop);
}
} // namespace known

int main(int argc, char **argv)
{
	known::run(2 * number_argument(argc, argv, 1, 100));
	return 0;
}
