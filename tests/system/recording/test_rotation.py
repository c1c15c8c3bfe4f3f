"""Recording without end: periods, the room that they take, and the budget."""
import contextlib
import os
import pathlib
import re
import signal
import subprocess
import time

import pytest

from conftest import BPF, BRIEF, needs_libraries, needs_root, unsanitized, wait_for
from firefox import having
from heaps import MIB, Amounts
from phases import TICK_RATE, about_seconds, seconds_tolerance
from processes import Reader
from test_accuracy import SPLIT_STACK, own_total
from test_attach import attach
from test_jit import PHASES

UNLIMITED = "--cpu-budget", "0", "--max-files", "10000"
SHORT_PERIODS = "--rotate", "0.1", *UNLIMITED
ENGINES = [BPF, "perf", "suspend", pytest.param("signal", marks=needs_libraries)]


def numbered(box, pattern="profile.*.json.gz"):
    return sorted(box.names(pattern), key=lambda name: int(re.search(r"\d+", name)[0]))


def periods(box):
    return [box.profile(name) for name in numbered(box)]


def await_periods(box, count, goal):
    """Returns once that many of the saved periods meet the goal."""
    verdicts = {}

    def has_enough():
        for name in set(numbered(box)) - set(verdicts):
            verdicts[name] = bool(goal(box.profile(name)))
        return sum(verdicts.values()) >= count

    wait_for(has_enough)


def rotate_until(box, count, goal, *arguments):
    """Holds the command until that many periods meet the goal, and returns the recorder."""
    box.hold()
    recorder = box.start("record", *SHORT_PERIODS, *arguments)
    await_periods(box, count, goal)
    box.release()
    return box.finish(recorder)


def start_idle(box, *options):
    """Starts a recording whose command waits until `finish` closes its input."""
    return box.start("record", *options, "cat", stdin=subprocess.PIPE)


@pytest.mark.parametrize("engine", ENGINES)
def test_each_period_stands_alone(box, engine):
    box.cc("split")
    rotate_until(box, 3, having(1, "work"), "--engine", engine, "./split", "0")
    profiles = periods(box)
    assert numbered(box) == [f"profile.{i + 1}.json.gz" for i in range(len(profiles))]
    assert not box.names("*.sonde")
    at_work = [profile for profile in profiles if profile.count("work")]
    for profile in at_work:
        profile.assert_whole(*SPLIT_STACK)
    assert not any("sonde" in thread["processName"] for p in at_work[1:] for thread in p.threads)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("engine", ENGINES)
def test_no_time_is_lost_between_periods(box, engine):
    box.cc("split")
    samples, rate = 2500, TICK_RATE if engine == "signal" else 1000
    options = "--engine", engine, "--rotate", "0.4", "-r", str(rate), *UNLIMITED
    total = own_total(box.run("record", *options, "./split", str(samples / rate)).out)
    profiles = periods(box)
    assert len(profiles) >= 4
    assert all(profile.weight(*SPLIT_STACK) > 0.9 * profile.weight() for profile in profiles[1:-1])
    assert sum(profile.seconds() for profile in profiles) == about_seconds(box, total, rate)


@needs_libraries
def test_no_period_holds_more_time_than_it_says_was_used(box):
    box.cc("split", "-static")
    box.cc("wrappers/deny_perf")
    box.prefix = ["./deny_perf"]
    err = rotate_until(box, 4, having(1, "work"), "sh", "-c", "./split 0; true").err
    shares = re.findall(r"CPU time \(([\d.]+)%\)", err)
    # Weights that are within 1% of the total are left as they are.
    assert shares and max(map(float, shares)) <= 101


def test_not_one_event_is_lost_or_doubled_at_a_boundary(box):
    box.cc("drips")
    options = "-e", "page-faults", "-c", "1", "--stack-copy", "512"
    touched = int(rotate_until(box, 2, having(1, "drip"), *options, "./drips").out)
    assert sum(profile.weight("main", "drip") for profile in periods(box)) == touched


