"""Ruby and native frames in one stack, on real Rubies."""
import collections
import concurrent.futures
import functools
import json
import math
import os
import pathlib
import re
import shutil
import subprocess
import urllib.request

import pytest

from conftest import (
    BRIEF,
    LIBRARIES,
    PROGRAMS,
    TESTS,
    WATCHDOG,
    needs_libraries,
    needs_root,
    unsanitized,
)
from firefox import IN_KERNEL, having, share_tolerance
from phases import KERNEL_SHARE, THREAD_START, TICK_RATE, about_seconds, seconds_tolerance
from processes import await_sleep
from workloads import compiled

TOOLS = LIBRARIES.parent.parent / "tools"
CASES = PROGRAMS / "ruby/cases.rb"
VERSIONS = ["3.1", "3.2", "3.3", "3.4", "4.0"]
WITH_JITS = [*VERSIONS, "3.1 --yjit", "3.3 --yjit", "3.4 --yjit", "4.0 --yjit", "4.0 --zjit"]
ONE_EACH = ["3.1", "3.2", "3.3 --yjit", "3.4 --yjit", "4.0 --zjit"]
NESTING = (
    *("Shop::Cart.outer", "Nest.yielding", "nest_yielding", "block in Shop::Cart.outer"),
    *("Nest.calling", "nest_calling", "Shop::Cart#called", "Nest.protecting", "nest_protecting"),
    *("protected_body", "block in Shop::Cart#called", "Nest.tail"),
    *("block (2 levels) in Shop::Cart#called", "Shop::Cart#inner", "Nest.count", "nest_count"),
)


def program_of(version):
    others = {"3.1": "/usr/bin/ruby3.1", "static": os.environ.get("SONDE_STATIC_RUBY")}
    path = pathlib.Path(others.get(version) or TOOLS / f"ruby-{version}/bin/ruby")
    if not path.exists():
        pytest.skip(f"Ruby {version} is not installed; scripts/test gets it with micromamba")
    return path


def include_flags(program):
    script = 'puts RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { "-I#{_1}" }'
    return subprocess.check_output([program, "-e", script], text=True).split()


@pytest.fixture(scope="module")
def ruby():
    """Gives the command that runs cases.rb with a Ruby such as "3.4 --yjit"."""

    @functools.cache
    def command(name):
        version, *flags = name.split()
        program = program_of(version)
        includes = " ".join(include_flags(program))
        nest = compiled(f"gcc -O2 -shared -fPIC $P/ruby/nest.c {includes} -o nest.so")
        # A copy of libruby would not find the second by itself.
        paths = [nest, *program.parent.parent.glob("lib/ruby/[34]*/x86_64-linux")]
        return (str(program), *flags, "--disable-gems", *(f"-I{p}" for p in paths), str(CASES))

    return command


def at_most(share, count):
    """A number of faults that a rate of `share` exceeds less than once in a million."""
    return share * count + 5 * math.sqrt(share * count) + 3


def assert_true_order(profile):
    good = bad = 0
    for stack, count in profile.counts().items():
        if "Object#nests" not in stack:
            continue
        below = stack[stack.index("Object#nests") + 1 :]
        known = tuple(name for name in below if name in NESTING or re.search("#|^Nest", name))
        is_whole = known == NESTING[: len(known)] or known[0] == "Object#cpu_now"
        if is_whole and not stack[0].startswith("[cut") and "[unknown Ruby frame]" not in stack:
            good += count
        else:
            print(stack)
            bad += count
    print(f"{bad} of {good + bad} stacks are wrong")
    assert good > 300 and bad <= at_most(0.001, good)
    assert profile.weight(*NESTING) > 0.2 * good


def record_nests(box, *command):
    profile = box.record_until(having(20, NESTING), "-r", "3000", *command, "nests", BRIEF)
    assert profile.count("<main>", "Object#nests", *NESTING) > 0
    return profile


@pytest.mark.parametrize("name", WITH_JITS)
def test_calls_through_an_extension_are_in_true_order(box, ruby, name):
    record_nests(box, *ruby(name))


