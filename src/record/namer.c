#include "namer.h"

#include "../base/sys.h"

#include <stdio.h>

#define NAMING_SLICE MILLISECOND
/* One that first turns up after so many is hardly among the hottest. */
#define MOST_FUNCTIONS 32768
#define FEW_FUNCTIONS 2048

void namer_init(struct namer *namer, struct writer *writer, struct kernel *kernel)
{
	*namer = (struct namer){ .writer = writer, .kernel = kernel };
}

static void release_unnamed(const struct unnamed *unnamed)
{
	module_release(unnamed->module);
	jit_release(unnamed->jit);
}

void namer_free(struct namer *namer)
{
	vec_each(unnamed, &namer->waiting)
		release_unnamed(unnamed);
	vec_free(&namer->waiting);
	vec_free(&namer->frames);
	texts_free(&namer->functions);
	vec_free(&namer->weights);
}

/*
 * Lossy counting: all pay the same toll, so only steadily warm ones stay. Over a whole recording,
 * no function loses more than a FEW_FUNCTIONS-th of all weight.
 */
static void forget_cold_functions(struct namer *namer)
{
	struct texts warm = { 0 };
	uint64_t *weights = namer->weights.at, toll = namer->weight_since_thinning / FEW_FUNCTIONS;

	for (uint32_t id = 1; id < namer->weights.count; id++) {
		uint64_t weight = weights[id];
		uint32_t kept =
			weight > toll ? texts_intern(&warm, texts_get(&namer->functions, id)) : 0;

		weights[id] = 0;
		if (kept)
			weights[kept] = weight - toll;
	}
	texts_free(&namer->functions);
	namer->functions = warm;
	namer->weight_since_thinning = 0;
}

void namer_new_epoch(struct namer *namer)
{
	vec_free(&namer->frames);
	if (namer->functions.index.count > FEW_FUNCTIONS)
		forget_cold_functions(namer);
}

static uint32_t function_id(struct namer *namer, const char *path, const char *name, uint64_t start)
{
	char text[PROF_MAX_TEXT + 1];

	if (namer->uncounted || namer->functions.index.count == MOST_FUNCTIONS ||
	    namer->functions.store.count > mem_limit() / 32)
		return 0;
	path = base_name(path);
	if (name)
		snprintf(text, sizeof(text), "%s/%s", path, name);
	else
		snprintf(text, sizeof(text), "%s/%s+0x%" PRIx64, path, path, start);
	return texts_intern(&namer->functions, text);
}

void namer_name(struct namer *namer, uint32_t frame, const char *path, const char *name,
		uint64_t start)
{
	const struct frame_key *key = table_entry(&namer->writer->frames, frame);

	if (name || start != key->address)
		writer_name_frame(namer->writer, frame, name, start);
	if (!vec_extend(&namer->frames, frame + 1))
		return;
	if (!(key->flags & PROF_FRAME_RETURN))
		namer->frames.at[frame].function = function_id(namer, path, name, start) & 0xffffff;
	if (name && starts_with(path, "[kernel"))
		namer->frames.at[frame].role = kernel_role_of(name);
	namer->frames.at[frame].is_nameless_jit = !name && !strcmp(path, "[jit]");
}

/* Does a slice of loading, and tells whether the symbols are as ready as they will ever be. */
static bool symbols_ready(struct modules *modules, struct module *module, struct image *image,
			  enum symbol_kind kind)
{
	struct error error;
	enum step step = image ? image_load_symbols(image, kind, &error) : STEP_DONE;

	if (step == STEP_FAILED)
		module_complain(modules, module, error.cause);
	return step != STEP_AGAIN;
}

static enum symbol_kind kind_wanted(const struct namer *namer, const struct unnamed *unnamed)
{
	const struct frame_key *key = table_entry(&namer->writer->frames, unnamed->frame);

	return key->flags & PROF_FRAME_DATA ? SYMBOL_OF_DATA : SYMBOL_OF_CODE;
}

