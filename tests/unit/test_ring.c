/* Whether a ring may have overflowed, which decides whom a loss is blamed on. */
#include "check.h"

#include "tests/support/fake_rings.h"

#define RING_SIZE (32 * KIB)

static struct ring ring;

static void write_records(size_t count, uint16_t size)
{
	static union {
		struct abi_header header;
		uint8_t bytes[RING_SIZE];
	} record;

	record.header = (struct abi_header){ .type = ABI_RECORD_SAMPLE, .size = size };
	while (count-- && fake_ring_write(&ring, &record, size))
		;
}

static void read_records(void)
{
	for (struct abi_header header; ring_peek(&ring, &header);)
		ring_consume(&ring, header.size);
}

static void start_anew(void)
{
	mem_free(ring.page);
	mem_free((void *)ring.data);
	fake_ring_open(&ring, RING_SIZE, 0UL - 8 * KIB);
}

static void a_ring_that_is_read_in_time_was_never_full(void)
{
	start_anew();
	for (int round = 0; round < 10; round++) {
		write_records(16, KIB);
		read_records();
		ring_end_round(&ring, 0);
		CHECK(!ring.was_full);
	}
}

static void a_ring_that_fills_during_a_round_was_full_until_the_kernel_writes_again(void)
{
	start_anew();
	write_records(1, KIB);
	read_records();
	write_records(40, KIB);
	read_records();
	ring_end_round(&ring, 0);
	CHECK(ring.was_full);
	ring_end_round(&ring, 0);
	CHECK(ring.was_full);
	write_records(1, KIB);
	ring_end_round(&ring, 0);
	CHECK(!ring.was_full);
}

static void a_ring_without_room_for_a_copy_of_the_stack_was_full(void)
{
	start_anew();
	write_records(4, 8 * KIB + 256);
	CHECK(!ring_is_nearly_full(&ring));
	read_records();
	ring_end_round(&ring, 8 * KIB);
	CHECK(ring.was_full);
}

int main(void)
{
	RUN(a_ring_that_is_read_in_time_was_never_full);
	RUN(a_ring_that_fills_during_a_round_was_full_until_the_kernel_writes_again);
	RUN(a_ring_without_room_for_a_copy_of_the_stack_was_full);
	return check_status();
}
