"""Runs a shell script as root in a QEMU guest, for tests that change or need another kernel.

    result = guest.run(
        "modprobe dummy; prof -a -o a.data -- /spin",
        files={"/spin": path_of_a_static_program},
        modules=["dummy"],
    )
    result.status, result.output, result.files["a.data"]

A guest is Debian's kernel and busybox in an initramfs, emulated in software, with no network. The
static prof is on its PATH, /proc, /sys, /dev and tracefs are mounted, and the script starts in
/out, whose files are handed back. A boot takes about 5 s, so let one serve several tests. The first
also downloads the packages: give a test that boots a long @timeout.
"""

import fcntl
import functools
import lzma
import os
import platform
import re
import shlex
import shutil
import stat
import subprocess
import tarfile
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "prof"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
DISK_SIZE = 256 << 20  # sparse; bounds what a script can hand back


@dataclass(frozen=True)
class Machine:
    debian_arch: str
    kernel_flavour: str
    qemu: str  # the command and its machine options
    console: str
    disk_device: str = "virtio-blk-pci"
    disk_modules: tuple = ("virtio_pci", "virtio_blk")


MACHINES = {
    "x86_64": Machine("amd64", "cloud-amd64", "qemu-system-x86_64 -M pc", "ttyS0"),
}

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
for module in {disk_modules}; do modprobe $module; done
cd /out
sh /script </dev/null >/output 2>&1
echo $? >/status
cd /
tar -cf /dev/vda output status out
sync
reboot -f
"""


@dataclass
class Result:
    status: int
    output: str  # the script's stdout and stderr
    files: dict  # what it left in /out: bytes by relative path
    console: str  # the kernel's own messages


class Unavailable(Exception):
    pass


def command_output(*command, cwd=None):
    try:
        done = subprocess.run(
            command, cwd=cwd, capture_output=True, text=True, timeout=600, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(str(error)) from error
    if done.returncode != 0:
        raise Unavailable(f"{command[0]}: {' '.join(done.stderr.split())[-300:]}")
    return done.stdout


def system_sources():
    """The system's own sources of Debian's main component, as lines of a sources.list."""
    suites = ("stable", platform.freedesktop_os_release().get("VERSION_CODENAME"))
    columns = "$(REPO_URI) $(RELEASE)"
    targets = command_output(
        "apt-get", "indextargets", "--no-release-info", "--format", columns, "Component: main"
    )
    lines = {
        f"deb [signed-by={KEYRING}] {target} main\n"
        for target in targets.splitlines()
        if target.split()[-1].split("-")[0] in suites
    }
    if not lines or not os.path.exists(KEYRING):
        raise Unavailable("apt has no Debian mirror")
    return "".join(sorted(lines))


def private_apt(folder, debian_arch):
    """Sets up an apt that leaves the system's state alone, and returns the option that picks it."""
    for name in ("lists/partial", "archives/partial", "empty"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(system_sources())
    (folder / "apt.conf").write_text(f"""
        Dir::State "{folder}";
        Dir::State::status "{folder}/status";
        Dir::Cache "{folder}";
        Dir::Etc::sourcelist "{folder}/sources.list";
        Dir::Etc::sourceparts "{folder}/empty";
        Acquire::Languages "none";
        APT::Architecture "{debian_arch}";
        #clear APT::Architectures;
        #clear APT::Update;
        APT::Architectures {{ "{debian_arch}"; }};
    """)
    option = f"--config-file={folder}/apt.conf"
    command_output("apt-get", option, "update")
    return option


def download(machine, root):
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        work = Path(name)
        apt = private_apt(work / "apt", machine.debian_arch)
        meta = f"linux-image-{machine.kernel_flavour}"
        depends = command_output("apt-cache", apt, "depends", meta)
        kernel = re.search(r"Depends: (linux-image-\S+)", depends)
        if not kernel:
            raise Unavailable(f"{meta} names no kernel")
        command_output("apt-get", apt, "download", kernel[1], "busybox-static", cwd=work)
        for package in work.glob("*.deb"):
            command_output("dpkg-deb", "-x", package, work / "root")
        (work / "root").rename(root)


@functools.cache
def fetch(arch):
    """Returns the folder of the unpacked packages and None, or None and why there is none."""
    machine = MACHINES[arch]
    qemu = machine.qemu.split()[0]
    if not shutil.which(qemu):
        return None, f"{qemu} is not installed"
    root = CACHE / "guests" / arch
    try:
        root.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{root}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not root.exists():
                download(machine, root)
    except (Unavailable, OSError) as error:
        return None, str(error)
    return root, None


def require(arch="x86_64"):
    """Skips the calling test if the guest can't be had."""
    root, reason = fetch(arch)
    if not root:
        raise unittest.SkipTest(f"no {arch} guest: {reason}")
    return root


def kernel_image(arch="x86_64"):
    return next(require(arch).glob("boot/vmlinu[xz]-*"))


def module_files(root, release, names):
    """The named modules, those that they depend on, and the index that modprobe reads."""
    paths = {path.name.split(".")[0].replace("-", "_"): path for path in root.rglob("*.ko*")}
    folder = f"/lib/modules/{release}"
    files, needs = {}, {}

    def add(name):
        name = name.replace("-", "_")
        if name not in needs:
            if name not in paths:
                raise ValueError(f"kernel {release} has no loadable module {name}")
            data = paths[name].read_bytes()
            data = lzma.decompress(data) if paths[name].suffix == ".xz" else data
            files[f"{folder}/{name}.ko"] = data
            direct = re.search(rb"\0depends=([^\0]*)", data)[1].decode().split(",")
            needs[name] = [ko for other in direct if other for ko in add(other)]
        return [f"{name}.ko", *needs[name]]

    for name in names:
        add(name)
    # modprobe loads a line's modules from the right, so of two mentions the last one counts.
    files[f"{folder}/modules.dep"] = "".join(
        f"{name}.ko: {' '.join(reversed(dict.fromkeys(reversed(others))))}\n"
        for name, others in needs.items()
    ).encode()
    return files


def initramfs(files):
    """A cpio archive in the "newc" format, of executable files and the folders above them."""
    folders = {"/proc", "/sys", "/dev", "/tmp", "/out"}
    folders.update(str(parent) for name in files for parent in Path(name).parents[:-1])
    entries = [(name, stat.S_IFDIR | 0o1777, b"") for name in sorted(folders)]
    entries += [(name, stat.S_IFREG | 0o755, data) for name, data in files.items()]
    archive = bytearray()
    for inode, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        path = name.lstrip("/").encode() + b"\0"
        fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(path), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + path, data):
            archive += part
            archive += bytes(-len(archive) % 4)
    return archive


