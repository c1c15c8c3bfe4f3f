"""The heap's figures, against programs that allocate known amounts."""
import math
import os
import signal
import statistics
import subprocess

import pytest

from clocks import stopped_clock
from conftest import LIBRARIES, needs_libraries, wait_for
from heaps import ALLOCATORS, MIB, Amounts, about, deviation, link_pool
from phases import about_seconds, in_order, set_phase_length

pytestmark = needs_libraries


def exact(box, *command, **options):
    """Records every block into all.pb.gz, and returns the live bytes."""
    # A thread waits only so long for the library's worker, and its blocks then have no stacks.
    preload = f"LD_PRELOAD={box.preloaded} {stopped_clock(box)}"
    process = box.execute(preload, *command, output="all.pb.gz", heap_interval=1, rate=0, **options)
    assert process.err == ""
    return Amounts(box, "all.pb.gz")


@pytest.fixture(params=ALLOCATORS)
def allocator(request, heap):
    heap.preloaded += " " + ALLOCATORS[request.param]
    return request.param


def test_churn_holds_nothing_and_blocks_far_above_the_interval_all_count(heap, allocator):
    preload = f"LD_PRELOAD={ALLOCATORS[allocator]}"
    process = heap.run("record", "--heap-interval", "16K", preload, "./churn", "0.2")
    assert "live in" in process.err and "hold_large" in process.err
    live = Amounts(heap, "profile.json.gz")
    assert live.at("main", "hold_large") == 96 * MIB and live.at("main", "hold_small") > 0
    assert live.under("churn") == 0 < Amounts(heap, "profile.json.gz", "alloc-bytes").at("churn")


@pytest.mark.statistical
def test_the_estimates_are_within_sampling_error(heap, allocator):
    heap.run("record", "--heap", f"LD_PRELOAD={ALLOCATORS[allocator]}", "./churn", "5")
    live = Amounts(heap, "profile.json.gz")
    assert live.at("main", "hold_large") == about(96 * MIB, MIB)
    assert live.at("main", "hold_small") == about(32 * MIB, 64)
    assert live.under("churn") == 0
    objects = Amounts(heap, "profile.json.gz", "live-objects")
    assert 64 * objects.at("hold_small") == about(32 * MIB, 64)
    allocated = Amounts(heap, "profile.json.gz", "alloc-bytes")
    assert allocated.at("churn") == about(5e6 * 143.5, 143.5)


@pytest.mark.statistical
def test_many_runs_have_no_bias_and_the_spread_that_chance_gives(heap):
    runs = 100
    heap.preload("sh", "-c", f"for i in $(seq {runs}); do ./churn 0.01; done", output="%p.folded")
    texts = [(heap / name).read_text().splitlines() for name in heap.names("*.folded")]
    for function, total, size in ("hold_large", 96 * MIB, MIB), ("hold_small", 32 * MIB, 64):
        amounts = [int(line.split()[-1]) for t in texts for line in t if f";{function} " in line]
        assert len(amounts) == runs and statistics.mean(amounts) == about(total, size, runs)
        spread = statistics.stdev(amounts) / deviation(total, size)
        assert spread == pytest.approx(1, abs=5.5 / math.sqrt(2 * runs))


def tiny_blocks(box, **options):
    """The estimates of their bytes and of their count, if every huge block was sampled."""
    box.preload("./allocations", "mixes_sizes", **options)
    size = Amounts(box, "profile.json.gz", "alloc-bytes").at("one_site")
    count = Amounts(box, "profile.json.gz", "alloc-objects").at("one_site")
    return size - 200 * MIB, count - 50


def test_one_site_with_tiny_and_huge_blocks(heap):
    """Each block is weighted by its own size, and not by the mean size at its site."""
    size, count = tiny_blocks(heap, heap_interval="64K")
    # A sample stands for over 2,048 tiny blocks, and is rounded to whole ones.
    assert size > 0 and 32 * count == pytest.approx(size, rel=1 / 2048)


@pytest.mark.statistical
def test_tiny_blocks_beside_huge_ones_are_within_sampling_error(heap):
    size, count = tiny_blocks(heap)
    assert size == about(200 * MIB, 32) and 32 * count == about(200 * MIB, 32)


