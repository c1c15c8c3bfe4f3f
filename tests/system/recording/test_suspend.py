"""The suspend engine: whole stacks, true shares, and a target that notices nothing."""
import os
import re
import signal

import pytest

from conftest import IS_ROOT, NOBODY, WATCHDOG, needs_libraries, needs_root, repeated, unsanitized
from firefox import UNSAMPLED, having, is_cut, share_tolerance
from phases import about_seconds, seconds_tolerance
from processes import let_work
from test_accuracy import SPLIT_STACK, assert_true_split, own_clocks, own_total
from test_hazards import TOGETHER, assert_plugins_are_told_apart, built  # noqa: F401
from test_identity import assert_each_under_its_own_name, plugins  # noqa: F401
from test_identity import replace_between_runs, take_turns
from test_stacks import LAYOUTS


@pytest.fixture(autouse=True)
def suspending(box):
    box.options = ["--engine", "suspend"]


@pytest.mark.statistical
@unsanitized
def test_it_is_accurate_where_seccomp_denies_perf(box):
    box.cc("split")
    box.cc("wrappers/deny_perf")
    box.prefix = [*(NOBODY if IS_ROOT else []), "./deny_perf"]
    profile = box.record("./split", "7")
    # Intervals vary by half, which makes the samples worth a twelfth fewer.
    assert_true_split(profile, 7000 * 12 / 13)
    total = own_total(profile.out)
    assert profile.seconds() == pytest.approx(total, abs=seconds_tolerance(total, 1000))


def test_it_works_where_seccomp_denies_perf(box):
    box.cc("split")
    box.cc("wrappers/deny_perf")
    box.prefix = [*(NOBODY if IS_ROOT else []), "./deny_perf"]
    box.record_until(having(20, "work"), "./split", "0").assert_whole(*SPLIT_STACK)


@pytest.mark.statistical
@unsanitized
def test_more_threads_than_cpus_keep_their_shares(box):
    box.cc("split")
    box.prefix = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    profile = box.record("./split", "1.5", "40", "16", "6")
    total = own_total(profile.out)
    share = own_clocks(profile.out)["heavy"] / total
    # The scheduler likes to switch where the program reads its clock. See docs/engines.md.
    bias_of_switches = 0.08
    # Uneven weights widen the spread by up to a half.
    tolerance = 1.5 * share_tolerance(1000 * total, share)
    error = profile.weight("work", "heavy") / profile.weight() - share
    assert -bias_of_switches - tolerance < error < tolerance
    assert profile.seconds() == pytest.approx(total, abs=seconds_tolerance(total, 1000))


@pytest.mark.parametrize("depth, bulge", [(2000, 16), (40, 200000), (20000, 16)])
def test_stacks_are_exact_at_any_depth(anyone, depth, bulge):
    anyone.cc("split")
    profile = anyone.record_until(having(5, "work"), "./split", "0", str(depth), str(bulge))
    expected = ("main", "worker", "bulge", *["descend"] * depth, "work")
    found = {(stack[0], stack[3 : 3 + len(expected)]) for stack in profile.during("work")}
    assert found == {("_start", expected)}


@pytest.mark.parametrize("layout", ["static", "static-pie", "frame-pointers"])
def test_layouts(box, layout):
    box.cc("split", LAYOUTS[layout])
    box.record_until(having(20, "work"), "./split", "0").assert_whole(*SPLIT_STACK)


def test_a_handler_on_its_own_stack_leads_back_to_the_thread(box, built):  # noqa: F811
    box.sh(f"cp {built}/* .")
    command = repeated("./hostile_threads", box.length(), "alternates")
    profile = box.record_until(having(20, "on_own_stack"), *command)
    in_handler = [stack for stack in profile.stacks() if "on_own_stack" in stack]
    assert all("alternates" in stack and not is_cut(stack) for stack in in_handler)


def test_libraries_that_take_turns_at_one_address(plugins):  # noqa: F811
    assert_each_under_its_own_name(take_turns(plugins))


# Until Sonde has seen a library go, a sample can get the wrong names, as docs/engines.md says.
@pytest.mark.statistical
def test_libraries_that_take_turns_are_told_apart_from_the_first_sample(box, built):  # noqa: F811
    box.sh(f"cp {built}/* .")
    # On our CPU, the thread swaps them between its stop and the proof of its stack.
    box.prefix = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    command = repeated("./hostile_threads", "0.03", "loads")
    profile = box.record_until(having(20, "alpha", "omega"), *command)
    assert_plugins_are_told_apart(profile)


