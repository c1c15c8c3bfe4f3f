"""Handshakes with processes that know nothing of the test, through /proc."""
import pathlib

from conftest import wait_for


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


def await_sleep(tid):
    wait_for(lambda: state_of(tid) == "S")


def task_seconds(task):
    return int((task / "schedstat").read_text().split()[0]) / 1e9


def cpu_seconds(pid):
    return sum(map(task_seconds, tasks_of(pid)))


def let_work(pid, seconds):
    """Returns once the process has used that much more CPU time."""
    start = cpu_seconds(pid)
    wait_for(lambda: cpu_seconds(pid) > start + seconds)
