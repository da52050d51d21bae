/*
 * header     magic, 0, 0, quantum, word size; then words: the counts of functions and of files, the
 *            address of the text, and offsets from the header to five tables
 * functions  for each a start, from the text, and the offset of its record; then the last one's end
 * record     start, name, size of arguments, defer, offset of the frame's sizes, .., flags
 * values     runs, each two varints: the change of the value (zigzag, from -1), and the length
 */
#include "golang.h"

#include <elf.h>

#define GO_1_18 0xfffffff0
#define GO_1_20 0xfffffff1 /* a record has one more member before its flags */
#define GO_SLICE (128 * KIB)
#define GO_LONGEST_SEARCH (1024 * MIB)
#define GO_MOST_RUNS 4096
#define GO_MODULE_TEXT 22 /* the word of .go.module that has the address of the text */

enum {
	GO_NAME_AT = 4,
	GO_FRAME_SIZES_AT = 16,
	GO_FLAGS_AT = 37,
};

enum {
	GO_TOP_FRAME = 1,
	GO_WRITES_SP = 2,
};

static uint32_t go_u32(const struct elf *elf, uint64_t offset)
{
	return (uint32_t)elf_read_number(elf, offset, 4);
}

static uint32_t go_start(const struct go_table *table, const struct elf *elf, uint64_t index)
{
	return go_u32(elf, table->functions + 8 * index);
}

static uint64_t go_record(const struct go_table *table, const struct elf *elf, uint64_t index)
{
	return table->functions + go_u32(elf, table->functions + 8 * index + 4);
}

/* The file offset of the record of the function at an address, or 0. */
static uint64_t go_find(const struct go_table *table, const struct elf *elf, uint64_t address,
			uint64_t *start, char *name, size_t room)
{
	uint32_t low = 0, high = table->count;
	uint64_t distance = address - table->text;

	if (!high || distance < go_start(table, elf, 0) || distance >= go_start(table, elf, high))
		return 0;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (go_start(table, elf, middle) <= distance)
			low = middle;
		else
			high = middle;
	}
	uint64_t record = go_record(table, elf, low);

	if (go_u32(elf, record) != go_start(table, elf, low))
		return 0;
	*start = table->text + go_u32(elf, record);
	source_read_text(elf->source, table->names + go_u32(elf, record + GO_NAME_AT), room, name,
			 room);
	return record;
}

/* A file that is searched from end to end may also hold another program, as data. */
static bool go_knows_entry(const struct go_table *table, const struct elf *elf)
{
	uint64_t start;
	char name[8];

	return go_find(table, elf, elf->entry, &start, name, sizeof(name)) && start == elf->entry &&
	       starts_with(name, "_rt0_");
}

static void go_try_header(struct go_table *table, const struct elf *elf, uint64_t offset)
{
	enum {
		COUNT,
		FILE_COUNT,
		TEXT,
		NAMES,
		UNITS,
		FILES,
		VALUES,
		FUNCTIONS,
		WORDS
	};
	uint8_t bytes[8 + 8 * WORDS];
	uint64_t words[WORDS], unused;
	uint32_t magic = go_u32(elf, offset);

	if (magic != GO_1_18 && magic != GO_1_20)
		return;
	struct cursor in = elf_read(elf, offset + 4, bytes, sizeof(bytes));
	uint16_t padding = cursor_u16(&in);
	uint8_t quantum = cursor_u8(&in), word_size = cursor_u8(&in);

	for (size_t i = 0; i < WORDS; i++)
		words[i] = cursor_word(&in, elf->wide);
	if (padding || !quantum || word_size != (elf->wide ? 8 : 4) || !words[COUNT] ||
	    words[COUNT] > elf->source->size / 8)
		return;
	table->quantum = quantum;
	table->flags_at = GO_FLAGS_AT + (magic == GO_1_20 ? 4 : 0);
	table->text = words[TEXT];
	table->names = offset + words[NAMES];
	table->values = offset + words[VALUES];
	table->functions = offset + words[FUNCTIONS];
	uint64_t last = words[COUNT] - 1, size = go_start(table, elf, words[COUNT]);

	/* Since Go 1.26 the header leaves the address out. */
	if (!table->text && table->module)
		table->text = elf_read_number(
			elf, table->module + (uint64_t)GO_MODULE_TEXT * word_size, word_size);
	if (table->text && elf_offset_of(elf, table->text + size - 1, &unused) &&
	    go_u32(elf, go_record(table, elf, last)) == go_start(table, elf, last))
		table->count = (uint32_t)words[COUNT];
	if (!elf->section_count && !go_knows_entry(table, elf))
		table->count = 0;
}

