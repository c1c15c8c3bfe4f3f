"""Files that a real perf has written, against perf's own reading of them."""
import collections
import json
import os
import re
import shlex
import signal
import subprocess

import pytest

from conftest import IS_ROOT, build, needs_perf, needs_profiler_cli, needs_root, wait_for
from processes import task_seconds, tasks_of

pytestmark = needs_perf
CLOCK = "-e cpu-clock -c 1000000"
# A ring that holds all samples of these short programs, however late perf reads them. Without
# BPF's events, perf exits up to a second sooner.
RECORD = "record -m 512 --no-bpf-event"
DWARF = f"{CLOCK} --call-graph dwarf"
LOST = "[cut: no room for the sample]"
STACK = "main", "worker", "bulge", "descend", "descend", "work"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return build(
        tmp_path_factory,
        "gcc -O2 -pthread $P/split.c -o split",
        "gcc -O0 -pthread $P/split.c -o framed",
        "gcc -O2 -pthread -fno-omit-frame-pointer -momit-leaf-frame-pointer "
        "$P/split.c -o bare_leaves",
        "gcc -O1 -pthread -Dheavy=other $P/split.c -o other",
        "gcc -O2 $P/faults.c -o faults",
        "gcc -O2 $P/turns.c -o turns",
    )


@pytest.fixture(autouse=True)
def with_programs(box, programs):
    box.sh(f"cp {programs}/* .")


def perf(box, words):
    """perf's cache is the sandbox's own."""
    return box.sh(f"{shlex.join(box.prefix)} perf --buildid-dir $PERF_BUILDID_DIR {words}")


def record(box, options, command="./split 0.05 2", is_pipe=False):
    output = "-o - >perf.data" if is_pipe else "-o perf.data"
    # The command's own output must stay out of the pipe.
    perf(box, f"{RECORD} {options} {output} -- sh -c 'exec {command} >/dev/null'")


def perf_script(box):
    """By event: the number of samples, and the sum of periods by leaf function."""
    counts, leaves = collections.Counter(), collections.defaultdict(collections.Counter)
    for line in perf(box, "script -G -F period,event,ip,sym -i perf.data").splitlines():
        period, event, _, name = line.split(maxsplit=3)
        event = re.sub(r"(/.*|:[ukpS]*)?:$", "", event)
        counts[event] += 1
        leaves[event][name] += int(period)
    return counts, leaves


def report(box, name="perf.data", metric="cpu"):
    return json.loads(box.run("report", name, "--json", "--metric", metric).out)


def check_against_perf_script(box, name="perf.data"):
    counts, leaves = perf_script(box)
    for event, count in counts.items():
        ours = report(box, name, event.replace("cpu-clock", "cpu"))
        own = {row["function"]: row["self"] for row in ours["functions"]}
        sampled = ours["total"] - own.get(LOST, 0)
        assert (ours["samples"], sampled) == (count, sum(leaves[event].values()))
        # In libc and the kernel, one address often has several names.
        for function in "heavy", "medium", "light", "many", "few":
            assert own.get(function, 0) == leaves[event][function]
    assert sum(counts.values()) > 10


@pytest.mark.parametrize("is_pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize(
    "options",
    [
        "-e cpu-clock",
        f"{CLOCK} -g",
        DWARF,
        f"{DWARF} -z",
        f"{DWARF} --buildid-mmap --sample-cpu -k mono",
        "-e page-faults/period=3/ -e cpu-clock -g -z",
        "-e '{cpu-clock,page-faults}:S' -c 1000000 --no-inherit",
    ],
)
def test_samples_and_leaves_match_perf_script(box, options, is_pipe):
    command = (
        "./split 0.03 2 16 2"
        if "--no-inherit" in options
        else 'sh -c "./faults 300; ./split 0.03 2 16 2"'
    )
    record(box, options, command, is_pipe)
    check_against_perf_script(box)


@needs_root
def test_clocks_for_user_code_and_the_kernel_add_up(box):
    record(box, "-e cpu-clock:u,cpu-clock:k -c 200000", "./turns 1000 0 10")
    check_against_perf_script(box)
    assert {"turns", "[kernel]"} <= {row["library"] for row in report(box)["functions"]}


