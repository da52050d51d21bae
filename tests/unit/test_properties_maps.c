/* Address spaces against a model that keeps one entry for each address. */
#include "check.h"
#include "random.h"

#include "src/modules/maps.h"

#define ADDRESSES 96
#define SPACES 4
#define MODULE_COUNT 5

struct world {
	uint64_t base; /* the lowest address */
	struct module modules[MODULE_COUNT];
	struct maps *spaces[SPACES];
	struct model {
		struct module *module[ADDRESSES];
		uint64_t offset[ADDRESSES];
	} models[SPACES];
};

static bool map_or_unmap(struct world *world, size_t space)
{
	uint64_t start = random_below(ADDRESSES), offset = random_number();
	uint64_t most = random_below(4) ? LESSER(8, ADDRESSES - start) : ADDRESSES - start;
	uint64_t end = start + random_below(most + 1);
	struct module *module =
		random_below(5) ? &world->modules[random_below(MODULE_COUNT)] : NULL;

	for (uint64_t at = start; at < end; at++) {
		world->models[space].module[at] = module;
		world->models[space].offset[at] = offset + at - start;
	}
	return maps_put(&world->spaces[space],
			(struct map){ world->base + start, world->base + end, offset, module });
}

static void fork_into(struct world *world, size_t child, size_t parent)
{
	struct maps *shared = maps_share(world->spaces[parent]);

	maps_drop(&world->spaces[child]);
	world->spaces[child] = shared;
	world->models[child] = world->models[parent];
}

static bool agrees(const struct world *world, size_t space)
{
	const struct model *model = &world->models[space];

	for (uint64_t at = 0; at < ADDRESSES; at++) {
		const struct map *map = maps_find(world->spaces[space], world->base + at);

		if (!CHECK((map ? map->module : NULL) == model->module[at]) ||
		    (map &&
		     !CHECK_EQUAL(map->offset + world->base + at - map->start, model->offset[at])))
			return false;
	}
	return CHECK(!maps_find(world->spaces[space], world->base - 1)) &&
	       CHECK(!maps_find(world->spaces[space], world->base + ADDRESSES));
}

static bool live_through(uint64_t seed)
{
	struct world world = { .base = seed % 2 ? 0 : UINT64_MAX - ADDRESSES };
	bool holds = true;

	for (int step = 0; holds && step < 150; step++) {
		size_t space = random_below(SPACES), action = random_below(40);

		if (action == 0) {
			maps_drop(&world.spaces[space]);
			memset(&world.models[space], 0, sizeof(world.models[space]));
		} else if (action < 5) {
			fork_into(&world, space, random_below(SPACES));
		} else {
			holds = CHECK(map_or_unmap(&world, space));
		}
		for (space = 0; holds && space < SPACES; space++)
			holds = agrees(&world, space);
	}
	for (size_t space = 0; space < SPACES; space++)
		maps_drop(&world.spaces[space]);
	for (size_t i = 0; i < MODULE_COUNT; i++)
		holds &= CHECK_EQUAL(world.modules[i].references, 0);
	return holds;
}

static void maps_unmaps_forks_and_execs_agree_with_the_model(void)
{
	for_seeds(100, live_through);
}

int main(void)
{
	RUN(maps_unmaps_forks_and_execs_agree_with_the_model);
	return check_status();
}
