"""How time and memory grow from a job of the usual size to one about ten times as large."""

import os
import shutil
import time

from bench import replays
from bench.measuring import (
    BENCH,
    MIX,
    background,
    crowd,
    in_turn,
    mix,
    record,
    recording_until_done,
)
from bench.printing import FIGURES, cell, median, print_table, print_title
from bench.recorders import Prof, info
from bench.views import label, measure_view
from support.harness import need

SECONDS = 2  # of a recording of a crowd or a compiler
AFTERMATH = 0.3  # seconds after a crowd has come, and after it has gone
MOST_RUNS = 2
COSTS = ["cpu_seconds", "peak_rss", "file"]
CHECKS = ["samples", "lost", "lost_tasks", "whole"]
FILE_VIEWS = ["info FILE", "report FILE", "report --tree FILE", "export -f pprof -o OUT FILE"]
FILE_SAMPLES = [10**6, 10**7]
FILE_COPIES = 16


def growth_row(name, results, key, with_ratio=True):
    usual, large = results.values()
    ratio = f"{median(large, key) / median(usual, key):.1f}x" if with_ratio else ""
    return [name, cell(usual, key), cell(large, key), ratio]


def print_growth(results, unit):
    """`results` has the runs of the two sizes."""
    usual, large = results
    rows = [growth_row(FIGURES[key][0], results, key, key in COSTS) for key in COSTS + CHECKS]
    print_table([[unit, f"{usual:,}", f"{large:,}", f"{large / usual:.1f}x"], *rows])


def record_under(load, path, seconds, load_comes_later=False):
    recorder = Prof()
    if load_comes_later:
        with recording_until_done(recorder, path) as figures:
            with load:
                time.sleep(AFTERMATH)
            time.sleep(AFTERMATH)
    else:
        with load:
            figures = record(recorder, path, seconds)
    facts = info(path)
    checks = {"whole": facts["walks"]["whole"], "lost_tasks": facts["lost_task_records"]}
    return {**figures, **recorder.counts(path), **checks, "file": path.stat().st_size}


def of_time(options):
    print_title(f"growth-time: {MIX}, with stacks")
    sizes = [options.seconds, 10 * options.seconds]
    print_growth(in_turn(sizes, 1, lambda size: record_under(mix(), options.path, size)), "seconds")


def of_crowd(options, kind, sizes):
    titles = {False: f"{SECONDS} s with a process that is there first", True: "it comes and goes"}
    for later, title in titles.items():
        print_title(f"growth-{kind}: {title}")

        def run(size, later=later):
            return record_under(crowd(**{kind: size}), options.path, SECONDS, later)

        print_growth(in_turn(sizes, min(options.runs, MOST_RUNS), run), kind)


def of_threads(options):
    of_crowd(options, "threads", [2000, 20000])


def of_maps(options):
    of_crowd(options, "maps", [1000, 10000])


def of_library(options):
    print_title(f"growth-library: {SECONDS} s of the machine, with g++ and then with clang++")
    clang = shutil.which("clang++-19") or shutil.which("clang++")
    need(clang, "needs clang++")
    source = BENCH / "mix" / "index.cc"
    loop = 'while "$0" -w -O2 -S -o /dev/null "$1"; do :; done'

    def run(compiler):
        figures = record_under(
            background("sh", "-c", loop, compiler, source), options.path, SECONDS
        )
        modules = info(options.path)["modules"]
        paths = [each["dso"] for each in modules if each["samples"] > figures["samples"] / 100]
        size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
        return {**figures, "size": size / 1e6}

    results = in_turn(["g++", clang], min(options.runs, MOST_RUNS), run)
    by_size = {round(median(runs, "size")): runs for runs in results.values()}
    print_growth(by_size, "hot files, MB")


def of_file(options):
    print_title(f"growth-file: {options.seconds} s of {MIX}, played over and over, with stacks")
    path = options.path
    saved = replays.save(path, options.seconds)
    a_second = replays.play(saved, FILE_COPIES, path, 2)[-1]["samples"]
    files, views = {}, {view: {} for view in FILE_VIEWS}
    for size in FILE_SAMPLES:
        replays.play(saved, FILE_COPIES, path, round(size / a_second))
        samples = Prof().counts(path)["samples"]
        files[samples] = [{"file": path.stat().st_size}]
        for view, results in views.items():
            results[samples] = [measure_view(view, path)]
    usual, large = files
    rows = [
        growth_row(f"{label(view)}: {FIGURES[key][0]}", results, key)
        for view, results in views.items()
        for key in ("wall_seconds", "peak_rss")
    ]
    heading = ["samples", f"{usual:,}", f"{large:,}", f"{large / usual:.1f}x"]
    print_table([heading, growth_row(FIGURES["file"][0], files, "file"), *rows])
