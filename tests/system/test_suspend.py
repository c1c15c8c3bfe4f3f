"""The suspend engine: whole stacks, true shares, and a target that notices nothing."""
import math
import os
import re
import signal
import time

import pytest

from conftest import NOBODY, IS_ROOT, needs_libraries, needs_root, unsanitized
from firefox import share_error
from test_accuracy import SPLIT_STACK, is_exact, own_clocks
from test_hazards import TOGETHER, assert_plugins_are_told_apart, built  # noqa: F401
from test_identity import assert_each_under_its_own_name, plugins  # noqa: F401
from test_identity import replace_between_runs
from test_stacks import LAYOUTS, assert_nearly_all


@pytest.fixture(autouse=True)
def suspending(box):
    box.options = ["--engine", "suspend"]


def assert_true_shares(profile):
    clocks = own_clocks(profile.out)
    # Three points are then 4.5 standard deviations of any share, with intervals that vary by half.
    assert 4.5 * math.sqrt(0.26 / profile.count()) < 0.03
    bound = max(0.03, share_error(profile))
    for name, seconds in clocks.items():
        share = profile.weight("work", name) / profile.weight()
        assert share == pytest.approx(seconds / sum(clocks.values()), abs=bound)
    assert profile.seconds() == pytest.approx(sum(clocks.values()), rel=0.05)


@pytest.mark.statistical
@unsanitized
def test_it_is_accurate_where_seccomp_denies_perf(box):
    box.cc("split")
    box.cc("deny_perf")
    box.prefix = [*(NOBODY if IS_ROOT else []), "./deny_perf"]
    profile = box.record("./split", "7")
    assert_true_shares(profile)
    exact = sum(w for stack, w in profile.stacks().items() if is_exact(stack))
    assert exact >= 0.995 * profile.weight()


@pytest.mark.statistical
@unsanitized
def test_more_threads_than_cpus_keep_their_shares(box):
    box.cc("split")
    box.prefix = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    profile = box.record("./split", "1.5", "40", "16", "6")
    # The scheduler likes to switch where the program reads its clock. Where timers fire late,
    # that leaves a share of 0.55, with a standard deviation of 0.015.
    assert 0.485 < profile.weight("work", "heavy") / profile.weight() < 0.66
    assert profile.seconds() == pytest.approx(9, rel=0.05)


@pytest.mark.parametrize("depth, bulge", [(2000, 16), (40, 200000), (20000, 16)])
def test_stacks_are_exact_at_any_depth(anyone, depth, bulge):
    anyone.cc("split")
    profile = anyone.record("./split", "1", str(depth), str(bulge))
    expected = ("main", "worker", "bulge", *["descend"] * depth, "work")
    whole = [(s[3:], weight) for s, weight in profile.stacks().items() if s[0] == "_start"]
    exact = sum(weight for s, weight in whole if s[: len(expected)] == expected)
    # The way down touches megabytes of new stack, which can take 10 ms.
    on_the_way = sum(
        weight for s, weight in whole if s[-1:] == ("descend",) and s == expected[: len(s)]
    )
    assert exact > 900 and exact + on_the_way >= 0.99 * profile.weight()


@pytest.mark.parametrize("layout", ["static", "static-pie", "frame-pointers"])
def test_layouts(box, layout):
    box.cc("split", LAYOUTS[layout])
    assert_nearly_all(box.record("./split", "0.4"), *SPLIT_STACK)


def test_a_handler_on_its_own_stack_leads_back_to_the_thread(box, built):  # noqa: F811
    box.sh(f"cp {built}/* .")
    profile = box.record("./hostile_threads", "0.6", "alternates")
    assert profile.weight() > 300 and profile.cut() <= 0.02 * profile.weight()


def test_libraries_that_take_turns_at_one_address(plugins):  # noqa: F811
    profile = plugins.record("./host", *"load ./aaa.so first unload load ./bbb.so second".split())
    assert len(set(profile.out.split())) == 1
    assert_each_under_its_own_name(profile)


def test_libraries_that_take_turns_are_told_apart_from_the_first_sample(box, built):  # noqa: F811
    box.sh(f"cp {built}/* .")
    # On our CPU, the thread swaps them between its stop and the proof of its stack.
    box.prefix = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    profile = box.record("--iteration-count", "40", "./hostile_threads", "0.03", "loads")
    assert profile.count("alpha") > 20 and profile.count("omega") > 20
    assert_plugins_are_told_apart(profile)


