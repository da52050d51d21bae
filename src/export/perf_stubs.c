#include "perf_stubs.h"

#include "../base/sys.h"
#include "labels.h"

#include <elf.h>
#include <sys/stat.h>

#define STUB_MOST_OFFSET ((UINT32_C(1) << STUB_FUNCTION_SHIFT) - 1)
#define STUB_MOST_MODULES ((UINT32_C(1) << (63 - STUB_MODULE_SHIFT)) - 2)
#define STUB_MOST_FUNCTIONS (UINT32_C(1) << (STUB_MODULE_SHIFT - STUB_FUNCTION_SHIFT))
#define STUB_MOST_NAME 240 /* of a path's end: it must pass for one name in a folder */
/* Past any real kernel's size, so that the host's own kallsyms can't name these addresses. */
#define STUB_FIRST_FUNCTION 256

struct stub_module {
	struct stub_module_key {
		uint32_t path, in_kernel;
	} key;
	uint32_t last_function;
};

struct stub_function {
	struct stub_function_key {
		uint32_t module, name, symbol; /* overloads differ only in the symbol */
	} key;
	uint32_t last_offset;
	uint32_t previous; /* in its module */
};

void stubs_init(struct stubs *stubs)
{
	stubs->modules = TABLE_OF(struct stub_module, key);
	stubs->functions = TABLE_OF(struct stub_function, key);
}

static uint64_t stub_function_start(uint32_t id)
{
	return (uint64_t)(id + STUB_FIRST_FUNCTION) << STUB_FUNCTION_SHIFT;
}

uint64_t stubs_address(struct stubs *stubs, const struct prof_frame *frame)
{
	const char *path = frame->module->path;
	bool in_kernel = frame->module->kind == PROF_MODULE_KERNEL, added;
	struct stub_module_key module_key = { label_intern(&stubs->texts, path, ""), in_kernel };
	struct stub_module *module = table_put(&stubs->modules, &module_key, NULL);
	struct stub_function_key key = {
		module && (!in_kernel || starts_with(path, "[kernel:"))
			? table_id(&stubs->modules, module)
			: 0,
		label_intern(&stubs->texts, frame->func,
			     frame->flags & PROF_FRAME_GUESSED ? LABEL_GUESSED : ""),
		texts_intern(&stubs->texts, frame->symbol),
	};
	struct stub_function *function = table_put(&stubs->functions, &key, &added);

	if (!module_key.path || !module || !key.name || !key.symbol || !function)
		stubs->failure = -ENOMEM;
	else if (stubs->modules.count > STUB_MOST_MODULES ||
		 stubs->functions.count >= STUB_MOST_FUNCTIONS - STUB_FIRST_FUNCTION)
		stubs->failure = -EOVERFLOW;
	if (stubs->failure)
		return 0;

	uint32_t id = table_id(&stubs->functions, function);
	uint32_t offset = (uint32_t)LESSER(frame->address - frame->start, STUB_MOST_OFFSET - 1);

	if (added && key.module) {
		function->previous = module->last_function;
		module->last_function = id;
	}
	function->last_offset = GREATER(function->last_offset, offset);
	return (in_kernel ? STUB_KERNEL_START : 0) | (uint64_t)key.module << STUB_MODULE_SHIFT |
	       stub_function_start(id) | offset;
}

static void stub_module_path(const struct stubs *stubs, uint32_t id, char path[STUB_PATH_ROOM])
{
	const struct stub_module *module = table_entry(&stubs->modules, id);
	const char *name = texts_get(&stubs->texts, module->key.path);

	name += module->key.in_kernel ? strlen("[kernel:") : *name == '/';

	size_t size = strlen(name);

	for (; size > STUB_MOST_NAME || (*name & 0xc0) == 0x80; size--)
		name++;
	/* perf shows NAME.ko as [NAME]. */
	size -= module->key.in_kernel && size;
	snprintf(path, STUB_PATH_ROOM, "/" STUB_FOLDER "/%" PRIu32 "/%.*s%s", id, (int)size, name,
		 module->key.in_kernel ? ".ko" : "");
	/* No part of the path may be empty, `.` or `..`. */
	for (char *at = path; (at = strchr(at, '/'));) {
		size_t dots = strspn(++at, ".");

		if (!*at)
			at[1] = '\0';
		if (at[dots] == '/' || !at[dots])
			*at = '_';
	}
}

void stubs_path(const struct stubs *stubs, uint64_t address, char path[STUB_PATH_ROOM])
{
	uint32_t id = (uint32_t)((address & ~STUB_KERNEL_START) >> STUB_MODULE_SHIFT);

	if (id)
		stub_module_path(stubs, id, path);
	else
		copy_text(path, STUB_PATH_ROOM, "[kernel.kallsyms]_text");
}

