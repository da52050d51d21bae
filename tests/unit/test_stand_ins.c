/* dist/stand_ins.c, under other names, beside the libraries that it stands in for. */
#include "random.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <zlib.h>

#define vsnprintf small_vsnprintf
#define vfprintf small_vfprintf
#define strstr small_strstr
#define qsort small_qsort
#define adler32 small_adler32
#define pthread_mutex_lock small_mutex_lock
#define pthread_mutex_unlock small_mutex_unlock
#define pthread_cond_wait small_cond_wait
#define pthread_cond_signal small_cond_signal
#include "dist/stand_ins.c"
#undef qsort
#undef adler32

#define THREADS 3
#define ROUNDS 2000

static size_t item_size;

static int by_bytes(const void *one, const void *other)
{
	return memcmp(one, other, item_size);
}

static bool sorts_alike(uint64_t seed)
{
	uint8_t ours[300 * 13], theirs[sizeof(ours)];
	size_t count = seed < 10 ? (size_t)seed - 1 : random_below(301);

	item_size = 1 + random_below(13);
	for (size_t i = 0; i < sizeof(ours); i++)
		ours[i] = theirs[i] = (uint8_t)random_of_bits(8);
	small_qsort(ours, count, item_size, by_bytes);
	qsort(theirs, count, item_size, by_bytes);
	return memcmp(ours, theirs, sizeof(ours)) == 0;
}

static void items_of_any_size_are_sorted_as_by_the_c_library(void)
{
	for_seeds(300, sorts_alike);
}

static void the_checksum_is_zlibs_also_where_its_sums_are_largest(void)
{
	static uint8_t data[20000];

	memset(data, 0xff, sizeof(data));
	CHECK_EQUAL(small_adler32(0, NULL, 0), adler32(0, NULL, 0));
	for (uInt size = 0; size <= sizeof(data); size += 1000) {
		CHECK_EQUAL(small_adler32(0xfff0fff0, data, size), adler32(0xfff0fff0, data, size));
		data[size / 2] = (uint8_t)size;
	}
}

struct shared {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	unsigned count;
};

static void *count_up(void *context)
{
	struct shared *shared = context;

	for (unsigned round = 0; round < ROUNDS; round++) {
		small_mutex_lock(&shared->lock);
		unsigned count = shared->count;

		if (round % 100 == 0)
			sched_yield(); /* so that the others find it taken, also on one CPU */
		shared->count = count + 1;
		small_cond_signal(&shared->changed);
		small_mutex_unlock(&shared->lock);
	}
	return NULL;
}

static void no_update_and_no_signal_is_lost(void)
{
	struct shared shared = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 };
	pthread_t threads[THREADS];

	small_mutex_lock(&shared.lock);
	for (size_t i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&threads[i], NULL, count_up, &shared) == 0);
	while (shared.count < ROUNDS)
		small_cond_wait(&shared.changed, &shared.lock);
	small_mutex_unlock(&shared.lock);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	CHECK_EQUAL(shared.count, THREADS * ROUNDS);
}

int main(void)
{
	RUN(items_of_any_size_are_sorted_as_by_the_c_library);
	RUN(the_checksum_is_zlibs_also_where_its_sums_are_largest);
	RUN(no_update_and_no_signal_is_lost);
	return check_status();
}
