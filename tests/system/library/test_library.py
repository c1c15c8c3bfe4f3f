"""libsonde's API, from real programs, and its installation."""
import re
import subprocess
import urllib.request

import pytest

from conftest import DENIED, IS_ROOT, LIBRARIES, PARANOID, TESTS, chooses_perf, needs_libraries
from conftest import wait_for
from firefox import share_tolerance
from phases import READ_DELAY, about_seconds, seconds_tolerance, set_phase_length
from test_hazards import needs_user_namespaces

pytestmark = needs_libraries
needs_perf = pytest.mark.skipif(PARANOID > 2 and not IS_ROOT, reason=DENIED)
SEARCH = '/search?q="é"\n'


@pytest.fixture
def embedded(lab):
    lab.link("hosts/embedded")

    def run(*arguments):
        process = lab.execute("./embedded", *arguments)
        assert process.err == ""
        return process.out

    return run


@pytest.mark.parametrize("ending", ["pb.gz", "json.gz", "sonde"])
def test_labels_and_markers_reach_the_profile_and_filter_it(lab, embedded, engine, ending):
    name = f"p.{ending}"
    embedded("labels", engine, name)
    whole = lab.convert(name)
    functions = ["cart", "search", "unlabelled"]
    assert all(whole.weight(function) > 0 for function in functions)
    for route, function in ("/cart", "cart"), (SEARCH, "search"):
        part = lab.convert(name, "--label", f"route={route}")
        # A label that is late or early by a sample's length would show here.
        assert [part.weight(f) for f in functions] == [
            whole.weight(f) * (f == function) for f in functions
        ]
    a, b, both = (
        lab.convert(name, *[f"--label=tenant={t}" for t in ts]) for ts in ("a", "b", "ab")
    )
    assert a.weight() + b.weight() == both.weight() and a.weight() > 0 < b.weight()
    assert [both.weight(f) for f in functions] == [whole.weight(f) for f in functions]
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
    assert len(requests) == 40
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
    assert lab.convert("profile.json.gz", "--label", "route=/cart").weight("cart") > 0


@pytest.mark.statistical
@chooses_perf
def test_labels_too_fast_for_perf_cost_few_samples_their_label(lab, embedded):
    set_phase_length(lab, 2)
    embedded("fast_labels", "auto")
    labelled = lab.convert("profile.json.gz", "--label", "route=/cart")
    # Labels are lost only until perf's samples are first read.
    unlabelled = lab.profile().seconds() - labelled.seconds()
    assert unlabelled < READ_DELAY + seconds_tolerance(READ_DELAY, 99)
    assert labelled.seconds("cart") == about_seconds(lab, 2, 99)


def test_rate_and_pause_reach_threads_older_and_younger_than_the_start(lab, embedded, engine):
    rate, samples, sampled = map(float, embedded("rates", engine).split())
    profile = lab.profile()
    assert rate in (160, 100) and profile.weight("paused") == 0
    assert profile.taken() == samples and sampled >= samples * 1e9 / rate
    for name in "early", "late":
        (thread,) = [thread for thread in profile.threads if thread["name"] == name]
        assert profile.cpu_times(thread, "slow") and profile.cpu_times(thread, "fast")
    assert re.search(rf"at 50 Hz.*at {rate:.0f} Hz", profile.json["meta"]["sonde"]["engine"])


@pytest.mark.statistical
def test_each_thread_has_its_cpu_time_at_each_rate(lab, embedded, engine):
    set_phase_length(lab, 0.6)
    embedded("rates", engine)
    profile = lab.profile()
    for name in "early", "late":
        (thread,) = [thread for thread in profile.threads if thread["name"] == name]
        for phase in "slow", "fast":
            assert sum(profile.cpu_times(thread, phase)) / 1e9 == about_seconds(lab, 0.6, 50)
        slow, fast = (len(profile.cpu_times(thread, phase)) for phase in ("slow", "fast"))
        assert slow / 50 == about_seconds(lab, 0.6, 50) and fast > 1.5 * slow


def test_profiles_on_demand_and_reset(lab, embedded, engine):
    embedded("dumps", engine)
    names = "first.json.gz", "first.sonde", "first.pb.gz"
    # Each is written a moment after the last, so its weights are fitted to a later clock.
    weight = min(lab.convert(name).weight("dumps", "cart") for name in names)
    assert lab.convert(names[0]).count("cart") == lab.convert(names[1]).count("cart")
    second = lab.profile("second.json.gz")
    assert weight > 0 and second.weight("cart") == 0 < second.weight("search")
    assert lab.names("large*") == lab.names(".sonde*") == []


@pytest.mark.statistical
def test_profiles_on_demand_have_their_cpu_time(lab, embedded, engine):
    set_phase_length(lab, 0.4)
    embedded("dumps", engine)
    assert lab.profile("first.json.gz").seconds("cart") == about_seconds(lab, 0.4, 250)
    assert lab.profile("second.json.gz").seconds("search") == about_seconds(lab, 0.4, 250)


