"""What only MIPS has: its signal frames, and MIPS16 as gcc builds it for OpenWrt."""

import functools
import os
import re

from bench import guesses
from boards.board import GuestCase, cross_build, note_figure
from support.harness import BUILD, WORKLOADS, Case, funcs, in_user_mode, timeout
from support.known_stacks import NO_TABLES, judge, made

TARGET = guesses.TARGETS["mips16"]
LISTED = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t(\S+)\t?(\S*)", re.MULTILINE)


@functools.cache
def gcc():
    return guesses.cross_gcc(TARGET)


def mips16(source, *flags):
    source = WORKLOADS / source
    options = [
        "-Os",
        "-static",
        "-pthread",
        "-D_GNU_SOURCE",
        "-mips16",
        "-minterlink-mips16",
        *flags,
    ]
    return made(source, source.stem, [gcc(), *options, source, "-o", source.stem])


class Stacks(GuestCase):
    arch = "mipsel"
    instruction_ns = None  # counting instructions would take minutes

    @classmethod
    def job(cls):
        programs = {
            "cfi": mips16("known.c", "-g"),
            "bare": mips16("known.c", *NO_TABLES),
            "signals16": mips16("mips_signals.c", *NO_TABLES),
            "signals32": cross_build("mipsel", "mips_signals.c", "-g0", *NO_TABLES),
        }
        steps = [f"step {name} prof -F 999 -o {name}.data -- {name} 1500\n" for name in programs]
        return "".join(steps), {f"/bin/{name}": path for name, path in programs.items()}

    def check_known(self, name, target):
        recording = self.recording(name)
        verdict = judge(recording.samples, recording.stdout)
        self.assertGreater(verdict.total, 200)
        self.assertGreaterEqual(verdict.percent, target, verdict)
        note_figure(f"{verdict.percent:.1f}% of {verdict.total}")

    def test_right_stacks_of_mips16_with_cfi(self):
        self.check_known("cfi", 99)

    def test_right_stacks_of_mips16_without_tables(self):
        self.check_known("bare", 90)

    def test_a_walk_goes_from_either_kind_of_handler_into_the_interrupted_leaf(self):
        for name in "signals16", "signals32":
            samples = in_user_mode(self.recording(name).samples)
            for handler in "plain_handler", "detailed_handler":
                stacks = [" ".join(funcs(each)) for each in samples if handler in funcs(each)]
                whole = rf"{handler} \S+ leaf with_alloca main .* _+start$"
                right = [stack for stack in stacks if re.search(whole, stack)]
                self.assertGreater(len(right), max(5, len(stacks) / 2), f"{name}: {set(stacks)}")


def expected_mips16(name, operands, size):
    """The size with any delay slot, the flow, and the target or None."""
    last = operands.split(",")[-1]
    if name in ("jal", "jalx"):
        return 6, "call", int(last, 16) | (name == "jal")
    if name in ("jr", "jrc", "jalr", "jalrc"):
        flow = "call" if "l" in name else "return" if last == "ra" else "indirect"
        return 2 if name.endswith("c") else 4, flow, 0
    if name in ("b", "beqz", "bnez", "bteqz", "btnez"):
        return size, "jump" if name == "b" else "branch", int(last, 16) | 1
    return size, "stop" if name == "break" else "next", None


class Decoder(Case):
    @timeout(600)
    def test_mips16_is_read_as_objdump_reads_it(self):
        program, root = mips16("known.c"), gcc().parent
        libraries = {**os.environ, "LD_LIBRARY_PATH": f"{root}/usr/lib/x86_64-linux-gnu"}
        objdump = root / f"usr/bin/{TARGET.triplet}-objdump"
        listing = self.execute(objdump, "-d", program, env=libraries).stdout
        # Only MIPS16 is listed in groups of four digits. Data in the code is no instruction.
        listed = [
            (int(address, 16) | 1, len(code.split()) * 2, name, operands)
            for address, code, name, operands in LISTED.findall(listing)
            if len(code.split()[0]) == 4 and name != "extend" and name[0] not in ".0"
        ]
        self.assertGreater(len(listed), 500)
        feed = "".join(f"{each[0]:x}\n" for each in listed)
        decoded = self.execute(BUILD / "tools/decode", "mipsel", program, "effects", feed=feed)
        wrong = []
        for (address, size, name, operands), line in zip(
            listed, decoded.stdout.splitlines(), strict=True
        ):
            seen_size, flow, target, *effects = line.split()
            expected = expected_mips16(name, operands, size)
            seen = int(seen_size), flow, None if expected[2] is None else int(target, 16)
            if name in ("save", "restore"):
                room = int(re.search(r"\b\d+\b", operands)[0]) * (-1 if name == "save" else 1)
                expected, seen = (*expected, f"set:29:29:{room}"), (*seen, effects[-1])
            if seen != expected:
                wrong.append(f"{address:x}: {name} {operands} decoded as {line}")
        self.assertEqual(wrong[:8], [], f"{len(wrong)} of {len(listed)}")
