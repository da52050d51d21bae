/*
 * MIPS32 up to release 5 with the o32 ABI, in both byte orders, and MIPS16e as its second set.
 * A branch and its delay slot are one instruction: a thread is never seen between the two.
 */
#include "machine.h"

#include "../base/cursor.h"

enum {
	MIPS_S1 = 17, /* the frame pointer of MIPS16 */
	MIPS_T9 = 25,
	MIPS_SP = 29,
	MIPS_S8 = 30,
	MIPS_RA = 31
};

#define MIPS_BAL 0x0411U /* upper halves */
#define MIPS_ADJUST_SP 0x27bdU
#define MIPS16_EXTEND 30

static unsigned mips_register(uint32_t word, unsigned shift)
{
	return word >> shift & 31 ? word >> shift & 31 : REGISTER_ZERO;
}

/* Of an instruction that does not branch. Returns false for a trap or a reserved opcode. */
static bool mips_describe(uint32_t word, struct instruction *out)
{
	unsigned opcode = word >> 26, function = word & 63;
	unsigned rs = mips_register(word, 21), rt = mips_register(word, 16),
		 rd = mips_register(word, 11);
	int32_t number = (int16_t)word;

	switch (opcode) {
	case 0:
		out->enters_kernel = function == 12;
		if (function == 33 || function == 35 || (function == 37 && rt == REGISTER_ZERO))
			instruction_add(out, function == 35 ? EFFECT_SUBTRACT : EFFECT_ADD, rd, rs,
					(int32_t)rt); /* addu, subu, move */
		else if (function < 48)		      /* the rest are conditional traps */
			instruction_add(out, EFFECT_CLOBBER, rd, 0, 0);
		return function != 13; /* break */
	case 9:			       /* addiu */
		instruction_add(out, EFFECT_SET, rt, rs, number);
		break;
	case 13: /* ori: where the result matters, it fills the lower half of a constant */
		instruction_add(out, EFFECT_SET, rt, rs, (uint16_t)word);
		break;
	case 15: /* lui */
		instruction_add(out, EFFECT_SET, rt, REGISTER_ZERO, number * 0x10000);
		break;
	case 28: /* mul, clz */
		instruction_add(out, EFFECT_CLOBBER, rd, 0, 0);
		break;
	case 31: /* seb and its kin; ext, ins, rdhwr */
		instruction_add(out, EFFECT_CLOBBER, function == 32 ? rd : rt, 0, 0);
		break;
	case 35: /* lw */
		instruction_add(out, EFFECT_LOAD, rt, rs, number);
		break;
	case 43: /* sw */
		instruction_add(out, EFFECT_STORE, rs, rt, number);
		break;
	default:
		if ((opcode & ~7U) == 8 || (opcode & ~7U) == 32)
			instruction_add(out, EFFECT_CLOBBER, rt, 0, 0);
		return (opcode & ~7U) != 24;
	}
	return true;
}

/* Only t9 leads to another function. A switch's cases are unknown, so its target is itself. */
static enum flow mips_jump_through(struct instruction *out, uint32_t address, unsigned number,
				   bool links)
{
	out->target = links || number == MIPS_T9 || number == MIPS_RA ? 0 : address;
	if (links)
		return FLOW_CALL;
	if (number != MIPS_RA)
		return FLOW_INDIRECT;
	instruction_add(out, EFFECT_SET, REGISTER_PC, MIPS_RA, 0);
	return FLOW_RETURN;
}

static uint32_t mips_in_region(uint32_t address, uint32_t index)
{
	return ((address + 4) & 0xf0000000U) | (index & 0x3ffffffU) << 2;
}

static enum flow mips_decode_wide(struct cursor *code, uint32_t address, struct instruction *out)
{
	uint32_t word = cursor_u32(code), slot = cursor_u32(code);
	unsigned opcode = word >> 26, rs = word >> 21 & 31, rt = word >> 16 & 31;
	int32_t words = (int16_t)word;
	enum flow flow = FLOW_BRANCH;
	bool likely = false;

	out->size = 8;
	out->target = address + 4 + (uint32_t)words * 4;
	if (opcode == 0 && (word & 62) == 8) { /* jr, jalr */
		flow = mips_jump_through(out, address, rs, word & 1);
	} else if (opcode == 2 || opcode == 3 || opcode == 29) { /* j, jal, jalx */
		out->target = mips_in_region(address, word) | (opcode == 29);
		flow = opcode == 2 ? FLOW_JUMP : FLOW_CALL;
	} else if (opcode == 1 && (rt & ~3U) == 16) {
		/*
		 * Code reads its own address by a call that is never taken, by one to the next
		 * instruction, or, in musl's entry, by one over a few words of data.
		 */
		bool over_data = slot >> 11 == MIPS_S8 && words > 0 && words < 8;

		flow = FLOW_CALL;
		if (word >> 16 == MIPS_BAL - 1 ||
		    (words == 1 && !slot && cursor_u32(code) >> 16 != MIPS_ADJUST_SP) ||
		    over_data) {
			out->size = over_data ? (uint8_t)(out->target - address) : 8;
			instruction_add(out, EFFECT_CLOBBER, MIPS_RA, 0, 0);
			flow = FLOW_NEXT;
		}
	} else if ((opcode == 4 && rs == rt) || word >> 16 == 0x0401) { /* always taken */
		flow = FLOW_JUMP;
	} else if ((opcode & ~19U) == 4) { /* beq, bne, blez, bgtz */
		likely = opcode & 16;
	} else if ((opcode == 1 && rt < 4) || (opcode == 17 && rs == 8)) { /* bltz, bgez, bc1 */
		likely = rt & 2;
	} else {
		out->size = 4;
		flow = FLOW_NEXT;
		slot = word;
	}
	/* A "likely" branch runs its delay slot only if it is taken. */
	out->optional = likely;
	return !mips_describe(slot, out) ? FLOW_STOP : likely ? FLOW_JUMP : flow;
}

