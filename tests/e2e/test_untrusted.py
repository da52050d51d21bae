"""A recorder that runs as root, and files that an ordinary user controls."""

import ctypes
import fcntl
import gzip
import os
import shutil
import signal
import stat
import struct
import threading
from pathlib import Path

from support.harness import (
    NOBODY,
    Case,
    build,
    describe,
    func,
    need,
    need_root,
    need_tool,
    read_line,
    unprivileged,
)

SECRET = "secret_work"
BUILD_ID = "5ec2e75ec2e7"
TERABYTE = 1 << 40
IN_OPEN = 0x20


class Untrusted(Case):
    def setUp(self):
        need_root("setuid")
        need_tool("objcopy")
        self.original = build("untrusted.c", "-static", f"-Wl,--build-id=0x{BUILD_ID}")
        self.home = self.folder("home", 0o755)
        os.chown(self.home, NOBODY, NOBODY)
        self.app = self.install(self.original, self.home / "app", 0o755, NOBODY)

    def folder(self, name, mode):
        (self.scratch / name).mkdir()
        (self.scratch / name).chmod(mode)
        return self.scratch / name

    def install(self, source, path, mode, owner=0):
        shutil.copyfile(source, path)
        os.chown(path, owner, owner)
        path.chmod(mode)
        return path

    def begin(self, *command, **options):
        self.suspect = self.start(*(command or [self.app]), **(options or unprivileged()))
        self.code = read_line(self.suspect)

    def order(self, process, letter):
        os.write(process.stdin.fileno(), letter.encode())
        self.assertEqual(read_line(process), "done")

    def watch(self, letter="w", **options):
        """Records the suspect beside a bystander, who must not suffer. Returns its samples."""
        program = self.public(build("untrusted.c", "-Dsecret_work=honest_work", name="bystander"))
        bystander = self.start(program)
        read_line(bystander)
        pids = f"{self.suspect.pid},{bystander.pid}"
        # Small copies let the rings outlast a pause on a busy machine.
        recorder = self.start_recording("-p", pids, "--stack-size", 2048, "-m", "512K", **options)
        self.order(self.suspect, letter)
        self.order(bystander, "w")
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        self.assertLess(int(status.split("VmHWM:")[1].split()[0]), 200_000, "kB of memory")
        self.recording = self.stop_recording(recorder)
        samples = self.recording.samples
        self.assert_hit([s for s in samples if s["pid"] == bystander.pid], "honest_work", 50)
        own = [sample for sample in samples if sample["pid"] == self.suspect.pid]
        self.assertGreater(len(own), 50, describe(samples))
        return own

    def assert_absent(self, text):
        stored = gzip.decompress(self.recording.path.read_bytes())
        self.assertFalse(text.encode() in stored, f"the recording holds {text}")

    def assert_kept_secret(self, letter="w", **options):
        self.watch(letter, **options)
        self.assert_absent(SECRET)

    def device(self, path):
        """Makes a null device, and returns a function that tells whether it has been opened."""
        try:
            os.mknod(path, stat.S_IFCHR | 0o666, os.makedev(1, 3))
        except PermissionError:
            need(False, "needs CAP_MKNOD")
        libc = ctypes.CDLL(None)
        events = open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0)  # noqa: SIM115
        self.addCleanup(events.close)
        libc.inotify_add_watch(events.fileno(), bytes(path), IN_OPEN)
        os.close(os.open(path, os.O_PATH))
        need(not events.read(4096), "needs a kernel whose inotify does not count O_PATH")
        path.read_bytes()
        self.assertTrue(events.read(4096))
        return lambda: bool(events.read(4096))

    def lease(self, path):
        self.addCleanup(signal.signal, signal.SIGIO, signal.signal(signal.SIGIO, signal.SIG_IGN))
        fd = os.open(path, os.O_RDONLY)
        self.addCleanup(os.close, fd)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)

    def grow(self, path, size):
        try:
            os.truncate(path, size)
        except OSError:
            need(False, "needs a file system with large sparse files")


