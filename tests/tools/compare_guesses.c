/*
 * Measures the guesser against the truth. It is `prof record`, linked with --wrap=walk_stack so
 * that each sample is walked twice: with the files' tables, and as if they had none. Samples whose
 * first walk is whole and has no guess are the truth. Prints one JSON object for each executable.
 */
#include "src/base/escape.h"
#include "src/cli/record.h"
#include "src/unwind/walk.h"

#include <stdlib.h>

struct score {
	uint32_t program; /* a text */
	uint64_t samples, exact, right, missing, invented;
};

static struct walker guesser = { .without_tables = true };
static struct texts programs;
static struct table scores;
static struct trace guessed;

void __real_walk_stack(struct walker *walker, const struct user_state *state, struct trace *trace);
void __wrap_walk_stack(struct walker *walker, const struct user_state *state, struct trace *trace);

static bool is_truth(const struct trace *trace, size_t first)
{
	for (size_t i = first; i < trace->depth; i++)
		if (trace->frames[i].flags & PROF_FRAME_GUESSED)
			return false;
	return trace->stop == PROF_STOP_WHOLE;
}

/* The guessed callers that are in the true stack, in order. */
static size_t count_right(const struct frame *truth, size_t depth)
{
	size_t right = 0, next = 1;

	for (size_t i = 1; i < guessed.depth; i++)
		for (size_t at = next; at < depth; at++)
			if (truth[at].pc == guessed.frames[i].pc) {
				right++;
				next = at + 1;
				break;
			}
	return right;
}

/* With COMPARE_VERBOSE set: the last frame that both walks agree on. */
static void print_parting(const struct frame *truth, size_t depth, size_t invented)
{
	size_t same = 1;

	while (same < depth && same < guessed.depth && truth[same].pc == guessed.frames[same].pc)
		same++;
	fprintf(stderr, "parted at %s %" PRIx64 " as %s: %s\n", truth[same - 1].module->path,
		truth[same - 1].address, same == 1 ? "leaf" : "caller",
		invented	       ? "invented"
		: same < guessed.depth ? "skipped"
				       : "stopped");
}

void __wrap_walk_stack(struct walker *walker, const struct user_state *state, struct trace *trace)
{
	size_t first = trace->depth;
	const struct frame *truth = trace->frames + first;

	__real_walk_stack(walker, state, trace);
	if (!is_truth(trace, first) || state->most_frames < PROF_MAX_DEPTH)
		return;
	guesser.modules = walker->modules;
	guessed.depth = 0;
	__real_walk_stack(&guesser, state, &guessed);

	uint32_t program =
		texts_intern(&programs, base_name(trace->frames[trace->depth - 1].module->path));
	struct score *score = table_put(&scores, &program, NULL);
	size_t depth = trace->depth - first, right = count_right(truth, depth);
	size_t missing = depth - 1 - right, invented = guessed.depth - 1 - right;

	if (!program || !score)
		abort();
	score->samples++;
	score->exact += !missing && !invented && guessed.stop == PROF_STOP_WHOLE;
	score->right += right;
	score->missing += missing;
	score->invented += invented;
	if ((missing || invented || guessed.stop) && getenv("COMPARE_VERBOSE"))
		print_parting(truth, depth, invented);
}

int main(int argc, char **argv)
{
	scores = TABLE_OF(struct score, program);
	int status = record_command.run(&record_command, argv + (argc > 0));

	table_each(struct score, score, &scores) {
		fputs("{\"program\":", stdout);
		print_json(stdout, texts_get(&programs, score->program));
		printf(",\"samples\":%" PRIu64 ",\"exact\":%" PRIu64 ",\"right\":%" PRIu64
		       ",\"missing\":%" PRIu64 ",\"invented\":%" PRIu64 "}\n",
		       score->samples, score->exact, score->right, score->missing, score->invented);
	}
	walker_free(&guesser);
	texts_free(&programs);
	table_free(&scores);
	return status;
}
