#include "objects.h"

#include "demangle.h"

#include <stdio.h>

#define OBJECTS_PER_PAGE 64
#define OBJECTS_CHUNK (64 * KIB)
#define DAMAGED_NAME "[damaged]"

/* A unit of cost is about 64 bytes of printed text. */
#define TEXT_IN_A_UNIT 64
#define ROW_COST 64
#define STORED_BYTE_COST 16
#define NEW_FRAME_COST 16 /* views walk a stack for each thread that has it */
#define DEMANGLING_COST (64 * KIB)

/* Each object opens with its id, which is 0 while it is undefined. */
struct stored_string {
	uint32_t id;
	const char *text;
	const char *func; /* the text demangled, once a symbol has asked */
};

struct stored_symbol {
	uint32_t id;
	bool named;
	const struct prof_module *module;
	const char *func, *mangled;
	uint64_t start;
};

struct stored_stack {
	struct prof_stack stack;
	uint32_t cost; /* of printing it */
	bool damaged, sampled;
};

static const uint8_t object_sizes[SAMPLES] = {
	[STRINGS] = sizeof(struct stored_string), [MODULES] = sizeof(struct prof_module),
	[SYMBOLS] = sizeof(struct stored_symbol), [FRAMES] = sizeof(struct prof_frame),
	[STACKS] = sizeof(struct stored_stack),	  [PROCESSES] = sizeof(struct prof_process),
	[THREADS] = sizeof(struct prof_thread),
};

static const struct prof_module damaged_module = { .path = DAMAGED_NAME };
static const struct prof_frame damaged_frame = { .module = &damaged_module,
						 .func = DAMAGED_NAME,
						 .symbol = DAMAGED_NAME };
static const struct stored_stack damaged_stack = {
	{ .depth = 1, .frame = &damaged_frame }, 0, true, true
};
/* Not 0, which is the idle task. */
static const struct prof_process damaged_process = { .pid = -1 };
static const struct prof_thread damaged_thread = { 0, -1, DAMAGED_NAME, &damaged_process };

static bool objects_are_full(const struct objects *objects)
{
	return objects->chunks.count == OBJECTS_MAX_SIZE / OBJECTS_CHUNK;
}

/* Zeroed. `size` is well below that of a chunk. */
static void *objects_alloc(struct objects *objects, size_t size)
{
	size = (size + 7) / 8 * 8;
	if (size > objects->chunk_left) {
		if (objects_are_full(objects) || !vec_reserve(&objects->chunks, 1))
			return NULL;

		uint8_t *chunk = mem_alloc(OBJECTS_CHUNK);

		if (!chunk)
			return NULL;
		objects->chunks.at[objects->chunks.count++] = chunk;
		objects->chunk_left = OBJECTS_CHUNK;
		objects->cost += STORED_BYTE_COST * OBJECTS_CHUNK;
	}
	objects->chunk_left -= size;
	return objects->chunks.at[objects->chunks.count - 1] + objects->chunk_left;
}

static const char *objects_copy_text(struct objects *objects, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = objects_alloc(objects, size);

	return copy ? memcpy(copy, text, size) : NULL;
}

static const void *objects_find(const struct objects *objects, enum schema_table table, uint64_t id,
				const void *otherwise)
{
	uint64_t page = id / OBJECTS_PER_PAGE;

	if (page >= objects->pages[table].count || !objects->pages[table].at[page])
		return otherwise;

	const void *object =
		objects->pages[table].at[page] + id % OBJECTS_PER_PAGE * object_sizes[table];

	return *(const uint32_t *)object ? object : otherwise;
}

static void *objects_place(struct objects *objects, enum schema_table table, uint32_t id)
{
	size_t number = id / OBJECTS_PER_PAGE, size = object_sizes[table];

	if (!vec_extend(&objects->pages[table], number + 1))
		return NULL;

	uint8_t **page = &objects->pages[table].at[number];

	if (!*page)
		*page = objects_alloc(objects, OBJECTS_PER_PAGE * size);
	return *page ? *page + id % OBJECTS_PER_PAGE * size : NULL;
}

const char *objects_text(const struct objects *objects, uint64_t id, const char *otherwise)
{
	const struct stored_string *string = objects_find(objects, STRINGS, id, NULL);

	return string ? string->text : id ? DAMAGED_NAME : otherwise;
}

const struct prof_frame *objects_frame(const struct objects *objects, uint64_t id)
{
	return objects_find(objects, FRAMES, id, &damaged_frame);
}

const struct prof_stack *objects_stack(const struct objects *objects, uint64_t id, bool *damaged)
{
	const struct stored_stack *stored = objects_find(objects, STACKS, id, &damaged_stack);

	*damaged = stored->damaged;
	return &stored->stack;
}

const struct prof_process *objects_process(const struct objects *objects, uint64_t id)
{
	return objects_find(objects, PROCESSES, id, &damaged_process);
}

