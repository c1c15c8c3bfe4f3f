"""sonde.exe under Wine: the suspend engine, commands, paths, symbols and the server."""
import json
import re
import signal

import pytest

from conftest import WATCHDOG, needs_profiler_cli, wait_for
from firefox import having
from phases import seconds_tolerance
from processes import let_work, state_of, tasks_of
from test_accuracy import own_clocks
from test_elsewhere import build_dll, instructions_of, site, write_profile  # noqa: F401
from test_server import Server
from wine import GCC, IN_EACH_LEAF, IN_EACH_PLUGIN, assert_plugins_apart, assert_split_shares
from wine import assert_split_stacks, needs_wine

pytest_plugins = ["pyroscope", "wine"]
pytestmark = needs_wine
SUSPEND = ("--engine", "suspend")
CLANG = "clang-19 --target=x86_64-w64-mingw32 -O2 -fuse-ld=lld -g -gcodeview -Wl,--strip-debug"


@pytest.mark.statistical
def test_shares_and_stacks(win):
    assert_split_shares(lambda: win.record("split.exe", "3"))


def test_the_fall_from_an_etw_that_writes_nothing(win):
    profile = win.record_until(IN_EACH_LEAF, "split.exe", "0")
    assert "using the suspend engine. Not etw: ETW reports success but writes no log" in profile.err
    assert [(t["processName"], t["isMainThread"]) for t in profile.threads] == [("split.exe", True)]
    assert win.names("profile*") == ["profile.json.gz"]
    assert_split_stacks(profile)


def test_deep_stacks_of_threads_and_a_child_that_outlives_the_command(win):
    def in_both_threads(profile):
        return len(profile.threads_with("heavy")) == 2

    profile = win.record_until(in_both_threads, *SUSPEND, "split", "0", "2000", "2")
    assert len(profile.threads) == 2
    assert (
        profile.weight("bulge", *["descend"] * 2000, "work", "heavy") == profile.weight("heavy") > 0
    )
    profile = win.record_until(having(1, "work"), *SUSPEND, "target", "orphan")
    assert profile.weight("work", process="split.exe") > 0


def snapshot_of_busy_target(win):
    """Returns its pid, and the state and the functions of each thread by name."""
    pid = win.background("target.exe", "busy", "600000")
    linux_pid = win.started[0].pid
    let_work(linux_pid, 0.05)
    wait_for(lambda: sorted(state_of(task.name) for task in tasks_of(linux_pid)) == ["R", "S"])
    threads = json.loads(win.run("snapshot", "-p", pid, "--json").out)["threads"]
    return pid, {
        thread["name"]: (thread["state"], {frame["function"] for frame in thread["frames"]})
        for thread in threads
    }


@pytest.mark.statistical
def test_a_snapshot_shows_a_sleeping_thread_as_waiting(win):
    """Windows tells a wait from work only by the CPU clock, which a stop can move by a step."""
    assert snapshot_of_busy_target(win)[1]["Schläfer"][0] == "waiting"


def test_attaching_and_a_snapshot(win):
    pid, found = snapshot_of_busy_target(win)
    assert found["target.exe"][0] == "running" and "busy" in found["target.exe"][1]
    assert {"sleeper", "Sleep"} < found["Schläfer"][1]
    assert win.started[0].poll() is None
    assert "there is no process 99996" in win.run("record", "-p", "99996", status=1).err
    recorder = win.start("record", *SUSPEND, "-p", pid)
    win.await_profile(having(20, "busy"), recorder)
    win.started[0].kill()
    assert recorder.wait(WATCHDOG) == 0
    assert win.profile().weight("wmain", "busy") == win.profile().weight("busy") > 0


def test_waiting_time(win):
    profile = win.record_until(
        having(1, "nap", "busy"), *SUSPEND, "--off-cpu", "target", "naps", "0"
    )
    for function in "nap", "busy":
        assert profile.weight("wmain", function) == profile.weight(function) > 0


@pytest.mark.statistical
def test_waiting_and_running_have_their_wall_time(win):
    profile = win.record(*SUSPEND, "--off-cpu", "target", "naps", "10")
    # Under Wine a sample can be 40 ms late.
    lowest_rate = 1 / 0.04
    for function, seconds in own_clocks(profile.out).items():
        tolerance = seconds_tolerance(seconds, lowest_rate)
        assert profile.seconds("wmain", function) == pytest.approx(seconds, abs=tolerance)