# A stop can find a frame half pushed. The snapshots below, and the unit tests, have no such moment.
@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("name", WITH_JITS)
def test_fewer_than_one_stack_in_a_thousand_is_out_of_order(box, ruby, name):
    seconds = os.environ.get("SONDE_SOAK_SECONDS", "1")
    assert_true_order(box.record("-r", "3000", *ruby(name), "nests", seconds))


@pytest.mark.parametrize("name", ["3.4 --yjit", "4.0 --zjit"])
def test_a_stripped_ruby(box, ruby, name):
    program = program_of(name[:3])
    box.compile(f"strip {program.parent.parent}/lib/libruby.so -o libruby.so.{name[:3]}")
    preload = f"LD_PRELOAD=./libruby.so.{name[:3]}"
    profile = record_nests(box, preload, *ruby(name))
    assert f"{box.path}/libruby" in str(profile.json["libs"])


@pytest.mark.skipif(
    "SONDE_STATIC_RUBY" not in os.environ,
    reason="no package has a Ruby without libruby; SONDE_STATIC_RUBY names one",
)
def test_a_ruby_that_is_linked_into_the_program(box, ruby):
    record_nests(box, *ruby("static"))


@pytest.mark.statistical
@pytest.mark.parametrize("name", WITH_JITS)
def test_a_known_split(box, ruby, name):
    profile = box.record("-r", "2000", *ruby(name), "splits", "3")
    real = [float(word) for word in profile.out.split()]
    runs = ["Object#add_up"], ["Nest.count", "nest_count"], ["Zlib::Deflate.deflate"]
    seen = [
        profile.seconds(f"Object#in_{part}", *run)
        for part, run in zip(["ruby", "extension", "zlib"], runs)
    ]
    assert [part / sum(seen) for part in seen] == pytest.approx(
        [r / sum(real) for r in real], abs=share_tolerance(2000 * 3)
    )
    # The method also copies, allocates and collects, for up to a quarter of its time.
    below = [s for s in profile.stacks() if "deflate" in s and not s[0].startswith("[cut")]
    assert all("Zlib::Deflate.deflate" in s[: s.index("deflate")] for s in below)
    assert profile.seconds("deflate") > 0.6 * seen[2]


def start(command):
    """The process, and what it printed before it began to wait for its input to end."""
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    lines = list(iter(lambda: process.stdout.readline() or "ready\n", "ready\n"))
    await_sleep(process.pid)
    return process, lines


def snapshot(box, process, *flags):
    return json.loads(box.run("snapshot", "-p", str(process.pid), "--json", *flags).out)


@pytest.mark.parametrize("name", WITH_JITS)
def test_a_snapshot_agrees_with_caller_locations(box, ruby, name):
    process, lines = start([*ruby(name), "waits"])
    with process:
        thread = snapshot(box, process)["threads"][0]
    # It gives C methods the place of their caller.
    theirs = [line.split("\t") for line in lines]
    theirs = [(label, path, int(line)) for label, path, line in theirs if path == str(CASES)]
    in_c = "each", "tail", "protecting", "calling", "yielding"
    expected = [
        (re.sub("^<class:Cart>", "defined_by_block", label), line)
        for label, _, line in theirs
        if label not in in_c
    ]
    expected[0] = expected[0][0], expected[0][1] + 1
    ours = [frame for frame in thread["frames"] if frame["file"] == str(CASES)]
    assert [(re.split("[#.]", f["function"])[-1], f["line"]) for f in ours] == expected
    assert thread["cut"] is None and not any(frame["approximate"] for frame in ours)


def test_the_modes(box, ruby):
    process, _ = start([*ruby("3.4"), "waits"])
    with process:
        names = {
            mode: [
                f["function"]
                for f in snapshot(box, process, "--ruby", mode)["threads"][0]["frames"]
            ]
            for mode in ("mixed", "only", "full", "off")
        }
    for mode, expected in ("mixed", "110"), ("only", "100"), ("full", "111"), ("off", "011"):
        telling = "Nest.calling", "nest_calling", "vm_exec_core"
        assert [name in names[mode] for name in telling] == [digit == "1" for digit in expected]
    assert [name for name in names["full"] if name not in names["only"]] == names["off"]


