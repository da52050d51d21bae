"""The recorder on saved samples, without the kernel: see tests/tools/play.c."""

import collections
import json

from bench.measuring import MIX, TOOLS, fail, mix, once_ready, output_of
from bench.printing import print_table, print_title, spread
from bench.recorders import info, percent

# All but the last are the main thread's.
STAGES = {
    "order": "merge and decode",
    "tasks": "tasks, and opening files",
    "unwind": "unwind",
    "intern": "intern",
    "name": "name",
    "code": "code the columns",
    "loop": "the rest of the loop",
    "compress": "compress and write",
}
RATE = ["-F", 999]
RING_COUNTS = [16, 64, 256]
MOST_RINGS = 1000
SETTLING, STEADY = 2, 3  # seconds of a replay of many rings
TOLERATED_LOSS = 0.1  # percent


def save(path, seconds, *options):
    """Saves the records of the mix beside `path`. It starts later, so they tell of all its maps."""
    saved = path.with_name("saved")
    command = [TOOLS / "floor", "save", "-a", *RATE, *options, "-d", seconds + 0.01, "-o", saved]
    with once_ready(*command) as floor, mix():
        if floor.wait():
            fail(f"can't save the records:\n{floor.stderr.read()}")
    return saved


def play(saved, copies, path, seconds, *options):
    """What play.c tells of each second."""
    path.unlink(missing_ok=True)
    options = ["-a", *RATE, *options, "-d", seconds + 0.5, "-o", path]
    printed = output_of(TOOLS / "play", saved, copies, *options)
    return [json.loads(line) for line in printed.splitlines()]


def total(seconds):
    sums = collections.Counter()
    for second in seconds:
        sums.update(second)
    sums["all"] = sum(sums[stage] for stage in STAGES)
    return sums


def print_stages(options, *stack_options):
    lap = options.seconds
    saved = save(options.path, lap, *stack_options)
    runs = [play(saved, 1, options.path, 3 * lap + 1, *stack_options) for _ in range(options.runs)]
    cold = [total(seconds[:lap]) for seconds in runs]
    warm = [total(seconds[lap + 1 :]) for seconds in runs]
    first = cold[0]
    print(
        f"  {first['samples']:,} samples of {first['frames'] / first['samples']:.1f} frames,"
        f" {first['wakes'] / lap:.0f} wake-ups a second"
    )
    rows = [
        [
            label,
            spread([sums[stage] / 1e6 for sums in cold], 1),
            spread([sums[stage] / sums["samples"] for sums in cold], 0),
            spread([sums[stage] / sums["samples"] for sums in warm], 0),
            spread([sums[stage] / sums["frames"] for sums in warm], 1),
        ]
        for stage, label in {**STAGES, "all": "all"}.items()
    ]
    print_table([["", "first lap, ms", "ns a sample", "warm, ns a sample", "ns a frame"], *rows])


def stages(options):
    print_title(f"stages: {options.seconds} s of {MIX}, played three times over, with stacks")
    print_stages(options)
    print_title("stages: the same without stacks")
    print_stages(options, "--stacks", "none")


def play_machine(saved, copies, path):
    seconds = play(saved, copies, path, SETTLING + STEADY)
    early, steady = total(seconds[:SETTLING]), total(seconds[SETTLING:])
    return {
        "rings": seconds[0]["cpus"],
        "kept": 1e9 * steady["samples"] / steady["length"],
        "busy": 100 - percent(steady["slept"], steady["length"]),
        "lost_early": percent(early["lost"], early["samples"] + early["lost"]),
        "lost": percent(steady["lost"], steady["samples"] + steady["lost"]),
        "whole": info(path)["walks"]["whole"],
    }


def find_limit(machine, copies, most):
    """The most copies that lose nothing to speak of, and the fewest that do, within a sixth."""
    good, bad = 0, None
    while True:
        if machine(copies)["lost"] <= TOLERATED_LOSS:
            good = copies
        else:
            bad = copies
        if good == most or (bad and bad - good <= max(bad // 6, 1)):
            return good, bad
        copies = (good + bad) // 2 if bad else min(2 * good, most)


def rings(options):
    print_title(f"rings: {MIX} with stacks, played on larger machines")
    saved = save(options.path, SETTLING + STEADY)
    cpus = play(saved, 1, options.path, 1)[0]["cpus"]
    played = {}

    def machine(copies):
        if copies not in played:
            played[copies] = play_machine(saved, copies, options.path)
        return played[copies]

    sizes = [max(count // cpus, 1) for count in RING_COUNTS]
    for copies in sizes:
        machine(copies)
    good, bad = find_limit(machine, sizes[-1], min(MOST_RINGS // cpus, 500))
    columns = {
        "rings": ("rings", 0),
        "kept": ("samples a second", 0),
        "busy": ("main thread busy, %", 1),
        "lost_early": (f"lost in {SETTLING} s, %", 2),
        "lost": ("lost later, %", 2),
        "whole": ("whole stacks, %", 1),
    }
    rows = [
        [spread([figures[key]], decimals) for key, (_, decimals) in columns.items()]
        for figures in map(played.get, sorted(played))
    ]
    print_table([[label for label, _ in columns.values()], *rows])
    verdict = f", and not with {bad * cpus}" if bad else ""
    print(f"  At 999 Hz one thread keeps up with {good * cpus} rings{verdict}.")
