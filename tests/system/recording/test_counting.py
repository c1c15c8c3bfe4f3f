"""sonde stat, sonde record -e, and the perf_event library as it is installed."""
import json
import os
import re
import signal
import statistics
import subprocess

import pytest

from conftest import (
    BRIEF,
    DENIED,
    IS_ROOT,
    LIBRARIES,
    PARANOID,
    TESTS,
    WATCHDOG,
    build,
    needs_libraries,
    needs_perf,
    needs_root,
    wait_for,
)
from phases import about_seconds

KERNEL_VERSION = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
pytestmark = pytest.mark.skipif(PARANOID > 2 and not IS_ROOT, reason=DENIED)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return build(
        tmp_path_factory,
        "gcc -O2 -no-pie $P/faults.c -o faults",
        "gcc -O2 -pthread $P/split.c -o split",
    )


@pytest.fixture(autouse=True)
def with_programs(box, programs):
    box.sh(f"cp {programs}/* .")


def stat(box, *arguments, status=0):
    box.run("stat", "--json", "-o", "stat.json", *arguments, status=status)
    results = json.loads((box / "stat.json").read_text())
    return {**results, **{event["name"]: event for event in results["events"]}}


def breakpoint_on_watched(box):
    name = "mem:0x{}/8:w:u".format(box.sh("nm faults | grep watched").split()[0])
    if (event := stat(box, "-e", name, "true")[name])["status"] != "counted":
        pytest.skip(event["reason"])
    return name


@needs_perf
def test_stat_agrees_with_perf_stat(box):
    watched = breakpoint_on_watched(box)
    events = f"{watched},page-faults:u,task-clock,cycles:u"
    command = "sh", "-c", "./faults 500; ./faults 100"
    ours = stat(box, "-e", events, *command)
    lines = box.execute("perf", "stat", "-x;", "-e", events, *command).err.splitlines()
    theirs = [line.split(";")[0] for line in lines]
    assert ours[watched]["values"] == [int(theirs[0])] == [2000]
    # Where the stack and the libraries lie changes a few faults in each of the three programs.
    assert ours["page-faults:u"]["mean"] == pytest.approx(int(theirs[1]), abs=60)
    assert 2400 < ours["page-faults:u"]["mean"] < 3000
    assert ours["task-clock"]["mean"] > 0
    assert (ours["cycles:u"]["status"] == "unsupported") == (theirs[3] == "<not supported>")


@pytest.mark.statistical
def test_the_task_clock_agrees_with_the_programs_and_the_schedulers(box):
    ours = stat(box, "-e", "task-clock", "./split", "0.5")
    assert ours["task-clock"]["mean"] / 1e9 == box.cpu_time(0.5, rel=0.025)
    used = ours["user_ns"]["mean"] + ours["kernel_ns"]["mean"]
    assert 0.9 * used < ours["task-clock"]["mean"] < 1.02 * ours["elapsed_ns"]["mean"]


def test_repeats_have_their_spread(anyone):
    script = "echo >>runs; exec ./faults $(($(wc -l <runs) * 1000))"
    event = stat(anyone, "-r", "3", "-e", "page-faults", "sh", "-c", script)["page-faults"]
    values = event["values"]
    assert [value - values[0] for value in values] == pytest.approx([0, 4000, 8000], abs=60)
    assert event["stddev"] == pytest.approx(statistics.stdev(values))
    assert (event["min"], event["max"]) == (values[0], values[2])
    table = anyone.run("stat", "-r", "2", "-e", "{page-faults,task-clock}", "echo", "mine")
    assert table.out == "mine\nmine\n"
    assert re.search(r"\d+  page-faults +\+- *[\d.]+%  \d+ to \d+", table.err)


def test_what_cannot_be_counted_is_shown_as_such_and_never_as_zero(box):
    box.become_ordinary_user()
    results = stat(
        box, "-e", "no_such_pmu/event=1/,cs,faults,{faults:u,software/config=99/}", "true"
    )
    statuses = [event["status"] for event in results["events"]]
    assert (
        statuses
        == ["unsupported", "denied" if PARANOID == 2 else "counted", "counted"]
        + ["unsupported"] * 2
    )
    assert results["faults"]["without_kernel"] == (PARANOID == 2)
    assert results["no_such_pmu/event=1/"]["mean"] is None
    table = box.run("stat", "-e", "software/config=99/", "true").err
    assert "unsupported  software/config=99/" in table and "does not offer" in table


