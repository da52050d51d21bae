"""--off-cpu, held against what the workload measured itself, so that load does not matter."""

import signal
import time

from seam import SeamCase
from support.harness import (
    BUILD,
    Recording,
    build,
    funcs,
    go,
    in_kernel,
    need,
    need_kernel_samples,
    need_root,
    need_whole_machine,
    read_line,
)


def waits(recording, tid=None):
    samples = recording.contents.samples
    return [each for each in samples if "wait" in each and tid in (None, each["tid"])]


def microseconds(samples, function=None):
    return sum(each["period"] for each in samples if not function or function in funcs(each)) / 1e3


def measured(text):
    return {name: int(value) for name, value in map(str.split, text.splitlines())}


def main_thread(recording):
    return [each for each in waits(recording) if each["tid"] == each["pid"]]


def span(recording):
    contents = recording.contents
    return (int(contents.tail["end"]) - int(contents.head["start"])) / 1e3


class OffCpu(SeamCase):
    def setUp(self):
        need_kernel_samples()

    def run_waiting(self, *arguments, flags=()):
        recording = self.record("--off-cpu", "--", build("waiting.c", *flags), *arguments)
        return recording, measured(recording.stdout)

    def sleeper(self):
        """Both of its threads are blocked in read()."""
        program = build("waiting.c", "-fomit-frame-pointer")
        return self.start_workload(program, "split", 100, "attached")

    def test_a_split_of_75_to_25_is_found_within_3_points(self):
        recording, truth = self.run_waiting("split", 1500, flags=["-fomit-frame-pointer"])
        samples = main_thread(recording)
        long, short = (microseconds(samples, name) for name in ("wait_long", "wait_short"))
        expected = truth["wait_long"] / (truth["wait_long"] + truth["wait_short"])
        self.assertAlmostEqual(long / (long + short), expected, delta=0.03)
        self.assertAlmostEqual(long / truth["wait_long"], 1, delta=0.1)
        for sample in (each for each in samples if "wait_long" in funcs(each)):
            self.assertTrue(in_kernel(sample["stack"][0]), sample)
            self.assertEqual(funcs(sample)[-1], "_start")
            self.assertFalse(sample["truncated"], sample)

    def test_cpu_time_and_waiting_add_up_to_the_wall_time(self):
        recording, truth = self.run_waiting("split", 1500)
        samples = [each for each in recording.contents.samples if each["tid"] == each["pid"]]
        self.assertEqual({each["event"] for each in samples}, {"cpu-clock", "off-cpu"})
        self.assertAlmostEqual(microseconds(samples) / truth["wall"], 1, delta=0.1)

    def test_preempted_time_is_told_from_blocked(self):
        recording, truth = self.run_waiting("compete", 600)
        preempted = [each for each in main_thread(recording) if "preempted" in each["wait"]]
        self.assertAlmostEqual(microseconds(preempted) / truth["waited"], 1, delta=0.2)
        recording, truth = self.run_waiting("split", 600)
        blocked = [each for each in main_thread(recording) if "preempted" not in each["wait"]]
        self.assertGreater(microseconds(blocked, "wait_long"), 0.8 * truth["wait_long"])

    def test_a_flood_keeps_its_total_and_the_file_small(self):
        recording, truth = self.run_waiting("flood", 2000)
        need("switches were lost" not in recording.stderr, "needs CPU time for the recorder")
        samples = main_thread(recording)
        # Part of a switch's own cost is waiting to us, and running to the thread's CPU clock.
        self.assertGreater(microseconds(samples), 0.9 * truth["waited"])
        both = [each for each in recording.contents.samples if each["tid"] == each["pid"]]
        self.assertAlmostEqual(microseconds(both) / truth["wall"], 1, delta=0.2)
        self.assertGreater(microseconds(samples, "ping"), 0.6 * microseconds(samples))
        self.assertTrue(any("summed" in each["wait"] for each in samples))
        self.assertLess(recording.path.stat().st_size, 200_000)

    def test_long_waits_in_a_flood_are_not_charged_to_the_short_ones(self):
        """By count they are 0.1% of the waits, and that is all that even thinning would give."""
        recording, truth = self.run_waiting("mixed", 4000)
        need("switches were lost" not in recording.stderr, "needs CPU time for the recorder")
        samples = main_thread(recording)
        found = microseconds(samples, "wait_long") / microseconds(samples)
        self.assertAlmostEqual(found, truth["wait_long"] / truth["waited"], delta=0.12)
        self.assertGreater(found, 0.01)

    def test_threads_that_sleep_throughout_are_listed(self):
        need_root("sys_admin")
        workload = self.sleeper()
        recording = self.record("--off-cpu", "-p", workload.pid, "-d", 0.5)
        still_open = [each for each in waits(recording) if "open" in each["wait"]]
        self.assertEqual(len(still_open), 2)
        for name in ("main", "pong"):
            self.assertGreater(microseconds(still_open, name), 0.5 * span(recording), name)
        for sample in still_open:
            self.assertEqual(sample["wait"], {"open"})
            self.assertIn("vfs_read", funcs(sample))
            self.assertLessEqual(sample["period"] / 1e3, span(recording))

    def test_a_thread_that_is_not_a_target_is_not_listed(self):
        workload = self.sleeper()
        recording = self.record("--off-cpu", "-t", workload.pid, "-d", 0.3)
        self.assertEqual({each["tid"] for each in waits(recording)}, {workload.pid})

    def test_the_wait_before_the_first_switch_counts(self):
        workload = self.sleeper()
        recorder = self.start_recording("--off-cpu", "-p", workload.pid)
        time.sleep(0.3)
        woken_at = time.monotonic_ns()
        go(workload)
        self.finish(workload)
        recording = self.finish_recording(recorder)
        samples = waits(recording, workload.pid)
        before = [each for each in samples if each["time"] - each["period"] < woken_at]
        asleep = (woken_at - int(recording.contents.head["start"])) / 1e3
        self.assertGreater(microseconds(before), 0.9 * asleep)
        self.assertFalse([each for each in waits(recording) if "open" in each["wait"]])

    def test_the_machine_has_no_waits_of_prof_or_idle_and_none_too_long(self):
        need_whole_machine()
        workload = self.sleeper()
        recorder = self.launch_recorder("-a", "-e", "off-cpu", "--stacks", "fp", "-d", 0.3)
        recording = self.finish_recording(recorder)
        totals = {}
        for sample in waits(recording):
            self.assertNotIn(sample["pid"], (0, recorder.pid))
            totals[sample["tid"]] = totals.get(sample["tid"], 0) + sample["period"] / 1e3
        self.assertLessEqual(max(totals.values()), span(recording) + 1)
        self.assertGreater(totals[workload.pid], 0.5 * span(recording))

    def test_lost_switches_do_not_become_a_long_wait(self):
        workload = self.start_workload(build("waiting.c"), "flood", 1000, "attached")
        recorder = self.start_recording("--off-cpu", "-m", "64K", "-p", workload.pid)
        recorder.send_signal(signal.SIGSTOP)
        woken_at = time.monotonic_ns()
        go(workload)
        read_line(workload)
        recorder.send_signal(signal.SIGCONT)
        recording = self.finish_recording(recorder)
        self.assert_notes(recording, "switches were lost", "-m")
        self.assertTrue(waits(recording))
        for sample in waits(recording):
            began = max(sample["time"] - sample["period"], woken_at)
            if "summed" not in sample["wait"]:
                self.assertLess(sample["time"] - began, 0.9e9, sample)

    def test_a_stack_outlives_its_epoch(self):
        tool = BUILD / "tools" / "short_epochs"
        need(tool.exists(), "needs make unit")
        path = self.scratch / "epochs.data"
        self.execute(tool, "--off-cpu", "-o", path, "--", build("waiting.c"), "split", 1000)
        recording = Recording(self, path)
        self.assertGreater(recording.contents.epoch, 2)
        longest = max(waits(recording), key=lambda each: each["period"])
        self.assertIn("pong", funcs(longest))
        self.assertFalse(longest["truncated"])

    def test_without_kernel_samples_the_times_are_still_true(self):
        recording = self.record_on("no_kernel", "--off-cpu", "--", build("waiting.c"), "split", 800)
        self.assert_notes(recording, "only long waits have stacks", "PERFMON")
        total = microseconds(main_thread(recording))
        self.assertAlmostEqual(total / measured(recording.stdout)["waited"], 1, delta=0.15)
        self.assertGreater(microseconds(main_thread(recording), "wait_long"), 0)

    def test_it_can_not_go_with_a_choice_of_cpus(self):
        self.assertIn("--cpu", self.prof("--off-cpu", "-C", 0, status=2).stderr)
