#include "symbolizer.h"

#include "../base/parse.h"
#include "../base/sys.h"
#include "bpf.h"

#include <stdio.h>

/* From the kernel's uapi/linux/bpf.h, which musl's toolchains lack. */
enum {
	BPF_ARRAY = 2,
	BPF_CONSTANT = 1 << 7, /* to programs */
	BPF_RAW_TRACEPOINT = 17,
	BPF_SNPRINTF = 165,
	BPF_MAP_VALUE = 2,

	BPF_ADD = 0x07,
	BPF_LOAD_WIDE = 0x18, /* takes two instructions */
	BPF_LOAD = 0x79,
	BPF_STORE = 0x7b,
	BPF_CALL = 0x85,
	BPF_EXIT = 0x95,
	BPF_SET = 0xb7,
	BPF_COPY = 0xbf,
};

struct bpf_instruction {
	uint8_t operation;
	unsigned to : 4, from : 4;
	int16_t offset;
	int32_t value;
};

/* A map of one value. Returns a descriptor, or -1. */
static int create_cell(uint32_t size, uint32_t flags)
{
	uint32_t request[] = { BPF_ARRAY, sizeof(uint32_t), size, 1, flags };

	return bpf_call(BPF_CREATE_MAP, request, sizeof(request));
}

static bool access_cell(enum bpf_request what, int cell, const void *value)
{
	uint32_t key = 0;
	struct {
		uint32_t fd, padding;
		uint64_t key, value;
	} request = { (uint32_t)cell, 0, (uintptr_t)&key, (uintptr_t)value };

	return bpf_call(what, &request, sizeof(request)) == 0;
}

/* bpf_snprintf(answer, its size, format, &argument, its size), by way of the program's stack. */
static int load_program(int answer, int format)
{
	const struct bpf_instruction program[] = {
		{ BPF_LOAD, 0, 1, 0, 0 },
		{ BPF_STORE, 10, 0, -8, 0 },
		{ BPF_LOAD_WIDE, 1, BPF_MAP_VALUE, 0, answer },
		{ 0 },
		{ BPF_SET, 2, 0, 0, SYMBOLIZER_TEXT_SIZE },
		{ BPF_LOAD_WIDE, 3, BPF_MAP_VALUE, 0, format },
		{ 0 },
		{ BPF_COPY, 4, 10, 0, 0 },
		{ BPF_ADD, 4, 0, 0, -8 },
		{ BPF_SET, 5, 0, 0, 8 },
		{ BPF_CALL, 0, 0, 0, BPF_SNPRINTF },
		{ BPF_EXIT, 0, 0, 0, 0 },
	};
	struct {
		uint32_t type, count;
		uint64_t instructions, licence;
		uint8_t log_and_flags[24];
		char name[16];
	} request = { BPF_RAW_TRACEPOINT, COUNT_OF(program), (uintptr_t)program,
		      (uintptr_t) "Dual MIT/GPL", .name = "prof_names" };

	return bpf_call(BPF_LOAD_PROGRAM, &request, sizeof(request));
}

bool symbolizer_open(struct symbolizer *symbolizer)
{
	static const char text[] = "%pS";
	int format = create_cell(sizeof(text), BPF_CONSTANT);

	*symbolizer = (struct symbolizer){ true, -1, create_cell(SYMBOLIZER_TEXT_SIZE, 0) };
	if (format >= 0 && access_cell(BPF_WRITE_MAP, format, text) &&
	    bpf_call(BPF_FREEZE_MAP, &format, sizeof(format)) == 0)
		symbolizer->program = load_program(symbolizer->answer, format);
	sys_close(&format);
	if (symbolizer->program < 0)
		symbolizer_close(symbolizer);
	return symbolizer->is_open;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
	if (!symbolizer->is_open)
		return;
	sys_close(&symbolizer->program);
	sys_close(&symbolizer->answer);
	symbolizer->is_open = false;
}

/*
 * The kernel gives the first alias, which can mislead: on x86-64 a system call without arguments
 * is one function for both kinds of process.
 */
static void choose_alias(char *name)
{
	static const char plain_calls[] =
		" fork vfork getpid getppid gettid getuid geteuid getgid getegid getpgrp setsid pause"
		" sched_yield sync munlockall vhangup inotify_init restart_syscall rt_sigreturn ";
	char call[32];

	if (starts_with(name, "__pi_")) {
		const char *rest = name + strlen("__pi_");

		memmove(name, rest, strlen(rest) + 1);
	}
	if (!starts_with(name, "__ia32_sys_"))
		return;
	snprintf(call, sizeof(call), " %.28s ", name + strlen("__ia32_sys_"));
	if (strstr(plain_calls, call))
		snprintf(name, sizeof(call), "__x64_sys_%.*s", (int)strlen(call) - 2, call + 1);
}

/* NAME+0xOFFSET/0xSIZE, and then " [OWNER]" in a module. An unknown address is only a number. */
static bool parse_answer(struct symbolized *found, uint64_t address)
{
	char *plus = strstr(found->name, "+0x"), *bracket = strchr(found->name, '[');
	const char *at = plus ? plus + strlen("+0x") : "";
	uint64_t offset;

	if (!plus || !take_hex(&at, &offset))
		return false;
	*plus = '\0';
	choose_alias(found->name);
	found->start = address - offset;
	found->owner = bracket ? bracket + 1 : "";
	if (bracket)
		bracket[strcspn(bracket, " ]")] = '\0';
	return true;
}

bool symbolizer_ask(const struct symbolizer *symbolizer, uint64_t address, struct symbolized *found)
{
	struct {
		uint32_t fd, result;
		uint8_t packets[32];
		uint32_t context_size, returned_size;
		uint64_t context;
	} request = { (uint32_t)symbolizer->program, .context_size = sizeof(address),
		      .context = (uintptr_t)&address };

	/* bpf_snprintf() returns the size of the text with its NUL, or an error. */
	return bpf_call(BPF_RUN_PROGRAM, &request, sizeof(request)) == 0 &&
	       request.result - 1 < sizeof(found->name) &&
	       access_cell(BPF_READ_MAP, symbolizer->answer, found->name) &&
	       parse_answer(found, address);
}
