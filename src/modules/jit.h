/*
 * Names of generated code, from the /tmp/perf-PID.map that its process writes. A line of it is
 * "START SIZE NAME" with the numbers in hex, and replaces whatever earlier lines it overlaps.
 *
 * The file is read as it grows, and anew when it is rewritten. Memory holds only where each line
 * is in the file; a name is read from there when a frame needs it.
 */
#ifndef PROF_JIT_H
#define PROF_JIT_H

#include "module.h"

/* What all maps share. */
struct jits {
	struct modules *modules;
	size_t open_count, memory;
	uint64_t malformed; /* lines */
	int32_t malformed_pid;
	unsigned complaints;
};

struct jit {
	struct jits *all;
	uint32_t references;
	struct module *module; /* the process's own [jit] */
	int32_t pid, namespace_pid;
	uint64_t born; /* wall time; a file that was last written before it is another's */
	uint64_t polled_at;
	bool behind; /* the file has lines that are not read yet */
	bool complained, given_up;

	int fd;
	uint32_t owner;
	unsigned slices; /* since the last poll */
	uint64_t inode;
	struct file_stamp stamp;
	uint64_t position;
	uint32_t tail_crc; /* of the bytes before `position` */
	bool in_long_line;
	uint32_t edition; /* counts the times that the reading began anew */
	size_t memory;
	struct table zones;
	struct rights rights;
};

/* `age`: how long ago the process forked or last exec'd; 0 if unknown. NULL without memory. */
struct jit *jit_create(struct jits *all, int32_t pid, int32_t namespace_pid, uint64_t age);
void jit_release(struct jit *jit);

/* Looks for a new, longer or rewritten file, through a thread of the process. */
void jit_poll(struct jit *jit, int32_t tid);
/* Reads a slice, and returns whether the map is still `behind`. */
bool jit_read(struct jit *jit);
/* A number that changes whenever the name of `address` may. */
uint64_t jit_variant(const struct jit *jit, uint64_t address);
bool jit_symbol(struct jit *jit, uint64_t address, uint64_t *start, char name[PROF_MAX_TEXT + 1]);

#endif
