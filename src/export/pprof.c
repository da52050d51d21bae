/*
 * The fields are those of pprof's profile.proto. Its lists may be interleaved, so each entry is
 * compressed as soon as it is made, and only the strings are kept until the end.
 *
 * Addresses are those inside the ELF file. Every mapping therefore spans the whole address space,
 * which pprof takes to mean that they need no relocation.
 */
#include "pprof.h"

#include "labels.h"

#include <zlib.h>

enum pprof_field {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
	PPROF_DURATION = 10,
	PPROF_PERIOD_TYPE,
	PPROF_PERIOD,
	PPROF_DEFAULT_TYPE = 14,

	PPROF_SAMPLE_LOCATIONS = 1,
	PPROF_SAMPLE_VALUES,
	PPROF_SAMPLE_LABEL,
	PPROF_LOCATION_LINE = 4,
};

/* A mapping, function or location: what tells it from the others. */
struct pprof_object {
	uint32_t field, parts[3];
};

struct pprof {
	const struct profile *profile;
	FILE *out;
	z_stream deflater;
	struct bytes pending, message, part; /* each is nested in the one before */
	struct texts strings;
	struct table objects;
	VEC(uint32_t) locations, string_ids; /* by the profile's node and text; 0 until needed */
	bool failed;
};

static void pprof_put_number(struct bytes *to, unsigned field, uint64_t value)
{
	bytes_add_varint(to, field << 3);
	bytes_add_varint(to, value);
}

/* The fields from 1 on. Zero is the default, and is left out. */
static void pprof_put_numbers(struct bytes *to, const uint64_t *values, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if (values[i])
			pprof_put_number(to, i + 1, values[i]);
}

/* Moves all of `from` into a field. */
static void pprof_nest(struct bytes *to, unsigned field, struct bytes *from)
{
	bytes_add_varint(to, field << 3 | 2);
	bytes_add_varint(to, from->count);
	bytes_add(to, from->at, from->count);
	to->failed |= from->failed;
	from->count = 0;
}

static void pprof_compress(struct pprof *pprof, int flush)
{
	z_stream *deflater = &pprof->deflater;
	uint8_t chunk[4 * KIB];

	deflater->next_in = pprof->pending.at;
	deflater->avail_in = (unsigned)pprof->pending.count;
	pprof->pending.count = 0;
	pprof->failed |= pprof->pending.failed;
	for (deflater->avail_out = 0; !pprof->failed && !deflater->avail_out;) {
		deflater->next_out = chunk;
		deflater->avail_out = sizeof(chunk);
		deflate(deflater, flush);
		fwrite(chunk, 1, sizeof(chunk) - deflater->avail_out, pprof->out);
	}
}

static void pprof_end_message(struct pprof *pprof, enum pprof_field field)
{
	pprof_nest(&pprof->pending, field, &pprof->message);
	if (pprof->pending.count >= 16 * KIB)
		pprof_compress(pprof, Z_NO_FLUSH);
}

static uint32_t pprof_string(struct pprof *pprof, const char *text, const char *suffix)
{
	uint32_t id = label_intern(&pprof->strings, text, suffix);

	pprof->failed |= !id;
	return id;
}

/* The string for one of the profile's texts, or for none. */
static uint32_t pprof_text(struct pprof *pprof, uint32_t text)
{
	uint32_t *id = &pprof->string_ids.at[text];

	if (text && !*id)
		*id = pprof_string(pprof, texts_get(&pprof->profile->texts, text), "");
	return *id;
}

/* Whether the object has yet to be written. */
static bool pprof_is_new(struct pprof *pprof, const struct pprof_object *object, uint64_t *id)
{
	bool added;
	const void *entry = table_put(&pprof->objects, object, &added);

	pprof->failed |= !entry;
	*id = entry ? table_id(&pprof->objects, entry) : 0;
	return entry && added;
}

