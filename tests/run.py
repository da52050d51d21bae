#!/usr/bin/env python3
"""usage: tests/run.py [--boards] [PATTERN..]

Runs the unit programs in $BUILD/unit (default ./build), and the tests in tests/e2e against the
binary $PROF (default ./prof). A pattern selects the tests whose name holds it, and may have shell
wildcards. Names read unit.PROGRAM and e2e.FILE.CLASS.TEST.

--boards runs the tests in tests/boards instead, which put the release binaries into guests.
"""

import collections
import fnmatch
import importlib
import re
import signal
import subprocess
import sys
import textwrap
import time
import traceback
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 60


class Tally:
    def __init__(self):
        self.counts = collections.Counter()
        self.failed = []

    def add(self, outcome, name, remark="", details=""):
        self.counts[outcome] += 1
        if outcome == "fail":
            self.failed.append(name)
        print(f"{outcome.upper() if outcome == 'fail' else outcome} {name}{remark}", flush=True)
        if details:
            text = details.encode(errors="backslashreplace").decode().rstrip()
            print(textwrap.indent(text, "    "), flush=True)


class Result(unittest.TestResult):
    """Gives each test a time limit and one line, however many subtests it has."""

    def __init__(self, tally):
        super().__init__()
        self.tally = tally
        self.started = 0.0

    def startTest(self, test):
        self.report_fixtures()
        method = getattr(test, test.id().rpartition(".")[2])
        limit = getattr(test, "timeout_seconds", TIMEOUT_SECONDS)
        signal.alarm(getattr(method, "timeout_seconds", limit))
        self.started = time.monotonic()

    def stopTest(self, test):
        signal.alarm(0)
        self.report(test.id(), f" ({time.monotonic() - self.started:.1f} s)")

    def report_fixtures(self):
        """What setUpClass() and its like have raised since the last test."""
        for fixture, _ in (self.errors + self.skipped)[:1]:
            self.report(fixture.id())

    def report(self, name, remark=""):
        problems = [f"{test}\n{text}" for test, text in self.failures + self.errors]
        if problems:
            self.tally.add("fail", name, remark, "\n".join(problems))
        elif self.skipped:
            reasons = dict.fromkeys(reason for _, reason in self.skipped)
            self.tally.add("skip", name, ": " + "; ".join(reasons))
        else:
            self.tally.add("pass", name, remark)
        self.failures, self.errors, self.skipped = [], [], []


def on_alarm(_signal, _frame):
    # Again soon, since a test with subtests goes on after a failure.
    signal.alarm(5)
    raise AssertionError("the test ran out of time")


def run_unit_program(name, program, tally):
    try:
        done = subprocess.run(
            [program],
            cwd=TESTS.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        output, status = done.stdout, done.returncode
    except subprocess.TimeoutExpired as error:
        output, status = error.stdout or b"", "out of time"
    except OSError as error:
        output, status = b"", error

    outcomes, details = [], ""
    for line in output.decode(errors="backslashreplace").splitlines(keepends=True):
        if case := re.fullmatch(r"(pass|fail|skip) (\w+)(: .*)?\n", line):
            outcomes.append("fail" if ": runtime error: " in details else case[1])
            tally.add(outcomes[-1], f"{name}.{case[2]}", case[3] or "", details)
            details = ""
        else:
            details += line
    explained = status == 0 or (status == 1 and "fail" in outcomes and not details)
    if not outcomes or not explained:
        tally.add("fail", name, f": ended after {len(outcomes)} cases: {status}", details)


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def main(arguments):
    boards = arguments[:1] == ["--boards"]
    folder, patterns = ("boards", arguments[1:]) if boards else ("e2e", arguments)

    def selected(name):
        return not patterns or any(fnmatch.fnmatchcase(name, f"*{each}*") for each in patterns)

    if any(pattern.startswith("-") for pattern in patterns):
        print(__doc__, end="", file=sys.stderr)
        return 2
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGALRM, on_alarm)
    # A shell starts background jobs with these ignored, and our children would inherit that.
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    build = importlib.import_module("support.harness").BUILD
    tally = Tally()

    for source in sorted(TESTS.glob("unit/test_*.c")):
        if not boards and selected(name := f"unit.{source.stem}"):
            run_unit_program(name, build / "unit" / source.stem, tally)

    for source in sorted(TESTS.glob(f"{folder}/test_*.py")):
        name = f"{folder}.{source.stem}"
        try:
            tests = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name))
        except Exception:
            if selected(name):
                tally.add("fail", name, ": can't be loaded", traceback.format_exc())
            continue
        result = Result(tally)
        unittest.TestSuite(test for test in flatten(tests) if selected(test.id())).run(result)
        result.report_fixtures()

    counts = tally.counts
    print()
    if not counts:
        print("no test matches")
    for name in tally.failed:
        print(f"failed: {name}")
    print(f"{counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped")
    return 1 if tally.failed or not counts else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
