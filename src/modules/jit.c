#include "jit.h"

#include "../base/parse.h"
#include "../base/sys.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define JIT_SLICE MILLISECOND
#define JIT_MOST_MEMORY (32 * MIB)
/* A map within these does not pay for what others have used up. */
#define JIT_OWN_MEMORY (64 * KIB)
#define JIT_OWN_SLICES 8
#define JIT_MOST_CODE_SIZE (64 * MIB)
#define JIT_MOST_COMPLAINTS 3
/* A file's time, and a process's in /proc, are each up to a timer tick early. */
#define JIT_CLOCK_SLACK (20 * MILLISECOND)

/* Lines come in any order. Cutting the address space into zones keeps each insertion short. */
#define ZONE_BITS 16
#define ZONE_COST 256 /* with its slots and its first few spans */

struct jit_span {
	uint16_t first, last;
	uint32_t line; /* its offset in the file, plus 1 */
};

struct jit_zone {
	uint64_t number;
	VEC(struct jit_span) spans; /* in order, without overlap */
};

static uint64_t process_age(int32_t pid)
{
	char text[512];
	struct timespec now;
	uint64_t ticks;

	snprintf(text, sizeof(text), "/proc/%" PRId32 "/stat", pid);
	const char *at = sys_read_file(text, text, sizeof(text)) > 0 ? strrchr(text, ')') : NULL;

	for (int field = 2; at && field < 22; field++)
		skip_word(&at);
	if (!at || !take_decimal(&at, &ticks) || clock_gettime(CLOCK_BOOTTIME, &now) < 0)
		return 0;
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec -
	       ticks * (SECOND / GREATER(getauxval(AT_CLKTCK), 1));
}

struct jit *jit_create(struct jits *all, int32_t pid, int32_t namespace_pid, uint64_t age)
{
	struct jit *jit = mem_alloc(sizeof(*jit));
	struct module *module = jit ? modules_create(all->modules, PROF_MODULE_JIT, "[jit]") : NULL;

	if (!module) {
		mem_free(jit);
		return NULL;
	}
	*jit = (struct jit){ all, 1, module, pid, namespace_pid ? namespace_pid : pid, .fd = -1 };
	age = age ? age : process_age(pid);
	jit->born = sys_wall_time() - JIT_CLOCK_SLACK;
	jit->born -= LESSER(age, jit->born);
	jit->owner = geteuid();
	rights_take(pid, &jit->rights);
	jit->zones = TABLE_OF(struct jit_zone, number);
	return jit;
}

static void forget_lines(struct jit *jit)
{
	table_each(struct jit_zone, zone, &jit->zones)
		vec_free(&zone->spans);
	table_free(&jit->zones);
	jit->all->memory -= jit->memory;
	jit->memory = 0;
	jit->position = jit->tail_crc = 0;
	jit->stamp = (struct file_stamp){ 0 };
	jit->behind = jit->in_long_line = false;
	jit->edition++;
}

static void close_map(struct jit *jit)
{
	forget_lines(jit);
	jit->all->open_count -= jit->fd >= 0;
	sys_close(&jit->fd);
}

void jit_release(struct jit *jit)
{
	if (!jit || --jit->references)
		return;
	close_map(jit);
	module_release(jit->module);
	mem_free(jit);
}

static void jit_complain(struct jit *jit, const char *cause, const char *remedy)
{
	if (!jit->complained && jit->all->complaints++ < JIT_MOST_COMPLAINTS)
		notes_add(jit->all->modules->notes, remedy,
			  "no names from /tmp/perf-%" PRId32 ".map of process %" PRId32 ": %s",
			  jit->namespace_pid, jit->pid, cause);
	jit->complained = true;
}

/* A hard link or a bind mount can put any file of root's there. */
static bool is_trusted(const struct jit *jit, const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_nlink <= 1 &&
	       (status->st_uid ? status->st_uid == jit->owner
			       : !jit->rights.user || status->st_mode & S_IROTH);
}

