"""Running processes and cgroups, crowds of threads and processes, and snapshots."""
import json
import os
import pathlib
import re
import signal
import statistics
import threading

import pytest

from clocks import stop_the_clock
from conftest import NOBODY, needs_root, slow, unsanitized, wait_for
from firefox import having, share_tolerance
from phases import KERNEL_SHARE, about_seconds, seconds_tolerance
from processes import await_sleep, state_of, status_of, tasks_of
from test_accuracy import SPLIT_STACK


def attach(box, *arguments):
    """Returns once samples are being taken."""
    process = box.start("record", *map(str, arguments))
    while "sonde: recording" not in (line := process.stderr.readline()):
        assert line, "it never began"
    return process


def test_present_and_later_threads_and_children(anyone, sampler, serve):
    anyone.hold("hold-thread", "hold-child")
    target = serve("./service", "grows")
    other = serve("./service", "varied")
    recorder = attach(anyone, "-p", target.pid, "-p", other.pid)
    target.stdin.write(b"\n")

    def has_all_threads(profile):
        return len(profile.threads_with("early")) == 2 and profile.count("late_thread") > 0

    goals = {"hold-thread": has_all_threads, "hold-child": having(1, "late_child")}
    anyone.release_at(goals, recorder)
    assert target.stdout.readline() == b"ready\n"
    profile = anyone.interrupt(recorder)
    profile.assert_whole("start_thread", "early")
    profile.assert_whole("start_thread", "late_thread")
    profile.assert_whole("main", "grows", "late_child")
    runners = [(t["name"], int(t["pid"])) for t in profile.threads_with("early")]
    assert sorted(runners) == sorted([("runner", target.pid), ("runner", other.pid)])
    assert target.poll() is None and other.poll() is None


@pytest.mark.statistical
def test_later_threads_and_children_have_all_of_their_time(anyone, sampler, serve):
    target = serve("./service", "grows", "0.3")
    rate = 2000
    recorder = attach(anyone, "-r", rate, "-p", target.pid)
    target.stdin.write(b"\n")
    assert target.stdout.readline() == b"ready\n"
    profile = anyone.interrupt(recorder)
    for function in "late_thread", "late_child":
        # What the timer engine could not sample is in the same thread, under a cut.
        (thread,) = profile.threads_with(function)
        assert sum(thread["samples"]["weight"]) / rate == about_seconds(anyone, 0.3, rate)
        if sampler == "timer":
            # It gives up samples that could do harm, but must take most.
            assert profile.seconds(function) > 0.3 / 2
        else:
            assert profile.seconds(function) == about_seconds(anyone, 0.3, rate, KERNEL_SHARE * 0.3)


CHAINS = {f"chain{n}" for n in range(8)}


def record_relay(box, target, function, *options):
    """Attaches while threads come and go, until every chain has a sample in the function."""
    recorder = attach(box, *options, "-p", target.pid)
    box.await_profile(lambda p: {t["name"] for t in p.threads_with(function)} >= CHAINS, recorder)
    return box.interrupt(recorder)


def test_no_thread_is_missed_while_threads_come_and_go(box, sampler, serve):
    profile = record_relay(box, serve("./service", "relay"), "pass_on")
    assert sum(thread["name"] == "sleeper" for thread in profile.threads) == 100


def test_no_thread_is_counted_twice_while_threads_come_and_go(box, serve):
    target = serve("./service", "relay")
    for _ in range(2):
        options = "-e", "page-faults", "-c", "1", "--stack-copy", "512"
        profile = record_relay(box, target, "touch_page", *options)
        has_it, counts = profile.rows_with("touch_page"), {name: [] for name in CHAINS}
        for thread in profile.threads_with("touch_page"):
            count = sum(bool(has_it[n]) for n in thread["samples"]["stack"] if n is not None)
            counts.get(thread["name"], []).append(count)
        # A thread that got two sets of events would pass both on to the rest of its chain.
        assert [statistics.median(counts[name]) for name in CHAINS] == [1] * 8


@pytest.mark.statistical
@unsanitized
# bpf has no event for each thread that could be doubled, and its samples of 5 ms vary by chance.
@pytest.mark.parametrize("sampler", ["perf", "timer"], indirect=True)
def test_no_thread_that_comes_and_goes_has_more_time_than_it_ran(box, sampler, serve):
    target = serve("./service", "relay")
    for _ in range(3):
        profile = record_relay(box, target, "pass_on")
        times = [sum(t["samples"]["weight"]) for t in profile.threads if t["name"] in CHAINS]
        # None runs for much more than 5 ms.
        assert sum(round(time) > 8 for time in times) <= 1, times