const struct prof_thread *objects_thread(const struct objects *objects, uint64_t id)
{
	return objects_find(objects, THREADS, id, &damaged_thread);
}

/* What code without a name is called. NULL without memory. */
static const char *objects_name_address(struct objects *objects, const struct prof_module *module,
					uint64_t address)
{
	char name[PROF_MAX_TEXT + sizeof("+0x") + 16];

	if (strcmp(module->path, DAMAGED_NAME) == 0)
		return DAMAGED_NAME;
	snprintf(name, sizeof(name), "%s+0x%" PRIx64, base_name(module->path), address);
	return objects_copy_text(objects, name);
}

static void read_module_row(const struct objects *objects, const struct rows *row,
			    struct prof_module *module)
{
	const struct stored_string *build_id =
		objects_find(objects, STRINGS, row->cells[MODULE_BUILD_ID], NULL);

	if (row->cells[MODULE_KIND] <= PROF_MODULE_JIT)
		module->kind = (enum prof_module_kind)row->cells[MODULE_KIND];
	module->path = objects_text(objects, row->cells[MODULE_PATH], "[unknown]");
	module->build_id = build_id ? build_id->text : NULL;
	module->identity = objects_text(objects, row->cells[MODULE_IDENTITY], NULL);
}

/* NULL without memory. */
static const char *objects_demangle_text(struct objects *objects, const char *text)
{
	enum demangle_style style = objects->full_names ? DEMANGLE_FULL : DEMANGLE_SHORT;
	char name[PROF_MAX_NAME + 1];

	return demangle(text, style, name, sizeof(name)) ? objects_copy_text(objects, name) : text;
}

/* NULL without memory. */
static const char *objects_demangle(struct objects *objects, uint32_t string_id)
{
	struct stored_string *string = objects_place(objects, STRINGS, string_id);

	if (string && !string->func) {
		objects->cost += starts_with(string->text, "_Z") ? DEMANGLING_COST : 0;
		string->func = objects_demangle_text(objects, string->text);
	}
	return string ? string->func : NULL;
}

/* Leaves `func` NULL without memory. */
static void objects_ask_namer(struct objects *objects, struct prof_frame *frame)
{
	if (frame->flags & PROF_FRAME_DATA || !frame->module->id ||
	    (frame->named && !starts_with(frame->module->path, "[kernel:")))
		return;
	const char *symbol = objects->namer(objects->namer_context, objects->info, frame);

	if (!symbol || strlen(symbol) > PROF_MAX_TEXT)
		return;
	frame->named = true;
	frame->symbol = objects_copy_text(objects, symbol);
	frame->func = frame->symbol ? objects_demangle_text(objects, frame->symbol) : NULL;
}

static bool read_symbol_row(struct objects *objects, const struct rows *row,
			    struct stored_symbol *symbol)
{
	symbol->module = objects_find(objects, MODULES, row->cells[SYMBOL_MODULE], &damaged_module);
	symbol->start = row->cells[SYMBOL_START];
	symbol->named = objects_find(objects, STRINGS, row->cells[SYMBOL_NAME], NULL) != NULL;
	symbol->mangled = objects_text(objects, row->cells[SYMBOL_NAME], NULL);
	if (!symbol->mangled)
		symbol->mangled = objects_name_address(objects, symbol->module, symbol->start);
	symbol->func = symbol->named ? objects_demangle(objects, (uint32_t)row->cells[SYMBOL_NAME])
				     : symbol->mangled;
	return symbol->func != NULL;
}

static bool read_frame_row(struct objects *objects, const struct rows *row,
			   struct prof_frame *frame)
{
	const struct stored_symbol *symbol =
		objects_find(objects, SYMBOLS, row->cells[FRAME_SYMBOL], NULL);

	if (symbol) {
		frame->module = symbol->module;
		frame->start = symbol->start;
		frame->address = symbol->start + row->cells[FRAME_ADDRESS];
		frame->func = symbol->func;
		frame->symbol = symbol->mangled;
		frame->named = symbol->named;
	} else if (row->cells[FRAME_SYMBOL]) {
		*frame = damaged_frame; /* the address counts from a start that is lost */
	} else {
		frame->module =
			objects_find(objects, MODULES, row->cells[FRAME_MODULE], &damaged_module);
		frame->start = frame->address = row->cells[FRAME_ADDRESS];
		frame->func =
			row->cells[FRAME_FLAGS] & PROF_FRAME_DATA
				? base_name(frame->module->path)
				: objects_name_address(objects, frame->module, frame->address);
		frame->symbol = frame->func;
	}
	frame->flags = (unsigned)row->cells[FRAME_FLAGS];
	if (objects->namer && frame->func)
		objects_ask_namer(objects, frame);
	return frame->func != NULL;
}

