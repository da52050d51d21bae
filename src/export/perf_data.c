/*
 * perf.data, in our own byte order: the header, the records, and then what is known only at the
 * end, which is the events' names and attributes.
 *
 * Only samples have a time, so perf takes the records in the order of the file. A thread's COMM
 * and MMAP records come just before the first sample that needs them. An address means the same
 * in every process (see perf_stubs.h), so forks, execs, exits and reused pids change nothing.
 */
#include "perf_data.h"

#include "../base/sys.h"
#include "../capture/event.h"
#include "labels.h"
#include "perf_stubs.h"

#include <sys/stat.h>
#include <unistd.h>

#define PERF_DATA_FILE "perf.data"
#define PERF_DATA_KALLSYMS "kallsyms"
#define PERF_DATA_MAGIC UINT64_C(0x32454c4946524550) /* PERFILE2 */
#define PERF_DATA_HEADER_WORDS 13
#define PERF_DATA_EVENT_NAMES (1 << 12) /* HEADER_EVENT_DESC */
#define PERF_DATA_LOST_SAMPLES 13
#define PERF_DATA_FIELDS \
	(1 << 16 /* IDENTIFIER */ | ABI_SAMPLE_IP | ABI_SAMPLE_TID | ABI_SAMPLE_TIME | \
	 1 << 7 /* CPU */ | ABI_SAMPLE_PERIOD | ABI_SAMPLE_CALLCHAIN)

/* What perf has been told in this epoch. */
struct perf_known {
	struct perf_known_key {
		enum { KNOWN_FRAME, KNOWN_THREAD, KNOWN_MAP } kind;
		uint32_t id, module; /* the id is a frame's, or a tid */
	} key;
	uint64_t value; /* a frame's address, or the id of the thread that last had the tid + 1 */
};

struct perf_event_key {
	uint32_t name, repeat; /* the latter where one recording has the name more than once */
};

struct perf_data {
	const char *path;
	int folder, fd, kallsyms;
	bool started, made_folder, made_stubs;
	struct stubs stubs; /* its `failure` is ours too */
	struct bytes out;
	uint64_t flushed;
	struct table known, events;
	uint32_t epoch, event_ids[PROF_MAX_EVENTS];
};

struct perf_data *perf_data_open(const char *folder, const struct notes *notes, struct error *error)
{
	struct perf_data *data = mem_alloc(sizeof(*data));

	(void)notes;
	if (!data) {
		fail_memory(error);
		return NULL;
	}
	data->path = folder;
	data->folder = data->fd = data->kallsyms = -1;
	data->known = TABLE_OF(struct perf_known, key);
	data->events.entry_size = data->events.key_size = sizeof(struct perf_event_key);
	stubs_init(&data->stubs);
	return data;
}

static void perf_put_word(struct perf_data *data, uint64_t word)
{
	bytes_add(&data->out, &word, sizeof(word));
}

static void perf_put_halves(struct perf_data *data, uint32_t first, uint32_t second)
{
	bytes_add(&data->out, (uint32_t[]){ first, second }, sizeof(uint64_t));
}

/* Texts are padded to whole words. */
static uint32_t perf_text_words(const char *text)
{
	return (uint32_t)strlen(text) / 8 + 1;
}

static void perf_put_text(struct perf_data *data, const char *text)
{
	size_t size = strlen(text);

	bytes_add(&data->out, text, size);
	bytes_add(&data->out, &(uint64_t){ 0 }, 8 - size % 8);
}

static void perf_begin_record(struct perf_data *data, uint32_t type, bool in_kernel, size_t words)
{
	struct abi_header header = { type, in_kernel ? ABI_MISC_KERNEL : ABI_MISC_USER,
				     (uint16_t)(8 + 8 * words) };

	bytes_add(&data->out, &header, sizeof(header));
}

static void perf_flush(struct perf_data *data)
{
	data->flushed += data->out.count;
	stubs_flush(&data->stubs, data->fd, &data->out);
}

