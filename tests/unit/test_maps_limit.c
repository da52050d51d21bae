#include "check.h"
#include "src/modules/maps.h"

#define PAGE UINT64_C(4096)
#define MOST 65536

static void a_full_address_space_forgets_and_does_not_grow(void)
{
	struct module old = { 0 }, new = { 0 };
	struct maps *maps = NULL;

	for (uint64_t at = 0; at < 4 * PAGE * (MOST + 10); at += 4 * PAGE)
		REQUIRE(maps_put(&maps, (struct map){ at, at + 3 * PAGE, 0, &old }));
	CHECK_EQUAL(old.references, MOST);
	CHECK(!maps_find(maps, 4 * PAGE * MOST));

	/* There is no room to split a range, and its old module would be a wrong answer. */
	REQUIRE(maps_put(&maps, (struct map){ PAGE, 2 * PAGE, 0, &new }));
	CHECK(!maps_find(maps, PAGE));
	REQUIRE(maps_put(&maps, (struct map){ PAGE, 2 * PAGE, 0, &new }));
	CHECK_EQUAL(new.references, 1);
	maps_drop(&maps);
	CHECK_EQUAL(old.references + new.references, 0);
}

int main(void)
{
	RUN(a_full_address_space_forgets_and_does_not_grow);
	return check_status();
}
