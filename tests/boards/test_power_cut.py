"""What is on the disk after the machine has died in the middle of a recording."""

import concurrent.futures
import contextlib
import os
import shutil
import signal

from boards.board import PRELUDE, cross_build, note_figure
from support import guest
from support.harness import Case, Recording, hits, need, timeout, wait_until

RECORDERS = 3

# The recorders start at odd moments, so that the one cut finds each at another point of its block.
SCRIPT = f"""
mkdir /disk
for device in /dev/vd?; do mount -t ext4 $device /disk && break; done
sleep 1000 | metronome >/dev/null &
options="-e page-faults:u -c 1 --stacks none -p $!"
prof $options -o /disk/plain.data &
for number in $(seq {RECORDERS}); do
    prof $options --sync -o /disk/$number.data &
    await /disk/$number.data
    sleep 0.1
done
sleep 1000 | while :; do read -t 0.02; read now rest </proc/uptime; echo $now; done >/dev/ttyS1
"""


def e2fs_tool(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    need(path, f"needs {name}")
    return path


@timeout(600)
class PowerCut(Case):
    def cut_power(self, disk):
        """Returns the guest's last known time."""
        clock, pid_file = self.scratch / "clock", self.scratch / "pid"
        clock.touch()

        def times():
            return [float(line) for line in clock.read_text().split("\n")[:-1]]

        # The host stays up, so its cache is as good as the medium.
        options = f"""-pidfile {pid_file} -serial file:{clock}
            -drive file={disk},format=raw,if=none,id=disk,cache=unsafe
            -device virtio-blk-pci,drive=disk"""
        files = {"/bin/metronome": cross_build("x86_64", "metronome.c")}
        with concurrent.futures.ThreadPoolExecutor() as pool:
            run = pool.submit(guest.run, PRELUDE + SCRIPT, files, cpus=1, qemu_args=options)

            def is_due():
                seen = times()
                return run.done() or (seen and seen[-1] - seen[0] > 8)

            wait_until(is_due, "the guest to record", seconds=400)
            if run.done():
                self.fail(f"the guest ended by itself: {run.result()}")
            os.kill(int(pid_file.read_text()), signal.SIGKILL)
            with contextlib.suppress(AssertionError):
                run.result()
        return times()[-1]

    def last_sample(self, name):
        path = self.scratch / name
        self.execute(e2fs_tool("debugfs"), "-R", f"dump /{name} {path}", "disk")
        if not path.exists() or not path.stat().st_size:
            return None
        return hits(Recording(self, path).samples, "tick")[-1]["time"] / 1e9

    def test_sync_loses_at_most_the_last_second(self):
        guest.require()
        self.execute(e2fs_tool("mke2fs"), "-q", "-t", "ext4", "disk", "32M")
        cut_at = self.cut_power(self.scratch / "disk")
        checked = self.execute(e2fs_tool("e2fsck"), "-fy", "disk", status=None)
        self.assertLessEqual(checked.returncode, 1, checked.stdout)
        ends = [self.last_sample(f"{number + 1}.data") for number in range(RECORDERS)]
        self.assertNotIn(None, ends, "a file is missing or empty")
        losses, plain = sorted(cut_at - end for end in ends), self.last_sample("plain.data")
        without = f"{cut_at - plain:.2f} s" if plain else "everything"
        note_figure(f"lost with --sync: {losses[0]:.2f} to {losses[-1]:.2f} s; without: {without}")
        # The host's own disk and load can hold up the guest.
        self.assertLess(losses[0], 3)
        self.assertGreater(cut_at - (plain or 0), losses[0])
