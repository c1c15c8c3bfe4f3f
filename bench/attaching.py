"""The benchmarks of the suspend engine and of attaching."""
import json
import math
import pathlib
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator

from harness import HERE, Figure, run

SUSPEND = ["./sonde", "record", "--engine", "suspend", "-o", "sonde.json"]


def median_change(
    rounds: int, rate: int, command: list[str], word: str, change: Callable[[float, float], float]
) -> float:
    """Over pairs of a plain run and a recorded one."""
    return statistics.median(
        change(
            run(*command).number_after(word),
            run(*SUSPEND, "-r", str(rate), *command).number_after(word),
        )
        for _ in range(rounds)
    )


def suspend_pause() -> Iterator[Figure]:
    for rate, limit in (100, 1), (1000, 5):
        added = median_change(11, rate, ["./pause", "1", "60"], "all_gaps_pct", lambda a, b: b - a)
        yield Figure(f"time stopped at {rate} Hz, %", added, limit)


def suspend_throughput() -> Iterator[Figure]:
    run("gcc", "-O2", str(HERE / "throughput.c"), "-o", "throughput")
    for rate in 100, 1000:
        lost = median_change(
            61, rate, ["./throughput", "0.3"], "rounds_per_s", lambda a, b: 100 * (1 - b / a)
        )
        yield Figure(f"throughput lost at {rate} Hz, %", lost, math.inf, "no target")


def attach() -> Iterator[Figure]:
    functions = "".join(f"int f{n}(int x) {{ return x * {n}; }}\n" for n in range(2000))
    pathlib.Path("library.c").write_text(functions)
    run("gcc", "-g", "-fPIC", "-c", "library.c")
    libraries = [f"./lib{n}.so" for n in range(200)]
    for name in libraries:
        run("gcc", "-shared", "library.o", f"-Wl,-soname,{name}", "-o", name)
    source = str(HERE.parent / "tests/programs/split.c")
    run("gcc", "-O2", "-pthread", source, "-Wl,--no-as-needed", *libraries, "-o", "linked")

    def first_sample(engine: str, pid: int) -> float:
        start = 1000 * time.time()
        run("./sonde", "record", "--engine", engine, "-p", str(pid), "-d", "0.5", "-o", "p.json")
        profile = json.loads(pathlib.Path("p.json").read_text())
        samples = profile["threads"][0]["samples"]
        return float(profile["meta"]["startTime"] + samples["timeDeltas"][0] - start)

    with subprocess.Popen(["./linked", "60"]) as target:
        time.sleep(0.5)
        for engine in "perf", "timer":
            delay = statistics.median(first_sample(engine, target.pid) for _ in range(11))
            yield Figure(f"first sample after attaching with {engine}, ms", delay, 200)
        target.kill()


BENCHMARKS = [suspend_pause, suspend_throughput, attach]
