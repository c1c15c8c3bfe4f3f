"""What was live in a part of a recording, and the peaks of several processes."""
import gzip
import json
import re

from conftest import needs_libraries, wait_for
from heaps import MIB, Amounts

pytestmark = needs_libraries
EXACTLY = "--heap", "--heap-interval", "1", "--rate", "0"
# What humps.c holds after each of its steps, in MiB.
STEPS = [1, 9, 1, 5, 3, 1]


def record_humps(box):
    """Returns for each step a time, in ms, at which the heap was as that step had left it."""
    box.cc("humps")
    recorder = box.start("record", *EXACTLY, "./humps")

    def holds(size):
        reader = box.start("report", "profile.json.gz.sonde", "--json")
        out = reader.communicate()[0]
        return reader.returncode == 0 and json.loads(out)["total"] // MIB == size

    for size in STEPS:
        wait_for(lambda: (box / "step").exists() and holds(size))
        box.release("step")
    box.finish(recorder)
    curve = json.loads(gzip.open(box / "profile.json.gz").read())["counters"][0]["samples"]
    times, total = [], 0
    for time, change in zip(curve["time"], curve["count"]):
        total += change
        if len(times) < len(STEPS) and total // MIB == STEPS[len(times)]:
            times.append(time + 0.01)
    return times


def test_a_time_range_shows_what_was_live_then(box):
    times = record_humps(box)

    def held(metric, start, end, option="--time-range", name="profile.json.gz"):
        amounts = Amounts(box, name, metric, option, f"{start:.3f}ms-{end:.3f}ms")
        return {
            name: amounts.at(name) / MIB for name in ("kept", "tall", "low") if amounts.at(name)
        }

    assert [sum(held("live-bytes", time - 0.005, time).values()) for time in times] == STEPS
    assert held("live-bytes", times[3], times[4]) == {"kept": 1, "low": 2}
    assert held("peak-bytes", times[0], times[5]) == {"kept": 1, "tall": 8}
    assert held("peak-bytes", times[2], times[5]) == {"kept": 1, "low": 4}
    assert held("peak-bytes", times[4], times[5]) == {"kept": 1, "low": 2}
    assert held("alloc-bytes", times[2], times[5]) == {"low": 4}
    assert held("live-bytes", 0, times[1], "--allocated-in") == {"kept": 1}
    assert held("live-bytes", times[0], times[5], "--allocated-in") == {}

    err = box.run("report", "profile.json.gz", "--time-range", "-1us").err
    assert "no sampled block is in this part" in err and "allocator" not in err

    older = json.loads(gzip.open(box / "profile.json.gz").read())
    for thread in older["threads"]:
        thread.get("sondeHeap", {}).pop("frees", None)
    (box / "older.json").write_text(json.dumps(older))
    assert held("alloc-bytes", times[2], times[5], name="older.json") == {"low": 4}
    assert "does not say when" in box.run("report", "older.json", "--time-range", "0-").err


def test_the_summary_names_both_peaks_of_processes_that_take_turns(box):
    box.compile(
        "gcc once.c -o once",
        {"once.c": "#include <stdlib.h>\nint main(void) { free(malloc(100 << 20)); }"},
    )
    err = box.record(*EXACTLY, "sh", "-c", "./once; ./once; ./once; true").err
    assert re.search(r"300\.\d MiB summed over each process's peak", err)
    assert re.search(r"processes together held at most 100\.\d MiB at one time", err)
