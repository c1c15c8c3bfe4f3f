"""The benchmarks of libsonde-heap."""
import re
import statistics
from collections.abc import Iterator

from harness import BUILD, HERE, Figure, run

PROGRAMS = HERE.parent / "tests/programs"
JEMALLOC = "libjemalloc.so.2"


def prepare() -> None:
    source = str(PROGRAMS / "hosts/churn.c")
    run("gcc", "-O2", source, "-o", "churn")
    for copy in "first", "second":
        names = [
            f"-D{name}={copy}_{name}" for name in ("main", "churn", "hold_large", "hold_small")
        ]
        run("gcc", "-O2", *names, "-c", source, "-o", f"{copy}.o")
    run("gcc", "-O2", str(HERE / "two_threads.c"), "first.o", "second.o", "-o", "two_churns")
    run("gcc", "-O2", "-shared", "-fPIC", str(HERE / "idle_thread.c"), "-o", "idle.so")


def with_sonde(allocator: str = "") -> list[str]:
    library = f"LD_PRELOAD={BUILD}/lib/libsonde-heap.so {allocator}"
    return ["env", library, "SONDE_OUTPUT=heap-%p.pb.gz", "SONDE_RATE=0"]


def with_jemalloc(options: str = "") -> list[str]:
    return ["env", f"LD_PRELOAD={JEMALLOC}", f"MALLOC_CONF={options}"]


PROFILING_JEMALLOC = with_jemalloc("prof:true,prof_final:true")
HEAPTRACK = ["heaptrack", "-o", "heaptrack-data"]


def pair_time(*command: str) -> float:
    return statistics.mean(map(float, re.findall(r"ns_per_pair (\S+)", run(*command).output)))


def heap_pair() -> Iterator[Figure]:
    prefixes: list[list[str]] = [
        [],
        with_sonde(),
        with_jemalloc(),
        with_sonde(JEMALLOC),
        PROFILING_JEMALLOC,
    ]
    for program, threads in ("./churn", "one thread"), ("./two_churns", "two threads"):
        rows = [[pair_time(*prefix, program, "20") for prefix in prefixes] for _ in range(15)]
        glibc, ours, jemalloc, both, its_own = (min(column) for column in zip(*rows))
        tracked = min(pair_time(*HEAPTRACK, program, "1") for _ in range(3))
        what = f"added to malloc and free on {threads}"
        basis = f"{glibc:.3g} alone; heaptrack adds {tracked - glibc:.3g}"
        yield Figure(f"{what} with glibc, ns", ours - glibc, 2.5, basis)
        basis = f"{jemalloc:.3g} alone; its own prof adds {its_own - jemalloc:.3g}"
        yield Figure(f"{what} with jemalloc, ns", both - jemalloc, 2.5, basis)


REAL = {
    "g++": ["g++", "-S", "-o", "/dev/null", str(PROGRAMS / "big.cpp")],
    "ruby": [
        *["ruby", "-rjson", "-e"],
        "rows = (1..20000).map { |i| {id: i, text: 'word ' * (i % 40), tags: [i] * 9} }; "
        "12.times { JSON.parse(JSON.generate(rows)) }",
    ],
    "python3 without its pools": [
        *["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", "-c"],
        "import ast, inspect; text = inspect.getsource(inspect)\n"
        "for _ in range(12): ast.dump(ast.parse(text))",
    ],
}


def slowdown(rounds: int, plain: list[str], profiled: list[str], command: list[str]) -> float:
    """In percent of the CPU time of all threads, from start to exit."""
    ratios = []
    for turn in range(rounds):
        order = -1 if turn % 2 else 1
        times = [run(*prefix, *command).cpu_seconds for prefix in (plain, profiled)[::order]]
        ratios.append((times[1] / times[0]) ** order)
    return 100 * (statistics.median(ratios) - 1)


def heap_real() -> Iterator[Figure]:
    for name, command in REAL.items():
        ours = slowdown(41, ["env"], with_sonde(), command)
        its_own = slowdown(21, with_jemalloc(), PROFILING_JEMALLOC, command)
        idle = slowdown(21, ["env"], ["env", "LD_PRELOAD=./idle.so"], command)
        basis = f"an idle thread adds {idle:.3g}, jemalloc's prof {its_own:.3g}"
        # It follows neither an exec nor a child.
        if name == "ruby":
            basis += f", heaptrack {slowdown(3, [], HEAPTRACK, command):.3g}"
        yield Figure(f"CPU time added to {name}, %", ours, 2, basis)


def added_memory(interval: int, millions: str) -> float:
    """To the peak, by a profiler that writes only its journal."""
    variables = f"SONDE_HEAP_INTERVAL={interval}", "SONDE_OUTPUT=heap-%p.sonde"
    return run(*with_sonde(), *variables, "./churn", millions).peak_mb - run("./churn", "1").peak_mb


def heap_memory() -> Iterator[Figure]:
    short, long = (added_memory(512 * 1024, millions) for millions in ("200", "2000"))
    yield Figure("own memory after 2,000M pairs, MB", long, 1.1 * short, "1.1 x that after 200M")
    # hold_small has 524,288 blocks of 64 bytes, of which this interval samples an eighth.
    few = (added_memory(479, "0.1") - short) * 1e6 / 65536
    many = (added_memory(1, "0.1") - short) * 1e6 / 524288
    what = "own memory for each of 524,288 live samples, bytes"
    yield Figure(what, many, 2 * few, "since tables double, 2 x that for each of 65,536")


BENCHMARKS = [heap_pair, heap_real, heap_memory]
