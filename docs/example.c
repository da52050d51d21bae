/*
 * Counts the samples of a recording that have a function on their stack.
 *
 *	cc example.c -lprof -lz -o example
 *	./example prof.data malloc
 */
#include <prof.h>

#include <stdio.h>
#include <string.h>

static bool passes_through(const struct prof_stack *stack, const char *func)
{
	for (; stack; stack = stack->caller)
		if (strcmp(stack->frame->func, func) == 0)
			return true;
	return false;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fprintf(stderr, "usage: example FILE FUNCTION\n");
		return 2;
	}

	struct prof_reader *reader = prof_open(argv[1]);
	const struct prof_record *record;
	unsigned long long samples = 0, hits = 0;

	while ((record = prof_next(reader))) {
		if (record->kind == PROF_SAMPLE) {
			samples++;
			hits += passes_through(record->stack, argv[2]);
		}
	}

	const char *error = prof_error(reader);
	int status = error ? 1 : 0;

	if (error)
		fprintf(stderr, "%s\n%s\n", error, prof_remedy(reader));
	else
		printf("%s: %llu of %llu samples\n", argv[2], hits, samples);
	prof_close(reader);
	return status;
}