def test_at_the_interval_1_churn_is_exact(heap):
    live = exact(heap, "./churn", 0.05)
    assert [live.at(f) for f in ("hold_large", "hold_small", "churn")] == [96 * MIB, 32 * MIB, 0]
    assert Amounts(heap, "all.pb.gz", "alloc-objects").at("churn") == 50_000
    # Sonde's own memory is not there. The rest is the buffer of stdout.
    assert all("main" in stack for stack in live)


def assert_each_form_counts_once(box):
    for metric, each in ("live-bytes", 2048), ("live-objects", 2), ("alloc-bytes", 3072):
        amounts = Amounts(box, "all.pb.gz", metric)
        forms = {stack[-1]: amount for stack, amount in amounts.items() if "forms" in stack}
        assert forms == dict.fromkeys(forms, each) and len(forms) == 22


def test_each_form_counts_once(heap, allocator):
    exact(heap, "./allocations", "forms")
    assert_each_form_counts_once(heap)


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", LIBRARIES.parent, "--prefix", folder], check=True)
    return folder


@pytest.mark.parametrize(
    "flags, others",
    [
        ("", ""),
        ("", "-static-libstdc++ -static-libgcc"),
        ("--static", ""),
        ("--static", "-ljemalloc -lm"),
    ],
)
def test_linked_into_a_program(heap, installation, flags, others):
    heap.compile("g++ -O2 -c $P/hosts/allocations.cpp")
    heap.sh(
        f"export PKG_CONFIG_PATH=$(dirname $(find {installation} -name sonde-heap.pc));"
        f"g++ -O2 {flags} allocations.o -o linked -Wl,-rpath,$PWD"
        f" $(pkg-config {flags} --libs sonde-heap) {others}"
    )
    assert heap.execute("./linked", "forms", output="all.pb.gz", heap_interval=1).err == ""
    assert_each_form_counts_once(heap)
    if "jemalloc" not in others:
        heap.execute("./linked", "reallocates")


def test_a_failing_new_throws_in_a_program_that_is_linked_with_no_flags(heap):
    heap.compile(
        "g++ -O1 -static-libstdc++ -static-libgcc $P/hosts/failing_new.cpp -o linked"
        f" -L{LIBRARIES} '-Wl,--no-as-needed,-rpath,$ORIGIN' -lsonde-heap"
    )
    assert heap.execute("./linked", output="p.pb.gz").out == "handler\ncaught\n"


def test_realloc_that_moves_shrinks_or_fails(heap):
    live = exact(heap, "./allocations", "reallocates")
    amounts = [live.under(f) for f in ("first_size", "moves", "shrinks", "fails", "throws")]
    assert amounts == [1000, MIB, 500, 0, 0]


def test_frees_from_other_threads(heap, allocator):
    assert exact(heap, "./allocations", "frees_elsewhere").at("trades") == 6400
    assert Amounts(heap, "all.pb.gz", "alloc-objects").at("trades") == 80_000


def test_an_allocation_on_a_small_fiber(heap):
    assert exact(heap, "./allocations", "uses_fiber").at("in_fiber") == 5000


def test_a_stack_of_2000_frames_is_whole(heap):
    live = exact(heap, "./allocations", "goes_deep")
    assert live.at("main", "goes_deep", *["descend"] * 2000) == 7000


def test_errno_is_kept(heap):
    exact(heap, "./allocations", "keeps_errno")


def test_a_forked_child_has_its_own_leaks(heap):
    heap.run("record", "--heap-interval", "1", "./allocations", "forks")
    # CPU time that no process is known to have used has the pid 0. A process that is slow to load
    # has two tracks, such as "7" and "7.1".
    pids = {thread["pid"].split(".")[0] for thread in heap.profile().threads} - {"0"}
    both = [Amounts(heap, "profile.json.gz", "live-bytes", "--pid", pid) for pid in pids]
    leaks = {(live.at("forks", "in_parent"), live.at("forks", "in_child")) for live in both}
    assert leaks == {(1111, 0), (0, 2222)}


