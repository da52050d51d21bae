#include "symfs.h"

#include "../base/sys.h"
#include "locate.h"
#include "symfs_kernel.h"

static void symfs_close_open(const struct symfs *symfs)
{
	if (symfs->open)
		sys_close(&symfs->open->source.fd);
}

/* Leaves the file open, with its symbols loaded. */
static bool symfs_load(struct symfs *symfs, struct symfs_file *file, struct error *error)
{
	enum step step = STEP_AGAIN;

	if (symfs->open && symfs->open == file->image)
		return true;
	symfs_close_open(symfs);
	symfs->open = file->image;
	if (file->image) {
		file->image->source.fd = open_regular_file(file->path);
		return true;
	}
	symfs->open = file->image = symfs_open(symfs, file->path, error);
	if (!file->image)
		return false;
	kernel_file_lay_out(&file->image->elf);
	while (step == STEP_AGAIN)
		step = image_load_symbols(file->image, SYMBOL_OF_CODE, error);
	return step == STEP_DONE;
}

static bool symfs_place(struct symfs_match *match, const char *identity, struct error *error)
{
	match->placed =
		match->placed || kernel_file_shift(match->file->image, identity, &match->shift);
	if (match->placed)
		return true;
	fail(error, "its address was hidden");
	return advise(error, "record with kernel.kptr_restrict=0, or boot with nokaslr");
}

const char *symfs_name(void *context, const struct prof_info *info, struct prof_frame *frame)
{
	struct symfs *symfs = context;
	const struct prof_module *module = frame->module;
	const char *identity = module->identity ? module->identity : "";
	struct symfs_match *match = symfs_match(symfs, module->path,
						module->build_id ? module->build_id : "", identity);
	bool in_kernel = module->kind == PROF_MODULE_KERNEL;
	uint64_t address = frame->address - (frame->flags & PROF_FRAME_RETURN ? 1 : 0), start;
	struct error error;

	(void)info;
	if (!symfs->name)
		symfs->name = mem_alloc(PROF_MAX_TEXT + 1);
	if (!symfs->name || !match)
		notes_add(&symfs->notes, "", OUT_OF_MEMORY ": a name from --symfs is missing");
	/* In a file that the recorder could read, an offset is one that no segment holds. */
	if (!symfs->name || !match || !match->file || frame->flags & PROF_FRAME_OFFSET)
		return NULL;
	if (!symfs_load(symfs, match->file, &error) ||
	    (in_kernel && !symfs_place(match, identity, &error))) {
		notes_add(&symfs->notes, error.remedy, "%s is not used for %s: %s",
			  match->file->path, module->path, error.cause);
		match->file = NULL;
		return NULL;
	}
	bool found = in_kernel ? kernel_file_symbol(symfs->open, address - match->shift, &start,
						    symfs->name, PROF_MAX_TEXT + 1)
			       : image_symbol(symfs->open, SYMBOL_OF_CODE, address, &start,
					      symfs->name, PROF_MAX_TEXT + 1);

	if (symfs->cache && symfs->cache->failed) {
		symfs->cache->failed = false;
		notes_add(&symfs->notes, "", "a read of %s failed, so names may be missing",
			  match->file->path);
	}
	if (!found || !symfs->name[0])
		return NULL;
	frame->start = start + match->shift;
	return symfs->name;
}

void symfs_free(struct symfs *symfs)
{
	vec_each(root, &symfs->roots)
		if (symfs->name && !root->used)
			notes_add(&symfs->notes, SYMFS_REMEDY, "--symfs %s gave no names",
				  root->path);
	symfs_close_open(symfs);
	vec_each(file, &symfs->files) {
		image_release(file->image);
		mem_free(file->path);
	}
	mem_free(symfs->roots.at);
	mem_free(symfs->files.at);
	mem_free(symfs->matches.at);
	mem_free(symfs->cache);
	mem_free(symfs->name);
	texts_free(&symfs->asked);
}