def static_prof():
    default = Path(__file__).resolve().parents[2] / "prof"
    return os.environ.get("PROF_STATIC") or os.environ.get("PROF") or default


def read_result(disk, console):
    with tarfile.open(disk, "r:") as archive:
        files = {
            entry.name: archive.extractfile(entry).read() for entry in archive if entry.isreg()
        }
    if "status" not in files:
        raise AssertionError(f"the guest stopped before its script ended:\n{console}")
    return Result(
        status=int(files.pop("status")),
        output=files.pop("output").decode(errors="replace"),
        files={name.removeprefix("out/"): data for name, data in files.items()},
        console=console,
    )


def run(
    script,
    files=None,
    modules=(),
    arch="x86_64",
    cpus=2,
    memory_mb=256,
    kernel_args="",
    timeout=300,
):
    """
    `files` maps absolute paths in the guest to bytes, or to paths on the host. `modules` are there
    for `modprobe NAME`, and not loaded yet.
    """
    machine, root, kernel = MACHINES[arch], require(arch), kernel_image(arch)
    contents = {
        "/init": INIT.format(disk_modules=" ".join(machine.disk_modules)).encode(),
        "/script": script.encode(),
        "/bin/busybox": next(root.glob("**/bin/busybox")),
        "/bin/prof": static_prof(),
        "/etc/passwd": b"root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n",
        "/etc/group": b"root:x:0:\nuser:x:1000:\n",
        **module_files(root, kernel.name.partition("-")[2], [*machine.disk_modules, *modules]),
        **(files or {}),
    }
    for name, content in contents.items():
        if not isinstance(content, bytes):
            contents[name] = Path(content).read_bytes()

    with tempfile.TemporaryDirectory(prefix="prof-guest-") as name:
        work = Path(name)
        (work / "initramfs").write_bytes(initramfs(contents))
        with open(work / "disk", "wb") as disk:
            disk.truncate(DISK_SIZE)
        # Under load, emulated timers fail the kernel's check at boot; its crypto tests only delay.
        arguments = f"console={machine.console} quiet panic=-1 no_timer_check cryptomgr.notests"
        command = shlex.split(f"""
            {machine.qemu} -accel tcg -smp {cpus} -m {memory_mb} -nodefaults -nic none -no-reboot
            -display none -serial file:console -initrd initramfs
            -drive file=disk,format=raw,if=none,id=out -device {machine.disk_device},drive=out
        """)
        command += ["-kernel", kernel, "-append", f"{arguments} {kernel_args}"]
        (work / "console").touch()
        try:
            done = subprocess.run(
                command, cwd=work, capture_output=True, text=True, timeout=timeout, check=False
            )
            failure = done.returncode and f"QEMU failed: {done.stderr}"
        except subprocess.TimeoutExpired:
            failure = f"the guest still ran after {timeout} s"
        console = (work / "console").read_text(errors="replace")
        if failure:
            raise AssertionError(f"{failure}\n{console}")
        return read_result(work / "disk", console)
