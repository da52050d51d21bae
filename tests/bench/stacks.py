#!/usr/bin/env python3
"""Measures how many stacks are exactly right in workloads whose true stacks are known, and how
many reach the thread's entry in real programs. Exits with 1 if a share misses its target."""

import argparse
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import known_stacks  # noqa: E402
from support.harness import PROF, json_lines, words  # noqa: E402


def prof(*arguments):
    done = subprocess.run(words([PROF, *arguments]), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"stacks: prof failed:\n{done.stderr}")
    return done.stdout


def record(*arguments):
    """The samples, and what the command printed."""
    with tempfile.TemporaryDirectory(prefix="prof-bench-") as folder:
        path = Path(folder) / "recording"
        printed = prof("record", "-o", path, *arguments)
        return json_lines(prof("script", "--json", path)), printed


def measure_known(variant, milliseconds):
    samples, printed = record(*known_stacks.RECORD_OPTIONS, "--", variant.build(), milliseconds)
    return known_stacks.judge(samples, printed, variant.program)


def measure_real(name):
    samples, _ = record("--", *known_stacks.real_command(name))
    return known_stacks.judge_reach(samples, name)


def print_table(title, rows, options):
    """Returns how many rows miss their target."""
    rows = [row for row in rows if all(word in row[0] for word in options.words)]
    if rows:
        print(f"{title:40}{'samples':>8}{'share':>9}{'target':>8}")
    misses = 0
    for name, target, measure, *arguments in rows:
        try:
            verdict = measure(*arguments)
        except unittest.SkipTest as reason:
            print(f"  {name:38}skipped: {reason}")
            continue
        missed = verdict.percent < target
        misses += missed
        figures = f"{verdict.total:8}{verdict.percent:8.1f}%{target:7}%"
        print(f"  {name:38}{figures}{'  missed' * missed}", flush=True)
        if options.wrong and verdict.wrong:
            print(str(verdict).partition("\n")[2])
    return misses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wrong", action="store_true", help="list the wrong stacks by kind")
    parser.add_argument("--milliseconds", type=int, default=200, help="of each thread (200)")
    parser.add_argument("words", nargs="*", metavar="WORD", help="only rows with all of these")
    options = parser.parse_args()
    known = [
        (each.name, each.target, measure_known, each, options.milliseconds)
        for each in known_stacks.variants()
    ]
    real = [
        (name, known_stacks.WHOLE_IN_REAL_PROGRAMS, measure_real, name)
        for name in known_stacks.REAL_PROGRAMS
    ]
    misses = print_table("exactly the right stack", known, options)
    misses += print_table("user samples that reach the entry", real, options)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