@pytest.mark.parametrize("name", ["3.4", "3.4 --yjit"])
def test_lines_that_a_jit_leaves_stale_are_marked(box, ruby, name):
    # It is compiled after 30 calls, which take far fewer samples.
    box.record_until(having(100, "Object#add_up"), *ruby(name), "burns", BRIEF)
    lines = json.loads(box.run("report", "profile.json.gz", "--json").out)["lines"]
    marks = [line["approximate"] for line in lines if line["function"] == "Object#add_up"]
    assert marks and any(marks) == ("yjit" in name)
    text = box.run("report", "profile.json.gz", "-f", "lines").out
    assert re.search(r"cases.rb:~\d+" if "yjit" in name else r"cases.rb:1[234]\b", text)


def about_burnt(box, seconds, short_by=0):
    """What a function that computes for that long should have, at the default rate."""
    return about_seconds(box, seconds, 1000, KERNEL_SHARE * seconds + short_by)


def burning(*functions):
    return [(f"Object#{function}", "Object#burn") for function in functions]


SPREAD = burning("in_thread", "in_fiber", "in_ractor")


@pytest.mark.parametrize("name", ONE_EACH)
def test_threads_fibers_and_ractors(box, ruby, name):
    box.record_until(having(5, *SPREAD), *ruby(name), "spreads", "0.15")
    for thread, function in ("more than fifteen bytes", "in_thread"), ("lightweight", "in_ractor"):
        part = box.convert("profile.json.gz", "--thread", thread)
        assert [run for run in SPREAD if part.weight(*run)] == burning(function)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("name", ONE_EACH)
def test_threads_fibers_and_ractors_have_their_time(box, ruby, name):
    profile = box.record(*ruby(name), "spreads", "1")
    for run in SPREAD:
        assert profile.seconds(*run) == about_burnt(box, 0.25, THREAD_START)
    assert profile.cut() < 0.02 * profile.weight()


FOLLOWING = burning("in_thread", "in_other_thread", "in_ractor")


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("version", VERSIONS)
def test_a_thread_on_the_stack_of_an_ended_one_has_its_time(box, ruby, version):
    profile = box.record("--off-cpu", *ruby(version), "follows_on", "0.2")
    # Four threads share each function's time. Their waits for the GVL and for a CPU come on top.
    least = 0.2 * (1 - KERNEL_SHARE) - 4 * THREAD_START - seconds_tolerance(0.2, 1000)
    for run in FOLLOWING:
        assert profile.seconds(*run) > least


@pytest.mark.parametrize("version", VERSIONS)
def test_a_thread_on_the_stack_of_an_ended_one_has_its_own_frames(box, ruby, version):
    goal = having(5, *FOLLOWING)
    profile = box.record_until(goal, "--off-cpu", *ruby(version), "follows_on", "0.06")
    names = collections.defaultdict(list)
    for thread in profile.threads:
        seen = {profile.name(frame) for stack in profile.frame_stacks(thread) for frame in stack}
        for function in seen & {"Object#in_thread", "Object#in_other_thread"}:
            names[function].append(thread["name"])
    # Ruby names a native thread after the line of its block.
    line = CASES.read_text().split("Thread.new { in_thread }")[0].count("\n") + 1
    assert set(names["Object#in_thread"]) == {f"cases.rb:{line}"}
    assert set(names["Object#in_other_thread"]) == {f"cases.rb:{line + 1}"}


def test_a_snapshot_has_threads_that_have_no_native_one(box, ruby):
    process, _ = start(["env", "RUBY_MN_THREADS=1", *ruby("3.4"), "parks"])
    with process:
        threads = snapshot(box, process)["threads"]
    stacks = {thread["name"]: [f["function"] for f in thread["frames"]] for thread in threads}
    assert stacks["first"] == stacks["second"] and "Thread::Queue#pop" in stacks["first"]


