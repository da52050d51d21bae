"""32-bit ARM on a real kernel: one stack through every kind of code and table."""

import itertools

from bench.guesses import TARGETS, cross_gcc
from boards.board import CC, GuestCase
from support.harness import WORKLOADS, funcs, hits
from support.known_stacks import NO_TABLES, made, plain_name

TABLES = {"exidx": ["-funwind-tables"], "cfi": ["-g", *NO_TABLES], "bare": NO_TABLES}
COMPILED = ["arm_exidx", "thumb_cfi", "arm_bare", "thumb_exidx", "arm_cfi", "thumb_bare"]
BY_HAND = ["old_call", "conditional_return", "thumb_one"]
CHAIN = ["main", *COMPILED, *BY_HAND, "interrupted"]


def mixed(libc):
    """With clang for musl, or with gcc for glibc."""
    compiler = [CC, "armv7"] if libc == "musl" else [cross_gcc(TARGETS["arm"]), "-static"]
    compiler += ["-Os", "-fomit-frame-pointer"]
    source, commands = WORKLOADS / "arm_mixed.c", []
    for name, following in itertools.pairwise([*COMPILED, BY_HAND[0]]):
        code, tables = name.split("_")
        flags = [f"-m{code}", *TABLES[tables], f"-DSELF={name}", f"-DNEXT={following}"]
        commands.append([*compiler, *flags, "-c", source, "-o", f"{name}.o"])
    parts = [source, WORKLOADS / "arm_by_hand.s", *(f"{name}.o" for name in COMPILED)]
    flags = ["-mthumb", f"-DFIRST={COMPILED[0]}", "-Wa,-L", "-Wl,--gc-sections,--discard-none"]
    return made(source, "mixed", *commands, [*compiler, *flags, *parts, "-o", "mixed"])


class MixedCode(GuestCase):
    arch = "armv7"
    cpus = 1

    @classmethod
    def job(cls):
        files = {f"/bin/{libc}": mixed(libc) for libc in ("musl", "glibc")}
        return "for c in musl glibc; do step $c prof -F 499 -o $c.data -- $c; done", files

    def check_whole_stacks(self, libc):
        samples = hits(self.recording(libc).samples, "handler")
        self.assertGreater(len(samples), 50)
        for sample in samples:
            frames = sample["stack"][::-1]
            names = [plain_name(frame) for frame in frames]
            self.assertFalse(sample["truncated"], names)
            self.assertEqual(names[0], "start")
            # The trampoline stands between the interrupted function and the handler.
            self.assertEqual(names[names.index("main") : -2], CHAIN)
            for name in COMPILED:
                caller = frames[names.index(name) - 1]
                self.assertEqual(caller.get("guessed", False), "bare" in name, caller)

    def test_one_stack_mixes_exidx_cfi_no_tables_arm_thumb_and_a_signal_on_musl(self):
        self.check_whole_stacks("musl")

    def test_one_stack_mixes_exidx_cfi_no_tables_arm_thumb_and_a_signal_on_glibc(self):
        self.check_whole_stacks("glibc")

    def test_thumb_bits_are_masked_and_mapping_symbols_and_labels_ignored(self):
        symbols = self.execute("readelf", "-sW", mixed("glibc")).stdout
        for decoy in ("$a", "$t", "$d", ".Lover_data"):
            self.assertIn(f" {decoy}\n", symbols)
        samples = self.recording("glibc").samples
        names = {name for sample in samples for name in funcs(sample)}
        self.assertIn("thumb_one", names)
        self.assertEqual([name for name in names if name.startswith(("$", ".L"))], [])
        frames = [frame for sample in hits(samples, "handler") for frame in sample["stack"]]
        self.assertEqual([frame for frame in frames if int(frame["addr"], 16) % 2], [])