class Programs(Untrusted):
    def test_an_execute_only_program_gives_nothing_away(self):
        self.install(self.original, self.app, 0o711)
        self.begin()
        self.assert_kept_secret()
        self.assert_absent(BUILD_ID)
        self.assertIn("its process may not read it", self.recording.stderr)

    def test_an_execute_only_program_has_names_when_root_runs_it(self):
        self.install(self.original, self.app, 0o711)
        self.begin(user=0)
        self.assert_hit(self.watch(), SECRET)

    def test_a_path_that_leads_elsewhere_by_now_is_not_followed(self):
        self.execute("objcopy", "--strip-all", self.app)
        self.begin()
        self.app.unlink()
        secret = self.install(self.original, self.scratch / "secret", 0o600)
        self.app.symlink_to(secret)
        (self.home / "app (deleted)").symlink_to(secret)
        self.assert_kept_secret()

    def test_another_user_s_forged_twin_does_not_lend_its_names(self):
        honest = self.install(self.original, self.scratch / "honest", 0o755)
        self.app.write_bytes(honest.read_bytes().replace(SECRET.encode(), b"forged_name"))
        for path in honest, self.app:
            os.utime(path, (1, 1))
        script = 'echo w | "$0" && echo w | "$1"'
        samples = self.record("--", "sh", "-c", script, self.app, honest).samples
        self.assert_hit([sample for sample in samples if sample["comm"] == "honest"], SECRET)

    def stretch(self, name, size):
        """Moves a section of the program into a terabyte of holes. The loader does not mind."""
        data = bytearray(self.app.read_bytes())
        need(data[4:6] == b"\2\1", "needs a 64-bit little-endian machine")
        segments, sections = struct.unpack_from("<QQ", data, 32)
        segment_count, _, count, names = struct.unpack_from("<4H", data, 56)
        (texts,) = struct.unpack_from("<Q", data, sections + 64 * names + 24)
        for at in range(segments, segments + 56 * segment_count, 56):
            if struct.unpack_from("<I", data, at) == (0x6474E550,):  # PT_GNU_EH_FRAME
                struct.pack_into("<I", data, at, 0)
        headers = {
            bytes(data[texts + struct.unpack_from("<I", data, at)[0] :][:64]).split(b"\0")[0]: at
            for at in range(sections, sections + 64 * count, 64)
        }
        struct.pack_into("<QQ", data, headers[name] + 24, 1 << 24, size)
        self.app.write_bytes(data)
        self.grow(self.app, 2 * TERABYTE)
        self.begin()

    def test_a_terabyte_of_symbols_is_refused(self):
        self.stretch(b".symtab", TERABYTE)
        self.assert_kept_secret()
        self.assertIn("it claims more than", self.recording.stderr)

    def test_the_most_symbols_that_are_taken_may_be_holes(self):
        self.stretch(b".symtab", 24 << 22)
        self.assert_kept_secret()

    def test_a_terabyte_of_strings_costs_only_names(self):
        self.stretch(b".strtab", TERABYTE)
        self.assert_kept_secret()

    def test_a_terabyte_of_unwind_tables_costs_no_names(self):
        self.stretch(b".eh_frame", TERABYTE)
        self.assert_hit(self.watch(), SECRET)

    def test_a_task_s_name_stays_text(self):
        name = b'\x1b[2J\n") R 1;<\xff'
        link = os.fsencode(self.home) + b"/" + name
        os.symlink(self.app, link)
        self.begin(link)
        self.assert_hit(self.watch(), SECRET)
        for command in ["script"], ["report", "--sort", "comm"], ["export", "-f", "folded"]:
            text = self.recording.read(*command)
            self.assertIn("R 1", text)
            self.assertNotRegex(text, '[\x1b\udcff]|\n"\\) R')


