/* A capture whose rings lie in plain memory, with the test in the kernel's place. */
#ifndef TESTS_FAKE_RINGS_H
#define TESTS_FAKE_RINGS_H

#include "src/capture/capture.h"

#include <stdlib.h>

#define FAKE_EVENTS 2

/* `start` is where its first record goes: any multiple of eight. */
static inline void fake_ring_open(struct ring *ring, size_t size, unsigned long start)
{
	*ring = (struct ring){ .fd = -1, .size = size, .head = start, .tail = start };
	ring->round_head = ring->round_tail = start;
	ring->page = mem_alloc(sizeof(*ring->page));
	ring->data = mem_alloc(size);
	if (!ring->page || !ring->data)
		abort();
	ring->page->head = ring->page->tail = start;
}

/* False if there is no room. */
static inline bool fake_ring_write(struct ring *ring, const void *record, size_t size)
{
	size_t start = (size_t)ring->page->head & (ring->size - 1);
	size_t part = LESSER(size, ring->size - start);

	if ((unsigned long)(ring->page->head - ring->page->tail) + size > ring->size)
		return false;
	memcpy((uint8_t *)ring->data + start, record, part);
	memcpy((uint8_t *)ring->data, (const uint8_t *)record + part, size - part);
	ring->page->head += size;
	return true;
}

/* The id of an event's descriptor on a station. */
static inline uint64_t fake_id(uint32_t station, uint32_t event)
{
	return 1 + station * FAKE_EVENTS + event;
}

/* The caller has set the options, the platform and the attributes. */
static inline void fake_capture_open(struct capture *capture, uint32_t stations, size_t ring_size,
				     unsigned long start)
{
	capture->options->event_count = FAKE_EVENTS;
	capture->features = FEATURE_MONOTONIC;
	capture->descriptors = TABLE_OF(struct descriptor, id);
	for (uint32_t station = 0; station < stations; station++) {
		if (!capture_add_station(capture, station))
			abort();
		struct station *at = &capture->stations.at[station];

		fake_ring_open(&at->tasks, ring_size, start);
		fake_ring_open(&at->samples, ring_size, start);
		fake_ring_open(&at->stacks, ring_size, start);
		for (uint32_t event = 0; event < FAKE_EVENTS; event++) {
			uint64_t id = fake_id(station, event);
			struct descriptor *descriptor = table_put(&capture->descriptors, &id, NULL);

			if (!descriptor)
				abort();
			*descriptor = (struct descriptor){ id, -1, event, station, false };
		}
	}
}

static inline void fake_capture_close(struct capture *capture)
{
	vec_each(at, &capture->stations) {
		struct ring *rings[] = { &at->tasks, &at->samples, &at->stacks };

		for (size_t i = 0; i < COUNT_OF(rings); i++) {
			mem_free(rings[i]->page);
			mem_free((void *)rings[i]->data);
		}
		mem_free(at->tallies);
	}
	vec_free(&capture->stations);
	vec_free(&capture->polled);
	table_free(&capture->descriptors);
}

#endif
