"""Recording without end: periods, the room that they take, and the budget."""
import os
import re
import signal

import pytest

from conftest import needs_libraries, needs_root, unsanitized, wait_for
from heaps import MIB, Amounts, about
from test_accuracy import SPLIT_STACK, own_clocks
from test_attach import attach

pytestmark = unsanitized
UNLIMITED = "--cpu-budget", "0"


def numbered(box, pattern="profile.*.json.gz"):
    return sorted(box.names(pattern), key=lambda name: int(re.search(r"\d+", name)[0]))


def periods(box):
    return [box.profile(name) for name in numbered(box)]


@pytest.mark.parametrize("engine", ["perf", "suspend", "signal"])
def test_each_period_stands_alone_and_nothing_is_lost_between_them(lab, engine):
    lab.cc("split")
    options = "--engine", engine, "--rotate", "0.4", "-r", "250", *UNLIMITED
    process = lab.run("record", *options, "./split", "2")
    profiles = periods(lab)
    assert numbered(lab) == [f"profile.{i + 1}.json.gz" for i in range(len(profiles))]
    assert len(profiles) >= 4 and not lab.names("*.sonde")
    assert all(profile.weight(*SPLIT_STACK) > 0.9 * profile.weight() for profile in profiles[1:-1])
    assert not any("sonde" in thread["processName"] for p in profiles[1:] for thread in p.threads)
    total = sum(own_clocks(process.out).values())
    assert sum(profile.seconds() for profile in profiles) == lab.cpu_time(total, rel=0.04)


@needs_libraries
def test_no_period_holds_more_time_than_it_says_was_used(box):
    box.cc("split", "-static")
    box.cc("deny_perf")
    box.prefix = ["./deny_perf"]
    err = box.run("record", "--rotate", "0.1", *UNLIMITED, "sh", "-c", "./split 0.8; true").err
    shares = re.findall(r"CPU time \(([\d.]+)%\)", err)
    assert shares and max(map(float, shares)) <= 100


def test_not_one_event_is_lost_or_doubled_at_a_boundary(box):
    box.cc("faults")
    options = "-e", "page-faults", "-c", "1", "--stack-copy", "512", "--rotate", "0.1", *UNLIMITED
    script = "for i in $(seq 60); do ./faults 100; sleep 0.01; done"
    box.run("record", *options, "-o", "p.%n.folded", "sh", "-c", script)
    lines = box.sh("cat p.*.folded").splitlines()
    assert len(box.names("p.*")) > 2
    assert sum(int(line.split()[-1]) for line in lines if ";main;many" in line) == 60 * 300


def test_an_attached_process_and_its_waits_until_sigterm(box, serve, sampler):
    service = serve("./service", "varied")
    recorder = attach(box, "-p", service.pid, "--rotate", 0.5, "--off-cpu", *UNLIMITED)
    wait_for(lambda: len(numbered(box)) >= 3)
    recorder.terminate()
    err = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0 and "at 99 Hz" in err and not box.names("*.sonde")
    # It has been in one wait since before the first period.
    second = periods(box)[1]
    duration = second.json["meta"]["profilingEndTime"] - second.json["meta"]["profilingStartTime"]
    # A long wait is written in parts of up to 0.15 s, and a boundary does not divide one.
    assert second.seconds("sleeper") == pytest.approx(duration / 1000, abs=0.17)


def test_processes_that_have_ended_are_in_no_later_period(box):
    box.cc("split")
    box.sh("cp split early")
    box.run("record", "--rotate", "0.4", *UNLIMITED, "sh", "-c", "./early 0.2; ./split 1.2")
    first, *_, last = periods(box)
    assert "early" in str(first.json) and "early" not in str(last.json).replace("./early 0.2", "")


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_jit_code_keeps_its_name_in_later_periods(box, kind):
    box.cc("jit")
    process = box.run("record", "--rotate", "0.2", "-r", "500", *UNLIMITED, "./jit", kind)
    os.unlink(box / process.out.strip())
    for caller, name in ("first", "one"), ("second", "two"), ("third", "two"), ("fourth", "two"):
        named = sum(profile.weight(caller, name) for profile in periods(box))
        assert named > 0.85 * sum(profile.weight(caller) for profile in periods(box)) > 50


