/* Names the new frames of the open block. */
#ifndef PROF_NAMER_H
#define PROF_NAMER_H

#include "../modules/jit.h"
#include "../modules/kernel.h"
#include "../write/writer.h"

struct unnamed {
	uint32_t frame;
	struct module *module;
	struct jit *jit; /* or NULL */
};

struct known_role {
	uint8_t role; /* enum kernel_role */
	bool is_known;
};

struct namer {
	struct writer *writer;
	struct kernel *kernel;
	VEC(struct unnamed) waiting;
	uint64_t due_at; /* until then they may go on waiting */

	/* Of this epoch. */
	VEC(uint32_t) symbols;	      /* by frame */
	VEC(struct known_role) roles; /* by symbol */
	struct table functions;	      /* of files, that have a symbol's row */
};

void namer_init(struct namer *namer, struct writer *writer, struct kernel *kernel);
void namer_free(struct namer *namer);
void namer_new_epoch(struct namer *namer);

void namer_add(struct namer *namer, struct unnamed unnamed);
/* Does a slice of the naming, and returns whether frames are still waiting. */
bool namer_step(struct namer *namer);
/* `name` may be NULL. */
void namer_name(struct namer *namer, uint32_t frame, const char *name, uint64_t start);
/* 0 for a frame that has none. */
uint32_t namer_symbol(const struct namer *namer, uint32_t frame);
enum kernel_role namer_role(struct namer *namer, uint32_t frame);

#endif
