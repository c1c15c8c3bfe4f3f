"""The flags that record shares with samply, and the filters of report."""
import itertools
import json
import re

import pytest

from conftest import BPF, BRIEF, TESTS, needs_libraries
from firefox import having
from phases import TICK_RATE, about_seconds
from test_accuracy import SPLIT_STACK


ENGINES = [BPF, "perf", "suspend", pytest.param("signal", marks=needs_libraries)]
# The Nth run of this has N frames of descend(), and is held by the file "hold-N".
NUMBERED_RUN = "echo >>runs; n=$(wc -l <runs); HOLD=hold-$n exec ./split 0 $n"


def each_run_sampled(count):
    runs = {n: ("bulge", *["descend"] * n, "work") for n in range(1, count + 1)}
    return {f"hold-{n}": having(1, run) for n, run in runs.items()}


@pytest.mark.parametrize("engine", ENGINES)
def test_iterations_start_alike_and_are_all_sampled(box, engine):
    box.cc("split")
    if engine == "signal":
        box.add_libraries()
    script = (
        "echo $A $(ulimit -n) $(cat /proc/self/timerslack_ns) $(grep ^Sig[BI] /proc/self/status);"
        + NUMBERED_RUN
    )
    box.prefix = ["prlimit", "--nofile=500:"]
    options = "--engine", engine, "--iteration-count", "3"
    profile = box.record_until(each_run_sampled(3), *options, "A=b", "sh", "-c", script)
    plain = box.execute("A=b", "sh", "-c", script).out.splitlines()[0]
    assert profile.out.splitlines()[::2] == [plain] * 3
    assert len(profile.threads_with("work")) == 3


@pytest.mark.statistical
@pytest.mark.parametrize("engine", ENGINES)
def test_iterations_add_up(box, engine):
    box.cc("split")
    profile = box.record("--engine", engine, "--iteration-count", "3", "./split", "0.6")
    rate = TICK_RATE if engine == "signal" else 1000
    assert profile.seconds(*SPLIT_STACK) == about_seconds(box, 3 * 0.6, rate)
    assert float(re.search(r"CPU time \(([\d.]+)%", profile.err)[1]) > 85


def test_iterations_stop_at_the_first_failure(box):
    arguments = ["--iteration-count", "5", "sh", "-c", "echo >>n; [ $(wc -l <n) != 2 ] || exit 7"]
    assert "run 2 of 5 ended with status 7" in box.run("record", *arguments, status=7).err
    assert box.sh("wc -l <n; rm n") == "2\n"
    box.run("record", "--ignore-exit-code", *arguments)
    assert box.sh("wc -l <n") == "5\n"


def test_runs_one_after_another_become_one_process(box, sampler):
    box.cc("split")
    options = "--reuse-threads", "--iteration-count", "2", "A=1", "--"
    profile = box.record_until(each_run_sampled(2), *options, "sh", "-c", NUMBERED_RUN)
    assert sum(t["processName"] == "split" for t in profile.threads) == 1


def test_a_quit_signal_is_left_to_the_command(box):
    script = "trap 'echo dump' QUIT; kill -QUIT 0; exit 5"
    assert box.run("record", "sh", "-c", script, status=5, start_new_session=True).out == "dump\n"


def test_reused_threads_never_overlap(box):
    box.cc("split")
    profile = box.record_until(
        lambda so_far: len(so_far.threads_with("work")) == 3,
        *("--reuse-threads", "--iteration-count", "3", "./split", "0.01", "4", "16", "3"),
    )
    assert [t["isMainThread"] for t in profile.threads] == [True, False, False]


@pytest.mark.statistical
def test_reused_threads_have_the_time_of_all_runs(box):
    box.cc("split")
    profile = box.record(
        "--reuse-threads", "--iteration-count", "3", "./split", "0.2", "4", "16", "3"
    )
    times = [sum(thread["samples"]["weight"]) / 1000 for thread in profile.threads]
    assert times == [about_seconds(box, 3 * 0.2, 1000)] * 3


def test_main_thread_only(box):
    box.cc("split")
    profile = box.record("--main-thread-only", "./split", BRIEF, "4", "16", "3")
    assert len(profile.threads) == 1
    profile.assert_called("main", "worker")


