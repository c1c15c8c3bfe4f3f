"""The benchmarks of what reading an interpreter's frames costs it."""
import shutil
import statistics
from collections.abc import Iterator

from harness import BUILD, HERE, Figure, run

TOOLS = BUILD.parent / "tools"
USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# The peers can fail as their target exits.
FORGIVING = ["sh", "-c", '"$@" || true', "sh"]


def compare(language: str, target: list[str], peer: list[str]) -> Iterator[Figure]:
    record = ["./sonde", "record", "-s", "-r", "1000", "-o"]
    prefixes: dict[str, list[str]] = {
        "plain": [],
        "perf": ["perf", "record", "-q", "-e", "cpu-clock", "-F", "1000", "-o", "rounds.data"],
        "root": [*record, "root.folded"],
        "user": [*USER, *record, "user.folded"],
        "peer": [*FORGIVING, *peer],
    }
    for threads in 1, 150:
        losses: dict[str, list[float]] = {name: [] for name in prefixes}
        for _ in range(7):
            for name, prefix in prefixes.items():
                result = run(*prefix, *target, "0.7", str(threads))
                # A peer that fails can end its target too.
                if name != "peer" or "lost_pct" in result.output:
                    losses[name].append(result.number_after("lost_pct"))
        plain = statistics.median(losses["plain"])
        loss = {name: statistics.median(values) - plain for name, values in losses.items()}
        what = f"{language}'s loss of throughput with {threads} threads"
        basis = f"2 points above perf record's {loss['perf']:.3g}"
        yield Figure(f"{what}, as root, %", loss["root"], loss["perf"] + 2, basis)
        basis = f"a fifth of the peer's {loss['peer']:.3g}"
        yield Figure(f"{what}, as an ordinary user, %", loss["user"], loss["peer"] / 5, basis)


def python_loss() -> Iterator[Figure]:
    peer = [str(TOOLS / "py-spy-0.4/bin/py-spy"), "record", "--native", "-r", "1000"]
    target = ["/usr/bin/python3", shutil.copy(HERE / "rounds.py", ".")]
    yield from compare("Python", target, [*peer, "-o", "peer.svg", "--"])


def ruby_loss() -> Iterator[Figure]:
    peer = [str(TOOLS / "rbspy-0.45/bin/rbspy"), "record", "--silent", "-r", "1000"]
    ruby = str(TOOLS / "ruby-3.4/bin/ruby")
    target = [ruby, "--disable-gems", shutil.copy(HERE / "rounds.rb", ".")]
    yield from compare("Ruby", target, [*peer, "-f", "peer.svg", "--raw-file", "raw", "--"])


BENCHMARKS = [python_loss, ruby_loss]
