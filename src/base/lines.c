#include "lines.h"

#include "sys.h"

bool lines_open(struct lines *lines, const char *path)
{
	lines->fd = sys_open(path, O_RDONLY | O_NONBLOCK);
	lines->error = lines->fd < 0 ? -lines->fd : 0;
	lines->start = lines->end = 0;
	lines->skipping = false;
	return lines->fd >= 0;
}

static bool lines_refill(struct lines *lines)
{
	size_t kept = lines->end - lines->start;

	if (lines->fd < 0)
		return false;
	if (kept == sizeof(lines->buffer)) {
		lines->skipping = true;
		kept = 0;
	}
	memmove(lines->buffer, lines->buffer + lines->start, kept);
	ssize_t got = sys_read(lines->fd, lines->buffer + kept, sizeof(lines->buffer) - kept);

	lines->start = 0;
	lines->end = kept + (size_t)GREATER(got, 0);
	lines->error = (int)GREATER(-got, 0);
	return got > 0;
}

char *lines_next(struct lines *lines)
{
	for (;;) {
		char *line = lines->buffer + lines->start;
		char *newline = memchr(line, '\n', lines->end - lines->start);

		if (!newline) {
			if (!lines_refill(lines))
				return NULL;
			continue;
		}
		*newline = '\0';
		lines->start += (size_t)(newline - line) + 1;
		if (!lines->skipping)
			return line;
		lines->skipping = false;
	}
}

void lines_close(struct lines *lines)
{
	sys_close(&lines->fd);
}
