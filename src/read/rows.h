/* The tables of a data block, read row by row from their columns. */
#ifndef PROF_ROWS_H
#define PROF_ROWS_H

#include "../format/schema.h"

struct rows {
	const struct table_schema *schema;
	uint32_t left;
	uint32_t next_id;
	struct column_reader {
		struct cursor cells; /* empty where the block leaves the column out */
		const uint8_t *bits; /* of a column of codes */
		uint64_t state;	     /* of its coding; for codes, how many bits have been taken */
	} columns[SCHEMA_MAX_COLUMNS];
	bool lacked_codes;

	/* The current row. */
	uint32_t id;
	uint64_t cells[SCHEMA_MAX_COLUMNS];
	const char *text;
};

/* False unless the block keeps the format's limits, and other columns than of codes are whole. */
bool rows_open(struct rows tables[SCHEMA_TABLES], struct cursor payload);
/* False after the last row. It leaves the columns of codes to rows_take(). */
bool rows_next(struct rows *rows);
/* The next code of a column; 0 after the last. */
uint64_t rows_take(struct rows *rows, size_t column);
/* To ask once all codes should have been taken, but for the samples' times. */
bool rows_codes_came_out_even(const struct rows tables[SCHEMA_TABLES]);

#endif
