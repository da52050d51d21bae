/* tasks SCENE [WORD..]: threads and processes that come, go and change. See `scenes` below. */
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PAGE ((size_t)getpagesize())

typedef void plugin_function(long milliseconds);

static char **words; /* those after the scene's name */
static int gate[2];  /* a pipe: its end releases all threads and children at once */
static plugin_function *_Atomic loaded;

NAMED void first(long milliseconds)
{
	spin(milliseconds);
}

NAMED void second(long milliseconds)
{
	spin(milliseconds);
}

static long number(int index)
{
	return strtol(words[index], NULL, 10);
}

static void set_name(const char *name)
{
	MUST(prctl(PR_SET_NAME, name) == 0);
}

static void pin(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(sched_setaffinity(0, sizeof(set), &set) == 0);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)128 * 1024);
	MUST(pthread_create(&thread, &attributes, run, argument) == 0);
	pthread_attr_destroy(&attributes);
	return thread;
}

static pid_t must_fork(void)
{
	pid_t child = fork();

	MUST(child >= 0);
	return child;
}

static void reap(void)
{
	for (int status; wait(&status) > 0;)
		MUST(status == 0);
}

static void wait_at_gate(void)
{
	char byte;

	MUST(read(gate[0], &byte, 1) == 0);
}

static void open_gate_on_go(void)
{
	say_ready();
	wait_for_go();
	close(gate[1]);
}

static plugin_function *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	MUST(library);
	return (plugin_function *)dlsym(library, "in_plugin");
}

static void *first_at_gate(void *unused)
{
	wait_at_gate();
	first(100);
	return unused;
}

static void *second_at_gate(void *unused)
{
	wait_at_gate();
	second(100);
	return unused;
}

static void *idle_at_gate(void *unused)
{
	wait_at_gate();
	return unused;
}

static void two_threads(void)
{
	pthread_t one = start(first_at_gate, NULL), two = start(second_at_gate, NULL);

	pthread_setname_np(one, "one");
	pthread_setname_np(two, "two");
	open_gate_on_go();
	pthread_join(one, NULL);
	pthread_join(two, NULL);
}

static void *run_loaded(void *unused)
{
	wait_at_gate();
	loaded(100);
	return unused;
}

/* PLUGIN */
static void load_for_another(void)
{
	pthread_t runner = start(run_loaded, NULL);

	pthread_setname_np(runner, "runner");
	say_ready();
	wait_for_go();
	loaded = load(words[0]);
	close(gate[1]);
	loaded(100);
	pthread_join(runner, NULL);
}

/* For ten seconds at most, some dozens of processes are always about to exit. */
static void churn(void)
{
	signal(SIGCHLD, SIG_IGN);
	for (int i = 0; i < 20000; i++) {
		if (!must_fork()) {
			usleep(20000);
			_exit(0);
		}
		if (i == 50)
			say_ready();
		usleep(300);
	}
}

static void *outlive(void *leader)
{
	pthread_join(*(pthread_t *)leader, NULL);
	open_gate_on_go();
	first(150);
	_exit(0);
}

static void leader_exits(void)
{
	static pthread_t leader;

	leader = pthread_self();
	pthread_setname_np(start(outlive, &leader), "survivor");
	pthread_exit(NULL);
}

/* NAME..: has the first name before it is ready. */
static void take_names(void)
{
	set_name(words[0]);
	open_gate_on_go();
	for (char **name = words; *name; name++) {
		if (name != words)
			set_name(*name);
		first(40);
	}
}

/* PROGRAM [WORD..] */
static void rename_and_exec(void)
{
	set_name("before");
	first(100);
	set_name("after");
	second(100);
	MUST(execv(words[0], words) == 0);
}

static void start_later(void)
{
	open_gate_on_go();
	if (!must_fork()) {
		first(100);
		_exit(0);
	}
	pthread_join(start(second_at_gate, NULL), NULL);
	reap();
}

/* It refers to nothing, so a copy of its bytes runs anywhere. */
NAMED __attribute__((section("movable"))) void count_down(void)
{
	for (volatile long left = 1000000; left; left--)
		continue;
}

extern const char movable_start[] __asm__("__start_movable");
extern const char movable_end[] __asm__("__stop_movable");

static void run_copy(char *code)
{
	__builtin___clear_cache(code, code + PAGE);
	while (clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < 100000)
		((void (*)(void))code)();
	_exit(0);
}

static pid_t fork_as(pid_t pid)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = (uintptr_t)&pid,
					.set_tid_size = 1 };
	long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

	MUST(child >= 0);
	return (pid_t)child;
}

/*
 * PID: two children in turn have this pid, and run code at one address. The first maps a file
 * there. The second moves memory there, of which the kernel tells nothing.
 */
static void reuse_pid(void)
{
	size_t size = (uintptr_t)movable_end - (uintptr_t)movable_start;
	int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	char *place = mmap(NULL, PAGE, PROT_NONE, anonymous, -1, 0);

	if (!fork_as((pid_t)number(0))) {
		int fd = open("old.code", O_RDWR | O_CREAT, 0700);

		set_name("old");
		MUST(fd >= 0 && write(fd, movable_start, size) == (ssize_t)size);
		run_copy(mmap(place, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0));
	}
	reap();
	if (!fork_as((pid_t)number(0))) {
		char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, anonymous, -1, 0);

		memcpy(code, movable_start, size);
		run_copy(mremap(code, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place));
	}
	reap();
}

