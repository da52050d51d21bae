/*
 * How to get from one frame to its caller, at one address. Unwind tables of every kind and the
 * analysis of code are all reduced to this, and it is all that a walk needs.
 */
#ifndef PROF_RULE_H
#define PROF_RULE_H

#include "../base/base.h"

/* Registers 0 to 31 have their DWARF numbers. */
enum {
	REGISTER_PC = 32,
	REGISTER_COUNT,
	REGISTER_CFA = REGISTER_COUNT, /* the caller's stack pointer; only as a place's base */
	REGISTER_ZERO,
	NO_REGISTER,
};

/* How many of the caller's registers a walk recovers, besides the stack pointer and the pc. */
#define KEPT_REGISTERS 3

enum place_kind {
	PLACE_SAME,  /* the register still has the caller's value */
	PLACE_LOST,  /* it can't be recovered */
	PLACE_VALUE, /* base + offset */
	PLACE_SAVED, /* the word at base + offset */
};

#define PLACE_REACH (1 << 23)

struct place {
	unsigned kind : 2, base : 6;
	signed offset : 24;
};

/* PLACE_LOST if the offset is out of reach. */
static inline struct place place_at(enum place_kind kind, unsigned base, int64_t offset)
{
	if (offset < -PLACE_REACH || offset >= PLACE_REACH || base >= NO_REGISTER)
		return (struct place){ .kind = PLACE_LOST };
	return (struct place){ kind & 3U, base & 63U, (int)offset };
}

enum rule_kind {
	RULE_NONE,    /* nothing is known of the address */
	RULE_STEP,    /* the places lead to the caller */
	RULE_ENTRY,   /* a thread starts here, and there is no caller */
	RULE_CORRUPT, /* the table that should tell is malformed */
	RULE_LATER,   /* the table is still being indexed: ask again */
};

enum rule_flag {
	RULE_SIGNAL = 1,	/* the "caller" was interrupted: its pc is no return address */
	RULE_GUESSED = 2,	/* from the analysis of code */
	RULE_FRAMED = 4,	/* the frame pointer is set up here, whatever `cfa` is based on */
	RULE_ONLY_AT_CALLS = 8, /* it may be wrong in a prologue or an epilogue */
	RULE_REVIEWED = 16,	/* it once led astray, and the code showed no better one */
	RULE_LOOSE = 32,	/* `cfa` is only a lower bound of the caller's stack pointer */
	RULE_IN_LARGE_FUNCTION = 64, /* and before its last byte, so no signal trampoline is near */
};

/* A zeroed rule is RULE_NONE. */
struct rule {
	uint8_t kind, flags;
	union {
		int16_t cfa_addend; /* after the load, where `cfa` is PLACE_SAVED */
		uint16_t uses;	    /* of a RULE_NONE that is cached */
	};
	struct place cfa;		   /* never PLACE_SAME, nor based on itself */
	struct place pc;		   /* the return address; never PLACE_SAME */
	struct place kept[KEPT_REGISTERS]; /* in the order of the machine's `kept` */
};

#endif
