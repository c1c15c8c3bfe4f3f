"""--off-cpu, against a program's own clocks."""
import json
import os
import re
import signal
import time

import pytest

from conftest import repeated, unsanitized, wait_for
from firefox import having, share_tolerance
from phases import KERNEL_SHARE, about_seconds, seconds_tolerance
from processes import await_sleep, state_of
from test_accuracy import own_clocks
from test_attach import attach

# Some of the time of short waits is marked as not seen.
BIAS_OF_SHORT_WAITS = 0.03


def assert_true_shares(box, profile, unit):
    clocks = own_clocks(profile.out)
    total = sum(clocks.values())
    for name, seconds in clocks.items():
        share = seconds / total
        tolerance = BIAS_OF_SHORT_WAITS + share_tolerance(1000 * total, share)
        assert profile.weight(name) / profile.weight() == pytest.approx(share, abs=tolerance)
    # The main thread does not time its wait for the last turns: three holds, a nap and some work.
    last_turns = (3 * 3 + 1.5) * unit
    assert profile.seconds() == about_seconds(box, total, 1000, over_by=last_turns)
    assert profile.cut() <= 0.05 * profile.weight()
    assert profile.weight("start_thread", "contend", "nap") == profile.weight("nap")


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("flags", ["", "-fno-omit-frame-pointer"], ids=["tables", "frame-pointers"])
@pytest.mark.parametrize("microseconds", ["200", "5000"])
def test_wall_shares_of_a_lock_bound_program(anyone, sampler, flags, microseconds):
    anyone.cc("locks", flags)
    profile = anyone.record("--off-cpu", "./locks", "1.5", microseconds)
    assert_true_shares(anyone, profile, int(microseconds) / 1e6)
    # One stop starts its time-out again, and a stop at each look would never let it end.
    assert own_clocks(profile.out)["wait_in_epoll"] < 1.7


def test_a_threads_wall_time_never_exceeds_its_life(anyone, sampler):
    anyone.cc("turns")
    profile = anyone.record("--off-cpu", "./turns", "5000")
    threads = json.loads(anyone.run("report", "profile.json.gz", "--json").out)["threads"]
    cpu = json.loads(anyone.run("report", "profile.json.gz", "--json", "--metric", "cpu").out)
    for thread in profile.threads:
        life = (thread["unregisterTime"] or cpu["duration"] / 1e6) - thread["registerTime"]
        wall, on_cpu = (
            sum(row["total"] for row in rows if row["tid"] == thread["tid"]) / 1e6
            for rows in (threads, cpu["threads"])
        )
        # The file rounds each row's times.
        assert wall <= max(life, on_cpu) * 1.001 + 0.01


@pytest.mark.statistical
@unsanitized
def test_a_long_wait_keeps_its_length_beside_many_short_ones(anyone, sampler):
    anyone.cc("turns")
    profile = anyone.record("--off-cpu", "./turns", "20000", "0.5")
    assert profile.seconds("nap") == about_seconds(anyone, float(profile.out), 1000)


def collapsed(box, *arguments):
    lines = box.run("report", *arguments, "-f", "collapsed").out.splitlines()
    return lambda name: sum(int(line.split()[-1]) for line in lines if f";{name}" in line)


def test_a_lock_bound_program_has_whole_stacks_for_each_wait(box, sampler):
    box.cc("locks")
    runs = [("start_thread", "contend", name) for name in ("wait_for_lock", "hold_lock", "nap")]
    profile = box.record_until(having(1, *runs), "--off-cpu", *repeated("./locks", "0"))
    assert profile.weight("start_thread", "contend", "nap") == profile.weight("nap")


# In service.c, threads that have waited since before the attachment, and one that never does.
WAITS = ("main", "varied", "read_line"), ("sleeper",), ("locked_out",)
ALL_SEEN = having(3, *WAITS, "early")


def attach_to_waiting_threads(box, serve, *options):
    target = serve("./service", "varied")
    await_sleep(target.pid)
    return attach(box, "--off-cpu", "-p", target.pid, *options)