@needs_libraries
def test_the_heap_is_whole_in_each_period_and_allocations_count_once(heap):
    script = "import time; kept = [bytes(1 << 20) for _ in range(64)]; time.sleep(1.7)"
    options = "--heap", "--rotate", "0.5", "-o", "p.%n.pb.gz"
    heap.run("record", *options, "/usr/bin/python3", "-c", script)
    names = numbered(heap, "p.*")
    assert Amounts(heap, names[-2]).total() == about(65 * MIB, MIB)
    assert sum(Amounts(heap, name, "alloc-bytes").total() for name in names) == about(67 * MIB, MIB)


def test_only_the_newest_files_of_the_pattern_stay_and_a_restart_goes_on(box):
    (box / "p-notes.pb.gz").write_text("mine")
    options = "--rotate", "0.1", "--max-files", "3", "-o", "p-%n.pb.gz", "sleep"
    box.run("record", *options, "0.6")
    first = numbered(box, "p-[0-9]*")
    box.run("record", *options, "0.01")
    second = numbered(box, "p-[0-9]*")
    assert len(first) == len(second) == 3 and "p-1.pb.gz" not in first
    assert first[0] not in second and second[-1] not in first and (box / "p-notes.pb.gz").exists()


def test_the_bytes_are_bounded_and_names_take_the_time(box):
    box.run("record", "--rotate", "0.1", "--max-bytes", "8K", "-o", "%t.json", "sleep", "0.8")
    names = box.names("*.json")
    assert names and sum((box / name).stat().st_size for name in names) <= 8192
    assert all(re.match(r"\d{8}T\d{6}", name) for name in names)


def test_the_period_of_a_killed_recorder_is_finished_by_the_next(box, serve):
    recorder = attach(box, "-p", serve("./service", "varied").pid, "--rotate", 60)
    wait_for(lambda: "early" in box.sh("./sonde report *.sonde 2>&1 || true"))
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    assert "an earlier recording has left" in box.run("record", "--rotate", "60", "true").err
    assert periods(box)[0].weight("early") > 0 and len(box.names("profile*")) == 2


@needs_root
def test_it_goes_on_after_a_full_disk_and_counts_what_that_cost(box):
    box.cc("split")
    work = "./split 0.5; cat /dev/zero >small/filler; ./split 1; rm small/filler; ./split 1"
    (box / "work").write_text(work)
    out = box.sh(
        """mkdir small; unshare -m sh -c 'mount -t tmpfs -o size=256k none small
        ./sonde record -v --rotate 0.3 -o small/p.pb.gz sh work 2>&1; echo status $?'"""
    )
    assert re.search("No space left on device.*being written again.*status 0", out, re.S)
    assert re.search(r"lost: \d+ samples", out)


def test_the_log_of_a_rotation_says_once_that_the_rate_was_lowered(box):
    box.cc("split")
    options = "--rotate", "0.3", "-r", "2000", "--cpu-budget", "0.01"
    assert box.run("record", *options, "./split", "2").err.count("the rate was lowered") == 1


@pytest.mark.statistical
@pytest.mark.parametrize("engine", ["perf", "suspend"])
def test_over_its_budget_the_rate_falls_and_the_weights_stay_true(box, engine):
    box.cc("split")
    options = "--engine", engine, "-r", "2000", "--cpu-budget", "0.01"
    profile = box.record(*options, "./split", "3")
    assert "the rate was lowered" in profile.err and profile.count() < 0.6 * profile.weight()
    assert profile.seconds() == box.cpu_time(sum(own_clocks(profile.out).values()), rel=0.06)


@pytest.mark.statistical
@needs_libraries
def test_the_library_has_the_same_guard(lab, engine):
    lab.cc("split")
    out = lab.preload("./split", 3, engine=engine, rate=250, cpu_budget=0.001).out
    profile = lab.convert("profile.json.gz")
    # The rate falls to a quarter within two seconds, which leaves at most 0.75 of the samples.
    assert "the rate was lowered" in profile.err and profile.count() < 0.8 * profile.weight()
    assert profile.seconds() == lab.cpu_time(sum(own_clocks(out).values()), rel=0.08)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--max-files", "3"], "need --rotate"),
        (["--rotate", "0"], "--rotate"),
        (["--rotate", "1", "-o", "%n/p.json"], "not its folder"),
        (["--rotate", "1", "-o", "p%x.json"], "%"),
        (["--rotate", "1", "--service", "a"], "need --push"),
    ],
)
def test_bad_usage(box, arguments, message):
    process = box.run("record", *arguments, "echo", "ran", status=2)
    assert message in process.err and process.out == ""
