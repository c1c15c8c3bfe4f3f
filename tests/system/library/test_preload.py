"""libsonde-preload.so, and `sonde record --engine signal`, which uses it."""
import json
import re
import shutil

import pytest

from conftest import DENIED, IS_ROOT, PARANOID, PROGRAMS, chooses_perf, needs_libraries, needs_root
from firefox import share_tolerance
from phases import IN_TICKS, TICK_RATE, about_seconds, in_order, sample_count, seconds_tolerance
from test_accuracy import is_exact, own_clocks, own_total

pytestmark = needs_libraries


def below_worker(stack):
    """As if it were the main thread's."""
    at = stack.index("worker") if "worker" in stack else 0
    return stack if "main" in stack else ("_start", "__libc_start_main", "", "main", *stack[at:])


@pytest.mark.statistical
@pytest.mark.parametrize("where", [pytest.param("perf", marks=chooses_perf), "seccomp"])
def test_split_has_true_shares_total_and_stacks(lab, where):
    lab.cc("split")
    lab.become_ordinary_user()
    if where == "seccomp":
        lab.cc("wrappers/deny_perf")
        lab.prefix = [*lab.prefix, "./deny_perf"]
    length = 11.5 if where == "seccomp" else 3
    process = lab.preload("./split", length, 40, 16, 2, rate=1000)
    profile, clocks = lab.profile(), own_clocks(process.out)
    assert profile.json["meta"]["sonde"]["engine"].startswith(
        "perf" if where == "perf" else "signal"
    )
    # The signal engine's rate is the kernel's tick rate, which is at least 100 Hz.
    rate = 1000 if where == "perf" else 100
    bound = share_tolerance(2 * length * rate)
    assert profile.count() / rate > 2 * length - seconds_tolerance(2 * length, rate)
    for name, seconds in clocks.items():
        share = profile.weight("work", name) / profile.weight()
        assert share == pytest.approx(seconds / sum(clocks.values()), abs=bound)
    assert profile.seconds() == about_seconds(lab, sum(clocks.values()), rate)
    exact = sum(w for stack, w in profile.stacks().items() if is_exact(below_worker(stack)))
    assert exact >= 0.995 * profile.weight() and profile.cut() <= 0.002 * profile.weight()


@pytest.mark.parametrize("depth, bulge", [(2000, 16), (5, 200000), (16000, 16)])
def test_signal_gives_whole_stacks_at_any_depth(lab, depth, bulge):
    lab.cc("split", IN_TICKS)
    lab.preload("./split", 0.2, depth, bulge, 2, engine="signal", rate=99 if depth < 9000 else 20)
    lab.profile().assert_whole("worker", "bulge", *["descend"] * depth, "work")


@pytest.mark.parametrize("way", ["away", "copy"])
def test_code_that_is_moved_or_copied_keeps_its_name(lab, engine, way):
    lab.cc("moves")
    lab.preload("./moves", way, 20, engine=engine, rate=250)
    assert lab.profile().count("main", "runs", "first") > 0


def test_a_stack_beyond_the_cap_is_marked(lab):
    lab.cc("split", IN_TICKS)
    lab.preload("./split", 0.2, 17000, engine="signal", rate=20)
    assert {stack[0] for stack in lab.profile().during("work")} == {"[cut: too many frames]"}


@pytest.mark.parametrize(
    "kind, calls",
    [
        ("vdso", ("main", "vdso", "clock_gettime")),
        ("plt", ("main", "plt", "abs@plt")),
        ("signal", ("handler", "leaf")),
        ("noreturn", ("main", "ends_in_call", "never_returns", "leaf")),
        ("realigned", ("main", "realigned", "leaf")),
    ],
)
@pytest.mark.parametrize("flags", ["", "-fuse-ld=mold -no-pie"])
def test_signal_unwinds_awkward_frames(lab, kind, calls, flags):
    lab.cc("awkward", f"-fno-builtin {IN_TICKS} {flags}")
    lab.preload("./awkward", kind, 0.1, engine="signal", rate=250)
    profile = lab.profile()
    # mold's stubs have no names.
    calls = [call for call in calls if call != "abs@plt" or not flags]
    assert profile.weight(*calls) > 0
    assert all(s[0] == "_start" and "main" in s for s in profile.during(calls[-1]))


