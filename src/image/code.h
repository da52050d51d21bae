/* The instructions of a file. */
#ifndef PROF_CODE_H
#define PROF_CODE_H

#include "image.h"

struct code {
	const struct machine *machine;
	struct image *image; /* ready to be read */
};

/* Keeps the instruction's `state`. Outside the file it is FLOW_STOP. */
void code_decode(const struct code *code, uint64_t address, struct instruction *instruction);
/* Only for a machine that has two instruction sets. */
bool code_is_second_set(const struct code *code, uint64_t address);
/* Whether a call ends at `address`. Its target is 0 if it is indirect. */
bool code_follows_call(const struct code *code, uint64_t address, uint64_t *target);
/* The rule of a signal's trampoline, if `address` is in one or returns to one; else RULE_NONE. */
struct rule code_trampoline(const struct code *code, uint64_t address, bool is_return);
/* Whether `address` is among the first instructions of the program. */
bool code_starts_program(const struct code *code, uint64_t address, bool is_return);
/* Whether the code that begins at `start` runs on as far as `address`. */
bool code_runs_to(const struct code *code, uint64_t start, uint64_t address);
/* Whether the instructions just before `address` change the stack pointer or reload the frame's. */
bool code_follows_frame_change(const struct code *code, uint64_t address);
/* Whether it looks like where a thread's function returns to: straight into a system call. */
bool code_ends_thread(const struct code *code, uint64_t address);

#endif