@pytest.mark.parametrize("name", ONE_EACH)
def test_the_collector_is_a_frame_of_the_thread_that_runs_it(box, ruby, name):
    goal = having(5, "[GC]", "burn_unlocked")
    profile = box.record_until(goal, *ruby(name), "collects", box.length("0.1"))
    assert not any({"burn_unlocked", "[GC]"} <= set(stack) for stack in profile.stacks())


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("name", ONE_EACH)
def test_the_collector_has_the_time_that_ruby_counts(box, ruby, name):
    profile = box.record(*ruby(name), "collects", "0.8")
    # Ruby's own count includes the collector's page faults.
    sampled, real = profile.seconds("[GC]"), float(profile.out)
    tolerance = seconds_tolerance(real, 1000)
    assert 0.4 * real < sampled < real + tolerance
    assert sampled + profile.seconds(IN_KERNEL) > real - tolerance
    assert profile.seconds("burn_unlocked") == about_burnt(box, 0.2, THREAD_START)


GVL = "[waiting for the GVL]"


def waits_of(profile):
    """Seconds by function, and by whether the thread was waiting for the lock."""
    seconds = collections.Counter()
    for stack, weight in profile.stacks().items():
        for function in {"Kernel#sleep", "IO#read", "Object#competes"} & set(stack):
            seconds[function, stack[-1] == GVL] += weight / 1000
    return seconds


@pytest.mark.parametrize("name", ONE_EACH)
def test_waiting_for_the_gvl_is_told_from_io_and_sleep(box, ruby, name):
    def has_each_kind(profile):
        kinds = {("Object#competes", True), ("Kernel#sleep", False), ("IO#read", False)}
        return kinds <= set(waits_of(profile))

    # Each of the two competitors needs more than Ruby's time slice of 0.1 s.
    command = *ruby(name), "contends", box.length("0.25")
    assert has_each_kind(box.record_until(has_each_kind, "--off-cpu", *command))


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("name", ONE_EACH)
def test_each_kind_of_wait_has_its_time(box, ruby, name):
    seconds = waits_of(box.record("--off-cpu", *ruby(name), "contends", "1"))
    tolerance = seconds_tolerance(1, 1000) + THREAD_START
    # Ruby passes the lock on this often. Nothing waits in the function in the first or last turn.
    time_slice = 0.1
    assert seconds["Object#competes", True] > 1 - 2 * time_slice - tolerance
    assert seconds["Kernel#sleep", False] == pytest.approx(1, abs=tolerance)
    assert seconds["IO#read", False] > 1 - tolerance
    assert seconds["IO#read", True] < time_slice + tolerance


@pytest.mark.parametrize("name", ["3.1", "3.4", "4.0 --yjit"])
def test_names_survive_compaction_and_reused_addresses(box, ruby, name):
    def calls(profile):
        pattern = re.compile(r";K(\d+)#m(\d+);Object#step_(\d)")
        return {m.groups() for s in profile.stacks() if (m := pattern.search(";".join(s)))}

    def has_outlived_compaction(profile):
        return sum(int(number) > 600 for number, _, _ in calls(profile)) > 50

    profile = box.record_until(has_outlived_compaction, "-r", "3000", *ruby(name), "churns", "0")
    for of_class, of_method, of_step in calls(profile):
        assert of_class == of_method and of_class[-1] == of_step
    for function in json.loads(box.run("report", "profile.json.gz", "--json").out)["functions"]:
        if found := re.fullmatch(r"K\d+#m(\d+)", function["function"]):
            assert function["file"] == f"f{found[1]}.rb"


LEVEL = "Object#descend", "Nest.yielding", "nest_yielding", "block in Object#descend"
DEEP = "Object#goes_deep", *LEVEL * 499, "Object#descend", "Object#burn"


def test_a_thousand_frames_and_exceptions(box, ruby):
    profile = box.record_until(having(5, "Object#add_up"), *ruby("3.4 --yjit"), "goes_deep", BRIEF)
    assert profile.count(*DEEP) > 0
    raising = "<main>", "Object#raises", "Nest.yielding", "nest_yielding", "block in Object#raises"
    profile = box.record_until(having(5, (*raising, "Kernel#raise")), *ruby("4.0"), "raises", BRIEF)
    assert profile.count(*raising, "Kernel#raise") > 0