REAL_WORK = r"""
import ctypes, re, zlib
set_label = ctypes.CDLL(None).sonde_set_label
set_label(b"phase", b"work")
for i in range(1000):
    zlib.compress(" ".join(re.findall(r"\d+", str(list(range(i))))).encode())
set_label(b"phase", None)
"""


def test_real_programs_have_whole_stacks(lab, engine):
    lab.preload("/usr/bin/python3", "-c", REAL_WORK, engine=engine, rate=250, python="off")
    # A sample in a library that was loaded a moment ago may be cut. The work uses no such library.
    stacks = lab.convert("profile.json.gz", "--label", "phase=work").stacks()
    assert {stack[0] for stack in stacks if not any("ffi" in name for name in stack)} == {"_start"}


@pytest.mark.statistical
def test_threads_shorter_than_a_tick_get_their_share(lab):
    lab.cc("threads")
    lab.preload("./threads", "short", engine="signal", rate=250)
    # Each of 300 threads has a sample with the chance 1/4, if the kernel ticks at 250 Hz.
    assert lab.profile().seconds("brief") == pytest.approx(
        0.3, abs=1.2 * share_tolerance(300, 0.25)
    )


def test_pprof_and_the_firefox_profiler_read_its_files(lab, engine):
    lab.cc("split", IN_TICKS)
    options = {"engine": engine, "labels": "k=v", "rate": 1000}
    lab.preload("./split", 0.2, output="p.pb.gz", **options)
    ours = lab.convert("p.pb.gz")
    top = lab.sh("HOME=$PWD go tool pprof -top -unit ms -tagfocus k=v p.pb.gz")
    assert top.startswith("File: split\n")
    assert float(re.search(r"of ([\d.]+)ms total", top)[1]) == pytest.approx(
        1000 * ours.seconds(), abs=0.1
    )
    heavy = re.search(r"([\d.]+)ms .* heavy\n", top)
    assert float(heavy[1]) == pytest.approx(1000 * ours.seconds("heavy"), abs=0.1)

    if not shutil.which("profiler-cli"):
        pytest.skip("profiler-cli is not installed; scripts/test gets it with npm")
    lab.preload("./split", 0.2, **options)
    with lab.firefox_profiler():
        theirs = json.loads(lab.sh("profiler-cli thread samples --json"))["topFunctionsBySelf"]
        markers = lab.sh("profiler-cli thread markers")
    (heavy,) = [row["selfSamples"] for row in theirs if row["name"] == "split!heavy"]
    assert heavy == pytest.approx(lab.profile().own_weight("heavy"), abs=1) and "Labels" in markers


@pytest.mark.parametrize("ending", ["pb.gz", "json.gz", "sonde"])
def test_a_stripped_binary_gets_its_names_lines_and_inlined_frames_later(lab, ending):
    lab.compile("g++ -g -O2 $P/naming/inlined.cpp -o reference")
    lab.sh("strip reference -o app; mkdir -p symbols/v1; mv reference symbols/v1/some-name")
    lab.preload("./app", output=f"p.{ending}", engine="signal", rate=250)
    (lab / "app").unlink()
    bare = lab.convert(f"p.{ending}")
    assert bare.weight("main") == 0
    named = lab.convert(f"p.{ending}", "--symbol-dir", "symbols")
    assert named.weight() == bare.weight() and named.weight("main") > 0
    assert max(named.shared["frameTable"]["inlineDepth"]) > 1
    lines = lab.run("report", f"p.{ending}", "--symbol-dir", "symbols", "-f", "lines").out
    assert re.search(r"stl_algo\.h:\d+", lines)
    (lab / "empty").mkdir()
    assert "no lines for" in lab.convert(f"p.{ending}", "--symbol-dir", "empty").err


