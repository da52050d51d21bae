/*
 * Usage: decode MACHINE FILE [effects]. For each hex address on stdin: its size, flow and target;
 * and if asked, each effect as KIND:TO:FROM:OFFSET.
 */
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
	static const char *const kinds[] = { "set", "load", "store", "add", "subtract", "clobber" };
	static struct source_cache cache;
	struct image image = { .source = { argc >= 3 ? sys_open(argv[2], O_RDONLY) : -1,
					   .cache = &cache, .serial = 1 } };
	struct code code = { argc >= 3 ? machine_named(argv[1]) : NULL, &image };
	struct instruction instruction = { .state = 0 };
	struct error error;
	char line[64];
	uint64_t address;

	image.source.size = (uint64_t)lseek(image.source.fd, 0, SEEK_END);
	if (!code.machine || !elf_open(&image.elf, &image.source, &error))
		return 2;
	for (const char *at; (at = fgets(line, sizeof(line), stdin)) && take_hex(&at, &address);) {
		code_decode(&code, address, &instruction);
		printf("%u %s %" PRIx64, instruction.size, flows[instruction.flow],
		       instruction.target);
		for (size_t i = 0; argc > 3 && i < instruction.effect_count; i++) {
			const struct effect *effect = &instruction.effects[i];

			printf(" %s:%u:%u:%d", kinds[effect->kind], effect->to, effect->from,
			       effect->offset);
		}
		putchar('\n');
	}
	elf_close(&image.elf);
	return 0;
}