/* Returns whether the folder has such a name, be it usable or not. Closes the folder. */
static bool look_for_map(struct jit *jit, int folder, int32_t pid)
{
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), "perf-%" PRId32 ".map", pid);
	int held = sys_open_at(folder, name, O_PATH | O_NOFOLLOW);
	bool found = fstatat(held, "", &status, AT_EMPTY_PATH) == 0;

	if (found && (jit->fd < 0 || status.st_ino != jit->inode)) {
		int fd = -EMFILE;

		close_map(jit);
		if (is_trusted(jit, &status) &&
		    jit->all->open_count < jit->all->modules->most_open) {
			fd = open_held_file(held, NULL);
			held = -1;
		}
		if (!is_trusted(jit, &status)) {
			jit_complain(jit, "it is not a regular file of that process's user or root",
				     "remove it, and have the program write it anew");
		} else if (fd < 0) {
			jit_complain(jit, strerror(-fd), "run as root, or record fewer processes");
		}
		jit->fd = fd;
		jit->inode = status.st_ino;
		jit->all->open_count += fd >= 0;
	}
	sys_close(&held);
	sys_close(&folder);
	return found;
}

static uint32_t read_tail_crc(const struct jit *jit)
{
	uint8_t tail[256];
	size_t size = (size_t)LESSER(jit->position, sizeof(tail));
	ssize_t got = sys_read_at(jit->fd, tail, size, jit->position - size);

	return (uint32_t)crc32(0, tail, (uInt)GREATER(got, 0));
}

void jit_poll(struct jit *jit, int32_t tid)
{
	struct file_stamp stamp;
	struct stat status;
	char path[48];

	if (jit->given_up)
		return;
	snprintf(path, sizeof(path), "/proc/%" PRId32, tid);
	/* The folder of a zombie is root's. */
	if (stat(path, &status) == 0 && status.st_uid)
		jit->owner = status.st_uid;
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root/tmp", tid);
	/* A link inside a container would lead to our own files. */
	if (!look_for_map(jit, sys_open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW),
			  jit->namespace_pid) &&
	    (jit->fd < 0 || jit->namespace_pid == jit->pid))
		look_for_map(jit, sys_open("/tmp", O_PATH | O_DIRECTORY), jit->pid);
	if (!file_stamp_take(jit->fd, &stamp) || file_stamps_agree(&stamp, &jit->stamp))
		return;
	if (stamp.size <= jit->stamp.size || read_tail_crc(jit) != jit->tail_crc)
		forget_lines(jit);
	jit->stamp = stamp;
	/* Some file systems keep whole seconds. What the process adds to a stale file is good. */
	if (stamp.modified + (stamp.modified % SECOND ? 0 : SECOND) < jit->born) {
		jit->position = stamp.size;
		jit->tail_crc = read_tail_crc(jit);
		jit_complain(jit, "it is older than the process",
			     "have the program write it anew; if only the clock was set, touch it");
		return;
	}
	jit->behind = true;
	jit->slices = 0;
	jit_read(jit);
}