static void name_frame(struct namer *namer, const struct unnamed *unnamed, struct image *image)
{
	const struct frame_key *key = table_entry(&namer->writer->frames, unnamed->frame);
	uint64_t address = key->address - (key->flags & PROF_FRAME_RETURN ? 1 : 0), start;
	char name[PROF_MAX_TEXT + 1];
	bool found = false;

	if (unnamed->module->kind == PROF_MODULE_KERNEL)
		found = kernel_symbol(namer->kernel, unnamed->module, address, &start, name);
	else if (unnamed->jit)
		found = jit_symbol(unnamed->jit, address, &start, name);
	else if (image && !(key->flags & PROF_FRAME_OFFSET))
		found = image_symbol(image, kind_wanted(namer, unnamed), address, &start, name,
				     sizeof(name));
	if (!(key->flags & PROF_FRAME_DATA))
		namer_name(namer, unnamed->frame, unnamed->module->path,
			   found && name[0] ? name : NULL, found ? start : key->address);
	else if (found && name[0])
		writer_name_frame(namer->writer, unnamed->frame, name, start);
	else
		writer_row(namer->writer, FRAMES, unnamed->frame)[FRAME_ADDRESS] = 0;
}

void namer_add(struct namer *namer, struct unnamed unnamed)
{
	/* Later the map may tell of other code at this address. */
	if (unnamed.jit && !unnamed.jit->behind) {
		name_frame(namer, &unnamed, NULL);
	} else if (vec_add(&namer->waiting, unnamed)) {
		module_hold(unnamed.module);
		if (unnamed.jit)
			unnamed.jit->references++;
	} else {
		namer->writer->out_of_memory = true;
	}
}

/* Names the waiting frames that are like `first`, or does a slice of loading their symbols. */
static void name_module(struct namer *namer, const struct unnamed *first, uint64_t deadline)
{
	struct modules *modules = namer->kernel->modules;
	struct module *module = first->module;
	struct image *image = module_read(modules, module);
	enum symbol_kind kind = kind_wanted(namer, first);
	size_t kept = 0, named = 0;

	if (first->jit && jit_read(first->jit))
		return;
	if (module->kind == PROF_MODULE_KERNEL ? !kernel_symbols_ready(namer->kernel)
					       : !symbols_ready(modules, module, image, kind))
		return;
	vec_each(unnamed, &namer->waiting) {
		if (unnamed->module != module || !deadline || kind_wanted(namer, unnamed) != kind) {
			namer->waiting.at[kept++] = *unnamed;
			continue;
		}
		name_frame(namer, unnamed, image);
		release_unnamed(unnamed);
		if (++named % 64 == 0 && sys_now() > deadline)
			deadline = 0;
	}
	namer->waiting.count = kept;
}

/* Files come first: they can go away, and kallsyms takes long to read. */
static const struct unnamed *most_urgent(const struct namer *namer)
{
	vec_each(unnamed, &namer->waiting)
		if (unnamed->module->kind != PROF_MODULE_KERNEL)
			return unnamed;
	return namer->waiting.at;
}

bool namer_step(struct namer *namer)
{
	uint64_t deadline = sys_now() + NAMING_SLICE;

	while (namer->waiting.count && sys_now() < deadline)
		name_module(namer, most_urgent(namer), deadline);
	return namer->waiting.count;
}

enum kernel_role namer_role(const struct namer *namer, uint32_t frame)
{
	return frame < namer->frames.count ? (enum kernel_role)namer->frames.at[frame].role
					   : ROLE_NONE;
}

void namer_count(struct namer *namer, uint32_t leaf, uint64_t weight)
{
	uint32_t function = leaf < namer->frames.count ? namer->frames.at[leaf].function : 0;

	if (leaf < namer->frames.count && namer->frames.at[leaf].is_nameless_jit)
		namer->nameless_jit_weight += weight;
	namer->weight_since_thinning += weight;
	if (function && vec_extend(&namer->weights, function + 1))
		namer->weights.at[function] += weight;
}

bool namer_take_hottest(struct namer *namer, struct hot_function *function)
{
	uint32_t best = 0;

	for (uint32_t id = 1; id < namer->weights.count; id++)
		if (namer->weights.at[id] > namer->weights.at[best])
			best = id;
	if (!best)
		return false;
	const char *text = texts_get(&namer->functions, best);
	size_t module_size = strcspn(text, "/");

	copy_text(function->module, LESSER(sizeof(function->module), module_size + 1), text);
	function->name = text + module_size + (text[module_size] != '\0');
	function->weight = namer->weights.at[best];
	namer->weights.at[best] = 0;
	return true;
}