@pytest.mark.statistical
@unsanitized
def test_a_thousand_frames_and_exceptions_have_their_time(box, ruby):
    profile = box.record(*ruby("3.4 --yjit"), "goes_deep", "0.5")
    assert profile.seconds(*DEEP) == about_burnt(box, 0.5)
    profile = box.record(*ruby("4.0"), "raises", "0.5")
    # It reads its CPU clock after each exception, which is a system call.
    seen = profile.seconds("<main>", "Object#raises") + profile.seconds(IN_KERNEL)
    most_cut = 0.02
    assert seen > 0.5 * (1 - most_cut) - seconds_tolerance(0.5, 1000)
    assert profile.weight("Object#raises") > profile.weight(IN_KERNEL)
    assert profile.cut() < most_cut * profile.weight()


@pytest.mark.parametrize("engine", ["auto", "suspend"])
def test_a_ruby_that_forks_and_becomes_another_program(box, ruby, engine):
    box.cc("split")
    parent, child = burning("in_parent", "in_child")
    goals = {
        "hold-parent": having(5, parent),
        "hold-child": having(5, child),
        "hold": having(5, "work"),
    }
    profile = box.record_until(
        goals, "--engine", engine, *ruby("3.4"), "forks", BRIEF, "./split", "0"
    )
    assert profile.weight("work") == profile.weight("descend", "work", process="split")
    # Samples of perf's beside the other engine's would have the interpreter's frames alone.
    for function in "Object#in_parent", "Object#in_child":
        assert all("<main>" in s for s in profile.during(function) if "vm_exec_core" in s)
    assert engine != "auto" or re.search(r"\[(bpf, [^;]*|perf, .*; timer for Ruby)\]", profile.err)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("engine", ["auto", "suspend"])
def test_a_tree_of_ruby_and_other_programs_counts_each_moment_once(box, ruby, engine):
    box.cc("split")
    script = f"./split 0.3 >/dev/null & {' '.join(ruby('3.4'))} forks 1.2 ./split 0.3; wait"
    profile = box.record("--engine", engine, "sh", "-c", script)
    # A Ruby's first milliseconds have native frames only. See docs/ruby.md.
    handover = 0.015
    for function in "Object#in_parent", "Object#in_child":
        assert profile.seconds(function, "Object#burn") == about_burnt(box, 0.3, handover)
    assert profile.seconds("worker", process="split") == about_burnt(box, 0.6)
    real = profile.json["meta"]["sonde"]["cpuTime"] / 1000
    least = real * (1 - KERNEL_SHARE) - 2 * handover - seconds_tolerance(real, 1000)
    assert least < profile.seconds() < 1.02 * real + box.stolen()


@needs_root
def test_a_ruby_in_other_namespaces(box, ruby):
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    profile = box.record_until(having(5, "Object#add_up"), *unshare, *ruby("3.3"), "burns", BRIEF)
    assert profile.count("<main>", "Object#burns", "Object#burn", "Object#add_up") > 0


def test_an_ordinary_user(box):
    box.become_ordinary_user()
    script = "def spin = 300_000.times {}; spin while File.exist?('hold')"
    profile = box.record_until(having(5, "Object#spin"), program_of("3.1"), "-e", script)
    assert profile.count("<main>", "Object#spin", "Integer#times") > 0


def test_a_ruby_that_can_no_longer_be_stopped_goes_back_to_perf(box, ruby):
    *command, folder, cases = ruby("3.1")
    box.sh(f"cp {folder[2:]}/nest.so {cases} .")
    box.become_ordinary_user()
    goals = {"hold-visible": having(1, "Object#burns"), "hold": having(5, "burn_unlocked")}
    profile = box.record_until(goals, *command, "-I.", "cases.rb", "hides", BRIEF)
    assert "privileges that we lack" in profile.err