/* Sets a value, and returns where it is; `changed` tells whether that was news. */
static struct perf_known *perf_known(struct perf_data *data, unsigned kind, uint32_t id,
				     uint32_t module)
{
	struct perf_known *known =
		table_put(&data->known, &(struct perf_known_key){ kind, id, module }, NULL);

	if (!known)
		data->stubs.failure = -ENOMEM;
	return known;
}

/* Whether `value` is new for this key. */
static bool perf_learn(struct perf_data *data, unsigned kind, uint32_t id, uint32_t module,
		       uint32_t value)
{
	struct perf_known *known = perf_known(data, kind, id, module);

	if (!known || known->value == value)
		return false;
	known->value = value;
	return true;
}

/* For each thread, since perf keeps a reused tid with the maps of its first process. */
static void perf_put_map(struct perf_data *data, uint32_t pid, uint32_t tid, uint64_t address)
{
	uint64_t start = address & -STUB_MODULE_SIZE;
	bool in_kernel = start >= STUB_KERNEL_START;
	char path[STUB_PATH_ROOM];

	if (in_kernel)
		pid = tid = UINT32_MAX;
	if (!perf_learn(data, KNOWN_MAP, tid, (uint32_t)(start >> 32), 1))
		return;
	stubs_path(&data->stubs, start, path);
	perf_begin_record(data, ABI_RECORD_MMAP, in_kernel, 4 + perf_text_words(path));
	perf_put_halves(data, pid, tid);
	perf_put_word(data, start);
	perf_put_word(data, STUB_MODULE_SIZE);
	perf_put_word(data, start == STUB_KERNEL_START ? start : 0);
	perf_put_text(data, path);
}

static uint64_t perf_frame_address(struct perf_data *data, const struct prof_frame *frame)
{
	struct perf_known *known = perf_known(data, KNOWN_FRAME, frame->id, 0);

	if (known && (!known->value || !frame->id))
		known->value = stubs_address(&data->stubs, frame);
	return known ? known->value : 0;
}

/* A stack of one frame that is no code. Valid until the next call with `frame`. */
static const struct prof_stack *perf_marker(struct prof_stack *stack, struct prof_frame *frame,
					    const char *name)
{
	static const struct prof_module none = { .path = "[unknown]" };

	frame->module = &none;
	frame->func = frame->symbol = name;
	stack->frame = frame;
	return stack;
}

static void perf_put_sample(struct perf_data *data, const struct prof_record *sample)
{
	const struct prof_thread *thread = sample->thread;
	uint32_t pid = (uint32_t)thread->process->pid, tid = (uint32_t)thread->tid;
	uint64_t chain[2 * (PROF_MAX_DEPTH + 2)], previous = 0;
	struct prof_stack cut = { 0 };
	struct prof_frame cut_frame = { 0 };
	size_t count = 0;

	if (perf_learn(data, KNOWN_THREAD, tid, 0, thread->id + 1)) {
		uint32_t id = label_intern(&data->stubs.texts, thread->comm, "");
		const char *comm = id ? texts_get(&data->stubs.texts, id) : "";

		data->out.failed |= !id;
		perf_begin_record(data, ABI_RECORD_COMM, false, 1 + perf_text_words(comm));
		perf_put_halves(data, pid, tid);
		perf_put_text(data, comm);
	}
	for (const struct prof_stack *stack = sample->stack; stack;) {
		uint64_t address = perf_frame_address(data, stack->frame);

		if (!address)
			return;
		if ((address ^ previous) >= STUB_MODULE_SIZE || !count)
			perf_put_map(data, pid, tid, address);
		if ((address ^ previous) >= STUB_KERNEL_START || !count)
			chain[count++] =
				address >= STUB_KERNEL_START ? ABI_CONTEXT_KERNEL : ABI_CONTEXT_USER;
		chain[count++] = previous = address;
		stack = stack->caller;
		if (!stack && sample->stop != PROF_STOP_WHOLE && !cut.frame)
			stack = perf_marker(&cut, &cut_frame, "[truncated]");
	}
	perf_begin_record(data, ABI_RECORD_SAMPLE, chain[0] == ABI_CONTEXT_KERNEL, 7 + count);
	perf_put_word(data, data->event_ids[sample->event->index]);
	perf_put_word(data, chain[1]);
	perf_put_halves(data, pid, tid);
	perf_put_word(data, sample->time);
	perf_put_halves(data, sample->cpu, 0);
	perf_put_word(data, sample->period);
	perf_put_word(data, count);
	bytes_add(&data->out, chain, count * sizeof(*chain));
}