@pytest.mark.parametrize("rounds", [10, pytest.param(200, marks=[slow, unsanitized])])
def test_a_server_keeps_answering_through_many_attachments(box, sampler, serve, rounds):
    target = serve("./service", "echo")
    kept = ("TracerPid", "SigBlk", "SigIgn", "SigCgt", "SigPnd", "ShdPnd", "FDSize", "VmSize")
    before = status_of(target.pid, *kept)
    answers, is_done = [], threading.Event()

    def ask():
        while not is_done.is_set() and target.stdin.write(b"x"):
            answers.append(target.stdout.read(1))

    client = threading.Thread(target=ask)
    client.start()
    try:
        for turn in range(rounds):
            waits = ["--off-cpu"] * (turn % 2)
            box.run("record", "-p", str(target.pid), "-d", "0.005", "-o", "x.folded", *waits)
            answered = len(answers)
            wait_for(lambda: len(answers) > answered)
    finally:
        is_done.set()
        client.join()
    assert set(answers) == {b"x"}
    # A thread that has not run since its last sample can still have that signal pending.
    wait_for(lambda: status_of(target.pid, *kept) == before)
    assert not any("stop" in line for line in status_of(target.pid, "State"))


def test_a_target_that_exits_is_reported_and_saved(box, sampler, serve):
    box.cc("split")
    box.hold()
    target = serve("./split", "0", waits=False)
    profile = box.record_until(having(1, SPLIT_STACK), "-p", str(target.pid))
    assert f"{target.pid} (split) has exited" in profile.err
    profile.assert_whole(*SPLIT_STACK)
    assert target.wait() == 0


def test_a_process_whose_main_thread_has_exited(box, sampler, serve):
    box.cc("threads")
    box.hold()
    target = serve("./threads", "phases", "0", waits=False)
    wait_for(lambda: state_of(target.pid) == "Z")
    profile = box.record_until(
        lambda so_far: len(so_far.threads_with("parallel")) == 4, "-p", str(target.pid)
    )
    profile.assert_whole("start_thread", "parallel")


def test_a_deleted_program(anyone, sampler, serve):
    target = serve("./service", "varied")
    os.remove(anyone / "service")
    recorder = attach(anyone, "-p", target.pid)
    anyone.await_profile(having(5), recorder)
    anyone.interrupt(recorder).assert_whole("start_thread", "early")


@needs_root
def test_files_are_found_in_the_targets_own_mount_namespace(box, sampler, serve):
    box.cc("host")
    box.cc("plugin", "-shared -fPIC -DNAME=inside", "inside.so")
    box.cc("plugin", "-shared -fPIC -DNAME=outside", "outside.so")
    box.sh("mkdir root; cp outside.so root/kept.so; cp outside.so root/gone.so")
    script = (
        "mount -t tmpfs none root; cp inside.so root/kept.so; cp inside.so root/gone.so;"
        "exec ./host load root/gone.so do 'rm root/gone.so; echo ready; read x' first"
        " load root/kept.so second"
    )
    target = serve("unshare", "-m", "sh", "-ec", script)
    recorder = attach(box, "-p", target.pid)
    callers = "first", "second"
    # Only the recorder can reach the libraries, so a reader of its journal has no names for them.
    goals = {f"hold-{caller}": having(5, caller) for caller in callers}
    box.hold(*goals)
    target.stdin.write(b"\n")
    box.release_at(goals, recorder)
    profile = box.profile_of(recorder)
    assert profile.weight("outside") == 0
    for caller in callers:
        assert profile.weight(caller, "run", "inside") > 0


def refusal(box, pid, *options):
    errors = [
        box.run(command, *(options if command == "record" else []), "-p", str(pid), status=1).err
        for command in ("record", "snapshot")
    ]
    assert box.names("profile*") == []
    return errors


def test_refusals_name_their_cause(box, serve):
    target = serve("./service", "varied")
    tid = max({int(task.name) for task in tasks_of(target.pid)} - {target.pid})
    assert all("there is no such process" in e for e in refusal(box, 2**22 + 1))
    assert all(f"Its process is {target.pid}" in e for e in refusal(box, tid))
    zombie = serve("true", waits=False)
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert all("it has exited" in e for e in refusal(box, zombie.pid))
    for arguments in ["-p", "x"], ["-p", "0"], ["-p", ""], ["-p", "5", "true"], ["-a", "-p", "5"]:
        box.run("record", *arguments, status=2)


