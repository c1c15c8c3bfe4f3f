"""Heap profiles in other tools, and other tools' profiles in Sonde."""
import json
import re
import shutil

import pytest

from conftest import TESTS, needs_libraries, needs_profiler_cli
from heaps import ALLOCATORS, MIB, Amounts

needs_jeprof = pytest.mark.skipif(not shutil.which("jeprof"), reason="jeprof is not installed")
METRICS = ["live-bytes", "live-objects", "peak-bytes", "alloc-bytes", "alloc-objects"]
FUNCTIONS = "hold_large", "hold_small", "churn"


def jeprof(box, *arguments):
    """The amount in each function and below it."""
    out = box.sh(f"jeprof --text --show_bytes {' '.join(arguments)}")
    return {row[5]: int(row[3]) for row in map(str.split, out.splitlines()[1:])}


@needs_libraries
@needs_jeprof
def test_jeprof_agrees(heap):
    heap.preload("./churn", 2, output="out.heap")
    for flag, metric in [
        ("--inuse_space", "live-bytes"),
        ("--inuse_objects", "live-objects"),
        ("--alloc_space", "alloc-bytes"),
        ("--alloc_objects", "alloc-objects"),
    ]:
        theirs, ours = jeprof(heap, flag, "churn out.heap"), Amounts(heap, "out.heap", metric)
        for name in FUNCTIONS:
            assert theirs.get(name, 0) == pytest.approx(ours.under(name), abs=2)
        assert theirs["hold_large"] > 0


@needs_libraries
@needs_jeprof
def test_jeprof_names_unloaded_plugins(heap):
    heap.preload("./allocations", "unloads", output="out.heap", heap_interval=1)
    theirs = jeprof(heap, "allocations out.heap")
    assert theirs["alpha"] == theirs["omega"] == 3333


@needs_libraries
def test_go_tool_pprof_agrees(heap):
    heap.preload("./churn", 2, output="out.pb.gz", rate=0)
    heap.env["HOME"] = str(heap.path)
    raw = heap.sh("go tool pprof -raw out.pb.gz")
    assert "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes" in raw
    assert "PeriodType: space bytes\nPeriod: 524288" in raw
    for flags, metric in [
        ("-unit B", "live-bytes"),
        ("-inuse_objects", "live-objects"),
        ("-alloc_space -unit B", "alloc-bytes"),
        ("-alloc_objects", "alloc-objects"),
    ]:
        top = heap.sh(f"go tool pprof -top -nodefraction 0 {flags} out.pb.gz")
        theirs = {name: int(n) for n, name in re.findall(r"(?m)^ *(\d+)B? .*% +(\w+)$", top)}
        ours = Amounts(heap, "out.pb.gz", metric)
        assert [theirs.get(name, 0) for name in FUNCTIONS] == [ours.at(f) for f in FUNCTIONS]


@needs_profiler_cli
def test_the_firefox_profiler_shows_memory_and_allocations(box):
    # A stored run, since the graph's points depend on how long each phase took.
    box.run("report", TESTS / "samples/heap-v1.sonde", "-o", "profile.json.gz")
    with box.firefox_profiler():
        (counter,) = json.loads(box.sh("profiler-cli counter list --json"))["counters"]
        assert counter["category"] == "Memory" and max(counter["graph"]) // MIB == 40
        box.sh("profiler-cli thread select t-0")
        for strategy, expected in ("retained-allocations", [10, 0, 20]), (
            "allocations",
            [10, 30, 20],
        ):
            out = box.sh(f"profiler-cli thread functions --json --strategy native-{strategy}")
            sizes = {row["name"]: row["selfSamples"] for row in json.loads(out)["functions"]}
            assert [sizes.get(name, 0) / MIB for name in ("early", "briefly", "late")] == expected


def dump_with_jemalloc(box):
    options = "prof:true,prof_final:true,prof_accum:true,prof_prefix:real"
    box.sh(f"MALLOC_CONF={options} LD_PRELOAD={ALLOCATORS['jemalloc']} ./churn 2")
    (name,) = box.names("real.*.heap")
    return name


