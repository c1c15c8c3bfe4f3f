"""libsonde's API, from real programs, and its installation."""
import math
import re
import subprocess
import urllib.request

import pytest

from conftest import DENIED, IS_ROOT, LIBRARIES, PARANOID, TESTS, chooses_perf, needs_libraries
from test_hazards import needs_user_namespaces

pytestmark = needs_libraries
needs_perf = pytest.mark.skipif(PARANOID > 2 and not IS_ROOT, reason=DENIED)
SEARCH = '/search?q="é"\n'


@pytest.fixture
def embedded(lab):
    lab.link("embedded")

    def run(*arguments):
        process = lab.execute("./embedded", *arguments, timeout=200)
        assert process.err == ""
        return process.out

    return run


@pytest.mark.parametrize("ending", ["pb.gz", "json.gz", "sonde"])
def test_labels_and_markers_reach_the_profile_and_filter_it(lab, embedded, engine, ending):
    name = f"p.{ending}"
    embedded("labels", engine, name)
    whole = lab.convert(name)
    functions = ["cart", "search", "unlabelled"]
    assert all(whole.weight(function) > 10 for function in functions)
    for route, function in ("/cart", "cart"), (SEARCH, "search"):
        part = lab.convert(name, "--label", f"route={route}")
        # A label that is late or early by a sample's length would show here.
        assert [part.weight(f) for f in functions] == [
            whole.weight(f) * (f == function) for f in functions
        ]
    a, b, both = (
        lab.convert(name, *[f"--label=tenant={t}" for t in ts]) for ts in ("a", "b", "ab")
    )
    assert a.weight() + b.weight() == both.weight() > 0.95 * whole.weight()
    assert lab.convert(name, "--label", "service=shop").weight() == whole.weight()

    strings = whole.shared["stringArray"]
    markers = [
        (
            strings[t["markers"]["name"][i]],
            data,
            t["markers"]["endTime"][i],
            t["markers"]["startTime"][i],
        )
        for t in whole.threads
        for i, data in enumerate(t["markers"]["data"])
    ]
    requests = [marker for marker in markers if marker[0] == "request"]
    assert len(requests) == 200
    for _, data, end, start in requests:
        assert end - start >= 4.8 and data["text"] == "two routes" and SEARCH in data["labels"]
    assert [end for name, _, end, _ in markers if name == "ready"] == [None]


def test_report_lists_labels_and_explains_a_filter_that_matches_nothing(lab, embedded):
    embedded("labels", "signal", "p.pb.gz")
    listed = lab.run("report", "p.pb.gz", "--format", "labels").out
    assert re.search(r"100\.0%.* service=shop", listed) and 'route=/search?q="é"\\x0a' in listed
    for label, status, message in [
        ("route", 2, "--label takes KEY=VALUE"),
        ("rout=/cart", 1, 'no label "rout". It has: "route", "service", "tenant"'),
        ("tenant=c", 1, 'has the values: "a", "b"'),
    ]:
        assert message in lab.run("report", "p.pb.gz", "--label", label, status=status).err


@chooses_perf
def test_labels_too_fast_for_perf_move_the_automatic_choice_to_signal(lab, embedded):
    assert embedded("fast_labels", "auto") == "2 labels change too fast for perf\n"
    assert lab.convert("profile.json.gz", "--label", "route=/cart").seconds() > 1.6


def test_rate_and_pause_reach_threads_older_and_younger_than_the_start(lab, embedded, engine):
    rate, samples, sampled = map(float, embedded("rates", engine).split())
    profile = lab.profile()
    assert rate in (200, 100) and profile.weight("paused") == 0
    assert sum(thread["samples"]["length"] for thread in profile.threads) == samples
    assert profile.seconds() == pytest.approx(sampled / 1e9)
    for name in "early", "late":
        (thread,) = [thread for thread in profile.threads if thread["name"] == name]
        for phase, phase_rate in ("slow", 50), ("fast", rate):
            times = profile.cpu_times(thread, phase)
            # A sample that comes late stands for several intervals.
            assert min(times) == 1e9 / phase_rate
            assert sum(times) / 1e9 == lab.cpu_time(0.6, rel=0.15)


def test_profiles_on_demand_and_reset(lab, embedded, engine):
    embedded("dumps", engine)
    for name in "first.json.gz", "first.sonde", "first.pb.gz":
        assert lab.convert(name).seconds("dumps", "cart") == lab.cpu_time(0.4, abs=0.06)
    second = lab.profile("second.json.gz")
    assert second.weight("cart") == 0 and second.seconds("search") == lab.cpu_time(0.4, abs=0.06)
    assert lab.names("large*") == lab.names(".sonde*") == []


@pytest.mark.parametrize(
    "engine", ["signal", *[pytest.param(e, marks=needs_perf) for e in ("auto", "perf")]]
)
def test_a_thread_per_request_server_is_visible_at_99_hz(lab, embedded, engine):
    spent = float(embedded("thread_per_request", engine).split()[0])
    # Five standard deviations of some 400 samples. Each thread's last moments go unseen as well.
    chance = 5 / math.sqrt(99 * spent)
    assert 0.75 - chance < lab.profile().seconds("request") / spent < 1.1 + chance


def test_so_is_one_with_few_requests_that_mostly_wait(lab, embedded):
    embedded("slow_requests", "auto")
    # The first third goes by before any thread has exited. Some 20 samples should follow.
    assert lab.profile().weight("rare_request") >= 4


