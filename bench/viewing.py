"""The benchmarks of the viewer and of symbols."""
import json
import os
import pathlib
import random
import shutil
import statistics
import subprocess
from collections.abc import Iterator

from harness import BIN, BUILD, HERE, Figure, run


def viewer() -> Iterator[Figure]:
    for millions, loads, target in (1, 5, 1000), (10, 3, 5000):
        with open("many.sonde", "wb") as journal:
            subprocess.run([BIN / "make_journal", f"{millions}000000"], stdout=journal, check=True)
        run("./sonde", "report", "many.sonde", "-o", "many.html")
        result = run("node", str(HERE / "viewer.js"), os.path.abspath("many.html"), str(loads))
        paint = result.number_after("paint_ms")
        yield Figure(f"first paint of {millions}M samples, ms", paint, target)
    for kind in "search", "zoom", "transform", "range":
        yield Figure(
            f"the slowest {kind} in 10M samples, ms", result.number_after(f"{kind}_ms"), 200
        )


def build_large_binary() -> pathlib.Path:
    """Sonde itself, optimized and with debug info for all its code."""
    folder = BUILD.parent / "large"
    flags = ["-DSONDE_WITH_LLVM=OFF", "-DCMAKE_CXX_FLAGS=-g"]
    run("cmake", "-S", str(HERE.parent), "--preset", "release", "-B", str(folder), *flags)
    run("ninja", "-C", str(folder), "-j", str(os.cpu_count()), "sonde")
    return folder / "bin/sonde"


def write_addresses(binary: pathlib.Path, count: int, name: str) -> list[int]:
    """Writes a profile without symbols, with samples at random addresses of the binary's code."""
    sections = run("llvm-readelf-19", "-SWn", str(binary)).output
    start, _, size = (int(word, 16) for word in sections.split(" .text ")[1].split()[1:4])
    addresses = random.Random(1).sample(range(start, start + size), count)
    rows = list(range(len(addresses)))
    thread = {
        "stringArray": [hex(address) for address in addresses],
        "resourceTable": {"lib": [0]},
        "funcTable": {"length": len(rows), "name": rows, "resource": [0] * len(rows)},
        "frameTable": {"length": len(rows), "func": rows, "address": addresses},
        "stackTable": {"length": len(rows), "frame": rows, "prefix": [None] * len(rows)},
        "samples": {"length": len(rows), "stack": rows, "time": rows},
    }
    profile = {
        "meta": {"preprocessedProfileVersion": 49, "interval": 1, "symbolicated": False},
        "libs": [{"path": str(binary), "codeId": sections.split("Build ID: ")[1].split()[0]}],
        "threads": [thread],
    }
    pathlib.Path(name).write_text(json.dumps(profile))
    return addresses


def symbolicate() -> Iterator[Figure]:
    binary = build_large_binary()
    addresses = write_addresses(binary, 10_000, "addresses.json")
    ours = ["./sonde", "report", "addresses.json", "-f", "lines", "--limit", "0"]
    theirs = ["llvm-symbolizer-19", f"--obj={binary}", *map(hex, addresses)]

    rounds = []
    for _ in range(7):
        shutil.rmtree(os.environ["SONDE_CACHE_DIR"], ignore_errors=True)
        rounds.append([1000 * run(*command).seconds for command in (ours, ours, theirs)])
    cold, warm, peer = (statistics.median(column) for column in zip(*rounds))
    basis = f"llvm-symbolizer's {peer:.4g}, in {binary.stat().st_size / 1e6:.0f} MB"
    yield Figure("symbols for 10,000 addresses, cold, ms", cold, peer, basis)
    yield Figure("symbols for 10,000 addresses, warm, ms", warm, peer / 5, f"0.2 x {basis}")


def build_one_unit(functions: int) -> pathlib.Path:
    """Each function has a type of its own and an inlined lambda, and all are in one file."""
    binary = pathlib.Path(f"unit{functions}").resolve()
    body = (
        "{ struct S { int a, b; } s{v, v}; [&]() __attribute__((always_inline)) { v = s.b; }(); }"
    )
    lines = ["volatile int v;", *(f"void f{i}() {body}" for i in range(functions)), "int main() {}"]
    binary.with_suffix(".cpp").write_text("\n".join(lines))
    run("g++", "-g", f"{binary}.cpp", "-o", str(binary))
    return binary


def report_time(name: str, *variables: str) -> float:
    command = "env", *variables, "./sonde", "report", name
    return statistics.median(1000 * run(*command).seconds for _ in range(9))


def large_unit() -> Iterator[Figure]:
    for functions in 3_000, 30_000:
        binary = build_one_unit(functions)
        write_addresses(binary, 2 * functions, f"{functions}.json")
    small, large = (report_time(f"{n}.json", "SONDE_CACHE_DIR=") for n in (3_000, 30_000))
    yield Figure("a unit of 30,000 functions, ms", large, 15 * small, f"15 x {small:.4g} for 3,000")

    run("./sonde", "report", "30000.json")
    write_addresses(binary, 100, "few.json")
    cached, uncached = report_time("few.json"), report_time("few.json", "SONDE_CACHE_DIR=")
    yield Figure("100 addresses after 60,000 were cached, ms", cached, uncached, "without a cache")


BENCHMARKS = [viewer, symbolicate, large_unit]
