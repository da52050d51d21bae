/*
 * The BPF programs that were loaded before the recording. kallsyms has their names, but no sizes.
 */
#ifndef PROF_BPF_H
#define PROF_BPF_H

#include "../capture/records.h"

/*
 * A RECORD_KERNEL_CODE for each of their functions; only a program's first has a name. Needs root.
 */
void bpf_scan(const struct task_sink *sink);

#endif
