#include "cpus.h"

#include "../base/lines.h"
#include "../base/parse.h"
#include "../base/sys.h"

#include <sched.h>

static void cpus_add(struct cpus *cpus, uint64_t cpu)
{
	if (cpu >= PROF_MAX_CPUS || cpus_has(cpus, (uint32_t)cpu))
		return;
	cpus->bits[cpu / 8] |= (uint8_t)(1 << cpu % 8);
	cpus->count++;
}

bool cpus_parse(struct cpus *cpus, const char *list)
{
	do {
		uint64_t first, last;

		if (!take_decimal(&list, &first))
			return false;
		last = first;
		if ((take_char(&list, '-') && !take_decimal(&list, &last)) || last < first ||
		    last >= PROF_MAX_CPUS)
			return false;
		while (first <= last)
			cpus_add(cpus, first++);
	} while (take_char(&list, ','));
	return !*list || !strcmp(list, "\n");
}

static void add_cpus_of_proc_stat(struct cpus *cpus)
{
	struct lines lines;
	uint64_t cpu;

	lines_open(&lines, "/proc/stat");
	for (const char *line; (line = lines_next(&lines)) && starts_with(line, "cpu");) {
		line += strlen("cpu");
		if (take_decimal(&line, &cpu))
			cpus_add(cpus, cpu);
	}
	lines_close(&lines);
}

void cpus_online(struct cpus *cpus)
{
	char list[1024];
	cpu_set_t allowed;

	*cpus = (struct cpus){ 0 };
	if (sys_read_file("/sys/devices/system/cpu/online", list, sizeof(list)) > 0 &&
	    cpus_parse(cpus, list))
		return;
	add_cpus_of_proc_stat(cpus);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &allowed))
				cpus_add(cpus, cpu);
	if (!cpus->count)
		cpus_add(cpus, 0);
}

void cpus_model(char *model, size_t room)
{
	static const char *const keys[] = { "model name", "cpu model", "Processor", "CPU part",
					    "uarch",	  "isa\t",     "cpu\t" };
	struct lines lines;

	model[0] = '\0';
	lines_open(&lines, "/proc/cpuinfo");
	for (const char *line; !model[0] && (line = lines_next(&lines));) {
		const char *value = strstr(line, ": ");

		for (size_t i = 0; value && i < COUNT_OF(keys); i++)
			if (starts_with(line, keys[i]))
				copy_text(model, room, value + 2);
	}
	lines_close(&lines);
}
