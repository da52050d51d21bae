#!/usr/bin/env python3
"""Measures what prof costs, beside perf. Needs the right to record the whole machine, and quiet."""

import argparse
import contextlib
import json
import os
import platform
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCH = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(BENCH.parent))

from support.harness import PROF, build, may_record  # noqa: E402


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        sys.exit(f"bench: {command[0]} failed:\n{done.stderr}")
    return done.stdout


class Prof:
    name = "prof"

    def __init__(self, *options):
        self.options = options

    def command(self, path, seconds):
        return [PROF, "-a", "-F", "999", *self.options, "-o", path, "-d", str(seconds)]

    def counts(self, path):
        (event,) = json.loads(output_of(PROF, "info", "--json", path))["events"]
        counts = {"samples": event["samples"], "lost": event["lost"]}
        if "auto" in self.options:
            truncated = output_of(PROF, "script", "--json", path).count('"truncated":true')
            counts["whole"] = 100 - 100 * truncated / max(event["samples"], 1)
        return counts

    def first_sample_time(self, path):
        return json.loads(output_of(PROF, "script", "--json", path).partition("\n")[0])["time"]


class Perf:
    name = "perf"

    def __init__(self, *options):
        self.options = options

    def command(self, path, seconds):
        record = ["perf", "record", "-a", "-F", "999", "-e", "cpu-clock", "-N", "--no-bpf-event"]
        return [*record, *self.options, "-o", path, "--", "sleep", str(seconds)]

    def script(self, path):
        fields = ["-F", "time", "--ns", "--hide-call-graph", "--show-lost-events"]
        return output_of("perf", "script", "-i", path, *fields)

    def sample_times(self, script):
        return [int(s + ns) for s, ns in re.findall(r"^ *(\d+)\.(\d{9}): *$", script, re.M)]

    def counts(self, path):
        script = self.script(path)
        lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", script)))
        return {"samples": len(self.sample_times(script)), "lost": lost}

    def first_sample_time(self, path):
        return min(self.sample_times(self.script(path)))


# Each case of the mix sets one way to run prof against one or more ways to run perf.
MIX_CASES = {
    "no-stacks": [Prof("--stacks", "none"), Perf()],
    "stacks": [
        Prof("--stacks", "auto"),
        Perf("--call-graph", "dwarf"),
        Perf("--call-graph", "dwarf", "-z"),
    ],
}

# The sleeping processes and threads that a recorder finds when it starts.
START_CASES = {
    "start-processes": (2000, 0),
    "start-threads": (0, 1500),
}

# What the case "views" times. FUNCTION stands for the hottest one, OUT for a new path.
VIEWS = [
    "report FILE",
    "report --tree FILE",
    "report --callers FUNCTION FILE",
    "report --timeline FILE",
    "report --sort context FILE",
    "script FILE",
    "script --json FILE",
    "info FILE",
    "diff FILE FILE",
    *(f"export -f {name} -o OUT FILE" for name in ["folded", "svg", "pprof", "perf"]),
]

# By key: the label, the divisor for its unit, the decimals, and whether a ratio means anything.
FIGURES = {
    "file": ("file, KB", 1e3, 1, True),
    "cpu_seconds": ("recorder's CPU, ms", 1e-3, 1, True),
    "memory": ("memory, MB", 1e6, 2, True),
    "peak_rss": ("  peak RSS, MB", 1e6, 2, False),
    "rings": ("  rings, MB", 1e6, 2, False),
    "start": ("exec to first sample, ms", 1e6, 1, True),
    "samples": ("samples", 1, 0, False),
    "lost": ("lost samples", 1, 0, False),
    "whole": ("whole stacks, %", 1, 1, False),
}


@contextlib.contextmanager
def background(*command, **options):
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ring_bytes(pid):
    """The size of a process's rings, less what some kernels already count in its RSS."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    rings = re.findall(r"\[perf_event\]\nSize: +(\d+) kB.*?\nRss: +(\d+) kB", smaps, re.S)
    if not rings:
        sys.exit("bench: the recorder has no rings yet: give it more --seconds")
    return sum(int(size) - int(resident) for size, resident in rings) * 1024


def record(tool, path, seconds, with_rings=False):
    measure = build(BENCH / "measure.c", "-static", compiler="musl-gcc")
    path.unlink(missing_ok=True)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with background(measure, *tool.command(path, seconds), **pipes) as process:
        figures = json.loads(process.stdout.readline())
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds * 0.9)
        if with_rings and process.returncode is None:
            figures["rings"] = ring_bytes(figures["pid"])
        stdout, stderr = process.communicate()
        if process.returncode:
            sys.exit(f"bench: {tool.name} failed:\n{stderr}")
    return {**figures, **json.loads(stdout), **tool.counts(path)}


def measure_mix(tool, path, seconds):
    with background(BENCH / "mix.sh", "1000000") as mix:
        time.sleep(0.5)
        figures = record(tool, path, seconds, with_rings=True)
        if mix.poll() is not None:
            sys.exit("bench: the mix failed")
    memory = figures["peak_rss"] + figures["rings"]
    return {**figures, "file": path.stat().st_size, "memory": memory}


def measure_start(tool, path):
    figures = record(tool, path, 0.5)
    return {"start": tool.first_sample_time(path) - figures["exec_time"], "lost": figures["lost"]}


def time_view(view, path, function):
    """In milliseconds, from the start of the process to its end."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        meanings = {"FILE": path, "FUNCTION": function, "OUT": Path(folder) / "out"}
        command = [PROF, *(meanings.get(word, word) for word in view.split())]
        start = time.perf_counter()
        done = subprocess.run(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
        )
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"bench: prof {view} failed:\n{done.stderr.decode(errors='replace')}")
    return 1000 * seconds


