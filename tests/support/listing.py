"""Compares a decoder with llvm-objdump, for machines whose tests can read its listing."""

import re

from support.harness import BUILD, Case, need_tool

LISTED = re.compile(r"^ *([0-9a-f]+): ([0-9a-f ]+?) *\t(\S+)\t?([^<\n/]*)", re.MULTILINE)
PC, ZERO = 32, 34


class ListingCase(Case):
    """A subclass gives `machine`, `features`, `sp`, and these:

    expected_flow(name, operands)     the flow, and its target or None
    expected_effects(name, operands)  as decode prints them; None if they don't concern the stack
    """

    def instructions(self, path):
        """Each as address, size, name, operands."""
        need_tool("llvm-objdump")
        listing = self.execute("llvm-objdump", "-d", f"--mattr={self.features}", path).stdout
        return [
            (int(address, 16), len(code.replace(" ", "")) // 2, name, operands.strip())
            for address, code, name, operands in LISTED.findall(listing)
        ]

    def assert_decodes(self, path, at_least):
        listed = self.instructions(path)
        self.assertGreaterEqual(len(listed), at_least)
        feed = "".join(f"{each[0]:x}\n" for each in listed)
        decoded = self.execute(BUILD / "tools" / "decode", self.machine, path, "effects", feed=feed)
        moves_sp = re.compile(f" (?!store)\\w+:{self.sp}:")
        wrong = []
        for each, line in zip(listed, decoded.stdout.splitlines(), strict=True):
            address, true_size, name, operands = each
            size, flow, target, *effects = line.split()
            true_flow, true_target = self.expected_flow(name, operands)
            true_effects = self.expected_effects(name, operands)
            if (
                (int(size), flow) != (true_size, true_flow)
                or true_target not in (None, int(target, 16))
                or (moves_sp.search(line) if true_effects is None else effects != true_effects)
            ):
                wrong.append(f"{address:x}: {name} {operands} decoded as {line}")
        self.assertEqual(wrong[:8], [], f"{len(wrong)} of {len(listed)}")

    def assemble(self, source):
        need_tool("clang", "ld.lld")
        (self.scratch / "rare.s").write_text(f".globl _start\n_start:\n{source}")
        target = [f"--target={self.machine}-linux-gnu", *self.assembler_options]
        self.execute("clang", *target, "-nostdlib", "-static", "-fuse-ld=lld", "rare.s")
        return self.scratch / "a.out"
