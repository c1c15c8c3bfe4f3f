"""Starting, stopping and failing: what happens to the command, and what is saved."""
import os
import pty
import signal
import subprocess
import time

import pytest

from conftest import BRIEF, WATCHDOG, needs_root
from firefox import having
from phases import about_seconds
from processes import read_to_end


def started(box, seconds=BRIEF):
    """A recording whose command has worked for a moment, and now sleeps."""
    box.cc("split")
    process = box.start(
        "record", "sh", "-c", f"./split {seconds} >/dev/null; echo $$; exec sleep 600"
    )
    process.command_pid = int(process.stdout.readline())
    return process


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_command_keeps_its_streams_arguments_and_status(box):
    script = 'cat; echo "$A $0 $1"; echo problem >&2; exit 7'
    process = box.start(
        "record", "-sr", "500", "A=1", "sh", "-c", script, "-o", "--", stdin=subprocess.PIPE
    )
    out, err = process.communicate("input\n")
    assert (out, process.returncode) == ("input\n1 -o --\n", 7)
    assert err.startswith("problem\n") and "\x1b" not in err
    assert box.profile().json["meta"]["interval"] == 2
    assert not (box / "profile.json.gz.sonde").exists()


def test_the_command_inherits_nothing_of_ours(box):
    script = "grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd; ulimit -n"
    box.prefix = ["prlimit", "--nofile=256:"]
    alone = subprocess.run([*box.prefix, "sh", "-c", script], capture_output=True, text=True).stdout
    assert box.run("record", "sh", "-c", script).out == alone