def test_a_traced_process_is_refused_with_its_tracers_name(box, serve):
    script = (
        "import ctypes, subprocess\nchild = subprocess.Popen(['cat'])\n"
        "ctypes.CDLL(None).ptrace(0x4206, child.pid, 0, 0)\n"
        "print(f'ready\\n{child.pid}', flush=True)\nchild.wait()"
    )
    tracer = serve("/usr/bin/python3", "-c", script)
    errors = refusal(box, int(tracer.stdout.readline()), "--engine", "suspend")
    tracer.stdin.close()
    assert all(f"already traced by {tracer.pid} (python3)" in e for e in errors)


@needs_root
def test_another_users_process_is_refused(box, serve):
    target = serve("./service", "varied")
    box.prefix = NOBODY
    for error in refusal(box, target.pid):
        assert f"cannot attach to {target.pid} (service): it runs as another user" in error


# The suspend engine looks at some 30,000 threads a second, and finds one in 2,000 at work.
CROWD_SECONDS = 15


def assert_bursts_have_their_shares(profile, expected_samples):
    both = profile.weight("bursts", "often") + profile.weight("bursts", "seldom")
    assert both > 0.5 * profile.weight("bursts")
    # Uneven weights widen the spread by up to a half.
    tolerance = 1.5 * share_tolerance(expected_samples, 2 / 3)
    assert profile.weight("often") / both == pytest.approx(2 / 3, abs=tolerance)


# The timer engine has its stops too late for bursts and processes that are as short as the next.
@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("sampler", ["perf", pytest.param("suspend", marks=slow)], indirect=True)
def test_a_thousand_bursty_threads_under_a_small_descriptor_limit(box, sampler):
    box.cc("service")
    box.prefix = ["prlimit", "--nofile=256", *(NOBODY if os.geteuid() == 0 else [])]
    # Under perf, a thread must run for a whole interval before its first sample.
    rate, seconds = ("10000", 2) if sampler == "perf" else ("1000", CROWD_SECONDS)
    profile = box.record("-r", rate, "sh", "-c", f"sleep {seconds} | ./service bursty 1000")
    assert sum(t["processName"] == "service" for t in profile.threads) == 1001
    # There are 8,000 bursts a second. One has a sample of perf's about every other time.
    assert_bursts_have_their_shares(profile, seconds * (4000 if sampler == "perf" else 15))
    assert float(re.search(r"CPU time \(([\d.]+)%", profile.err)[1]) > 50
    assert ("coarse:" in profile.err) == (profile.weight() >= 8 * profile.count())


def attach_to_a_crowd(box, serve, seconds):
    box.become_ordinary_user()
    target = serve("./service", "bursty", "1000")
    box.prefix = ["prlimit", "--nofile=256", *box.prefix]
    return box.record("-p", str(target.pid), "-d", str(seconds))


def test_attaching_falls_back_where_descriptors_run_out(box, serve):
    err = attach_to_a_crowd(box, serve, 0.01).err
    assert re.search(r"using the timer engine. .*Not perf: 1,001 threads .* ulimit -n is 256", err)


@pytest.mark.statistical
@unsanitized
@slow
def test_a_crowd_that_is_attached_to_without_perf_has_all_of_its_time(box, serve):
    profile = attach_to_a_crowd(box, serve, CROWD_SECONDS)
    used = profile.json["meta"]["sonde"]["cpuTime"] / 1000
    # Idle threads take turns to be polled, so each can gain or lose a burst at either end.
    bursts_at_the_ends = 2 * 1000 * 60e-6
    tolerance = seconds_tolerance(used, 1000) + bursts_at_the_ends
    assert profile.seconds() == pytest.approx(used, abs=tolerance)


@pytest.mark.skipif(os.cpu_count() > 4, reason="the hard limit may not suffice for so many CPUs")
def test_attaching_raises_the_descriptor_limit(box, serve):
    box.become_ordinary_user()
    target = serve("./service", "bursty", "200")
    box.prefix = ["prlimit", "--nofile=256:", *box.prefix]
    assert ", CPU clock" in box.record("-p", str(target.pid), "-d", "0.01").err


