"""sonde.exe under Wine: the suspend engine, commands, paths, symbols and the server."""
import json
import re
import signal

import pytest

from conftest import needs_profiler_cli
from test_elsewhere import build_dll, instructions_of, site, write_profile  # noqa: F401
from test_server import Server
from wine import assert_plugins_apart, assert_split, needs_wine

pytest_plugins = ["pyroscope", "wine"]
pytestmark = needs_wine
SUSPEND = ("--engine", "suspend")
CLANG = "clang-19 --target=x86_64-w64-mingw32 -O2 -fuse-ld=lld -g -gcodeview -Wl,--strip-debug"


@pytest.mark.statistical
def test_shares_and_stacks(win):
    assert_split(lambda: win.record("split.exe", "3"))


def test_the_fall_from_an_etw_that_writes_nothing(win):
    profile = win.record("split.exe", "0.5")
    assert "using the suspend engine. Not etw: ETW reports success but writes no log" in profile.err
    assert [(t["processName"], t["isMainThread"]) for t in profile.threads] == [("split.exe", True)]
    assert win.names("profile*") == ["profile.json.gz"]


def test_deep_stacks_of_threads_and_a_child_that_outlives_the_command(win):
    profile = win.record(*SUSPEND, "split", "0.6", "2000", "2")
    assert len(profile.threads) == 2
    assert profile.weight("bulge", *["descend"] * 2000, "work") >= 0.95 * profile.weight("work") > 0
    profile = win.record(*SUSPEND, "target", "orphan")
    assert profile.seconds("work", process="split.exe") > 0.3


def test_attaching_and_a_snapshot(win):
    pid = win.background("target.exe", "busy", "60000")
    recorder = win.start("record", *SUSPEND, "-p", pid)
    win.linux.await_samples(50, "busy")
    threads = json.loads(win.run("snapshot", "-p", pid, "--json").out)["threads"]
    found = {
        thread["name"]: (thread["state"], {frame["function"] for frame in thread["frames"]})
        for thread in threads
    }
    assert found["target.exe"][0] == "running" and "busy" in found["target.exe"][1]
    assert found["Schläfer"][0] == "waiting" and {"sleeper", "Sleep"} < found["Schläfer"][1]
    assert win.started[0].poll() is None
    assert "there is no process 99996" in win.run("record", "-p", "99996", status=1).err
    win.started[0].kill()
    assert recorder.wait(60) == 0
    assert win.profile().weight("wmain", "busy") == win.profile().weight("busy") > 0


def test_waiting_time(win):
    profile = win.record(*SUSPEND, "--off-cpu", "target", "naps")
    assert profile.seconds("wmain", "nap") == pytest.approx(0.9, abs=0.25)
    assert profile.seconds("wmain", "busy") == pytest.approx(0.9, abs=0.25)


def test_libraries_that_take_turns_at_one_address(win):
    assert_plugins_apart(win.record(*SUSPEND, "target", "churn", "150"))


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
    runs = win.record(*SUSPEND, "--iteration-count", "3", "split", "0.2")
    assert len({thread["tid"] + str(thread["registerTime"]) for thread in runs.threads}) == 3


def test_ctrl_c_saves_the_profile(win):
    pid = win.background("target.exe", "busy", "60000")
    recorder = win.start("record", *SUSPEND, "-p", pid)
    assert "Ctrl-C stops" in recorder.stderr.readline()
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(timeout=30) == 0
    assert "saved profile.json.gz" in recorder.stderr.read() and win.started[0].poll() is None


def test_unicode_and_long_paths(win):
    folder = "/".join(["Größe 😀" + "x" * 60] * 5)
    (win / folder).mkdir(parents=True)
    (win / "split.exe").rename(win / "späť.exe")
    for ending in "sonde", "sonde", "json.gz":
        output = f"{folder}/prøfil.{ending}".replace("/", "\\")
        win.run("record", *SUSPEND, "-o", output, "späť", "0.3")
        assert "heavy  späť.exe" in win.run("report", output).out
    assert win.names(f"{folder}/*") == ["prøfil.json.gz", "prøfil.sonde"]
    assert "heavy" in win.linux.run("report", f"{folder}/prøfil.sonde").out
    assert "is an input" in win.run("import", output, "-o", output.replace("x", "X"), status=1).err
    # Bytes go through pipes as they are.
    with (win / folder / "prøfil.json.gz").open("rb") as packed:
        report = win.start("report", "-", "-f", "collapsed", stdin=packed, text=False)
        assert b"work;heavy " in (out := report.communicate()[0]) and b"\r" not in out


def test_a_pdb_gives_lines_and_inlined_frames(win):
    win.sh(f"{CLANG} -Wl,--pdb=split.pdb $P/windows/split.c -o split.exe")
    source = (win / win.sh("echo -n $P/windows/split.c")).read_text().splitlines()
    loop = next(number for number, line in enumerate(source, 1) if "x >> 29" in line)
    profile = win.record(*SUSPEND, "split", "0.7")
    assert profile.weight("work", "heavy", "mix") >= 0.9 * profile.weight("heavy") > 0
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
    win.record(*SUSPEND, "split", "0.3")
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
    win.run("record", *SUSPEND, *options, "split.exe", "1.5")
    profiles = [win.profile(name) for name in win.names("p.*")]
    assert len(profiles) >= 3 and not win.names("spool/*/*.part.pb.gz")
    saved = sum(profile.seconds("heavy") for profile in profiles)
    assert server.total("cpu", "heavy") / 1e9 == pytest.approx(saved, abs=0.02) and saved > 0.3