def test_an_attached_process_and_its_waits_until_sigterm(box, serve, sampler):
    recorder = attach(box, "-p", serve("./service", "varied").pid, "--off-cpu", *SHORT_PERIODS)
    # It has been in one wait since before the first period.
    await_periods(box, 2, having(1, "sleeper"))
    recorder.terminate()
    assert "at 99 Hz" in box.finish(recorder).err and not box.names("*.sonde")


@pytest.mark.statistical
@unsanitized
def test_a_long_wait_fills_each_period(box, serve, sampler):
    service = serve("./service", "varied")
    rate = 5000
    recorder = attach(box, "-p", service.pid, "-r", rate, "--rotate", 0.5, "--off-cpu", *UNLIMITED)
    wait_for(lambda: len(numbered(box)) >= 3)
    recorder.terminate()
    box.finish(recorder)
    second = periods(box)[1]
    duration = second.json["meta"]["profilingEndTime"] - second.json["meta"]["profilingStartTime"]
    tolerance = seconds_tolerance(0.5, rate)
    assert second.seconds("sleeper") == pytest.approx(duration / 1000, abs=tolerance)


def test_processes_that_have_ended_are_in_no_later_period(box):
    box.cc("split")
    box.sh("cp split early")
    script = f"HOLD=none ./early {BRIEF}; ./split 0"
    rotate_until(box, 2, lambda period: period.weight("work", process="split"), "sh", "-c", script)
    *earlier, last = periods(box)
    assert any(t["processName"] == "early" for period in earlier for t in period.threads)
    assert "early" not in str(last.json)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_jit_code_keeps_its_name_in_later_periods(box, kind):
    box.cc("jit")
    box.hold(*(f"hold-{caller}" for caller in PHASES))
    recorder = box.start("record", *SHORT_PERIODS, "-r", "500", "./jit", kind)
    for caller, name in PHASES.items():
        await_periods(box, 2, having(1, (caller, name)))
        box.release(f"hold-{caller}")
    os.unlink(box / box.finish(recorder).out.strip())
    for profile in periods(box):
        assert profile.weight("first", "two") == profile.weight("second", "one") == 0


@needs_libraries
def test_the_heap_is_whole_in_each_period_and_allocations_count_once(lab):
    script = "import sys; kept = [bytes(1 << 20) for _ in range(64)]; sys.stdin.read()"
    # At this interval, each of these blocks is sampled and stands for itself alone.
    options = "--heap", "--heap-interval", "4096", *SHORT_PERIODS, "-o", "p.%n.pb.gz"
    recorder = lab.start(
        "record", *options, "/usr/bin/python3", "-c", script, stdin=subprocess.PIPE
    )
    live = {}

    def is_whole_twice():
        for name in set(lab.names("p.*.pb.gz")) - set(live):
            live[name] = Amounts(lab, name).total() / MIB
        return sum(amount >= 64 for amount in live.values()) >= 2

    wait_for(is_whole_twice)
    lab.finish(recorder)
    allocated = sum(Amounts(lab, name, "alloc-bytes").total() for name in lab.names("p.*")) / MIB
    # Python itself allocates about 3 MiB.
    assert max(live.values()) < 70 and 64 <= allocated < 72


def test_only_the_newest_files_of_the_pattern_stay_and_a_restart_goes_on(box):
    (box / "p-notes.pb.gz").write_text("mine")
    options = "--rotate", "0.1", "--max-files", "3", "-o", "p-%n.pb.gz"
    recorder = start_idle(box, *options)
    wait_for(lambda: any(int(name[2:-6]) > 3 for name in box.names("p-[0-9]*.gz")))
    box.finish(recorder)
    first = numbered(box, "p-[0-9]*")
    box.run("record", *options, "true")
    second = numbered(box, "p-[0-9]*")
    assert len(first) == len(second) == 3 and "p-1.pb.gz" not in first
    assert first[0] not in second and second[-1] not in first and (box / "p-notes.pb.gz").exists()


def test_the_bytes_are_bounded_and_names_take_the_time(box):
    recorder = start_idle(box, "--rotate", "0.1", "--max-bytes", "8K", "-o", "%t.json")
    log = Reader(recorder.stderr.fileno())
    oldest = log.expect(r"saved (\S+):")[1]
    wait_for(lambda: not (box / oldest).exists())
    box.finish(recorder)
    names = box.names("*.json")
    assert names and sum((box / name).stat().st_size for name in names) <= 8192
    assert all(re.match(r"\d{8}T\d{6}", name) for name in names)


