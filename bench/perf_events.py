"""The benchmarks of the perf_event library and of importing other tools' recordings."""
import gzip
import json
import os
import pathlib
import statistics
from collections.abc import Iterator

from harness import BIN, HERE, Figure, Run, run


def medians(pattern: str, repetitions: int, seconds: float) -> dict[str, float]:
    run(
        str(BIN / "bench_perf"),
        f"--benchmark_filter={pattern}",
        f"--benchmark_repetitions={repetitions}",
        f"--benchmark_min_time={seconds}",
        "--benchmark_enable_random_interleaving=true",
        "--benchmark_out=perf.json",
    )
    rows = json.loads(pathlib.Path("perf.json").read_text())["benchmarks"]
    return {row["run_name"]: row["cpu_time"] for row in rows if row["name"].endswith("_median")}


def decode() -> Iterator[Figure]:
    yield Figure("decoding a sample, ns", medians("decode", 9, 0.3)["decode_samples"], 20)


def counter_read() -> Iterator[Figure]:
    times = medians("read_counter", 201, 0.01)
    ours, bare = times["read_counter/sonde"], times["read_counter/bare"]
    yield Figure("reading a counter, ns", ours, 1.05 * bare, f"1.05 x read(2)'s {bare:.4g}")


def record(megabytes: int, stack_bytes: int, *command: str) -> None:
    """perf stops by itself at that size."""
    options = f"--call-graph dwarf,{stack_bytes} -e cpu-clock -F 4000 --max-size {megabytes}M"
    run(
        "sh",
        "-c",
        f'perf record {options} -o perf.data -- "$@" || test -s perf.data',
        "sh",
        *command,
    )
    if os.path.getsize("perf.data") < megabytes * 1e6:
        raise RuntimeError("perf has stopped early")


def perf_import() -> Iterator[Figure]:
    os.environ["HOME"] = os.getcwd()
    sonde = ["./sonde", "import", "perf.data", "-s", "-o", "sonde.json.gz"]
    samply = ["samply", "import", "perf.data", "-s", "-o", "samply.json.gz"]
    # Looking for inlined frames takes perf many times longer still.
    script = ["sh", "-c", "perf script --no-inline -i perf.data >/dev/null"]
    compiler = f"while g++ -O2 -c {HERE.parent}/tests/programs/big.cpp -o /dev/null; do :; done"
    workloads = {"split": ["./split", "100", "20"], "g++": ["sh", "-c", compiler]}
    for name, command in workloads.items():
        record(500, 8192, *command)
        rounds: list[list[Run]] = [[run(*tool) for tool in (sonde, samply)] for _ in range(6)][1:]
        ours, theirs = (statistics.median(r.seconds for r in column) for column in zip(*rounds))
        perf = run(*script).seconds
        what = f"importing 500 MB of {name}, s"
        yield Figure(what, ours, perf / 5, f"perf script's {perf:.4g} / 5")
        yield Figure(what, ours, theirs, f"samply import's {theirs:.4g}")
    peaks = []
    for megabytes, stack_bytes in (125, 8192), (1000, 65528):
        record(megabytes, stack_bytes, "./split", "100", "20")
        peaks.append(min(run(*sonde).peak_mb for _ in range(3)))
    basis = f"1.1 x its {peaks[0]:.4g} for as many samples in 125 MB"
    yield Figure("peak importing 1000 MB, MB", peaks[1], 1.1 * peaks[0], basis)


def etl_import() -> Iterator[Figure]:
    packed = pathlib.Path(os.environ.get("SONDE_TEST_DATA", "")) / "etl/net.4.5.x86.etl.gz"
    if not packed.exists():
        print("skipped etl_import: SONDE_TEST_DATA does not name PerfView's traces")
        return
    log = gzip.decompress(packed.read_bytes())
    # Its buffers again and again, each time with all their events.
    first = int.from_bytes(log[:4], "little")
    times = []
    for copies in 1, 8:
        pathlib.Path("a.etl").write_bytes(log + log[first:] * (copies - 1))
        times.append(
            statistics.median(run("./sonde", "import", "a.etl", "-s").seconds for _ in range(7))
        )
    yield Figure("importing a log of 26 MB, s", times[0], 0.5)
    yield Figure("importing 8 times as much, s", times[1], 9.6 * times[0], f"9.6 x {times[0]:.4g}")


BENCHMARKS = [decode, counter_read, perf_import, etl_import]