/* perf only counts lost samples. One sample of their weight gives them their share too. */
static void perf_put_lost(struct perf_data *data, const struct prof_event *event, uint64_t time)
{
	static const struct prof_process nobody = { .pid = -1 };
	static const struct prof_thread thread = { UINT32_MAX - 1, -1, "[lost]", &nobody };
	struct prof_stack stack = { 0 };
	struct prof_frame frame = { 0 };
	struct prof_record sample = { 0 };

	sample.time = time;
	sample.event = event;
	sample.thread = &thread;
	sample.stack = perf_marker(&stack, &frame, thread.comm);
	sample.period = event->lost *
			(event->samples ? event->weight / event->samples : GREATER(event->period, 1));
	perf_put_sample(data, &sample);
	perf_begin_record(data, PERF_DATA_LOST_SAMPLES, false, 1);
	perf_put_word(data, event->lost);
}

static int perf_create(struct perf_data *data, const char *name)
{
	int fd = data->stubs.failure ? -1 : sys_open_at(data->folder, name, O_WRONLY | O_CREAT | O_EXCL);

	if (fd < 0 && !data->stubs.failure)
		data->stubs.failure = fd;
	return fd;
}

/* All three names must be new, so no file is replaced and no link is followed. */
static void perf_start(struct perf_data *data)
{
	data->started = true;
	data->made_folder = mkdirat(AT_FDCWD, data->path, 0700) == 0;
	if (data->made_folder || errno == EEXIST)
		data->folder = sys_open(data->path, O_RDONLY | O_DIRECTORY);
	else
		data->folder = -errno;
	data->made_stubs = data->folder >= 0 && mkdirat(data->folder, STUB_FOLDER, 0700) == 0;
	if (!data->made_stubs)
		data->stubs.failure = data->folder < 0 ? data->folder : -errno;
	data->fd = perf_create(data, PERF_DATA_FILE);
	data->kallsyms = perf_create(data, PERF_DATA_KALLSYMS);
	for (int i = 0; i < PERF_DATA_HEADER_WORDS; i++)
		perf_put_word(data, 0);
	/* perf warns if the kernel has no map. */
	perf_put_map(data, 0, 0, STUB_KERNEL_START);
}

bool perf_data_add(struct perf_data *data, const struct prof_info *info,
		   const struct prof_record *record)
{
	if (record->kind == PROF_START || record->epoch != data->epoch)
		table_free(&data->known);
	data->epoch = record->epoch;
	if (!data->started)
		perf_start(data);
	if (data->stubs.failure)
		return data->stubs.failure != -ENOMEM;
	if (record->kind == PROF_SAMPLE)
		perf_put_sample(data, record);
	for (size_t i = 0; record->kind == PROF_START && i < info->event_count; i++) {
		const char *name = info->events[i].name;
		struct perf_event_key key = { label_intern(&data->stubs.texts, name, ""), 0 };

		for (size_t earlier = 0; earlier < i; earlier++)
			key.repeat += strcmp(info->events[earlier].name, name) == 0;

		const void *event = table_put(&data->events, &key, NULL);

		if (!key.name || !event)
			return false;
		data->event_ids[i] = table_id(&data->events, event);
	}
	for (size_t i = 0; record->kind == PROF_END && i < info->event_count; i++)
		if (info->events[i].lost)
			perf_put_lost(data, &info->events[i], info->end_time);
	if (data->out.count >= 64 * KIB || data->out.failed)
		perf_flush(data);
	return true;
}

