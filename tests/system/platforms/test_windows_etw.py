"""The etw engine and its helper, against a fake of ETW and of elevation."""
import re
import signal

import pytest

from conftest import WATCHDOG, wait_for
from firefox import having
from wine import needs_wine

pytest_plugins = ["wine"]
pytestmark = needs_wine
OURS = "7B0F3C5291DE4A6B8C255EA13D64F097"
LOG = "profile.json.gz.etl"
SAMPLES = "stacks CE1DBFB4137E4DA687B03F59AA102CBC 46"


class System:
    """The fake's state."""

    def __init__(self, box):
        self.box = box
        self.folder = box / "etw"
        self.folder.mkdir()
        self["interval"] = "20000"
        box.sonde = "sonde-fake-etw.exe"
        box.env["FAKE_ETW"] = "etw"

    def __setitem__(self, name, text):
        (self.folder / name).write_text(text)

    def __getitem__(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else None

    def calls(self):
        return [line.strip() for line in (self["calls"] or "").splitlines()]

    def logs(self):
        return self.box.sh("ls -d $WINEPREFIX/drive_c/windows/[Tt]emp/sonde-* || true").split()

    def is_clean(self):
        return self["session"] is None and self["interval"] == "20000" and not self.logs()

    def record_all(self):
        recorder = self.box.start("record", "-a")
        assert "asking for elevation" in recorder.stderr.readline()
        assert "Ctrl-C stops" in recorder.stderr.readline()
        assert self["session"].startswith(OURS) and self["interval"] == "10000"
        return recorder


@pytest.fixture
def system(win):
    made = System(win)
    win.sh("rm -rf $WINEPREFIX/drive_c/windows/[Tt]emp/sonde-*")
    return made


def test_a_command_and_its_children_and_no_other_process(win, system):
    win.hold()
    recorder = win.start("record", "target", "orphan")
    win.release_at({"hold": having(1, "heavy")}, recorder, LOG)
    profile = win.profile_of(recorder)
    assert {thread["processName"] for thread in profile.threads} <= {"target.exe", "split.exe"}
    assert profile.count("heavy") > 0 and "[ETW at 1000 Hz]" in profile.err
    assert system.calls() == [
        "start Sonde 0x1000007",
        SAMPLES,
        "interval 10000",
        "stop",
        "interval 20000",
    ]
    assert re.fullmatch(
        r'\d+ runas ".*sonde-fake-etw.exe" etw-helper [0-9a-f]{32}', system["elevated"]
    )
    assert system.is_clean() and win.names("profile*") == ["profile.json.gz"]


def test_iterations_providers_waits_and_a_kept_log(win, system):
    key = r"HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\WINEVT\Publishers"
    win.program(
        "reg", "add", key + r"\{00112233-4455-6677-8899-aabbccddeeff}", "/d", "Shop-Till", "/f"
    )
    providers = [
        "MyCompany.MyComponent",
        "{e13c0d23-ccbc-4e12-931b-d9cc2eee27e4}:0x10:4",
        "shop-till:3",
    ]
    profile = win.record_runs(
        2,
        *(word for provider in providers for word in ("--provider", provider)),
        *"--keep-etl --off-cpu -r 500 split 0".split(),
        journal=LOG,
    )
    assert len({(t["pid"], t["registerTime"]) for t in profile.threads if t["isMainThread"]}) == 2
    assert re.findall("no provider (.*) is installed", profile.err) == providers[:1]
    # Microsoft's guide to TraceLogging gives the first GUID.
    assert system.calls() == [
        "start Sonde 0x1000017",
        SAMPLES,
        "stacks 3D6FA8D1FE0511D09DDA00C04FD7BA7C 36",
        "enable CE5FA4EAAB0054028B769F76AC858FB5 0xffffffffffffffff 5",
        "enable E13C0D23CCBC4E12931BD9CC2EEE27E4 0x10 4",
        "enable 00112233445566778899AABBCCDDEEFF 0x3 5",
        "stop",
    ]
    kept = win.linux.convert(LOG, "--symbol-dir", ".", "--metric", "cpu")
    assert kept.count("heavy") > 0 and system.is_clean()


def test_attaching_gives_that_process_and_no_other(win, system):
    pid = win.background("target.exe", "busy", "600000")
    recorder = win.start("record", "-p", pid)
    assert any("Ctrl-C stops" in line for line in recorder.stderr)
    # The fake samples all processes together, and this one is younger than the recording.
    win.hold()
    win.started.append(other := win.launch("split.exe", "0"))
    win.release_at({"hold": having(2, "heavy")}, recorder, LOG)
    profile = win.interrupt(recorder)
    assert {thread["pid"] for thread in profile.threads} == {pid} and profile.count() > 0
    win.finish(other)


def test_attaching_for_a_duration(win, system):
    pid = win.background("target.exe", "busy", "600000")
    profile = win.record("-p", pid, "-d", "0.5")
    assert {thread["pid"] for thread in profile.threads} <= {pid}
    assert system.is_clean() and win.started[0].poll() is None


def test_ctrl_c_ends_a_recording_of_the_system_and_a_second_sonde_stands_back(win, system):
    recorder = system.record_all()
    err = win.run("record", "--engine", "etw", "split", "0", "-o", "b.pb.gz", status=1).err
    assert "another Sonde is tracing" in err and system["session"]
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(timeout=WATCHDOG) == 0
    assert "services.exe" in {thread["processName"] for thread in win.profile().threads}
    assert system.is_clean()


def test_a_parent_that_dies_leaves_a_log_and_no_trace(win, system):
    recorder = system.record_all()
    log = win / LOG
    wait_for(lambda: log.stat().st_size > 20_000)
    recorder.kill()
    wait_for(system.is_clean)
    assert win.linux.convert(log.name).count() > 0


def test_a_helper_that_dies_is_cleaned_up_after(win, system):
    recorder = system.record_all()
    win.program("taskkill", "/f", "/pid", system["elevated"].split()[0])
    recorder.send_signal(signal.SIGINT)
    assert "the elevated helper has gone" in recorder.communicate(timeout=WATCHDOG)[1]
    assert system["session"] and system["interval"] == "10000" and system.logs()
    win.record("--engine", "etw", "split", "0")
    assert system.is_clean()


def test_another_tools_trace_is_left_alone(win, system):
    system["session"] = theirs = "0" * 32 + "C:\\theirs.etl"
    assert "another tool has a trace named Sonde" in win.record("split", "0").err
    assert system["session"] == theirs and system.calls() == []


def test_another_tools_interval_is_left_alone(win, system):
    recorder = system.record_all()
    system["interval"] = "1221"
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(timeout=WATCHDOG) == 0 and system["interval"] == "1221"


def test_a_trace_that_ends_by_itself_gives_what_it_has(win, system):
    recorder = system.record_all()
    (system.folder / "session").unlink()
    recorder.send_signal(signal.SIGINT)
    assert "has reached its limit" in recorder.communicate(timeout=WATCHDOG)[1]
    assert recorder.returncode == 0 and system["interval"] == "20000"


def test_refused_elevation(win, system):
    system["refuse"] = ""
    profile = win.record_until(having(1, "heavy"), "split", "0")
    assert "using the suspend engine. Not etw: elevation was refused" in profile.err
    assert profile.count("heavy") > 0 and system.calls() == []
    for words in ["-a"], ["--engine", "etw", "target", "echo", "ran"]:
        failed = win.run("record", *words, status=1)
        assert "elevation was refused" in failed.err and failed.out == ""


@pytest.mark.parametrize(
    "call, message", [("start", "no more traces"), ("enable", "cannot enable")]
)
def test_an_error_leaves_nothing_behind(win, system, call, message):
    system["fail"] = call
    assert message in win.run("record", "--provider", "Shop", "split", status=1).err
    assert system.is_clean() and win.names("profile*") == []


def test_the_helper_takes_only_a_secret(win, system):
    win.run("etw-helper", "..\\..\\C:\\file", status=2)
    win.run("etw-helper", "0" * 32, status=1)
    assert system.calls() == []


def test_rotation_restarts_the_trace_and_says_so(win, system):
    def periods_with_samples():
        return sum(win.profile(name).count("heavy") > 0 for name in win.names("profile.*.json.gz"))

    win.hold()
    recorder = win.start("record", "--rotate", "0.5", "-r", "1000", "split", "0")
    wait_for(lambda: periods_with_samples() >= 2)
    win.release()
    err = win.finish(recorder).err
    names = win.names("profile.*")
    assert all(name.endswith(".json.gz") for name in names), err
    assert system.calls().count("stop") == len(names) and system.is_clean()
    assert "started again" in win.linux.run("report", *names).err
