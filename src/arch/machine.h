/*
 * What differs between architectures: a table, and a decoder that says what an instruction does to
 * the stack. All of it is plain computation, so any host can run any machine's.
 */
#ifndef PROF_MACHINE_H
#define PROF_MACHINE_H

#include "rule.h"

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH,   /* to `target`, or on */
	FLOW_JUMP,     /* to `target` */
	FLOW_CALL,     /* `target` is 0 if it is indirect */
	FLOW_RETURN,   /* the effects have set REGISTER_PC */
	FLOW_INDIRECT, /* a switch or a tail call; a `target` is a case of a known switch */
	FLOW_STOP,     /* a trap, or no instruction */
};

enum effect_kind {
	EFFECT_SET,	 /* to = from + offset */
	EFFECT_LOAD,	 /* to = the word at from + offset */
	EFFECT_STORE,	 /* the word at to + offset = from */
	EFFECT_ADD,	 /* to = from + the register numbered `offset` */
	EFFECT_SUBTRACT, /* to = from - the register numbered `offset` */
	EFFECT_CLOBBER,	 /* to = something unknown */
};

struct effect {
	uint8_t kind, to, from;
	int32_t offset;
};

#define MAX_INSTRUCTION_SIZE 16
#define MAX_EFFECTS 20
#define MODE_WINDOW 64

/*
 * A decoder need only tell how the stack pointer changes, and how registers are copied, saved and
 * restored. A function gives its caller's registers back whatever it computes in them meanwhile.
 */
struct instruction {
	uint8_t size, flow;
	bool optional;	    /* it is conditional, and may do nothing */
	bool enters_kernel; /* it is a system call */
	uint8_t state;	    /* the decoder's own, from the instruction before; 0 at first */
	uint64_t target;
	uint8_t effect_count;
	struct effect effects[MAX_EFFECTS]; /* in order, and before the flow */
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
				   unsigned to, unsigned from, int32_t offset)
{
	instruction->effects[instruction->effect_count++] =
		(struct effect){ (uint8_t)kind, (uint8_t)to, (uint8_t)from, offset };
}

/* Four bytes of little-endian code. */
static inline uint32_t instruction_word(const uint8_t *code)
{
	return code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
}

/* The code that a signal handler returns to. */
struct trampoline {
	uint8_t size; /* 0 ends a list */
	uint8_t code[12];
	bool only_at_start; /* it moves the stack pointer */
	uint16_t context;   /* where the interrupted registers are, from the stack pointer */
};

struct machine {
	const char *name;
	uint16_t elf_machine;
	uint8_t word_size;
	bool big_endian;
	uint8_t sp, fp;
	uint8_t link; /* holds the return address on entry; NO_REGISTER where a call pushes it */
	uint8_t kept[KEPT_REGISTERS]; /* those that a CFA can rest on, the link, or NO_REGISTER */
	struct rule frame_rule;	      /* of a function that has set up the frame pointer */

	const struct trampoline *trampolines;
	struct {
		uint16_t sp, pc, kept[KEPT_REGISTERS];
	} context; /* offsets in a signal's context */

	bool signs_returns; /* return addresses may have a signature in their upper bits */
	/*
	 * Where there are two instruction sets, bit 0 of an address selects the second, also in a
	 * decoder's `address` and `target`. An interrupted pc lacks that bit, and this tells it
	 * from the MODE_WINDOW bytes that have the address, rounded down to four, in their middle.
	 */
	bool (*is_second_set)(const uint8_t *window, uint64_t address);

	uint8_t alignment;   /* of instructions */
	uint16_t call_sizes; /* a bit for each size that a call can have */
	/*
	 * `instruction` comes zeroed but for its state and effects. `code` is MAX_INSTRUCTION_SIZE
	 * bytes, padded with zeros. The decoder sets at least the size.
	 */
	void (*decode)(const struct machine *machine, const uint8_t *code, uint64_t address,
		       struct instruction *instruction);
};

/* How a kernel hands over the registers of a kind of process. */
struct sample_layout {
	const struct machine *machine; /* NULL if the kernel runs no such process */
	uint8_t count;
	uint8_t registers[REGISTER_COUNT]; /* ours, or NO_REGISTER, in the order of the sample */
};

struct platform {
	uint64_t register_mask; /* to ask of perf_event_open */
	struct sample_layout narrow, wide;
};

extern const struct machine machine_x86_64, machine_i386, machine_aarch64, machine_arm,
	machine_riscv64, machine_mips, machine_mipsel;
extern const struct platform platform_x86_64, platform_i386, platform_aarch64, platform_arm,
	platform_riscv64, platform_mips, platform_mipsel;

/* Of the running kernel; NULL where prof can't unwind. */
const struct platform *platform_of_host(void);
/* Among those that it runs; or NULL. */
const struct machine *machine_of_elf(uint16_t elf_machine);

#endif
