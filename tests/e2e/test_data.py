"""--addr: what lies at a sample's data address."""

import collections

from support.harness import Case, build, hits, need_tool

FAULTS = ("-e", "page-faults", "-c", 1, "--addr", "-m", "8M", "--stack-size", 512)


class DataAddresses(Case):
    def check(self, recording, program):
        variables = {
            "touch_bss": "zeroed_table",
            "touch_data": "filled_table",
            "touch_in_old_thread": "old_thread_table",
            "touch_in_new_thread": "new_thread_table",
            "touch_in_child": "zeroed_table",
        }
        regions = {
            "touch_heap": "[heap]",
            "touch_grown_heap": "[heap]",
            "touch_anon": "[anon]",
            "touch_former_file": "[anon]",
            "touch_main_stack": "[stack]",
            "touch_thread_stack": "[stack]",
        }
        expected = {function: (name, str(program)) for function, name in variables.items()}
        expected |= {function: (name, name) for function, name in regions.items()}
        expected["touch_file"] = ("mapped", str(self.scratch / "mapped"))
        for function, place in expected.items():
            with self.subTest(function):
                data = [sample["data"] for sample in hits(recording.contents.samples, function)]
                seen = collections.Counter((each["name"], each["dso"]) for each in data)
                # Others are faults on the function's own stack frame; large pages spare some.
                self.assertGreater(seen[place], 0, f"expected {place}, saw {seen}")
                self.assertLessEqual(len(data) - seen[place], 1, f"expected {place}, saw {seen}")
        ours, theirs = recording.samples, recording.contents.samples
        self.assertEqual([s.get("data") for s in ours], [s.get("data") for s in theirs])

    def launch(self, *flags):
        program = build("data.c", *flags)
        recording = self.record(*FAULTS, "--", program, "mapped")
        self.check(recording, program)
        return recording

    def test_each_kind_of_memory_is_told_in_a_command(self):
        report = self.launch().read("report", "--sort", "data")
        self.assertIn("zeroed_table", report)

    def test_each_kind_of_memory_is_told_in_a_program_linked_by_lld(self):
        need_tool("ld.lld")
        self.launch("-fuse-ld=lld")

    def test_each_kind_of_memory_is_told_in_a_process_that_already_runs(self):
        program = build("data.c")
        workload = self.start_workload(program, "mapped", "wait")
        self.check(self.record_attached(workload, *FAULTS), program)

    def test_the_addresses_in_a_static_program_are_those_of_its_symbols(self):
        need_tool("nm")
        flags = ("-static", "-no-pie")
        lines = self.execute("nm", build("data.c", *flags)).stdout.splitlines()
        [start] = [int(line.split()[0], 16) for line in lines if line.endswith(" filled_table")]
        touched = hits(self.launch(*flags).contents.samples, "touch_data")
        offsets = {int(sample["data"]["addr"], 16) - start for sample in touched}
        self.assertLessEqual(offsets, set(range(0, 64 * 4096, 4096)))

    def test_moved_memory_is_found_and_unmapped_memory_is_unknown(self):
        samples = self.record(*FAULTS, "--", build("data_moved.c")).samples
        for function, region in [("touch_moved", "[anon]"), ("touch_nothing", "[unknown]")]:
            self.assertEqual({s["data"]["name"] for s in hits(samples, function)}, {region})

    def test_an_event_without_addresses_gets_a_note(self):
        recording = self.record("--addr", "--", build("split.c"), 50)
        self.assertIn("no sample had a data address", recording.stderr)
        self.assertEqual([s for s in recording.contents.samples if "data" in s], [])

    def test_no_address_is_stored_unless_asked_for(self):
        recording = self.record("-e", "page-faults", "-c", 1, "--", build("data.c"), "mapped")
        self.assertGreater(len(recording.contents.samples), 50)
        self.assertEqual([s for s in recording.contents.samples if "data" in s], [])