def test_lost_samples_stay_in_the_total(box):
    # The command stops perf while it touches 8,000 pages, so that most samples find the ring full.
    (box / "run").write_text("kill -STOP $1; ./faults 2000; kill -CONT $1; ./faults 100 0.001")
    options = "--no-bpf-event -m 8 -e page-faults/period=2/"
    perf(box, f"record {options} -o perf.data -- sh -c 'exec sh run $PPID'")
    result = report(box, metric="page-faults")
    assert result["lost"] > 2000
    # The shell and the programs' starts add some, and a few lost records are no samples.
    assert 8000 < result["total"] < 9600


def test_an_ordinary_users_recording(box):
    box.become_ordinary_user()
    record(box, "-e cpu-clock:u")
    check_against_perf_script(box)


@pytest.mark.parametrize("is_pipe", [False, True], ids=["file", "pipe"])
def test_stack_copies_are_unwound_to_the_root_however_the_file_arrives(box, is_pipe):
    record(box, DWARF, is_pipe=is_pipe)
    result = box.run("import")
    assert "saved profile.json.gz" in result.err and "warning" not in result.err
    profile = box.profile()
    assert profile.weight(*STACK, "heavy") == profile.weight("heavy") > 0
    assert profile.weight("_start") >= profile.weight("work")
    assert "split" in [thread["processName"] for thread in profile.threads]
    expected = box.run("report", "perf.data", "-f", "collapsed").out
    for source in "cat perf.data", "gzip -1 <perf.data":
        assert box.sh(f"{source} | ./sonde report - -f collapsed") == expected


def test_frame_pointers_give_callers_and_show_where_one_is_skipped(box):
    record(box, f"{CLOCK} -g", "./framed 0.05 2")
    profile = box.convert("perf.data")
    # In its prologue, a function has no frame yet.
    in_prologue = profile.weight("descend", "[unknown]", "heavy")
    assert profile.weight(*STACK, "heavy") == profile.weight("heavy") - in_prologue > 0
    record(box, f"{CLOCK} -g", "./bare_leaves 0.05 2")
    profile = box.convert("perf.data")
    assert profile.weight("descend", "[unknown]", "heavy") == profile.weight("heavy") > 0


def test_a_short_copy_is_visibly_cut(box):
    record(box, f"{DWARF},1024", "./split 0.05 40")
    profile = box.convert("perf.data")
    assert profile.cut("deeper than the stack copy") >= profile.weight("heavy") > 0
    assert "dwarf,65528" in profile.err


@needs_profiler_cli
def test_every_event_survives_saving(box):
    record(box, "-e page-faults/period=1/ -e cpu-clock -g", 'sh -c "./faults 100; ./split 0.05"')
    assert "it also has cpu" in box.run("import", "--profile-name", "Mine", "--per-cpu-threads").err
    box.run("import", "-o", "saved.pb.gz", "--metric", "cpu")
    for name in "profile.json.gz", "saved.pb.gz":
        check_against_perf_script(box, name)
    with box.firefox_profiler():
        assert "Mine" in box.sh("profiler-cli profile info")


def test_a_replaced_binary_is_found_by_its_build_id_and_never_mistaken(box):
    record(box, DWARF)
    box.sh("mv split kept; cp other split")
    assert box.convert("perf.data").weight(*STACK, "heavy") > 0
    box.sh("mv perf-cache elsewhere")
    profile = box.convert("perf.data")
    assert profile.weight("other") == profile.weight("heavy") == 0
    assert re.search("no names for .*/split: no file has its build id", profile.err)
    box.sh("mkdir symbols; mv kept symbols")
    for folder in "elsewhere", "symbols":
        assert box.convert("perf.data", "--symbol-dir", folder).weight(*STACK, "heavy") > 0


def test_a_later_run_of_perf_does_not_pass_for_a_change_of_the_binary(box):
    record(box, DWARF, is_pipe=True)
    box.sh("mv perf.data first.data; sleep 0.02")
    record(box, CLOCK)
    assert box.convert("first.data").weight(*STACK, "heavy") > 0


