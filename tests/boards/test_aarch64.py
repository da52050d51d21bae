"""arm64, on a CPU that signs return addresses."""

from boards.board import GuestCase, cross_build
from boards.wide import TABLES, WideCases
from support.known_stacks import NO_FRAME_POINTERS, NO_TABLES

SIGNED = "-mbranch-protection=standard"


class Aarch64Cases(WideCases, GuestCase):
    arch, go_arch = "aarch64", "arm64"

    @classmethod
    def options(cls):
        return {**super().options(), "qemu_args": "-cpu max,pauth-impdef=on"}

    @classmethod
    def programs(cls):
        return {
            **super().programs(),
            "signed": cross_build(cls.arch, "known.c", SIGNED, *TABLES),
            "signed_bare": cross_build(cls.arch, "known.c", SIGNED, *NO_FRAME_POINTERS, *NO_TABLES),
        }

    @classmethod
    def job(cls):
        script, files = super().job()
        return f"{script}cp /proc/cpuinfo .", files

    def test_signatures_are_stripped_from_return_addresses(self):
        self.assertIn(" paca ", self.text("cpuinfo"))
        self.assert_known("signed", 99)
        self.assert_known("signed_bare", 95)
