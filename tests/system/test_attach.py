"""Running processes and cgroups, crowds of threads and processes, and snapshots."""
import json
import os
import pathlib
import re
import signal
import threading
import time

import pytest

from conftest import NOBODY, needs_root, slow, unsanitized
from test_accuracy import SPLIT_STACK


def attach(box, *arguments):
    """Returns once samples are being taken."""
    process = box.start("record", *map(str, arguments))
    while "sonde: recording" not in (line := process.stderr.readline()):
        assert line, "it never began"
    return process


def interrupt(box, recorder):
    recorder.send_signal(signal.SIGINT)
    err = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0, err
    return box.profile()


def status_of(pid, *keys):
    return [
        line
        for task in sorted(pathlib.Path(f"/proc/{pid}/task").iterdir())
        for line in (task / "status").read_text().splitlines()
        if line.startswith(keys)
    ]


def test_present_and_later_threads_and_children(anyone, sampler, serve):
    target = serve("./service", "grows")
    other = serve("./service", "varied")
    recorder = attach(anyone, "-p", target.pid, "-p", other.pid)
    target.stdin.write(b"\n")
    assert target.stdout.readline() == b"ready\n"
    profile = interrupt(anyone, recorder)
    for function in "late_thread", "late_child":
        # What the timer engine could not sample is in the same thread, under a cut.
        (thread,) = [t for t in profile.threads if profile.cpu_times(t, function)]
        assert sum(thread["samples"]["weight"]) / 1000 == anyone.cpu_time(0.3, abs=0.03)
        assert profile.seconds(function) > 0.15
    assert profile.weight("late_child") == profile.weight("main", "grows", "late_child")
    runners = [t for t in profile.threads if t["name"] == "runner" and t["samples"]["length"] > 50]
    assert sorted(int(t["pid"]) for t in runners) == sorted([target.pid, other.pid])
    assert profile.cut() <= 2
    assert target.poll() is None and other.poll() is None


@unsanitized
def test_no_thread_is_missed_or_counted_twice_while_threads_come_and_go(box, sampler, serve):
    target = serve("./service", "relay")
    for _ in range(3):
        recorder = attach(box, "-p", target.pid)
        box.await_samples(500)
        profile = interrupt(box, recorder)
        names = {t["name"] for t in profile.threads if t["samples"]["length"]}
        assert names >= {f"chain{n}" for n in range(8)}
        assert sum(t["name"] == "sleeper" for t in profile.threads) == 100
        times = [
            (t["tid"], round(sum(t["samples"]["weight"])))
            for t in profile.threads
            if t["name"].startswith("chain")
        ]
        # None runs for much more than 5 ms.
        assert sum(weight > 8 for _, weight in times) <= 1, times


@pytest.mark.parametrize("rounds", [20, pytest.param(200, marks=[slow, unsanitized])])
def test_a_server_keeps_answering_through_many_attachments(box, sampler, serve, rounds):
    target = serve("./service", "echo")
    kept = ("TracerPid", "SigBlk", "SigIgn", "SigCgt", "SigPnd", "ShdPnd", "FDSize", "VmSize")
    before = status_of(target.pid, *kept)
    answers, is_done = [], threading.Event()

    def ask():
        while not is_done.is_set() and target.stdin.write(b"x"):
            answers.append(target.stdout.read(1))

    client = threading.Thread(target=ask)
    client.start()
    try:
        for turn in range(rounds):
            waits = ["--off-cpu"] * (turn % 2)
            box.run("record", "-p", str(target.pid), "-d", "0.005", "-o", "x.folded", *waits)
    finally:
        is_done.set()
        client.join()
    assert len(answers) > rounds and set(answers) == {b"x"}
    assert status_of(target.pid, *kept) == before
    assert not any("stop" in line for line in status_of(target.pid, "State"))


def test_a_target_that_exits_is_reported_and_saved(box, sampler, serve):
    box.cc("split")
    target = serve("./split", "0.7", waits=False)
    time.sleep(0.1)
    profile = box.record("-p", str(target.pid))
    assert f"{target.pid} (split) has exited" in profile.err
    assert profile.seconds(*SPLIT_STACK) > 0.2
    assert target.wait() == 0


def test_a_process_whose_main_thread_has_exited(box, sampler, serve):
    box.cc("threads")
    target = serve("./threads", "phases", waits=False)
    while "zombie" not in status_of(target.pid, "State")[0]:
        time.sleep(0.01)
    profile = box.record("-p", str(target.pid))
    assert profile.weight("parallel") > 0.9 * (profile.weight() - profile.unsampled()) > 100


