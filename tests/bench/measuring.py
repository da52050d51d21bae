"""Runs commands and loads, and finds what they take."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from support.harness import build, words

BENCH = Path(__file__).resolve().parent
MIX = "sqlite3, xz, g++ and perl"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def fail(message):
    sys.exit(f"bench: {message}")


def output_of(*command, **options):
    done = subprocess.run(
        words(command), text=True, errors="replace", check=False, **PIPES, **options
    )
    if done.returncode:
        fail(f"{command[0]} failed with status {done.returncode}:\n{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def background(*command, **options):
    with subprocess.Popen(
        words(command), start_new_session=True, text=True, errors="replace", **options
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def mix():
    with background(BENCH / "mix.sh", 1000000) as process:
        time.sleep(0.5)
        yield
        if process.poll() is not None:
            fail("the mix failed")


@contextlib.contextmanager
def crowd(processes=0, threads=0):
    with background(build(BENCH / "crowd.c"), processes, threads, **PIPES) as process:
        if process.stdout.readline() != "ready\n":
            fail(f"the crowd did not start: {process.stderr.readline()}")
        yield


def ring_bytes(smaps):
    """The size of a process's rings, less what some kernels already count in its RSS."""
    rings = re.findall(r"\[perf_event\]\nSize: +(\d+) kB.*?\nRss: +(\d+) kB", smaps, re.S)
    if not rings:
        fail("the recorder has no rings yet: give it more --seconds")
    return sum(int(size) - int(resident) for size, resident in rings) * 1024


def measure(*command, rings_after=None):
    """The figures of measure.c. With `rings_after`, in seconds, also "rings" and "memory"."""
    launcher = build(BENCH / "measure.c", "-static", compiler="musl-gcc")
    with background(launcher, *command, **PIPES) as process:
        figures = json.loads(process.stdout.readline())
        if rings_after:
            time.sleep(rings_after)
            if process.poll() is not None:
                fail(f"{command[0]} ended early:\n{process.stderr.read()}")
            figures["rings"] = ring_bytes(Path(f"/proc/{figures['pid']}/smaps").read_text())
        said = process.stderr.read()
        if process.wait():
            fail(f"{command[0]} failed with status {process.returncode}:\n{said}")
        figures.update(json.loads(process.stdout.readline()))
    if rings_after:
        figures["memory"] = figures["peak_rss"] + figures["rings"]
    return figures


def record(recorder, path, seconds):
    """Records the whole machine. Gives the figures of measure(), and the size of the file."""
    path.unlink(missing_ok=True)
    figures = measure(*recorder.command(path, seconds), rings_after=0.9 * seconds)
    return {**figures, "file": path.stat().st_size}


def in_turn(subjects, runs, function):
    """For each subject, its runs. They take turns, so that a drift of the machine meets all."""
    rounds = [[function(subject) for subject in subjects] for _ in range(runs)]
    return dict(zip(subjects, zip(*rounds, strict=True), strict=True))