/* `name` and `symbol` are strings, `place` is the profile's. */
static uint32_t pprof_location(struct pprof *pprof, uint32_t name, uint32_t symbol, uint32_t dso,
			       uint32_t place_id)
{
	const struct profile_place *place =
		place_id ? table_entry(&pprof->profile->places, place_id) : NULL;
	uint32_t build_id = place ? pprof_text(pprof, place->build_id) : 0;
	/* The last field, has_functions, keeps pprof from taking names from local files. */
	uint64_t mapping[] = { 0, 0, UINT64_MAX, 0, dso, build_id, true };
	uint64_t function[] = { 0, name, symbol }, location[3] = { 0 };

	if (dso &&
	    pprof_is_new(pprof, &(struct pprof_object){ PPROF_MAPPING, { dso, build_id } }, mapping)) {
		pprof_put_numbers(&pprof->message, mapping, COUNT_OF(mapping));
		pprof_end_message(pprof, PPROF_MAPPING);
	}
	if (pprof_is_new(pprof, &(struct pprof_object){ PPROF_FUNCTION, { name, symbol } },
			 function)) {
		pprof_put_numbers(&pprof->message, function, COUNT_OF(function));
		pprof_end_message(pprof, PPROF_FUNCTION);
	}
	if (pprof_is_new(pprof, &(struct pprof_object){ PPROF_LOCATION, { name, dso, place_id } },
			 location)) {
		location[1] = mapping[0];
		/* pprof looks an address up as it is, so a caller's must lie inside the call. */
		if (place && !(place->flags & PROF_FRAME_OFFSET))
			location[2] = place->address - (place->flags & PROF_FRAME_RETURN);
		pprof_put_numbers(&pprof->message, location, COUNT_OF(location));
		pprof_put_numbers(&pprof->part, function, 1);
		pprof_nest(&pprof->message, PPROF_LOCATION_LINE, &pprof->part);
		pprof_end_message(pprof, PPROF_LOCATION);
	}
	return (uint32_t)location[0];
}

static uint32_t pprof_node_location(struct pprof *pprof, const struct profile_node *node)
{
	const struct profile_function_key *function =
		table_entry(&pprof->profile->functions, node->function);
	const char *text = texts_get(&pprof->profile->texts, function->name);
	uint32_t name = node->guessed ? pprof_string(pprof, text, LABEL_GUESSED)
				      : pprof_text(pprof, function->name);
	uint32_t symbol = pprof_text(pprof, function->symbol);

	/* pprof cuts (..) and <..> out of a name that equals its system name. */
	if (symbol == name && text[strcspn(text, "(<")])
		symbol = 0;
	return pprof_location(pprof, name, symbol, pprof_text(pprof, function->dso), node->place);
}

static uint32_t pprof_marker(struct pprof *pprof, const char *name)
{
	return pprof_location(pprof, pprof_string(pprof, name, ""), 0, 0, 0);
}

static uint64_t pprof_round(double value)
{
	return value < 0x1p63 ? (uint64_t)(int64_t)(value + 0.5) : INT64_MAX;
}

/* Ends a sample's list of locations, and adds its two values for each event. */
static void pprof_put_values(struct pprof *pprof, uint32_t event, uint64_t samples, double weight)
{
	pprof_nest(&pprof->message, PPROF_SAMPLE_LOCATIONS, &pprof->part);
	for (uint32_t id = 1; id <= pprof->profile->events.count; id++) {
		bytes_add_varint(&pprof->part, id == event ? samples : 0);
		bytes_add_varint(&pprof->part, id == event ? pprof_round(weight) : 0);
	}
	pprof_nest(&pprof->message, PPROF_SAMPLE_VALUES, &pprof->part);
}

static void pprof_put_type(struct pprof *pprof, enum pprof_field field, uint32_t name,
			   uint32_t unit)
{
	pprof_put_number(&pprof->message, 1, name);
	pprof_put_number(&pprof->message, 2, unit);
	pprof_end_message(pprof, field);
}

static void pprof_put_events(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	bool has_default = false;

	for (uint32_t id = 1; id <= profile->events.count; id++) {
		const struct profile_event *event = table_entry(&profile->events, id);
		const char *text = texts_get(&profile->texts, event->key.name);
		uint32_t name = pprof_text(pprof, event->key.name);
		uint32_t unit = pprof_text(pprof, event->unit);
		uint32_t counted = pprof_string(pprof, text, "-samples");
		uint64_t samples = event->samples + event->lost;

		pprof_put_type(pprof, PPROF_SAMPLE_TYPE, counted, pprof_string(pprof, "count", ""));
		pprof_put_type(pprof, PPROF_SAMPLE_TYPE, name, unit);
		if (samples && !has_default) {
			has_default = true;
			pprof_put_type(pprof, PPROF_PERIOD_TYPE, name, unit);
			pprof_put_number(&pprof->pending, PPROF_PERIOD,
					 pprof_round(event->weight / (double)samples));
			pprof_put_number(&pprof->pending, PPROF_DURATION, event->duration);
			pprof_put_number(&pprof->pending, PPROF_DEFAULT_TYPE, name);
		}
		if (event->lost) {
			bytes_add_varint(&pprof->part, pprof_marker(pprof, "[lost]"));
			pprof_put_values(pprof, id, event->lost, event->lost_weight);
			pprof_end_message(pprof, PPROF_SAMPLE);
		}
	}
}

