/*
 * known [MILLISECONDS]: two threads run through frames of every shape, for that much CPU time each.
 * Each function has one caller, so its name tells its true stack; tests/support/known_stacks.py has
 * the graph. Work follows every call that must not become a jump. Portable to any machine.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "workload.h"

#ifdef __clang__
#define MAY_JUMP __attribute__((noinline))
#else
#define MAY_JUMP NAMED
#endif

#define RECURSION_DEPTH 6
#define SORTED 16

struct work {
	volatile unsigned value;
	void *volatile return_address;
	volatile int direct_jumped, indirect_jumped;
	char *volatile escaped;
	char from[2048], to[2048];
	unsigned numbers[SORTED];
	long milliseconds, tid;
	int64_t start, end;
};

typedef void step(struct work *work);

/* Short, so that prologues and epilogues get their share of the samples. */
INLINED void churn(struct work *work, unsigned rounds)
{
	while (rounds--)
		work->value = work->value * 5 + 1;
}

#define LEAF(name) \
	NAMED void name(struct work *work) \
	{ \
		churn(work, 24); \
	}

LEAF(direct_leaf)
LEAF(indirect_even)
LEAF(indirect_odd)
LEAF(recursion_leaf)
LEAF(switch_first)
LEAF(switch_second)
LEAF(alloca_leaf)
LEAF(array_leaf)
LEAF(large_leaf)
LEAF(aligned_leaf)
LEAF(realigned_leaf)
LEAF(varargs_leaf)
LEAF(registers_leaf)
LEAF(early_leaf)
LEAF(tail_leaf)

NAMED void direct_inner(struct work *work)
{
	direct_leaf(work);
	churn(work, 8);
}

NAMED void direct(struct work *work)
{
	direct_inner(work);
	churn(work, 8);
}

static step *volatile indirect_steps[] = { indirect_even, indirect_odd };

NAMED void indirect(struct work *work)
{
	indirect_steps[work->value >> 9 & 1](work);
	churn(work, 8);
}

/* Whether a tail call became a jump is up to the compiler, so its target finds out. */
NAMED void tail_target(struct work *work)
{
	work->direct_jumped = work->return_address == __builtin_return_address(0);
	tail_leaf(work);
	churn(work, 8);
}

MAY_JUMP void tail(struct work *work)
{
	work->return_address = __builtin_return_address(0);
	churn(work, 8);
	tail_target(work);
}

NAMED void indirect_tail_target(struct work *work)
{
	work->indirect_jumped = work->return_address == __builtin_return_address(0);
	churn(work, 24);
}

static step *volatile indirect_tail_step = indirect_tail_target;

MAY_JUMP void indirect_tail(struct work *work)
{
	work->return_address = __builtin_return_address(0);
	churn(work, 8);
	indirect_tail_step(work);
}

NAMED void recursion(struct work *work, int depth)
{
	if (depth > 1) {
		recursion(work, depth - 1);
	} else {
		for (int i = 0; i < 3; i++)
			recursion_leaf(work);
	}
	churn(work, 2);
}

NAMED void switches(struct work *work)
{
	for (int i = 0; i < 6; i++) {
		switch (work->value >> 7 & 7) {
		case 0:
			switch_first(work);
			break;
		case 1:
			work->value ^= 0x5a5a;
			break;
		case 2:
			switch_second(work);
			break;
		case 3:
			work->value += 977;
			break;
		case 4:
			churn(work, 5);
			break;
		case 5:
			work->value *= 77;
			break;
		case 6:
			work->value = ~work->value;
			break;
		default:
			work->value >>= 1;
		}
		churn(work, 1);
	}
}

/* The buffers below are left as they are, full of the return addresses of earlier calls. */
#define LEND(work, buffer, leaf) \
	((work)->escaped = (buffer), leaf(work), churn(work, 8), (work)->escaped = NULL)

NAMED void with_alloca(struct work *work)
{
	char *buffer = alloca(16 + (work->value >> 8 & 255));

	LEND(work, buffer, alloca_leaf);
}

