"""Handshakes with processes that know nothing of the test, through /proc and their output."""
import contextlib
import os
import pathlib
import re
import select
import signal

from conftest import WATCHDOG, wait_for


def tasks_of(pid):
    return sorted(pathlib.Path(f"/proc/{pid}/task").iterdir())


def status_of(pid, *keys):
    """The lines of all its threads' status that begin with one of the keys."""
    return [
        line
        for task in tasks_of(pid)
        for line in (task / "status").read_text().splitlines()
        if line.startswith(keys)
    ]


def state_of(tid):
    return pathlib.Path(f"/proc/{tid}/stat").read_text().rpartition(") ")[2][0]


def call_of(tid):
    """The number of the system call that a thread is blocked in, or "running"."""
    return pathlib.Path(f"/proc/{tid}/syscall").read_text().split()[0]


def await_sleep(tid):
    # The state changes a moment before the thread leaves its CPU.
    wait_for(lambda: state_of(tid) == "S" and call_of(tid) != "running")


def task_seconds(task):
    return int((task / "schedstat").read_text().split()[0]) / 1e9


def cpu_seconds(pid):
    return sum(map(task_seconds, tasks_of(pid)))


def let_work(pid, seconds):
    """Returns once the process has used that much more CPU time."""
    start = cpu_seconds(pid)
    wait_for(lambda: cpu_seconds(pid) > start + seconds)


def children_of(pid):
    return [int(n) for n in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def signal_each(pids, number):
    for pid in pids:
        # A child that reads a debug file for Sonde lives only for a moment.
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def members_of(session):
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(name)) == session:
                yield int(name)


def end_session(leader):
    """Kills what is left in the session of a process that the test has started."""
    signal_each(members_of(leader.pid), signal.SIGKILL)
    leader.wait()


class Reader:
    def __init__(self, descriptor):
        self.descriptor, self.text = descriptor, ""

    def expect(self, pattern):
        """Reads up to a match, and returns it. What was passed over is in its `string`."""
        while not (match := re.search(pattern, self.text)):
            assert select.select([self.descriptor], [], [], WATCHDOG)[
                0
            ], f"no {pattern}: {self.text}"
            more = os.read(self.descriptor, 65536)
            assert more, f"no {pattern} before the end: {self.text}"
            self.text += more.decode()
        self.text = self.text[match.end() :]
        return match

    def line(self):
        return self.expect(r"(.*)\n")[1]


def read_to_end(master):
    """All that a terminal has shown, once every process has closed it."""
    text = b""
    with contextlib.suppress(OSError):
        while select.select([master], [], [], WATCHDOG)[0] and (more := os.read(master, 65536)):
            text += more
    return text