static void pprof_put_samples(struct pprof *pprof)
{
	static const char label_names[][5] = { "comm", "pid", "tid" };
	static const uint8_t label_keys[] = { KEY_COMM, KEY_PID, KEY_TID };
	const struct profile *profile = pprof->profile;
	uint32_t labels[COUNT_OF(label_keys)], cut = 0;

	for (size_t i = 0; i < COUNT_OF(labels); i++)
		labels[i] = pprof_string(pprof, label_names[i], "");
	for (uint32_t id = 1; id <= profile->nodes.count; id++)
		pprof->locations.at[id] = pprof_node_location(pprof, table_entry(&profile->nodes, id));
	table_each(struct profile_cell, cell, &profile->cells) {
		const struct profile_group *group = table_entry(&profile->groups, cell->key.group);

		if (cell->key.truncated && !cut)
			cut = pprof_marker(pprof, "[truncated]");
		for (uint32_t id = cell->key.node; id;
		     id = ((struct profile_node *)table_entry(&profile->nodes, id))->caller)
			bytes_add_varint(&pprof->part, pprof->locations.at[id]);
		if (cell->key.truncated)
			bytes_add_varint(&pprof->part, cut);
		pprof_put_values(pprof, group->event, cell->samples, cell->weight);
		for (size_t i = 0; i < COUNT_OF(labels); i++) {
			uint32_t value = group->values[label_keys[i]];

			/* A key, and a string or a number. */
			pprof_put_number(&pprof->part, 1, labels[i]);
			pprof_put_number(&pprof->part, i ? 3 : 2,
					 i ? (uint64_t)(int32_t)value : pprof_text(pprof, value));
			pprof_nest(&pprof->message, PPROF_SAMPLE_LABEL, &pprof->part);
		}
		pprof_end_message(pprof, PPROF_SAMPLE);
	}
}

static void *pprof_alloc(void *context, unsigned count, unsigned size)
{
	(void)context;
	return mem_resize(NULL, (size_t)count * size);
}

static void pprof_free(void *context, void *block)
{
	(void)context;
	mem_free(block);
}

bool pprof_write(FILE *out, const struct profile *profile, const struct notes *notes)
{
	enum { LEVEL = 4, WINDOW_BITS = 15, WITH_GZIP = 16, MEMORY_LEVEL = 8 };
	struct pprof pprof = { 0 };

	(void)notes;
	pprof.profile = profile;
	pprof.out = out;
	pprof.objects.entry_size = pprof.objects.key_size = sizeof(struct pprof_object);
	pprof.deflater.zalloc = pprof_alloc;
	pprof.deflater.zfree = pprof_free;
	pprof.failed = deflateInit2(&pprof.deflater, LEVEL, Z_DEFLATED, WITH_GZIP + WINDOW_BITS,
				    MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK ||
		       !vec_extend(&pprof.locations, profile->nodes.count + 1) ||
		       !vec_extend(&pprof.string_ids, profile->texts.index.count + 1);
	if (!pprof.failed) {
		pprof_put_events(&pprof);
		pprof_put_samples(&pprof);
		for (uint32_t id = 0; id <= pprof.strings.index.count; id++) {
			const char *text = id ? texts_get(&pprof.strings, id) : "";

			bytes_add(&pprof.message, text, strlen(text));
			pprof_end_message(&pprof, PPROF_STRING);
		}
		pprof_compress(&pprof, Z_FINISH);
	}
	deflateEnd(&pprof.deflater);
	mem_free(pprof.pending.at);
	mem_free(pprof.message.at);
	mem_free(pprof.part.at);
	mem_free(pprof.locations.at);
	mem_free(pprof.string_ids.at);
	texts_free(&pprof.strings);
	table_free(&pprof.objects);
	return !pprof.failed;
}
