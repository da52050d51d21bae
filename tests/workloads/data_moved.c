/* Touches memory that mremap has moved, then an address without a map, and waits. */
#include "workload.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#define SIZE ((size_t)16 * 4096)
/* Far from where the kernel puts maps of its own accord. */
#define FAR_AWAY ((char *)0x30000000)

static sigjmp_buf after_fault;

static void on_fault(int number)
{
	siglongjmp(after_fault, number);
}

NAMED static void touch_moved(volatile char *memory)
{
	for (size_t at = 0; at < SIZE; at += 4096)
		memory[at] = 1;
}

NAMED static void touch_nothing(volatile char *memory)
{
	*memory = 2;
}

int main(void)
{
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, FAR_AWAY) == FAR_AWAY);
	touch_moved(FAR_AWAY);
	MUST(signal(SIGSEGV, on_fault) != SIG_ERR);
	if (!sigsetjmp(after_fault, 1))
		touch_nothing(FAR_AWAY + 2 * SIZE);
	return (int)sleep(1);
}
