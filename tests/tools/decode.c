/* Usage: decode MACHINE FILE. For each hex address on stdin: its size, flow and target. */
#include "machines.h"
#include "src/base/parse.h"
#include "src/base/sys.h"
#include "src/image/code.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{

	static const char *const flows[] = { "next",   "branch",   "jump", "call",
					     "return", "indirect", "stop" };
	static struct source_cache cache;
	struct image image = { .source = { argc == 3 ? sys_open(argv[2], O_RDONLY) : -1,
					   .cache = &cache, .serial = 1 } };
	struct code code = { argc == 3 ? machine_named(argv[1]) : NULL, &image };
	struct instruction instruction = { .state = 0 };
	struct error error;
	char line[64];
	uint64_t address;

	image.source.size = (uint64_t)lseek(image.source.fd, 0, SEEK_END);
	if (!code.machine || !elf_open(&image.elf, &image.source, &error))
		return 2;
	for (const char *at; (at = fgets(line, sizeof(line), stdin)) && take_hex(&at, &address);) {
		code_decode(&code, address, &instruction);
		printf("%u %s %" PRIx64 "\n", instruction.size, flows[instruction.flow],
		       instruction.target);
	}
	elf_close(&image.elf);
	return 0;
}
