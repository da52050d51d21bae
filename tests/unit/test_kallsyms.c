#include "check.h"

#include "src/modules/kallsyms.h"
#include "src/modules/symbolizer.h"

#include <stdlib.h>
#include <unistd.h>

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000000 T startup\n"
			      "ffffffff810000f0 T __pfx_schedule\n"
			      "ffffffff81000100 t __schedule_alias\n"
			      "ffffffff81000100 T schedule\n"
			      "ffffffff81000200 t schedule_tail\n"
			      "ffffffff81000300 T _etext\n"
			      "ffffffff82000000 T init_only\n"
			      "ffffffffc0000200 t second\t[disk]\n"
			      "ffffffffc0000300 d table\t[disk]\n"
			      "ffffffffc0000100 t first\t[disk]\n"
			      "ffffffffc0001000 t send\t[net]\n";

static void load(struct kallsyms *kallsyms, const char *text)
{
	char path[] = "/tmp/prof-kallsyms-XXXXXX";
	int fd = mkstemp(path);

	CHECK_EQUAL(write(fd, text, strlen(text)), strlen(text));
	kallsyms_begin(kallsyms, path, true);
	while (kallsyms_load(kallsyms))
		continue;
	close(fd);
	unlink(path);
}

static const char *name_at(const struct kallsyms *kallsyms, const char *owner, uint64_t address)
{
	static char name[KALLSYMS_NAME_SIZE];
	uint64_t start;

	return kallsyms_find(kallsyms, owner, 0, address, &start, name) ? name : NULL;
}

static void a_function_ends_at_the_next_symbol_or_at_etext(void)
{
	struct kallsyms kallsyms = { 0 };

	load(&kallsyms, listing);
	CHECK_TEXT(name_at(&kallsyms, "", 0xffffffff80ffffff), NULL);
	CHECK_TEXT(name_at(&kallsyms, "", 0xffffffff81000000), "startup");
	CHECK_TEXT(name_at(&kallsyms, "", 0xffffffff810001ff), "schedule");
	CHECK_TEXT(name_at(&kallsyms, "", 0xffffffff810002ff), "schedule_tail");
	CHECK_TEXT(name_at(&kallsyms, "", 0xffffffff81000300), NULL);
	CHECK_TEXT(name_at(&kallsyms, "", 0xffffffffc0000100), NULL);
	kallsyms_free(&kallsyms);
}

static void a_modules_names_are_its_own_and_end_at_its_data(void)
{
	struct kallsyms kallsyms = { 0 };

	load(&kallsyms, listing);
	CHECK_TEXT(name_at(&kallsyms, "disk", 0xffffffffc00001ff), "first");
	CHECK_TEXT(name_at(&kallsyms, "disk", 0xffffffffc0000200), "second");
	CHECK_TEXT(name_at(&kallsyms, "disk", 0xffffffffc0000300), NULL);
	CHECK_TEXT(name_at(&kallsyms, "net", 0xffffffffc0000fff), NULL);
	CHECK_TEXT(name_at(&kallsyms, "net", 0xffffffffc0001010), "send");
	kallsyms_free(&kallsyms);
}

/* On x86-64 their addresses are near 0, which is less than 2 GiB past the modules. */
static void a_modules_per_cpu_variables_hide_none_of_its_functions(void)
{
	struct kallsyms kallsyms = { 0 };

	load(&kallsyms, "ffffffffc0000100 t first\t[kvm]\n"
			"000000000002d000 a one\t[kvm]\n"
			"000000000002d008 a other\t[kvm]\n"
			"ffffffffc0000200 t second\t[kvm]\n");
	CHECK_TEXT(name_at(&kallsyms, "kvm", 0xffffffffc0000100), "first");
	CHECK_TEXT(name_at(&kallsyms, "kvm", 0xffffffffc0000200), "second");
	kallsyms_free(&kallsyms);
}

static void hidden_addresses_give_no_names(void)
{
	struct kallsyms kallsyms = { 0 };

	load(&kallsyms, "00000000 T _stext\n00000000 T schedule\n00000000 T _etext\n");
	CHECK(kallsyms.hidden);
	CHECK_TEXT(name_at(&kallsyms, "", 0xc0000000), NULL);
	kallsyms_free(&kallsyms);
}

/* How many of the common calls without arguments are taken for those of 32-bit processes. */
static unsigned misnamed_calls(const struct symbolizer *symbolizer)
{
	struct symbolized found;
	struct lines lines;
	unsigned count = 0;

	lines_open(&lines, KALLSYMS_PATH);
	for (const char *line; (line = lines_next(&lines));)
		if (ends_with(line, " __x64_sys_getppid") || ends_with(line, " __x64_sys_vfork"))
			count += !symbolizer_ask(symbolizer, strtoull(line, NULL, 16), &found) ||
				 strstr(found.name, "ia32");
	lines_close(&lines);
	return count;
}

/* They may choose different aliases, so only the functions' starts must agree. */
static void the_symbolizer_agrees_with_this_kernels_kallsyms(void)
{
	struct kallsyms kallsyms = { 0 };
	struct symbolizer symbolizer;
	struct symbolized found;
	unsigned compared = 0, same_names = 0;

	if (!kallsyms_text_start(KALLSYMS_PATH) || !symbolizer_open(&symbolizer))
		SKIP("needs Linux 5.13, and the rights to see its addresses and to load BPF");
	kallsyms_begin(&kallsyms, KALLSYMS_PATH, false);
	while (kallsyms_load(&kallsyms))
		continue;
	for (uint64_t at = kallsyms.text_start; at < kallsyms.text_end; at += 4099) {
		char name[KALLSYMS_NAME_SIZE];
		uint64_t start;

		if (!kallsyms_find(&kallsyms, "", 0, at, &start, name) ||
		    !CHECK(symbolizer_ask(&symbolizer, at, &found)) ||
		    starts_with(found.name, "__pfx_") || starts_with(found.name, "__cfi_"))
			continue;
		if (!CHECK_EQUAL(found.start, start) || !CHECK_TEXT(found.owner, ""))
			break;
		compared++;
		same_names += !strcmp(found.name, name);
	}
	CHECK(compared > 100);
	CHECK_EQUAL(misnamed_calls(&symbolizer), 0);
	CHECK(same_names > compared / 10 * 8);
	CHECK(!symbolizer_ask(&symbolizer, 1 << 30, &found));
	symbolizer_close(&symbolizer);
	kallsyms_free(&kallsyms);
}

int main(void)
{
	RUN(a_function_ends_at_the_next_symbol_or_at_etext);
	RUN(a_modules_names_are_its_own_and_end_at_its_data);
	RUN(a_modules_per_cpu_variables_hide_none_of_its_functions);
	RUN(hidden_addresses_give_no_names);
	RUN(the_symbolizer_agrees_with_this_kernels_kallsyms);
	return check_status();
}
