/*
 * Checks for the unit tests. A case is a function without arguments; main() runs each with RUN()
 * and returns check_status(). A failed check prints why, is false, and lets the case go on.
 *
 * tests/run.py counts the lines "pass NAME", "fail NAME" and "skip NAME: REASON".
 */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) check_true(condition, #condition, __FILE__, __LINE__)
/* Integers of any type. */
#define CHECK_EQUAL(seen, expected) \
	check_equal((uint64_t)(seen), (uint64_t)(expected), #seen, __FILE__, __LINE__)
/* Either text may be NULL. */
#define CHECK_TEXT(seen, expected) check_text(seen, expected, #seen, __FILE__, __LINE__)
#define CHECK_CONTAINS(seen, part) check_contains(seen, part, #seen, __FILE__, __LINE__)

/* These end the case. */
#define REQUIRE(condition) \
	do { \
		if (!(condition)) { \
			check_true(false, #condition, __FILE__, __LINE__); \
			return; \
		} \
	} while (0)
#define SKIP(reason) \
	do { \
		check_state.skipped = (reason); \
		return; \
	} while (0)

#define RUN(test) check_run(test, #test)

static struct {
	bool case_failed, any_failed;
	const char *skipped;
} check_state;

static inline void check_fail_at(const char *file, int line)
{
	check_state.case_failed = check_state.any_failed = true;
	printf("%s:%d: ", file, line);
}

static inline bool check_true(bool holds, const char *what, const char *file, int line)
{
	if (!holds) {
		check_fail_at(file, line);
		printf("expected %s\n", what);
	}
	return holds;
}

static inline bool check_equal(uint64_t seen, uint64_t expected, const char *what, const char *file,
			       int line)
{
	if (seen != expected) {
		check_fail_at(file, line);
		printf("%s is %" PRId64 " (%#" PRIx64 "), expected %" PRId64 " (%#" PRIx64 ")\n",
		       what, (int64_t)seen, seen, (int64_t)expected, expected);
	}
	return seen == expected;
}

static inline bool check_text(const char *seen, const char *expected, const char *what,
			      const char *file, int line)
{
	if (seen && expected ? strcmp(seen, expected) == 0 : seen == expected)
		return true;
	check_fail_at(file, line);
	printf("%s is \"%s\", expected \"%s\"\n", what, seen ? seen : "(NULL)",
	       expected ? expected : "(NULL)");
	return false;
}

static inline bool check_contains(const char *seen, const char *part, const char *what,
				  const char *file, int line)
{
	if (seen && strstr(seen, part))
		return true;
	check_fail_at(file, line);
	printf("%s is \"%s\", expected \"%s\" in it\n", what, seen ? seen : "(NULL)", part);
	return false;
}

static inline void check_run(void (*test)(void), const char *name)
{
	check_state.case_failed = false;
	check_state.skipped = NULL;
	test();
	if (check_state.case_failed)
		printf("fail %s\n", name);
	else if (check_state.skipped)
		printf("skip %s: %s\n", name, check_state.skipped);
	else
		printf("pass %s\n", name);
	fflush(stdout);
}

static inline int check_status(void)
{
	return check_state.any_failed;
}

#endif
