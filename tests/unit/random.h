/* Seeded numbers for the property tests: the same on every run. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include "check.h"

static uint64_t random_state;

/* SplitMix64. */
static inline uint64_t random_number(void)
{
	uint64_t value = random_state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static inline uint32_t random_below(uint64_t limit)
{
	return (uint32_t)(random_number() % limit);
}

/* Of any length up to `bits`, so that small and large ones are both common. */
static inline uint64_t random_of_bits(unsigned bits)
{
	unsigned length = random_below(bits + 1);

	return length ? random_number() >> (64 - length) : 0;
}

/* Stops at the first seed for which the property does not hold, and names it. */
static inline void for_seeds(uint64_t count, bool (*holds)(uint64_t seed))
{
	for (uint64_t seed = 1; seed <= count; seed++) {
		random_state = seed;
		if (!CHECK(holds(seed))) {
			printf("with the seed %" PRIu64 "\n", seed);
			return;
		}
	}
}

#endif
