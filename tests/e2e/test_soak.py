"""What a long recording meets, in seconds."""

import re

from soak import soak
from support.harness import Case, build, need_recording


class Short(soak.Storm):
    def test_samples_and_losses_in_all_files_add_up_to_the_kernels_count(self):
        """Five seconds of `make soak` are too few to judge memory by."""
        self.weather(5)


class Summary(Case):
    def test_the_hottest_function_keeps_its_share_when_cold_ones_are_forgotten(self):
        need_recording()
        cold = [f"cold{number}" for number in range(2500)]
        source = self.scratch / "many.c"
        source.write_text(
            "#include <sys/prctl.h>\n#include <unistd.h>\n"
            "char pages[5000][4096], (*next)[4096] = pages;\n"
            "void hot(void) { for (int i = 0; i < 1000; i++) **next++ = 1; }\n"
            + "".join(f"void {name}(void) {{ **next++ = 1; }}\n" for name in cold)
            + "int main(void) { prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);\n"
            + f"cold0(); hot(); {'(); '.join(cold)}(); sleep(1); hot(); }}\n"
        )
        options = ["-e", "page-faults:u", "-c", 1, "--stacks", "none", "-m", "1M"]
        said = self.prof("--rotate", "100ms", *options, "--", build(source, "-O0")).stderr
        report = self.prof("report", *sorted(self.scratch.glob("prof.data.*"))).stdout
        summed, true = (float(re.search(r"([\d.]+)%.* hot ", text)[1]) for text in (said, report))
        self.assertAlmostEqual(summed, true, delta=0.11)
