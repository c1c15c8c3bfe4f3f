"""The benchmarks of the sonde command."""
import json
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

from harness import BIN, HERE, Figure, Run, run

SONDE = ["./sonde", "record", "-s", "-o", "sonde.json.gz"]
SAMPLY = [str(HERE / "samply"), "record", "-s", "-o", "samply.json.gz", "--unstable-presymbolicate"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def beside_samply(
    what: str,
    factor: float,
    rounds: int,
    arguments: list[str],
    measure: Callable[[Run], float],
    sonde: list[str] = SONDE,
) -> Figure:
    """Medians of runs that take turns, after one each to warm the caches."""
    if not shutil.which("samply"):
        sys.exit("samply is not installed; scripts/bench gets it with micromamba")
    pairs = [
        [measure(run(*tool, *arguments)) for tool in (sonde, SAMPLY)] for _ in range(rounds + 1)
    ]
    ours, theirs = (statistics.median(column) for column in zip(*pairs[1:]))
    return Figure(what, ours, factor * theirs, f"{factor} x samply's {theirs:.4g}")


def unwind() -> Iterator[Figure]:
    options = ["--benchmark_repetitions=9", "--benchmark_enable_random_interleaving=true"]
    run(str(BIN / "bench_unwind"), *options, "--benchmark_out=unwind.json")
    rows = json.loads(pathlib.Path("unwind.json").read_text())["benchmarks"]
    ours, theirs = (
        next(
            row["cpu_time"] / row["frames"] for row in rows if row["name"] == f"bench/{name}_median"
        )
        for name in ("sonde", "libunwind")
    )
    yield Figure("unwinding, ns per frame", ours, 0.6 * theirs, f"0.6 x libunwind's {theirs:.4g}")


def pause() -> Iterator[Figure]:
    arguments = ["-r", "5000", "./pause", "1", "60"]
    as_user = [*NOBODY, *SONDE[:-1], "user.json.gz"]
    for user, sonde in {"root": SONDE, "an ordinary user": as_user}.items():
        what = f"pause per sample as {user}, us"
        yield beside_samply(what, 1, 11, arguments, lambda r: r.number_after("median_us"), sonde)


def recorder_cpu() -> Iterator[Figure]:
    def own_cpu(result: Run) -> float:
        workload = sum(result.number_after(name) for name in ("heavy", "medium", "light"))
        return 1000 * (result.cpu_seconds - workload)

    yield beside_samply("recorder's CPU time over 10 s, ms", 0.25, 3, ["./split", "10"], own_cpu)


def short_program() -> Iterator[Figure]:
    yield beside_samply(
        "recording a 10 ms program, ms", 0.5, 21, ["./split", "0.01"], lambda r: 1000 * r.seconds
    )


def high_rate() -> Iterator[Figure]:
    users: dict[str, list[str]] = {"root": [], "an ordinary user": NOBODY}
    for user, prefix in users.items():
        output = run(
            *prefix,
            "./sonde",
            "record",
            "-r",
            "10000",
            "-o",
            f"{len(prefix)}.json",
            "./split",
            "10",
        ).output
        lost = sum(int(n.replace(",", "")) for n in re.findall(r"lost: ([\d,]+)", output))
        kept = re.findall(r"([\d,]+) samples cover", output)[0]
        skipped = "".join(re.findall(r"skipped: ([\d,]+)", output)) or 0
        basis = f"{kept} recorded, {skipped} skipped by the kernel's timer"
        yield Figure(f"samples lost at 10,000 Hz as {user}", lost, 0, basis)


def recorder_memory() -> Iterator[Figure]:
    """A compiler's stacks hardly repeat, so the recorder's tables fill again and again."""
    source = HERE.parent / "tests/programs/big.cpp"
    loop = f"while :; do g++ -O2 -c {source}; done"
    process = subprocess.Popen(
        [*SONDE, "-r", "10000", "-d", "62", "sh", "-c", loop], stderr=subprocess.DEVNULL
    )
    peaks = []
    for _ in range(3):
        time.sleep(20)
        status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
        peaks.append(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
    process.wait()
    yield Figure(
        "recorder's peak memory after 60 s, MB",
        peaks[2],
        1.05 * peaks[0],
        f"1.05 x {peaks[0]:.4g} after 20 s",
    )


def report() -> Iterator[Figure]:
    for name, samples in ("small", 10**6), ("large", 10**7):
        with open(f"{name}.sonde", "wb") as journal:
            subprocess.run([BIN / "make_journal", str(samples)], stdout=journal, check=True)
        run("./sonde", "report", f"{name}.sonde", "-o", f"{name}.json.gz")
    for ending in "json.gz", "sonde":
        formats = ["top", "tree", "callers", "lines", "collapsed"]
        peak = max(run("./sonde", "report", f"small.{ending}", "-f", f).peak_mb for f in formats)
        yield Figure(
            f"reporting 1M samples from .{ending}, MB", peak, 200, "the largest of five reports"
        )
        small, large = (
            statistics.median(
                run("./sonde", "report", f"{name}.{ending}").seconds for _ in range(5)
            )
            for name in ("small", "large")
        )
        yield Figure(
            f"reporting 10M samples from .{ending}, s",
            large,
            12 * small,
            f"12 x {small:.4g} for 1M",
        )


BENCHMARKS = [unwind, pause, recorder_cpu, short_program, high_rate, recorder_memory, report]