static bool read_stack_row(const struct objects *objects, const struct rows *row,
			   struct stored_stack *stored)
{
	struct prof_stack *stack = &stored->stack;
	uint64_t caller = row->cells[STACK_CALLER];

	stack->frame = objects_frame(objects, row->cells[STACK_FRAME]);
	stored->damaged = false;
	stack->caller = caller ? objects_stack(objects, caller, &stored->damaged) : NULL;
	stack->depth = caller ? stack->caller->depth + 1 : 1;
	stored->cost = (caller ? ((const struct stored_stack *)stack->caller)->cost : 0) + 1 +
		       (uint32_t)(strlen(stack->frame->func) + strlen(stack->frame->module->path)) /
			       TEXT_IN_A_UNIT;
	return caller < row->id && stack->depth <= PROF_MAX_DEPTH;
}

static void read_process_row(const struct objects *objects, const struct rows *row,
			     struct prof_process *process)
{
	process->pid = (int32_t)row->cells[PROCESS_PID];
	process->parent_pid = (int32_t)row->cells[PROCESS_PARENT];
	process->namespace_pid = (int32_t)row->cells[PROCESS_NAMESPACE_PID];
	process->executable = objects_text(objects, row->cells[PROCESS_EXECUTABLE], NULL);
	process->cgroup = objects_text(objects, row->cells[PROCESS_CGROUP], NULL);
	process->arguments = objects_text(objects, row->cells[PROCESS_ARGUMENTS], NULL);
}

static void read_thread_row(const struct objects *objects, const struct rows *row,
			    struct prof_thread *thread)
{
	thread->process = objects_process(objects, row->cells[THREAD_PROCESS]);
	thread->tid = (int32_t)row->cells[THREAD_TID];
	thread->comm = objects_text(objects, row->cells[THREAD_COMM], "");
}

static enum objects_result objects_define_row(struct objects *objects, enum schema_table table,
					      const struct rows *row)
{
	void *object = objects_place(objects, table, row->id);
	struct stored_string *string = object;
	bool stored = true;

	if (!object)
		return OBJECTS_NO_MEMORY;
	if (*(uint32_t *)object)
		return OBJECTS_MALFORMED;
	switch (table) {
	case STRINGS:
		string->text = objects_copy_text(objects, row->text);
		stored = string->text != NULL;
		break;
	case MODULES:
		read_module_row(objects, row, object);
		break;
	case SYMBOLS:
		stored = read_symbol_row(objects, row, object);
		break;
	case FRAMES:
		stored = read_frame_row(objects, row, object);
		break;
	case STACKS:
		if (!read_stack_row(objects, row, object))
			return OBJECTS_MALFORMED;
		break;
	case PROCESSES:
		read_process_row(objects, row, object);
		break;
	default:
		read_thread_row(objects, row, object);
	}
	if (!stored)
		return OBJECTS_NO_MEMORY;
	*(uint32_t *)object = row->id;
	return OBJECTS_DEFINED;
}

/* Reads two columns ahead, so that a block is refused before any of it is shown. */
static void objects_charge_samples(struct objects *objects, const struct rows *samples)
{
	struct cursor ids = samples->columns[SAMPLE_STACK],
		      threads = samples->columns[SAMPLE_THREAD];

	for (uint64_t state = 0; ids.left;) {
		uint64_t id = cell_decode(CODING_REF, &state, cursor_varint(&ids));
		struct stored_stack *stored = (void *)objects_find(objects, STACKS, id, NULL);
		bool new_thread = threads.left && cursor_varint(&threads);

		if (!stored)
			continue;
		objects->cost += stored->cost;
		if (new_thread || !stored->sampled)
			objects->cost += (uint64_t)NEW_FRAME_COST * stored->stack.depth;
		stored->sampled = true;
	}
}

enum objects_result objects_define(struct objects *objects, struct rows tables[SCHEMA_TABLES])
{
	enum objects_result result = OBJECTS_DEFINED;

	for (unsigned table = 0; table < SCHEMA_TABLES; table++) {
		objects->cost += (uint64_t)ROW_COST * tables[table].left;
		while (table < SAMPLES && result == OBJECTS_DEFINED &&
		       objects->cost <= objects->credit && rows_next(&tables[table]))
			result = objects_define_row(objects, table, &tables[table]);
	}
	objects_charge_samples(objects, &tables[SAMPLES]);
	if (objects->cost > objects->credit)
		return OBJECTS_TOO_COSTLY;
	return result == OBJECTS_NO_MEMORY && objects_are_full(objects) ? OBJECTS_TOO_BIG : result;
}

void objects_free(struct objects *objects)
{
	for (unsigned table = 0; table < SAMPLES; table++) {
		objects->cost += objects->pages[table].count;
		vec_free(&objects->pages[table]);
	}
	vec_each(chunk, &objects->chunks)
		mem_free(*chunk);
	vec_free(&objects->chunks);
	objects->chunk_left = 0;
}
