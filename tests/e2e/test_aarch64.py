"""The AArch64 decoder against llvm-objdump, and a case of its vDSO."""

import gzip
import re
import struct

from support import guest, listing
from support.harness import BUILD, ROOT, Case, funcs, json_lines, timeout
from support.listing import PC, ZERO

SP, LR = 31, 30
ON_STACK = re.compile(r"(\w+), (?:(\w+), )?\[sp(?:, #(-?\d+))?\](!)?(?:, #(-?\d+))?")
RARE = """
    bti c; paciasp; pacibsp; autiasp; xpaclri; retaa; retab; ret x9
    blraa x1, x2; blrabz x3; braa x16, x17; brabz x4
    mov x12, #70000 & 0xffff; sub sp, sp, x12; add sp, sp, x12; sub sp, sp, #5, lsl #12
    and sp, x9, #-128; mov sp, x29; mov x29, sp; sub sp, x29, #48
    str x30, [sp, #-16]!; ldr x30, [sp], #16; stur x29, [sp, #-8]; ldp x29, x30, [sp, #-8]
    stp d8, d9, [sp, #-64]!; ldp q8, q9, [sp], #64; str q0, [sp, #-32]!; stp w0, w1, [sp, #-16]!
    brk #1000; hlt #0; udf #0
"""


def number(register):
    return {"sp": SP, "xzr": ZERO}.get(register) or int(register[1:])


def transfer(loads, first, second, offset, before, after):
    effects = []
    for index, register in enumerate(filter(None, (first, second))):
        at = int(offset or 0) + 8 * index
        if register[0] == "x":
            ends = f"load:{number(register)}:{SP}" if loads else f"store:{SP}:{number(register)}"
            effects.append(f"{ends}:{at}")
    if before or after:
        return [*effects, f"set:{SP}:{SP}:{after or offset}"]
    return effects or None


class Decoder(listing.ListingCase):
    machine, features, sp = "aarch64", "+v8.5a,+sve,+mte", SP
    assembler_options = ("-march=armv8.5-a",)

    def expected_flow(self, name, operands):
        if re.fullmatch(r"bl?|b\.\w+|[ct]bn?z", name):
            return {"b": "jump", "bl": "call"}.get(name, "branch"), int(operands.split()[-1], 16)
        if through := re.fullmatch(r"(br|blr|ret)(a[ab]z?)?", name):
            return {"br": "indirect", "blr": "call", "ret": "return"}[through[1]], 0
        return "stop" if name in ("brk", "hlt", "udf") else "next", None

    def expected_effects(self, name, operands):
        if name.startswith("ret"):
            return [f"set:{PC}:{number(operands) if operands else LR}:0"]
        if re.fullmatch(r"(ld|st)(u?r|p)", name) and (found := ON_STACK.fullmatch(operands)):
            return transfer(name[0] == "l", *found.groups())
        if name == "mov" and re.fullmatch(r"(sp|x\d+), (sp|x\d+)", operands):
            return ["set:{}:{}:0".format(*map(number, operands.split(", ")))]
        if name == "mov" and (found := re.fullmatch(r"x12, #(\d{1,4})", operands)):
            return [f"set:12:{ZERO}:{found[1]}"]
        if name in ("add", "sub") and re.match(r"sp, |x\d+, sp, #", operands):
            to, source, amount, *shift = operands.split(", ")
            ends = f"{number(to)}:{number(source)}"
            if amount[0] == "x":
                return [f"{'add' if name == 'add' else 'subtract'}:{ends}:{number(amount)}"]
            return [
                f"set:{ends}:{int(amount[1:]) * (4096 if shift else 1) * (-1) ** (name == 'sub')}"
            ]
        if name == "and" and operands.startswith("sp, "):
            return [f"clobber:{SP}:{number(operands.split(', ')[1])}:0"]
        return None

    @timeout(300)
    def test_every_instruction_of_glibc(self):
        libc = next(guest.debian_packages("aarch64", "libc6").rglob("libc.so.6"))
        self.assert_decodes(libc, at_least=100_000)

    def test_authentication_and_the_rarer_ways_to_make_a_frame(self):
        self.assert_decodes(self.assemble(RARE), at_least=31)


class Vdso(Case):
    """A kernel's compiler may leave the clock's code outside the exported function."""

    def walks(self, samples):
        (self.scratch / "samples.raw").write_bytes(samples)
        done = self.execute(BUILD / "tools" / "replay", "script", "samples.raw", self.scratch)
        return json_lines(done.stdout)

    def test_a_function_without_a_symbol_has_no_name_but_the_right_callers(self):
        fixture = ROOT / "tests" / "fixtures" / "samples" / "aarch64"
        for packed in fixture.glob("*.gz"):
            (self.scratch / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        samples = (self.scratch / "samples.raw").read_bytes()
        # Cuts the symbol down to one instruction, as if that were a jump to the rest.
        symbol, stub = (struct.pack("<2Q", 0x2D0, size) for size in (664, 4))
        self.assertEqual(samples.count(symbol), 1)
        pairs = zip(self.walks(samples), self.walks(samples.replace(symbol, stub)), strict=True)
        in_vdso = [pair for pair in pairs if funcs(pair[0])[0] == "__kernel_clock_gettime"]
        self.assertTrue(in_vdso)
        for named, nameless in in_vdso:
            self.assertRegex(funcs(nameless)[0], r"^\[vdso\]\+0x")
            self.assertEqual(funcs(nameless)[1:4], ["clock_gettime", "reads_clock", "main"])
            self.assertEqual(nameless["stack"][1:], named["stack"][1:])
