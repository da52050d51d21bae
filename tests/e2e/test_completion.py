"""dist/prof.bash, in an interactive bash on a pseudo-terminal."""

import os
import pty
import re
import select
import shlex
from pathlib import Path

from support.harness import PROF, ROOT, Case, need, need_tool

SCRIPT = ROOT / "dist" / "prof.bash"
LIBRARY = Path("/usr/share/bash-completion/bash_completion")

# Ctrl-T prints the line as it stands and clears it. Ctrl-O inserts all that a Tab would offer.
SETUP = r"""
show() { printf '\n<<%s>>\n' "$READLINE_LINE"; READLINE_LINE=; }
bind -x '"\C-t": show'
bind '"\C-o": insert-completions'
stty discard undef
"""


class Completion(Case):
    library = ""

    def setUp(self):
        need_tool("bash")
        for name in ["old.data", "new one.data", "sysroot/vmlinux", "bin/prof-workload"]:
            (self.scratch / name).parent.mkdir(exist_ok=True)
            (self.scratch / name).touch(0o755)
        (self.scratch / "bin" / "prof").symlink_to(PROF)
        (self.scratch / ".rc").write_text(f"{self.library}\n. {shlex.quote(str(SCRIPT))}\n{SETUP}")
        self.terminal, inner = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        path = f"{self.scratch}/bin:{os.environ['PATH']}"
        env = {"PATH": path, "HOME": str(self.scratch), "TERM": "dumb", "PS1": "ready> "}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], inner)
        self.start("bash", "--norc", "-i", env={**env, "HISTFILE": ""}, **pipes)
        os.close(inner)
        self.read_until("ready> ")
        os.write(self.terminal, b". ./.rc; PS1=set'> '\n")
        self.read_until("set> ")

    def read_until(self, pattern):
        text = ""
        while not (found := re.search(pattern, text)):
            self.assertTrue(select.select([self.terminal], [], [], 30)[0], f"bash said: {text!r}")
            text += os.read(self.terminal, 4096).decode()
        self.assertNotIn("bash:", text)
        return found

    def after(self, keys):
        os.write(self.terminal, f"{keys}\x14".encode())
        return self.read_until(r"(?s)<<(.*)>>.*set> ")[1]

    def offers(self, line):
        return set(self.after(f"{line}\x0f").split()[line.count(" ") :])

    def test_a_tab_completes_commands_options_values_and_files(self):
        for typed, line in {
            "prof rep": "prof report ",
            "prof help di": "prof help diff ",
            "prof --dur": "prof --duration ",
            "prof report --tr": "prof report --tree ",
            "prof -a --stacks n": "prof -a --stacks none ",
            "prof -a --stacks=f": "prof -a --stacks=fp ",
            "prof export -f s": "prof export -f svg ",
            "prof -ao ol": "prof -ao old.data ",
            "prof report --symfs sy": "prof report --symfs sysroot/",
            "prof diff old.data ne": "prof diff old.data new\\ one.data ",
            "prof report --json ol": "prof report --json old.data ",
            "~/bin/prof rep": "~/bin/prof report ",
        }.items():
            with self.subTest(typed):
                self.assertEqual(self.after(f"{typed}\t"), line)

    def test_the_recorded_command_completes_as_a_command(self):
        for start in ["prof --", "prof record -F 99 --", "prof -e cycles:u", "prof --stacks=fp"]:
            with self.subTest(start):
                self.assertEqual(self.after(f"{start} prof-w\t"), f"{start} prof-workload ")
        self.assertEqual(self.after("prof -- cat ol\t"), "prof -- cat old.data ")
        self.assertEqual(self.after("prof -- true --stac\t"), "prof -- true --stac")

    def test_no_file_is_offered_where_none_is_taken(self):
        for typed in ["prof -F ol", "prof check ol", "prof report -n ol"]:
            self.assertEqual(self.after(f"{typed}\t"), typed)

    def test_all_of_an_options_values_and_running_processes_are_offered(self):
        self.assertEqual(self.offers("prof --stacks "), {"auto", "fp", "none"})
        self.assertEqual(self.offers("prof --stacks="), {"--stacks=auto", "fp", "none"})
        self.assertIn("bash", self.offers("prof -p bas"))

    def test_every_long_option_of_every_command_is_offered(self):
        commands = self.offers("prof ")
        self.assertLessEqual({"record", "top", "report", "diff", "check"}, commands)
        for command in commands:
            text = self.prof(command, "--help").stdout
            listed = re.findall(r"^  (?:-\w,|   ) (--\S+)", text, re.M)
            self.assertEqual(self.offers(f"prof {command} --"), {*listed, "--help"}, command)


class WithBashCompletion(Completion):
    library = f". {LIBRARY}"

    def setUp(self):
        need(LIBRARY.exists(), "needs bash-completion")
        super().setUp()
