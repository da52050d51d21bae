/* Turns the plain rows of the open block into the coded columns of docs/format.md. */
#ifndef PROF_ENCODE_H
#define PROF_ENCODE_H

#include "writer.h"

/* Appends the payload. Without memory it sets the `failed` of the block's bytes. */
void encode_tables(struct writer *writer, struct block *block);

#endif
