"""The main jobs, on whatever system this is."""
import math
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import unittest

PROGRAMS = pathlib.Path(os.environ["SONDE_PROGRAMS"])
WORKLOAD = PROGRAMS / "native_workload"
# Windows would ask to elevate for etw.
RECORD = ["record", "--save-only", *(["--engine", "suspend"] if os.name == "nt" else [])]


class Native(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def run_program(self, name, *arguments):
        process = subprocess.run(
            [PROGRAMS / name, *arguments],
            cwd=self.folder,
            env={**os.environ, "SONDE_CACHE_DIR": ""},
            capture_output=True,
            encoding="utf-8",
            timeout=60,
        )
        self.assertEqual(process.returncode, 0, process.stderr)
        return process

    def weights(self, *runs):
        """Of all stacks, and of those that have each run of functions."""
        report = self.run_program("sonde", "report", "profile.json.gz", "--format", "collapsed")
        rows = [line.rsplit(" ", 1) for line in report.stdout.splitlines()]
        return [
            sum(int(count) for stack, count in rows if run in f"{stack};") for run in ("", *runs)
        ]

    def assert_true_split(self):
        summary = self.run_program("sonde", "report", "profile.json.gz").stderr
        samples = int(re.search(r"([\d,]+) samples", summary)[1].replace(",", ""))
        total, heavy, light = self.weights(";main;heavy;", ";main;light;")
        self.assertGreater(samples, 100)
        self.assertGreater(heavy + light, 0.9 * total)
        # Five standard deviations, with weights that vary.
        self.assertAlmostEqual(heavy / (heavy + light), 0.75, delta=5 * math.sqrt(0.25 / samples))

    def test_a_command(self):
        self.run_program("sonde", *RECORD, WORKLOAD, "2")
        self.assert_true_split()

    def test_the_library(self):
        self.run_program("native_embedded", "2")
        self.assert_true_split()

    @unittest.skipIf(os.name == "posix" and os.geteuid() != 0, "attaching may need root")
    def test_attaching(self):
        with subprocess.Popen([WORKLOAD, "60"], stdout=subprocess.PIPE) as target:
            try:
                target.stdout.readline()
                self.run_program("sonde", *RECORD, "-d", "2", "-p", str(target.pid))
                snapshot = self.run_program("sonde", "snapshot", "-p", str(target.pid)).stdout
            finally:
                target.kill()
        self.assert_true_split()
        self.assertRegex(snapshot, r"\bmain\b")

    def test_the_heap(self):
        self.run_program("sonde", *RECORD, "--heap", "--heap-interval", "1", WORKLOAD, "0.1")
        self.assertEqual(self.weights(";main;leak;")[1], 64 << 20)

    @unittest.skipUnless(sys.platform == "darwin", "only macOS has System Integrity Protection")
    def test_a_program_of_the_system_is_refused(self):
        refusal = subprocess.run(
            [PROGRAMS / "sonde", "record", "/bin/ls"], cwd=self.folder, capture_output=True
        )
        self.assertIn(b"System Integrity Protection", refusal.stderr)


if __name__ == "__main__":
    unittest.main(verbosity=2)