def test_a_library_deleted_and_rebuilt_keeps_its_true_names(plugins):  # noqa: F811
    assert_each_under_its_own_name(
        replace_between_runs(plugins, "rm plugin.so; cp bbb.so plugin.so")
    )


def test_hostile_threads_run_unharmed(box, built, seconds="0.3"):  # noqa: F811
    box.sh(f"cp {built}/* .")
    cases = [*TOGETHER, "loads", "loads_slowly", "blocks", "sleeps"]
    command = repeated("./hostile_threads", seconds, *cases)
    assert box.record_until(having(100), *command).count() >= 100


@pytest.mark.statistical
def test_hostile_threads_keep_their_time_and_their_names(box, built):  # noqa: F811
    box.sh(f"cp {built}/* .")
    duration = float(os.environ.get("SONDE_SOAK_SECONDS", 3))
    cases = [*TOGETHER, "loads", "loads_slowly", "blocks", "sleeps"]
    profile = box.record("./hostile_threads", str(duration), *cases)
    used = profile.json["meta"]["sonde"]["cpuTime"] / 1000
    # Two cases start threads and processes that live for less than an interval, and may go unseen.
    unseen = 2 / len(cases) * used
    assert used >= duration and profile.seconds() == about_seconds(box, used, 1000, unseen)
    assert_plugins_are_told_apart(profile)


def record_repeatedly(box, samples, *command):
    """For programs that fail if a stop disturbs them: runs one until it has had that many stops."""

    def is_met(profile):
        return sum(n for s, n in profile.counts().items() if not UNSAMPLED & set(s[:1])) >= samples

    return box.record_until(is_met, "--rate", "5000", *repeated(*command))


@pytest.mark.parametrize("case", ["waits", "reads", "signals", "job_control", "execs_from_threads"])
def test_the_target_notices_nothing(anyone, case):
    anyone.cc("hosts/stopped")
    record_repeatedly(anyone, 100, "./stopped", case, "0.2")


def test_transfers_that_a_stop_cuts_short_are_completed(box):
    box.cc("hosts/transparent")
    profile = record_repeatedly(box, 500, "./transparent", "0.5", "writes", "receives", "copies")
    assert set(profile.out.splitlines()) == {"writes 0", "receives 0", "copies 0"}


@needs_root
def test_a_setuid_program_keeps_its_privileges(box, least_samples=100):
    box.cc("hosts/stopped")
    box.sh("cp stopped setuid; chmod 4755 setuid")
    if os.statvfs(box.path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    box.prefix = NOBODY
    record_repeatedly(box, least_samples, "./stopped", "runs_setuid", box.length("0.5"))


@pytest.mark.statistical
def test_a_leak_sanitizer_gives_its_usual_verdict(box):
    box.cc("hosts/stopped", "-fsanitize=address")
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
        box.hold()
        options = "-o", f"{attempt}.sonde", "-r", "10000"
        process = box.start("record", *options, "sh", "-c", "echo $$; exec ./split 0")
        let_work(int(process.stdout.readline()), 0.02)
        process.send_signal(signal.SIGKILL)
        process.wait()
        box.release()
        assert "heavy" in process.communicate(timeout=WATCHDOG)[0]


def test_a_process_that_cannot_be_traced_is_reported(box):
    box.prefix = NOBODY if IS_ROOT else []
    script = "import ctypes, os\nctypes.CDLL(None).prctl(4, 0)\nwhile os.path.exists('hold'): 0"
    profile = box.record_until(
        lambda so_far: "undumpable" in so_far.err and "no permission" in so_far.err,
        *("/usr/bin/python3", "-c", script),
    )
    assert re.search(r"warning: cannot attach to \d+ \(python3\): .*undumpable", profile.err)
    assert re.search(r"unsampled: .* no permission to sample", profile.err)


@needs_libraries
def test_auto_takes_signal_where_ptrace_is_forbidden_too(lab):
    lab.cc("split")
    lab.cc("wrappers/deny_perf", "-DAND_PTRACE")
    lab.options, lab.prefix = [], ["./deny_perf"]
    profile = lab.record_until(having(5, "work"), "./split", "0")
    assert re.search(r"sonde: using the signal engine. .*Not perf: .*seccomp", profile.err)
    profile.assert_whole(*SPLIT_STACK)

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
