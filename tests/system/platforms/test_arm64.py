"""The build for arm64, in a QEMU guest. Most of these are the other files' tests, run there."""
import os
import pathlib
import re
import sys
import tempfile

import pytest

import arm64
import test_accuracy
import test_bpf
import test_go as go_tests
import test_hazards
import test_heap
import test_ruby
import test_stacks
import test_suspend
from conftest import IS_ROOT, LIBRARIES, PROGRAMS, TESTS, Sandbox, unsanitized
from firefox import is_cut, share_tolerance
from test_accuracy import SPLIT_STACK, is_exact, own_clocks
from test_bpf import unusual  # noqa: F401
from test_go import go  # noqa: F401
from test_hazards import built, host  # noqa: F401

BUILDS = LIBRARIES.parent.parent
DEBIAN = BUILDS / "tools/arm64"
pytestmark = [
    unsanitized,
    pytest.mark.skipif(
        not (BUILDS / "arm64/bin/sonde").exists() or not IS_ROOT,
        reason="needs root, and the build that scripts/test arm64 makes",
    ),
]


class GuestSandbox(Sandbox):
    build = BUILDS / "arm64"
    # The emulator's timers are often a millisecond late.
    host_rate = 250


@pytest.fixture(scope="module", autouse=True)
def cross_tools(tmp_path_factory):
    """Every program that the tests build signs its return addresses."""
    folder = tmp_path_factory.mktemp("tools")
    for name in "gcc", "g++", "objcopy", "strip", "readelf":
        flags = "-mbranch-protection=standard" if name.startswith("g") else ""
        (folder / name).write_text(f'#!/bin/sh\nexec aarch64-linux-gnu-{name} {flags} "$@"\n')
        (folder / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        patch.setenv("GOARCH", "arm64")
        yield


# Debian 12's kernel with counters, and Debian 13's for pages of 16 KiB, with addresses of 47 bits.
GUESTS = {"4k": (DEBIAN, "pmu=on"), "16k": (BUILDS / "tools/arm64-16k", "pmu=off,lpa2=off")}
with_counters = pytest.mark.parametrize("guest", ["4k"], indirect=True)


@pytest.fixture(scope="module")
def guest(request, tmp_path_factory):
    """The emulated counter is no clock, so most tests run without it."""
    kernel, features = GUESTS[getattr(request, "param", "16k")]
    init = PROGRAMS / "guests/arm64_init.sh"
    with arm64.boot(tmp_path_factory.mktemp("guest"), DEBIAN, kernel, features, init) as shared:
        yield shared


@pytest.fixture
def box(guest):
    with tempfile.TemporaryDirectory(dir=guest) as path:
        box = GuestSandbox(pathlib.Path(path))
        box.runner = [sys.executable, arm64.__file__, guest]
        yield box


def borrow(module, *names):
    for name in names:
        globals()[f"test_{name}"] = getattr(module, f"test_{name}")


borrow(test_accuracy, "kernel_frames_continue_the_user_stack")
borrow(test_bpf, "every_stack_is_whole", "a_page_that_cannot_be_read_gives_a_visible_cut")
borrow(test_stacks, "a_stack_that_an_exception_is_rewriting_is_cut_not_wrong")
borrow(
    test_hazards,
    "threads_run_unharmed_and_are_sampled",
    "all_at_once",
    "an_allocator_that_is_not_thread_safe_is_called_by_no_thread_of_ours",
    "the_process_goes_on_and_nothing_is_lost",
    "a_sudden_end_leaves_the_samples_that_were_flushed",
)
borrow(
    test_heap,
    "one_site_with_tiny_and_huge_blocks",
    "a_forked_child_has_its_own_leaks",
    "an_allocation_on_a_small_fiber",
    "a_stack_of_2000_frames_is_whole",
    "the_leaks_of_unloaded_plugins_keep_their_names",
)


@pytest.mark.parametrize(
    "guest, way",
    [
        *(
            (name, f"--engine {engine}")
            for name in GUESTS
            for engine in ("bpf", "suspend", "signal")
        ),
        ("4k", "-e cycles"),
        ("4k", "-e cpu-clock"),
        ("16k", "--engine perf"),
    ],
    indirect=["guest"],
)
def test_split_has_true_shares_and_stacks(lab, way):
    lab.cc("split")
    profile = lab.record(*way.split(), "--rate", "250", "./split", "12")
    clocks = own_clocks(profile.out)
    total = profile.weight()
    # Of 3,000 that are due, the emulator's late timers may give only two in three.
    fewest_samples = 1950
    assert profile.count() > fewest_samples
    for name, seconds in clocks.items():
        assert profile.weight("work", name) / total == pytest.approx(
            seconds / sum(clocks.values()), abs=share_tolerance(fewest_samples)
        )
    assert sum(w for stack, w in profile.stacks().items() if is_exact(stack)) >= 0.99 * total


def assert_nearly_all(profile, *run):
    """An emulated program takes long to start."""
    assert profile.weight(*run) > 0.8 * profile.weight() > 0, profile.stacks().most_common(5)
    assert profile.weight(*run) >= profile.weight(run[-1]) - 1
    assert profile.cut() <= 0.02 * profile.weight(), profile.err


@pytest.mark.parametrize(
    "flags",
    [
        *(test_stacks.LAYOUTS[name] for name in ("non-pie", "static", "debug-frame")),
        test_stacks.NO_TABLES,
        f"-fno-omit-frame-pointer {test_stacks.NO_TABLES}",
        "-mbranch-protection=pac-ret+leaf+b-key",
    ],
)
def test_layouts(box, sampler, flags):
    box.cc("split", flags)
    assert_nearly_all(box.record("./split", "1"), *SPLIT_STACK)


@pytest.mark.parametrize(
    "kind, stack",
    [
        ("vdso", ("main", "vdso")),
        ("signal", ("main", "signalled", "interrupted", "__kernel_rt_sigreturn", "handler")),
        ("noreturn", ("main", "ends_in_call", "never_returns", "leaf")),
        ("realigned", ("main", "realigned", "leaf")),
        ("plt", ("main", "plt", "abs@plt")),
    ],
)
def test_awkward_frames(box, sampler, kind, stack):
    box.cc("awkward", "-fno-builtin")
    assert_nearly_all(box.record("./awkward", kind), *stack)


def test_a_stack_deeper_than_the_copy_is_marked(box):
    box.cc("split")
    profile = box.record("--engine", "perf", "./split", "1", "3000")
    assert profile.cut("deeper than the stack copy") >= profile.weight("work") > 100


def test_waits_have_their_callers(box, sampler):
    box.cc("locks")
    profile = box.record("--off-cpu", "./locks", "3", "20000")
    clocks = own_clocks(profile.out)
    for name, seconds in clocks.items():
        share = profile.weight(name) / profile.weight()
        assert share == pytest.approx(seconds / sum(clocks.values()), abs=0.05)
    assert profile.weight("start_thread", "contend", "nap") == profile.weight("nap")


def test_suspend_with_hostile_programs(box, built):  # noqa: F811
    box.options = ["--engine", "suspend"]
    test_suspend.test_a_handler_on_its_own_stack_leads_back_to_the_thread(box, built)
    test_suspend.test_hostile_threads_run_unharmed(box, built, seconds="4")
    (box / "profile.json.gz").unlink()
    test_suspend.test_a_setuid_program_keeps_its_privileges(box, least_samples=5)


def test_a_call_that_is_being_bound_has_its_callers(box):
    """Unlike on x86-64, a few of the stacks are cut."""
    box.cc("binds", "-fno-builtin -Wl,-z,lazy")
    profile = box.record("env", "LD_BIND_NOT=1", "./binds")
    stacks = profile.during("calls")
    cut = {stack: count for stack, count in stacks.items() if is_cut(stack)}
    assert all("main" in stack for stack in stacks.keys() - cut.keys())
    assert any("calls" in stack and "_dl_runtime_resolve" in ";".join(stack) for stack in stacks)
    assert sum(cut.values()) < 0.05 * stacks.total(), cut


def test_go(box):
    test_stacks.test_go(box, "")


@pytest.mark.parametrize("engine", ["bpf", "timer"])
def test_go_has_whole_stacks_across_its_switches(box, go, engine):  # noqa: F811
    go_tests.build_switching(box, go.replace("CGO_ENABLED=1", "CGO_ENABLED=1 CC=gcc"))
    box.hold()
    script = f"(sleep 12; rm hold) & exec ./sonde record --engine {engine} -r 250 ./switching"
    box.execute("sh", "-c", script)
    profile = box.profile()
    assert go_tests.whole_with(*go_tests.LINKED, go_tests.GROWING)(profile)
    go_tests.assert_true_callers(profile, may_be_cut=engine == "timer")


@pytest.mark.parametrize("case", ["polls", "signals", "job_control", "execs_from_threads"])
def test_the_target_of_suspend_notices_nothing(box, case):
    box.cc("hosts/stopped")
    assert box.record("--engine", "suspend", "./stopped", case).count() > 5


def test_a_snapshot_ends_no_wait(box):
    box.cc("hosts/stopped")
    script = """./stopped awaits >ready & until [ -s ready ]; do sleep 0.1; done; sleep 0.5
        for i in 1 2 3; do ./sonde snapshot -p $!; done; kill -USR1 $!; wait $!"""
    assert len(re.findall(r"sigtimedwait.*\n.*awaits", box.execute("sh", "-ec", script).out)) == 3


def test_a_call_that_cannot_be_restarted_is_reported(box):
    box.cc("hosts/stopped")
    process = box.run("record", "--engine", "suspend", "./stopped", "waits", status=1)
    assert "fail with EINTR, which cannot always be undone" in process.err


@with_counters
def test_a_counter_is_read_in_user_space_where_the_kernel_allows_it(box):
    box.sh(
        f"g++ -O2 -std=c++20 -I{TESTS.parent}/include $P/user_counter.cpp"
        f" {box.build}/lib/libsonde-perf.a -o user_counter"
    )
    script = "for on in 1 0; do echo $on >/proc/sys/kernel/perf_user_access; ./user_counter; done"
    assert box.execute("sh", "-ec", script).out.split() == ["in-order", "refused"]


@with_counters
@pytest.mark.parametrize("graph", ["dwarf,16384", "fp"])
def test_perfs_recording_imports_on_this_cpu(box, graph):
    box.cc("split", "-fno-omit-frame-pointer")
    record = f"perf record -e cycles:u -F 200 --call-graph {graph} ./split 2 >/dev/null"
    leaves = box.execute("sh", "-ec", f"{record}; perf script -G -F ip,sym").out.split()[1::2]
    box.runner, box.sonde = [], os.environ["SONDE"]
    profile = box.convert("perf.data", "--symbol-dir", DEBIAN / "lib/aarch64-linux-gnu")
    assert profile.count() == len(leaves)
    assert profile.count("heavy") == leaves.count("heavy") > 100
    assert profile.weight(*SPLIT_STACK, "heavy") > 0.97 * profile.weight("heavy")


@pytest.fixture
def ruby(box):
    """As in test_ruby.py. Debian's Ruby for this CPU is 3.1, which has no JIT here."""
    headers = [f"-I{DEBIAN}/usr/include/{part}ruby-3.1.0" for part in ("", "aarch64-linux-gnu/")]
    box.sh(f"gcc -O2 -shared -fPIC {' '.join(headers)} $P/ruby/nest.c -o nest.so; cp $P/ruby/* .")
    return lambda name: ["ruby3.1", "--disable-gems", "-I.", "cases.rb"]


def test_mixed_ruby_stacks(box, ruby):
    test_ruby.assert_true_order(box.record(*ruby("3.1"), "nests", "4"))
    test_ruby.test_the_collector_is_a_frame_of_the_thread_that_runs_it(box, ruby, "3.1")
    test_ruby.test_waiting_for_the_gvl_is_told_from_io_and_sleep(box, ruby, "3.1")


@pytest.mark.parametrize("engine", ["bpf", "timer"])
def test_mixed_python_stacks(box, engine):
    box.sh("cp $P/python/spins.py .")
    profile = box.record("--engine", engine, "python3", "-S", "spins.py", "4")
    assert profile.count("outer", "inner") > 0.9 * profile.count("outer") > 50
    assert profile.count("outer") > 0.7 * profile.count()