every_choice = pytest.mark.parametrize(
    "engine", ["signal", *[pytest.param(e, marks=needs_perf) for e in ("auto", "perf")]]
)


@every_choice
def test_a_thread_per_request_server_is_visible_at_99_hz(lab, embedded, engine):
    assert (embedded("thread_per_request", engine) != "\n") == (engine == "auto")
    assert lab.profile().weight("request") > 0


@pytest.mark.statistical
@every_choice
def test_a_thread_per_request_server_has_its_cpu_time(lab, embedded, engine):
    threads, each, rate = 4000, 0.002, 99
    spent = threads * each
    set_phase_length(lab, spent)
    embedded("thread_per_request", engine)
    # Each thread has a sample or none, by chance.
    tolerance = threads * share_tolerance(threads, each * rate) / rate
    # perf misses short threads until the library has noticed them.
    unnoticed = 0 if engine == "signal" else READ_DELAY
    # If it must then make do, at 2,000 Hz, it misses each thread's last part of an interval.
    last_moments = threads / 2000 if engine == "perf" else 0
    # spin() overshoots by up to one of its rounds.
    overshoot = threads * 0.0001
    error = lab.profile().seconds("request") - spent
    assert -unnoticed - last_moments - tolerance < error < overshoot + tolerance + lab.stolen()


def test_a_server_with_few_requests_that_mostly_wait_is_visible(lab, embedded):
    embedded("slow_requests", "auto")
    assert lab.profile().weight("rare_request") > 0


def test_starts_and_stops_leave_no_descriptor_thread_timer_or_mapping(embedded, engine):
    assert embedded("restarts", engine) == ""


@pytest.mark.statistical
def test_thousands_of_starts_and_stops_leak_no_memory(embedded, engine):
    assert int(embedded("measures_restarts", engine)) < 20


def test_a_child_forked_during_a_dump_has_no_lock_held_and_no_share_in_the_file(
    lab, embedded, engine
):
    embedded("forks_during_dumps", engine)
    assert lab.names("profile*") == ["profile.json.gz"]
    assert lab.profile().weight("cart") > 0 == lab.profile().weight("search")


def test_a_pause_before_exec_leaves_every_sample_in_the_journal(lab, embedded, engine):
    count = int(embedded("pauses_for_exec", engine))
    assert lab.convert("profile.json.gz.sonde").taken() == count > 0


@needs_user_namespaces
def test_after_a_stop_the_process_is_single_threaded(embedded, engine):
    assert embedded("stops_for_unshare", engine) == ""


def test_a_registered_thread_can_run_on_a_tiny_stack(lab, embedded, engine):
    embedded("registers_for_fibers", engine)
    assert lab.profile().weight("in_fiber") > 0


@chooses_perf
def test_perf_is_taken_only_within_the_budget_of_descriptors(lab, embedded):
    lab.prefix = ["prlimit", "--nofile=64"]
    assert embedded("crowd", "auto") == "perf would exceed its budget\n"
    assert re.search(r"41 threads on .* and the budget is 32", embedded("crowd", "perf"))


def test_loaded_late_and_unloaded_while_running(lab, engine):
    lab.cc("hosts/late")
    lab.execute("./late", ["auto", "perf", "signal"].index(engine))
    profile = lab.profile()
    assert len([thread for thread in profile.threads if profile.cpu_times(thread, "allocate")]) == 4


def test_a_static_program(lab, engine):
    lab.compile(
        f"gcc -O2 -static -I{TESTS.parent}/include $P/hosts/embedded.c -o embedded "
        f"{LIBRARIES}/libsonde.a -lz -lstdc++ -lm"
    )
    lab.execute("./embedded", "dumps", engine)
    assert lab.profile("second.json.gz").weight("main", "dumps", "search") > 0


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
        assert "main;is_prime " in box.run("report", name, "-f", "collapsed").out
    assert "[signal at" in box.record("--engine", "signal", "true").err

    with subprocess.Popen([box / "made/server"], stdout=subprocess.PIPE, text=True) as server:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        address = f"http://127.0.0.1:{server.stdout.readline().split()[-1]}"

        def has_sampled_sorting():
            for route in "/sort", "/hash", "/profile":
                (box / "server.pb.gz").write_bytes(opener.open(address + route, timeout=60).read())
            return "sort_numbers" in box.run("report", "server.pb.gz", "-f", "collapsed").out

        try:
            wait_for(has_sampled_sorting)
        finally:
            opener.open(address + "/quit", timeout=30)
    assert server.returncode == 0
    report = box.run("report", "server.pb.gz", "--label", "route=/sort", "-f", "collapsed").out
    assert "sort_numbers" in report and "hash_text" not in report
