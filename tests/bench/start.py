"""How soon a recorder has its first sample of a machine that is full of sleepers."""

from bench.measuring import crowd, in_turn, measure
from bench.printing import by_name, print_figures, print_title
from bench.recorders import Perf, Prof


def compare_starts(options):
    def start(recorder):
        options.path.unlink(missing_ok=True)
        began = measure(*recorder.command(options.path, 0.5))["exec_time"]
        delay = (recorder.first_sample_time(options.path) - began) / 1e9
        return {"start_seconds": delay, **recorder.counts(options.path)}

    results = in_turn([Prof(), Perf("-k", "monotonic")], options.runs, start)
    print_figures(by_name(results), "start_seconds", "lost")


def among_processes(options):
    print_title("start-processes: among 2,000 more processes")
    with crowd(processes=2000):
        compare_starts(options)


def among_threads(options):
    print_title("start-threads: beside a process of 1,500 threads")
    with crowd(threads=1500):
        compare_starts(options)
