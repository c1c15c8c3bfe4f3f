"""The main jobs, on whatever system this is. The argument is Native, or Shares for statistics."""
import math
import os
import pathlib
import subprocess
import sys
import tempfile
import time
import unittest

PROGRAMS = pathlib.Path(os.environ["SONDE_PROGRAMS"])
WORKLOAD = PROGRAMS / "native_workload"
# Windows would ask to elevate for etw.
RECORD = ["record", "--save-only", *(["--engine", "suspend"] if os.name == "nt" else [])]
CALLS = ";main;heavy;count_up;", ";main;light;count_up;"
# Seconds after which something is taken to hang.
WATCHDOG = 120


class Native(unittest.TestCase):
    seconds = 1

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        variables = {**os.environ, "SONDE_CACHE_DIR": ""}
        self.options = {"cwd": folder.name, "env": variables, "encoding": "utf-8"}

    def run_program(self, name, *arguments, check=True):
        command = [PROGRAMS / name, *arguments]
        process = subprocess.run(command, capture_output=True, timeout=WATCHDOG, **self.options)
        if check:
            self.assertEqual(process.returncode, 0, process.stderr)
        return process

    def weights(self, *runs, file="profile.json.gz", check=True):
        """Of all stacks, and of those that have each run of functions."""
        report = self.run_program("sonde", "report", file, "--format", "collapsed", check=check)
        rows = [line.rsplit(" ", 1) for line in report.stdout.splitlines()]
        return [
            sum(int(count) for stack, count in rows if run in f"{stack};") for run in ("", *runs)
        ]

    def check_split(self):
        all_calls, heavy, light = self.weights(";count_up;", *CALLS)[1:]
        self.assertGreater(heavy, 0)
        self.assertGreater(light, 0)
        self.assertEqual(heavy + light, all_calls)

    def test_a_command(self):
        self.run_program("sonde", *RECORD, WORKLOAD, str(self.seconds))
        self.check_split()

    def test_the_library(self):
        self.run_program("native_embedded", str(self.seconds))
        self.check_split()

    def attach(self, target):
        """Records until the journal has both calls, and then ends the target."""
        command = [PROGRAMS / "sonde", *RECORD, "-p", str(target.pid)]
        with subprocess.Popen(command, **self.options) as recorder:
            try:
                deadline = time.monotonic() + WATCHDOG
                while not all(self.weights(*CALLS, file="profile.json.gz.sonde", check=False)):
                    self.assertIsNone(recorder.poll())
                    self.assertLess(time.monotonic(), deadline)
                    time.sleep(0.1)
            finally:
                target.kill()
                target.wait()
        self.assertEqual(recorder.returncode, 0)

    @unittest.skipIf(os.name == "posix" and os.geteuid() != 0, "attaching may need root")
    def test_attaching(self):
        with subprocess.Popen([WORKLOAD, "600"], stdout=subprocess.PIPE) as target:
            try:
                target.stdout.readline()
                snapshot = self.run_program("sonde", "snapshot", "-p", str(target.pid)).stdout
                self.attach(target)
            finally:
                target.kill()
        self.check_split()
        self.assertRegex(snapshot, r"\bmain\b")

    def test_the_heap(self):
        self.run_program("sonde", *RECORD, "--heap", "--heap-interval", "1", WORKLOAD, "0.1")
        self.assertEqual(self.weights(";main;leak;")[1], 64 << 20)

    @unittest.skipUnless(sys.platform == "darwin", "only macOS has System Integrity Protection")
    def test_a_program_of_the_system_is_refused(self):
        refusal = subprocess.run(
            [PROGRAMS / "sonde", "record", "/bin/ls"], capture_output=True, **self.options
        )
        self.assertIn("System Integrity Protection", refusal.stderr)


class Shares(Native):
    seconds = 3

    def attach(self, target):
        self.run_program("sonde", *RECORD, "-d", str(self.seconds), "-p", str(target.pid))

    def check_split(self):
        total, heavy, light = self.weights(*CALLS)
        self.assertGreater(heavy + light, 0.9 * total)
        # Five standard deviations of two seconds at 100 Hz, which every engine reaches.
        self.assertAlmostEqual(heavy / (heavy + light), 0.75, delta=5 * math.sqrt(0.1875 / 200))


if __name__ == "__main__":
    unittest.main(verbosity=2)
