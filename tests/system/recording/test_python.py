"""Python and native frames in one stack, on real Pythons."""
import concurrent.futures
import json
import re
import shutil
import subprocess
import urllib.request

import pytest

from conftest import (
    BRIEF,
    WATCHDOG,
    needs_bpf,
    needs_libraries,
    needs_perf,
    needs_root,
    slow,
    unsanitized,
)
from firefox import having, is_cut, share_tolerance
from processes import await_sleep
from pythons import DEBIAN, NESTING, OTHERS, VERSIONS, cases, named, program_of
from test_ruby import at_most
from test_totals import everyone  # noqa: F401

GIL = "[waiting for the GIL]"
ENGINES = [pytest.param("bpf", marks=needs_bpf), "timer"]
each_version = pytest.mark.parametrize("version", VERSIONS)
all_versions = pytest.mark.parametrize("version", [DEBIAN, *OTHERS])
each_engine = pytest.mark.parametrize("engine", ENGINES)


def record_nests(box, *command, version=DEBIAN):
    run = "nests", *named(version, *NESTING)
    return box.record_until(having(5, run), *command, "nests", BRIEF)


def test_every_kind_of_user_gets_both_kinds_of_frames(everyone):  # noqa: F811
    profile = record_nests(everyone, *cases(everyone))
    assert "warning" not in profile.err


@each_version
@each_engine
def test_calls_through_an_extension_are_in_true_order(box, version, engine):
    record_nests(box, "--engine", engine, *cases(box, version), version=version)


@pytest.mark.statistical
@unsanitized
@all_versions
@each_engine
def test_fewer_than_one_stack_in_a_thousand_is_out_of_order(box, version, engine):
    nesting = named(version, *NESTING)
    profile = box.record("--engine", engine, "-r", "4000", *cases(box, version), "nests", "1.5")
    making_the_generator = (*nesting[:3], nesting[4])
    good = bad = 0
    for stack, count in profile.during("nest_count").items():
        below = stack[stack.index("nests") + 1 :] if "nests" in stack else None
        names = (name.removesuffix(" [cases.py]") for name in below or ())
        known = tuple(name for name in names if name in nesting)
        if (
            below is None
            or is_cut(stack)
            or known not in (nesting[: len(known)], making_the_generator)
            or "[unknown" in str(stack)
        ):
            print(stack)
            bad += count
        else:
            good += count
    assert good > 1000 and bad <= at_most(0.001, good)


@pytest.mark.statistical
@all_versions
@each_engine
def test_a_known_split(box, version, engine):
    profile = box.record("--engine", engine, "-r", "3000", *cases(box, version), "splits", "2")
    real = [float(word) for word in profile.out.split()]
    runs = ["in_python"], ["in_extension", "nest_count"], ["in_zlib"]
    seen = [profile.seconds(*run) for run in runs]
    assert share_tolerance(6000) < 0.03
    assert [part / sum(seen) for part in seen] == pytest.approx(
        [part / sum(real) for part in real], abs=0.03
    )


@needs_libraries
@needs_perf
@pytest.mark.parametrize("rate", ["99", "1000"])
def test_an_ordinary_users_time_in_the_kernel_has_its_python_callers(box, rate):
    def goal(profile):
        return profile.weight("reads_zeros", "read") > 2 * profile.own_weight("read")

    box.become_ordinary_user()
    box.record_until(goal, "-r", rate, *cases(box), "calls_the_kernel", BRIEF)


@pytest.mark.statistical
@pytest.mark.parametrize("rate", ["199", "1000"])
def test_a_known_split_between_python_and_the_kernel(everyone, rate):  # noqa: F811
    profile = everyone.record("-r", rate, *cases(everyone), "calls_the_kernel", "6")
    real = [float(word) for word in profile.out.split()]
    seen = [profile.seconds("in_python"), profile.seconds("reads_zeros")]
    assert seen == pytest.approx(real, abs=0.05 * sum(real))


def start_waiting(box, serve, version):
    """Returns the process, and its frames as `traceback` has them."""
    process = serve(*cases(box, version), "waits", waits=False)
    frames = json.loads(process.stdout.readline())
    await_sleep(process.pid)
    # It has gone on by two lines.
    frames[-1][1] += 2
    return process, frames


