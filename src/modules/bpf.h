/*
 * The bpf system call, and the programs that were loaded before the recording: kallsyms has their
 * names, but no sizes.
 */
#ifndef PROF_BPF_H
#define PROF_BPF_H

#include "../capture/records.h"

enum bpf_request {
	BPF_CREATE_MAP = 0,
	BPF_READ_MAP = 1,
	BPF_WRITE_MAP = 2,
	BPF_LOAD_PROGRAM = 5,
	BPF_RUN_PROGRAM = 10,
	BPF_NEXT_PROGRAM_ID = 11,
	BPF_OPEN_PROGRAM = 13,
	BPF_DESCRIBE_OBJECT = 15,
	BPF_FREEZE_MAP = 22,
};

/* `arguments` is the start of a union bpf_attr; the kernel takes the rest as zero. -1 on failure.
 */
int bpf_call(enum bpf_request request, void *arguments, size_t size);
/* A RECORD_KERNEL_CODE for each function; only a program's first has a name. Needs root. */
void bpf_scan(const struct task_sink *sink);

#endif
