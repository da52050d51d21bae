/*
 * switch [MILLISECONDS]: time around the jump of a switch, in a function that has a frame but has
 * called nothing yet. Its link register is still the caller's, as it would be at a tail call.
 */
#include "workload.h"

static volatile unsigned value;

NAMED void never_called(void)
{
	value = 0;
}

/* Every value has a case, so no branch leads past the jump. */
INLINED void dispatch(unsigned choice)
{
	switch (choice & 7) {
	case 0:
		value += 3;
		break;
	case 1:
		value ^= 0x5a;
		break;
	case 2:
		value *= 77;
		break;
	case 3:
		value >>= 1;
		break;
	case 4:
		never_called();
		break;
	case 5:
		value <<= 2;
		break;
	case 6:
		value -= choice;
		break;
	default:
		value = ~value;
	}
}

/* From the cases of the first switch, the only way on is the jump of the second. */
NAMED void dispatches(unsigned cases)
{
	for (unsigned i = 0; i < 100000; i++) {
		dispatch(i & cases);
		dispatch(value & cases);
	}
}

NAMED void calls_often(long milliseconds, unsigned cases)
{
	int64_t end = clock_microseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000;

	while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		dispatches(cases);
}

int main(int argc, char **argv)
{
	touch_stack();
	calls_often(number_argument(argc, argv, 1, 100), value | 3);
	return 0;
}