class DebugFiles(Untrusted):
    def setUp(self):
        super().setUp()
        self.debug = self.home / "app.debug"
        self.split(self.original)

    def split(self, program):
        self.execute("objcopy", "--only-keep-debug", program, self.debug)
        self.execute("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug}", program, "app")
        self.install(self.scratch / "app", self.app, 0o755, NOBODY)
        self.debug.chmod(0o644)

    def hide(self, folder_mode, file_mode):
        secret = self.debug.rename(self.folder("vault", folder_mode) / "app.debug")
        secret.chmod(file_mode)
        return secret

    def check(self):
        self.begin()
        self.assert_kept_secret()

    def test_the_user_s_own_private_file_is_read_through_links(self):
        secret = self.hide(0o700, 0o600)
        for path in secret, secret.parent:
            os.chown(path, NOBODY, NOBODY)
        (self.home / ".debug").symlink_to(self.scratch / "hop")
        (self.scratch / "hop").symlink_to("home/../vault")
        self.begin()
        self.assert_hit(self.watch(), SECRET)

    def test_a_link_to_a_file_of_root_s(self):
        self.debug.symlink_to(self.hide(0o755, 0o640))
        self.check()

    def test_a_hard_link_to_a_file_of_root_s(self):
        os.link(self.hide(0o755, 0o600), self.debug)
        self.check()

    def test_a_folder_that_is_a_link_to_a_closed_one(self):
        (self.home / ".debug").symlink_to(self.hide(0o700, 0o644).parent)
        self.check()

    def test_a_link_of_proc_into_a_closed_folder(self):
        holder = self.start("cat", cwd=self.hide(0o700, 0o644).parent)
        self.debug.symlink_to(f"/proc/{holder.pid}/cwd/app.debug")
        self.check()

    def test_a_user_s_program_does_not_borrow_the_rights_of_root(self):
        self.debug.symlink_to(self.hide(0o700, 0o600))
        self.begin(user=0)
        self.assert_kept_secret()

    def test_a_loop_of_links(self):
        self.debug.unlink()
        self.debug.symlink_to("app.debug")
        (self.home / ".debug").symlink_to(".debug/" * 500)
        self.check()

    def in_container(self, target):
        """Its root is the folder `home`, and its program is root's."""
        need_tool("chroot")
        os.chown(self.app, 0, 0)
        self.debug.symlink_to(target)
        self.begin("chroot", self.home, "/app", user=0)

    def test_an_absolute_link_does_not_leave_a_container(self):
        self.in_container(self.hide(0o755, 0o644))
        self.assert_kept_secret()

    def test_an_absolute_link_leads_to_the_container_s_own_file(self):
        need_tool("chroot")
        os.chown(self.app, 0, 0)
        self.debug.rename(self.home / "inner")
        for target, is_found in ("/../../inner", True), ("../home/inner", False):
            self.debug.unlink(missing_ok=True)
            self.debug.symlink_to(target)
            script = '(echo w; sleep 0.5) | chroot "$0" /app'
            samples = self.record("--", "sh", "-c", script, self.home).samples
            self.assertEqual(SECRET in map(func, samples), is_found, describe(samples))

    def test_a_fifo(self):
        self.debug.unlink()
        os.mkfifo(self.debug)
        self.check()

    def test_a_device_that_takes_turns_with_the_file_is_never_opened(self):
        was_opened = self.device(self.scratch / "null")
        files = [self.hide(0o755, 0o644), self.scratch / "null"]
        done = threading.Event()

        def swap():
            while not done.is_set():
                for file in files:
                    os.link(file, self.home / "next")
                    os.rename(self.home / "next", self.debug)

        swapper = threading.Thread(target=swap)
        swapper.start()
        self.addCleanup(swapper.join)
        self.addCleanup(done.set)
        self.begin()
        self.watch()
        self.assertFalse(was_opened())

    def test_a_leased_file_is_not_waited_for(self):
        self.lease(self.debug)
        self.check()

    def test_a_terabyte_is_not_summed(self):
        self.split(build("untrusted.c", "-static", "-Wl,--build-id=none"))
        self.grow(self.debug, TERABYTE)
        self.check()


class JitMaps(Untrusted):
    def setUp(self):
        super().setUp()
        self.begin()
        self.map = Path(f"/tmp/perf-{self.suspect.pid}.map")
        self.addCleanup(self.map.unlink, missing_ok=True)
        self.line = f"{self.code} 100 {SECRET}\n"

    def assert_refused(self, cause):
        self.assert_kept_secret("j")
        self.assertIn(cause, self.recording.stderr)

    def test_a_map_of_root_s_that_all_may_read_gives_names(self):
        self.map.write_text(self.line)
        self.map.chmod(0o644)
        self.assert_hit(self.watch("j"), SECRET)

    def test_a_file_that_only_root_may_read(self):
        self.map.write_text(self.line)
        self.map.chmod(0o600)
        self.assert_refused("it is not a regular file")

    def test_a_hard_link_into_a_closed_folder(self):
        need(self.scratch.stat().st_dev == Path("/tmp").stat().st_dev, "needs TMPDIR in /tmp")
        secret = self.folder("vault", 0o700) / "map"
        secret.write_text(self.line)
        secret.chmod(0o644)
        os.link(secret, self.map)
        self.assert_refused("it is not a regular file")

    def test_a_device(self):
        was_opened = self.device(self.map)
        self.assert_refused("it is not a regular file")
        self.assertFalse(was_opened())

    def test_a_leased_map_is_not_waited_for(self):
        self.map.write_text(self.line)
        self.map.chmod(0o644)
        self.lease(self.map)
        self.assert_refused("temporarily unavailable")

    def test_a_terabyte(self):
        self.map.write_text(self.line)
        self.map.chmod(0o644)
        self.grow(self.map, TERABYTE)
        self.assert_refused("it is too large")

    def test_an_endless_line(self):
        self.map.write_text("1 1 ")
        self.map.chmod(0o644)
        self.grow(self.map, (4 << 30) - 2)
        self.assert_refused("it is too large")

    def test_lines_that_would_take_minutes(self):
        self.map.write_text("0 4000000 f\n" * 5_000_000 + self.line)
        self.map.chmod(0o644)
        self.assert_refused("it is too large")