@pytest.mark.parametrize("ending", ["json.gz", "pb.gz", "heap", "sonde"])
def test_the_leaks_of_unloaded_plugins_keep_their_names(heap, ending):
    heap.preload("./allocations", "unloads", output=f"out.{ending}", heap_interval=1)
    live = Amounts(heap, f"out.{ending}")
    assert all(live.at("unloads", f"leak [{n}.so]", n) == 3333 for n in ("alpha", "omega"))
    assert live.at("set_up [alpha.so]") == live.at("set_up [omega.so]") == 0
    allocated = Amounts(heap, f"out.{ending}", "alloc-bytes")
    assert allocated.at("set_up [alpha.so]") == allocated.at("set_up [omega.so]") == 4444


def test_what_a_library_frees_at_exit_is_no_leak(heap):
    heap.run("record", "--heap-interval", "1", "LD_PRELOAD=./alpha.so", "true")
    assert Amounts(heap, "profile.json.gz", "alloc-bytes").at("set_up") == 4444
    assert Amounts(heap, "profile.json.gz").at("set_up") == 0


def test_an_empty_table_has_no_heading(heap):
    heap.run("record", "--heap-interval", "1", "./allocations", "peaks")
    assert "Function" in heap.run("report", "profile.json.gz", "--focus", "early").out
    assert heap.run("report", "profile.json.gz", "--focus", "briefly").out == ""


def test_the_peak(heap):
    exact(heap, "./allocations", "peaks")
    for metric, expected in ("peak-bytes", [10, 30, 0]), ("live-bytes", [10, 0, 20]):
        amounts = Amounts(heap, "all.pb.gz", metric)
        assert [amounts.at(f) / MIB for f in ("early", "briefly", "late")] == expected


def test_the_programs_own_mappings_are_an_option(heap, allocator):
    assert exact(heap, "./allocations", "maps").under("maps") == 30 * MIB
    (heap / "all.pb.gz").unlink()
    live = exact(heap, "./allocations", "maps", heap_mmap=1)
    functions = "unmaps_all", "unmaps_middle", "remaps", "reserves", "briefly"
    assert [live.under(f) / MIB for f in functions] == [0, 6, 3, 0, 30]
    mapped = Amounts(heap, "all.pb.gz", "live-bytes", "--label", "allocator=mmap")
    assert mapped.total() == 9 * MIB


def test_one_run_gives_cpu_and_heap(heap):
    process = heap.run("record", "--heap-interval", "1", "./allocations", "computes")
    assert "--metric cpu" in process.err
    assert Amounts(heap, "profile.json.gz").at("grows") == 10 * MIB
    assert heap.profile().weight("main", "computes") > 0


@pytest.mark.statistical
def test_a_heap_recording_has_the_true_cpu_time(heap):
    set_phase_length(heap, 0.5)
    heap.run("record", "--heap-interval", "1", "./allocations", "computes")
    assert heap.profile().seconds("computes") == about_seconds(heap, 0.5, 100)


@pytest.mark.parametrize("library", ["sonde", "sonde-heap"])
def test_a_pool_reports_its_blocks(heap, library):
    link_pool(heap, library)
    heap.execute("./pool", "pools")
    live = Amounts(heap, "pool.pb.gz", "live-bytes", "--label", "allocator=pool")
    assert (live.at("keeps", "take"), live.at("resets", "take")) == (200, 500)


def test_dumps_by_call_with_labels_pauses_and_restarts(heap):
    link_pool(heap, "sonde-heap")
    heap.execute("./pool", "dumps")

    def leaves(name, *options):
        return {s[-1]: size for s, size in Amounts(heap, name, "live-bytes", *options).items()}

    assert leaves("first.pb.gz") == {"first": 2000}
    assert leaves("second.pb.gz") == leaves("second.heap") == {"first": 1000, "second": 2000}
    assert leaves("second.pb.gz", "--label", "tenant=a") == {"first": 1000}
    assert leaves("last.pb.gz") == {"second": 2000}