/* The index of the first span that ends at or after `place`. */
static size_t span_reaching(const struct jit_zone *zone, uint16_t place)
{
	size_t low = 0, high = zone->spans.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (zone->spans.at[middle].last >= place)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool put_span(struct jit *jit, uint64_t number, struct jit_span span)
{
	bool added;
	struct jit_zone *zone = table_put(&jit->zones, &number, &added);

	if (!zone)
		return false;
	struct jit_span *spans = zone->spans.at, pieces[3];
	size_t first = span_reaching(zone, span.first), end = first, count = 0;
	size_t room = zone->spans.room;

	while (end < zone->spans.count && spans[end].first <= span.last)
		end++;
	if (first < end && spans[first].first < span.first) {
		pieces[count] = spans[first];
		pieces[count++].last = (uint16_t)(span.first - 1);
	}
	pieces[count++] = span;
	if (first < end && spans[end - 1].last > span.last) {
		pieces[count] = spans[end - 1];
		pieces[count++].first = (uint16_t)(span.last + 1);
	}
	if (!vec_splice(&zone->spans, first, end - first, count))
		return false;
	memcpy(zone->spans.at + first, pieces, count * sizeof(span));
	size_t cost = (zone->spans.room - room) * sizeof(span) + (added ? ZONE_COST : 0);

	jit->memory += cost;
	jit->all->memory += cost;
	return jit->all->memory <= JIT_MOST_MEMORY || jit->memory <= JIT_OWN_MEMORY;
}

static bool take_map_number(const char **at, uint64_t *value)
{
	if ((*at)[0] == '0' && ((*at)[1] | 0x20) == 'x')
		*at += 2;
	size_t blanks = take_hex(at, value) ? strspn(*at, " \t") : 0;

	*at += blanks;
	return blanks;
}

/* Returns the name; "" for an empty line, and NULL for a malformed one. */
static const char *parse_map_line(char *line, size_t length, uint64_t *start, uint64_t *size)
{
	while (length && strchr(" \t\r", line[length - 1]))
		length--;
	line[length] = '\0';
	const char *at = line + strspn(line, " \t");

	*start = *size = 0;
	if (!length)
		return at;
	return take_map_number(&at, start) && take_map_number(&at, size) && *at &&
			       *size <= JIT_MOST_CODE_SIZE && *start + *size >= *start
		       ? at
		       : NULL;
}

static bool take_map_line(struct jit *jit, char *line, size_t length)
{
	uint64_t start, size;

	if (!parse_map_line(line, length, &start, &size)) {
		if (!jit->all->malformed++)
			jit->all->malformed_pid = jit->pid;
		return true;
	}
	for (uint64_t end = start + size, last; start < end; start = last + 1) {
		last = LESSER(start | UINT16_MAX, end - 1);
		if (!put_span(jit, start >> ZONE_BITS,
			      (struct jit_span){ (uint16_t)start, (uint16_t)last,
						 (uint32_t)jit->position + 1 }))
			return false;
	}
	return true;
}

/* Not through `struct lines`, which tells no offsets and does not pause inside an endless line. */
bool jit_read(struct jit *jit)
{
	char text[8192 + 1], *line = text;
	uint64_t deadline = sys_now() + JIT_SLICE;
	size_t left = 0;
	bool too_long = jit->behind && ++jit->slices > JIT_OWN_SLICES &&
			!modules_may_toil(jit->all->modules);

	while (jit->behind && sys_now() < deadline) {
		char *newline = memchr(line, '\n', left);

		if (!newline) {
			ssize_t got = sys_read_at(jit->fd, text, sizeof(text) - 1, jit->position);

			left = (size_t)GREATER(got, 0);
			newline = memchr(line = text, '\n', left);
		}
		size_t length = newline ? (size_t)(newline - line) : left;

		/* What is added meanwhile waits for the next poll, so the reading has an end. */
		if (jit->position >= jit->stamp.size || (!newline && left < sizeof(text) - 1)) {
			jit->behind = false;
		} else if (too_long || jit->stamp.size >= UINT32_MAX ||
			   (!newline && !*line) /* a hole */ ||
			   (!jit->in_long_line && !take_map_line(jit, line, length))) {
			jit_complain(jit, "it is too large", "have the program list less code");
			close_map(jit);
			jit->given_up = true;
		} else {
			jit->in_long_line = !newline;
			length += newline != NULL;
			jit->position += length;
			line += length;
			left -= length;
		}
	}
	jit->tail_crc = read_tail_crc(jit);
	return jit->behind;
}

static uint32_t line_at(const struct jit *jit, uint64_t address)
{
	const struct jit_zone *zone = table_find(&jit->zones, &(uint64_t){ address >> ZONE_BITS });
	size_t index = zone ? span_reaching(zone, (uint16_t)address) : 0;

	if (!zone || index == zone->spans.count || zone->spans.at[index].first > (uint16_t)address)
		return 0;
	return zone->spans.at[index].line;
}

uint64_t jit_variant(const struct jit *jit, uint64_t address)
{
	uint64_t edition = (uint64_t)jit->edition << 33;

	if (jit->behind)
		return edition | UINT64_C(1) << 32 | (uint32_t)jit->stamp.size;
	uint32_t line = line_at(jit, address);

	return line ? edition | line : 0;
}

/* The line is parsed again, since the file may have been rewritten after the last poll. */
bool jit_symbol(struct jit *jit, uint64_t address, uint64_t *start, char name[PROF_MAX_TEXT + 1])
{
	char text[PROF_MAX_TEXT + 64];
	uint32_t line = line_at(jit, address);
	ssize_t got = line ? sys_read_at(jit->fd, text, sizeof(text) - 1, line - 1) : 0;
	uint64_t size;

	if (got <= 0)
		return false;
	const char *newline = memchr(text, '\n', (size_t)got), *found = NULL;

	if (newline || got == sizeof(text) - 1)
		found = parse_map_line(text, (size_t)(newline ? newline - text : got), start,
				       &size);
	if (!found || address - *start >= size) {
		jit->stamp.size = UINT64_MAX; /* the next poll starts anew */
		return false;
	}
	copy_text(name, PROF_MAX_TEXT + 1, found);
	return true;
}