static void brief(void)
{
	first(5);
}

/* COUNT PROGRAM [FOLDER MOUNT_POINT]: with a mount, each process has a namespace of its own. */
static void run_briefly(void)
{
	for (long left = number(0); left; left--) {
		if (!must_fork()) {
			if (words[2]) {
				MUST(unshare(CLONE_NEWNS) == 0);
				MUST(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
				MUST(mount(words[2], words[3], NULL, MS_BIND, NULL) == 0);
			}
			MUST(execl(words[1], words[1], "brief", NULL) == 0);
		}
		reap();
	}
}

static void real_time(void)
{
	first(300);
	MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) == 0);
	second(400);
	MUST(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }) == 0);
	usleep(50000);
}

static void *run_each_loaded(void *unused)
{
	pin(number(1));
	for (char **path = words + 2; *path; path++) {
		while (!loaded)
			continue;
		loaded(2);
		loaded = NULL;
	}
	return unused;
}

/* LOADING_CPU RUNNING_CPU PLUGIN.. */
static void load_across_cpus(void)
{
	pthread_t runner = start(run_each_loaded, NULL);

	pthread_setname_np(runner, "runner");
	pin(number(0));
	for (char **path = words + 2; *path; path++) {
		loaded = load(*path);
		while (loaded)
			usleep(200);
	}
	pthread_join(runner, NULL);
}

/* Takes exactly one page fault for each of 20 pages. */
NAMED void touch_pages(volatile char *pages, size_t page_size)
{
	for (size_t i = 0; i < 20; i++)
		pages[i * page_size] = 1;
}

static void *touch_at_gate(void *unused)
{
	char *pages =
		mmap(NULL, 20 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(pages != MAP_FAILED);
	madvise(pages, 20 * PAGE, MADV_NOHUGEPAGE);
	wait_at_gate();
	touch_pages(pages, PAGE);
	return unused;
}

/* 1,500 threads, of which every tenth touches pages. */
static void crowd(void)
{
	static pthread_t threads[1500];

	for (int i = 0; i < 1500; i++)
		threads[i] = start(i % 10 == 9 ? touch_at_gate : idle_at_gate, NULL);
	open_gate_on_go();
	for (int i = 0; i < 1500; i++)
		pthread_join(threads[i], NULL);
}

/* Each thread starts a child process and the next thread. It prints "TID CHILD MICROSECONDS". */
static void *breed(void *unused)
{
	static atomic_int generation;
	int64_t now = clock_microseconds(CLOCK_MONOTONIC);
	pid_t child = must_fork();

	if (!child) {
		close(gate[1]);
		touch_at_gate(NULL);
		_exit(0);
	}
	dprintf(STDOUT_FILENO, "%ld %d %lld\n", syscall(SYS_gettid), child, (long long)now);
	bool last = ++generation == number(0);
	pthread_t next = last ? pthread_self() : start(breed, NULL);

	touch_at_gate(NULL);
	if (!last)
		pthread_join(next, NULL);
	return unused;
}

/* GENERATIONS: breeds after the first go. The idle threads make an attach take a while. */
static void breed_during_attach(void)
{
	for (int i = 0; i < 200; i++)
		pthread_detach(start(idle_at_gate, NULL));
	say_ready();
	wait_for_go();
	pthread_t eldest = start(breed, NULL);

	wait_for_go();
	close(gate[1]);
	pthread_join(eldest, NULL);
	reap();
}

/* Holds all the ring memory that the kernel grants this user beyond RLIMIT_MEMLOCK. */
static void hold_ring_allowance(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1 };

	for (size_t pages = 1024; pages;) {
		int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

		MUST(fd >= 0);
		if (mmap(NULL, (pages + 1) * PAGE, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED)
			pages /= 2;
	}
	open_gate_on_go();
}

NAMED void read_zeros(void)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (int64_t end = clock_microseconds(CLOCK_THREAD_CPUTIME_ID) + 150000;
	     clock_microseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
		MUST(read(fd, buffer, sizeof(buffer)) > 0);
	close(fd);
}

static void both_modes(void)
{
	first(150);
	read_zeros();
}

static void nap(void)
{
	for (int i = 0; i < 50; i++)
		usleep(2000);
}

static void spin_and_touch(void)
{
	close(gate[1]);
	touch_at_gate(NULL);
	first(200);
}

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "two-threads", two_threads },
	{ "load-for-another", load_for_another },
	{ "churn", churn },
	{ "leader-exits", leader_exits },
	{ "take-names", take_names },
	{ "rename-and-exec", rename_and_exec },
	{ "start-later", start_later },
	{ "reuse-pid", reuse_pid },
	{ "brief", brief },
	{ "run-briefly", run_briefly },
	{ "real-time", real_time },
	{ "load-across-cpus", load_across_cpus },
	{ "crowd", crowd },
	{ "breed-during-attach", breed_during_attach },
	{ "hold-ring-allowance", hold_ring_allowance },
	{ "both-modes", both_modes },
	{ "nap", nap },
	{ "spin-and-touch", spin_and_touch },
	{ "wait", open_gate_on_go },
};

int main(int argc, char **argv)
{
	MUST(argc > 1 && pipe2(gate, O_CLOEXEC) == 0);
	words = argv + 2;
	for (size_t i = 0; i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	fprintf(stderr, "no scene %s\n", argv[1]);
	return 2;
}