def test_a_deleted_program(anyone, sampler, serve):
    target = serve("./service", "varied")
    os.remove(anyone / "service")
    recorder = attach(anyone, "-p", target.pid)
    anyone.await_samples(100)
    profile = interrupt(anyone, recorder)
    assert profile.count("early") > profile.count() / 2


@needs_root
def test_files_are_found_in_the_targets_own_mount_namespace(box, sampler, serve):
    box.cc("host")
    box.cc("plugin", "-shared -fPIC -DNAME=inside", "inside.so")
    box.cc("plugin", "-shared -fPIC -DNAME=outside", "outside.so")
    box.sh("mkdir root; cp outside.so root/kept.so; cp outside.so root/gone.so")
    script = (
        "mount -t tmpfs none root; cp inside.so root/kept.so; cp inside.so root/gone.so;"
        "exec ./host load root/gone.so do 'rm root/gone.so; echo ready; read x' first"
        " load root/kept.so second"
    )
    target = serve("unshare", "-m", "sh", "-ec", script)
    recorder = attach(box, "-p", target.pid)
    target.stdin.write(b"\n")
    recorder.communicate(timeout=60)
    profile = box.profile()
    assert profile.weight("outside") == 0
    for caller in "first", "second":
        assert profile.weight(caller, "run", "inside") > 200


def refusal(box, pid, *options):
    errors = [
        box.run(command, *(options if command == "record" else []), "-p", str(pid), status=1).err
        for command in ("record", "snapshot")
    ]
    assert box.names("profile*") == []
    return errors


def test_refusals_name_their_cause(box, serve):
    target = serve("./service", "varied")
    tid = max(map(int, os.listdir(f"/proc/{target.pid}/task")))
    assert all("there is no such process" in e for e in refusal(box, 2**22 + 1))
    assert all(f"Its process is {target.pid}" in e for e in refusal(box, tid))
    zombie = serve("true", waits=False)
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert all("it has exited" in e for e in refusal(box, zombie.pid))
    for arguments in ["-p", "x"], ["-p", "0"], ["-p", ""], ["-p", "5", "true"], ["-a", "-p", "5"]:
        box.run("record", *arguments, status=2)


def test_a_traced_process_is_refused_with_its_tracers_name(box, serve):
    script = (
        "import ctypes, subprocess\nchild = subprocess.Popen(['cat'])\n"
        "ctypes.CDLL(None).ptrace(0x4206, child.pid, 0, 0)\n"
        "print(f'ready\\n{child.pid}', flush=True)\nchild.wait()"
    )
    tracer = serve("/usr/bin/python3", "-c", script)
    errors = refusal(box, int(tracer.stdout.readline()), "--engine", "suspend")
    tracer.stdin.close()
    assert all(f"already traced by {tracer.pid} (python3)" in e for e in errors)


@needs_root
def test_another_users_process_is_refused(box, serve):
    target = serve("./service", "varied")
    box.prefix = NOBODY
    for error in refusal(box, target.pid):
        assert f"cannot attach to {target.pid} (service): it runs as another user" in error


# The suspend engine looks at some 30,000 threads a second, and finds one in 2,000 at work.
CROWD_SECONDS = 15


def assert_bursts_have_their_shares(profile):
    both = profile.weight("bursts", "often") + profile.weight("bursts", "seldom")
    assert both > 0.5 * profile.weight("bursts")
    count = profile.count("often") + profile.count("seldom")
    # 4.5 standard deviations, with room for uneven weights.
    bound = 4.5 * 1.5 * (2 / 9 / count) ** 0.5
    assert profile.weight("often") / both == pytest.approx(2 / 3, abs=bound) and count > 40


# The timer engine has its stops too late for bursts and processes that are as short as the next.
@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("sampler", ["perf", pytest.param("suspend", marks=slow)], indirect=True)
def test_a_thousand_bursty_threads_under_a_small_descriptor_limit(box, sampler):
    box.cc("service")
    box.prefix = ["prlimit", "--nofile=256", *(NOBODY if os.geteuid() == 0 else [])]
    # Under perf, a thread must run for a whole interval before its first sample.
    rate, seconds = ("10000", 2) if sampler == "perf" else ("1000", CROWD_SECONDS)
    profile = box.record("-r", rate, "sh", "-c", f"sleep {seconds} | ./service bursty 1000")
    assert sum(t["processName"] == "service" for t in profile.threads) == 1001
    assert_bursts_have_their_shares(profile)
    assert float(re.search(r"CPU time \(([\d.]+)%", profile.err)[1]) > 50
    assert ("coarse:" in profile.err) == (profile.weight() >= 8 * profile.count())


