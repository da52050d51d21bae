#include "heading.h"

#include "../base/mem.h"
#include "../base/parse.h"

static char *heading_copy(struct cursor payload)
{
	char *text = mem_alloc(payload.left + 1);

	return text ? memcpy(text, payload.at, payload.left) : NULL;
}

/* Ends `text` at `separator`, and returns what follows it. */
static char *heading_split(char *text, char separator)
{
	char *end = strchr(text, separator);

	if (!end)
		return text + strlen(text);
	*end = '\0';
	return end + 1;
}

static void heading_unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from && to - text < PROF_MAX_TEXT; to++) {
		char digits[3] = "";
		const char *at = digits;
		uint64_t byte;

		if (starts_with(from, "\\x"))
			copy_text(digits, sizeof(digits), from + 2);
		if (take_hex(&at, &byte) && at == digits + 2) {
			*to = (char)byte;
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
}

/* Takes the line at `*text` apart; leaves its key there and returns its value. */
static char *heading_take_line(char **text)
{
	char *line = *text;

	*text = heading_split(line, '\n');

	char *value = heading_split(line, ':');

	value += *value == ' ';
	heading_unescape(value);
	return value;
}

static uint64_t heading_number(const char *text)
{
	uint64_t value;

	return parse_number(text, &value) ? value : 0;
}

/* The head's line for an event and the tail's have different words. */
static void heading_read_event(struct heading *heading, size_t index, char *words, bool in_head)
{
	struct prof_event *event = &heading->events[index];
	const struct {
		const char *word;
		bool in_head;
		uint64_t *number;
	} fields[] = {
		{ "frequency", true, &event->frequency },
		{ "period", true, &event->period },
		{ "step", true, &heading->steps[index] },
		{ "count", false, &event->count },
		{ "enabled", false, &event->enabled_time },
		{ "running", false, &event->running_time },
	};

	if (in_head)
		*event = (struct prof_event){ .index = (uint32_t)index, .name = words, .unit = "" };
	for (words = heading_split(words, ' '); *words;) {
		char *word = words;

		words = heading_split(word, ' ');

		const char *value = heading_split(word, '=');

		if (in_head && strcmp(word, "unit") == 0)
			event->unit = value;
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			if (fields[i].in_head == in_head && strcmp(word, fields[i].word) == 0)
				*fields[i].number = heading_number(value);
	}
}

bool heading_read_head(struct heading *heading, struct cursor payload, const char *name,
		       struct error *error)
{
	struct prof_info *info = &heading->info;
	uint64_t version = 0, cpu_count = 0;
	const struct {
		const char *key;
		const char **text;
		uint64_t *number;
	} fields[] = {
		{ "format", NULL, &version },	    { "writer", &info->writer, NULL },
		{ "host", &info->host, NULL },	    { "kernel", &info->kernel, NULL },
		{ "arch", &info->arch, NULL },	    { "cpu", &info->cpu_model, NULL },
		{ "cpus", NULL, &cpu_count },	    { "options", &info->options, NULL },
		{ "target", &info->target, NULL },  { "stacks", &info->stacks, NULL },
		{ "clock", &info->clock, NULL },    { "start", NULL, &info->start_time },
		{ "wall", NULL, &info->wall_time }, { "tick", NULL, &heading->tick },
	};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (fields[i].text)
			*fields[i].text = "";
	heading->text = heading_copy(payload);
	if (!heading->text)
		return fail_memory(error);
	for (char *rest = heading->text; *rest;) {
		const char *key = rest;
		char *value = heading_take_line(&rest);

		if (strcmp(key, "event") == 0 && info->event_count++ < PROF_MAX_EVENTS)
			heading_read_event(heading, info->event_count - 1, value, true);
		for (size_t i = 0; i < COUNT_OF(fields); i++) {
			if (strcmp(key, fields[i].key) != 0)
				continue;
			if (fields[i].text)
				*fields[i].text = value;
			else
				*fields[i].number = heading_number(value);
		}
	}
	if (version > PROF_FORMAT_VERSION) {
		fail(error, "%s has format version %" PRIu64 ", and this prof reads up to %d", name,
		     version, PROF_FORMAT_VERSION);
		return advise(error, "read it with a newer prof, such as the one that wrote it");
	}
	if (!version || info->event_count > PROF_MAX_EVENTS) {
		fail(error, "%s is malformed: its first block has %s", name,
		     version ? "too many events" : "no format version");
		return advise(error, "record again");
	}
	heading->tick = GREATER(heading->tick, 1);
	info->format_version = (unsigned)version;
	info->cpu_count = (uint32_t)LESSER(cpu_count, PROF_MAX_CPUS);
	info->end_time = info->start_time;
	info->events = heading->events;
	info->notes = heading->notes;
	return true;
}

bool heading_read_tail(struct heading *heading, struct cursor payload)
{
	struct prof_info *info = &heading->info;
	char *text = heading_copy(payload);
	size_t index = 0;

	if (!text)
		return false;
	for (char *rest = text; *rest;) {
		const char *key = rest;
		char *value = heading_take_line(&rest);

		if (strcmp(key, "end") == 0)
			info->end_time = GREATER(info->end_time, heading_number(value));
		else if (strcmp(key, "event") == 0 && index < info->event_count)
			heading_read_event(heading, index++, value, false);
	}
	mem_free(text);
	info->complete = true;
	return true;
}

bool heading_add_note(struct heading *heading, const char *cause, const char *remedy)
{
	if (heading->info.note_count == HEADING_MAX_NOTES)
		return true;
	for (size_t i = 0; i < heading->info.note_count; i++)
		if (strcmp(heading->notes[i].cause, cause) == 0)
			return true;

	size_t cause_size = strlen(cause) + 1, remedy_size = strlen(remedy) + 1;
	char *both = mem_alloc(cause_size + remedy_size);

	if (!both)
		return false;
	heading->notes[heading->info.note_count++] = (struct prof_note){
		.cause = memcpy(both, cause, cause_size),
		.remedy = memcpy(both + cause_size, remedy, remedy_size),
	};
	return true;
}

void heading_free(struct heading *heading)
{
	for (size_t i = 0; i < heading->info.note_count; i++)
		mem_free((char *)heading->notes[i].cause);
	mem_free(heading->text);
	memset(heading, 0, sizeof(*heading));
}