def test_libraries_that_take_turns_at_one_address(win):
    assert_plugins_apart(win.record_until(IN_EACH_PLUGIN, *SUSPEND, "target", "churn", "20"))


def test_arguments_and_variables_arrive_as_they_were_given(win):
    words = ["", "a b", 'say "hi"', "back\\", "sp ace\\", '\\\\"', "Zoë 😀", "%PATH%", "a&b|c", "*"]
    out = win.record(*SUSPEND, "GREETING=grüß dich", "target", "echo", *words).out
    assert out == "".join(f"[{word}]" for word in [*words, "grüß dich"])
    (win / "my script.cmd").write_text("@target.exe echo %1 %2\r\n")
    assert win.record(*SUSPEND, "my script", "a&b", "c d").out == "[a&b][c d]"
    assert win.record(*SUSPEND, "cmd", "/c", 'echo "a b" c').out.strip() == '"a b" c'
    assert "batch file" in win.run("record", "my script", "%PATH%", status=126).err


def test_the_command_is_not_elevated_although_sonde_is(win):
    assert win.program("target.exe", "is-administrator").out == "1"
    assert win.record(*SUSPEND, "target", "is-administrator").out == "0"


def test_wildcards_and_paths_that_start_with_a_slash(win):
    win.sh("mkdir runs; echo 'a 1' > runs/1.folded; echo 'b 2' > runs/2.folded")
    for pattern in "runs\\*.folded", f"{win.path}/runs/?.folded":
        assert win.run("report", pattern, "-f", "collapsed").out == "a 1\nb 2\n"


def test_exit_codes(win):
    win.run("record", *SUSPEND, "target", "exit", "3", status=3)
    line = "sonde.exe record --engine suspend target exit 0xc0000005"
    assert win.program("target.exe", "status", line).out == "0xc0000005"
    assert "nothing: command not found" in win.run("record", "nothing", status=127).err
    (win / "text.exe").write_text("MZ, and no more")
    assert "text.exe" in win.run("record", "text.exe", status=126).err
    err = win.record(*SUSPEND, "-d", "0.3", "split", "60").err
    assert "left running" not in err
    runs = win.record_runs(3, *SUSPEND, "split", "0")
    assert len({thread["tid"] + str(thread["registerTime"]) for thread in runs.threads}) == 3


def test_ctrl_c_saves_the_profile(win):
    pid = win.background("target.exe", "busy", "600000")
    recorder = win.start("record", *SUSPEND, "-p", pid)
    assert "Ctrl-C stops" in recorder.stderr.readline()
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(timeout=WATCHDOG) == 0
    assert "saved profile.json.gz" in recorder.stderr.read() and win.started[0].poll() is None


def await_depth(win, folder, depth):
    """Returns once some journal in the folder has a sample of a split.exe with that depth."""
    stack = ";".join(["bulge", *["descend"] * depth, "work", "heavy"])
    script = f"for file in '{folder}'/*.sonde; do ./sonde report \"$file\" -f collapsed; done"
    wait_for(lambda: stack in win.sh(f"({script}) || true"))


def test_unicode_and_long_paths(win):
    folder = "/".join(["Größe 😀" + "x" * 60] * 5)
    (win / folder).mkdir(parents=True)
    (win / "split.exe").rename(win / "späť.exe")
    for depth, ending in enumerate(["sonde", "sonde", "json.gz"], 1):
        output = f"{folder}/prøfil.{ending}".replace("/", "\\")
        win.hold()
        recorder = win.start("record", *SUSPEND, "-o", output, "späť", "0", str(depth))
        await_depth(win, folder, depth)
        win.release()
        win.finish(recorder)
        assert "heavy  späť.exe" in win.run("report", output).out
    assert win.names(f"{folder}/*") == ["prøfil.json.gz", "prøfil.sonde"]
    assert "heavy" in win.linux.run("report", f"{folder}/prøfil.sonde").out
    assert "is an input" in win.run("import", output, "-o", output.replace("x", "X"), status=1).err
    # Bytes go through pipes as they are.
    with (win / folder / "prøfil.json.gz").open("rb") as packed:
        report = win.start("report", "-", "-f", "collapsed", stdin=packed, text=False)
        assert b"work;heavy " in (out := report.communicate()[0]) and b"\r" not in out


