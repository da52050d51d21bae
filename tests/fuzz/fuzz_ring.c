/*
 * Records go through two CPUs' rings, the orderer and the decoder. The input has a byte of options
 * and one that chooses the platform. Each write that follows is a byte that chooses the ring, the
 * number of 64-bit words, and those words.
 */
#include "fuzz.h"
#include "src/base/cursor.h"
#include "src/capture/order.h"
#include "tests/support/fake_rings.h"

enum {
	WITH_ADDRESSES = 1,
	WITH_WAITS = 2,
	WITH_OVERLAP = 4,
	WITH_PERIODS = 8,
	WITH_FILTER = 16,
	THEN_A_ROUND = 0x80 /* in the byte that chooses the ring */
};

static uint64_t now, released;

WRAPPED(capture_now);

uint64_t __wrap_capture_now(struct capture *capture)
{
	(void)capture;
	return now;
}

static void pass_time(uint64_t time)
{
	REQUIRE(time >= released);
	released = time;
}

static void touch_bytes(const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at++)
		(void)((const volatile uint8_t *)bytes)[at];
}

static void take_arrival(void *context, struct task_record *record)
{
	(void)context;
	fuzz_touch(record->name);
}

static void take_task(void *context, struct task_record *record)
{
	order_is_premature(context, record);
	pass_time(record->time);
}

static void take_sample(void *context, const struct sample *sample)
{
	(void)context;
	pass_time(sample->time);
	REQUIRE(sample->event < FAKE_EVENTS && sample->stack_size <= sample->stack_room);
	touch_bytes(sample->kernel_chain.at, sample->kernel_chain.count * sizeof(uint64_t));
	touch_bytes(sample->user_chain.at, sample->user_chain.count * sizeof(uint64_t));
	touch_bytes(sample->stack, sample->stack_room);
	if (sample->layout)
		touch_bytes(sample->registers, sample->layout->count * sizeof(uint64_t));
}

static void take_loss(void *context, const struct loss *loss)
{
	(void)context;
	pass_time(loss->time);
}

static void take_switch(void *context, const struct sample *sample, enum switch_kind kind)
{
	(void)kind;
	take_sample(context, sample);
}

static void take_gap(void *context, uint64_t until)
{
	(void)context;
	(void)until;
}

static void set_up(struct capture *capture, unsigned options, unsigned platform)
{
	static const struct platform *const platforms[] = {
		&platform_x86_64,  &platform_i386, &platform_aarch64, &platform_arm,
		&platform_riscv64, &platform_mips, &platform_mipsel,
	};
	uint64_t fields = (options & WITH_ADDRESSES ? ABI_SAMPLE_ADDR : 0) |
			  (options & WITH_PERIODS ? ABI_SAMPLE_PERIOD : 0) | ABI_SAMPLE_CALLCHAIN;

	capture->platform = platforms[platform % COUNT_OF(platforms)];
	capture->unfiltered = (options & WITH_FILTER) != 0;
	capture->attrs[0].sample_type = fields;
	capture->attrs[1].sample_type = fields | ABI_SAMPLE_REGS_USER;
	capture->stack_attr = capture->attrs[1];
	capture->options->data_addresses = options & WITH_ADDRESSES;
	capture->options->off_cpu = capture->options->events[1].off_cpu = options & WITH_WAITS;
	capture->options->wait_stacks = 1000;
	fake_capture_open(capture, 2, 2 * KIB, 0UL - 8UL * platform);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct capture_options options;
	static struct capture capture = { .options = &options };
	struct cursor in = cursor_over(data, size, false);
	unsigned chosen = cursor_u8(&in);
	struct order order;
	struct error error;

	now = released = 0;
	set_up(&capture, chosen, cursor_u8(&in));
	REQUIRE(order_open(&order, &capture,
			   (struct order_sink){ take_arrival, take_task, take_sample, take_loss,
						take_switch, take_gap, &order },
			   &error));
	order.overlapping = chosen & WITH_OVERLAP;
	while (in.left) {
		unsigned where = cursor_u8(&in);
		size_t length = cursor_u8(&in) * sizeof(uint64_t);
		const uint8_t *words = cursor_bytes(&in, length);
		struct station *at = &capture.stations.at[where & 1];

		if (words)
			fake_ring_write(where & 2   ? &at->tasks
					: where & 4 ? &at->stacks
						    : &at->samples,
					words, length);
		now += MILLISECOND;
		if (where & THEN_A_ROUND)
			order_round(&order);
	}
	order_finish(&order);
	order_close(&order);
	fake_capture_close(&capture);
	return 0;
}
