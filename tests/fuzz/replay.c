/* Usage: TARGET FILE... Runs a fuzz target on each file, and names it on stderr beforehand. */
#include "fuzz.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		fprintf(stderr, "Running: %s\n", argv[i]);
		int fd = open(argv[i], O_RDONLY); /* a target may wrap sys_open() */

		REQUIRE(fd >= 0);
		size_t size = (size_t)lseek(fd, 0, SEEK_END);
		uint8_t *data = fuzz_alloc(GREATER(size, 1));

		REQUIRE(sys_read_at(fd, data, size, 0) == (ssize_t)size);
		sys_close(&fd);
		LLVMFuzzerTestOneInput(data, size);
		mem_free(data);
	}
	return 0;
}