def test_the_period_of_a_killed_recorder_is_finished_by_the_next(box, serve):
    recorder = attach(box, "-p", serve("./service", "varied").pid, "--rotate", 60)
    box.await_profile(having(1, "early"), recorder, "profile.1.json.gz.sonde")
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    assert "an earlier recording has left" in box.run("record", "--rotate", "60", "true").err
    assert periods(box)[0].weight("early") > 0 and len(box.names("profile*")) == 2


@needs_root
@pytest.mark.parametrize("loses", [False, pytest.param(True, marks=pytest.mark.statistical)])
def test_it_goes_on_after_a_full_disk_and_counts_what_that_cost(box, loses):
    """A slow finisher can save every period from memory. tests/unit/session counts exact losses."""
    box.cc("split")
    box.hold()
    (box / "small").mkdir()
    mount = 'mount -t tmpfs -o size=256k none small; exec "$@"'
    box.prefix = ["unshare", "--mount", "sh", "-ec", mount, "sh"]
    recorder = box.start("record", "-v", *SHORT_PERIODS, "-o", "small/p.pb.gz", "./split", "0")
    log = Reader(recorder.stderr.fileno())
    log.expect("saved ")
    small = pathlib.Path(f"/proc/{recorder.pid}/cwd/small")
    journals = set()

    def fill_through_periods():
        # Each period that is finished frees its journal's blocks.
        with contextlib.suppress(OSError), open(small / "filler", "ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        journals.update(path.name for path in small.glob("*.sonde"))
        return len(journals) >= 6

    wait_for(fill_through_periods)
    log.expect("No space left on device")
    (small / "filler").unlink()
    log.expect("being written again")
    log.expect(r"lost: [\d,]+ sample" if loses else "saved ")
    box.release()
    box.finish(recorder)


def test_a_command_that_still_runs_has_its_cpu_time_counted_once(box):
    box.cc("split")
    box.hold()
    began = time.monotonic()
    profile = box.record("--duration", "0.3", "./split", "0")
    # One thread cannot use more than the time that has passed.
    assert profile.json["meta"]["sonde"]["cpuTime"] / 1000 < time.monotonic() - began


def test_the_log_of_a_rotation_says_once_that_the_rate_was_lowered(box):
    recorder = start_idle(box, "--rotate", "0.1", "-r", "2000", "--cpu-budget", "0.001")
    await_periods(box, 2, lambda p: "rate was lowered" in str(p.json["meta"]["sonde"]["warnings"]))
    assert box.finish(recorder).err.count("the rate was lowered") == 1


def error_of_steps(rate, seconds):
    """The budget can quarter the rate each second, and each end of a step errs by an interval."""
    return sum(2 * 4**step / rate for step in range(seconds))


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("engine", ["perf", "suspend"])
def test_over_its_budget_the_rate_falls_and_the_weights_stay_true(box, engine):
    box.cc("split")
    options = "--engine", engine, "-r", "2000", "--cpu-budget", "0.01"
    profile = box.record(*options, "./split", "3")
    assert "the rate was lowered" in profile.err and profile.count() < 0.6 * profile.weight()
    tolerance = seconds_tolerance(3, 2000) + error_of_steps(2000, 3)
    assert profile.seconds() == box.cpu_time(own_total(profile.out), abs=tolerance)


@pytest.mark.statistical
@needs_libraries
def test_the_library_has_the_same_guard(lab, engine):
    lab.cc("split")
    out = lab.preload("./split", 3, engine=engine, rate=250, cpu_budget=0.001).out
    profile = lab.convert("profile.json.gz")
    # The rate falls to a quarter within two seconds, which leaves at most 0.75 of the samples.
    assert "the rate was lowered" in profile.err and profile.count() < 0.8 * profile.weight()
    assert profile.seconds() == lab.cpu_time(own_total(out), abs=error_of_steps(250, 3))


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