NAMED void with_array(struct work *work)
{
	char buffer[16 + (work->value >> 8 & 255)];

	LEND(work, buffer, array_leaf);
}

NAMED void large(struct work *work)
{
	char buffer[5000];

	buffer[sizeof buffer / 2] = 0;
	LEND(work, buffer, large_leaf);
}

NAMED void aligned(struct work *work)
{
	_Alignas(128) char buffer[128];

	LEND(work, buffer, aligned_leaf);
}

/* On x86, gcc finds the CFA of such a frame through an expression. */
NAMED void realigned(struct work *work)
{
	_Alignas(64) char buffer[64];

	work->escaped = alloca(16 + (work->value >> 8 & 63));
	LEND(work, buffer, realigned_leaf);
}

NAMED void varargs(struct work *work, int count, ...)
{
	va_list arguments;

	va_start(arguments, count);
	while (count--)
		work->value += va_arg(arguments, unsigned);
	varargs_leaf(work);
	va_end(arguments);
	churn(work, 4);
}

/* So many values live across the call that the frame pointer's register holds one of them. */
NAMED void registers(struct work *work)
{
	unsigned a = work->value, b = work->value, c = work->value, d = work->value;
	unsigned e = work->value, f = work->value, g = work->value, h = work->value;

	registers_leaf(work);
	work->value = (((((((work->value ^ a) + b) ^ c) + d) ^ e) + f) ^ g) + h;
	churn(work, 5);
}

/* A compiler may set up the frame only on the path that calls. */
NAMED void early_return(struct work *work)
{
	churn(work, 9);
	if (work->value & 0x400)
		return;
	early_leaf(work);
	churn(work, 4);
}

NAMED int compare(const void *left, const void *right)
{
	unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;

	return (a > b) - (a < b);
}

NAMED void sorts(struct work *work)
{
	for (int i = 0; i < SORTED; i++)
		work->numbers[i] = work->value = work->value * 1664525 + 1013904223;
	qsort(work->numbers, SORTED, sizeof work->numbers[0], compare);
	churn(work, 1);
}

static volatile size_t copy_size = 2000;

NAMED void copies(struct work *work)
{
	for (int i = 0; i < 4; i++)
		memcpy(work->to + i, work->from, copy_size);
	churn(work, 1);
}

NAMED void shapes(struct work *work)
{
	for (int i = 0; i < 8; i++) {
		direct(work);
		indirect(work);
		tail(work);
		indirect_tail(work);
		recursion(work, RECURSION_DEPTH);
		switches(work);
		with_alloca(work);
		with_array(work);
		large(work);
		aligned(work);
		realigned(work);
		varargs(work, 9, 1U, 2U, 3U, 4U, 5U, 6U, 7U, 8U, 9U);
		registers(work);
		early_return(work);
		copies(work);
	}
	sorts(work);
	churn(work, 1);
}

NAMED void run(struct work *work)
{
	int64_t end = clock_microseconds(CLOCK_THREAD_CPUTIME_ID) + work->milliseconds * 1000;

	work->tid = syscall(SYS_gettid);
	shapes(work); /* binds the lazy symbols */
	work->start = clock_microseconds(CLOCK_MONOTONIC);
	do {
		for (int i = 0; i < 20; i++)
			shapes(work);
	} while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < end);
	work->end = clock_microseconds(CLOCK_MONOTONIC);
}

NAMED void *worker(void *work)
{
	run(work);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct work works[2];
	pthread_t thread;

	works[0].milliseconds = works[1].milliseconds = number_argument(argc, argv, 1, 100);
	run(&works[0]);
	MUST(pthread_create(&thread, NULL, worker, &works[1]) == 0);
	MUST(pthread_join(thread, NULL) == 0);

	for (int i = 0; i < 2; i++)
		printf("thread %s %ld %lld %lld\n", i ? "worker" : "main", works[i].tid,
		       (long long)works[i].start, (long long)works[i].end);
	if (works[0].direct_jumped)
		puts("jumps tail");
	if (works[0].indirect_jumped)
		puts("jumps indirect_tail");
	return 0;
}
