/* The tables of a data block, read row by row from their columns. */
#ifndef PROF_ROWS_H
#define PROF_ROWS_H

#include "../format/schema.h"

struct rows {
	const struct table_schema *schema;
	uint32_t left;
	uint32_t next_id;
	struct cursor columns[SCHEMA_MAX_COLUMNS]; /* empty where the block leaves one out */
	uint64_t states[SCHEMA_MAX_COLUMNS];

	/* The current row. */
	uint32_t id;
	uint64_t cells[SCHEMA_MAX_COLUMNS];
	const char *text;
};

/* False unless the block keeps the format's limits and each column has one cell for each row. */
bool rows_open(struct rows tables[SCHEMA_TABLES], struct cursor payload);
/* False after the last row. */
bool rows_next(struct rows *rows);

#endif
