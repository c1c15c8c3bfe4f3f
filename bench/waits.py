"""What --off-cpu costs threads that switch all the time."""
import json
import statistics
from collections.abc import Iterator

from harness import HERE, Figure, run

WANTED_RATE = 100_000


def off_cpu_loss() -> Iterator[Figure]:
    run("gcc", "-O2", "-pthread", str(HERE / "switches.c"), "-o", "switches")

    def rate(work: int, *recorder: str) -> float:
        command = "taskset", "-c", "0", "./switches", "1", str(work)
        return run(*recorder, *command).number_after("turns_per_s")

    # A turn takes a fixed time, and some more for each round of work.
    fixed, long = 1 / rate(0), 1 / rate(20_000)
    work = max(round(20_000 * (1 / WANTED_RATE - fixed) / (long - fixed)), 0)
    sonde = "./sonde", "record", "--off-cpu", "-s", "-o", "switches.json.gz"
    perf = "perf", "record", "-q", "-e", "sched:sched_switch", "-g", "-o", "switches.data"
    runs = [[rate(work, *recorder) for recorder in ((), sonde, perf)] for _ in range(11)]
    plain = statistics.median(row[0] for row in runs)
    ours, theirs = (statistics.median(100 * (1 - row[i] / row[0]) for row in runs) for i in (1, 2))
    what = f"throughput lost at {plain:,.0f} switches a second, %"
    yield Figure(what, ours, 10)
    yield Figure(what, ours, theirs / 2, f"half of perf record's {theirs:.3g}")

    run("./sonde", "report", "switches.json.gz", "--json", "-o", "totals.json")
    with open("totals.json") as file:
        seconds = sum(thread["total"] for thread in json.load(file)["threads"]) / 1e9
    yield Figure("error of the two threads' wall time, %", 100 * abs(seconds / 2 - 1), 2)


BENCHMARKS = [off_cpu_loss]
