"""CPUs that come and go, and the events of a PMU."""

import collections

from boards.board import GuestCase, cross_build
from support.harness import describe, shares


def split_by_cpu(samples, comm):
    return collections.Counter(sample["cpu"] for sample in samples if sample["comm"] == comm)


class Hotplug(GuestCase):
    """Each phase runs a copy of `split` under a name of its own, pinned to one CPU."""

    arch = "aarch64"
    cpus = 4
    instruction_ns = None

    SCRIPT = r"""
    for name in first highest late again survivor; do cp /bin/spinner /bin/$name; done
    cat >/bin/cpu <<'END'
    echo $2 >/sys/devices/system/cpu/cpu$1/online
END
    cat >/bin/phases <<'END'
    taskset -c 0 first 300; taskset -c 3 highest 300
    sh /bin/cpu 2 1; sleep 2; taskset -c 2 late 300
    sh /bin/cpu 3 0; sleep 2; sh /bin/cpu 3 1; sleep 2; taskset -c 3 again 300
    sh /bin/cpu 2 0; taskset -c 0 survivor 300
END
    sh /bin/cpu 1 0; sh /bin/cpu 2 0
    step machine prof -a -F 499 --stacks none -o machine.data -- sh /bin/phases
    step command prof -F 499 --stacks none -o command.data -- sh /bin/phases
    step offline prof -C 1 -d 0.2 -o /tmp/x

    umount /sys/kernel/tracing /sys
    step no_sys prof -a -F 499 --stacks none -o no_sys.data -- \
        sh -c 'taskset -c 0 first 300; taskset -c 3 highest 300'
    """

    @classmethod
    def job(cls):
        return cls.SCRIPT, {"/bin/spinner": cross_build(cls.arch, "split.c")}

    def assert_sampled(self, step, **cpu_by_comm):
        recording = self.recording(step)
        for comm, cpu in cpu_by_comm.items():
            seen = split_by_cpu(recording.samples, comm)
            self.assertGreaterEqual(seen[cpu], 20, f"{comm} by CPU: {seen}; {recording.stderr}")

    def test_cpus_on_both_sides_of_a_hole_are_sampled(self):
        self.assert_sampled("machine", first=0, highest=3)
        self.assert_sampled("command", first=0, highest=3)

    def test_a_hole_is_found_without_sys(self):
        self.assert_sampled("no_sys", first=0, highest=3)

    def test_a_cpu_that_comes_online_is_sampled(self):
        self.assert_sampled("machine", late=2)

    def test_a_cpu_that_returns_is_sampled_again(self):
        self.assert_sampled("machine", again=3)

    def test_a_command_is_followed_onto_new_and_returning_cpus(self):
        self.assert_sampled("command", late=2, again=3)

    def test_the_recording_goes_on_when_a_cpu_leaves(self):
        self.assert_sampled("machine", survivor=0)
        self.assert_sampled("command", survivor=0)

    def test_asking_for_only_an_offline_cpu_is_an_error_that_says_so(self):
        self.assertRegex(self.said("offline", 1), "offline|online")


class Pmu(GuestCase):
    """QEMU counts cycles and instructions. Its Cortex-A53 has a cycle counter and six others."""

    arch = "aarch64"
    instruction_ns = 2
    CROWD: tuple[str, ...] = ("cycles", "cycles:u", "instructions", "instructions:u")
    CROWD += ("r8", "r8:u", "r11", "r11:u", "r08", "r011")  # the same two, by their numbers

    @classmethod
    def job(cls):
        script = f"""
        step cycles prof -e cycles -F 999 -o cycles.data -- spinner 1000
        step period prof -e cycles -c 1000000 -o period.data -- spinner 1000
        step crowd prof -e {",".join(cls.CROWD)} -c 2000000 -o crowd.data -- spinner 2000
        step absent prof -e LLC-prefetch-misses -o /tmp/x -- spinner 50
        """
        return script, {"/bin/spinner": cross_build(cls.arch, "split.c")}

    def assert_split(self, samples):
        self.assertGreater(len(samples), 300, describe(samples))
        for name, percent in {"sixty": 60, "thirty": 30, "ten": 10}.items():
            self.assert_share(samples, name, percent, margin=6)

    def test_cycles_at_a_frequency_give_the_true_split(self):
        recording = self.recording("cycles")
        self.assertEqual(list(shares(recording.samples, "event")), ["cycles"])
        self.assertFalse(recording.info["events"][0]["multiplexed"])
        self.assert_split(recording.samples)

    def test_cycles_at_a_period_add_up_to_those_that_ran(self):
        """Not instructions: QEMU tells of their overflow only at the next system call."""
        samples = self.recording("period").samples
        self.assert_split(samples)
        self.assertEqual({sample["period"] for sample in samples}, {1000000})
        self.assertAlmostEqual(len(samples), 1000, delta=150)  # a second at 1 GHz

    def test_more_events_than_counters_take_turns_and_scale_to_the_truth(self):
        recording = self.recording("crowd")
        events = {event["event"]: event for event in recording.info["events"]}
        self.assertEqual(tuple(events), self.CROWD)
        for event in events.values():
            self.assertTrue(event["multiplexed"], event)
            self.assertGreater(event["samples"], 50, event)
        event = events["instructions"]
        scaled = event["weight"] * event["enabled_time"] / event["running_time"]
        self.assertAlmostEqual(scaled / (2e9 / self.instruction_ns), 1, delta=0.15, msg=event)
        report = self.prof("report", recording.path)
        self.assertRegex(report.stdout + report.stderr, "scaled|multiplex")

    def test_an_event_that_the_pmu_lacks_is_an_error_that_names_it(self):
        self.assertIn("LLC-prefetch-misses", self.said("absent", 1))
