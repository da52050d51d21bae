"""Whether prof keeps up with 10,000 samples a second on each CPU, with stacks."""

import json
import subprocess

from bench.measuring import MIX, background, fail, in_turn, mix, record
from bench.printing import by_name, print_figures, print_title
from bench.recorders import Prof, info
from support.harness import PROF

FREQUENCY = 10000


def losses(path):
    with background(PROF, "script", "--json", "--tasks", path, stdout=subprocess.PIPE) as script:
        found = [json.loads(line) for line in script.stdout if '"type":"loss"' in line[:200]]
        if script.wait():
            fail("prof script failed")
    return [loss for loss in found if loss["kind"] in ("ring", "dropped")]


def lost_with_room(facts):
    causes = [note["cause"] for note in facts["notes"]]
    return sum(int(cause.split()[0]) for cause in causes if "the kernel dropped them" in cause)


def record_fast(recorder, options):
    with mix():
        figures = record(recorder, options.path, options.seconds)
    facts = info(options.path)
    (event,) = facts["events"]
    first_second = facts["start_time"] + 10**9
    early = sum(loss["count"] for loss in losses(options.path) if loss["time"] < first_second)
    return {
        **figures,
        "frequency": event["frequency"],
        "samples": event["samples"],
        "lost_early": early,
        "lost_later": event["lost"] - early - lost_with_room(facts),
        "lost_with_room": lost_with_room(facts),
        "whole": facts["walks"]["whole"],
    }


def high_rate(options):
    print_title(f"10khz: {options.seconds} s of {MIX} at {FREQUENCY:,} Hz, with stacks")
    recorders = [Prof(frequency=FREQUENCY), Prof("-m", "32M", frequency=FREQUENCY)]
    results = in_turn(recorders, options.runs, lambda recorder: record_fast(recorder, options))
    keys = ["frequency", "ring_size", "samples", "lost_early", "lost_later", "lost_with_room"]
    print_figures(by_name(results), *keys, "whole", "cpu_seconds", "memory")
