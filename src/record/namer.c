#include "namer.h"

#include "../base/sys.h"

#define NAMING_SLICE MILLISECOND
/* Many frames at once find more of their tables in the caches. */
#define NAMING_GAP (450 * MILLISECOND)

struct named_function {
	struct function_key {
		uint32_t module, image, function;
	} key;
	uint32_t symbol;
};

void namer_init(struct namer *namer, struct writer *writer, struct kernel *kernel)
{
	*namer = (struct namer){ .writer = writer, .kernel = kernel };
	namer->functions = TABLE_OF(struct named_function, key);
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
	namer_new_epoch(namer);
}

void namer_new_epoch(struct namer *namer)
{
	vec_free(&namer->symbols);
	vec_free(&namer->roles);
	table_free(&namer->functions);
}

static const struct frame_key *key_of_frame(const struct namer *namer, uint32_t frame)
{
	return table_entry(&namer->writer->frames, frame);
}

static void give_symbol(struct namer *namer, uint32_t frame, uint32_t symbol)
{
	writer_name_frame(namer->writer, frame, symbol);
	if (vec_extend(&namer->symbols, frame + 1))
		namer->symbols.at[frame] = symbol;
}

uint32_t namer_symbol(const struct namer *namer, uint32_t frame)
{
	return frame < namer->symbols.count ? namer->symbols.at[frame] : 0;
}

void namer_name(struct namer *namer, uint32_t frame, const char *name, uint64_t start)
{
	const struct frame_key *key = key_of_frame(namer, frame);

	if (name || start != key->address)
		give_symbol(namer, frame, writer_symbol(namer->writer, key->module, name, start));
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
	return key_of_frame(namer, unnamed->frame)->flags & PROF_FRAME_DATA ? SYMBOL_OF_DATA
									    : SYMBOL_OF_CODE;
}

static void look_up_name(struct namer *namer, const struct unnamed *unnamed, struct image *image,
			 uint64_t address)
{
	unsigned flags = key_of_frame(namer, unnamed->frame)->flags;
	char name[PROF_MAX_TEXT + 1];
	uint64_t start;
	bool found = false;

	if (unnamed->module->kind == PROF_MODULE_KERNEL)
		found = kernel_symbol(namer->kernel, unnamed->module, address, &start, name);
	else if (unnamed->jit)
		found = jit_symbol(unnamed->jit, address, &start, name);
	else if (image && !(flags & PROF_FRAME_OFFSET))
		found = image_symbol(image, kind_wanted(namer, unnamed), address, &start, name,
				     sizeof(name));
	if ((flags & PROF_FRAME_DATA) && !(found && name[0]))
		writer_row(namer->writer, FRAMES, unnamed->frame)[FRAME_ADDRESS] = 0;
	else if (found)
		namer_name(namer, unnamed->frame, name[0] ? name : NULL, start);
}

/* A name costs reads of the file, and most new frames lie in a function that has had one. */
static void name_frame(struct namer *namer, const struct unnamed *unnamed, struct image *image)
{
	const struct frame_key *frame = key_of_frame(namer, unnamed->frame);
	uint64_t address = frame->address - (frame->flags & PROF_FRAME_RETURN ? 1 : 0);
	struct function_key key = { 0 };

	if (image && !(frame->flags & (PROF_FRAME_OFFSET | PROF_FRAME_DATA)))
		key = (struct function_key){ frame->module, (uint32_t)image->source.serial,
					     image_function_key(image, address) };
	struct named_function *known =
		key.function ? table_put(&namer->functions, &key, NULL) : NULL;

	if (known && known->symbol)
		give_symbol(namer, unnamed->frame, known->symbol);
	else
		look_up_name(namer, unnamed, image, address);
	if (known)
		known->symbol = namer_symbol(namer, unnamed->frame);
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
		/* A file stays as it is while it is in use; see intake_task(). */
		if (unnamed.module->kind != PROF_MODULE_FILE &&
		    unnamed.module != namer->kernel->proper)
			namer->due_at = 0;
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
	if (!image && module->image && module->open_error == ESTALE && !module->noted_stale) {
		module->noted_stale = true;
		module_complain(modules, module,
				"it was overwritten before all its names were read");
	}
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
	namer->due_at = namer->waiting.count ? 0 : deadline + NAMING_GAP;
	return namer->waiting.count;
}

enum kernel_role namer_role(struct namer *namer, uint32_t frame)
{
	uint32_t symbol = namer_symbol(namer, frame);

	if (!symbol || !vec_extend(&namer->roles, symbol + 1))
		return ROLE_NONE;
	struct known_role *known = &namer->roles.at[symbol];

	if (!known->is_known) {
		const char *name = writer_symbol_name(namer->writer, symbol);
		const char *path = writer_path(namer->writer, key_of_frame(namer, frame)->module);

		known->role =
			name && starts_with(path, "[kernel") ? kernel_role_of(name) : ROLE_NONE;
		known->is_known = true;
	}
	return known->role;
}