static bool go_built_it(const struct elf *elf)
{
	struct elf_section section;
	char owner[4];

	vec_each(segment, &elf->segments)
		if (segment->type == PT_NOTE &&
		    source_read(elf->source, segment->offset + 12, owner, sizeof(owner)) &&
		    !memcmp(owner, "Go", 3))
			return true;
	return elf_find_section(elf, ".go.buildinfo", &section);
}

/* A position-independent program has the table among its other relocated constants. */
static void go_start_search(struct go_table *table, const struct elf *elf)
{
	static const char names[][24] = { ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro" };
	struct elf_section section;

	table->started = true;
	if (!go_built_it(elf))
		return;
	if (elf_find_section(elf, ".go.module", &section))
		table->module = section.offset;
	table->end = elf->section_count ? 0 : elf->source->size;
	for (size_t i = 0; i < COUNT_OF(names) && !table->end; i++)
		if (elf_find_section(elf, names[i], &section)) {
			table->next = section.offset;
			table->end = LESSER(section.offset + section.size, elf->source->size);
		}
	table->end = LESSER(table->end, GO_LONGEST_SEARCH);
}

enum step go_table_load(struct go_table *table, const struct elf *elf)
{
	if (!table->started)
		go_start_search(table, elf);
	for (size_t done = 0; !table->count && table->next < table->end; table->next += 4) {
		if ((done += 4) > GO_SLICE)
			return STEP_AGAIN;
		go_try_header(table, elf, table->next);
	}
	return STEP_DONE;
}

bool go_table_name(const struct go_table *table, const struct elf *elf, uint64_t address,
		   uint64_t *start, char *name, size_t room)
{
	return go_find(table, elf, address, start, name, room);
}

struct go_frame {
	int64_t size;	 /* at the address, without the return address */
	uint64_t opened; /* the first address with a frame, if that is no later; or 0 */
};

static enum rule_kind go_read_frame(const struct go_table *table, const struct elf *elf,
				    uint64_t record, uint64_t start, uint64_t address,
				    struct go_frame *frame)
{
	uint64_t offset = table->values + go_u32(elf, record + GO_FRAME_SIZES_AT);
	uint8_t bytes[10];

	*frame = (struct go_frame){ .size = -1 };
	for (unsigned runs = 0; offset != table->values && runs < GO_MOST_RUNS; runs++) {
		struct cursor in = elf_read(elf, offset, bytes, sizeof(bytes));
		uint32_t change = (uint32_t)cursor_varint(&in);

		if (!change)
			break;
		frame->size += change & 1 ? ~(int64_t)(change / 2) : change / 2;
		if (frame->size && !frame->opened)
			frame->opened = start;
		start += cursor_varint(&in) * table->quantum;
		if (in.failed || frame->size < 0)
			return RULE_CORRUPT;
		if (start > address)
			return RULE_STEP;
		offset += sizeof(bytes) - in.left;
	}
	return RULE_NONE;
}

static uint32_t go_code(const struct elf *elf, uint64_t address)
{
	uint64_t offset;

	return elf_offset_of(elf, address, &offset) ? go_u32(elf, offset) : 0;
}

enum go_rbp {
	GO_RBP_SAME,
	GO_RBP_SAVED,
	GO_RBP_SET, /* and saved */
};

/*
 * The table says nothing of the frame pointer. On x86-64 it is saved below the return address by
 *	sub $N, %rsp; mov %rbp, N-8(%rsp); lea N-8(%rsp), %rbp
 * or, since Go 1.21, by
 *	push %rbp; mov %rsp, %rbp
 */
static enum go_rbp go_rbp_at(const struct elf *elf, const struct go_frame *frame, uint64_t address)
{
	uint32_t code = go_code(elf, frame->opened);
	/* The first kind's mov has a displacement of 0, 1 or 4 bytes. */
	unsigned store_size = 4 + (code >> 22 & 1) + (code >> 23 & 1) * 4;

	if (!frame->size || address == frame->opened)
		return GO_RBP_SAME;
	if ((code & 0xffffff) == 0xe58948)
		return GO_RBP_SET;
	if ((code & 0xff3fffff) != 0x242c8948 || address <= frame->opened + store_size)
		return GO_RBP_SAME;
	/* It reloads %rbp just before the add or sub that closes the frame. */
	return (go_code(elf, address) & 0xfdff) == 0x8148 ? GO_RBP_SAVED : GO_RBP_SET;
}

/*
 * Where calls set a link register, a function with a frame keeps it at the bottom. On arm64 its
 * frame record begins one word lower. A faked call first pushes the link register of the
 * interrupted code.
 */
static struct rule go_linked_rule(const struct machine *machine, int64_t size, bool faked)
{
	bool has_records = machine->elf_machine == EM_AARCH64;
	int64_t pushed = !faked ? 0 : has_records ? 16 : machine->word_size;
	struct rule rule = { RULE_STEP, has_records && size ? RULE_FRAMED : 0,
			     .cfa = place_at(PLACE_VALUE, machine->sp, size + pushed),
			     .pc = size ? place_at(PLACE_SAVED, machine->sp, 0)
					: place_at(PLACE_VALUE, machine->link, 0) };

	for (size_t i = 0; i < KEPT_REGISTERS; i++)
		if (machine->kept[i] == machine->link && faked)
			rule.kept[i] = place_at(PLACE_SAVED, REGISTER_CFA, -pushed);
		else if (machine->kept[i] == machine->fp && has_records && size)
			rule.kept[i] = place_at(PLACE_VALUE, REGISTER_CFA, -8);
		else if (machine->kept[i] != machine->fp || !has_records)
			rule.kept[i].kind = PLACE_LOST;
	return rule;
}

static struct rule go_pushed_rule(const struct machine *machine, int64_t size, enum go_rbp rbp)
{
	int64_t word = machine->word_size;
	struct rule rule = { RULE_STEP, rbp == GO_RBP_SET ? RULE_FRAMED : 0,
			     .cfa = place_at(PLACE_VALUE, machine->sp, size + word),
			     .pc = place_at(PLACE_SAVED, REGISTER_CFA, -word) };

	for (size_t i = 0; rbp != GO_RBP_SAME && i < KEPT_REGISTERS; i++)
		if (machine->kept[i] == machine->fp)
			rule.kept[i] = place_at(PLACE_SAVED, REGISTER_CFA, -2 * word);
	return rule;
}

bool go_table_rule(const struct go_table *table, const struct elf *elf,
		   const struct machine *machine, uint64_t address, struct rule *rule)
{
	struct go_frame frame;
	uint64_t start = 0;
	uint8_t flags;
	char name[24];
	uint64_t record = go_find(table, elf, address, &start, name, sizeof(name));

	if (!record || !source_read(elf->source, record + table->flags_at, &flags, 1))
		return false;
	/* The runtime stops at its signal handler too, but there the thread goes on. */
	if (flags & GO_TOP_FRAME && strcmp(name, "runtime.sigtramp") != 0) {
		*rule = (struct rule){ .kind = RULE_ENTRY };
		return true;
	}
	enum rule_kind kind = go_read_frame(table, elf, record, start, address, &frame);

	if (kind == RULE_NONE)
		return false;
	enum go_rbp rbp = elf->machine == EM_X86_64 ? go_rbp_at(elf, &frame, address) : GO_RBP_SAME;
	/* A signal's handler makes it look as if the interrupted instruction had called these. */
	bool faked = !strcmp(name, "runtime.asyncPreempt") || starts_with(name, "runtime.sigpanic");

	*rule = machine->link == NO_REGISTER ? go_pushed_rule(machine, frame.size, rbp)
					     : go_linked_rule(machine, frame.size, faked);
	rule->kind = (uint8_t)kind;
	rule->flags |= faked ? RULE_SIGNAL : 0;
	if (flags & GO_WRITES_SP && address != start)
		*rule = rule->flags & RULE_FRAMED ? machine->frame_rule : (struct rule){ 0 };
	return true;
}