@pytest.mark.statistical
def test_the_start_of_a_short_burst_gets_its_share(box, ruby):
    profile = box.record(*ruby("3.4"), "bursts", "1.2")
    early, late = map(float, profile.out.split())
    seen = profile.seconds("Object#early"), profile.seconds("Object#late")
    # docs/engines.md gives the bias.
    bound = 0.03 + share_tolerance(1200)
    assert seen[0] / sum(seen) == pytest.approx(early / (early + late), abs=bound)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_new_thread_waits_for_the_gvl(box, ruby, version):
    command = "--off-cpu", "--ruby", "only", *ruby(version), "queues_up", "0.1"
    assert (GVL,) in box.record_until(lambda so_far: (GVL,) in so_far.stacks(), *command).stacks()


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("version", VERSIONS)
def test_a_new_threads_wait_for_the_gvl_has_its_time(box, ruby, version):
    profile = box.record("--off-cpu", "--ruby", "only", *ruby(version), "queues_up", "0.6")
    # The program also counts a thread's start, and its wait for a CPU once it has the lock.
    other_waits = 10 * (THREAD_START + 2 / TICK_RATE)
    expected = about_seconds(box, float(profile.out), 1000, short_by=other_waits)
    assert profile.stacks()[GVL,] / 1000 == expected


@pytest.mark.parametrize("engine", ["auto", "suspend"])
def test_a_ruby_that_starts_slowly_and_then_only_waits(box, engine):
    box.cc("wrappers/slow_start", "-shared -fPIC", "slow_start.so")
    command = ["LD_PRELOAD=./slow_start.so", str(program_of("3.4")), "--disable-gems", "-e"]
    options = "--engine", engine, "--off-cpu"
    recorder = box.start("record", *options, *command, "$stdin.read", stdin=subprocess.PIPE)
    box.await_profile(having(1, ("<main>", "IO#read")), recorder)
    assert "no Ruby frames" not in box.finish(recorder).err


def test_starting_exiting_and_exec_do_no_harm(box, ruby):
    one = f"{program_of('4.0')} --disable-gems -e"
    script = f"""for i in $(seq 10); do {one} 'print 1'; {one} 'exec "printf", "2"'; done"""
    profile = box.record("-r", "5000", "sh", "-c", script)
    assert profile.out == "12" * 10 and "warning" not in profile.err


def test_an_unknown_version_gives_native_stacks_until_one_is_forced(box, ruby):
    library = (program_of("3.4").parent.parent / "lib/libruby.so").read_bytes()
    (box / "libruby.so.3.4").write_bytes(re.sub(rb"\x003\.4\.[1-9]\x00", b"\x005.0.0\x00", library))
    command = ["LD_PRELOAD=./libruby.so.3.4", *ruby("3.4"), "burns", BRIEF]
    for flags, cause in ([], 'and not "5.0.0"'), (["--force-version", "3.1"], "as in Ruby 3.1"):
        # A Ruby that ends after a few tries to attach may only have been starting.
        profile = box.record_until(
            lambda p, cause=cause: cause in p.err and p.count("vm_exec_core") >= 50,
            *flags,
            *command,
        )
        assert cause in profile.err and profile.weight("<main>") == 0
    profile = box.record_until(having(5, "Object#burns"), "--force-version", "3.4.0", *command)
    assert profile.count("<main>", "Object#burns") > 0


def record_puma(box, batch):
    """Sends batches of requests until both workers have samples in them. Returns their parent."""
    if not shutil.which("puma"):
        pytest.skip("puma is not installed")
    (box / "config.ru").write_text(
        "def render(n) = (1..20_000).sum { |i| i % 7 } + n\n"
        "run ->(env) { [200, {}, [render(env['PATH_INFO'][1..].to_i).to_s]] }\n"
    )
    command = ["puma", "-w", "2", "-t", "2:2", "-b", "tcp://127.0.0.1:0"]
    with subprocess.Popen(command, cwd=box.path, stdout=subprocess.PIPE, text=True) as server:
        try:
            banner = ""
            while banner.count("booted") < 2:
                banner += server.stdout.readline() or pytest.fail(banner)
            address = re.search(r"http://127.0.0.1:\d+", banner)[0]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            recorder = box.start("record", "-p", str(server.pid), "--subprocesses", "--off-cpu")

            def ask(n):
                return int(opener.open(f"{address}/{n}", timeout=WATCHDOG).read())

            def has_both_workers(so_far):
                if len({thread["pid"] for thread in so_far.threads_with("render")}) == 2:
                    return True
                with concurrent.futures.ThreadPoolExecutor(4) as pool:
                    assert list(pool.map(ask, range(batch))) == [59998 + n for n in range(batch)]
                return False

            box.await_profile(has_both_workers, recorder)
        finally:
            server.terminate()
    box.finish(recorder)
    return server.pid