def test_odd_recordings_are_read_with_a_warning(box):
    # On one CPU. perf writes each CPU's records in turn, and here the mappings must come first.
    box.prefix = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    record(box, f"{CLOCK} --no-timestamp")
    profile = box.convert("perf.data")
    assert "have no times" in profile.err and profile.weight("heavy") > 0
    record(box, DWARF)
    box.sh("gzip -1 <perf.data >whole.gz; head -c $(($(wc -c <whole.gz) / 2)) whole.gz >cut.gz")
    profile = box.convert("cut.gz", "--symbol-dir", ".")
    assert "gzip data ends early" in profile.err and profile.weight(*STACK, "heavy") > 0
    perf(box, "stat record -o perf.data true")
    assert "recorded no samples" in box.run("report", "perf.data").err


@pytest.mark.parametrize("replace", ["cp other split", "rm split; cp other split"])
def test_without_a_build_id_only_the_very_same_file_serves(box, replace):
    record(box, DWARF, is_pipe=True)
    box.sh(f"mkdir symbols; cp split symbols; sleep 0.02; {replace}")
    profile = box.convert("perf.data")
    assert profile.weight("other") == 0 and "has no build id in perf.data" in profile.err
    # Neither a stream nor a copy has the time of the recording.
    for command in "cat perf.data | ./sonde report -", "cp perf.data copy; ./sonde report copy":
        assert ";work;" not in box.sh(f"{command} -f collapsed")
    assert box.convert("perf.data", "--symbol-dir", "symbols").weight(*STACK, "heavy") > 0


def test_a_binary_that_is_rebuilt_during_the_recording_lends_no_names_to_its_forerunner(box):
    record(
        box,
        f"{DWARF} --buildid-all",
        'sh -c "./split 0.05; cp other new; mv new split; ./split 0.05"',
    )
    profile = box.convert("perf.data")
    first, second = [thread for thread in profile.threads if thread["processName"] == "split"]
    assert first["samples"]["length"] > 0 and profile.threads_with("work") == [second]
    assert "replaced during the recording" in profile.err


