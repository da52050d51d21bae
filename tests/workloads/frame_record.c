/*
 * frame_record [MILLISECONDS]: spins under generated code, which has only a frame record to go by.
 */
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

/* Calls its second argument, from a frame with room above the record where the ABI allows that. */
__asm__(".section .rodata\n.globl template, template_end\n.balign 4\ntemplate:\n"
#ifdef __aarch64__
	"stp x29, x30, [sp, #-96]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #96; ret\n"
#else
	"addi sp, sp, -96; sd ra, 88(sp); sd s0, 80(sp); addi s0, sp, 96; jalr a1\n"
	"ld ra, 88(sp); ld s0, 80(sp); addi sp, sp, 96; ret\n"
#endif
	"template_end:\n.text");

extern const char template[], template_end[];

typedef void generated(long milliseconds, void (*callback)(long));

NAMED void called_back(long milliseconds)
{
	spin(milliseconds);
}

NAMED void calls_generated(generated *code, long milliseconds)
{
	code(milliseconds, called_back);
}

int main(int argc, char **argv)
{
	size_t size = (uintptr_t)template_end - (uintptr_t) template;
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(code != MAP_FAILED);
	memcpy(code, template, size);
	MUST(mprotect(code, size, PROT_READ | PROT_EXEC) == 0); /* also flushes the caches */
	calls_generated((generated *)code, number_argument(argc, argv, 1, 100));
	return 0;
}