def snapshot_of(box, process, *options):
    return json.loads(box.run("snapshot", "--json", "-p", str(process.pid), *options).out)


@each_version
def test_a_snapshot_has_the_lines_of_traceback_and_the_threads_name(box, serve, version):
    process, expected = start_waiting(box, serve, version)
    (thread,) = snapshot_of(box, process, "--python", "only")["threads"]
    frames = thread["frames"][::-1]
    assert [[frame["function"].split(".")[-1], frame["line"]] for frame in frames] == expected
    assert {frame["file"] for frame in frames} == {str(box / "cases.py")}
    assert thread["name"] == "Käufer 一"


@slow
@each_engine
@pytest.mark.parametrize("variable", ["PYTHON_JIT=1", "PYTHONPERFSUPPORT=1"])
def test_code_that_the_interpreter_generates_adds_no_frames(box, engine, variable):
    command = "--engine", engine, variable, *cases(box, "3.14"), "loops"
    profile = box.record_until(having(50, ("loops", "loop")), *command)
    assert {stack[-2:] for stack in profile.counts() if "loop" in stack} == {("loops", "loop")}


def test_the_modes(box, serve):
    process, _ = start_waiting(box, serve, DEBIAN)

    def functions(mode):
        (thread,) = snapshot_of(box, process, "--python", mode)["threads"]
        return {frame["function"] for frame in thread["frames"]}

    marks = {"Cart.outer", "nest_calling", "_PyEval_EvalFrameDefault"}
    assert functions("only") & marks == {"Cart.outer"}
    assert functions("mixed") & marks == {"Cart.outer", "nest_calling"}
    assert functions("full") >= marks
    assert functions("off") & marks == marks - {"Cart.outer"}


@pytest.mark.parametrize("version", [v for v in VERSIONS if "3.14" in str(v)])
def test_a_snapshot_shows_suspended_tasks(box, serve, version):
    process = serve(*cases(box, version), "awaits")
    await_sleep(process.pid)
    tasks = {
        thread["name"]: [frame["function"].split(".")[-1] for frame in thread["frames"]]
        for thread in snapshot_of(box, process)["threads"]
        if thread["tid"] != process.pid
    }
    assert tasks == {
        "server": ["wait", "fetch", "stream", "serve"],
        "Task-2": ["wait", "fetch"],
        "Task-1": ["main"],
    }


def names_of_threads_with(profile, function):
    return {thread["name"] for thread in profile.threads_with(function)}


@each_version
@each_engine
def test_threads_have_their_names_and_wait_for_the_gil(box, version, engine):
    names = {"a name of more than fifteen letters", "仕事"}

    def goal(profile):
        has_waited = version.endswith("t") or any(
            stack[-1] == GIL and "größe" in stack for stack in profile.counts() if stack
        )
        return has_waited and names_of_threads_with(profile, "größe") == names

    command = "--engine", engine, "--off-cpu", *cases(box, version), "threads", BRIEF
    box.record_until(goal, *command)


@each_version
@each_engine
def test_the_collector_is_a_frame(box, version, engine):
    goal = having(5, ("collects", "collect_all", "[GC]"), "in_python")
    box.record_until(goal, "--engine", engine, *cases(box, version), "collects", BRIEF)


@each_engine
def test_a_thread_that_runs_beside_a_finalizer_is_not_collecting(box, engine):
    profile = box.record_until(having(50, "innocent"), "--engine", engine, *cases(box), "finalizes")
    assert profile.count("innocent", "[GC]") == 0


def test_a_thread_keeps_its_name_to_its_end(everyone):  # noqa: F811
    names = {"a name of more than fifteen letters", "仕事"}
    profile = everyone.record_until(
        lambda so_far: names_of_threads_with(so_far, "größe") == names, *cases(everyone), "threads"
    )
    assert names_of_threads_with(profile, "größe") == names


def test_a_thread_does_not_inherit_a_python_name(anyone):
    profile = anyone.record_until(having(1, "größe"), *cases(anyone), "starts_unnamed")
    assert names_of_threads_with(profile, "größe") == {"python3"}


@each_version
@each_engine
def test_code_that_takes_the_place_of_freed_code_has_its_own_name(box, version, engine):
    goal = having(20, ("call_even", "even", "nest_count"), ("call_oddy", "oddy", "nest_count"))
    profile = box.record_until(goal, "--engine", engine, *cases(box, version), "compiles", BRIEF)
    assert profile.count("call_even", "oddy") == profile.count("call_oddy", "even") == 0