def test_stat_exits_as_its_command_does(box):
    assert stat(box, "-r", "3", "sh", "-c", "exit 7", status=7)["runs"] == 1
    assert stat(box, "-r", "3", "-i", "false", status=1)["runs"] == 3
    assert "command not found" in box.run("stat", "no-such-program", status=127).err
    assert stat(box, "-d", "0.1", "sleep", "600")["elapsed_ns"]["mean"] > 0.1e9
    assert json.loads(box.run("stat", "--json", "A=1", "--", "true").out)["runs"] == 1


def test_a_signal_ends_the_command_and_keeps_the_whole_runs(box):
    script = "if [ -e ran ]; then touch again; exec sleep 600; fi; touch ran"
    process = box.start("stat", "--json", "-r", "5", "sh", "-c", script)
    wait_for((box / "again").exists)
    process.send_signal(signal.SIGTERM)
    assert json.loads(process.communicate(timeout=WATCHDOG)[0])["runs"] == 1
    assert process.returncode == -signal.SIGTERM


def test_a_running_process_is_counted_with_what_it_starts_until_it_exits(box):
    watched = breakpoint_on_watched(box)
    target = subprocess.Popen(
        ["sh", "-c", "read go; ./faults; ./faults"], cwd=box.path, stdin=subprocess.PIPE
    )
    with target:
        idle = stat(box, "-p", str(target.pid), "-d", "0.05", "-r", "2", "-e", watched)
        assert idle[watched]["values"] == [0, 0]
        process = box.start("stat", "--json", "-p", str(target.pid), "-e", watched)
        assert "counting" in process.stderr.readline()
        target.stdin.close()
        assert json.loads(process.communicate(timeout=WATCHDOG)[0])["events"][0]["values"] == [2000]
    assert "no such process" in box.run("stat", "-p", str(target.pid), status=1).err


def test_a_filter_is_named_and_the_command_does_not_run(box):
    box.cc("wrappers/deny_perf")
    box.prefix = ["./deny_perf"]
    for arguments in ["stat"], ["record", "-e", "page-faults"]:
        assert "seccomp" in box.run(*arguments, "touch", "ran", status=1).err
    assert not (box / "ran").exists()


