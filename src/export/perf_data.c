#include "perf_data.h"

struct perf_data *perf_data_open(const char *folder, const struct notes *notes, struct error *error)
{
	(void)folder, (void)notes;
	fail_memory(error);
	return NULL;
}

bool perf_data_add(struct perf_data *data, const struct prof_info *info,
		   const struct prof_record *record)
{
	(void)data, (void)info, (void)record;
	return false;
}

bool perf_data_close(struct perf_data *data, bool complete, struct error *error)
{
	(void)data, (void)complete;
	return fail_memory(error);
}
