"""RISC-V."""

from boards.board import GuestCase, cross_build
from boards.wide import WideCases
from support.harness import WORKLOADS
from support.known_stacks import NO_FRAME_POINTERS, NO_TABLES


class RiscvCases(WideCases, GuestCase):
    arch, go_arch = "riscv64", "riscv64"
    start_file = WORKLOADS / "glibc_start_riscv.s"

    @classmethod
    def programs(cls):
        small = ["-Os", "-msave-restore", *NO_FRAME_POINTERS, *NO_TABLES]
        return {**super().programs(), "millicode": cross_build(cls.arch, "known.c", *small)}

    def test_functions_that_save_their_registers_through_millicode(self):
        self.assert_known("millicode", 90)
