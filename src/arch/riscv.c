/* RISC-V, 64 bits, with compressed instructions. */
#include "machine.h"

enum {
	RV_RA = 1,
	RV_SP = 2,
	RV_FP = 8,
};

enum rv_opcode {
	RV_LOAD = 0x03,
	RV_IMMEDIATE = 0x13,
	RV_AUIPC = 0x17,
	RV_IMMEDIATE_32 = 0x1b,
	RV_STORE = 0x23,
	RV_REGISTERS = 0x33,
	RV_LUI = 0x37,
	RV_REGISTERS_32 = 0x3b,
	RV_BRANCH = 0x63,
	RV_JALR = 0x67,
	RV_JAL = 0x6f,
	RV_SYSTEM = 0x73,
};

/*
 * Numbers are scattered over an instruction. Each of these lists, from the instruction's highest
 * bit down, has a letter for the number's bit that lies there (a is bit 0), or a dot. A capital is
 * the sign.
 */
#define RV_BRANCH_OFFSET "Mkjihgf.............edcbl"
#define RV_JAL_OFFSET "Ukjihgfedcbltsrqponm"
#define RV_STORE_OFFSET "Lkjihgf.............edcba"
/* Those of compressed instructions start at bit 12. */
#define RVC_SMALL "F.....edcba"
#define RVC_UPPER "R.....qponm"
#define RVC_FRAME_SIZE "J.....egihf"
#define RVC_LOCAL "fejihgcd"
#define RVC_LOAD_OFFSET "f.....edihg"
#define RVC_STORE_OFFSET "fedihg"
#define RVC_JUMP_OFFSET "Lejikghdcbf"
#define RVC_BRANCH_OFFSET "Ied...hgcbf"

static int32_t rv_gather(uint32_t bits, const char *places)
{
	uint32_t number = 0;

	for (; *places; places++, bits <<= 1)
		if (bits >> 31 && *places != '.')
			number |= *places >= 'a' ? 1U << (*places - 'a') : ~0U << (*places - 'A');
	return (int32_t)number;
}

/* Takes registers as instructions number them, where x0 is zero. */
static void rv_effect(struct instruction *out, enum effect_kind kind, unsigned to, unsigned from,
		      int32_t offset)
{
	if (to)
		instruction_add(out, kind, to, from ? from : REGISTER_ZERO, offset);
}

static void rv_go(struct instruction *out, enum flow flow, uint64_t address, int64_t offset)
{
	out->flow = flow;
	out->target = address + (uint64_t)offset;
}

/*
 * A link in another register than ra is a stub's, or that of the call to __riscv_save_N with which
 * a small prologue begins. There ra and sp are still as on entry, just as at a tail call.
 */
static void rv_jump(struct instruction *out, unsigned link, uint64_t address, int64_t offset)
{
	if (link > RV_RA)
		out->flow = FLOW_INDIRECT;
	else
		rv_go(out, link ? FLOW_CALL : FLOW_JUMP, address, offset);
}

static void rv_jump_through(struct instruction *out, unsigned link, unsigned through)
{
	out->flow = link == RV_RA ? FLOW_CALL : through == RV_RA ? FLOW_RETURN : FLOW_INDIRECT;
	if (out->flow == FLOW_RETURN)
		rv_effect(out, EFFECT_SET, REGISTER_PC, RV_RA, 0);
}

/* Forms that reach only x8 to x15 never restore a register or move the stack, and are left out. */
static void rv_decode_compressed(uint32_t half, uint64_t address, struct instruction *out)
{
	unsigned to = half >> 7 & 31, other = half >> 2 & 31;
	uint32_t bits = half << 19;
	bool bit_12 = bits >> 31;

	switch ((half & 3) << 3 | half >> 13) { /* in octal: the quadrant, and the function */
	case 000:				/* c.addi4spn */
		if (half)
			rv_effect(out, EFFECT_SET, 8 + (other & 7), RV_SP,
				  rv_gather(bits, RVC_LOCAL));
		else
			out->flow = FLOW_STOP;
		break;
	case 010: /* c.addi */
	case 011: /* c.addiw */
	case 012: /* c.li */
		rv_effect(out, EFFECT_SET, to, half >> 14 ? 0 : to, rv_gather(bits, RVC_SMALL));
		break;
	case 013: /* c.addi16sp, c.lui */
		rv_effect(out, EFFECT_SET, to, to == RV_SP ? to : 0,
			  rv_gather(bits, to == RV_SP ? RVC_FRAME_SIZE : RVC_UPPER));
		break;
	case 015:
		rv_jump(out, 0, address, rv_gather(bits, RVC_JUMP_OFFSET));
		break;
	case 016:
	case 017:
		rv_go(out, FLOW_BRANCH, address, rv_gather(bits, RVC_BRANCH_OFFSET));
		break;
	case 020: /* c.slli */
	case 022: /* c.lwsp */
		rv_effect(out, EFFECT_CLOBBER, to, 0, 0);
		break;
	case 023:
		rv_effect(out, EFFECT_LOAD, to, RV_SP, rv_gather(bits, RVC_LOAD_OFFSET));
		break;
	case 024: /* c.add, c.mv; c.jalr, c.jr; c.ebreak */
		if (other && bit_12)
			rv_effect(out, EFFECT_ADD, to, to, (int32_t)other);
		else if (other)
			rv_effect(out, EFFECT_SET, to, other, 0);
		else if (to)
			rv_jump_through(out, bit_12 ? RV_RA : 0, to);
		else
			out->flow = FLOW_STOP;
		break;
	case 027:
		rv_effect(out, EFFECT_STORE, RV_SP, other, rv_gather(bits, RVC_STORE_OFFSET));
		break;
	default:
		break;
	}
}

