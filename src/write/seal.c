/* Turns the rows of the open block into coded columns, and sends the block. */
#include "writer.h"

/* Below this, a Huffman code of its own costs a column more than it saves. */
#define LEAST_SEAM_GAP 200
#define TAIL_ROOM (2 * KIB)

struct lane {
	uint64_t time, thread;
};

/* Replaces each sample's time, thread and period by how they differ from what is expected. */
static bool predict_samples(struct writer *writer)
{
	VEC(struct lane) lanes = { 0 };
	uint64_t previous = 0;
	bool fits = true;

	for (uint32_t id = 1; id <= writer->rows[SAMPLES].count; id++) {
		uint64_t *cells = writer_row(writer, SAMPLES, id);
		const struct event_coding *event = &writer->events[cells[SAMPLE_EVENT]];

		fits = vec_extend(&lanes, cells[SAMPLE_CPU] + 1);
		if (!fits)
			break;
		struct lane *lane = &lanes.at[cells[SAMPLE_CPU]], before = *lane;

		*lane = (struct lane){ cells[SAMPLE_TIME], cells[SAMPLE_THREAD] };
		uint64_t off =
			lane->time -
			(event->step && before.thread ? before.time + event->step : previous);

		previous = lane->time;
		cells[SAMPLE_TIME] = off;
		cells[SAMPLE_WEIGHT] -= event->period;
		if (lane->thread == before.thread)
			cells[SAMPLE_THREAD] = 0;
	}
	vec_free(&lanes);
	return fits;
}

/* Returns false for a column of zeros, which is left out. */
static bool encode_column(const struct writer *writer, enum schema_table table, size_t column,
			  struct bytes *out)
{
	const struct table_schema *schema = schema_of(table);
	const struct open_rows *rows = &writer->rows[table];
	enum coding coding = schema->columns[column].coding;
	uint64_t state = 0, any = 0;

	out->count = 0;
	for (size_t i = column; i < rows->cells.count; i += schema->column_count) {
		uint64_t cell = rows->cells.at[i];
		const char *text =
			coding == CODING_TEXT ? texts_get(&writer->strings, (uint32_t)cell) : NULL;

		if (text)
			bytes_add(out, text, strlen(text) + 1);
		else
			bytes_add_varint(out, cell_encode(coding, &state, cell));
		any |= cell;
	}
	return any;
}

static void add_tagged(struct bytes *out, size_t tag, const struct bytes *part)
{
	bytes_add_varint(out, tag);
	bytes_add_varint(out, part->count);
	bytes_add(out, part->at, part->count);
	out->failed |= part->failed;
}

static void encode_table(const struct writer *writer, enum schema_table table, struct block *block)
{
	const struct open_rows *rows = &writer->rows[table];
	size_t width = schema_of(table)->column_count, ends[SCHEMA_MAX_COLUMNS];
	struct bytes body = { 0 }, column = { 0 };

	bytes_add_varint(&body, table < SAMPLES ? rows->sealed + 1 : 0);
	bytes_add_varint(&body, rows->count);
	for (size_t i = 0; i < width; i++) {
		if (encode_column(writer, table, i, &column))
			add_tagged(&body, i + 1, &column);
		ends[i] = body.count;
	}
	add_tagged(&block->bytes, table + 1, &body);
	for (size_t i = 0; i < width && !block->bytes.failed; i++) {
		uint32_t seam = (uint32_t)(block->bytes.count - body.count + ends[i]);
		uint32_t last = block->seams.count ? block->seams.at[block->seams.count - 1] : 0;

		if (seam >= last + LEAST_SEAM_GAP && !vec_add(&block->seams, seam))
			break;
	}
	vec_free(&body);
	vec_free(&column);
}

static struct block *begin_block(void)
{
	struct block *block = mem_alloc(sizeof(*block));

	if (block && vec_extend(&block->bytes, PROF_FRAME_SIZE))
		return block;
	block_free(block);
	return NULL;
}

static bool send_block(struct writer *writer, const char *kind, struct block *block)
{
	char line[PROF_FRAME_SIZE + 1];

	if (!block || block->bytes.failed) {
		block_free(block);
		writer->out_of_memory = true;
		return false;
	}
	copy_text(writer->frame.kind, sizeof(writer->frame.kind), kind);
	writer->frame.size = (uint32_t)(block->bytes.count - PROF_FRAME_SIZE);
	block_frame_print(&writer->frame, block->bytes.at + PROF_FRAME_SIZE, line);
	memcpy(block->bytes.at, line, PROF_FRAME_SIZE);
	block->opens_file = writer->opens_file;
	writer->opens_file = false;
	writer->frame.sequence++;
	output_put(writer->output, block);
	return true;
}

bool writer_seal(struct writer *writer)
{
	size_t total = 0;

	for (size_t table = 0; table < SCHEMA_TABLES; table++)
		total += writer->rows[table].count;
	if (!total)
		return true;
	/* Without its head a block is of no use, and would go into the file before. */
	struct block *block =
		writer->frame.sequence && predict_samples(writer) ? begin_block() : NULL;

	for (enum schema_table table = 0; table < SCHEMA_TABLES; table++) {
		struct open_rows *rows = &writer->rows[table];

		if (block && rows->count)
			encode_table(writer, table, block);
		rows->sealed += table < SAMPLES ? rows->count : 0;
		rows->count = 0;
		rows->cells.count = 0;
	}
	if (block && writer->size_limit &&
	    block->bytes.count + TAIL_ROOM > output_room(writer->output, writer->size_limit)) {
		block_free(block);
		return false;
	}
	return send_block(writer, "data", block);
}

void writer_put_text(struct writer *writer, const char *kind, const struct bytes *text)
{
	struct block *block = text->failed || (!writer->frame.sequence && !strcmp(kind, "tail"))
				      ? NULL
				      : begin_block();

	if (block)
		bytes_add(&block->bytes, text->at, text->count);
	send_block(writer, kind, block);
}