@pytest.mark.statistical
def test_main_thread_only_takes_the_others_time_for_none_that_is_missing(box):
    box.cc("split")
    profile = box.record("--main-thread-only", "./split", "0.5", "4", "16", "3")
    assert len(profile.threads) == 1 and profile.seconds() == about_seconds(box, 0.5, 1000)
    assert "missing" not in profile.err


def test_tracks_for_cpus_and_markers_of_switches(box):
    box.cc("locks")
    profile = box.record(
        "--per-cpu-threads", "--cswitch-markers", "--stack-copy", "4096", "./locks", "0"
    )
    tracks = [t for t in profile.threads if t["processName"] == "CPU"]
    threads = [t for t in profile.threads if t not in tracks]
    assert all(re.fullmatch(r"CPU \d+", t["name"]) for t in tracks)
    for key in "samples", "markers":
        assert sum(t[key]["length"] for t in tracks) == sum(t[key]["length"] for t in threads) > 0
    assert all(
        re.fullmatch(r"locks \(\d+\)", profile.name(s[0])) for s in profile.frame_stacks(tracks[0])
    )
    assert any(
        name == "Running on CPU" and re.fullmatch(r"CPU \d+, then blocked", text)
        for name, text in profile.markers()
    )
    # Reading it back counts each sample once, and keeps the tracks.
    again = box.convert("profile.json.gz")
    assert len(again.threads) == len(profile.threads)
    profile.threads = threads
    assert f"{profile.taken():,} samples" in again.err


@pytest.mark.statistical
def test_markers_of_switches_cover_the_cpu_time(box):
    box.cc("locks")
    profile = box.record("--cswitch-markers", "./locks", "1")
    threads = profile.threads
    on_cpu = sum(
        e - s for t in threads for s, e in zip(t["markers"]["startTime"], t["markers"]["endTime"])
    )
    assert on_cpu == pytest.approx(profile.json["meta"]["sonde"]["cpuTime"], rel=0.2)


def test_a_recursive_prefix_is_folded(box):
    box.cc("split")
    profile = box.record("--engine", "perf", "--fold-recursive-prefix", "./split", BRIEF, "2000")
    cut = "[cut: deeper than the stack copy]"
    assert profile.weight(cut, "descend", "descend", "work") == profile.weight("work") > 0


def test_names(box, sampler):
    box.cc("split")
    arguments = ["--presymbolicate", "--unstable-presymbolicate", "-v", "./split", "0", "a b"]
    goal = having(5, "work")
    profile = box.record_until(goal, "--include-args", "--profile-name", "<b>mine", *arguments)
    assert profile.json["meta"]["product"] == "<b>mine"
    assert [t["processName"] for t in profile.threads] == ["split 0 'a b'"]
    assert (
        box.record_until(goal, "--include-args=1", *arguments).threads[0]["processName"]
        == "split 0"
    )
    assert "--include-args takes" in box.run("record", "--include-args=x", "true", status=2).err


def test_doctor_tries_each_engine(box):
    lines = box.run("doctor").out
    assert re.search(r"^suspend +works +\d+ samples \[suspend at 1000 Hz\]$", lines, re.M)
    assert re.search(r"^timer +works +\d+ samples \[timer at \d+ Hz\]$", lines, re.M)
    for stub in box.path.glob("libsonde-stub*"):
        stub.unlink()
    assert re.search(r"^signal +fails +libsonde-stub.so is neither in", box.run("doctor").out, re.M)


@pytest.fixture
def report(box):
    """Over a profile of split, and then of a copy named other that has three threads."""
    box.cc("split")
    script = f"./split {BRIEF} 2; cp split other; exec ./other {BRIEF} 2 16 3"
    # On this event, every sample weighs exactly one interval, so no total is rounded.
    box.record("-e", "cpu-clock:u", "--stack-copy", "4096", "sh", "-c", script)

    def run(*arguments, status=0):
        return box.run("report", "profile.json.gz", *arguments, status=status)

    def stacks(*arguments):
        lines = run("-f", "collapsed", *arguments).out.splitlines()
        return {tuple(line.rsplit(" ", 1)[0].split(";")): int(line.split()[-1]) for line in lines}

    run.stacks = stacks
    run.total = lambda *arguments: sum(stacks(*arguments).values())
    return run


