#include "sizing.h"

#include "../base/sys.h"

#include <unistd.h>

#define MOST_SAMPLES_A_SECOND 16000
#define LEAST_CLOCK_PERIOD (10 * MICROSECOND) /* the kernel's timer goes no faster */
#define UNKNOWN_RATE 50000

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

size_t sizing_least_ring(const struct capture_options *options)
{
	(void)options;
	return power_of_two_over(8 * KIB); /* a record with the longest path fits */
}

/* Room for half a second, within bounds. */
size_t sizing_ring(const struct capture_options *options)
{
	uint64_t sample_size = options->stacks == STACKS_NONE ? 48 : 256, rate = 0;

	if (options->ring_size)
		return GREATER(power_of_two_over(options->ring_size), sizing_least_ring(options));
	for (uint32_t i = 0; i < options->event_count; i++) {
		const struct event *event = &options->events[i];

		if (event_is_periodic(event))
			rate += SECOND / event_step(event);
		else
			rate += UNKNOWN_RATE;
	}
	return power_of_two_over(LESSER(GREATER(rate * sample_size / 2, 64 * KIB), 2 * MIB));
}
