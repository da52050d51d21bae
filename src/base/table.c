#include "table.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static uint32_t key_word(const void *key, size_t offset)
{
	uint32_t word;

	memcpy(&word, (const uint8_t *)key + offset, sizeof(word));
	return word;
}

static size_t home_slot(const struct table *table, const void *key)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < table->key_size; i += 4)
		hash = (hash + key_word(key, i)) * GOLDEN_RATIO;
	hash = (hash ^ hash >> 32) * GOLDEN_RATIO;
	return (size_t)(hash >> 32) & (table->slot_count - 1);
}

static bool same_key(const struct table *table, const void *a, const void *b)
{
	for (size_t i = 0; i < table->key_size; i += 4)
		if (key_word(a, i) != key_word(b, i))
			return false;
	return true;
}

/* The slot that holds `key`, or the free one where it belongs. */
static size_t slot_for(const struct table *table, const void *key)
{
	size_t slot = home_slot(table, key);

	while (table->slots[slot] && !same_key(table, table_entry(table, table->slots[slot]), key))
		slot = (slot + 1) & (table->slot_count - 1);
	return slot;
}

static bool double_slots(struct table *table)
{
	size_t count = GREATER(2 * table->slot_count, 16);
	uint32_t *slots = count <= INT32_MAX / 4 ? mem_alloc(count * sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	mem_free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	for (uint32_t id = 1; id <= table->count; id++)
		slots[slot_for(table, table_entry(table, id))] = id;
	return true;
}

void *table_find(const struct table *table, const void *key)
{
	uint32_t id = table->count ? table->slots[slot_for(table, key)] : 0;

	return id ? table_entry(table, id) : NULL;
}

void *table_put(struct table *table, const void *key, bool *added)
{
	void *entry = table_find(table, key);

	if (added)
		*added = !entry;
	if (entry)
		return entry;
	if (table->count >= table->slot_count / 8 * 5 && !double_slots(table))
		return NULL;
	if (!vec_splice_items(&table->entries, &table->room, &table->count, table->count, 0, 1,
			      table->entry_size))
		return NULL;
	table->slots[slot_for(table, key)] = (uint32_t)table->count;
	return memcpy(table_entry(table, (uint32_t)table->count), key, table->key_size);
}

/* Frees a slot, and moves up the ids that were pushed past it. */
static void vacate_slot(struct table *table, size_t gap)
{
	size_t mask = table->slot_count - 1;

	for (size_t slot = (gap + 1) & mask; table->slots[slot]; slot = (slot + 1) & mask) {
		size_t home = home_slot(table, table_entry(table, table->slots[slot]));

		if (((slot - home) & mask) >= ((slot - gap) & mask)) {
			table->slots[gap] = table->slots[slot];
			gap = slot;
		}
	}
	table->slots[gap] = 0;
}

void table_remove(struct table *table, const void *key)
{
	size_t slot = table->count ? slot_for(table, key) : 0;
	uint32_t id = table->count ? table->slots[slot] : 0;

	if (!id)
		return;
	vacate_slot(table, slot);
	if (id != table->count) {
		const void *last = table_entry(table, (uint32_t)table->count);

		table->slots[slot_for(table, last)] = id;
		memcpy(table_entry(table, id), last, table->entry_size);
	}
	table->count--;
}

void table_free(struct table *table)
{
	mem_free(table->entries);
	mem_free(table->slots);
	*table = (struct table){ .entry_size = table->entry_size, .key_size = table->key_size };
}

struct text_entry {
	uint32_t hash; /* or the next free number, where two texts have the same */
	uint32_t offset;
};

uint32_t texts_intern(struct texts *texts, const char *text)
{
	struct text_entry *entry;
	uint32_t hash = 2166136261U; /* FNV-1a */
	size_t size = 0;

	if (!texts->index.entry_size)
		texts->index = TABLE_OF(struct text_entry, hash);
	for (; text[size]; size++)
		hash = (hash ^ (uint8_t)text[size]) * 16777619U;
	for (; (entry = table_find(&texts->index, &hash)); hash++)
		if (strcmp((const char *)texts->store.at + entry->offset, text) == 0)
			return table_id(&texts->index, entry);

	if (size >= UINT32_MAX - texts->store.count || !vec_reserve(&texts->store, size + 1))
		return 0;
	entry = table_put(&texts->index, &hash, NULL);
	if (!entry)
		return 0;
	entry->offset = (uint32_t)texts->store.count;
	bytes_add(&texts->store, text, size + 1);
	return (uint32_t)texts->index.count;
}

const char *texts_get(const struct texts *texts, uint32_t id)
{
	const struct text_entry *entry = table_entry(&texts->index, id);

	return (const char *)texts->store.at + entry->offset;
}

void texts_free(struct texts *texts)
{
	table_free(&texts->index);
	vec_free(&texts->store);
}
