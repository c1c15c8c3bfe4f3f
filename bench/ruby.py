"""The benchmark of Ruby's stacks."""
import json
import os
import statistics
import sys
from collections.abc import Iterator

from harness import BUILD, HERE, Figure, run

TOOLS = BUILD.parent / "tools"
SECONDS = 2
TARGET = [str(TOOLS / "ruby-3.4/bin/ruby"), "--disable-gems", str(HERE / "deep.rb"), str(SECONDS)]
RBSPY = str(TOOLS / "rbspy-0.45/bin/rbspy")


def samples_in_work() -> int:
    run("./sonde", "report", "ruby.json", "--focus", "Object#work", "-o", "work.json")
    with open("work.json") as file:
        return sum(int(thread["samples"]["length"]) for thread in json.load(file)["threads"])


def ruby_pause() -> Iterator[Figure]:
    if not os.path.exists(RBSPY):
        sys.exit("ruby_pause needs Ruby 3.4 and rbspy, which scripts/bench gets with micromamba")
    for rate, limit in (100, 1), (1000, 5):
        record = ["./sonde", "record", "-r", str(rate), "-o", "ruby.json"]
        # It can fail as its target exits.
        peer = [
            "sh",
            "-c",
            '"$@" || true',
            "sh",
            RBSPY,
            "record",
            "--silent",
            "-r",
            str(rate),
            "-f",
            "peer.svg",
            "--raw-file",
            "raw",
        ]
        prefixes = {
            "suspend": [*record, "--engine", "suspend"],
            "rbspy": [*peer, "--"],
            "auto": record,
        }
        rows: dict[str, list[tuple[float, float]]] = {name: [] for name in prefixes}
        missing = []
        for _ in range(7):
            for name, prefix in prefixes.items():
                plain, result = run(*TARGET), run(*prefix, *TARGET)
                stopped = result.number_after("stopped_pct") - plain.number_after("stopped_pct")
                lost = 100 * (1 - result.number_after("rounds") / plain.number_after("rounds"))
                rows[name].append((stopped, lost))
            missing.append(100 * (1 - samples_in_work() / (rate * SECONDS)))
        medians = {name: [statistics.median(c) for c in zip(*row)] for name, row in rows.items()}
        peer_text = "rbspy {:.3g} and {:.3g}".format(*medians["rbspy"])
        for engine in "auto", "suspend":
            stopped, lost = medians[engine]
            basis = f"throughput falls by {lost:.3g}; {peer_text}"
            yield Figure(f"Ruby is stopped at {rate} Hz with {engine}, %", stopped, limit, basis)
        yield Figure(f"samples that do not arrive at {rate} Hz, %", statistics.median(missing), 5)


BENCHMARKS = [ruby_pause]
