/* Spins on a stack that is not the thread's own: a coroutine's, or a signal handler's. */
#include <signal.h>
#include <string.h>
#include <ucontext.h>

static char stack[256 * 1024];

__attribute__((noinline)) static void on_coroutine(void)
{
	for (volatile long i = 0; i < 200000000; i++)
		continue;
}

__attribute__((noinline)) static void on_alternate_stack(int signal)
{
	for (volatile long i = signal; i < 200000000; i++)
		continue;
}

int main(int argc, char **argv)
{
	stack_t alternate = { .ss_sp = stack, .ss_size = sizeof(stack) };
	struct sigaction action = { .sa_handler = on_alternate_stack, .sa_flags = SA_ONSTACK };
	ucontext_t own, coroutine;

	if (argc > 1 && !strcmp(argv[1], "handler"))
		return sigaltstack(&alternate, NULL) || sigaction(SIGUSR1, &action, NULL) ||
		       raise(SIGUSR1);
	getcontext(&coroutine);
	coroutine.uc_stack = alternate;
	coroutine.uc_link = &own;
	makecontext(&coroutine, on_coroutine, 0);
	return swapcontext(&own, &coroutine);
}
