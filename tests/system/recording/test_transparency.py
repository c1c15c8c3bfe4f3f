"""A program does the same with Sonde as without it.

Each program in PROGRAMS runs alone, and then in each way in WAYS at the highest rate. Its output,
its files and its exit status must be the same, and the profile must hold its work. A new engine
joins with a line in WAYS, and a new runtime with a line in PROGRAMS.
"""
import collections
import dataclasses
import hashlib
import os
import pathlib
import shutil
import subprocess

import pytest

from conftest import (
    DENIED,
    IS_ROOT,
    NOBODY,
    PARANOID,
    WATCHDOG,
    build,
    journal_of,
    needs_libraries,
    slow,
    wait_for,
)
from firefox import having
from test_attach import attach

pytestmark = needs_libraries


@dataclasses.dataclass
class Program:
    # A shell's command line, which runs in an empty folder. $B holds what `built` has made.
    command: str
    # What it needs on PATH.
    needs: str = "sh"
    # A function in which its profile must have samples.
    works_in: str = ""
    # The ways in which every run of the tests tries it, or None for all. The rest are slow.
    gate: tuple = ("denied",)
    # Whether Sonde runs in the program's folder, and saves its output there under this name.
    shares_folder_with: str = ""


@dataclasses.dataclass
class Way:
    options: tuple = ()
    is_root: bool = False
    has_bpf: bool = True
    has_perf: bool = True
    attaches: bool = False


# The slow tests give a fault more chances to show.
SCALE = 1 if os.environ.get("SONDE_SLOW_TESTS") == "1" else 0.25
JSON = "import json; print(json.dumps([{'id': i, 'name': f'user{i}'} for i in range(150000)]))"
RUBY = "s = 'x' * 1_000_000; 20.times { 120_000.times {}; STDOUT.syswrite(s); system('true') }"
RUBY_EXECS = (
    f"{30 * SCALE:.0f}" + '.times { Process.wait fork { 400_000.times {}; exec ARGV[0], "-u" } }'
)
POSTGRES = "/usr/lib/postgresql/15/bin"
PROGRAMS = {
    "calls": Program(f"$B/transparent {SCALE}", works_in="compute", gate=None),
    "static": Program(
        f"$B/transparent-static {SCALE}",
        works_in="compute",
        gate=("user", "denied", "timer-denied"),
    ),
    "python": Program(f'/usr/bin/python3 -u -c "{JSON}" | cksum'),
    "ruby": Program(
        f'ruby -e "{RUBY}" | cksum',
        needs="ruby",
        works_in="Integer#times",
        gate=("root", "user", "denied", "waits"),
    ),
    # Go preempts by a signal, which can cut a write short without any profiler.
    "go": Program("GODEBUG=asyncpreemptoff=1 $B/writer | cksum", needs="go", works_in="main.fill"),
    "tar": Program("tar -C /usr/include -czf linux.tgz linux && tar -xzf linux.tgz linux/fs.h"),
    "compiler": Program("g++ -O2 -c $B/orders.cpp -o orders.o; g++ -c missing.cpp"),
    "leak-checker": Program(
        "$B/sanitized leaks 2>&1 | grep -c 'detected memory leaks'",
        gate=("denied", "timer-denied", "heap"),
    ),
    "job-control": Program(f"$B/stopped job_control {SCALE}"),
    "threads-exec": Program(f"$B/stopped execs_from_threads {SCALE}"),
    "setuid": Program("$B/busy-then-exec $B/setuid-id -u", gate=("denied", "timer-denied")),
    "ruby-setuid": Program(f"ruby -e '{RUBY_EXECS}' $B/setuid-id", needs="ruby", gate=("user",)),
    "postgres": Program(
        f"sh $B/postgres.sh {POSTGRES}", needs=f"{POSTGRES}/postgres", gate=("heap-denied",)
    ),
    "clone": Program(
        "git clone -q $B/repository.bundle . && git add -A && git status --short && rm -rf .git",
        needs="git",
        gate=("root", "user", "denied", "heap"),
        shares_folder_with="profile.json.gz",
    ),
    "initdb": Program(
        f"chmod 700 .; {POSTGRES}/initdb -N -A trust -D . | grep -c Success; "
        "find . -mindepth 1 -delete",
        needs=f"{POSTGRES}/initdb",
        gate=(),
        shares_folder_with="profile.json.gz",
    ),
    "listing": Program("ls -A; tar cf - . | tar tf -", shares_folder_with="kept.sonde"),
    "killed": Program(f"$B/transparent {SCALE} copies; kill -USR1 $$"),
}

