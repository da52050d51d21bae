/*
 * The entries of a table of call frame information; for the cfi*.c files only. An FDE describes one
 * range of code, and points to a CIE, which holds what many FDEs share. Each ends in a program.
 */
#ifndef PROF_CFI_ENTRY_H
#define PROF_CFI_ENTRY_H

#include "../arch/machine.h"
#include "../base/cursor.h"
#include "../base/source.h"

/* A pointer's encoding is a format plus what it is relative to. */
enum pointer_encoding {
	POINTER_WORD = 0x00,
	POINTER_VARINT = 0x01,
	POINTER_2_BYTES = 0x02,
	POINTER_4_BYTES = 0x03,
	POINTER_8_BYTES = 0x04,
	POINTER_SIGNED = 0x08,
	POINTER_FORMAT = 0x0f,
	POINTER_FROM_HERE = 0x10,
	POINTER_FROM_DATA = 0x30,
	POINTER_ALIGNED = 0x50,
	POINTER_BASE = 0x70,
	POINTER_INDIRECT = 0x80,
	POINTER_OMITTED = 0xff,
};

/* From `start` up to `end`. */
struct cfi_span {
	uint64_t start, end;
};

struct cie {
	uint64_t offset;
	struct cfi_span program;
	uint64_t code_factor, data_factor, return_column;
	uint8_t encoding; /* of addresses of code */
	bool valid, augmented, signal;
};

/* All offsets are those of `source`. */
struct cfi_table {
	const struct source *source;
	struct cfi_span bytes;
	uint64_t bias; /* an address, less its offset */
	bool debug, wide, big_endian;
	struct cie cie; /* that of the FDE read last */
};

struct fde {
	struct cfi_span code; /* empty if the linker discarded it */
	struct cfi_span program;
};

enum cfi_entry {
	CFI_FDE,
	CFI_CIE,
	CFI_TERMINATOR,
	CFI_BAD_ENTRY,
	CFI_BAD_LENGTH, /* so the next entry can't be found */
};

/* A cursor over a piece of a table. */
struct cfi_window {
	struct cursor in;
	uint64_t end; /* the offset at which the cursor ends */
	uint8_t bytes[256];
};

static inline uint64_t cfi_window_offset(const struct cfi_window *window)
{
	return window->end - window->in.left;
}

/* Shows as much from `start` up to `end` as fits. */
void cfi_window_move(struct cfi_window *window, const struct cfi_table *table, uint64_t start,
		     uint64_t end);
/* A number in one of the pointer formats. */
uint64_t cfi_take_number(struct cursor *in, unsigned format, bool wide);
/* Fails the cursor if the address depends on what only the running program knows. */
uint64_t cfi_take_address(struct cfi_window *window, const struct cfi_table *table,
			  unsigned encoding);
/* Whatever its kind, the next entry is at `fde->program.end`. */
enum cfi_entry cfi_read_entry(struct cfi_table *table, uint64_t offset, struct fde *fde);

/* Runs the programs of the FDE that was read last, up to `address`. */
struct rule cfi_evaluate(const struct cfi_table *table, const struct fde *fde,
			 const struct machine *machine, uint64_t address);

#endif