def test_an_address_in_pprof_leads_to_its_place_in_the_file(lab):
    lab.cc("split", f"{IN_TICKS} -fuse-ld=mold -no-pie")
    lab.preload("./split", 0.2, output="p.pb.gz", engine="signal", rate=1000)
    raw = lab.sh("HOME=$PWD go tool pprof -raw p.pb.gz")
    start, offset = (int(n, 16) for n in re.search(r"1: (\w+)/\w+/(\w+) .*/split", raw).groups())
    listing = lab.sh("objdump -F --disassemble=heavy split")
    first = int(re.search(r"<heavy> \(File Offset: (\w+)\):", listing)[1], 16)
    size = int(lab.sh("nm -S split | awk '$4 == \"heavy\" {print $2}'"), 16)
    places = [int(address, 16) - start + offset for address in re.findall(r"(\w+) M=1 heavy", raw)]
    assert places and all(first <= place < first + size for place in places)


@pytest.fixture
def hostile(lab):
    """Runs a case of hostile_process."""
    lab.cc("hosts/hostile_process")
    return lambda *case, **options: lab.preload("./hostile_process", *case, **options)


def test_rotation_loses_nothing_at_the_boundaries(lab, hostile, engine):
    count = int(hostile("outlasts_rotations", 6, rotate=0.1, engine=engine, rate=250).out)
    names = in_order(lab, "profile*")
    assert len(names) >= 6 and names == [f"profile.{i + 1}.json.gz" for i in range(len(names))]
    assert sample_count(lab) == count > 0


@pytest.mark.statistical
def test_rotated_files_add_up_to_the_cpu_time(lab, engine):
    lab.cc("split")
    samples, rate = 1600, TICK_RATE if engine == "signal" else 1000
    out = lab.preload("./split", samples / rate, rotate=0.2, engine=engine, rate=rate).out
    names = lab.names("profile*")
    total = sum(lab.profile(name).seconds() for name in names)
    assert len(names) >= 7 and total == about_seconds(lab, own_total(out), rate)


def test_rotation_deletes_only_its_own_oldest_files(lab, hostile):
    (lab / "p-1.pb.gz").write_text("someone else's")
    hostile("outlasts_rotations", 7, output="p-%n.pb.gz", rotate=0.1, max_files=3)
    numbers = sorted(int(name[2:-6]) for name in lab.names("p-*"))
    assert numbers[1] >= 5 and numbers == [1, *range(numbers[1], numbers[1] + 3)]
    assert (lab / "p-1.pb.gz").read_text() == "someone else's"


def test_rotation_keeps_its_count_while_the_threads_come_and_go(lab, hostile):
    hostile("enters_namespaces", rotate=0.1, max_files=2, engine="signal")
    assert len(lab.names("profile*")) == 2


def test_children_that_serve_one_request_are_visible_at_99_hz(lab, hostile):
    parent = hostile("forks_until_sampled", output="p-%p.json.gz").pid
    (lab / f"p-{parent}.json.gz").unlink()
    assert sample_count(lab, "p-*") >= 3


def test_children_that_take_no_sample_keep_their_time(lab, hostile):
    parent = hostile("forks_per_request", output="p-%p.json.gz", rate=1).pid
    (lab / f"p-{parent}.json.gz").unlink()
    assert len(lab.names("p-*")) == 60


@pytest.mark.statistical
def test_children_that_serve_one_request_get_their_share(lab, hostile):
    hostile("forks_per_request", output="p-%p.json.gz")
    seconds = sum(lab.profile(name).seconds() for name in lab.names("p-*"))
    assert seconds == pytest.approx(60 * 0.008, rel=0.05)