@needs_libraries
@needs_jeprof
def test_a_real_jemalloc_dump_reads_as_in_jeprof(heap):
    name = dump_with_jemalloc(heap)
    for flag, metric in ("--inuse_space", "live-bytes"), ("--alloc_objects", "alloc-objects"):
        theirs, ours = jeprof(heap, flag, "churn", name), Amounts(heap, name, metric)
        assert ours.total() > 0
        for function in FUNCTIONS:
            assert ours.at("main", function) == pytest.approx(theirs.get(function, 0), abs=2)


@needs_libraries
def test_a_dump_gets_no_names_from_a_rebuilt_program(heap):
    name = dump_with_jemalloc(heap)
    heap.sh("mkdir kept; cp churn kept; cp allocations new; mv new churn")
    process = heap.run("report", name)
    assert "churn+0x" in process.out and "--symbol-dir" in process.err
    assert Amounts(heap, name, "live-bytes", "--symbol-dir", "kept").at("hold_large") > 0


@needs_libraries
def test_the_windows_form_and_a_dump_without_mappings(heap):
    heap.cc("hosts/churn", "-no-pie")
    name = dump_with_jemalloc(heap)
    expected = Amounts(heap, name).at("hold_large")
    stacks = (heap / name).read_text().split("MAPPED_LIBRARIES:")[0]
    (heap / "bare.heap").write_text(stacks)
    process = heap.run("report", "bare.heap")
    assert "0x40" in process.out and "--program" in process.err
    named = Amounts(heap, "bare.heap", "live-bytes", "--program", "churn")
    assert named.under("hold_large") == expected > 0

    image = "MAPPED_LIBRARIES:\n0000000000400000-0000000000500000: C:\\My Programs\\churn\n"
    (heap / "windows.heap").write_bytes((stacks + image).replace("\n", "\r\n").encode())
    assert "churn+0x1" in heap.run("report", "windows.heap").out
    named = Amounts(heap, "windows.heap", "live-bytes", "--symbol-dir", ".")
    assert named.under("hold_large") == expected


@pytest.mark.parametrize(
    "text, message",
    [
        ("heap_v2/x\n", "the sampling interval"),
        ("heap_v2/1\n@ 0x1 zz\n", '"zz" is not an address'),
        ("heap_v2/1\n@ 0x1\n", "truncated"),
        ("heap_v2/1\n@ 0x1\n t*: 1: -5 [0: 0]\n", "line 3"),
        (f"heap_v2/1\n@ 0x1\n t*: 1: {2**64 - 1} [0: 0]\n", "too large"),
    ],
)
def test_a_damaged_dump(box, text, message):
    (box / "bad.heap").write_text(text)
    assert message in box.run("report", "bad.heap", status=1).err


@pytest.mark.parametrize("name", ["heap-v1.sonde", "heap-v1.pb.gz", "heap-v70.json.gz", "v2.heap"])
@pytest.mark.parametrize("ending", [None, "json", "pb.gz", "heap"])
def test_stored_profiles_open_and_convert(box, name, ending):
    """They are of `allocations peaks`, with every block recorded."""
    path = TESTS / "samples" / name
    if ending:
        box.run("report", path, "-o", f"copy.{ending}")
        path = f"copy.{ending}"
    for_exceptions = 72704
    expected = [30 * MIB, 2, 40 * MIB, 60 * MIB, 3]
    has_names = "heap" not in (ending, name[-4:])
    for metric, amount in zip(METRICS, expected):
        if has_names:
            assert Amounts(box, path, metric).under("peaks") == amount
        elif metric != "peak-bytes":
            extra = for_exceptions if "bytes" in metric else 1
            assert Amounts(box, path, metric).total() == amount + extra


def test_a_dump_that_ends_after_a_whole_stack(box):
    lines = (TESTS / "samples/v2.heap").read_text().splitlines(keepends=True)
    (box / "short.heap").write_text("".join(lines[:6]))
    assert "seems truncated" in box.run("report", "short.heap").err
