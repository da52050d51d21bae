#include "pprof.h"

bool pprof_write(FILE *out, const struct profile *profile, const struct notes *notes)
{
	(void)out, (void)profile, (void)notes;
	return false;
}
