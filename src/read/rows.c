#include "rows.h"

#define VARINT_MAX_SIZE 10

static bool column_is_sound(struct cursor column, enum coding coding, uint64_t row_count)
{
	bool text = coding == CODING_TEXT;
	size_t cells = 0, unended = 0;

	for (size_t i = 0; i < column.left; i++) {
		if (text ? !column.at[i] : column.at[i] < 0x80) {
			cells++;
			unended = 0;
		} else if (++unended > (text ? PROF_MAX_TEXT : VARINT_MAX_SIZE - 1)) {
			return false;
		}
	}
	return cells == row_count && !unended;
}

static bool rows_open_table(struct rows *rows, enum schema_table table, struct cursor body)
{
	uint64_t first_id = cursor_varint(&body), count = cursor_varint(&body);

	if (count > PROF_MAX_ROWS)
		return false;
	if (table < SAMPLES && count && (!first_id || first_id > PROF_MAX_ID - count + 1))
		return false;
	rows->schema = schema_of(table);
	rows->next_id = (uint32_t)first_id;
	rows->left = (uint32_t)count;
	while (body.left) {
		uint64_t index = cursor_varint(&body) - 1;
		struct cursor column = cursor_part(&body, cursor_varint(&body));

		if (index >= rows->schema->column_count)
			continue;
		if (!column_is_sound(column, rows->schema->columns[index].coding, count))
			return false;
		rows->columns[index] = column;
	}
	return !body.failed;
}

bool rows_open(struct rows tables[SCHEMA_TABLES], struct cursor payload)
{
	memset(tables, 0, SCHEMA_TABLES * sizeof(*tables));
	for (uint64_t last_tag = 0; payload.left;) {
		uint64_t tag = cursor_varint(&payload);
		struct cursor body = cursor_part(&payload, cursor_varint(&payload));

		if (tag <= last_tag || body.failed)
			return false;
		if (tag <= SCHEMA_TABLES &&
		    !rows_open_table(&tables[tag - 1], (enum schema_table)(tag - 1), body))
			return false;
		last_tag = tag;
	}
	return true;
}

bool rows_next(struct rows *rows)
{
	if (!rows->left)
		return false;
	rows->left--;
	rows->id = rows->next_id++;
	for (size_t i = 0; i < rows->schema->column_count; i++) {
		enum coding coding = rows->schema->columns[i].coding;
		struct cursor *column = &rows->columns[i];

		if (coding == CODING_TEXT)
			rows->text = cursor_text(column);
		else if (column->left)
			rows->cells[i] =
				cell_decode(coding, &rows->states[i], cursor_varint(column));
	}
	return true;
}