def test_filters(box, report):
    profile = box.profile()
    worker = [t for t in profile.threads if t["processName"] == "other"][-1]
    other = profile.weight(process="other")
    assert report.total("--process", "^oth") == round(other)
    # The shell had that pid first.
    pid = worker["pid"].split(".")[0]
    of_pid = [thread for thread in profile.threads if thread["pid"].split(".")[0] == pid]
    assert report.total("--pid", pid) == round(sum(sum(t["samples"]["weight"]) for t in of_pid))
    assert report.total("--process", "other", "--process", "split") == round(
        other + profile.weight(process="split")
    )
    assert report.total("--thread", worker["tid"]) == round(sum(worker["samples"]["weight"]))
    assert (
        report.total("--time-range", "-60ms") + report.total("--time-range", "0.06-")
        == report.total()
    )
    # From just before the first sample of split, for 20 ms.
    begin = int(profile.threads_with("work")[0]["samples"]["timeDeltas"][0])
    times = [
        (time, weight)
        for thread in profile.threads
        for time, weight in zip(
            itertools.accumulate(thread["samples"]["timeDeltas"]), thread["samples"]["weight"]
        )
    ]
    inside = sum(weight for time, weight in times if begin <= time < begin + 20)
    # Times are rounded in the file, so a sample at either end can fall on the other side.
    assert report.total("--time-range", f"{begin}ms+20ms") == pytest.approx(inside, abs=2)
    assert report.total("--focus", "^(heavy|light)$") == round(
        profile.weight("heavy") + profile.weight("light")
    )

    hidden = report.stacks("--hide", "descend|heavy")
    assert sum(hidden.values()) == report.total()
    assert not any({"descend", "heavy"} & set(stack) for stack in hidden)
    own = sum(w for s, w in hidden.items() if s[-2:] == ("bulge", "work"))
    assert own == pytest.approx(profile.own_weight("heavy") + profile.own_weight("work"), abs=1)
    whole = [stack for stack in report.stacks("--hide", ".") if not stack[-1].startswith("[cut: ")]
    assert whole == [("[hidden]",)]

    for arguments, status, message in [
        (["--process", "nobody"], 1, "no process matches"),
        (["--thread", "1"], 1, "no thread matches"),
        (["--focus", "nothing"], 1, "no sample has a function that matches"),
        (["--time-range", "9999-"], 1, "begins after the profile's end"),
        (["--time-range", "2-1"], 2, "ends before it begins"),
        (["--time-range", "1 day"], 2, "takes FROM-UNTIL"),
        (["--hide", "("], 2, "is no regular expression"),
    ]:
        assert message in report(*arguments, status=status).err
    report("-o", "summed.pb.gz")
    assert "no times" in box.run("report", "summed.pb.gz", "--time-range", "0-1", status=1).err


@pytest.mark.parametrize("least_share", [0, pytest.param(0.8, marks=pytest.mark.statistical)])
def test_hiding_the_systems_paths_leaves_the_programs_own_lines(box, least_share):
    box.compile(f"g++ -O2 -g {TESTS.parent}/examples/guides/hits.cpp -o hits")
    (box / "log").write_text("GET /a\n" * (9000 if least_share else 2000))
    with open(box / "log") as log:
        box.run("record", "./hits", stdin=log)
    shown = box.run("report", "profile.json.gz", "--hide-path", "^(/usr)?/(lib|include)", "--json")
    report = json.loads(shown.out)
    lines = [line for line in report["lines"] if line["file"]]
    assert not any(line["file"].startswith("/usr/include") for line in lines)
    own = [line for line in lines if line["file"].endswith("hits.cpp")]
    assert sum(line["self"] for line in own if line["line"] == 8) > least_share * report["total"]


def test_groups(box, report):
    roots = {}
    for stack, weight in report.stacks("--group-by", "process").items():
        roots[stack[0].split()[0]] = roots.get(stack[0].split()[0], 0) + weight
    assert roots["other"] == round(box.profile().weight(process="other"))
    sections = report("--group-by", "thread", "--process", "other").out.split("\n\n")
    assert len(sections) == 3
    for section in sections:
        assert re.match(r"other \(\d+\) in other \(\d+\): .*%\n.*Function\n", section)
        assert "heavy" in section
    assert re.match(
        r".*Process\n.* other \(\d+\)\n.* split \(\d+\)\n", report("-f", "processes").out
    )
    assert len(re.findall(r"other \(\d+\) +other \(\d+\)", report("-f", "threads").out)) == 3