@chooses_perf
def test_a_child_that_stays_moves_to_perf(lab, hostile):
    hostile("forks_for_long", output="p-%p.json.gz")
    (child,) = [p for p in map(lab.profile, lab.names("p-*")) if p.weight("before")]
    assert re.fullmatch("signal .*; perf.*", child.json["meta"]["sonde"]["engine"])
    assert child.weight("after") > 0


def test_rotation_bounds_the_bytes(lab, hostile):
    options = {"engine": "signal", "rotate": 0.1, "max_files": 1000, "max_bytes": "64K"}
    hostile("outlasts_first_file", "p.1.json", output="p.json", **options)
    sizes = [(lab / name).stat().st_size for name in lab.names("p.*")]
    assert len(sizes) > 1 and sum(sizes) <= 64 * 1024


def test_names_are_expanded_and_nothing_is_overwritten(lab):
    pids = [lab.preload("true", output="é 100%%.pb.gz").pid for _ in range(2)]
    assert set(lab.names("é*")) == {"é 100%.pb.gz", f"é 100%.{pids[1]}.pb.gz"}
    pid = lab.preload("true", output="%p-%t-%n.sonde").pid
    assert re.fullmatch(rf"{pid}-20\d{{6}}T\d{{6}}Z-1\.sonde", lab.names("*.sonde")[0])


@pytest.mark.parametrize(
    "variables, message",
    [
        ({"rate": "fast"}, 'SONDE_RATE takes a number above 0, not "fast"'),
        ({"rate": "0"}, "SONDE_RATE takes a number"),
        ({"rate": "nan"}, "SONDE_RATE takes a number"),
        ({"rate": "1e9"}, "the rate is from 0.1 to 10000"),
        (
            {"engine": "sginal\n"},
            'SONDE_ENGINE is auto, perf, signal or suspend, not "sginal\\x0a"',
        ),
        ({"rotate": "1m"}, "SONDE_ROTATE takes a number"),
        ({"rotate": "0.001"}, "rotation takes from 0.1 seconds"),
        ({"max_bytes": "1T"}, "SONDE_MAX_BYTES takes a whole number"),
        ({"max_files": "-1"}, "SONDE_MAX_FILES takes a whole number"),
        ({"labels": "a=1,b"}, 'the label "b" is not KEY=VALUE'),
        ({"labels": "a=1,a=2"}, "given twice"),
        ({"raet": "5"}, "no variable SONDE_RAET. Did you mean SONDE_RATE?"),
        ({"output": "", "ouput": "x.pb.gz"}, "Did you mean SONDE_OUTPUT?"),
        ({"rotation": "5"}, "Did you mean SONDE_ROTATE?"),
        ({"output": "x.png"}, "cannot tell which format"),
        ({"output": "%x.pb.gz"}, 'has "%x"'),
        ({"output": "absent/x.pb.gz"}, "No such file or directory"),
    ],
)
def test_a_bad_setting_gets_one_line_and_the_program_runs(lab, variables, message):
    process = lab.preload("echo", "alive", **variables)
    assert process.out == "alive\n" and process.err.count("\n") == 1
    assert process.err.startswith("sonde: not profiling echo: ") and message in process.err
    assert lab.names("*.gz*") == []


def test_without_an_output_it_does_nothing(lab):
    process = lab.execute("ls", "/proc/self/task", preload=True)
    assert len(process.out.split()) == 1 and process.err == ""


@pytest.mark.skipif(PARANOID > 2 and not IS_ROOT, reason=DENIED)
def test_perf_by_name_says_why_it_cannot_start(lab):
    lab.cc("wrappers/deny_perf")
    lab.prefix = ["./deny_perf"]
    assert "a seccomp filter forbids perf_event_open" in lab.preload("true", engine="perf").err


