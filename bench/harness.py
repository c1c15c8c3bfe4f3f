"""What all benchmarks share. They run in a scratch folder that holds the programs."""
import dataclasses
import os
import pathlib
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
BUILD = pathlib.Path(sys.argv[1]).resolve()
BIN = BUILD / "bin"


@dataclasses.dataclass
class Figure:
    what: str
    value: float
    limit: float
    basis: str = ""


@dataclasses.dataclass
class Run:
    output: str
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def number_after(self, word: str) -> float:
        return float(self.output.split(f"{word} ", 1)[1].split()[0])


def run(*command: str) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = status
        output.seek(0)
        text = output.read(1 << 20)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed:\n{text}")
    return Run(text, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