def test_both_metrics_survive_every_format(box, serve):
    def totals(name, metric):
        report = json.loads(box.run("report", name, "--json", "--metric", metric).out)
        return {row["function"]: row["total"] for row in report["functions"]}

    recorder = attach_to_waiting_threads(box, serve, "-o", "waits.sonde")
    box.await_profile(ALL_SEEN, recorder, "waits.sonde")
    recorder.send_signal(signal.SIGINT)
    assert re.search(r"CPU time \([\d.]+%\) and [\d.]+ m?s of waiting", box.finish(recorder).err)
    wall, cpu = totals("waits.sonde", "wall"), totals("waits.sonde", "cpu")
    assert wall["sleeper"] > 0 and cpu.get("sleeper", 0) == 0 and wall["early"] >= cpu["early"] > 0
    for name in "waits.json.gz", "waits.pb.gz":
        box.run("report", "waits.sonde", "-o", name)
        assert totals(name, "wall") == pytest.approx(wall, rel=1e-4)
        assert totals(name, "cpu") == pytest.approx(cpu, rel=1e-4)


@pytest.mark.statistical
@unsanitized
def test_both_metrics_agree_with_the_programs_clocks(box):
    box.cc("locks")
    profile = box.record("--off-cpu", "./locks", "2", "5000")
    wall = collapsed(box, "profile.json.gz")
    cpu = collapsed(box, "profile.json.gz", "--metric", "cpu")
    waited = own_clocks(profile.out)["wait_in_epoll"]
    assert wall("wait_in_epoll") / 1000 == pytest.approx(waited, abs=seconds_tolerance(2, 1000))
    assert cpu("wait_in_epoll") <= 2
    # Each turn works for 2.5 intervals, so it has two samples or three.
    worked = 1000 * float(re.search(r"work on a CPU: (\S+)", profile.err)[1])
    turns = worked / 2.5
    assert cpu("work") == box.cpu_time(worked, abs=turns * share_tolerance(turns), per_second=1000)


@pytest.mark.statistical
@unsanitized
def test_a_long_wait_is_spread_over_the_firefox_timeline(box, sampler):
    box.cc("locks")
    profile = box.record("--off-cpu", "./locks", "1")
    samples = profile.threads[0]["samples"]
    waits = [w for w, cpu in zip(samples["weight"], samples["threadCPUDelta"]) if cpu == 0]
    assert len(waits) >= 5 and max(waits) < 300
    part = collapsed(box, "profile.json.gz", "--time-range", "0.33-0.58")
    # The range lies within one wait, whose length comes from clocks, so chance has no part in this.
    assert part("wait_in_epoll") == pytest.approx(250, abs=15)


def test_threads_that_were_waiting_before_the_attachment(anyone, sampler, serve):
    anyone.cc("service", "-fno-omit-frame-pointer")
    recorder = attach_to_waiting_threads(anyone, serve)
    # A long wait has several samples, since it is written in parts while it lasts.
    anyone.await_profile(ALL_SEEN, recorder)
    profile = anyone.interrupt(recorder)
    for run in WAITS:
        profile.assert_whole(*run)
    (thread,) = profile.threads_with("sleeper")
    assert set(profile.cpu_times(thread, "sleeper")) == {0}
    stacks = [s for s in profile.frame_stacks(thread) if "sleeper" in profile.user_stack(s)]
    assert {profile.category(stack[-1]) for stack in stacks} == {"Waiting"}
    assert all("nanosleep" in profile.name(stack[-1]) for stack in stacks)


@pytest.mark.statistical
@unsanitized
def test_threads_that_were_waiting_have_the_whole_duration(anyone, sampler, serve):
    anyone.cc("service", "-fno-omit-frame-pointer")
    target = serve("./service", "varied")
    profile = anyone.record("--off-cpu", "-p", str(target.pid), "-d", "0.5")
    for run in WAITS:
        assert profile.seconds(*run) == about_seconds(anyone, 0.5, 1000)
    assert profile.seconds("early") == about_seconds(anyone, 0.5, 1000, KERNEL_SHARE * 0.5)
    assert target.poll() is None


def test_time_that_passes_while_the_recorder_is_stopped_is_marked_unseen(box):
    box.cc("split")
    box.hold()
    arguments = ["record", "--engine", "suspend", "--off-cpu", "./split", "0"]
    recorder = box.start(*arguments, start_new_session=True)
    box.await_profile(having(1, "work"), recorder)
    os.killpg(recorder.pid, signal.SIGSTOP)
    wait_for(lambda: state_of(recorder.pid) == "T")
    time.sleep(0.6)
    os.killpg(recorder.pid, signal.SIGCONT)
    box.release_at({"hold": lambda so_far: so_far.cut("wait not seen") > 450}, recorder)
    assert box.profile_of(recorder).weight("[cut: wait not seen]") > 450