def serve(box, **variables):
    words = [f"SONDE_{name.upper()}={value}" for name, value in variables.items()]
    words += ["SONDE_OUTPUT=dump-%n.pb.gz", "SONDE_HEAP_INTERVAL=1", f"LD_PRELOAD={box.preloaded}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    return subprocess.Popen(["env", *words, "./allocations", "serves"], cwd=box.path, **pipes)


def grow(server, times):
    for _ in range(times):
        server.stdin.write(b"\n")
        assert server.stdout.read(1) == b"\n"


def await_dumps(box, count):
    wait_for(lambda: len(box.names("dump-*.pb.gz")) >= count)


def test_dumps_on_a_signal_and_their_difference(heap):
    with serve(heap, dump_signal="USR2") as server:
        for count, times in enumerate([2, 5], 1):
            grow(server, times)
            server.send_signal(signal.SIGUSR2)
            await_dumps(heap, count)
    assert server.returncode == 0
    names = heap.names("dump-*")
    assert [Amounts(heap, name).at("grows") / MIB for name in names] == [2, 7, 7]
    assert [Amounts(heap, name, "alloc-bytes").at("grows") / MIB for name in names] == [2, 5, 0]
    assert "once for each of them" in heap.run("report", *names).err
    rows = heap.run("diff", *names[:2]).out.splitlines()
    assert "+5.0 MiB" in next(row for row in rows if "grows" in row)


def test_each_rotation_has_all_that_is_live(heap):
    with serve(heap, rotate=0.2) as server:
        grow(server, 4)
        await_dumps(heap, len(heap.names("dump-*.pb.gz")) + 2)
    for name in in_order(heap, "dump-*")[-2:]:
        live = Amounts(heap, name)
        assert (live.at("serves", "steady"), live.at("serves", "grows")) == (3 * MIB, 4 * MIB)


def test_a_killed_program_leaves_its_heap_in_the_journal(heap):
    def holds_all():
        report = heap.sh("./sonde report dump-* -f collapsed || true")
        return f"serves;grows {4 * MIB}\n" in report

    with serve(heap) as server:
        grow(server, 4)
        wait_for(holds_all)
        server.kill()
    assert heap.names("dump-*") == ["dump-1.pb.gz.sonde"] and holds_all()


def test_the_summary_tells_of_summed_peaks(heap):
    process = heap.run("record", "--heap", "sh", "-c", "./churn 0.1; ./churn 0.1")
    assert "summed over each process's peak" in process.err


def test_an_allocator_that_cannot_be_intercepted_is_reported(heap):
    heap.cc("hosts/own_allocator")
    quickly = "./own_allocator", "0"
    assert "malloc cannot be intercepted" in heap.run("record", "--heap", *quickly).err
    assert "malloc cannot be intercepted" in heap.preload(*quickly, output="x.heap").err
    assert "malloc cannot be intercepted" in heap.run("report", "x.heap").err
    assert "--heap-mmap" in heap.run("record", "--heap", "./allocations", "maps_much").err
    heap.cc("hosts/churn", "-static")
    assert "libsonde-heap.a" in heap.run("record", "--heap", "./churn", status=1).err


@pytest.mark.parametrize(
    "words, message",
    [
        ("--heap-interval 0 true", "--heap-interval"),
        ("--heap-interval 5x true", "--heap-interval"),
        ("--heap-interval 2048G true", "at most"),
        (f"--heap -p {os.getpid()}", "needs a command"),
        ("--heap --off-cpu true", "a recording each"),
        ("--heap --engine perf true", "signal engine"),
        ("--rate 0 true", "With --heap it may be 0"),
        ("-o x.heap true", "needs --heap"),
    ],
)
def test_options_that_cannot_work(box, words, message):
    assert message in box.run("record", *words.split(), status=2).err


@pytest.mark.parametrize(
    "name, value",
    [("heap_interval", "-1"), ("heap_mmap", "yes"), ("dump_signal", "KILL"), ("dump_signal", "x")],
)
def test_a_bad_variable_costs_only_the_profile(heap, name, value):
    process = heap.preload("echo", "ran", **{name: value})
    assert process.out == "ran\n" and name.split("_")[1] in process.err.lower()