# What `auto` can choose for a command: bpf, perf, signal, and beside any of them the timer engine.
WAYS = {
    "root": Way(is_root=True),
    "root-without-bpf": Way(is_root=True, has_bpf=False),
    "attached-root": Way(is_root=True, attaches=True),
    "user": Way(),
    "denied": Way(has_perf=False),
    "root-denied": Way(is_root=True, has_perf=False),
    "timer": Way(("--engine", "timer")),
    "timer-denied": Way(("--engine", "timer"), has_perf=False),
    "attached": Way(attaches=True),
    "attached-denied": Way(attaches=True, has_perf=False),
    "waits-root": Way(("--off-cpu",), is_root=True),
    "waits": Way(("--off-cpu",)),
    "waits-denied": Way(("--off-cpu",), has_perf=False),
    "waits-attached-denied": Way(("--off-cpu",), attaches=True, has_perf=False),
    "heap-root": Way(("--heap",), is_root=True),
    "heap": Way(("--heap",)),
    "heap-denied": Way(("--heap",), has_perf=False),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = build(
        tmp_path_factory,
        "gcc -O2 -pthread $P/hosts/transparent.c -o transparent",
        "gcc -O2 -pthread -static $P/hosts/transparent.c -o transparent-static",
        "gcc -O1 -pthread -fsanitize=address $P/hosts/stopped.c -o sanitized",
        "gcc -O2 -pthread $P/hosts/stopped.c -o stopped",
        "gcc -O2 $P/wrappers/deny_perf.c -o deny_perf",
        "gcc -O2 -DONLY_BPF $P/wrappers/deny_perf.c -o deny_bpf",
        "gcc -O2 -static $P/wrappers/busy_then_exec.c -o busy-then-exec",
        "cp $P/orders.cpp $P/hosts/postgres.sh . && cp /usr/bin/id setuid-id",
        "! command -v git || { git init -q repository && cd repository && echo text >file && "
        "git add file && git -c user.name=A -c user.email=a@b commit -qm first && "
        "git bundle create -q ../repository.bundle --all; }",
        "! command -v go || CGO_ENABLED=0 go build -o writer $P/languages/writer.go",
    )
    # Another user cannot reach pytest's folders.
    shared = pathlib.Path(shutil.copytree(folder, f"/tmp/sonde-built-{os.getpid()}"))
    shared.chmod(0o755)
    (shared / "setuid-id").chmod(0o4755)
    yield shared
    shutil.rmtree(shared)


def prefix_for(way, built):
    if way.is_root and not IS_ROOT:
        pytest.skip("needs root")
    if way.has_perf and not way.is_root and PARANOID > 2:
        pytest.skip(DENIED)
    if not way.has_bpf:
        return [str(built / "deny_bpf")]
    user = NOBODY if IS_ROOT and not way.is_root else []
    return ([] if way.has_perf else [str(built / "deny_perf")]) + user


Outcome = collections.namedtuple("Outcome", "status out err files")


def start(box, built, program, prefix, name):
    """The program's shell waits for a line, so that a recorder can attach first."""
    folder = box / name
    folder.mkdir()
    folder.chmod(0o777)
    if NOBODY[0] in prefix:
        os.chown(folder, 65534, 65534)
    command = program.command
    if program.works_in:
        # A short run may end before its first sample, so it is repeated while it is held.
        command = (
            f"run() {{ {command}; }}; run >{folder}.out; status=$?; cat {folder}.out; "
            f"while [ -e {box / 'hold'} ]; do run | diff {folder}.out -; done; exit $status"
        )
    script = f"exec 2>{folder}.err; read _; cd {folder}; {command}"
    return folder, subprocess.Popen(
        [*prefix, "sh", "-c", script],
        cwd=folder if program.shares_folder_with else box.path,
        env={**box.env, "B": str(built), "LC_ALL": "C"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def hold_until_sampled(box, recorder, function):
    box.hold()
    try:
        os.write(recorder.stdin.fileno(), b"\n")
        wait_for(lambda: journal_of(recorder))
        box.await_profile(having(1, function), recorder, journal_of(recorder))
    finally:
        box.release()


def finish(folder, process, output=""):
    """Sonde's `output` is moved out of the folder."""
    try:
        out, process.summary = process.communicate(b"\n", timeout=WATCHDOG)
    finally:
        process.kill()
    if output:
        (folder / output).rename(folder.parent / output)
    files = {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
        if path.is_file()
    }
    return Outcome(process.returncode, out.decode(), folder.with_suffix(".err").read_text(), files)


@pytest.fixture(scope="module")
def alone():
    """By program and prefix, how it ends without Sonde."""
    return {}


def cases():
    for name, program in PROGRAMS.items():
        for way in WAYS:
            is_quick = program.gate is None or way in program.gate
            yield pytest.param(name, way, marks=[] if is_quick else [slow], id=f"{name}-{way}")


@pytest.mark.parametrize("name, way_name", cases())
def test_a_program_does_what_it_does_alone(box, built, alone, name, way_name):
    program, way = PROGRAMS[name], WAYS[way_name]
    if not shutil.which(program.needs):
        pytest.skip(f"{program.needs} is not installed")
    if name in ("postgres", "initdb") and way.is_root:
        pytest.skip("PostgreSQL refuses to run as root")
    prefix = prefix_for(way, built)
    if (name, *prefix) not in alone:
        alone[name, *prefix] = finish(*start(box, built, program, prefix, "alone"))

    options = ["--rate", "25000", *way.options]
    output = "" if way.attaches else program.shares_folder_with
    # A process that is attached to may have ended before there was a harmless moment to stop it.
    needs_sample = program.works_in and not way.attaches and "--heap" not in options
    if way.attaches:
        folder, target = start(box, built, program, prefix, "recorded")
        # Until its shell runs, it may still be root's.
        wait_for(folder.with_suffix(".err").exists)
        box.prefix = prefix
        recorder = attach(box, *options, "-p", target.pid)
        outcome = finish(folder, target)
        summary = recorder.communicate(timeout=WATCHDOG)[1]
        assert recorder.returncode == 0, summary
    else:
        record = [*prefix, box.sonde, "record", *options, *(["-o", output] if output else [])]
        folder, recorder = start(box, built, program, record, "recorded")
        if needs_sample:
            hold_until_sampled(box, recorder, program.works_in)
        outcome = finish(folder, recorder, output)
        summary = recorder.summary.decode()
    assert outcome == alone[name, *prefix], summary
    profile = box.convert(output) if output.endswith(".sonde") else box.profile()
    assert profile.threads, summary
    if needs_sample:
        assert profile.count(program.works_in) > 0, summary
