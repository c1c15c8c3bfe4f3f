"""The benchmarks of libsonde."""
import os
import statistics
from collections.abc import Callable, Iterator

from harness import BUILD, HERE, Figure, Run, run

LIB = BUILD / "lib"
ENGINES = ["perf", "signal"]


def prepare() -> None:
    run("gcc", "-O2", "-shared", "-fPIC", str(HERE / "empty_handler.c"), "-o", "empty.so")
    flags = [f"-I{HERE.parent}/include", f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lsonde"]
    run("gcc", "-O2", "-pthread", str(HERE / "embedding.c"), *flags, "-o", "embedding")


def preloaded(engine: str, rate: int = 99) -> list[str]:
    return [
        "env",
        f"LD_PRELOAD={LIB}/libsonde-preload.so",
        "SONDE_OUTPUT=preloaded-%p.pb.gz",
        f"SONDE_ENGINE={engine}",
        f"SONDE_RATE={rate}",
    ]


def medians(rounds: int, commands: list[list[str]], measure: Callable[[Run], float]) -> list[float]:
    """Of runs that take turns."""
    rows = [[measure(run(*command)) for command in commands] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*rows)]


def library_pause() -> Iterator[Figure]:
    # Each engine beside signals from its own kind of timer. A CPU timer fires once a tick at most.
    for engine, clock in ("perf", "wall"), ("signal", "cpu"):
        empty = ["env", "LD_PRELOAD=./empty.so", "EMPTY_RATE=5000", f"EMPTY_CLOCK={clock}"]
        commands = [[*prefix, "./pause", "2", "60"] for prefix in (preloaded(engine, 5000), empty)]
        ours, floor = medians(11, commands, lambda r: r.number_after("median_us"))
        basis = f"1.3 x an empty handler's {floor:.4g}"
        yield Figure(f"libsonde's pause with {engine}, us", ours, 1.3 * floor, basis)


def library_cpu() -> Iterator[Figure]:
    seconds = 30
    for engine in ENGINES:
        inside = run(*preloaded(engine), "./embedding", "cost", engine).number_after("extra_pct")
        result = run(*preloaded(engine), "./pause", str(seconds), "60")
        beside = 100 * (result.cpu_seconds - result.number_after("own_cpu_s")) / seconds
        basis = f"{inside:.3f} in the busy thread, {beside:.3f} in the library's"
        what = f"libsonde's cost at 99 Hz with {engine}, % of a CPU"
        yield Figure(what, inside + beside, 0.3, basis)


def library_start() -> Iterator[Figure]:
    engines = ["auto", "signal"]
    commands = [[*prefix, "/bin/true"] for prefix in (["env"], *map(preloaded, engines))]
    alone, *times = medians(201, commands, lambda r: 1000 * r.seconds)
    for engine, time in zip(engines, times):
        what = f"time that libsonde adds to /bin/true with {engine}, ms"
        yield Figure(what, time - alone, 5, f"{alone:.3g} without it")


def library_memory() -> Iterator[Figure]:
    for engine in ENGINES:
        result = run("./embedding", "memory", engine)
        first, last = (result.number_after(f"quarter{n}_mb") for n in (1, 4))
        what = f"peak memory of 100 threads and libsonde with {engine}, MB"
        yield Figure(what, last, min(16, 1.1 * first), f"16, and 1.1 x {first:.4g} after a quarter")


def library_label() -> Iterator[Figure]:
    commands = [["./embedding", "label", engine] for engine in ENGINES]
    for engine, time in zip(ENGINES, medians(5, commands, lambda r: r.number_after("label_ns"))):
        yield Figure(f"setting a label with {engine}, ns", time, 20)


def library_size() -> Iterator[Figure]:
    for name in "libsonde.so", "libsonde-preload.so", "libsonde-heap.so":
        run("strip", str(LIB / name), "-o", "stripped.so")
        yield Figure(f"{name} stripped, MB", os.path.getsize("stripped.so") / 1e6, 1.5)


BENCHMARKS = [
    library_pause,
    library_cpu,
    library_start,
    library_memory,
    library_label,
    library_size,
]
