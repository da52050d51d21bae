"""What the tests of the exports share."""

import collections
import json

from support.fake_recording import GUESSED, Fake
from support.harness import Case

# Each name as recorded, and as text.
ODD_NAMES = {
    "a;b": "a;b",
    "</text><script>alert(1)</script>": "</text><script>alert(1)</script>",
    "]]>&amp;'\"": "]]>&amp;'\"",
    "\x1b[2Jline\nbreak": r"\x1b[2Jline\x0abreak",
    "bad\udcff\uffff": r"bad\xff\xef\xbf\xbf",
    "größe": "größe",
    "stub 2": "stub 2",
}


def every_kind():
    """100 samples: 40 in parse, 20 in the kernel, and 10 of each other kind."""
    fake = Fake()
    main = fake.frame("main")
    fake.sample("main;parse", 30)
    fake.sample("main;parse;parse", 10)
    fake.sample([main, fake.frame("sys_read", "[kernel]")], 20)
    fake.sample([main, fake.frame("compiled", "[jit]")], 10)
    fake.sample([main, fake.frame("maybe", flags=GUESSED), fake.frame("leaf")], 10)
    fake.sample("deep", 10, stop=5, thread=fake.thread(200, comm="other"))
    fake.loss("ring", 10)
    return fake


def odd_names():
    fake = Fake()
    for name in ODD_NAMES:
        fake.sample([fake.frame(name, "/" + name)], thread=fake.thread(comm=name))
    return fake


def with_waits():
    """A thread that runs for 100 ms, waits once for 300 ms, and a hundred times for 1 ms."""
    fake = Fake(events=("cpu-clock", "off-cpu"))
    fake.sample("main;work", 100)
    fake.sample("main;long_wait", event=1, period=300 * 10**6)
    fake.sample("main;short_wait", 100, event=1)
    return fake


def parse_folded(text):
    stacks = collections.Counter()
    for line in text.split("\n")[:-1]:
        stack, count = line.rsplit(" ", 1)
        stacks[stack] += int(count)
    return stacks


class ExportCase(Case):
    def save(self, fake, name="fake.data"):
        path = self.scratch / name
        path.write_bytes(fake.finish().packed())
        return path

    def reported(self, path):
        """From prof report: the event, and the samples of each stack, as names from the root."""
        (event,) = json.loads(self.prof("report", "--tree", "--json", path).stdout)["events"]
        stacks, names = collections.Counter(), []
        for row in event["rows"]:
            names[row["depth"] :] = [row["func"]]
            if row["samples"] and not row.get("lost"):
                stacks[tuple(names)] += row["samples"]
        return event, stacks
