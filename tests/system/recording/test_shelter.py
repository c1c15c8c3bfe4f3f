"""While a command runs, its journal is out of its working folder, and no kill loses it there."""
import contextlib
import ctypes
import os
import pathlib
import signal
import subprocess

import pytest

from conftest import NOBODY, journal_of, needs_libraries, needs_perf, needs_root, wait_for
from processes import children_of, signal_each

JOURNAL = "profile.json.gz.sonde"
# Whoever runs it says so, and waits for a line.
WAITING = "sh", "-c", "echo ready; read line; true"


@pytest.fixture(
    params=[
        pytest.param("root", marks=needs_root),
        "user",
        pytest.param("denied", marks=needs_libraries),
    ]
)
def everyone(request, box):
    if request.param != "root":
        box.become_ordinary_user()
    if request.param == "denied":
        box.cc("wrappers/deny_perf")
        box.prefix = [box / "deny_perf", *box.prefix]
    return box


def start(box, *options):
    """Returns the recorder once its command runs."""
    recorder = box.start(
        "record", *options, *WAITING, stdin=subprocess.PIPE, start_new_session=True
    )
    assert recorder.stdout.readline() == "ready\n"
    recorder.journal = journal_of(recorder)
    return recorder


def kill_everything(recorder):
    # In this order, neither the guardian nor Sonde has an end to act on.
    command, *helpers = children_of(recorder.pid)
    signal_each([*helpers, recorder.pid, command], signal.SIGKILL)
    recorder.communicate()
    wait_for(lambda: f":{recorder.journal.stat().st_ino} " not in open("/proc/locks").read())


@contextlib.contextmanager
def watching(folder):
    """Gives a function that returns the events which inotify has had for the folder's files."""
    changes = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(folder), changes) > 0
        yield lambda: events.read(4096)


@pytest.mark.parametrize(
    "options",
    [
        ("record",),
        ("record", "-o", "x.sonde"),
        pytest.param(("record", "--heap"), marks=needs_libraries),
        ("record", "--iteration-count", "2"),
        pytest.param(("stat", "-r", "2", "-o", "counts.txt"), marks=needs_perf),
    ],
    ids=" ".join,
)
def test_the_working_folder_does_not_change_while_the_command_runs(box, options):
    before = box.names("*"), box.path.stat().st_mtime_ns
    recorder = box.start(*options, *WAITING, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"
    journal = journal_of(recorder)
    with watching(box.path) as events:
        if "2" in options:
            print(file=recorder.stdin, flush=True)
            assert recorder.stdout.readline() == "ready\n"
        if journal:
            size = journal.stat().st_size
            wait_for(lambda: journal.stat().st_size > size)
        assert events() is None
    assert (box.names("*"), box.path.stat().st_mtime_ns) == before
    assert recorder.communicate("\n") and recorder.returncode == 0
    assert len(set(box.names("*")) - {"cache", *before[0]}) == 1
    assert not journal or not journal.exists()


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_the_journal_is_at_home_by_the_time_that_sondes_death_is_known(everyone, kill):
    recorder = start(everyone)
    assert "cut short" in everyone.run("report", JOURNAL).err and not everyone.names("*.sonde")
    kill(recorder.pid, signal.SIGKILL)
    recorder.wait()
    assert (everyone / JOURNAL).stat().st_mode & 0o777 == 0o600
    assert not recorder.journal.exists()
    recorder.communicate("\n")
    assert "cut short" in everyone.run("report", JOURNAL).err


def test_a_reader_fetches_the_journal_if_the_guardian_was_killed_too(everyone):
    recorder = start(everyone)
    kill_everything(recorder)
    content = recorder.journal.read_bytes()
    assert "cut short" in everyone.run("report", str(everyone / JOURNAL)).err
    assert (everyone / JOURNAL).read_bytes() == content and not recorder.journal.exists()


def test_the_next_recording_reports_it_and_fetches_it_after_its_own_command(box):
    recorder = start(box)
    kill_everything(recorder)
    second = box.record("ls")
    assert f"sonde report {JOURNAL}" in second.err and JOURNAL not in second.out
    assert box.names("*.sonde") == [JOURNAL] and not recorder.journal.exists()


@needs_root
def test_under_sudo_it_is_the_users_to_fetch_and_no_other_users_file_is_taken(box):
    box.env.update(SUDO_UID="65534", SUDO_GID="65534")
    recorder = start(box)
    kill_everything(recorder)
    os.chown(recorder.journal, 65533, 65533)
    assert "No such file" in box.run("report", JOURNAL, status=1).err
    assert "did not finish" not in box.record("true").err
    os.chown(recorder.journal, 65534, 65534)
    box.prefix = NOBODY
    box.run("report", JOURNAL)
    assert box.names("*.sonde") == [JOURNAL]


def with_own_var_tmp(box, options):
    if pathlib.Path("/var/tmp") in box.path.parents:
        pytest.skip("the tests' own files are in /var/tmp")
    mount = f'mount -t tmpfs -o {options} none /var/tmp; exec "$@"'
    box.prefix = ["unshare", "--mount", "sh", "-ec", mount, "sh"]


@needs_root
@pytest.mark.parametrize("options", ["size=1m", "size=4k", "ro"], ids=["roomy", "full", "unusable"])
def test_no_state_of_var_tmp_costs_samples_or_shows_the_journal(box, options):
    box.cc("split")
    with_own_var_tmp(box, options)
    script = "./split 0.3 >/dev/null; ls; read line"
    recorder = box.start("record", "-r", "5000", "sh", "-c", script, stdin=subprocess.PIPE)

    def bytes_written():
        sizes = [0]
        for path in pathlib.Path(f"/proc/{recorder.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                if os.readlink(path).startswith(("/var/tmp/sonde", f"{box.path}/#")):
                    sizes.append(path.stat().st_size)
        return max(sizes)

    listing = [recorder.stdout.readline()]
    wait_for(lambda: bytes_written() > 4096)
    recorder.kill()
    recorder.wait()
    box.prefix = []
    assert box.convert(JOURNAL).weight("heavy") > 0
    out, err = recorder.communicate("\n")
    assert JOURNAL not in listing[0] + out and err == ""


@needs_root
def test_a_journal_whose_home_has_no_room_is_whole_and_is_read_by_that_name(box):
    box.cc("split")
    out = box.sh(
        """mkdir small; unshare -m sh -c 'mount -t tmpfs -o size=16k none small; cd small
        ../sonde record sh -c "../split 0.05; cat /dev/zero >filler; true" 2>&1; echo status $?
        ../sonde report profile.json.gz.sonde 2>&1 | grep -e heavy -e "cut short"
        rm filler; ../sonde report profile.json.gz.sonde >/dev/null; ls'"""
    )
    assert f"is kept: sonde report {JOURNAL}\nstatus 1\n" in out and "cut short" not in out
    assert "heavy" in out.partition("status 1")[2] and out.endswith(f"\n{JOURNAL}\n")


def test_a_journal_whose_folder_has_gone_is_named(box):
    (box / "gone").mkdir()
    box.prefix = ["env", "--chdir=gone"]
    err = box.run("record", "rmdir", str(box / "gone"), status=1).err
    kept = pathlib.Path(err.split("sonde report ")[1].strip())
    box.prefix = []
    box.run("report", str(kept))
    kept.unlink()