static unsigned mips16_register(unsigned field)
{
	return field & 6 ? field & 7 : 16 + (field & 1);
}

/* save and restore. Below the caller's stack pointer lie ra, s8, s7 to s2 and s1, if listed. */
static void mips16_describe_frame(unsigned half, unsigned prefix, struct instruction *out)
{
	unsigned others = prefix >> 8 & 7;
	int32_t size = (int32_t)((prefix & 0xf0) | (half & 15)) * 8, slot = half & 64 ? -4 : 0;
	const struct {
		uint8_t number;
		bool listed;
		int32_t offset;
	} saved[] = {
		{ MIPS_RA, half & 64, slot },
		{ MIPS_S8, others == 7, slot - 4 },
		{ MIPS_S1, half & 16, slot - 4 - 4 * (int32_t)others },
	};

	if (!size && !prefix)
		size = 128;
	for (size_t i = 0; i < COUNT_OF(saved); i++)
		if (saved[i].listed && (half & 128))
			instruction_add(out, EFFECT_STORE, MIPS_SP, saved[i].number,
					saved[i].offset);
		else if (saved[i].listed)
			instruction_add(out, EFFECT_LOAD, saved[i].number, MIPS_SP,
					saved[i].offset + size);
	instruction_add(out, EFFECT_SET, MIPS_SP, MIPS_SP, half & 128 ? -size : size);
}

/* A prefix makes any immediate 16 bits wide, signed and unscaled. */
static int32_t mips16_number(unsigned half, unsigned prefix, int32_t plain)
{
	return prefix ? (int16_t)(prefix << 11 | (prefix & 0x7e0) | (half & 31)) : plain;
}

/* Of an instruction without a delay slot. `target` is the distance of a branch. */
static enum flow mips16_describe(unsigned half, unsigned prefix, struct instruction *out)
{
	unsigned rx = mips16_register(half >> 8), ry = mips16_register(half >> 5);
	int32_t byte = mips16_number(half, prefix, (int8_t)half),
		words = mips16_number(half, prefix, (uint8_t)half * 4);
	struct effect effect = { EFFECT_CLOBBER, (uint8_t)rx, MIPS_SP, words };

	switch (half >> 11 == 12 ? 32 + (half >> 8 & 7) : half >> 11) {
	case 2: /* b */
		out->target = (uint32_t)mips16_number(half, prefix, (int16_t)(half << 5) / 32);
		return FLOW_JUMP;
	case 4: /* beqz, bnez, bteqz, btnez */
	case 5:
	case 32:
	case 33:
		out->target = (uint32_t)byte;
		return FLOW_BRANCH;
	case 0: /* addiu rx, sp */
		effect.kind = EFFECT_SET;
		break;
	case 8: /* addiu ry, rx: its immediate is one bit shorter */
		effect = (struct effect){ EFFECT_SET, (uint8_t)ry, (uint8_t)rx,
					  prefix ? (int16_t)(prefix << 12 | (prefix & 0x7f0) << 1 |
							     (half & 15) << 1) /
							   2
						 : (int8_t)(half << 4) / 16 };
		break;
	case 9: /* addiu rx */
		effect = (struct effect){ EFFECT_SET, (uint8_t)rx, (uint8_t)rx, byte };
		break;
	case 18: /* lw rx, (sp) */
		effect.kind = EFFECT_LOAD;
		break;
	case 26: /* sw rx, (sp) */
		effect = (struct effect){ EFFECT_STORE, MIPS_SP, (uint8_t)rx, words };
		break;
	case 34: /* sw ra, (sp) */
		effect = (struct effect){ EFFECT_STORE, MIPS_SP, MIPS_RA, words };
		break;
	case 35: /* addiu sp */
		effect = (struct effect){ EFFECT_SET, MIPS_SP, MIPS_SP, prefix ? byte : byte * 8 };
		break;
	case 36:
		mips16_describe_frame(half, prefix, out);
		return FLOW_NEXT;
	case 37: /* move to any register, and from any */
		effect = (struct effect){ EFFECT_SET, (half & 24) | (half >> 5 & 7),
					  (uint8_t)mips16_register(half), 0 };
		break;
	case 39:
		effect = (struct effect){ EFFECT_SET, (uint8_t)ry, half & 31, 0 };
		break;
	case 28: /* addu, subu */
		effect.to = (uint8_t)mips16_register(half >> 2);
		break;
	case 13: /* li, lw rx, (pc) */
	case 22:
		break;
	case 29:
		return (half & 31) == 5 ? FLOW_STOP : FLOW_NEXT; /* break */
	case 7:							 /* only MIPS64 has these */
	case 15:
	case 23:
	case 31:
	case MIPS16_EXTEND:
		return FLOW_STOP;
	default:
		return FLOW_NEXT;
	}
	out->effects[out->effect_count++] = effect;
	return FLOW_NEXT;
}