def test_a_library_deleted_and_rebuilt_keeps_its_true_names(plugins):  # noqa: F811
    assert_each_under_its_own_name(
        replace_between_runs(plugins, "rm plugin.so; cp bbb.so plugin.so")
    )


def test_hostile_threads_run_unharmed(box, built):  # noqa: F811
    box.sh(f"cp {built}/* .")
    duration = float(os.environ.get("SONDE_SOAK_SECONDS", 3))
    cases = [*TOGETHER, "loads", "loads_slowly", "blocks", "sleeps"]
    profile = box.record("./hostile_threads", str(duration), *cases)
    assert profile.seconds() > duration / 2
    assert_plugins_are_told_apart(profile)


@pytest.mark.parametrize("case", ["waits", "reads", "signals", "job_control", "execs_from_threads"])
def test_the_target_notices_nothing(anyone, case):
    anyone.cc("stopped")
    assert anyone.record("--rate", "5000", "./stopped", case).count() > 100


def test_transfers_that_a_stop_cuts_short_are_completed(box):
    box.cc("transparent")
    profile = box.record("--rate", "5000", "./transparent", "1", "writes", "receives", "copies")
    assert profile.out == "writes 0\nreceives 0\ncopies 0\n"


@needs_root
def test_a_setuid_program_keeps_its_privileges(box, least_samples=100):
    box.cc("stopped")
    box.sh("cp stopped setuid; chmod 4755 setuid")
    if os.statvfs(box.path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    box.prefix = NOBODY
    assert box.record("--rate", "5000", "./stopped", "runs_setuid").count() > least_samples


@pytest.mark.statistical
def test_a_leak_sanitizer_gives_its_usual_verdict(box):
    box.cc("stopped", "-fsanitize=address")
    script = "for i in $(seq 40); do ./stopped nothing; echo $?; ./stopped leaks; done; true"
    profile = box.record("--rate", "5000", "sh", "-c", script)
    # About one check in 2,000 still meets a stop, so three of these 80 do once in 10^5 runs.
    failed = profile.err.count("LeakSanitizer has encountered a fatal error")
    assert failed <= 2
    leaks = profile.err.count("LeakSanitizer: detected memory leaks")
    clean = profile.out.split().count("0")
    assert clean <= 40 and leaks <= 40 and clean + leaks + failed == 80


def test_the_target_runs_on_when_sonde_is_killed(box):
    box.cc("split")
    for attempt in range(8):
        process = box.start("record", "-o", f"{attempt}.sonde", "-r", "10000", "./split", "0.4")
        time.sleep(0.2)
        process.send_signal(signal.SIGKILL)
        assert "heavy" in process.communicate(timeout=30)[0]


def test_a_process_that_cannot_be_traced_is_reported(box):
    box.prefix = NOBODY if IS_ROOT else []
    script = (
        "import ctypes, time\nctypes.CDLL(None).prctl(4, 0)\nwhile time.process_time() < 0.4: 0"
    )
    profile = box.record("/usr/bin/python3", "-c", script)
    assert re.search(r"warning: cannot attach to \d+ \(python3\): .*undumpable", profile.err)
    assert re.search(r"missing: .* may not be traced", profile.err)


@needs_libraries
def test_auto_takes_signal_where_ptrace_is_forbidden_too(lab):
    lab.cc("split")
    lab.cc("deny_perf", "-DAND_PTRACE")
    lab.options, lab.prefix = [], ["./deny_perf"]
    profile = lab.record("./split", "0.4")
    assert re.search(r"sonde: using the signal engine. Not perf: .*seccomp", profile.err)
    assert profile.seconds(*SPLIT_STACK) > 0.3

    doctor = lab.run("doctor").out
    assert re.search(r"^perf +fails +a seccomp filter forbids perf_event_open.*Allow", doctor, re.M)
    for engine in "timer", "suspend":
        assert re.search(rf"^{engine} +fails +a seccomp filter forbids ptrace.*Allow", doctor, re.M)
    assert re.search(r"^signal +works +\d+ samples", doctor, re.M)
    assert "will use the signal engine" in doctor

    lab.cc("split", "-static")
    refusal = lab.run("record", "./split", status=1)
    assert "no engine can record this" in refusal.err and "linked statically" in refusal.err
    assert refusal.out == ""
