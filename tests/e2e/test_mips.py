"""The MIPS32 decoder against llvm-objdump. tests/boards has MIPS16, which needs GNU's tools."""

import re

from support import guest, listing
from support.harness import BUILD, timeout
from support.listing import PC, ZERO

NUMBERS = {"zero": ZERO, "gp": 28, "sp": 29, "fp": 30, "ra": 31}
SP, RA = 29, 31
BRANCH = re.compile(r"(b(eq|ne)z?|b[lg][te]z|bc1[tf])(l?)")
FLOWS = {"b": "jump", "j": "jump", "jr": "indirect", "break": "stop"}
FLOWS |= dict.fromkeys(["jal", "jalr", "bal", "bgezal", "bltzal"], "call")
RARE = """
    .set noreorder
    lui $3, 1; ori $3, $3, 0x9000; subu $sp, $sp, $3; addu $sp, $sp, $3; and $sp, $sp, $1
    move $fp, $sp; move $sp, $fp; lw $sp, 4($4); sw $ra, -4($fp); break; teq $2, $0
    beql $2, $3, _start; addiu $sp, $sp, 32; bgezl $2, _start; lw $ra, 28($sp)
    bc1tl _start; nop; bc1f _start; nop; j _start; nop; jal _start; nop; bal _start; nop
    jr $25; addiu $sp, $sp, 8; jr.hb $ra; lw $ra, 0($sp)
"""


def numbers(operands):
    parts = re.findall(r"\$?-?\w+", operands)
    return [NUMBERS.get(part[1:]) or (int(part) if part[0] != "$" else part[1:]) for part in parts]


class Decoder(listing.ListingCase):
    machine, features, sp = "mipsel", "+mips32r2", SP
    assembler_options = ("-march=mips32r2", "-mno-abicalls", "-fno-pic")

    def instructions(self, path):
        """A branch's operands become its target or register, "; " and its delay slot."""
        listed = super().instructions(path)
        for index, (address, _, mnemonic, operands) in enumerate(listed[:-1]):
            name = mnemonic.removesuffix(".hb")
            if name == "break" or not (name in FLOWS or BRANCH.fullmatch(name)):
                continue
            target, slot = operands.split(", ")[-1], listed[index + 1]
            if slot[0] != address + 4:  # the listing leaves runs of zeros out
                slot = address + 4, 4, "nop", ""
            if name[0] == "b":
                never_taken = name == "bltzal" and operands.startswith("$zero,")
                if never_taken or (name, target, slot[2]) == ("bal", "8", "nop"):
                    name = "nal"
                target = address + int(target)
            listed[index] = address, 8, name, f"{target}; {slot[2]} {slot[3]}"
        return listed

    def expected_flow(self, name, operands):
        target = operands.partition(";")[0]
        if target == "$ra" and name == "jr":
            return "return", None
        branch = BRANCH.fullmatch(name)
        flow = ("jump" if branch[3] else "branch") if branch else FLOWS.get(name, "next")
        if flow in ("next", "stop", "indirect"):
            return flow, None
        return flow, 0 if name == "jalr" else int(target)

    def expected_effects(self, name, operands):
        if ";" in operands:
            target, slot = operands.split("; ")
            effects = self.expected_effects(*slot.split(" ", 1))
            own = {("jr", True): [f"set:{PC}:{RA}:0"], ("nal", False): [f"clobber:{RA}:0:0"]}
            return effects and own.get((name, target == "$ra"), []) + effects
        forms = {
            "addiu": "set:{}:{}:{}",
            "ori": "set:{}:{}:{}",
            "lw": "load:{0}:{2}:{1}",
            "sw": "store:{2}:{0}:{1}",
            "move": f"add:{{}}:{{}}:{ZERO}",
            "addu": "add:{}:{}:{}",
            "subu": "subtract:{}:{}:{}",
        }
        if name == "lui":
            register, upper = numbers(operands)
            return [f"set:{register}:{ZERO}:{(upper ^ 0x8000) - 0x8000 << 16}"]
        if name in forms:
            return [forms[name].format(*numbers(operands))]
        return [f"clobber:{SP}:0:0"] if operands.startswith("$sp,") and name != "sltu" else None

    @timeout(300)
    def test_every_instruction_of_glibc(self):
        libc = next(guest.debian_packages("mipsel", "libc6").rglob("libc.so.6"))
        self.assert_decodes(libc, at_least=100_000)

    def test_large_frames_likely_branches_and_tail_calls_in_both_byte_orders(self):
        for self.machine in "mipsel", "mips":
            self.assert_decodes(self.assemble(RARE), at_least=29)

    def test_a_call_that_only_reads_the_pc_is_no_call(self):
        cases = {
            "bal 1f; nop; 1: lui $gp, 2": "8 next",
            "bltzal $0, 1f; nop; 1: lui $gp, 2": "8 next",
            "bal 1f; move $fp, $0; .word 1, 2, 3; 1: lw $gp, 0($ra)": "20 next",
            "bal 1f; nop; 1: addiu $sp, $sp, -32": "8 call",
        }
        for code, expected in cases.items():
            program = self.assemble(f".set noreorder\n{code}\n")
            feed = f"{self.instructions(program)[0][0]:x}\n"
            decoded = self.execute(BUILD / "tools" / "decode", self.machine, program, feed=feed)
            self.assertEqual(decoded.stdout.split()[:2], expected.split(), code)
