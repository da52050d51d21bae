"""The reader on files from a writer of the tests' own: packings, damage, limits and errors."""

import gzip
import json
import os
import pty
import random

from support.fake_recording import START, Fake, framed, pack, raw_table, table, tagged, varint
from support.harness import Case, func, funcs, json_lines, limited, need, read_line, sanitized

NAMES = ["first", "second", "third", "fourth"]


def four_blocks(**options):
    """Block N + 1 defines NAMES[N] and has 50 samples of it; block 1 also defines the thread."""
    fake = Fake(**options)
    for name in NAMES:
        fake.sample(f"main;{name}", 50)
        fake.flush()
    return fake.finish()


class ReaderCase(Case):
    def read(self, data, *arguments, status=0, **options):
        (self.scratch / "prof.data").write_bytes(data)
        return self.prof(*arguments, status=status, **options)

    def samples(self, data):
        return json_lines(self.read(data, "script", "--json").stdout)

    def names(self, data):
        return list(dict.fromkeys(map(func, self.samples(data))))

    def damage(self, data):
        """For each recording: its damaged blocks, and whether it is complete."""
        recordings = json_lines(self.read(data, "info", "--json").stdout)
        return [(info["damaged_blocks"], info["complete"]) for info in recordings]


class Decoding(ReaderCase):
    def test_times_threads_and_periods_come_back_exactly(self):
        fake, chance, expected = Fake(), random.Random(1), []
        for number in range(500):
            cpu, tid = chance.choice([0, 1, 8191]), chance.choice([7, 8, 4_000_000])
            period, time = chance.randrange(1, 1 << 40), fake.time + chance.randrange(3_000_000)
            fake.sample("f", thread=fake.thread(7, tid), cpu=cpu, period=period, time=time)
            expected.append((time, cpu, tid, period))
            if number % 97 == 0:
                fake.flush()
        samples = self.samples(fake.finish().packed())
        self.assertEqual([(s["time"], s["cpu"], s["tid"], s["period"]) for s in samples], expected)

    def test_at_equal_times_tasks_come_before_losses_and_samples(self):
        fake = Fake()
        fake.sample("f", time=START + 1)
        fake.sample("f", time=START + 2)
        fake.loss("ring", 1, time=START + 2)
        fake.task("exit", "app", time=START + 2)
        lines = json_lines(self.read(fake.finish().packed(), "script", "--json", "--tasks").stdout)
        self.assertEqual([line.get("type") for line in lines], [None, "exit", "loss", None])

    def test_a_new_epoch_gives_ids_new_meanings(self):
        fake = Fake()
        fake.sample("old")
        fake.new_epoch()
        fake.sample("new")
        self.assertEqual(self.names(fake.finish().packed()), ["old", "new"])

    def test_what_a_later_writer_adds_is_skipped(self):
        fake = Fake(novelty="yes")
        fake.block("next", b"anything")
        fake.task(9, "x")
        fake.loss(9, 5)
        fake.sample("f")
        fake.flush(extra_column=tagged(40, b"\xff\xff"), extra_table=tagged(30, b"\xff"))
        done = self.read(fake.finish().packed(), "script", "--json", "--tasks")
        self.assertEqual(([func(s) for s in json_lines(done.stdout)], done.stderr), (["f"], ""))

    def test_far_apart_ids_cost_little_memory(self):
        need(not sanitized(), "the sanitizer needs more address space")
        fake = Fake()
        top = 1 << 24
        payload = table("string", [(b"far",)], top) + table("symbol", [(0, top, 0)], top)
        payload += table("frame", [(top, 0, 0, 0)], top) + table("stack", [(top, 0)], top)
        fake.block("data", payload + table("sample", [(0, 0, 0, 0, top, 0, 0)]))
        done = self.read(fake.finish().packed(), "report", **limited(**{"as": (40 << 20,) * 2}))
        self.assertRegex(done.stdout, "100.00%  far")

    def test_memory_does_not_follow_the_number_of_samples(self):
        need(not sanitized(), "the sanitizer needs more address space")
        fake = Fake()
        fake.sample("main;f")
        fake.flush().sample("main;f", 10_000)
        payload = fake.flush().blocks[-1][64:]
        for _ in range(499):
            fake.block("data", payload)
        done = self.read(fake.finish().packed(), "report", **limited(**{"as": (16 << 20,) * 2}))
        self.assertIn("5000001 samples", done.stdout)