def write_makefile(box, count, seconds):
    """Only the last of its jobs can be held."""
    box.cc("split")
    jobs = " ".join(f"job{n}" for n in range(count))
    run = f"./split {seconds} >/dev/null"
    (box / "Makefile").write_text(f"all: {jobs}\n\t@{run}\n{jobs}:\n\t@HOLD=none {run}\n")


@pytest.mark.parametrize("sampler", ["perf", "suspend"], indirect=True)
def test_make_with_many_short_processes(box, sampler):
    write_makefile(box, 100, 0.002)
    profile = box.record_until(having(1, "work"), "make", "-j4")
    assert profile.weight("work") == profile.weight(*SPLIT_STACK, process="split")
    # The suspend engine polls for processes, so it can miss any of them.
    if sampler == "perf":
        assert sum(thread["processName"] == "split" for thread in profile.threads) == 101


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("sampler", ["perf", "suspend"], indirect=True)
def test_most_of_hundreds_of_short_processes_are_sampled(box, sampler):
    write_makefile(box, 300, 0.008)
    profile = box.record("make", "-j4")
    assert (
        sum(t["processName"] == "split" and t["samples"]["length"] > 0 for t in profile.threads)
        >= 270
    )
    assert profile.cut() <= 0.02 * profile.weight()


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK) or any("perf_event" in f[3] for f in mounts):
        pytest.skip("there is no writable cgroup v2 hierarchy with perf_event")
    folder = pathlib.Path(roots[0]) / f"sonde-test-{os.getpid()}"
    (folder / "inner").mkdir(parents=True)
    yield folder
    (folder / "inner").rmdir()
    folder.rmdir()


def test_a_cgroup_and_nothing_else(cgroup, box, sampler, serve):
    def join(folder, command):
        return "sh", "-c", f"echo $$ > {folder}/cgroup.procs; exec {command}"

    box.cc("split")
    inside = serve(*join(cgroup / "inner", "./service varied"))
    outside = serve("./service", "echo")
    recorder = attach(box, "--cgroup", cgroup)
    box.hold()
    late = serve(*join(cgroup, "./split 0"), waits=False)
    box.release_at({"hold": having(5, "early", SPLIT_STACK)}, recorder)
    assert late.wait() == 0
    profile = box.interrupt(recorder)
    pids = {int(t["pid"].split(".")[0]) for t in profile.threads}
    assert pids == {inside.pid, late.pid} and outside.poll() is None
    assert "is not a cgroup" in box.run("record", "--cgroup", ".", status=1).err


@pytest.mark.parametrize("flags", ["-g", "-g -fno-omit-frame-pointer"])
def test_snapshot(anyone, serve, flags):
    anyone.cc("service", flags)
    target = serve("./service", "varied")
    await_sleep(target.pid)
    # A snapshot waits only so long for a running thread to get a CPU.
    stop_the_clock(anyone)
    snapshot = json.loads(anyone.run("snapshot", "-p", str(target.pid), "--json").out)
    assert (snapshot["pid"], snapshot["name"]) == (target.pid, "service")
    threads = {thread["name"]: thread for thread in snapshot["threads"]}
    expected = {
        "service": ("waiting", "read_line"),
        "runner": ("running", "early"),
        "sleeper": ("waiting", "sleeper"),
        'a"b\n\033[31m': ("waiting", "locked_out"),
    }
    assert threads.keys() == expected.keys()
    for name, (state, function) in expected.items():
        frames = {frame["function"]: frame for frame in threads[name]["frames"]}
        assert (threads[name]["state"], threads[name]["cut"]) == (state, None)
        assert frames[function]["file"].endswith("service.c") and frames[function]["line"] > 0

    target.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    text = anyone.run("snapshot", "-p", str(target.pid)).out
    assert re.search(r"\(service\), stopped\n(    .*\n)*    read_line at .*service.c:\d+ in", text)
    assert "\033" not in text
    # A thread that a tracer lets go runs for a moment, to stop again.
    wait_for(lambda: all("T (stopped)" in line for line in status_of(target.pid, "State")))
    target.send_signal(signal.SIGCONT)
    target.stdin.close()
    assert target.wait() == 0


def test_a_snapshot_wakes_no_waiting_thread_that_has_unwind_tables(box, serve):
    target = serve("./service", "bursty", "0")
    await_sleep(target.pid)
    before = status_of(target.pid, "voluntary")
    assert "read_line" in box.run("snapshot", "-p", str(target.pid)).out
    assert status_of(target.pid, "voluntary") == before