@needs_root
def test_the_kernel_is_named_from_perfs_cache_after_it_has_moved(box):
    record(box, f"{CLOCK} -g", "./faults 8000")
    expected = report(box)["functions"][:5]
    assert any(row["library"] == "[kernel]" and "+0x" not in row["function"] for row in expected)
    # As if it were from an earlier boot of another kernel, whose list is from a third boot.
    build_id = perf(box, "buildid-list -k").strip()
    data = (
        (box / "perf.data")
        .read_bytes()
        .replace(bytes.fromhex(build_id), b"\x11" * (len(build_id) // 2))
    )
    (box / "perf.data").write_bytes(data)
    assert "no names for the kernel" in box.run("report", "perf.data").err
    folder = box / "perf-cache/.build-id/11" / ("1" * (len(build_id) - 2))
    folder.mkdir(parents=True)
    with open("/proc/kallsyms") as lines:
        moved = [f"{int(line[:16], 16) - 0x200000:x}{line[16:]}" for line in lines]
    (folder / "kallsyms").write_text("".join(moved))
    assert report(box)["functions"][:5] == expected


@pytest.mark.parametrize("least", [0.1, pytest.param(0.29, marks=pytest.mark.statistical)])
def test_context_switches_give_waiting_time(box, least):
    """Its ten naps take 0.3 s. A host that takes the CPU away can shorten the wait in one."""
    record(box, f"{DWARF} --switch-events", "./faults 1 0.03")
    waited = report(box, metric="wall")["total"] - report(box)["total"]
    assert least < waited / 1e9 < report(box)["duration"] / 1e9
    box.run("import", "--cswitch-markers")
    assert sum(text.endswith("blocked") for _, text in box.profile().markers()) > least / 0.03 - 1
    if IS_ROOT:
        record(box, f"{DWARF} -e context-switches/period=1/ --switch-events", "./faults 1 0.03")
        assert box.convert("perf.data").seconds("main", "nap") > least


def test_a_tracepoint_in_a_pipe(box):
    box.see_tracepoints()
    record(box, "-e syscalls:sys_enter_getppid --call-graph dwarf,512", "./faults", is_pipe=True)
    profile = box.convert("perf.data", "--metric", "syscalls:sys_enter_getppid")
    # Of the program's 500 calls, perf now and then writes one twice.
    written = perf(box, "script -G -F comm -i - <perf.data").split().count("faults")
    assert profile.weight("main", "getppid") == written >= 500


def test_a_process_that_was_running_already(box):
    box.hold()
    with subprocess.Popen(["./split", "0", "2", "16", "2"], cwd=box.path) as target:
        try:
            wait_for(lambda: len(tasks_of(target.pid)) == 2)
            # perf starts its command once it samples, and ends with it.
            words = f"perf {RECORD} -N {DWARF} -p {target.pid} -o perf.data -- sh -c".split()
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen([*words, "echo; cat"], cwd=box.path, **pipes) as recorder:
                recorder.stdout.readline()
                began = {task: task_seconds(task) for task in tasks_of(target.pid)}
                wait_for(lambda: all(task_seconds(t) > at + 0.03 for t, at in began.items()))
        finally:
            box.release()
    check_against_perf_script(box)
    profile = box.convert("perf.data")
    assert [(thread["processName"], thread["name"]) for thread in profile.threads] == [
        ("split", "split")
    ] * 2
    assert profile.weight(*STACK[1:], "heavy") == profile.weight("heavy") > 0


def test_jit_code_gets_the_names_in_its_perf_map(box):
    script = (
        "function spin(n) { let x = 0; while (n--) x ^= n * n; return x; } "
        "for (let i = 0; i < 50; i++) spin(1e6); console.error(process.pid)"
    )
    (box / "spin.js").write_text(script)
    # Then it has a name before it is compiled, too.
    node = "node --perf-basic-prof --interpreted-frames-native-stack"
    perf(box, f"{RECORD} {CLOCK} -g -o perf.data -- {node} spin.js 2>log")
    pid = re.search(r"^\d+$", (box / "log").read_text(), re.M)[0]
    try:
        assert box.convert("perf.data").weight("spin") > 0
    finally:
        box.sh(f"rm /tmp/perf-{pid}.map")


@pytest.mark.parametrize("options", ["", "-z"])
def test_a_killed_perf_leaves_what_it_had_written(box, options):
    box.hold()
    with subprocess.Popen(["./split", "0", "2"], cwd=box.path) as target:
        flags = f"-N -m 32 --no-bpf-event {DWARF} {options}"
        words = f"perf record {flags} -p {target.pid} -o perf.data".split()
        with subprocess.Popen(words, cwd=box.path) as recorder:
            data = box / "perf.data"
            least = 20_000 if options else 1_000_000
            try:
                wait_for(lambda: data.exists() and data.stat().st_size > least)
            finally:
                recorder.send_signal(signal.SIGKILL)
                box.release()
    profile = box.convert("perf.data")
    assert "perf.data is cut short" in profile.err
    assert profile.weight(*STACK, "heavy") == profile.weight("heavy") > 0


@pytest.mark.parametrize("options", ["", "-z"])
def test_a_folder_with_a_file_for_each_cpu(box, options):
    record(box, f"{DWARF} --threads {options}", "./split 0.03 2 16 3")
    check_against_perf_script(box)
    box.sh("cp perf.data/data alone")
    assert "Give the folder" in box.run("report", "alone", status=1).err


def test_refusals(box):
    assert "cannot open perf.data" in box.run("import", status=1).err
    assert "cannot tell which format" in box.run("import", "-o", "x.y", status=2).err
    record(box, CLOCK)
    box.sh("cp perf.data input.json; head -c 50 perf.data >short")
    assert "would be lost" in box.run("import", "input.json", "-o", "input.json", status=1).err
    assert "truncated" in box.run("import", "short", status=1).err
    assert not (box / "profile.json.gz").exists()
