"""The cases that arm64 and RISC-V share: glibc, Go, the vDSO, signals and frame records."""

import collections
import re
from pathlib import Path

from boards.board import cross_build, note_figure
from support import guest, known_stacks
from support.harness import WORKLOADS, in_kernel
from support.known_stacks import (
    NO_FRAME_POINTERS,
    NO_TABLES,
    joined,
    judge,
    made,
    plain_name,
    user_frames,
)

TABLES = ("-fasynchronous-unwind-tables", *NO_FRAME_POINTERS)
MILLISECONDS = 300
MAIN = f"(?:{known_stacks.UNDER_MAIN})main;"


class WideCases:
    """A subclass gives `go_arch`, and may add to programs()."""

    cpus = 1
    start_file: Path | None = None

    @classmethod
    def glibc(cls):
        return guest.debian_packages(cls.arch, "libc6", "libc6-dev", "linux-libc-dev")

    @classmethod
    def libraries(cls):
        """The loader and the C library, by their paths in the guest."""
        names = [f"*-linux-gnu/{name}" for name in ("ld-linux-*.so.1", "libc.so.6")]
        return {f"/lib/{path.name}": path for name in names for path in cls.glibc().rglob(name)}

    @classmethod
    def with_glibc(cls, source, *flags):
        root, source, triple = cls.glibc(), WORKLOADS / source, f"{cls.arch}-linux-gnu"
        command = ["clang", f"--target={triple}", f"--sysroot={root}", "-O2", "-D_GNU_SOURCE"]
        command += [f"-isystem{root}/usr/include/{triple}", "-mno-relax", *flags, source]
        command += ["-fuse-ld=lld", "-nostdlib", cls.start_file or next(root.rglob("Scrt1.o"))]
        return made(source, "a.out", [*command, *cls.libraries().values()])

    @classmethod
    def programs(cls):
        go = WORKLOADS / "known_go.go"
        go_build = ["env", f"GOARCH={cls.go_arch}", "go", "build", "-ldflags=-s -w", "-o", "go", go]
        return {
            "glibc": cls.with_glibc("known.c", *TABLES),
            "go": made(go, "go", go_build),
            "lent_glibc": cls.with_glibc("kernel_code.c", *TABLES),
            "lent_musl": cross_build(cls.arch, "kernel_code.c", *TABLES),
            "switch": cross_build(cls.arch, "switch.c", *NO_TABLES, *NO_FRAME_POINTERS),
            "record": cls.with_glibc("frame_record.c", *TABLES, "-fno-omit-frame-pointer"),
        }

    @classmethod
    def job(cls):
        programs = cls.programs()
        script = "".join(
            f"step {name} prof -F 1999 -o {name}.data -- /{name} {MILLISECONDS}\n"
            for name in programs
        )
        return script, {f"/{name}": path for name, path in programs.items()} | cls.libraries()

    def assert_known(self, step, percent, program=known_stacks.C):
        recording = self.recording(step)
        verdict = judge(recording.samples, recording.stdout, program)
        self.assertGreaterEqual(verdict.total, 300, f"too few samples; {verdict}")
        self.assertGreaterEqual(verdict.percent, percent, str(verdict))
        note_figure(f"{verdict.percent:.1f}% of {verdict.total}")
        return verdict

    def assert_stacks(self, step, chosen, pattern):
        """The samples that have a chosen frame are whole, and their names match the pattern."""
        stacks = collections.Counter(
            "cut;" * sample["truncated"] + joined(map(plain_name, user_frames(sample)))
            for sample in self.recording(step).samples
            if not in_kernel(sample["stack"][0]) and any(map(chosen, sample["stack"]))
        )
        wrong = sum(count for stack, count in stacks.items() if not re.fullmatch(pattern, stack))
        self.assertGreaterEqual(stacks.total(), 50, stacks)
        self.assertLessEqual(wrong, stacks.total() / 100, f"expected {pattern}: {stacks}")
        return stacks

    def test_right_stacks_with_glibc(self):
        self.assert_known("glibc", 99)

    def test_a_stripped_go_program_is_walked_by_its_table(self):
        verdict = self.assert_known("go", 99, known_stacks.GO)
        self.assertLess(verdict.guessed, verdict.total / 20)

    def test_code_in_the_vdso_has_the_right_caller(self):
        self.assert_stacks(
            "lent_glibc",
            lambda frame: frame["dso"] == "[vdso]" and "sigreturn" not in frame["func"],
            rf"{MAIN}reads_clock;clock_gettime;(?:(?:\w+_clock_gettime|\?);){{1,2}}",
        )

    def test_a_walk_goes_from_a_handler_through_each_trampoline_into_a_leaf(self):
        for step in ["lent_glibc", "lent_musl"]:
            with self.subTest(step):
                stacks = self.assert_stacks(
                    step,
                    lambda frame: frame["func"] == "handler",
                    rf"{MAIN}through_\w+;interrupted_leaf;(?:\w+_rt_sigreturn|restore(?:_rt)?);"
                    r"handler;(?:setitimer;(?:syscall_ret;)?)?",
                )
                for way in ["through_libc", "through_vdso"]:
                    self.assertIn(way, "".join(stacks))

    def test_generated_code_is_crossed_by_its_frame_record(self):
        self.assert_stacks(
            "record",
            lambda frame: frame["func"] == "called_back",
            rf"{MAIN}calls_generated;\?;called_back;(?:{known_stacks.CLOCK})?",
        )

    def test_the_jump_of_a_switch_is_not_taken_for_a_tail_call(self):
        self.assert_stacks(
            "switch",
            lambda frame: frame["func"] == "dispatches",
            rf"{MAIN}calls_often;dispatches;",
        )
