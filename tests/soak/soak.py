"""usage: PYTHONPATH=tests python3 -m soak.soak MINUTES

Two recorders follow storm.c, rotating their files and deleting the old ones. One samples every
page fault, so that its books can be checked exactly, and the other the clock, as users do.
"""

import collections
import contextlib
import json
import os
import re
import signal
import statistics
import sys
import time
import unittest
from pathlib import Path

from support.harness import (
    Case,
    build,
    go,
    need_recording,
    read_line,
    wait_for_attach,
    wait_until,
)

BUILD_ID = "a-build-id-to-change"
KEEP = 3
TICK_NANOSECONDS = 1000  # a start is rounded to it
WARM_SECONDS = 120  # a shorter run is still filling the caches
MEMORY_SLACK_KIB = 512
DESCRIPTOR_SLACK = 2
STORM_FILE = re.compile(r"/(run|lib)-\d[^/]*$")

# The storm's files are open for as long as they are in use, so their number follows its pace.
Usage = collections.namedtuple("Usage", "kib storm_files other_descriptors")


class Series:
    """A recorder, the sums over its finished files, and what it has used over time."""

    def __init__(self, case, name, *options):
        self.case, self.name = case, name
        self.process = case.start_prof("-o", name, "--rotate", "10s", "--keep", KEEP, *options)
        self.sums = collections.Counter()
        self.unread = collections.deque()
        self.opened, self.end_time = 0, None
        self.usage = []
        wait_until(lambda: self.next_file_has_begun() or self.ended(), "the first file")
        wait_for_attach(self.process)

    def ended(self):
        return self.process.poll() is not None

    def next_path(self):
        return self.case.scratch / f"{self.name}.{self.opened + 1:06}"

    def next_file_has_begun(self):
        return self.next_path().exists() and self.next_path().stat().st_size

    def collect(self, unfinished=1):
        """An open file outlives --keep."""
        while self.next_file_has_begun():
            self.unread.append(self.next_path().open("rb"))
            self.opened += 1
        while len(self.unread) > unfinished:
            with self.unread.popleft() as file:
                self.add(file.name, self.case.prof("info", "--json", "-", stdin=file).stdout)

    def add(self, path, text):
        info = json.loads(text)
        self.case.assertEqual((info["complete"], info["damaged_blocks"]), (True, 0), path)
        if self.end_time:
            gap = info["start_time"] - self.end_time
            self.case.assertLess(abs(gap), TICK_NANOSECONDS, f"the gap before {path}")
        self.end_time = info["end_time"]
        (event,) = info["events"]
        self.sums.update({key: event[key] for key in ("samples", "lost", "count")})
        self.sums.update(files=1, lost_task_records=info["lost_task_records"])

    def measure(self):
        folder = Path(f"/proc/{self.process.pid}")
        links = []
        # A recorder that has just ended shows neither.
        with contextlib.suppress(PermissionError):
            for link in (folder / "fd").iterdir():
                with contextlib.suppress(OSError):
                    links.append(os.readlink(link))
        if resident := re.search(r"VmRSS:\s*(\d+)", (folder / "status").read_text()):
            files = sum(bool(STORM_FILE.search(link)) for link in links)
            self.usage.append(Usage(int(resident[1]), files, len(links) - files))

    def stall(self):
        """Lets the rings overflow, so that there are losses to count."""
        self.process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        self.process.send_signal(signal.SIGCONT)

    def finish(self):
        said = self.case.finish(self.process).stderr
        self.collect(unfinished=0)
        kept = list(self.case.scratch.glob(f"{self.name}.*"))
        self.case.assertEqual(len(kept), min(KEEP, self.opened))
        self.case.assertIn(f"{self.sums['samples']} samples, {self.sums['lost']} lost", said)


def median(usages):
    return Usage(*map(statistics.median_low, zip(*usages, strict=True)))


class Storm(Case):
    def weather(self, seconds, say=lambda line: None):
        """Checks the files and the counts, and returns both Series."""
        need_recording()
        build_id = f"-Wl,--build-id=0x{BUILD_ID.encode().hex()}"
        program = build(Path(__file__).resolve().with_name("storm.c"), build_id, "-ldl")
        library = build("task_plugin.c", build_id, "-shared", "-fPIC")
        storm = self.start(program, seconds, library, BUILD_ID)
        pid = read_line(storm)
        faults = Series(self, "faults", "-p", pid, "-e", "page-faults:u", "-c", 1, "--addr")
        both = [faults, Series(self, "clock", "-p", pid)]

        say("seconds" + "".join(f"{each.name + ': KiB':>14}      fds   samples" for each in both))
        go(storm)
        start, step, steps = time.monotonic(), max(seconds / 30, 0.5), 1
        while storm.poll() is None and not any(each.ended() for each in both):
            for each in both:
                each.collect()
                each.measure()
            if (passed := time.monotonic() - start) >= steps * step:
                steps += 1
                line = f"{passed:7.0f}"
                for each in both:
                    kib, files, others = each.usage[-1]
                    line += f"{kib:14}{files:5}+{others:<3}{each.sums['samples']:10}"
                    each.process.send_signal(signal.SIGUSR2)
                say(line)
                if steps % 10 == 3:
                    faults.stall()
            time.sleep(0.2)

        for each in sorted(both, key=Series.ended, reverse=True):
            each.finish()
            say(f"{each.name}: {dict(each.sums)}")
            self.assertGreater(each.sums["samples"], 0)
        rounds, counted = map(int, self.finish(storm).stdout.split())
        say(f"the storm: {4 * rounds} processes, {8 * rounds} new files, {counted} page faults")
        self.assertEqual(faults.sums["samples"] + faults.sums["lost"], counted, "samples + lost")
        self.assertEqual(faults.sums["count"], counted, "the counts in the files")
        return both

    def assert_flat(self, series, say):
        quarter = len(series.usage) // 4
        early, late = median(series.usage[quarter : 2 * quarter]), median(series.usage[-quarter:])
        say(f"{series.name}: second quarter {early}, last {late}")
        self.assertLessEqual(late.kib, early.kib + MEMORY_SLACK_KIB)
        self.assertLessEqual(late.storm_files, 2 * early.storm_files)
        self.assertLessEqual(late.other_descriptors, early.other_descriptors + DESCRIPTOR_SLACK)


def main(minutes):
    seconds = round(float(minutes) * 60)

    def say(line):
        print(line, flush=True)

    class Soak(Storm):
        def runTest(self):
            both = self.weather(seconds, say)
            if seconds < WARM_SECONDS:
                say(f"flatness is not judged in less than {WARM_SECONDS} s")
                return
            for each in both:
                self.assert_flat(each, say)

    result = unittest.TextTestRunner().run(Soak())
    return 0 if result.wasSuccessful() and not result.skipped else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
