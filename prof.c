/*
 * prof: a sampling profiler for Linux in one small static binary.
 *
 * The program is this one translation unit. Its parts are listed in the order of their
 * dependencies: each uses only the headers of those above it, and also compiles alone.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif

#include "src/base/mem.c"
#include "src/base/vec.c"
#include "src/base/table.c"
#include "src/base/cursor.c"
#include "src/base/error.c"
#include "src/base/sys.c"
#include "src/base/source.c"
#include "src/base/lines.c"
#include "src/base/parse.c"
#include "src/base/escape.c"

#include "elf_min.c"

#include "src/format/schema.c"

#include "src/read/input.c"
#include "src/read/rows.c"
#include "src/read/objects.c"
#include "src/read/heading.c"
#include "src/read/reader.c"

#include "src/view/output.c"
#include "src/view/profile.c"
#include "src/view/report.c"
#include "src/view/script.c"
#include "src/view/info.c"

#include "src/cli/command.c"
#include "src/cli/readers.c"

int main(void)
{
	return 0;
}