static const char *perf_put_attr(struct perf_data *data, uint32_t id)
{
	const struct perf_event_key *key = table_entry(&data->events, id);
	const char *name = texts_get(&data->stubs.texts, key->name);
	struct abi_attr attr = { 0 };
	struct event event;
	struct error unknown;

	/* perf wants a tracepoint's format, which we don't have. It shows the name in any case. */
	attr.type = ABI_SOFTWARE;
	if (event_parse(&event, name, &unknown) && event.type != ABI_TRACEPOINT) {
		attr.type = event.type;
		attr.config = event.config;
	}
	attr.size = sizeof(attr);
	attr.sample_type = PERF_DATA_FIELDS;
	bytes_add(&data->out, &attr, sizeof(attr));
	return name;
}

static uint64_t perf_position(const struct perf_data *data)
{
	return data->flushed + data->out.count;
}

/* After the records: the list of sections, each event's id, its attr, and the section of names. */
static void perf_finish(struct perf_data *data)
{
	enum { HEADER = 8 * PERF_DATA_HEADER_WORDS, ATTR = sizeof(struct abi_attr), ENTRY = ATTR + 16 };
	uint32_t count = (uint32_t)data->events.count;
	uint64_t end = perf_position(data), ids = end + 16, attrs = ids + (uint64_t)8 * count;
	uint64_t attrs_size = (uint64_t)ENTRY * count, names_size = 8;
	uint64_t header[PERF_DATA_HEADER_WORDS] = {
		PERF_DATA_MAGIC, HEADER, ENTRY, attrs, attrs_size, HEADER, end - HEADER, 0, 0,
		PERF_DATA_EVENT_NAMES
	};

	table_each(struct perf_event_key, key, &data->events)
		names_size += ENTRY + 8 * perf_text_words(texts_get(&data->stubs.texts, key->name));
	perf_put_word(data, attrs + attrs_size);
	perf_put_word(data, names_size);
	for (uint32_t id = 1; id <= count; id++)
		perf_put_word(data, id);
	for (uint32_t id = 1; id <= count; id++, ids += 8) {
		perf_put_attr(data, id);
		perf_put_word(data, ids);
		perf_put_word(data, 8);
	}
	perf_put_halves(data, count, ATTR);
	for (uint32_t id = 1; id <= count; id++) {
		const char *name = perf_put_attr(data, id);

		perf_put_halves(data, 1, 8 * perf_text_words(name));
		perf_put_text(data, name);
		perf_put_word(data, id);
	}
	perf_flush(data);
	stubs_write(&data->stubs, data->folder, data->kallsyms);
	lseek(data->fd, 0, SEEK_SET);
	bytes_add(&data->out, header, sizeof(header));
	perf_flush(data);
}

bool perf_data_close(struct perf_data *data, bool complete, struct error *error)
{
	if (complete && !data->stubs.failure)
		perf_finish(data);

	int code = -data->stubs.failure;

	if (code) {
		fail(error, "can't write the folder %s: %s", data->path,
		     code == EEXIST ? "it already has perf.data, kallsyms or stubs" : strerror(code));
		advise(error, code == EOVERFLOW ? "export fewer files or samples"
						: "remove it, or name another with -o");
	}
	if (code || !complete) {
		if (data->fd >= 0)
			unlinkat(data->folder, PERF_DATA_FILE, 0);
		if (data->kallsyms >= 0)
			unlinkat(data->folder, PERF_DATA_KALLSYMS, 0);
		if (data->made_stubs)
			unlinkat(data->folder, STUB_FOLDER, AT_REMOVEDIR);
		if (data->made_folder)
			unlinkat(AT_FDCWD, data->path, AT_REMOVEDIR);
	}
	sys_close(&data->fd);
	sys_close(&data->kallsyms);
	sys_close(&data->folder);
	stubs_free(&data->stubs);
	table_free(&data->known);
	table_free(&data->events);
	mem_free(data->out.at);
	mem_free(data);
	return !code;
}