@unsanitized
@slow
def test_attaching_raises_the_descriptor_limit_and_then_falls_back(box, serve):
    box.become_ordinary_user()
    target = serve("./service", "bursty", "1000")
    user = box.prefix
    box.prefix = ["prlimit", "--nofile=256", *user]
    profile = box.record("-p", str(target.pid), "-d", str(CROWD_SECONDS))
    assert re.search(
        r"using the timer engine. Not perf: 1,001 threads .* ulimit -n is 256", profile.err
    )
    assert profile.seconds() == pytest.approx(
        profile.json["meta"]["sonde"]["cpuTime"] / 1000, rel=0.05
    )
    small = serve("./service", "bursty", "200")
    box.prefix = ["prlimit", "--nofile=256:", *user]
    if os.cpu_count() <= 4:
        assert "[perf" in box.record("-p", str(small.pid), "-d", "0.2").err


@pytest.mark.parametrize("sampler", ["perf", "suspend"], indirect=True)
def test_make_with_hundreds_of_short_processes(box, sampler):
    box.cc("split")
    jobs = " ".join(f"job{n}" for n in range(300))
    (box / "Makefile").write_text(f"all: {jobs}\n{jobs}:\n\t@./split 0.008 >/dev/null\n")
    profile = box.record("make", "-j4")
    sampled = {
        t["pid"] for t in profile.threads if t["processName"] == "split" and t["samples"]["length"]
    }
    assert len(sampled) >= (270 if os.environ.get("SONDE_SANITIZED") != "1" else 100)
    assert profile.weight("work") == profile.weight(*SPLIT_STACK, process="split")
    assert profile.cut() <= 0.02 * profile.weight()


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK) or any("perf_event" in f[3] for f in mounts):
        pytest.skip("there is no writable cgroup v2 hierarchy with perf_event")
    folder = pathlib.Path(roots[0]) / f"sonde-test-{os.getpid()}"
    (folder / "inner").mkdir(parents=True)
    yield folder
    (folder / "inner").rmdir()
    folder.rmdir()


def test_a_cgroup_and_nothing_else(cgroup, box, sampler, serve):
    def join(folder, command):
        return "sh", "-c", f"echo $$ > {folder}/cgroup.procs; exec {command}"

    box.cc("split")
    inside = serve(*join(cgroup / "inner", "./service varied"))
    outside = serve("./service", "echo")
    recorder = attach(box, "--cgroup", cgroup)
    assert serve(*join(cgroup, "./split 1"), waits=False).wait() == 0
    profile = interrupt(box, recorder)
    assert profile.weight("early") > 200 and profile.seconds(*SPLIT_STACK) > 0.6
    pids = {int(t["pid"].split(".")[0]) for t in profile.threads}
    assert inside.pid in pids and outside.pid not in pids and len(pids) == 2
    assert "is not a cgroup" in box.run("record", "--cgroup", ".", status=1).err


@pytest.mark.parametrize("flags", ["-g", "-g -fno-omit-frame-pointer"])
def test_snapshot(anyone, serve, flags):
    anyone.cc("service", flags)
    target = serve("./service", "varied")
    snapshot = json.loads(anyone.run("snapshot", "-p", str(target.pid), "--json").out)
    assert (snapshot["pid"], snapshot["name"]) == (target.pid, "service")
    threads = {thread["name"]: thread for thread in snapshot["threads"]}
    expected = {
        "service": ("waiting", "read_line"),
        "runner": ("running", "early"),
        "sleeper": ("waiting", "sleeper"),
        'a"b\n\033[31m': ("waiting", "locked_out"),
    }
    assert threads.keys() == expected.keys()
    for name, (state, function) in expected.items():
        frames = {frame["function"]: frame for frame in threads[name]["frames"]}
        assert (threads[name]["state"], threads[name]["cut"]) == (state, None)
        assert frames[function]["file"].endswith("service.c") and frames[function]["line"] > 0

    target.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    text = anyone.run("snapshot", "-p", str(target.pid)).out
    assert re.search(r"\(service\), stopped\n(    .*\n)*    read_line at .*service.c:\d+ in", text)
    assert "\033" not in text
    time.sleep(0.05)
    assert all("T (stopped)" in line for line in status_of(target.pid, "State"))
    target.send_signal(signal.SIGCONT)
    target.stdin.close()
    assert target.wait() == 0


def test_a_snapshot_wakes_no_waiting_thread_that_has_unwind_tables(box, serve):
    target = serve("./service", "bursty", "0")
    time.sleep(0.1)
    before = status_of(target.pid, "voluntary")
    assert "read_line" in box.run("snapshot", "-p", str(target.pid)).out
    assert status_of(target.pid, "voluntary") == before
