"""--comm and --cgroup at record time."""

import gzip
import os
import shutil
from pathlib import Path

from support.harness import Case, build, go, need, need_root, need_whole_machine, wait_until


def comms(recording):
    return {sample["comm"] for sample in recording.samples}


class Narrowing(Case):
    def program(self, name, source="split.c"):
        """A copy with a name that no other test has."""
        return Path(shutil.copy(build(source), self.scratch / f"{name}{os.getpid()}"))

    def cgroup(self):
        """A new cgroup with a child `inner`: its folder, and its path as /proc shows it."""
        need_root()
        lines = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        mounts = [Path(line[1]) for line in lines if line[2] == "cgroup2"]
        need(mounts and os.access(mounts[0], os.W_OK), "needs a writable cgroup2")
        folder = mounts[0] / f"prof-test-{os.getpid()}"
        for each in (folder, folder / "inner"):
            each.mkdir()
            self.addCleanup(each.rmdir)
        return folder, f"/{folder.name}"

    def assert_absent(self, recording, name):
        self.assertFalse(name.encode() in gzip.decompress(recording.path.read_bytes()), name)

    def test_a_name_alone_means_the_machine_and_others_stay_out_of_the_file(self):
        need_whole_machine()
        early, late, other = map(self.program, ("early", "late", "other"))
        loaded = Path(f"/proc/{self.start(early, 20000).pid}/maps")
        wait_until(lambda: "libc" in loaded.read_text(), "the end of the exec")
        self.start(other, 20000)
        recorder = self.start_recording("--comm", f"{early.name},{late.name}")
        self.execute(other, 50)
        self.execute(late, 300)
        recording = self.stop_recording(recorder)
        self.assertEqual(comms(recording), {early.name, late.name})
        self.assert_hit(recording.samples, "sixty")
        self.assert_absent(recording, other.name)
        maps = [task["name"] for task in recording.contents.tasks if task["kind"] == "map"]
        self.assertEqual((maps.count(str(early)), maps.count(str(late))), (1, 1))

    def test_a_thread_is_kept_while_it_has_the_name(self):
        names = ["before", "a-name-of-more-than-15-bytes", "after"]
        tasks = build("tasks.c", "-ldl")
        recording = self.record("--comm", names[1], "--", tasks, "take-names", *names)
        self.assertEqual(comms(recording), {names[1][:15]})
        self.assertIn(str(tasks), [task["name"] for task in recording.contents.tasks])
        self.assertFalse({"before", "after"} & {task["name"] for task in recording.contents.tasks})

    def test_waits_are_narrowed_too(self):
        need_whole_machine()
        sleeper = self.program("doze", "waiting.c")
        self.start_workload(sleeper, "split", 100, "attached")
        recording = self.record("--comm", sleeper.name, "-e", "off-cpu", "-d", 0.3)
        self.assertEqual(comms(recording), {sleeper.name})

    def test_a_cgroup_has_its_subtree_and_not_its_namesakes(self):
        need_whole_machine()
        folder, path = self.cgroup()
        inside, outside = self.program("in"), self.program("other")
        whole = self.start_recording("--cgroup", f"{path[1:]}/")
        namesake = self.start_recording("--cgroup", path[:-1])
        self.execute(outside, 50)
        script = 'echo $$ > "$0"; exec "$1" 600'
        self.execute("sh", "-c", script, folder / "inner" / "cgroup.procs", inside)
        recording = self.stop_recording(whole)
        # /proc is asked after the sample, so the moment before the move may count too.
        launchers = {"sh", Path("/proc/self/comm").read_text().strip()}
        self.assertEqual(comms(recording) - launchers, {inside.name})
        self.assert_absent(recording, outside.name)
        self.assertIn("no task has matched", self.stop_recording(namesake).stderr)

    def test_the_mount_point_is_the_root_of_all_cgroups(self):
        need(Path("/proc/self/cgroup").exists(), "needs cgroups")
        recording = self.record("--cgroup", "/sys/fs/cgroup,other", "--", build("split.c"), 600)
        self.assert_hit(recording.samples, "sixty")

    def test_a_process_that_is_moved_in_is_noticed(self):
        need_whole_machine()
        folder, path = self.cgroup()
        workload = self.start_workload(build("waiting.c"), "compete", 1500, "attached")
        recorder = self.start_recording("--cgroup", path)
        header = recorder.path.stat().st_size
        (folder / "cgroup.procs").write_text(str(workload.pid))
        wait_until(lambda: recorder.path.stat().st_size > header, "a block")
        go(workload)
        self.finish(workload)
        self.assert_hit(self.stop_recording(recorder).samples, "compete")

    def test_matching_nothing_says_so_and_lists_what_there_is(self):
        recording = self.record("--comm", "nothing", "--", build("split.c"), 30)
        self.assertRegex(recording.stderr, r"no task has matched.*\n.*split")
        [note] = [each for each in recording.contents.notes if "matched" in each["cause"]]
        self.assertFalse(note["remedy"])
        self.assertEqual(recording.contents.samples, [])

    def test_an_empty_item_is_wrong_usage(self):
        for option, value in [("--comm", ""), ("--comm", "a,,b"), ("--cgroup", "a,")]:
            self.assertIn(option, self.prof(option, value, status=2).stderr)