class Packing(ReaderCase):
    def test_every_packing_reads_the_same(self):
        blocks = four_blocks().blocks
        plain = b"".join(blocks)
        packings = {
            "gunzipped": plain,
            "compressed anew": gzip.compress(plain),
            "members cut anywhere": pack(plain[i : i + 37] for i in range(0, len(plain), 37)),
            "stored": pack(blocks, 0),
            "gzip of gzip": gzip.compress(pack(blocks)),
            "padded": pack(blocks) + bytes(100_000),
            "padded between members": bytes(512).join(pack([block]) for block in blocks),
            "half gunzipped": pack(blocks[:2]) + blocks[2] + pack(blocks[3:]),
        }
        expected = self.read(pack(blocks), "script").stdout
        self.assertEqual(expected.count("cpu-clock"), 200)
        for name, data in packings.items():
            with self.subTest(name):
                done = self.read(data, "script")
                self.assertEqual((done.stdout, done.stderr), (expected, ""))

    def test_joined_files_are_several_recordings(self):
        one, other = four_blocks(), four_blocks(recording_id=2)
        data = one.packed() + four_blocks(recording_id=3).packed() + b"".join(other.blocks)
        self.assertEqual(self.damage(data), [(0, True)] * 3)
        self.assertEqual(len(self.samples(data)), 600)

    def test_a_second_copy_of_a_recording_is_not_counted_and_a_note_says_so(self):
        one, other = four_blocks().packed(), four_blocks(recording_id=2).packed()
        cut = pack(four_blocks().blocks[:3])
        for data, recordings in (one + one, 1), (one + other + one, 2), (cut + one, 1):
            self.assertEqual(self.damage(data), [(0, True)] * recordings)
            self.assertEqual(len(self.samples(data)), 200 * recordings)
            self.assertEqual(self.prof("report").stderr.count("only the first copy"), 1)

    def test_a_pipe_is_read_as_it_fills(self):
        fake = Fake()
        fake.sample("f", 1000)
        reader = self.start_prof("script", "--json", "-", encoding=None)
        os.write(reader.stdin.fileno(), fake.flush().packed())
        self.assertEqual(func(json.loads(read_line(reader))), "f")


