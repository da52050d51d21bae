#include "sizing.h"

#include "../base/sys.h"

#include <unistd.h>

#define MOST_SAMPLES_A_SECOND 16000
#define LEAST_CLOCK_PERIOD (10 * MICROSECOND) /* the kernel's timer goes no faster */
#define UNKNOWN_RATE 50000
#define DEFAULT_STACK_SIZE (32 * KIB)
#define BURSTY_STACK_SIZE (8 * KIB) /* for events that come by the thousand at once */
#define SAMPLES_IN_RING 16	    /* at least */

static uint64_t choose_frequency(const struct capture_options *options, bool whole_machine,
				 const struct notes *notes)
{
	uint64_t frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
	uint64_t share = MOST_SAMPLES_A_SECOND / options->cpus.count;
	long allowed = sys_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);

	if (!options->frequency && whole_machine && frequency > share) {
		/* Odd, to stay out of step with timers that run at round rates. */
		frequency = GREATER(share - 1, 1) | 1;
		notes_add(notes, "choose another rate with -F",
			  "the rate is %" PRIu64 " Hz, so that %" PRIu32
			  " CPUs don't swamp the recorder",
			  frequency, options->cpus.count);
	}
	if (allowed > 0 && frequency > (uint64_t)allowed) {
		frequency = (uint64_t)allowed;
		notes_add(notes, "to go higher: sysctl kernel.perf_event_max_sample_rate=HZ",
			  "the rate is %ld Hz, the most that this kernel allows", allowed);
	}
	return frequency;
}

void sizing_choose_rates(struct capture_options *options, bool whole_machine,
			 const struct notes *notes)
{
	uint64_t frequency = 0;

	for (struct event *event = options->events; event < options->events + options->event_count;
	     event++) {
		if (options->period) {
			event->period = options->period;
		} else if (event->type == ABI_TRACEPOINT && !options->frequency) {
			event->period = 1;
		} else {
			if (!frequency)
				frequency = choose_frequency(options, whole_machine, notes);
			event->frequency = frequency;
		}
		if (event_is_clock(event) && event_fixed_period(event) < LEAST_CLOCK_PERIOD) {
			event->frequency = 0;
			event->period = LEAST_CLOCK_PERIOD;
			notes_add(notes, "for a clock, -c is in nanoseconds",
				  "the period of %s is 10000 ns, the shortest that the kernel has",
				  event->name);
		}
	}
}

static size_t power_of_two_over(uint64_t size)
{
	size_t power = (size_t)getpagesize();

	while (power < size)
		power *= 2;
	return power;
}

/* Two samples must fit. */
size_t sizing_least_ring(const struct capture_options *options)
{
	return power_of_two_over(LEAST_RING_SIZE +
				 (options->stacks == STACKS_AUTO ? 2 * options->stack_size : 0));
}

static uint64_t samples_a_second(const struct capture_options *options)
{
	uint64_t rate = 0;

	for (const struct event *event = options->events;
	     event < options->events + options->event_count; event++)
		rate += event_is_periodic(event) ? SECOND / event_step(event) : UNKNOWN_RATE;
	return rate;
}

static size_t default_stack_size(const struct capture_options *options)
{
	return samples_a_second(options) >= UNKNOWN_RATE ? BURSTY_STACK_SIZE : DEFAULT_STACK_SIZE;
}

/* Room for half a second; with copies of the stack, which take their full size, for 60 ms. */
size_t sizing_ring(const struct capture_options *options)
{
	uint64_t stack_size =
		options->stack_size ? options->stack_size : default_stack_size(options);
	uint64_t rate = samples_a_second(options), least = sizing_least_ring(options);
	uint64_t size = options->stacks == STACKS_AUTO
				? LESSER(rate * stack_size / 16, 8 * MIB)
				: LESSER(rate * (options->stacks == STACKS_FP ? 128 : 24), 2 * MIB);

	size = GREATER(size,
		       options->stacks == STACKS_AUTO ? SAMPLES_IN_RING * stack_size : 64 * KIB);
	return power_of_two_over(GREATER(options->ring_size ? options->ring_size : size, least));
}

void sizing_choose_stack(struct capture_options *options)
{
	size_t least = LESSER(options->ring_size / 4, 4 * KIB),
	       fitting = options->ring_size / SAMPLES_IN_RING;

	if (!options->stack_size)
		options->stack_size =
			(uint32_t)LESSER(GREATER(fitting, least), default_stack_size(options));
}