def test_thousands_of_starts_and_stops_leave_nothing_behind(embedded, engine):
    assert embedded("restarts", engine) == ""


def test_a_child_forked_during_a_dump_has_no_lock_held_and_no_share_in_the_file(
    lab, embedded, engine
):
    embedded("forks_during_dumps", engine)
    assert lab.names("profile*") == ["profile.json.gz"]
    assert lab.profile().weight("cart") > 0 == lab.profile().weight("search")


def test_a_pause_before_exec_leaves_every_sample_in_the_journal(lab, embedded, engine):
    embedded("pauses_for_exec", engine)
    assert lab.convert("profile.json.gz.sonde").seconds("cart") == lab.cpu_time(0.3, abs=0.05)


@needs_user_namespaces
def test_after_a_stop_the_process_is_single_threaded(embedded, engine):
    assert embedded("stops_for_unshare", engine) == ""


def test_a_registered_thread_can_run_on_a_tiny_stack(lab, embedded, engine):
    embedded("registers_for_fibers", engine)
    assert lab.profile().weight("in_fiber") > 5


@chooses_perf
def test_perf_is_taken_only_within_the_budget_of_descriptors(lab, embedded):
    lab.prefix = ["prlimit", "--nofile=64"]
    assert embedded("crowd", "auto") == "perf would exceed its budget\n"
    assert re.search(r"41 threads on .* and the budget is 32", embedded("crowd", "perf"))


def test_loaded_late_and_unloaded_while_running(lab, engine):
    lab.cc("late", f"-I{TESTS.parent}/include")
    lab.execute("./late", ["auto", "perf", "signal"].index(engine))
    assert lab.profile().seconds("allocate") == lab.cpu_time(1.6, rel=0.15)


def test_a_static_program(lab, engine):
    lab.sh(
        f"gcc -O2 -static -I{TESTS.parent}/include $P/embedded.c -o embedded "
        f"{LIBRARIES}/libsonde.a -lz -lstdc++ -lm"
    )
    lab.execute("./embedded", "dumps", engine)
    assert lab.profile("second.json.gz").seconds("main", "dumps", "search") > 0.3


def test_exports_and_dependencies(lab):
    declared = re.findall(
        r"SONDE_API [^(]*\b(sonde_\w+)\(", (TESTS.parent / "include/sonde/sonde.h").read_text()
    )
    exported = lab.sh("nm -D --defined-only --format=just-symbols libsonde.so").split()
    assert sorted(exported) == sorted(declared)
    documented = (TESTS.parent / "docs/library.md").read_text()
    documented += (TESTS.parent / "docs/preloading.md").read_text()
    for name in lab.sh("nm -D --defined-only --format=just-symbols libsonde-preload.so").split():
        assert name in declared or f"`{name}`" in documented
    documented += (TESTS.parent / "docs/heap.md").read_text()
    for name in lab.sh("nm -DC --defined-only --format=just-symbols libsonde-heap.so").splitlines():
        is_version = name.startswith(("GLIBCXX_", "CXXABI_"))
        assert is_version or name in declared or f"`{name.split('(')[0]}`" in documented
    for library in "libsonde.so", "libsonde-preload.so", "libsonde-heap.so":
        needed = re.findall(r"NEEDED.*\[(.*)\]", lab.sh(f"readelf -d {library}"))
        assert {name for name in needed if not name.startswith("ld-")} == {"libc.so.6", "libz.so.1"}


def test_the_examples_build_against_an_installation(box):
    box.sh(
        f"cmake --install {LIBRARIES.parent} --prefix first; mv first moved;"
        f"cp -r {TESTS.parent}/examples .;"
        "cmake -S examples -B made -G Ninja -DCMAKE_PREFIX_PATH=$PWD/moved"
        " -DCMAKE_BUILD_TYPE=Release;"
        "cmake --build made;"
        "export PKG_CONFIG_PATH=$(dirname $(find $PWD/moved -name sonde.pc));"
        "gcc -std=c99 -pedantic -Wall -Wextra -Werror -O2 examples/primes.c"
        " $(pkg-config --cflags --libs sonde) -o shared;"
        "gcc -O2 -static examples/primes.c $(pkg-config --static --cflags --libs sonde) -o static;"
        "LD_LIBRARY_PATH=$(pkg-config --variable=libdir sonde) ./shared; ./static; made/primes"
    )
    box.sonde = box / "moved/bin/sonde"
    assert len(box.names("primes*.pb.gz")) == 3
    for name in box.names("primes*.pb.gz"):
        assert "is_prime" in box.run("report", name).out.splitlines()[1]
    assert "[signal at" in box.record("--engine", "signal", "true").err

    with subprocess.Popen([box / "made/server"], stdout=subprocess.PIPE, text=True) as server:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        address = f"http://127.0.0.1:{server.stdout.readline().split()[-1]}"
        try:
            for route in ["/sort", "/hash"] * 5 + ["/profile"]:
                (box / "server.pb.gz").write_bytes(opener.open(address + route, timeout=30).read())
        finally:
            opener.open(address + "/quit", timeout=30)
    assert server.returncode == 0
    report = box.run("report", "server.pb.gz", "--label", "route=/sort", "-f", "collapsed").out
    assert "sort_numbers" in report and "hash_text" not in report
