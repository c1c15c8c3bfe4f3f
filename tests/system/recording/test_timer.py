"""The timer engine: what it leaves in a process, and what its death at any step does to one."""
import json
import pathlib
import re
import shutil
import signal

import pytest

from conftest import WATCHDOG, build, wait_for
from firefox import having
from phases import TICK_RATE, seconds_tolerance
from processes import call_of, cpu_seconds, let_work, status_of, tasks_of
from test_attach import attach


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(
        tmp_path_factory,
        "gcc -O2 -pthread -static $P/hosts/steady.c -o steady",
        "gcc -O2 -pthread -fno-omit-frame-pointer $P/hosts/steady.c -o steady-with-frames",
        "gcc -O2 -shared -fPIC $P/wrappers/die_at_ptrace.c -o die_at_ptrace.so",
        "gcc -O2 $P/wrappers/deny_perf.c -o deny_perf",
    )


@pytest.fixture(autouse=True)
def programs(box, built):
    for path in built.iterdir():
        shutil.copy(path, box.path)


def assert_ends_intact(target):
    target.stdin.close()
    assert (target.stdout.read(), target.wait()) == (b"intact\n", 0)


def timers_of(pid):
    timers = pathlib.Path(f"/proc/{pid}/timers")
    if not timers.exists():
        pytest.skip("this kernel does not list a process's timers")
    return timers


def dying_at(step):
    return ["./deny_perf", "env", "LD_PRELOAD=./die_at_ptrace.so", f"DIE_AT={step}"]


# Making a thread's timers takes 29 steps. A command has them made at its exec, and then once more.
def test_a_command_is_intact_at_whichever_step_sonde_is_killed(box, serve):
    for step in range(1, 75):
        command = [box.sonde, "record", "-o", f"{step}.sonde", "./steady", "registers"]
        recorder = serve(*command, prefix=dying_at(step))
        assert recorder.wait(WATCHDOG) == -signal.SIGKILL
        recorder.stdin.close()
        assert recorder.stdout.read() == b"intact\n", step


def test_a_waiting_thread_is_intact_at_whichever_step_sonde_is_killed(box, serve):
    for step in range(1, 33):
        target = serve("./steady", "sleeper")
        box.prefix = dying_at(step)
        box.run("record", "-o", f"{step}.sonde", "-p", str(target.pid), status=-signal.SIGKILL)
        box.prefix = []
        # Timers that were left would fire by then.
        let_work(target.pid, 0.01)
        assert_ends_intact(target)


def test_a_process_is_sampled_without_perf_and_keeps_no_timer(box, serve):
    target = serve("./steady", "sleeper")
    timers = timers_of(target.pid)
    box.prefix = ["./deny_perf"]
    recorder = attach(box, "-p", target.pid)
    wait_for(lambda: timers.read_text().count("signal: 32") == 4)
    box.await_profile(having(1, "count_down"), recorder)
    profile = box.interrupt(recorder)
    profile.assert_called("keep_checking", "count_down")
    assert timers.read_text() == "" and set(status_of(target.pid, "Tracer")) == {"TracerPid:\t0"}
    assert_ends_intact(target)


def test_a_traced_process_runs_on_when_sonde_is_stopped(box, serve):
    target = serve("./steady", "registers")
    box.prefix = ["./deny_perf"]
    recorder = attach(box, "-p", target.pid)
    wait_for(lambda: "signal: 32" in timers_of(target.pid).read_text())
    recorder.send_signal(signal.SIGSTOP)
    let_work(target.pid, 0.1)
    # It stays stopped if it was tracing nothing at that moment.
    recorder.send_signal(signal.SIGCONT)
    box.interrupt(recorder)
    assert_ends_intact(target)


SANDBOXED = "[cut: its sandbox may forbid sampling]"


def test_a_sandbox_gets_no_timer_and_its_time_is_marked(box, serve):
    target = serve("./steady", "confined")
    box.prefix = ["./deny_perf"]
    recorder = attach(box, "-p", target.pid)
    box.await_profile(lambda so_far: so_far.seconds(SANDBOXED) > 0.05, recorder)
    assert box.interrupt(recorder).count("count_down") == 0
    summary = box.run("report", "profile.json.gz").err
    assert re.search(r" 0 samples cover.*unsampled: .*: its sandbox may forbid", summary, re.S)
    assert_ends_intact(target)


@pytest.mark.statistical
def test_a_sandbox_keeps_its_time(box, serve):
    target = serve("./steady", "confined")
    box.prefix = ["./deny_perf"]
    before = cpu_seconds(target.pid)
    recorder = attach(box, "-p", target.pid)
    let_work(target.pid, 0.4)
    seen = box.interrupt(recorder).seconds(SANDBOXED)
    tolerance = seconds_tolerance(0.4, TICK_RATE)
    assert 0.4 - tolerance < seen < cpu_seconds(target.pid) - before + tolerance


def wait_until_all_sleep(pid):
    recvfrom, epoll_wait = "45", "232"
    wait_for(lambda: {call_of(task.name) for task in tasks_of(pid)} == {recvfrom, epoll_wait})


@pytest.mark.parametrize("prefix", [[], ["./deny_perf"]], ids=["perf", "denied"])
def test_a_wait_that_a_stop_would_end_is_read_whole_without_one(anyone, serve, prefix):
    target = serve("./steady-with-frames", "fragile")
    wait_until_all_sleep(target.pid)
    before = status_of(target.pid, "voluntary")
    anyone.prefix = anyone.prefix + prefix
    threads = json.loads(anyone.run("snapshot", "-p", str(target.pid), "--json").out)["threads"]
    stacks = [[frame["function"] for frame in thread["frames"]] for thread in threads]
    assert [thread["cut"] for thread in threads] == [None, None]
    assert stacks[0][1:4] == ["await_event", "fragile", "main"] and "receive_all" in stacks[1]

    recorder = attach(anyone, "--off-cpu", "-p", target.pid)
    anyone.await_profile(having(1, "await_event", "receive_all"), recorder)
    anyone.interrupt(recorder).assert_whole("main", "fragile", "await_event")
    assert status_of(target.pid, "voluntary") == before
    assert_ends_intact(target)


def test_an_event_loop_that_waits_nowhere_else_gets_its_timers(box, serve):
    target = serve("./steady", "event_loop")
    timers = timers_of(target.pid)
    box.prefix = ["./deny_perf"]
    recorder = attach(box, "-p", target.pid)

    def is_armed_after_a_request():
        target.stdin.write(b"x")
        assert target.stdout.read(1) == b"x"
        return "signal: 32" in timers.read_text()

    wait_for(is_armed_after_a_request)
    box.interrupt(recorder)
    assert_ends_intact(target)
