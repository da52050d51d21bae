/* Names the new frames of the open block, and keeps count of the hottest functions. */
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

struct frame_facts {
	uint32_t function : 24; /* in `functions`; 0 for a caller */
	uint32_t role : 7;
	uint32_t is_nameless_jit : 1;
};

struct namer {
	struct writer *writer;
	struct kernel *kernel;
	VEC(struct unnamed) waiting;
	VEC(struct frame_facts) frames;
	struct texts functions; /* "MODULE/NAME", where the module is the last part of a path */
	VEC(uint64_t) weights;	/* by those ids */
	uint64_t weight_since_thinning;
	uint64_t nameless_jit_weight;
	bool uncounted; /* nobody will ask for the hottest */
};

void namer_init(struct namer *namer, struct writer *writer, struct kernel *kernel);
void namer_free(struct namer *namer);
void namer_new_epoch(struct namer *namer);

void namer_add(struct namer *namer, struct unnamed unnamed);
/* Does a slice of the naming, and returns whether frames are still waiting. */
bool namer_step(struct namer *namer);
/* `name` may be NULL. */
void namer_name(struct namer *namer, uint32_t frame, const char *path, const char *name,
		uint64_t start);
enum kernel_role namer_role(const struct namer *namer, uint32_t frame);

void namer_count(struct namer *namer, uint32_t leaf, uint64_t weight);

struct hot_function {
	char module[256];
	const char *name;
	uint64_t weight;
};

/* Gives the function with the most weight, and takes it out of the count. */
bool namer_take_hottest(struct namer *namer, struct hot_function *function);

#endif
