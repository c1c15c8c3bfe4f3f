"""What each way of sampling costs a thread, beside the first release."""
import statistics
import subprocess
from collections.abc import Iterator

from harness import BUILD, HERE, Figure, run

FIRST = str(BUILD.parent / "first-release/build/release/bin/sonde")
NOW = str(BUILD / "bin/sonde")
SECONDS = "1"
NATIVE = ["./pause", SECONDS, "60"]
RUBY = [str(BUILD.parent / "tools/ruby-3.4/bin/ruby"), "--disable-gems", str(HERE / "pause.rb")]
# Whether perf is denied, the options, and the program.
WAYS: dict[str, tuple[bool, list[str], list[str]]] = {
    "a command": (False, [], NATIVE),
    "a command, without perf": (True, [], NATIVE),
    "a command, with --engine signal": (True, ["--engine", "signal"], NATIVE),
    "a static command, without perf": (True, [], ["./pause-static", SECONDS, "60"]),
    "a running process, without perf": (True, ["-p"], NATIVE),
    "Ruby": (False, [], [*RUBY, SECONDS]),
    "Ruby, without perf": (True, [], [*RUBY, SECONDS]),
}


def gaps(record: list[str], program: list[str]) -> float:
    """The percentage of its time that the program loses."""
    if record[-1:] != ["-p"]:
        return run(*record, *program).number_after("all_gaps_pct")
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as target:
        run(*record, str(target.pid))
        return float(target.communicate()[0].split()[1])


def beside_first_release() -> Iterator[Figure]:
    run("gcc", "-O2", "-static", str(HERE / "pause.c"), "-o", "pause-static")
    run("gcc", "-O2", str(HERE.parent / "tests/programs/wrappers/deny_perf.c"), "-o", "deny_perf")
    for name, (is_denied, options, program) in WAYS.items():
        for rate in "100", "1000":
            prefix = ["./deny_perf"] if is_denied else []
            rest = ["record", "-r", rate, "-o", "cost.json", *options]
            rounds = [
                (
                    gaps([], program),
                    gaps([*prefix, FIRST, *rest], program),
                    gaps([*prefix, NOW, *rest], program),
                )
                for _ in range(5)
            ]
            plain, first, now = (statistics.median(column) for column in zip(*rounds))
            what = f"time lost by {name}, at {rate} Hz, %"
            yield Figure(what, now - plain, first - plain, "the first release's")


BENCHMARKS = [beside_first_release]
