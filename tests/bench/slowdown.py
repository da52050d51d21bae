"""What other work loses while the machine is being recorded."""

import contextlib
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench.measuring import BENCH, MIX, in_turn, measure, output_of, recording_until_done
from bench.printing import median, print_table, print_title, spread
from bench.recorders import Floor, Perf, Prof
from support.harness import build

SPIN_SECONDS = 3


def work():
    return measure(BENCH / "mix.sh", 1)


def cpu_seconds(pid):
    """Of all the threads that it has."""
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid() gives


def work_under(recorder, path):
    if not recorder:
        return work()
    with recording_until_done(recorder, path) as running:
        before = cpu_seconds(running["pid"])
        figures = work()
        taken = cpu_seconds(running["pid"]) - before
    return {**figures, **recorder.counts(path), "recorder": 1000 * taken / figures["wall_seconds"]}


def change(runs, base, key):
    return f"{100 * (median(runs, key) / median(base, key) - 1):+.1f}"


def recorders_with_floors():
    floor, bare_floor = Floor(), Floor("--stacks", "none")
    return {
        None: None,
        floor: None,
        Prof(): floor,
        Perf("--call-graph", "dwarf"): floor,
        Perf("--call-graph", "dwarf", "-z"): floor,
        bare_floor: None,
        Prof("--stacks", "none"): bare_floor,
        Perf(): bare_floor,
    }


def slowdown(options):
    print_title(f"slowdown: of one round of {MIX}")
    floors = recorders_with_floors()
    results = in_turn(floors, options.runs, lambda recorder: work_under(recorder, options.path))
    heading = ["under", "time, ms", "slower, %", "than floor, %", "its CPU, ms", "more, %"]
    rows = [
        [
            recorder.name if recorder else "nothing",
            spread([1000 * run["wall_seconds"] for run in runs], 0),
            change(runs, results[None], "wall_seconds") if recorder else "",
            change(runs, results[floors[recorder]], "wall_seconds") if floors[recorder] else "",
            spread([1000 * run["cpu_seconds"] for run in runs], 0),
            change(runs, results[None], "cpu_seconds") if recorder else "",
            spread([run["recorder"] for run in runs], 1) if recorder else "",
            f"{median(runs, 'lost'):.2f}" if recorder else "",
        ]
        for recorder, runs in results.items()
    ]
    print_table([[*heading, "recorder's CPU, ms/s", "lost, %"], *rows])


def spin_under(recorder, path):
    spinner, cpus = build(BENCH / "spinner.c", "-D_GNU_SOURCE"), os.sched_getaffinity(0)
    recording = recording_until_done(recorder, path) if recorder else contextlib.nullcontext()
    with recording, ThreadPoolExecutor(len(cpus)) as pool:
        shares = pool.map(lambda cpu: float(output_of(spinner, cpu, SPIN_SECONDS)), cpus)
        return {"taken": statistics.mean(shares)}


def time_taken(options):
    """Blind to spoilt caches, but also to the noise in the speed of a shared machine."""
    print_title("time-taken: from a thread that spins on each CPU")
    floors = recorders_with_floors()
    results = in_turn(floors, options.runs, lambda recorder: spin_under(recorder, options.path))
    # Noise only adds, so the least are compared.
    taken = {recorder: min(run["taken"] for run in runs) for recorder, runs in results.items()}
    rows = [
        [
            recorder.name if recorder else "nothing",
            spread([run["taken"] for run in runs], 2),
            f"{taken[recorder] - taken[None]:+.2f}" if recorder else "",
            f"{taken[recorder] - taken[floors[recorder]]:+.2f}" if floors[recorder] else "",
        ]
        for recorder, runs in results.items()
    ]
    print_table([["under", "time taken, %", "beyond nothing", "beyond the floor"], *rows])
