"""--off-cpu, against a program's own clocks."""
import os
import re
import signal
import time

import pytest

from conftest import unsanitized
from test_accuracy import own_clocks


def assert_true_shares(profile):
    clocks = own_clocks(profile.out)
    total = sum(clocks.values())
    # With 3,000 samples or more, five points are over 5 standard deviations of any share.
    assert profile.weight() > 3000
    for name, seconds in clocks.items():
        assert profile.weight(name) / profile.weight() == pytest.approx(seconds / total, abs=0.05)
    assert profile.seconds() == pytest.approx(total, rel=0.05)
    assert profile.cut() <= 0.05 * profile.weight()
    assert profile.weight("start_thread", "contend", "nap") == profile.weight("nap")


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("flags", ["", "-fno-omit-frame-pointer"], ids=["tables", "frame-pointers"])
@pytest.mark.parametrize("microseconds", ["200", "5000"])
def test_wall_shares_of_a_lock_bound_program(anyone, sampler, flags, microseconds):
    anyone.cc("locks", flags)
    profile = anyone.record("--off-cpu", "./locks", "1.5", microseconds)
    assert_true_shares(profile)
    # One stop starts its time-out again, and a stop at each look would never let it end.
    assert own_clocks(profile.out)["wait_in_epoll"] < 1.7


def collapsed(box, *arguments):
    lines = box.run("report", *arguments, "-f", "collapsed").out.splitlines()
    return lambda name: sum(int(line.split()[-1]) for line in lines if f";{name}" in line)


@pytest.mark.parametrize("ending", ["sonde", "json.gz", "pb.gz"])
def test_both_metrics_survive_every_format(box, ending):
    box.cc("locks")
    name = f"waits.{ending}"
    process = box.run("record", "--off-cpu", "-o", name, "./locks", "1")
    assert re.search(r"CPU time \([\d.]+%\) and [\d.]+ s of waiting", process.err)
    clocks = own_clocks(process.out)
    wall, cpu = collapsed(box, name), collapsed(box, name, "--metric", "cpu")
    assert wall("wait_in_epoll") == pytest.approx(1000 * clocks["wait_in_epoll"], rel=0.05)
    assert cpu("wait_in_epoll") <= 2
    assert cpu("work") == pytest.approx(1000 * clocks["work"], rel=0.5)


def test_waits_show_in_the_firefox_timeline(box, sampler):
    box.cc("locks")
    profile = box.record("--off-cpu", "./locks", "1")
    samples = profile.threads[0]["samples"]
    waits = [w for w, cpu in zip(samples["weight"], samples["threadCPUDelta"]) if cpu == 0]
    assert len(waits) >= 5 and max(waits) < 300
    leaves = profile.frame_stacks(profile.threads[0]).most_common(1)[0][0]
    assert (profile.name(leaves[-1]), profile.category(leaves[-1])) == ("epoll_wait", "Waiting")
    part = collapsed(box, "profile.json.gz", "--time-range", "0.33-0.58")
    assert part("wait_in_epoll") == pytest.approx(250, abs=15)


def test_threads_that_were_waiting_before_the_attachment(anyone, sampler, serve):
    anyone.cc("service", "-fno-omit-frame-pointer")
    target = serve("./service", "varied")
    profile = anyone.record("--off-cpu", "-p", str(target.pid), "-d", "0.5")
    for run in ("main", "varied", "read_line"), ("sleeper",), ("locked_out",), ("early",):
        assert profile.seconds(*run) == pytest.approx(0.5, abs=0.1)
    assert target.poll() is None


def test_time_that_passes_while_the_recorder_is_stopped_is_marked_unseen(box):
    box.cc("split")
    arguments = ["record", "--engine", "suspend", "--off-cpu", "./split", "1"]
    recorder = box.start(*arguments, start_new_session=True)
    for action in signal.SIGSTOP, signal.SIGCONT:
        time.sleep(0.6)
        os.killpg(recorder.pid, action)
    recorder.communicate(timeout=60)
    assert box.profile().weight("[cut: wait not seen]") > 450