def test_a_forking_web_server_under_load(box):
    parent = record_puma(box, 100)
    pids = {
        t["pid"]
        for t in box.convert("profile.json.gz", "--focus", "render").threads
        if t["samples"]["length"]
    }
    assert len(pids) == 2 and str(parent) not in pids
    part = box.convert("profile.json.gz", "--metric", "cpu", "--thread", "puma srv tp")
    assert part.count("Puma::Request#handle_request") > 0


@pytest.mark.statistical
@unsanitized
def test_most_of_a_web_servers_time_is_sampled_in_its_requests(box):
    record_puma(box, 800)
    profile = box.convert("profile.json.gz", "--metric", "cpu", "--thread", "puma srv tp")
    sampled = profile.weight() - profile.unsampled()
    assert profile.weight("Puma::Request#handle_request") > 0.7 * sampled > 0.35 * profile.weight()


def test_the_generator_gives_the_committed_layout(box):
    folder = "/usr/include/x86_64-linux-gnu/ruby-3.1.0"
    made = box.sh(f"{TESTS.parent}/scripts/ruby-layout {program_of('3.1')} {folder}")
    assert made == (TESTS.parent / "src/runtimes/ruby/layouts/3.1.inc").read_text()


@pytest.mark.parametrize(
    "words, message",
    [
        ("--ruby all true", "mixed"),
        ("--force-version 2.7 true", "knows Ruby 3.1 to 4.0"),
        ("--ruby only --engine perf true", "--engine perf cannot show Ruby's frames"),
        ("--on-cpu --off-cpu true", "not both"),
    ],
)
def test_options_that_cannot_work(box, words, message):
    assert message in box.run("record", *words.split(), status=2).err


@pytest.mark.parametrize("ending", ["sonde", "json", "pb.gz"])
def test_a_stored_journal_opens_and_converts(box, ending):
    """It is of `cases.rb burns` under YJIT."""
    path = TESTS / "samples/ruby-v1.sonde"
    if ending != "sonde":
        box.run("report", path, "-o", f"copy.{ending}")
        path = f"copy.{ending}"
    line = json.loads(box.run("report", path, "--json").out)["lines"][0]
    assert (line["function"], line["file"], line["line"]) == ("Object#add_up", "cases.rb", 11)
    assert line["approximate"] == (ending != "pb.gz")


def test_a_script_that_is_run_by_a_relative_path_is_known_by_its_real_one(box):
    box.sh("mkdir sub; echo 'p :other' >main.rb")
    (box / "sub/main.rb").write_text("300_000.times {} while File.exist?('../hold')")
    box.record_until(having(1, "block in <main>"), program_of("3.4"), "-C", "sub", "main.rb")
    files = {name for name in box.profile().shared["stringArray"] if name.endswith("main.rb")}
    assert files == {str(box / "sub/main.rb")}


@pytest.mark.statistical
@pytest.mark.parametrize("name", ONE_EACH)
def test_a_ruby_that_collects_all_the_time_keeps_its_frames(box, name):
    version, *flags = name.split()
    script = 'stop = Time.now + 1; 300.times { "x" * 100 } while Time.now < stop'
    profile = box.record(program_of(version), *flags, "--disable-gems", "-e", script)
    assert profile.weight("[GC]") > 0
    assert profile.cut() + profile.weight("[unknown Ruby frame]") <= at_most(0.002, 1000)


@needs_libraries
@pytest.mark.parametrize("name", ["3.1", "4.0 --yjit"])
def test_allocations_have_ruby_frames(box, name):
    version, *flags = name.split()
    script = 'def hoard = "x" * 100_000; hoard while File.exist?("hold")'
    box.record_until(
        lambda profile: "Object#hoard" in profile.shared["stringArray"],
        *("--heap", "--rate", "0", program_of(version), *flags, "--disable-gems", "-e", script),
    )