def test_a_command_that_crashes_or_cannot_run(box):
    box.run("record", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    (box / "profile.json.gz").unlink()
    assert (
        "no-such-program: command not found" in box.run("record", "no-such-program", status=127).err
    )
    assert "Permission denied" in box.run("record", "/etc/passwd", status=126).err
    assert not list(box.path.glob("profile*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_profile_and_reaches_the_command(box, number):
    process = started(box)
    process.send_signal(number)
    process.communicate(timeout=WATCHDOG)
    assert process.returncode == -number
    assert box.profile().weight("heavy") > 0
    assert not is_running(process.command_pid)


def test_ctrl_c_on_a_terminal_reaches_the_command_once_and_the_summary_has_colour(box):
    box.cc("split")
    box.cc("hosts/signal_log")
    master, terminal = pty.openpty()
    box.env.update(TERM="xterm", NO_COLOR="")
    box.prefix = ["setsid", "--ctty"]
    arguments = [
        "record",
        "-s",
        "sh",
        "-c",
        f"./split {BRIEF} >/dev/null; exec ./signal_log <input",
    ]
    os.mkfifo(box / "input")
    process = box.start(*arguments, stdin=terminal, stderr=terminal)
    os.close(terminal)
    with open(box / "input", "w"):
        process.stdout.readline()
        os.write(master, b"\x03")
        assert int(process.stdout.readline()) == signal.SIGINT
        # Sonde passes signals on in order, so a duplicate would come before this one.
        process.send_signal(signal.SIGRTMAX)
        assert int(process.stdout.readline()) == signal.SIGRTMAX
    assert b"\x1b[1m" in read_to_end(master)
    assert process.wait(timeout=WATCHDOG) == 0 and box.profile().weight("heavy") > 0


def test_a_command_that_ignores_the_signal_is_waited_for_with_the_profile_saved(box):
    process = box.start(
        "record", "sh", "-c", "trap '' TERM; echo; read line; exit 3", stdin=subprocess.PIPE
    )
    process.stdout.readline()
    process.terminate()
    while "waiting for sh" not in (line := process.stderr.readline()):
        assert line
    assert box.profile().threads
    process.communicate("\n", timeout=WATCHDOG)
    assert process.returncode == 3


def test_duration_ends_the_recording_and_the_whole_command(box):
    # The run returns only when every process has closed the pipes.
    profile = box.record("--duration", "0.7", "sh", "-c", "sleep 600; sleep 600")
    assert profile.json["meta"]["profilingEndTime"] >= 700


@pytest.mark.statistical
def test_duration_ends_the_recording_on_time(box):
    box.cc("split")
    profile = box.record("--duration", "0.7", "./split", "600")
    assert profile.json["meta"]["profilingEndTime"] < 1000 and profile.weight("heavy") > 0


def test_an_idle_daemon_is_left_running_and_does_not_hold_the_recording(box):
    profile = box.record("sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!")
    try:
        assert is_running(int(profile.out))
        assert "left running, idle: 1 process" in profile.err
    finally:
        os.kill(int(profile.out), signal.SIGKILL)


def test_after_sigkill_the_journal_is_readable_reported_and_kept(box):
    process = started(box)
    written = box.await_profile(having(1, "work"), process).count("work")
    process.kill()
    process.wait()
    assert is_running(process.command_pid)
    os.kill(process.command_pid, signal.SIGKILL)
    journal = box / "profile.json.gz.sonde"
    assert journal.stat().st_mode & 0o777 == 0o600
    report = box.run("report", journal.name, "-o", "rescued.json")
    assert "cut short" in report.err
    assert box.profile("rescued.json").count("work") >= written

    content = journal.read_bytes()
    assert "sonde report profile.json.gz.sonde" in box.record("true").err
    assert journal.read_bytes() == content
    journal.write_bytes(content[:-3])
    assert "truncated or damaged" in box.run("report", journal.name).err


@pytest.mark.statistical
def test_sigkill_loses_at_most_the_last_second(box):
    process = started(box, 0.5)
    time.sleep(1)
    process.kill()
    process.wait()
    os.kill(process.command_pid, signal.SIGKILL)
    assert box.convert("profile.json.gz.sonde").seconds("work") == about_seconds(box, 0.5, 1000)


@pytest.mark.parametrize("output", ["out/p.json", "out/p.sonde"])
def test_a_command_that_cleans_the_output_folder_loses_nothing(box, output):
    box.cc("split")
    box.sh("mkdir out")
    box.run("record", "-o", output, "sh", "-c", f"rm -r out; mkdir out; ./split {BRIEF}")
    assert "heavy" in box.run("report", output).out


def test_the_journal_is_rescued_if_its_folder_is_gone(box):
    box.sh("mkdir out")
    process = box.run("record", "-o", "out/p.json", "rm", "-r", "out", status=1)
    assert "is kept: sonde report p.json.sonde" in process.err
    box.run("report", "p.json.sonde")


@needs_root
def test_a_program_that_the_kernel_hides_keeps_its_time_and_is_ended_on_time(box):
    box.cc("split")
    box.sh("chmod 711 split; install -m 711 /bin/sleep hidden")
    box.become_ordinary_user()
    assert box.record("sh", "-c", "./split 0.15 & wait").unsampled() >= 145
    box.record("--duration", "0.7", "sh", "-c", "./hidden 600 & wait")


@needs_root
@pytest.mark.skipif(not os.path.exists("/proc/self/timens_offsets"), reason="no time namespaces")
@pytest.mark.parametrize("offset", ["100000", "-5"])
def test_a_time_namespace_changes_neither_names_nor_times(box, offset):
    box.cc("split")
    box.prefix = ["unshare", "--time", "--fork", f"--monotonic={offset}"]
    began = time.monotonic()
    profile = box.record("./split", BRIEF)
    assert profile.weight("heavy") > 0
    assert 0 < profile.threads[0]["samples"]["timeDeltas"][0] < 1000 * (time.monotonic() - began)


def test_a_finished_journal_as_output_is_replaced_like_any_output(box):
    box.run("record", "-o", "x.sonde", "true")
    assert "saved x.sonde" in box.run("record", "-o", "x.sonde", "echo").err
    assert [path.name for path in box.path.glob("x*")] == ["x.sonde"]
    assert b"echo" in (box / "x.sonde").read_bytes()


@pytest.mark.parametrize(
    "output", ["missing/x.json", "folder.json", "locked/x.json", "read-only.json"]
)
def test_an_unwritable_output_is_refused_before_the_command_starts(box, output):
    box.become_ordinary_user()
    box.sh("mkdir folder.json; mkdir -m 555 locked; touch read-only.json; chmod 444 read-only.json")
    process = box.run("record", "-o", output, "echo", "ran", status=1)
    assert process.out == "" and f"cannot write {output}" in process.err


@needs_root
@pytest.mark.parametrize(
    "size, rate", [("16k", "5000"), ("12k", "100")], ids=["journal", "profile"]
)
def test_a_full_disk_is_an_error_that_spares_the_command_and_the_old_profile(box, size, rate):
    box.cc("split")
    out = box.sh(
        f"""mkdir small here; unshare -m sh -c 'mount -t tmpfs -o size={size} none small
        echo old > small/p.json; cd here
        ../sonde record -r {rate} -o ../small/p.json ../split 0.8 2>&1; echo status $?
        cd ..; cat small/p.json; ls -A small; ./sonde report small/p.json.sonde'"""
    )
    assert "on device. What was recorded is kept: sonde report ../small/p.json.sonde" in out
    assert "heavy 0." in out and "status 1\nold\np.json\np.json.sonde\n" in out


def test_a_denied_perf_event_open_gives_the_cause_and_the_remedy(box):
    box.cc("wrappers/deny_perf")
    box.prefix = ["./deny_perf"]
    process = box.run("record", "--engine", "perf", "echo", "ran", status=1)
    assert process.out == "" and "seccomp" in process.err and "--cap-add PERFMON" in process.err
    assert not list(box.path.glob("profile*"))
