/*
 * What a profiler needs of an ELF file: segments, sections, the build id and symbols. Class and
 * byte order are chosen at run time. The file is untrusted: no count in it sizes an allocation or
 * a loop before it is checked against the file's size and a fixed limit.
 */
#ifndef PROF_ELF_MIN_H
#define PROF_ELF_MIN_H

#include "../base/cursor.h"
#include "../base/error.h"
#include "../base/source.h"
#include "../base/vec.h"

#define ELF_MAX_BUILD_ID 32

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size;
};

struct elf_section {
	uint32_t name, type, link, info;
	uint64_t flags, address, offset, size, alignment, entry_size;
};

struct elf {
	const struct source *source; /* must outlive this */
	bool wide, big_endian;
	uint16_t type, machine;
	uint32_t flags;
	uint64_t entry;
	VEC(struct elf_segment) segments;
	uint64_t sections_offset;
	uint32_t section_count; /* 0 where the section headers are missing or unusable */
	uint32_t section_size, section_names;
	char build_id[2 * ELF_MAX_BUILD_ID + 1]; /* in hex, or empty */
};

/* The error's cause is a phrase without the file's name, such as "it is not an ELF file". */
bool elf_open(struct elf *elf, const struct source *source, struct error *error);
void elf_close(struct elf *elf);
/* Takes the build id from the notes at `offset`, unless it has one. */
void elf_read_build_id(struct elf *elf, uint64_t offset, uint64_t size);

/* A cursor over bytes of the file, which has failed if they can't be read. */
struct cursor elf_read(const struct elf *elf, uint64_t offset, void *buffer, size_t size);
/* A number of 2, 4 or 8 bytes; 0 if it can't be read. */
uint64_t elf_read_number(const struct elf *elf, uint64_t offset, size_t size);

/* Between file offsets and addresses, through the loaded segment that holds them. */
bool elf_address_of(const struct elf *elf, uint64_t offset, uint64_t *address);
bool elf_offset_of(const struct elf *elf, uint64_t address, uint64_t *offset);
/* The first segment of a type, or NULL. */
const struct elf_segment *elf_find_segment(const struct elf *elf, uint32_t type);
bool elf_read_section(const struct elf *elf, uint32_t index, struct elf_section *section);
bool elf_section_name(const struct elf *elf, const struct elf_section *section, char name[64]);
bool elf_find_section(const struct elf *elf, const char *name, struct elf_section *section);

/*
 * A relocatable file has no addresses and no segments. Its symbols are found at their offset from
 * this, in the segments that the caller has added.
 */
#define ELF_SECTION_ADDRESS(index) ((uint64_t)(index) << 32)

enum symbol_kind {
	SYMBOL_OF_CODE,
	SYMBOL_OF_DATA,
	SYMBOL_KINDS
};

enum elf_match {
	ELF_NO_MATCH,
	ELF_UNSIZED, /* the last symbol before the address, which does not tell where it ends */
	ELF_SIZED,
};

/* The functions or the variables of a file by address. Their names stay in the file. */
struct elf_symbols;

/* NULL without memory. */
struct elf_symbols *elf_symbols_create(enum symbol_kind kind);
/* Does a slice of the loading, about a millisecond's worth. After a failure nothing is found. */
enum step elf_symbols_load(struct elf_symbols *symbols, const struct elf *elf, struct error *error);
/*
 * The innermost symbol that holds `address`: its start, and its most public name without a
 * version, cut to fit. Functions may nest, so two of them can have one start.
 */
enum elf_match elf_symbols_find(const struct elf_symbols *symbols, const struct elf *elf,
				uint64_t address, uint64_t *start, char *name, size_t room);
/* Reads nothing. Addresses with the same key lie in the same sized symbol; 0 if in none. */
uint32_t elf_symbols_key(const struct elf_symbols *symbols, uint64_t address);
/* The address of the first symbol with this name, or 0. It reads every name before that one. */
uint64_t elf_symbols_address(const struct elf_symbols *symbols, const struct elf *elf,
			     const char *name);
void elf_symbols_destroy(struct elf_symbols *symbols);

#endif
