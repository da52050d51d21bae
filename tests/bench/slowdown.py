"""How much longer a fixed amount of work takes while the machine is being recorded."""

import time

from bench.measuring import BENCH, MIX, in_turn, measure, recording_until_done
from bench.printing import median, print_table, print_title, spread
from bench.recorders import Floor, Perf, Prof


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


def slowdown(options):
    print_title(f"slowdown: of one round of {MIX}")
    floor, bare_floor = Floor(), Floor("--stacks", "none")
    floors = {
        None: None,
        floor: None,
        Prof(): floor,
        Perf("--call-graph", "dwarf"): floor,
        Perf("--call-graph", "dwarf", "-z"): floor,
        bare_floor: None,
        Prof("--stacks", "none"): bare_floor,
        Perf(): bare_floor,
    }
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