@needs_root
@chooses_perf
def test_too_little_locked_memory_for_perf_means_signal(lab, hostile):
    lab.become_ordinary_user()
    # The kernel's allowance is for each user, and other tests need that of nobody.
    user = ["setpriv", "--reuid=65531", "--regid=65531", "--clear-groups"]
    lab.prefix = ["prlimit", "--memlock=0", *user]
    # At a lower rate, an ordinary user would get the signal engine anyway.
    hostile("nests", 8, output="p-%p.json.gz", rate=1001)
    profiles = [p for p in map(lab.profile, lab.names("p-*")) if p.weight("nests", "after")]
    assert len(profiles) == 8
    assert any("would exceed its budget" in p.json["meta"]["sonde"]["engine"] for p in profiles)


def test_record_merges_the_process_tree_where_perf_is_denied(anyone):
    anyone.add_libraries()
    anyone.cc("split", IN_TICKS)
    anyone.cc("wrappers/deny_perf")
    anyone.prefix = [*anyone.prefix, "./deny_perf"]
    (anyone / "temporary").mkdir(0o777)
    (anyone / "temporary").chmod(0o777)
    anyone.env["TMPDIR"] = str(anyone / "temporary")
    # The last one starts once the shell has ended.
    script = """./split 0.05 2000 & cp split other; ./other 0.05; wait
        mkfifo alive; (cat alive; ./split 0.05) & exec 3>alive"""
    profile = anyone.record("--engine", "signal", "sh", "-c", script)
    workers = [thread["processName"] for thread in profile.threads_with("work")]
    assert sorted(workers) == ["other", "split", "split"]
    assert all(stack[0] == "_start" for stack in profile.stacks() if "work" in stack)
    assert "[signal at" in profile.err
    assert anyone.names("temporary/*") == anyone.names("*.sonde") == []


def test_record_has_all_the_time_of_each_process(lab):
    lab.cc("split")
    profile = lab.record("--engine", "signal", "sh", "-c", "./split 0.05 & ./split 0.05; wait")
    # Each process prints what its own clock showed, rounded.
    spent = sum(sum(own_clocks(line).values()) for line in profile.out.splitlines())
    assert profile.seconds(process="split") >= spent - 0.001 > 0.09


def test_record_ends_after_its_duration_and_passes_on_the_status(lab):
    lab.cc("split")
    assert lab.record("--engine", "signal", "--duration", "0.2", "./split", "600").out == ""
    lab.run("record", "--engine", "signal", "sh", "-c", "exit 7", status=7)
    lab.run("record", "--engine", "signal", "no-such-program", status=127)


@pytest.mark.statistical
def test_record_ends_on_time_and_keeps_the_samples_of_the_command_that_it_kills(lab):
    lab.cc("split")
    profile = lab.record("--engine", "signal", "--duration", "1", "./split", "30")
    # It computes for the whole second, unless a host takes its CPU.
    assert profile.seconds("work") == about_seconds(lab, 1, TICK_RATE, short_by=lab.stolen())


def test_record_on_a_compiler(lab):
    profile = lab.record("--engine", "signal", "g++", "-O1", "-c", PROGRAMS / "naming/inlined.cpp")
    assert profile.weight("main", process="cc1plus") > 0
    assert {stack[0] for stack in profile.stacks("cc1plus") if "main" in stack} == {"_start"}


@pytest.mark.parametrize(
    "kind, reason",
    [("static", "is linked statically"), pytest.param("setuid", "is setuid", marks=needs_root)],
)
def test_record_says_why_a_program_cannot_be_preloaded(lab, kind, reason):
    lab.cc("split", "-static" if kind == "static" else "")
    lab.sh("chown 65534 split; chmod u+s split" if kind == "setuid" else "true")
    lab.sh("echo '#!./split' >script; chmod +x script")
    for program in "./split", "./script":
        process = lab.run("record", "--engine", "signal", program, status=1)
        assert f"./split {reason}" in process.err and process.out == ""
