"""The RISC-V decoder against llvm-objdump."""

import itertools
import re

from support import guest, listing
from support.harness import timeout
from support.listing import PC, ZERO

NAMES = (
    "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7"
    " s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"
)
NUMBERS = {name: index or ZERO for index, name in enumerate(NAMES.split())}
RA, SP = 1, 2
RARE = """
    call _start; tail _start; call t0, _start; jal t0, _start; jr t0; jalr t1, t3
    lui t0, 1048574; addiw t0, t0, 1024; add sp, sp, t0; sub sp, sp, a0; andi sp, sp, -128
    addi sp, sp, -2032; addi sp, sp, -512; addi sp, sp, 496; addi sp, s0, -64; mv sp, s1
    sd ra, 2024(sp); sd ra, -24(sp); sd s0, 504(sp); ld ra, 504(sp); addi s0, sp, 1020
    ebreak; unimp
    .option norvc
    ebreak; unimp; ret
"""


def signed_upper(text):
    return (int(text) ^ 0x80000) - 0x80000 << 12


class Decoder(listing.ListingCase):
    machine, features, sp = "riscv64", "+m,+a,+f,+d,+c,+v", SP
    assembler_options = ("-march=rv64gc", "-mno-relax")

    def instructions(self, path):
        """An auipc with a jump through its result becomes one jal."""
        listed = super().instructions(path)
        for index, (first, second) in enumerate(itertools.pairwise(listed)):
            if first[2] != "auipc" or second[2] not in ("jr", "jalr", "ret") or second[1] != 4:
                continue
            register, upper = first[3].split(", ")
            if found := re.fullmatch(rf"(?:(\w+), )?(?:(-?\d+)\()?{register}\)?", second[3]):
                link = found[1] or ("ra" if second[2] == "jalr" else "zero")
                target = first[0] + signed_upper(upper) + int(found[2] or 0)
                listed[index] = first[0], 8, "jal", f"{link}, {target:x}"
        return listed

    def expected_flow(self, name, operands):
        *registers, last = operands.split(", ")
        if name in ("j", "jal"):
            link = registers[0] if registers else "ra" if name == "jal" else "zero"
            flow = {"ra": "call", "zero": "jump"}.get(link)
            return (flow, int(last, 16)) if flow else ("indirect", 0)
        if re.fullmatch(r"b(eq|ne|[lg][te])[uz]?", name):
            return "branch", int(last, 16)
        if name == "jalr":
            return "indirect" if registers else "call", 0
        flows = {"jr": "indirect", "ret": "return", "ebreak": "stop", "unimp": "stop"}
        return flows.get(name, "next"), None

    def expected_effects(self, name, operands):
        parts = [NUMBERS.get(part, part) for part in re.findall(r"[-\w]+", operands)]
        if name == "ret":
            return [f"set:{PC}:{RA}:0"]
        if name == "lui":
            return [f"set:{parts[0]}:{ZERO}:{signed_upper(parts[1])}"]
        if name == "li":
            return [f"set:{parts[0]}:{ZERO}:{parts[1]}"]
        if name in ("addi", "addiw"):
            return ["set:{}:{}:{}".format(*parts)]
        if SP not in parts:
            return None
        if name in ("ld", "sd") and parts[2] == SP:
            form = "load:{0}:{2}:{1}" if name == "ld" else "store:{2}:{0}:{1}"
            return [form.format(*parts)]
        forms = {
            "mv": "set:{}:{}:0",
            "add": "add:{}:{}:{}",
            "sub": "subtract:{}:{}:{}",
            "andi": "clobber:{}:{}:{}",
            "ld": "load:{0}:{2}:{1}",
        }
        return [forms[name].format(*parts)] if name in forms and parts[0] == SP else None

    @timeout(300)
    def test_every_instruction_of_glibc(self):
        libc = next(guest.debian_packages("riscv64", "libc6").rglob("libc.so.6"))
        self.assert_decodes(libc, at_least=100_000)

    def test_far_calls_and_the_rarer_ways_to_make_a_frame(self):
        self.assert_decodes(self.assemble(RARE), at_least=29)
