"""The benchmarks of the bpf engine."""
import pathlib
import statistics
from collections.abc import Iterator

from harness import HERE, Figure, run

RATE = "2000"


def stacks_in(path: str) -> dict[str, int]:
    lines = (line.rsplit(" ", 1) for line in pathlib.Path(path).read_text().splitlines())
    return {stack: int(count) for stack, count in lines}


def bpf_pause() -> Iterator[Figure]:
    sonde = ["./sonde", "record", "--engine", "bpf", "-s", "-r", RATE, "-o", "pause.folded"]
    perf = ["perf", "record", "-q", "-e", "cpu-clock", "-F", RATE, "-o", "pause.data"]
    for depth, factor in (60, 1.08), (1000, 1.6):
        pairs, cut, total = [], 0, 0
        for _ in range(11):
            runs = [run(*tool, "./pause", "0.5", str(depth)) for tool in (sonde, perf)]
            pairs.append([one.number_after("median_us") for one in runs])
            stacks = stacks_in("pause.folded")
            cut += sum(n for stack, n in stacks.items() if stack.startswith("[cut:"))
            total += sum(stacks.values())
        ours, theirs = (statistics.median(column) for column in zip(*pairs))
        basis = f"{factor} x perf record's {theirs:.4g}"
        yield Figure(f"pause per sample at {depth} frames, us", ours, factor * theirs, basis)
        yield Figure(f"cut or unsampled at {depth} frames, %", 100 * cut / total, 0.1)


def bpf_short_tasks() -> Iterator[Figure]:
    run("gcc", "-O2", "-pthread", "-Wl,-z,now", str(HERE / "short_tasks.c"), "-o", "short_tasks")
    for kind, count, microseconds in ("threads", "5000", "200"), ("processes", "2000", "300"):
        sonde = "./sonde", "record", "--engine", "bpf", "-s", "-o", "tasks.folded"
        clocks = run(*sonde, "./short_tasks", kind, count, microseconds)
        stacks = stacks_in("tasks.folded")
        for function in "task_work", "main_work":
            true = 1000 * clocks.number_after(f"{function}_seconds")
            found = sum(n for stack, n in stacks.items() if function in stack.split(";"))
            what = f"error of {function} among {count} {kind} of {microseconds} us, %"
            yield Figure(what, 100 * abs(found / true - 1), 10, f"{found} ms for {true:.0f}")


BENCHMARKS = [bpf_pause, bpf_short_tasks]