@each_engine
def test_a_deep_stack_is_whole(box, engine):
    goal = having(2, ("descends", *["descend"] * 3001, "größe"))
    box.record_until(goal, "--engine", engine, *cases(box), "descends", BRIEF)


def test_a_forked_child(everyone):  # noqa: F811
    everyone.record_until(having(5, ("forks", "nests", *NESTING)), *cases(everyone), "forks", BRIEF)


def test_a_running_process_is_attached_to(anyone, serve):
    process, _ = start_waiting(anyone, serve, DEBIAN)
    recorder = anyone.start("record", "--off-cpu", "-p", str(process.pid))
    anyone.await_profile(having(1, ("waits", *NESTING[:-2], "wait_at_a_known_line")), recorder)
    assert "Käufer 一" in names_of_threads_with(anyone.interrupt(recorder), "waits")


@needs_root
@each_engine
def test_a_process_in_a_pid_namespace(box, engine):
    command = "unshare", "--pid", "--fork", *cases(box), "threads", BRIEF
    box.record_until(
        lambda profile: "仕事" in names_of_threads_with(profile, "größe"),
        "--engine",
        engine,
        *command,
    )


def test_a_virtual_environment(box):
    program, script = cases(box)
    box.sh(f"{program} -m venv --without-pip --copies environment")
    record_nests(box, "environment/bin/python", script)


def build_embedding(box):
    flags = f"$(/usr/bin/python{DEBIAN}-config --includes --ldflags --embed)"
    box.compile(f"gcc -O2 $P/python/embedding.c {flags} -o embedding")


def test_a_program_that_has_libpython(anyone):
    build_embedding(anyone)
    profile = record_nests(anyone, "./embedding", cases(anyone)[1])
    assert profile.count("main", "run_script", "<module> [cases.py]") + profile.count(
        "main", "run_script", "<module>"
    )


def test_a_program_that_never_starts_its_python_is_sampled_like_any_other(anyone):
    build_embedding(anyone)
    profile = anyone.record_until(having(20, "work_alone"), "./embedding")
    assert "Python" not in profile.err


def test_an_unknown_version_gives_native_stacks_and_a_warning(box):
    program, script = cases(box)
    line = box.sh(f"objdump -TF {program} | grep -w Py_Version; readelf -SW {program}")
    address = int(line.split()[0], 16)
    start, offset = re.search(r"\.rodata +PROGBITS +(\w+) (\w+)", line).groups()
    content = bytearray(open(program, "rb").read())
    content[address - int(start, 16) + int(offset, 16) + 2] = 99
    (box / "python").write_bytes(content)
    (box / "python").chmod(0o755)
    goal = having(5, ("_PyEval_EvalFrameDefault",), "nest_count")
    profile = box.record_until(goal, "./python", script, "nests", BRIEF)
    assert (
        "no Python frames for python: Sonde knows Python 3.9 to 3.14, and not 3.99" in profile.err
    )
    assert profile.count("nests") == 0


def test_an_engine_that_cannot_read_python_is_refused(box):
    process = box.run("record", "--python", "only", "--engine", "perf", "true", status=2)
    assert "--engine perf cannot show Python's frames" in process.err


def leaked_bytes(box):
    box.run("report", "profile.json.gz", "--metric", "live-bytes", "-o", "leaks.folded")
    lines = (box / "leaks.folded").read_text().splitlines()
    stacks = (line.rsplit(" ", 1) for line in lines if ";nest_leak " in line)
    return {stack.partition(";leaks;")[2]: int(size) for stack, size in stacks}


def assert_leaks_have_their_callers(box):
    assert leaked_bytes(box) == pytest.approx(
        {"leak_little;nest_leak": 20 << 20, "nest_calling;leak_much;nest_leak": 60 << 20}, rel=0.01
    )


@needs_libraries
@pytest.mark.statistical
@all_versions
def test_a_leak_in_an_extension_has_its_python_callers(box, version):
    box.record("--heap", "--heap-interval", "64K", "-r", "1000", *cases(box, version), "leaks")
    assert_leaks_have_their_callers(box)


