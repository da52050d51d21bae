"""Runs the test build of prof that sees another kernel or machine. seam.c lists the words."""

import os

from support.harness import BUILD, Case, Recording, need, need_recording

SEAM_PROF = BUILD / "seam" / "prof"
CPU_FOLDER = "sys/devices/system/cpu"


class SeamCase(Case):
    def fake(self, path, text):
        """Gives the machine this file, in one step."""
        file = self.scratch / "root" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = self.scratch / "partial"
        partial.write_text(f"{text}\n")
        partial.rename(file)

    def set_online(self, cpus):
        self.fake("online", cpus)
        self.fake(f"{CPU_FOLDER}/online", cpus)

    def start_seam(self, seam, *arguments, **options):
        need_recording()
        need(SEAM_PROF.exists(), "needs make unit")
        (self.scratch / "root").mkdir(exist_ok=True)
        env = {**os.environ, "SEAM": seam, "SEAM_ROOT": str(self.scratch / "root")}
        return self.start(SEAM_PROF, *arguments, env=env, **options)

    def launch_on(self, seam, *arguments, **options):
        path = self.scratch / "seam.data"
        path.unlink(missing_ok=True)
        recorder = self.start_seam(seam, "record", "-o", path, *arguments, **options)
        recorder.path = path
        return recorder

    def record_on(self, seam, *arguments, status=0, **options) -> Recording:
        return self.finish_recording(self.launch_on(seam, *arguments, **options), status)

    def usage(self):
        """The last run's peak bytes of rings, and its highest descriptor of an event."""
        return [int(word) for word in (self.scratch / "root" / "usage").read_text().split()]

    def assert_notes(self, recording, about, *parts):
        """Exactly one note holds `about`, and also `parts`; with no parts, none does."""
        notes = [f"{note['cause']} / {note['remedy']}" for note in recording.info["notes"]]
        found = [note for note in notes if about in note]
        self.assertEqual(len(found), 1 if parts else 0, f"notes about {about!r} among {notes}")
        for part in parts:
            self.assertIn(part, found[0])
