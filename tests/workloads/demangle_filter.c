/* Demangles a name a line, as c++filt does; with an argument, as c++filt -p. */
#include "../../src/base/parse.c"
#include "../../src/read/demangle.c"
#include "../../src/read/demangle_parse.c"
#include "../../src/read/demangle_print.c"
#include "../../src/read/demangle_rust.c"

#include <stdio.h>

int main(int argc, char **argv)
{
	static char name[1 << 16], text[1 << 16];
	enum demangle_style style = argc > 1 ? DEMANGLE_SHORT : DEMANGLE_FULL;

	(void)argv;
	while (fgets(name, sizeof(name), stdin)) {
		name[strcspn(name, "\n")] = '\0';
		puts(demangle(name, style, text, sizeof(text)) ? text : name);
	}
	return 0;
}
