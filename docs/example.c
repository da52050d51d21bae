/*
 * Prints each sample of a recording: its time, its thread, and its stack from the leaf up.
 *
 *	cc example.c -lprof -lz -o example
 *	./example prof.data
 */
#include <prof.h>

#include <ctype.h>
#include <stdio.h>

/* Names come from the target, and may hold any bytes. */
static void print_name(const char *before, const char *name)
{
	fputs(before, stdout);
	for (; *name; name++)
		putchar(isprint((unsigned char)*name) ? *name : '?');
}

static void print_sample(const struct prof_record *sample)
{
	printf("%.6f", (double)sample->time / 1e9);
	print_name(" ", sample->thread->comm);
	for (const struct prof_stack *stack = sample->stack; stack; stack = stack->caller)
		print_name(stack == sample->stack ? ": " : " < ", stack->frame->func);
	puts(sample->stop == PROF_STOP_WHOLE ? "" : " < ...");
}

int main(int argc, char **argv)
{
	struct prof_reader *reader = prof_open(argc > 1 ? argv[1] : "prof.data");
	const struct prof_record *record;

	while ((record = prof_next(reader)))
		if (record->kind == PROF_SAMPLE)
			print_sample(record);

	bool failed = prof_error(reader) != NULL;

	if (failed)
		fprintf(stderr, "%s\n%s\n", prof_error(reader), prof_remedy(reader));
	prof_close(reader);
	return failed;
}
