"""Stripped firmware on 32-bit ARM, named on the host: programs, a real module, and vmlinux."""

import re

from boards.board import GuestCase, Known, cross_build
from support import guest
from support.harness import func, funcs, hits, in_kernel, json_lines
from support.known_stacks import NO_TABLES, judge, made

KNOWN = Known("armv7", "stripped", "thumb")

SCRIPT = f"""
step programs prof -F 999 -o programs.data -- sh -c '{KNOWN.name} 400; split 300'
step tables prof -F 999 --symfs /host -o tables.data -- split 300
modprobe brd
cp /proc/kallsyms /sys/kernel/notes .
work='while dd if=/dev/zero of=/dev/ram0 bs=64k count=32 oflag=direct 2>&-; do :; done'
mount --bind /dev/null /proc/kallsyms
step nameless prof -d 2 -o nameless.data -- timeout 2 sh -c "$work"
"""


def split():
    """With .debug_frame and without a build id."""
    binary = cross_build("armv7", "split.c", "-g", "-mthumb", "-fomit-frame-pointer", *NO_TABLES)
    return made(binary, "split", ["llvm-objcopy", "-R", ".note.gnu.build-id", binary, "split"])


class StrippedFirmware(GuestCase):
    arch = "armv7"

    @classmethod
    def job(cls):
        stripped = made(split(), "split", ["llvm-objcopy", "--strip-sections", split(), "split"])
        files = {f"/bin/{KNOWN.name}": KNOWN.binary(), "/bin/split": stripped}
        return SCRIPT, {**files, "/host/split": split()}

    @classmethod
    def options(cls):
        return {**super().options(), "modules": ["brd"]}

    def nameless(self):
        path = self.scratch / "nameless.data"
        path.write_bytes(self.left(path.name))
        return path

    def kallsyms(self, owner):
        """Addresses and names of code, in order."""
        found = re.findall(rf"(?m)^(\w+) [tTwW] (\w[\w.]*){owner}$", self.text("kallsyms"))
        return sorted((int(address, 16), name) for address, name in found)

    def assert_as_kallsyms(self, root, dso, symbols):
        samples = json_lines(self.prof("script", "--json", "--symfs", root, self.nameless()).stdout)
        frames = {
            (int(frame["addr"], 16) - (depth > 0), frame["func"])
            for sample in samples
            for depth, frame in enumerate(sample["stack"])
            if frame["dso"] == dso
        }
        self.assertGreater(len(frames), 2)
        for address, name in frames:
            start = max((at for at, _ in symbols if at <= address), default=None)
            names = [known for at, known in symbols if at == start]
            # The kernel's own unwinder sometimes yields an address of data.
            if not names or "_einittext" in names:
                self.assertTrue(name.startswith("[kernel]+0x"), name)
            else:
                self.assertIn(name, names, hex(address))

    def test_stripped_programs_reach_a_flame_graph_with_the_right_names(self):
        recording = self.recording("programs")
        self.assertEqual(hits(recording.samples, "sixty"), [])
        options = ["--symfs", KNOWN.with_symbols().parent, "--symfs", split().parent]
        samples = json_lines(recording.read("script", "--json", *options))
        verdict = judge(samples, recording.stdout)
        self.assertGreater(verdict.total, 300)
        self.assertGreaterEqual(verdict.percent, KNOWN.target, verdict)
        own = [s for s in samples if s["comm"] == "split" and not in_kernel(s["stack"][0])]
        self.assert_share(own, "sixty", 60, margin=10, key=func)
        graph = recording.read("export", "-f", "svg", *options)
        for name in ("sixty", "thirty", "direct_leaf", "recursion"):
            self.assertIn(name, graph)
        self.assertNotIn("split+0x", graph)

    def test_the_recorder_unwinds_by_the_tables_of_the_unstripped_file(self):
        recording = self.recording("tables")
        self.assertIn("by path and segments", recording.stderr)
        for sample in self.assert_hit(recording.samples, "sixty"):
            self.assertEqual(funcs(sample)[1], "main")
            self.assertNotIn("guessed", sample["stack"][1])

    def test_debians_module_gives_the_names_that_kallsyms_has(self):
        module = next(guest.require("armv7").rglob("brd.ko"))
        self.assert_as_kallsyms(module.parent, "[kernel:brd]", self.kallsyms(r"\t\[brd\]"))

    def test_a_vmlinux_names_a_kernel_without_kallsyms(self):
        """Debian's is in a very large package, so this one is linked from its symbols."""
        symbols = self.kallsyms("")
        base, lines = symbols[0][0], [".text"]
        for number, (address, name) in enumerate(symbols):
            # The suffix tells equal names apart; it reads as a version, and is dropped.
            label = f'"{name}@{number}"'
            lines += [f".org {address - base}", f".type {label}, %function", f"{label}:"]
        (self.scratch / "kernel.s").write_text("\n".join([*lines, "nop", ""]))
        build_id = re.search(rb"(?s)\x03\0\0\0GNU\0(.{20})", self.left("notes"))[1].hex()
        self.execute("clang", "--target=armv7a-linux-gnueabi", "-c", "kernel.s")
        link = [f"-Ttext={base:#x}", f"-e{base}", f"--build-id=0x{build_id}"]
        self.execute("ld.lld", *link, "kernel.o", "-o", "vmlinux")
        self.assert_as_kallsyms("vmlinux", "[kernel]", symbols)