@pytest.mark.parametrize(
    "arguments, text",
    [
        ("stat", "needs a command"),
        ("stat -p 1 true", "not both"),
        ("stat -p 1 -r 2", "needs a --duration"),
        ("stat -e cyclez true", '"cyclez": there is no such event'),
        ("stat -e cs, true", "from 1 to 4096 bytes"),
        ("stat -e {cs true", "a group reads"),
        ("stat -e " + "cs," * 1024 + "cs true", "at most 1,024 events"),
        ("record -e cs,faults true", "one event at a time"),
        ("record -e cs:u true", "only in the kernel"),
        ("record -c 5 true", "needs an event"),
        ("record -e faults -c 5 -r 5 true", "not both"),
        ("record -e faults --off-cpu true", "a recording each"),
        ("record -e faults --engine suspend true", "only the perf engine"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_usage(box, arguments, text):
    assert text in box.run(*arguments.split(), status=2).err


@pytest.mark.parametrize("period", [1, 50])
def test_page_faults_are_weighted_by_their_period(anyone, period):
    # So few that the smallest ring holds them all.
    options = "-e", "page-faults", "-c", str(period), "--stack-copy", "512"
    profile = anyone.record(*options, "./faults", str(100 * period))
    # Each CPU that it visits keeps a remainder of less than a period.
    remainders = len(os.sched_getaffinity(0)) * (period - 1)
    for name, pages in ("many", 300 * period), ("few", 100 * period):
        assert profile.weight("main", name) == pytest.approx(pages, abs=remainders)
    assert re.search(r"samples cover [\d,]+ \(page-faults\), in", profile.err)
    assert "missing" not in profile.err


@pytest.mark.skipif(
    KERNEL_VERSION < (6, 12), reason="needs counts in the samples of inherited events"
)
@pytest.mark.parametrize("pages", [200, 3000])
def test_at_a_rate_a_burst_has_the_kernels_total(box, pages):
    profile = box.record("-e", "page-faults", "--stack-copy", "512", "./faults", str(pages))
    # The program's start adds a few.
    assert 0.98 * 4 * pages <= profile.weight() <= 4 * pages + 200
    assert "warning" not in profile.err


def test_at_a_rate_the_periods_add_up_or_the_difference_is_told(box):
    options = "-e", "page-faults", "-r", "4000", "--stack-copy", "512"
    profile = box.record(*options, "./faults", "5000")
    assert profile.weight() > profile.count() > 0
    # The program's start adds to the 20,000 of its own.
    fewest, most = 20000, 20200
    if told := re.search(
        r"stand for ([\d,]+) events, and the kernel counted ([\d,]+)", profile.err
    ):
        sampled, counted = (int(number.replace(",", "")) for number in told.groups())
        assert sampled == profile.weight() and fewest < counted < most
        assert abs(sampled - counted) > 0.02 * fewest
    else:
        assert 0.98 * fewest <= profile.weight() <= 1.02 * most


@pytest.mark.statistical
def test_at_a_rate_the_periods_give_true_counts(box):
    profile = box.record("-e", "page-faults", "-r", "4000", "./faults", "20000")
    # A fault takes at least 0.5 us, so no period is over 500 once the rate has settled. Each end
    # of a phase errs by one of them on each CPU.
    for name, pages in ("many", 60000), ("few", 20000):
        assert profile.weight(name) == pytest.approx(pages, abs=2 * 2 * 500)


def test_a_breakpoint_survives_every_format_that_keeps_metrics(box):
    watched = breakpoint_on_watched(box)
    box.run("record", "-e", watched, "--stack-copy", "512", "-o", "a.sonde", "./faults")
    for name in "a.pb.gz", "a.json.gz":
        box.run("report", "a.sonde", "-o", name)
    for name in "a.sonde", "a.pb.gz", "a.json.gz":
        report = box.run("report", name, "--metric", watched, "-f", "collapsed")
        assert re.fullmatch(r".*;main;poke 1000\n", report.out)
        assert "1,000 samples cover 1,000" in report.err


def test_a_tracepoint(box):
    box.see_tracepoints()
    name = "syscalls:sys_enter_getppid"
    assert (
        box.record("-e", name, "--stack-copy", "512", "./faults").weight("main", "getppid") == 500
    )
    assert stat(box, "-e", name, "./faults")[name]["values"] == [500]
    assert "no such tracepoint" in box.run("record", "-e", "sched:nothing", "true", status=1).err


def test_a_clock_gives_cpu_time(box):
    assert "task-clock at 2000 Hz" in box.record("-e", "task-clock", "-c", "500000", "true").err
    profile = box.record("-e", "task-clock:u", "-c", "500000", "./split", BRIEF)
    assert set(profile.cpu_times(profile.threads[0], "work")) == {500000}
    err = box.record("-e", "cpu-clock:u", "./faults", "10000").err
    assert "that the event's modifiers leave out" in err and "Run as root" not in err


@pytest.mark.statistical
def test_a_clocks_samples_add_up(box):
    profile = box.record("-e", "task-clock", "-c", "500000", "./split", "0.3")
    assert profile.seconds("work") == about_seconds(box, 0.3, 2000)


@needs_root
@pytest.mark.skipif(PARANOID != 2, reason="an ordinary user may sample the kernel here")
def test_an_event_of_the_kernel_is_refused_rather_than_empty(box):
    box.become_ordinary_user()
    assert "paranoid=1" in box.run("record", "-e", "context-switches", "true", status=1).err


@needs_libraries
def test_the_examples_need_only_the_installed_perf_library(box):
    box.sh(
        f"cmake --install {LIBRARIES.parent} --prefix sonde-prefix;"
        "find sonde-prefix -name 'libsonde*' ! -name libsonde-perf.a -delete;"
        "export PKG_CONFIG_PATH=$(dirname $(find $PWD -name sonde-perf.pc));"
        "for name in collatz count; do"
        " g++ -std=c++20 -Wall -Wextra -Wpedantic -Werror -O1 -fno-omit-frame-pointer -rdynamic"
        f" {TESTS.parent}/examples/$name.cpp $(pkg-config --cflags --libs sonde-perf) -o $name;"
        "done"
    )
    box.become_ordinary_user()
    first, commonest, *_ = box.execute("./collatz").out.splitlines()
    assert first == "the longest chain has 524 steps"
    assert re.match(r"\d\d+\tsteps_to_one\(.*\) < longest_below\(.*\) < main", commonest)
    assert re.match(r"add_squares: [1-9]\d+ (ns|instructions), read", box.execute("./count").out)
