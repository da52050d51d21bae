#!/usr/bin/env python3
"""usage: amalgamate.py >FILE

Prints prof.c with each file that it includes in quotes put in its place, once.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')
PREFACE = """\
All of prof in one file, generated from its sources by `make dist`. To build it:

\tcc -O2 -o prof prof.c -lz -pthread

"""


def expand(path: Path, seen: set[Path]) -> Iterator[str]:
    if path in seen:
        return
    seen.add(path)
    yield f"/* ---- {path.relative_to(ROOT)} ---- */"
    for line in path.read_text(encoding="utf-8").split("\n"):
        if include := INCLUDE.match(line):
            beside = path.parent / include[1]
            yield from expand((beside if beside.exists() else ROOT / include[1]).resolve(), seen)
        else:
            yield line


def main() -> None:
    preface = PREFACE + (ROOT / "LICENSE").read_text(encoding="utf-8")
    comment = ["/*", *(f" * {line}".rstrip().replace(" \t", "\t") for line in preface.splitlines())]
    sys.stdout.buffer.write("\n".join([*comment, " */", *expand(ROOT / "prof.c", set())]).encode())


if __name__ == "__main__":
    main()