class Damage(ReaderCase):
    def test_a_file_cut_anywhere_gives_its_whole_blocks(self):
        blocks = four_blocks().blocks
        for packed in (pack, b"".join):
            whole, data = len(packed(blocks[:3])), packed(blocks[:4])
            for size in range(whole, len(data) - 12, 13):
                with self.subTest(size=size):
                    self.assertEqual(self.names(data[:size]), NAMES[:2])
                    self.assertEqual(self.damage(data[:size]), [(int(size > whole), False)])

    def test_a_changed_byte_costs_one_block(self):
        blocks = four_blocks().blocks
        for packed in (pack, b"".join):
            for at in range(len(packed(blocks[:2])) + 10, len(packed(blocks[:3])) - 12, 9):
                data = bytearray(packed(blocks))
                data[at] ^= 0x55
                with self.subTest(at=at):
                    self.assertEqual(self.names(data), ["first", "third", "fourth"])
                    self.assertEqual(self.damage(data), [(1, True)])

    def test_a_cut_member_does_not_swallow_the_file_joined_to_it(self):
        data = pack(four_blocks().blocks[:3], 0)[:-60] + four_blocks(recording_id=2).packed()
        self.assertEqual(self.damage(data), [(1, False), (0, True)])

    def test_ids_of_a_missing_block_read_as_damaged(self):
        fake = Fake()
        fake.sample("main;old")
        fake.flush().sample("main;old")
        fake.sample("main;new", thread=fake.thread(200, comm="other", exe=None))
        del fake.finish().blocks[1]
        old, new = self.samples(fake.packed())
        self.assertEqual((funcs(old), old["comm"], old["pid"]), (["[damaged]"], "[damaged]", -1))
        self.assertEqual((funcs(new), new["comm"]), (["new", "[damaged]"], "other"))
        self.assertEqual((old["truncated"], new["truncated"]), (True, True))
        self.assertEqual(self.prof("report").stderr.count("1 block damaged or missing"), 1)

    def test_foreign_and_repeated_blocks_are_not_used(self):
        blocks, foreign = four_blocks().blocks, four_blocks(recording_id=2).blocks
        for extra in (foreign[3], blocks[2]):
            data = pack([*blocks[:3], extra, *blocks[3:]])
            self.assertEqual((len(self.samples(data)), self.damage(data)), (200, [(1, True)]))

    def test_an_unfinished_file_says_so_once(self):
        done = self.read(pack(four_blocks().blocks[:-1]), "report")
        self.assertEqual(done.stderr.count("unfinished"), 1, done.stderr)
        self.assertIn("200 samples", done.stdout)

    def test_a_block_past_the_limits_counts_as_damaged(self):
        payloads = {
            "long string": table("string", [(b"x" * 4096,)], 1),
            "high id": table("string", [(b"x",)], (1 << 24) + 1),
            "id 0": table("string", [(b"x",)], 0),
            "many rows": tagged(8, varint(0) + varint((1 << 20) + 1)),
            "deep stack": table("stack", [(0, i) for i in range(1025)], 1),
            "its own caller": table("stack", [(0, 1)], 1),
            "high cpu": table("sample", [(8192, 0, 0, 0, 0, 0, 0)]),
            "unknown event": table("sample", [(0, 1, 0, 0, 0, 0, 0)]),
            "loss of an unknown event": table("loss", [(0, 0, 0, 64, 1, 0)]),
            "short column": tagged(8, varint(0) + varint(2) + tagged(1, b"\0")),
            "too few codes": raw_table("frame", 2, [[], [], [5]], 1),
            "too many codes": raw_table("frame", 1, [[], [], [5, 6]], 1),
            "too few times": raw_table("sample", 2, [[], [], [5]]),
            "a rank above 255": raw_table("frame", 1, [[], [], [], [], [], [256]], 1)
            + raw_table("stack", 1, [[], [], [3]], 1),
            "tables out of order": table("note", [(0, 0)]) + table("string", [(b"x",)], 1),
            "large payload": tagged(30, bytes(16 << 20)),
        }
        for name, payload in payloads.items():
            fake = Fake()
            fake.block("data", payload)
            with self.subTest(name):
                self.assertEqual(self.damage(fake.finish().packed()), [(1, True)])

    def test_the_deepest_stack_and_the_longest_name_are_read(self):
        fake = Fake()
        fake.sample(";".join(["x" * 4095] + ["f"] * 1023))
        (sample,) = self.samples(fake.finish().packed())
        self.assertEqual((len(sample["stack"]), len(funcs(sample)[-1])), (1024, 4095))
        self.assertIn("100.00%  100.00%  f", self.prof("report").stdout)

    def test_many_false_starts_do_not_stall_the_reader(self):
        long_frame = framed(1, 0, 1, "data", bytes(1 << 20))[:64]
        for start in (long_frame, b"\x1f\x8b\x08\x08\1\1\1\1\1\1"):
            data = four_blocks().packed() + start * ((4 << 20) // len(start))
            self.assertEqual(self.names(data), NAMES)

    def test_random_payloads_with_right_checksums_are_survived(self):
        chance, data = random.Random(2), b""
        for number in range(300):
            fake = Fake(recording_id=number)
            fake.task("process", "app", process=fake.process(100))
            fake.loss("throttle", 2)
            fake.note("cause", "remedy")
            fake.sample("main;a;b", 3)
            payload = bytearray(fake.flush().blocks.pop()[64:])
            payload[chance.randrange(len(payload))] = chance.choice([0, 1, 2, 3, 127, 255])
            fake.block("data", bytes(payload))
            data += fake.finish().packed()
        self.assertEqual(len(self.damage(data)), 300)
        self.assertGreater(len(json_lines(self.prof("script", "--json", "--tasks").stdout)), 300)
        self.assertTrue(json.loads(self.prof("report", "--json").stdout)["events"][0]["rows"])


class Refusals(ReaderCase):
    def assert_refused(self, done, cause):
        self.assertRegex(done.stderr, rf"^prof: .*{cause}.*\n      \S.*\n$")
        self.assertEqual(done.stdout, "")

    def test_a_file_that_cannot_be_used_gets_a_cause_and_a_remedy(self):
        blocks = four_blocks().blocks
        cases = [
            ("is empty", b""),
            ("is a perf.data file", b"PERFILE2" + bytes(200)),
            ("is a perf.data file", gzip.compress(b"2ELIFREP" + bytes(200))),
            ("is not a recording", b"hello\n"),
            ("is not a recording", gzip.compress(b"hello\n")),
            ("is not a recording", pack([pack([pack([pack(blocks)])])])),
            ("damaged in its first block", blocks[0][:100]),
            ("lacks its first block", pack(blocks[-1:])),
            ("has format version 2", Fake(format=2).packed()),
            ("too many events", Fake(events=["e"] * 65).packed()),
        ]
        for cause, data in cases:
            for command in ("report", "script", "info"):
                with self.subTest(cause, command=command):
                    self.assert_refused(self.read(data, command, status=1), cause)

    def test_what_is_no_file_gets_a_cause_and_a_remedy(self):
        self.assert_refused(self.prof("report", status=1), "prof.data: No such file")
        self.assert_refused(self.prof("report", ".", status=1), "Is a directory")
        self.assert_refused(self.prof("report", "/dev/zero", status=1), "is not a recording")

    def test_a_terminal_is_not_waited_for(self):
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        self.assert_refused(self.prof("report", "-", status=1, stdin=ends[1]), "is a terminal")