static void rv_decode(const struct machine *machine, const uint8_t *code, uint64_t address,
		      struct instruction *out)
{
	uint32_t word = instruction_word(code), next = instruction_word(code + 4);
	unsigned to = word >> 7 & 31, function = word >> 12 & 7, from = word >> 15 & 31,
		 other = word >> 20 & 31;
	int32_t offset = (int32_t)word >> 20, upper = (int32_t)(word & ~0xfffU);
	enum effect_kind kind = EFFECT_CLOBBER;

	(void)machine;
	out->size = (word & 3) == 3 ? 4 : 2;
	if (out->size == 2) {
		rv_decode_compressed(word & 0xffff, address, out);
		return;
	}
	switch (word & 0x7f) {
	case RV_LOAD:
		kind = function == 3 ? EFFECT_LOAD : kind;
		break;
	case RV_IMMEDIATE:
	case RV_IMMEDIATE_32:
		kind = function == 0 ? EFFECT_SET : kind;
		break;
	case RV_REGISTERS:
		if (function == 0 && !(word & 0xbe000000))
			kind = word >> 30 ? EFFECT_SUBTRACT : EFFECT_ADD;
		offset = other ? (int32_t)other : REGISTER_ZERO;
		break;
	case RV_REGISTERS_32:
		break;
	case RV_LUI:
		kind = EFFECT_SET;
		from = 0;
		offset = upper;
		break;
	case RV_AUIPC: /* with a jalr through its result, it is one far call or jump */
		if ((next & 0xff07f) != (to << 15 | RV_JALR))
			break;
		out->size = 8;
		rv_jump(out, next >> 7 & 31, address, (int64_t)upper + ((int32_t)next >> 20));
		return;
	case RV_STORE:
		if (function == 3)
			rv_effect(out, EFFECT_STORE, from, other, rv_gather(word, RV_STORE_OFFSET));
		return;
	case RV_BRANCH:
		rv_go(out, FLOW_BRANCH, address, rv_gather(word, RV_BRANCH_OFFSET));
		return;
	case RV_JAL:
		rv_jump(out, to, address, rv_gather(word, RV_JAL_OFFSET));
		return;
	case RV_JALR:
		rv_jump_through(out, to, from);
		return;
	case RV_SYSTEM:
		out->enters_kernel = word == RV_SYSTEM;
		if (word == 0x00100073 || word == 0xc0001073) /* ebreak, unimp */
			out->flow = FLOW_STOP;
		return;
	default:
		return;
	}
	rv_effect(out, kind, to, from, offset);
}

const struct machine machine_riscv64 = {
	.name = "riscv64",
	.elf_machine = 243,
	.word_size = 8,
	.sp = RV_SP,
	.fp = RV_FP,
	.link = RV_RA,
	.kept = { RV_FP, RV_RA, NO_REGISTER },
	.frame_rule = { RULE_STEP, RULE_FRAMED, .cfa = { PLACE_VALUE, RV_FP, 0 },
			.pc = { PLACE_SAVED, REGISTER_CFA, -8 },
			.kept = { { PLACE_SAVED, REGISTER_CFA, -16 }, { .kind = PLACE_LOST } } },
	/* li a7, 139; ecall. Before the registers: the siginfo, and the ucontext's head. */
	.trampolines =
		(const struct trampoline[]){
			{ 8, { 0x93, 0x08, 0xb0, 0x08, 0x73, 0, 0, 0 }, false, 128 + 176 },
			{ 0 },
		},
	.context = { .sp = 8 * RV_SP, .pc = 0, .kept = { 8 * RV_FP, 8 * RV_RA } },
	.alignment = 2,
	.call_sizes = 1 << 2 | 1 << 4 | 1 << 8,
	.decode = rv_decode,
};

/* As in a signal's context, the pc takes the place of x0. */
const struct platform platform_riscv64 = {
	0xffffffff,
	.wide = { &machine_riscv64, 32, { REGISTER_PC, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					  11,	       12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					  22,	       23, 24, 25, 26, 27, 28, 29, 30, 31 } },
};