@needs_libraries
@pytest.mark.statistical
def test_so_has_it_in_the_preloaded_library(lab):
    lab.preloaded = f"{lab.path}/libsonde-heap.so"
    lab.preload(*cases(lab), "leaks", heap_interval="64K")
    assert_leaks_have_their_callers(lab)


def allocates_in_python(profile):
    names = profile.shared["stringArray"]
    return "collects" in names or "collects.<locals>.<listcomp>" in names


@needs_libraries
def test_allocations_have_python_frames(anyone):
    options = "--heap", "--rate", "0", "--heap-interval", "16K"
    anyone.record_until(allocates_in_python, *options, *cases(anyone), "collects", BRIEF)


@needs_libraries
@pytest.mark.parametrize("library", ["preload", "heap"])
def test_the_preloaded_libraries_show_python(lab, library):
    lab.hold()
    variables = {"LD_PRELOAD": f"./libsonde-{library}.so", "SONDE_OUTPUT": "profile.json.gz"}
    if library == "heap":
        variables |= {"SONDE_RATE": "0", "SONDE_HEAP_INTERVAL": "16K"}
    case = "collects" if library == "heap" else "nests"
    process = subprocess.Popen([*cases(lab), case, BRIEF], cwd=lab.path, env=lab.env | variables)
    try:
        goal = allocates_in_python if library == "heap" else having(2, ("nests", *NESTING))
        lab.await_profile(goal)
        lab.release()
        assert process.wait(WATCHDOG) == 0
    finally:
        process.kill()


@pytest.mark.statistical
def test_numpy_and_sqlite(everyone):  # noqa: F811
    pytest.importorskip("numpy")
    (everyone / "job.py").write_text(
        """import numpy, os, sqlite3
def crunch(): numpy.sort(numpy.random.rand(100000))
def lookup(db): db.execute("select count(*) from t where x % 7 = 3").fetchall()
db = sqlite3.connect(":memory:")
db.execute("create table t(x)")
db.executemany("insert into t values(?)", zip(range(50000)))
while os.path.exists("hold"): crunch(); lookup(db)
"""
    )
    profile = everyone.record_until(
        having(50, "crunch", "sqlite3_step"), program_of(DEBIAN), "job.py"
    )
    in_numpy = [s for s in profile.counts() if "crunch" in s and "_multiarray_umath" in s[-1]]
    assert in_numpy and not any(map(is_cut, in_numpy))
    assert any("lookup" in s and "sqlite3VdbeExec" in s for s in profile.counts())


@pytest.mark.statistical
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(everyone, method):  # noqa: F811
    (everyone / "pool.py").write_text(
        f"""import multiprocessing, os
def square_all(count): return sum(i * i for i in range(count))
if __name__ == "__main__":
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        while os.path.exists("hold"): pool.map(square_all, [200000] * 4)
"""
    )
    everyone.record_until(
        lambda profile: len({t["pid"] for t in profile.threads_with("square_all")}) == 2,
        *(program_of(DEBIAN), "pool.py"),
    )


@pytest.mark.statistical
@pytest.mark.skipif(not shutil.which("gunicorn"), reason="gunicorn is not installed")
def test_a_forking_web_server_under_load(everyone):  # noqa: F811
    (everyone / "shop.py").write_text(
        """import json
def render(): return json.dumps([{"id": i} for i in range(5000)]).encode()
def app(environment, start):
    start("200 OK", [])
    return [render()]
"""
    )
    server = (
        "gunicorn",
        "--workers",
        "3",
        "--bind",
        "127.0.0.1:0",
        "--pid",
        "server.pid",
        "shop:app",
    )
    recorder = everyone.start("record", *server)
    try:
        listening = next(line for line in recorder.stderr if "Listening at" in line)
        address = re.search(r"http://\S+", listening)[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with concurrent.futures.ThreadPoolExecutor(4) as clients:
            bodies = set(clients.map(lambda _: opener.open(address).read(), range(600)))
    finally:
        everyone.sh("kill $(cat server.pid)")
    profile = everyone.profile_of(recorder)
    assert len(bodies) == 1
    assert len({thread["pid"] for thread in profile.threads_with("render")}) == 3
    assert profile.weight("SyncWorker.handle_request", "app", "render") >= 0.99 * profile.weight(
        "render"
    )
    assert profile.cut() < 0.01 * profile.weight()