void stubs_flush(struct stubs *stubs, int fd, struct bytes *bytes)
{
	if (!stubs->failure)
		stubs->failure = bytes->failed ? -ENOMEM : fd < 0 ? fd : sys_write(fd, bytes->at, bytes->count);
	bytes->count = 0;
}

/* The head of a stub, in our own byte order. Its symbols follow, and then their names. */
struct stub_head {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	Elf64_Shdr none, text, symtab, strtab;
	Elf64_Sym no_symbol;
};

static void stub_fill_head(struct stub_head *head, size_t size, size_t names_size)
{
	memcpy(head->file.e_ident, ELFMAG "\2\1\1", EI_OSABI);
	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		head->file.e_ident[EI_DATA] = ELFDATA2MSB;
	head->file.e_type = ET_DYN;
	head->file.e_version = EV_CURRENT;
	head->file.e_phoff = head->file.e_ehsize = sizeof(head->file);
	head->file.e_shoff = offsetof(struct stub_head, none);
	head->file.e_phentsize = sizeof(head->segment);
	head->file.e_phnum = 1;
	head->file.e_shentsize = sizeof(head->none);
	head->file.e_shnum = 4;
	head->file.e_shstrndx = 3;
	head->segment.p_type = PT_LOAD;
	head->segment.p_flags = PF_R | PF_X;
	head->segment.p_memsz = head->text.sh_size = STUB_MODULE_SIZE;
	head->text.sh_name = 1;
	head->text.sh_type = SHT_NOBITS;
	head->text.sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	head->symtab.sh_name = 7;
	head->symtab.sh_type = SHT_SYMTAB;
	head->symtab.sh_offset = offsetof(struct stub_head, no_symbol);
	head->symtab.sh_size = size - offsetof(struct stub_head, no_symbol);
	head->symtab.sh_link = 3;
	head->symtab.sh_info = 1;
	head->symtab.sh_entsize = sizeof(head->no_symbol);
	head->strtab.sh_name = 15;
	head->strtab.sh_type = SHT_STRTAB;
	head->strtab.sh_offset = size;
	head->strtab.sh_size = names_size;
}

static void stub_write(struct stubs *stubs, int folder, uint32_t module_id, uint32_t last_function)
{
	static const char section_names[] = "\0.text\0.symtab\0.strtab";
	struct bytes file = { 0 }, names = { 0 };
	char path[STUB_PATH_ROOM];

	file.failed = !vec_extend(&file, sizeof(struct stub_head));
	bytes_add(&names, section_names, sizeof(section_names));
	for (uint32_t id = last_function; id;) {
		const struct stub_function *function = table_entry(&stubs->functions, id);
		const char *name = texts_get(&stubs->texts, function->key.name);
		Elf64_Sym symbol = { .st_name = (uint32_t)names.count,
				     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				     .st_shndx = 1,
				     .st_value = stub_function_start(id),
				     .st_size = function->last_offset + 1 };

		bytes_add(&file, &symbol, sizeof(symbol));
		bytes_add(&names, name, strlen(name) + 1);
		id = function->previous;
	}
	if (!file.failed)
		stub_fill_head((void *)file.at, file.count, names.count);

	stub_module_path(stubs, module_id, path);
	/* A failure here shows when the file is made. */
	for (char *at = path + 1; (at = strchr(at, '/')); *at++ = '/') {
		*at = '\0';
		mkdirat(folder, path + 1, 0700);
	}

	int fd = sys_open_at(folder, path + 1, O_WRONLY | O_CREAT | O_EXCL);

	stubs_flush(stubs, fd, &file);
	stubs_flush(stubs, fd, &names);
	sys_close(&fd);
	mem_free(file.at);
	mem_free(names.at);
}

void stubs_write(struct stubs *stubs, int folder, int kallsyms)
{
	struct bytes list = { 0 };

	bytes_printf(&list, "%" PRIx64 " T _text\n", STUB_KERNEL_START);
	for (uint32_t id = 1; id <= stubs->functions.count && !stubs->failure; id++) {
		const struct stub_function *function = table_entry(&stubs->functions, id);
		uint64_t start = STUB_KERNEL_START | stub_function_start(id);

		/* A symbol lasts until the next, and perf's browser allocates by its size. */
		if (!function->key.module)
			bytes_printf(&list, "%" PRIx64 " T %s\n%" PRIx64 " t _gap\n", start,
				     texts_get(&stubs->texts, function->key.name),
				     start + function->last_offset + 1);
	}
	stubs_flush(stubs, kallsyms, &list);
	mem_free(list.at);
	for (uint32_t id = 1; id <= stubs->modules.count && !stubs->failure; id++) {
		const struct stub_module *module = table_entry(&stubs->modules, id);

		if (module->last_function)
			stub_write(stubs, folder, id, module->last_function);
	}
}

void stubs_free(struct stubs *stubs)
{
	texts_free(&stubs->texts);
	table_free(&stubs->modules);
	table_free(&stubs->functions);
}
