"""Small files that stand for vast work are refused under caps on memory and time."""

import gzip
import random
import zlib

from support.fake_recording import PERIOD, Fake, pack, table, tagged, varint
from support.harness import Case, instrumented, limited

READERS = [
    ["report"],
    ["script"],
    ["info"],
    ["export", "-f", "folded"],
    ["export", "-f", "svg"],
    ["export", "-f", "pprof", "-o", "out.pb.gz"],
]
TOO_MUCH = "expands past the limit for its size\n +gunzip it"
MIB = 1 << 20


def free_rows(tag, count, first_id=0):
    """Rows whose columns are all left out."""
    return tagged(tag, varint(first_id) + varint(count))


def endless_member(filler, mebibytes):
    """An unended gzip member. After a full flush, the same bytes deflate to the same bytes."""
    deflater = zlib.compressobj(9, wbits=31)
    first, later = (
        deflater.compress(filler * MIB) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in "12"
    )
    return first + later * (mebibytes - 1)


def with_long_names(fake):
    """Each frame without a symbol gets a name of its own, made from its module's path."""
    fake.frame(None, "/" + "x" * 4000, start=None)
    fake.flush().block("data", table("frame", [(0, 1, 0, 0)] * 140_000, 2))
    return fake.finish().packed()


class Limits(Case):
    def capped(self, *arguments, status, memory=128 * MIB, seconds=10):
        caps = {"cpu": (seconds, seconds), "as": (memory, memory)}
        if instrumented():
            caps = {"cpu": (5 * seconds, 5 * seconds)}
        return self.prof(*arguments, status=status, **limited(**caps))

    def assert_refused(self, data, cause=TOO_MUCH, readers=READERS, **caps):
        (self.scratch / "prof.data").write_bytes(data)
        for reader in readers:
            with self.subTest(reader):
                done = self.capped(*reader, status=1, **caps)
                self.assertRegex(done.stderr, cause)
                self.assertEqual(done.stdout, "")

    def test_rows_that_cost_no_bytes(self):
        for tag in range(1, 12):
            fake = Fake()
            for number in range(15):
                fake.block("data", free_rows(tag, MIB, 1 + number * MIB if tag < 8 else 0))
            self.assert_refused(pack([b"".join(fake.blocks)]), readers=READERS[:1])

    def test_a_tiny_file_that_would_print_gigabytes(self):
        fake = Fake()
        fake.sample(";".join(["x" * 4095] * 1024), 10_000)
        self.assertLess(len(fake.finish().packed()), 1000)
        self.assert_refused(fake.packed())

    def test_a_deep_stack_in_countless_threads(self):
        fake = Fake()
        stack = [fake.frame("f")] * 1024
        fake.sample(stack)
        fake.flush()
        count = 50_000
        threads = table("thread", [(1, 1000 + i, 1) for i in range(count)], 2)
        samples = table("sample", [(0, 0, 0, 2 + i, 1024) for i in range(count)])
        fake.block("data", threads + samples)
        self.assert_refused(fake.finish().packed(), readers=[["report", "--sort", "tid,sym"]])

    def test_long_names_made_from_one_path(self):
        self.assert_refused(with_long_names(Fake()), readers=READERS[:1])

    def test_names_that_are_hard_to_demangle(self):
        doubling = "".join(f"S_IS{digit}_S{digit}_E" for digit in "0123456789ABCDEFGHIJ")
        fake, count = Fake(), 20_000
        names = table("string", [(f"_Z1f1aIiE{doubling}".encode(),)] * count, 1)
        fake.block("data", names + table("symbol", [(0, 1 + i, 0) for i in range(count)], 1))
        self.assert_refused(gzip.compress(fake.finish().packed()), readers=READERS[:1])

    def test_a_gzip_bomb(self):
        bomb = endless_member(b"\0", 4096)
        self.assert_refused(bomb, "is not a recording", READERS[:1])
        self.assert_refused(gzip.compress(bomb), "is not a recording", READERS[:1])
        self.assert_refused(Fake().packed() + gzip.compress(bomb), readers=READERS[:1])

    def test_a_gzip_bomb_after_a_recording_is_left_unread_with_a_note(self):
        fake = Fake()
        fake.sample("f")
        data = fake.finish().packed() + endless_member(b"\0", 8192)
        (self.scratch / "prof.data").write_bytes(data)
        done = self.capped("report", status=0)
        self.assertIn("1 sample", done.stdout)
        self.assertIn("1 block damaged or missing", done.stderr)

    def test_nested_gzip_that_inflates_to_nothing(self):
        empty_blocks = b"\0\0\0\xff\xff" * (MIB // 5)
        middle = pack([pack([b""])[:10]]) + pack([empty_blocks]) * 4096
        self.assert_refused(gzip.compress(middle), readers=READERS[:1])

    def test_tables_past_the_limit_of_an_epoch(self):
        fake = Fake()
        fake.block("junk", random.Random(1).randbytes(MIB))
        data = with_long_names(fake)
        self.assert_refused(
            data, "tables of over 512 MiB", READERS[:1], memory=640 * MIB, seconds=20
        )

    def test_the_remedy_works(self):
        fake = Fake()
        fake.sample(";".join(["x" * 4095] * 1024), 10_000)
        self.assert_refused(fake.finish().packed(), readers=READERS[:1])
        (self.scratch / "prof.data").write_bytes(b"".join(fake.blocks))
        self.assertIn("10000 samples", self.capped("report", status=0).stdout)

    def test_the_most_regular_real_profiles_are_far_from_the_limit(self):
        """An idle machine, and the deepest recursion, with a clock that has no jitter."""
        for stack, rate in ("[idle]", 16_000), (";".join(["x" * 200] * 1024), 1000):
            fake = Fake()
            fake.sample(stack)
            fake.flush().sample(stack, rate, period=PERIOD)
            payload = fake.flush().blocks[-1][64:]
            for _ in range(59):
                fake.block("data", payload)
            (self.scratch / "prof.data").write_bytes(fake.finish().packed())
            self.assertIn(f"{60 * rate + 1} samples", self.capped("report", status=0).stdout)
