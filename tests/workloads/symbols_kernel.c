/*
 * Spins in kernel code that is not part of the kernel's image. For guests.
 *
 *	symbols_kernel hash ALGORITHM	in the module that has the algorithm
 *	symbols_kernel bpf NAME [FILE]	in a BPF program; once it is loaded, creates FILE and waits
 *					until that is removed
 */
#include "workload.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define MICROSECONDS 500000

static char data[16384];

static void hash(const char *algorithm)
{
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	int family = socket(AF_ALG, SOCK_SEQPACKET, 0);

	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", algorithm);
	MUST(family >= 0 && bind(family, (struct sockaddr *)&address, sizeof(address)) == 0);
	int hasher = accept(family, NULL, NULL);

	MUST(hasher >= 0);
	for (int64_t start = clock_microseconds(CLOCK_THREAD_CPUTIME_ID);
	     clock_microseconds(CLOCK_THREAD_CPUTIME_ID) - start < MICROSECONDS;)
		MUST(write(hasher, data, sizeof(data)) > 0);
}

static void run_bpf(const char *name, const char *gate)
{
	static const struct bpf_insn count_down[] = {
		{ .code = BPF_ALU64 | BPF_MOV, .imm = 2000 },
		{ .code = BPF_ALU64 | BPF_SUB, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load, run;

	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = sizeof(count_down) / sizeof(count_down[0]);
	load.insns = (uintptr_t)count_down;
	load.license = (uintptr_t) "MIT";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);
	long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));

	MUST(program >= 0);
	MUST(!gate || creat(gate, 0600) >= 0);
	while (gate && access(gate, F_OK) == 0)
		usleep(50000);
	run.test.prog_fd = (uint32_t)program;
	run.test.data_in = (uintptr_t)data;
	run.test.data_size_in = 64;
	run.test.repeat = 1000;
	for (int64_t start = clock_microseconds(CLOCK_THREAD_CPUTIME_ID);
	     clock_microseconds(CLOCK_THREAD_CPUTIME_ID) - start < MICROSECONDS;) {
		run.test.data_size_out = 0;
		MUST(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0);
	}
}

int main(int argc, char **argv)
{
	MUST(argc > 2);
	if (strcmp(argv[1], "hash") == 0)
		hash(argv[2]);
	else
		run_bpf(argv[2], argv[3]);
	return 0;
}
