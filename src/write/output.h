/*
 * Where blocks go. Compressing takes long on a small CPU and a write to flash can block for
 * seconds, so one helper thread does both, behind a bounded queue. It touches nothing but this
 * struct, under its lock, and the blocks that it has been handed.
 */
#ifndef PROF_OUTPUT_H
#define PROF_OUTPUT_H

#include "destination.h"

#include <pthread.h>
#include <signal.h>
#include <zlib.h>

/* A path for no file and no thread: the blocks wait, as they are, for output_take(). */
#define OUTPUT_IN_MEMORY ""

/* Where a block's bytes change in nature, and deserve a Huffman code of their own. */
struct seam {
	uint32_t at;
	bool after_noise; /* repeats in the bytes before are chance, and cost more than they save */
};

struct block {
	struct bytes bytes;
	VEC(struct seam) seams;
	bool opens_file; /* the series' next */
	struct block *next;
};

struct output {
	bool started;
	bool armored;	     /* written as lines of text; set it before the start */
	bool keeps_terminal; /* we told it not to drop its output on Ctrl-C */
	uint32_t line_serial;
	int writes; /* counts them, and wraps */
	z_stream deflater;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;

	/* Under the lock. */
	struct block *first, **end;
	size_t queued;
	uint64_t written, file_size; /* in all, and to the file in hand */
	unsigned unopened;	     /* files that queued blocks open */
	int failure;		     /* an errno */
	bool closing;

	struct destination to; /* the thread's while it runs, but for its flags */
};

/* `output` is zeroed but for its options. See destination_open(). */
bool output_open(struct output *output, const char *path, struct error *error);
bool output_start(struct output *output, struct error *error);
/* Writes all that is queued. If the output was never started, it is left as it was found. */
bool output_close(struct output *output, struct error *error);

/* Takes the block over, even if the queue is full. */
void output_put(struct output *output, struct block *block);
/* The oldest block, which is then the caller's, or NULL. With a file, only its thread calls it. */
struct block *output_take(struct output *output);
void block_free(struct block *block);

/* These two may be called in a signal handler. The number changes whenever bytes have flowed. */
int output_progress(const struct output *output);
void output_restore_terminal(const struct output *output);

struct output_state {
	uint64_t written;
	uint64_t file_size; /* of the latest file, without what is queued */
	size_t queued;
	bool full, failed;
};

struct output_state output_state(struct output *output);
/* The size of a block that is sure to leave the latest file within `limit`. */
uint64_t output_room(struct output *output, uint64_t limit);

#endif
