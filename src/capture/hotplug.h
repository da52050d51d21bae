/*
 * CPUs that come and go.
 *
 * A task's events can be opened for a CPU that is offline, and work whenever it is online. The
 * whole machine's can't, and die when their CPU goes, so they are opened again when it is back.
 * Rings belong to events on prof itself, and so survive.
 */
#ifndef PROF_HOTPLUG_H
#define PROF_HOTPLUG_H

#include "capture.h"

/* Opens the whole machine's events on the CPUs that are online. Returns as capture_attach(). */
int hotplug_watch_machine(struct capture *capture, struct error *error);
/*
 * To be called right after a round, when no record of a dead event is left. May add stations.
 * Returns whether a CPU has run unwatched for a moment, so that task records may be missing.
 */
bool hotplug_follow(struct capture *capture);

#endif