def time_views(path, seconds, runs):
    print(f"\nviews: of {seconds} s of sqlite3, xz, g++ and perl with stacks, in ms", flush=True)
    figures = measure_mix(Prof("--stacks", "auto"), path, seconds)
    print(f"  {figures['samples']} samples in {figures['file'] / 1e3:.1f} KB")
    (event,) = json.loads(output_of(PROF, "report", "--json", path))["events"]
    function = next(row["func"] for row in event["rows"] if not row["func"].startswith("["))
    for view in VIEWS:
        times = [time_view(view, path, function) for _ in range(runs)]
        label = view.replace(" FILE", "").replace(" -o OUT", "")
        print_row(label, [spread(times, 1)])


def spread(values, decimals):
    median, least, most = statistics.median(values), min(values), max(values)
    return f"{median:.{decimals}f} ({least:.{decimals}f} to {most:.{decimals}f})"


def print_row(label, cells):
    print(f"  {label:26}" + "".join(f"{cell:>30}" for cell in cells).rstrip())


def compare(title, tools, runs, measure, *arguments):
    """Runs the tools in turn, so that a drift of the machine meets them all."""
    print(f"\n{title}", flush=True)
    results = zip(
        *([measure(tool, *arguments) for tool in tools] for _ in range(runs)), strict=True
    )
    columns = list(results)
    names = [" ".join([tool.name, *tool.options]) for tool in tools]
    print_row("", [*names, "perf / prof"])
    for key, (label, unit, decimals, with_ratio) in FIGURES.items():
        if key not in columns[0][0]:
            continue
        values = [[run[key] / unit for run in column] for column in columns if key in column[0]]
        medians = [statistics.median(each) for each in values]
        cells = [spread(each, decimals) for each in values]
        ratios = [f"{median / medians[0]:.1f}x" for median in medians[1:] if with_ratio]
        print_row(label, [*cells, ", ".join(ratios)])


def main():
    cases = [*MIX_CASES, *START_CASES, "views"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each tool in each case (5)")
    parser.add_argument("--seconds", type=int, default=10, help="of a recording of the mix (10)")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(cases)} (all)")
    arguments = parser.parse_args()
    runs, seconds = arguments.runs, arguments.seconds
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no case is called {unknown.pop()}; there are {', '.join(cases)}")
    if runs < 1 or seconds < 1:
        parser.error("--runs and --seconds must be at least 1")
    if not may_record(0):
        sys.exit("bench: can't record the whole machine: run as root")

    versions = [output_of(tool, "--version").strip() for tool in (PROF, "perf")]
    print(f"{', '.join(versions)}, Linux {platform.release()}, {os.cpu_count()} CPUs")
    print(f"Whole machine, cpu-clock at 999 Hz. Median (least to most) of {runs} runs.")
    with tempfile.TemporaryDirectory(prefix="prof-bench-") as folder:
        path = Path(folder) / "recording"
        for case in arguments.cases or cases:
            if case == "views":
                time_views(path, seconds, runs)
                continue
            if case in MIX_CASES:
                title = f"{case}: {seconds} s of sqlite3, xz, g++ and perl"
                compare(title, MIX_CASES[case], runs, measure_mix, path, seconds)
                continue
            processes, threads = START_CASES[case]
            command = [build(BENCH / "crowd.c"), str(processes), str(threads)]
            with background(*command, stdout=subprocess.PIPE) as crowd:
                if crowd.stdout.readline() != "ready\n":
                    sys.exit("bench: the crowd did not start")
                title = f"{case}: among {processes} more processes and {threads} more threads"
                compare(title, [Prof(), Perf("-k", "monotonic")], runs, measure_start, path)


if __name__ == "__main__":
    main()
