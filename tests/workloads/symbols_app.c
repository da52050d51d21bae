/*
 * symbols_app [STEP..] spins in the function HOT, which a test names when it compiles this; or:
 *
 *	wait			waits for the test
 *	hot			spins in HOT
 *	call LIBRARY FUNCTION	loads the library, prints the function's address, calls it, unloads
 *	load LIBRARY		loads it for good
 *	memfd PROGRAM ARG..	runs a copy of the program from memory
 *	move, move-hugetlb	moves HOT to anonymous huge pages at the same address
 */
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#ifndef HOT
#define HOT hot
#endif

/* GNU ld's build id ignores .symtab, so two builds must differ in more than a name. */
#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)
const char version[] = TEXT_OF(HOT);

#define HUGE_PAGE (2 << 20)

/* With MOVABLE, HOT has a huge page to itself. */
#ifdef MOVABLE
__asm__(".pushsection hot_text, 1, \"ax\"\n.balign 2 << 20\n.popsection");
#endif

NAMED __attribute__((section("hot_text"))) void HOT(void)
{
	spin(120);
}

static void move_text(int flags)
{
	static char copy[HUGE_PAGE];
	char *text = (char *)HOT;

	MUST((uintptr_t)text % HUGE_PAGE == 0);
	memcpy(copy, text, HUGE_PAGE);
	MUST(mmap(text, HUGE_PAGE, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | flags, -1, 0) == text);
	madvise(text, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(text, copy, HUGE_PAGE);
	MUST(mprotect(text, HUGE_PAGE, PROT_READ | PROT_EXEC) == 0);
	__builtin___clear_cache(text, text + HUGE_PAGE);
}

static void call(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);

	MUST(library);
	void (*function)(void) = (void (*)(void))dlsym(library, name);

	MUST(function);
	printf("%p\n", (void *)function);
	function();
	dlclose(library);
}

static void run_from_memory(char **argv)
{
	int file = open(argv[0], O_RDONLY), memory = memfd_create("payload", MFD_CLOEXEC);

	MUST(file >= 0 && memory >= 0 && sendfile(memory, file, NULL, 1 << 30) > 0);
	MUST(fexecve(memory, argv, environ) == 0);
}

int main(int argc, char **argv)
{
	if (argc == 1)
		HOT();
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "wait") == 0) {
			say_ready();
			wait_for_go();
		} else if (strcmp(argv[i], "call") == 0) {
			call(argv[i + 1], argv[i + 2]);
			i += 2;
		} else if (strcmp(argv[i], "load") == 0) {
			MUST(dlopen(argv[++i], RTLD_NOW));
		} else if (strcmp(argv[i], "memfd") == 0) {
			run_from_memory(argv + i + 1);
		} else if (strncmp(argv[i], "move", 4) == 0) {
			move_text(argv[i][4] ? MAP_HUGETLB : 0);
		} else {
			HOT();
		}
	}
	return 0;
}
