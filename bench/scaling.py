"""The benchmarks of how the time for a report grows with its input."""
import json
import os
import pathlib
from collections.abc import Callable, Iterator

from harness import Figure, run

# Sorting, and the CPU's caches, add a little to the factor of ten.
LIMIT = 20


def write_profile(name: str, parents: list[int | None], calls: list[int], threads: int) -> str:
    """Writes a profile with one sample for each stack, which are dealt out to the threads."""
    count = max(calls) + 1
    shared = {
        "stringArray": [f"function_{number}" for number in range(count)],
        "funcTable": {"length": count, "name": list(range(count))},
        "frameTable": {"length": count, "func": list(range(count))},
        "stackTable": {"length": len(calls), "frame": calls, "prefix": parents},
    }
    rows = []
    for thread in range(threads):
        stacks = list(range(thread, len(calls), threads))
        samples = {"length": len(stacks), "stack": stacks, "time": stacks}
        rows.append({"pid": str(thread + 1), "tid": thread + 1, "samples": samples})
    meta = {"preprocessedProfileVersion": 60, "interval": 1}
    pathlib.Path(name).write_text(json.dumps({"meta": meta, "shared": shared, "threads": rows}))
    return name


def recursion(scale: int) -> list[str]:
    """Three functions that call each other, with a sample at each depth."""
    depth = 20_000 * scale
    calls = [level % 3 for level in range(depth)]
    return [write_profile("deep.json", [None, *range(depth - 1)], calls, 1)]


def processes(scale: int) -> list[str]:
    """Processes with five samples each, in functions of their own below one root."""
    count = 20_000 * scale
    return [write_profile("wide.json", [None, *[0] * (count - 1)], list(range(count)), count // 5)]


def files(scale: int) -> list[str]:
    name = write_profile("part.json", [None, *[0] * 499], list(range(500)), 5)
    return [name] * 100 * scale


def growth(what: str, inputs: Callable[[int], list[str]], *words: str) -> Figure:
    seconds = []
    for scale in 1, 10:
        paths = inputs(scale) * (2 if words[0] == "diff" else 1)
        command = "sh", "-c", f'exec "$@" >{os.devnull}', "sh", "./sonde", *words, *paths
        seconds.append(min(run(*command).cpu_seconds for _ in range(3)))
    basis = f"from {1000 * seconds[0]:.0f} ms"
    return Figure(f"{what}: time for ten times the input", seconds[1] / seconds[0], LIMIT, basis)


def scaling() -> Iterator[Figure]:
    for name in "top", "tree", "callers", "lines", "json", "svg", "html", "callgrind", "firefox":
        yield growth(f"{name} of a recursion", recursion, "report", "-f", name)
    for name in "top", "tree", "callers", "lines", "labels", "collapsed", "pprof", "speedscope":
        options = "--group-by", "process", "--limit", "0"
        yield growth(f"{name} by process", processes, "report", "-f", name, *options)
    yield growth("merging files", files, "report")
    for inputs in recursion, processes:
        yield growth(f"diff of {inputs.__name__}", inputs, "diff", "--inclusive")


BENCHMARKS = [scaling]
