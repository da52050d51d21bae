"""A few seconds of `make soak`, which are too few to judge memory by."""

from soak import soak


class Short(soak.Storm):
    def test_samples_and_losses_in_all_files_add_up_to_the_kernels_count(self):
        self.weather(5)
