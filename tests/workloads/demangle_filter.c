/* Demangles a name a line, as c++filt does; with an argument, as c++filt -p. */
#include "../../src/base/parse.c"
#include "../../src/read/demangle.c"
#include "../../src/read/demangle_parse.c"
#include "../../src/read/demangle_names.c"
#include "../../src/read/demangle_expr.c"
#include "../../src/read/demangle_print.c"
#include "../../src/read/demangle_rust.c"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	static char line[1 << 16], text[1 << 16];
	enum demangle_style style = argc > 1 ? DEMANGLE_SHORT : DEMANGLE_FULL;

	(void)argv;
	while (fgets(line, sizeof(line), stdin)) {
		/* A copy of the exact size lets a sanitizer see reads past the end. */
		char *name = strndup(line, strcspn(line, "\n"));

		if (!name)
			return 1;
		puts(demangle(name, style, text, sizeof(text)) ? text : name);
		free(name);
	}
	return 0;
}
