/* What this kernel can do and this user may do, found by trying; and why an event won't open. */
#ifndef PROF_FEATURES_H
#define PROF_FEATURES_H

#include "event.h"

enum feature {
	FEATURE_LOST_COUNT = 1 << 0,
	FEATURE_KERNEL_CODE = 1 << 1,
	FEATURE_MONOTONIC = 1 << 2,
	FEATURE_FILE_IDS = 1 << 3,
	FEATURE_DUMMY = 1 << 4,
	FEATURE_CHAIN_FILTER = 1 << 5,
	FEATURE_KERNEL_SAMPLES = 1 << 6,
	FEATURE_USER_STACK = 1 << 7,
	FEATURE_EXEC_FLAG = 1 << 8,
	FEATURE_SWITCHES = 1 << 9,
};

/* Fails where not even the caller's own user code can be sampled. */
bool features_probe(unsigned *features, struct error *error);
/* What the missing features cost, if that is anything that a user would see. */
bool features_explain_missing(unsigned features, struct error *note);
/* Whether waits can be timed; if not, why. */
bool features_allow_waits(unsigned features, struct error *error);
/* An event that samples nothing, with the clock and the record layout that all events share. */
struct abi_attr features_idle_attr(unsigned features);

/* The highest level of precise_ip with which the event opens. */
unsigned features_most_precise(struct abi_attr attr);

/* `result` is what perf_event_open gave for `tid`; -1 is the whole machine. Returns false. */
bool explain_open_failure(const struct event *event, int32_t tid, int result, struct error *error);
/* For an event that opens and gives no sample. Returns false. */
bool explain_silence(const struct event *event, struct error *error);
/* The remedy `lead`, followed by how to build a kernel with `options`. Returns false. */
bool advise_kernel_option(struct error *error, const char *lead, const char *options,
			  const char *in_openwrt);
/* Why `what` happens, which kernel.perf_event_paranoid at `needed` would prevent. Returns false. */
bool explain_denial(const char *what, long needed, struct error *error);

#endif
