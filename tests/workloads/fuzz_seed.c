/* A little of each shape of function, in a file that is small enough to be a fuzzer's seed. */
int imported(volatile void *what);

int variable = 1;
static volatile char zeroed[40];

static int leaf(int value)
{
	return value * variable;
}

static int (*choose(void))(int)
{
	return leaf;
}

int indirect(int value) __attribute__((ifunc("choose")));

int large_frame(int index)
{
	volatile char buffer[70000];

	return imported(buffer + index) + indirect(index);
}

int moving_frame(int size)
{
	_Alignas(64) volatile char aligned[8];
	volatile char buffer[size];

	return imported(aligned) + imported(buffer);
}

int switching(int value)
{
	switch (value) {
	case 0:
		return imported(zeroed) + 1;
	case 1:
		return large_frame(3) * 5;
	case 2:
		return moving_frame(variable) - 2;
	case 3:
		return imported(&variable);
	case 4:
		__builtin_trap();
	default:
		return value;
	}
}

int main(void)
{
	for (;;)
		variable += switching(variable);
}