@pytest.mark.parametrize(
    "compiler", [f"{CLANG} -Wl,--pdb=split.pdb", f"{GCC} -g"], ids=["pdb", "dwarf"]
)
def test_debug_info_gives_lines_and_inlined_frames(win, compiler):
    win.compile(f"{compiler} $P/windows/split.c -o split.exe")
    source = (win / win.sh("echo -n $P/windows/split.c")).read_text().splitlines()
    loop = next(number for number, line in enumerate(source, 1) if "x >> 29" in line)
    profile = win.record_until(having(10, "heavy"), *SUSPEND, "split", "0")
    inside = {stack[stack.index("heavy") - 1 :] for stack in profile.stacks() if "heavy" in stack}
    assert inside - {("work", "heavy")} == {("work", "heavy", "mix")}
    assert f"split.c:{loop}" in win.run("report", "profile.json.gz", "-f", "lines").out


def test_symbols_come_from_a_server(win, site):  # noqa: F811
    library = build_dll(win)
    write_profile(win, library, instructions_of(win, "built/shapes.dll", 0x10000000))
    pdb, dll = f"site/shapes.pdb/{library['breakpadId']}", f"site/shapes.dll/{library['codeId']}"
    win.sh(f"mkdir -p {pdb} {dll}; mv built/shapes.pdb {pdb}; mv built/shapes.dll {dll}")
    assert "no names for shapes.dll" in win.run("report", "in.json").err
    for url in site.url, f"file:///Z:{win.path}/site":
        win.env["SONDE_CACHE_DIR"] += "x"
        out = win.run("report", "in.json", "--windows-symbol-server", url, "-f", "lines").out
        assert "shapes::area" in out and "portable.cpp" in out


@needs_profiler_cli
def test_the_server_and_the_viewer(win):
    win.record_until(having(1, "heavy"), *SUSPEND, "split", "0")
    server = Server(win, "profile.json.gz", "--no-open")
    assert b"<title>" in server.request("").body
    assert server.request("/wrong").status == 404
    assert server.request("", Host="elsewhere.example").status == 403
    port = str(server.parts.port)
    assert "cannot listen" in win.run("load", "profile.json.gz", "-n", "-P", port, status=1).err
    with win.firefox_profiler(f"{server.url}profile.json"):
        assert "split.exe" in win.sh("profiler-cli profile info")
    server.stop()


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("record -e page-faults split", 2, "only on Linux"),
        ("record --cgroup x", 2, "only on Linux"),
        ("record --engine perf split", 2, "no perf engine"),
        ("record --engine suspend --keep-etl split", 2, "need the etw engine"),
        ("record --provider {1234} split", 2, "takes a name or a GUID"),
        ("record --engine suspend -a", 1, "only etw"),
        ("record -o no/such.json.gz split", 1, "cannot write"),
        ("stat split", 1, "only Linux"),
        ("report .", 1, "folder"),
    ],
)
def test_refusals_name_their_cause(win, words, status, message):
    assert message in win.run(*words.split(), status=status).err


def test_doctor(win):
    out = win.run("doctor").out
    assert re.search(r"etw +fails .*writes no log", out) and re.search("suspend +works", out)


def test_only_known_dlls_are_linked(win):
    """Windows would look for any other beside the program first, even when that is elevated."""
    linked = re.findall(r"dll name: (.*)\.dll", win.sh("llvm-objdump-19 -p sonde.exe").lower())
    known = {"kernel32", "advapi32", "msvcrt", "ws2_32", "api-ms-win-core-synch-l1-2-0"}
    assert "kernel32" in linked and set(linked) <= known


def test_periods_are_saved_and_pushed(win, server):
    options = "--rotate", "0.5", "--push", server.url, "--spool", "spool", "-o", "p.%n.json.gz"
    win.hold()
    recorder = win.start("record", *SUSPEND, *options, "split.exe", "0")
    wait_for(lambda: len(win.names("p.*.gz")) >= 2 and server.total("cpu", "heavy"))
    win.release()
    win.finish(recorder)
    profiles = [win.profile(name) for name in win.names("p.*")]
    assert not win.names("spool/*/*.part.pb.gz")
    saved = sum(profile.seconds("heavy") for profile in profiles)
    assert server.total("cpu", "heavy") / 1e9 == pytest.approx(saved, abs=0.02)
