#include "maps.h"

/* No record tells of an munmap, so the kernel's limit, by default as high, does not bound them. */
#define MOST_RANGES 65536

/* The index of the first range that ends after `address`. */
static size_t first_ending_after(const struct maps *maps, uint64_t address)
{
	size_t low = 0, high = maps->ranges.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (maps->ranges.at[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

const struct map *maps_find(const struct maps *maps, uint64_t address)
{
	size_t index = maps ? first_ending_after(maps, address) : 0;

	if (!maps || index == maps->ranges.count || maps->ranges.at[index].start > address)
		return NULL;
	return &maps->ranges.at[index];
}

struct maps *maps_share(struct maps *maps)
{
	if (maps)
		maps->references++;
	return maps;
}

void maps_drop(struct maps **maps)
{
	if (*maps && !--(*maps)->references) {
		vec_each(map, &(*maps)->ranges)
			module_release(map->module);
		vec_free(&(*maps)->ranges);
		mem_free(*maps);
	}
	*maps = NULL;
}

static bool maps_unshare(struct maps **maps)
{
	if (*maps && (*maps)->references == 1)
		return true;
	struct maps *own = mem_alloc(sizeof(*own));

	if (!own || (*maps && !vec_reserve(&own->ranges, (*maps)->ranges.count))) {
		mem_free(own);
		return false;
	}
	own->references = 1;
	for (; *maps && own->ranges.count < (*maps)->ranges.count; own->ranges.count++) {
		own->ranges.at[own->ranges.count] = (*maps)->ranges.at[own->ranges.count];
		module_hold(own->ranges.at[own->ranges.count].module);
	}
	maps_drop(maps);
	*maps = own;
	return true;
}

bool maps_put(struct maps **maps, struct map map)
{
	if (map.end <= map.start)
		return true;
	if (!maps_unshare(maps) || !vec_reserve(&(*maps)->ranges, 2))
		return false;

	struct map *ranges = (*maps)->ranges.at, pieces[3];
	size_t first = first_ending_after(*maps, map.start), end = first, count = 0;

	while (end < (*maps)->ranges.count && ranges[end].start < map.end)
		end++;
	if (first < end && ranges[first].start < map.start) {
		pieces[count] = ranges[first];
		pieces[count++].end = map.start;
	}
	if (map.module)
		pieces[count++] = map;
	if (first < end && ranges[end - 1].end > map.end) {
		pieces[count] = ranges[end - 1];
		pieces[count].offset += map.end - pieces[count].start;
		pieces[count++].start = map.end;
	}
	if ((*maps)->ranges.count - (end - first) + count > MOST_RANGES)
		count = 0;
	for (size_t i = 0; i < count; i++)
		module_hold(pieces[i].module);
	for (size_t i = first; i < end; i++)
		module_release(ranges[i].module);
	vec_splice(&(*maps)->ranges, first, end - first, count);
	memcpy(ranges + first, pieces, count * sizeof(*pieces));
	return true;
}