static enum flow mips16_decode(struct cursor *code, uint32_t address, struct instruction *out)
{
	unsigned half = cursor_u16(code), prefix = 0;
	enum flow flow = FLOW_CALL;

	if (half >> 11 == 3) { /* jal, jalx */
		uint32_t index = (half & 31) << 21 | (half & 0x3e0) << 11 | cursor_u16(code);

		out->target = mips_in_region(address, index) | !(half & 0x400);
		out->size = 6;
	} else if ((half & 0xf81f) == 0xe800) { /* jr, jalr */
		flow = mips_jump_through(out, address, half & 32 ? MIPS_RA : 0, half & 64);
		out->size = half & 128 ? 2 : 4;
	} else {
		if (half >> 11 == MIPS16_EXTEND) {
			prefix = half;
			half = cursor_u16(code);
		}
		out->size = prefix ? 4 : 2;
		flow = mips16_describe(half, prefix, out);
		out->target = address + out->size + (uint32_t)out->target * 2;
		return flow;
	}
	if (out->size > 2)
		mips16_describe(cursor_u16(code), 0, out);
	return flow;
}

static void mips_decode(const struct machine *machine, const uint8_t *code, uint64_t address,
			struct instruction *out)
{
	struct cursor cursor = cursor_over(code, MAX_INSTRUCTION_SIZE, machine->big_endian);

	out->size = 2;
	out->flow = address & 1	  ? mips16_decode(&cursor, (uint32_t)address, out)
		    : address & 2 ? FLOW_STOP
				  : mips_decode_wide(&cursor, (uint32_t)address, out);
}

/* Here an interrupted pc does have the bit. */
static bool mips_is_second_set(const uint8_t *window, uint64_t address)
{
	(void)window;
	return address & 1;
}

/*
 * The vDSO has `li v0, sigreturn; syscall` and the same for rt_sigreturn. A context has the pc and
 * then the registers, each in eight bytes, of which `low` is the offset of the half that counts.
 */
#define MIPS_SAVED(number, low) (16 + 8 * (number) + (low))
#define MIPS_MACHINE(low) \
	.elf_machine = 8, .word_size = 4, .sp = MIPS_SP, .fp = MIPS_S8, .link = MIPS_RA, \
	.kept = { MIPS_S8, MIPS_RA, MIPS_S1 }, \
	.context = { MIPS_SAVED(MIPS_SP, low), \
		     MIPS_SAVED(-1, low), \
		     { MIPS_SAVED(MIPS_S8, low), MIPS_SAVED(MIPS_RA, low), \
		       MIPS_SAVED(MIPS_S1, low) } }, \
	.is_second_set = mips_is_second_set, .alignment = 2, \
	.call_sizes = 1 << 2 | 1 << 4 | 1 << 6 | 1 << 8, .decode = mips_decode

const struct machine machine_mips = {
	.name = "mips",
	.big_endian = true,
	.trampolines =
		(const struct trampoline[]){
			{ 8, { 0x24, 2, 0x10, 0x17, 0, 0, 0, 12 }, false, 24 },
			{ 8, { 0x24, 2, 0x10, 0x61, 0, 0, 0, 12 }, false, 176 },
			{ 0 },
		},
	MIPS_MACHINE(4),
};

const struct machine machine_mipsel = {
	.name = "mipsel",
	.trampolines =
		(const struct trampoline[]){
			{ 8, { 0x17, 0x10, 2, 0x24, 12, 0, 0, 0 }, false, 24 },
			{ 8, { 0x61, 0x10, 2, 0x24, 12, 0, 0, 0 }, false, 176 },
			{ 0 },
		},
	MIPS_MACHINE(0),
};

/* The pc takes the place of register 0. To ask for 26 or 27 would make the kernel warn. */
#define MIPS_PLATFORM(machine) \
	{ \
		0xf3ffffff, .narrow = { \
			&(machine), \
			30, \
			{ REGISTER_PC, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, \
			  15,	       16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 28, 29, 30, 31 } \
		} \
	}

const struct platform platform_mips = MIPS_PLATFORM(machine_mips);
const struct platform platform_mipsel = MIPS_PLATFORM(machine_mipsel);
