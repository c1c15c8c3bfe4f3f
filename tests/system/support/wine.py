"""Runs the build for Windows under Wine."""
import collections
import fcntl
import os
import pathlib
import shutil
import subprocess

import pytest

from conftest import PROGRAMS, TESTS, Sandbox, build
from firefox import having, share_tolerance

BUILD = pathlib.Path(os.environ["SONDE_BUILD"]).parent / "windows"
GCC = "x86_64-w64-mingw32-gcc-posix -O2"
# Debian's Wine has no preloader. With random addresses, its heap now and then covers a page that
# Windows has at a fixed place, and the process then cannot start.
WINE = ["setarch", "--addr-no-randomize", "wine"]
ENVIRONMENT = {
    "WINEPREFIX": str(BUILD / "wine"),
    "WINEDEBUG": "-all",
    # No prompts, no desktop integration, and no debugger that waits after a crash.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d",
    "LC_ALL": "C.UTF-8",
}

needs_wine = pytest.mark.skipif(
    os.environ.get("SONDE_SANITIZED") == "1"
    or not shutil.which("wine")
    or not (BUILD / "bin/sonde.exe").exists(),
    reason="needs Wine and build/windows, which scripts/test makes for the plain build",
)


class WineBox(Sandbox):
    """A sandbox whose `sonde` is sonde.exe. `linux` works in the same folder."""

    def __init__(self, linux, programs):
        self.__dict__.update(linux.__dict__, linux=linux, sonde="sonde.exe", prefix=WINE)
        self.env = {**linux.env, **ENVIRONMENT, "SONDE_CACHE_DIR": "cache-of-wine"}
        self.started = []
        for file in [*programs.iterdir(), *(BUILD / "bin").iterdir()]:
            shutil.copy(file, self.path)

    def start(self, *arguments, **options):
        self.started.append(self.launch(self.sonde, *arguments, **options))
        return self.started[-1]

    def launch(self, *command, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"text": True, **pipes, **options}
        return subprocess.Popen([*WINE, *command], cwd=self.path, env=self.env, **options)

    def background(self, *command):
        """Returns the Windows pid that the program prints once it is ready."""
        self.started.append(self.launch(*command))
        return self.started[-1].stdout.readline().strip()

    def await_profile(self, *arguments, **options):
        """The build for Linux reads a journal several times faster."""
        return self.linux.await_profile(*arguments, **options)

    def record_runs(self, count, *arguments, journal="profile.json.gz.sonde"):
        """Records that many iterations of split.exe, and holds each until it has been sampled."""
        self.hold("hold", "hold-again")
        recorder = self.start("record", "--iteration-count", str(count), *arguments)
        for run in range(1, count + 1):
            goals = {"hold": lambda profile: len(profile.threads_with("heavy")) == run}
            self.release_at(goals, recorder, journal)
        return self.profile_of(recorder)

    def program_until(self, goal, *command, status=0):
        """Holds a program that profiles itself until its journal meets the goal."""
        self.hold()
        self.started.append(process := self.launch(*command))
        self.release_at({"hold": goal}, process)
        self.finish(process, status)

    def program(self, *command, status=0, **variables):
        self.env.update({f"SONDE_{name.upper()}": str(value) for name, value in variables.items()})
        sonde, self.sonde = self.sonde, command[0]
        try:
            return self.run(*command[1:], status=status)
        finally:
            self.sonde = sonde


@pytest.fixture(scope="session")
def windows_programs(tmp_path_factory):
    """Also keeps Wine's server running, since starting it takes seconds. All groups of tests use
    one prefix, so they take turns."""
    source = PROGRAMS / "windows"
    folder = build(
        tmp_path_factory,
        f"{GCC} {source}/split.c -o split.exe",
        f"{GCC} -municode {source}/target.c -o target.exe",
        f"{GCC} -shared -Wl,--image-base=0x30000000 -DNAME=alpha {source}/plugin.c -o alpha.dll",
        f"{GCC} -shared -Wl,--image-base=0x30000000 -DNAME=omega {source}/plugin.c -o omega.dll",
    )
    environment = {**os.environ, **ENVIRONMENT}
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        environment.pop(name, None)
    quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    (BUILD / "wine").mkdir(exist_ok=True)
    with open(BUILD / "wine.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["wineserver", "-p60"], **quiet)
        subprocess.run([*WINE, "wineboot"], check=True, **quiet)
        yield folder
        # This is the server of our own prefix.
        subprocess.run(["wineserver", "-k"], **quiet)
        subprocess.run(["wineserver", "-w"], **quiet)


@pytest.fixture
def win(box, windows_programs):
    sandbox = WineBox(box, windows_programs)
    yield sandbox
    for process in sandbox.started:
        process.kill()


def link(box, source, library, flags=""):
    """Builds a program of tests/programs/windows with one of the libraries."""
    rest = "-static -lz -lstdc++ -lpthread -lsynchronization" if "static" in library else ""
    box.compile(
        f"{GCC} {flags} -I{TESTS.parent}/include $P/windows/{source}.c -o {source}.exe "
        f"-L{BUILD}/lib -l{library} {rest}"
    )


ROOT = "RtlUserThreadStart", "BaseThreadInitThunk", "mainCRTStartup", "__tmainCRTStartup", "main"
SPLIT_STACK = *ROOT, "worker", "bulge", *["descend"] * 40, "work"
SHARES = {"heavy": 0.6, "medium": 0.3, "light": 0.1}
IN_EACH_LEAF = having(1, *SHARES)
IN_EACH_PLUGIN = having(5, ("run", "alpha", "from_alpha"), ("run", "omega", "from_omega"))


def assert_split_stacks(profile):
    assert profile.weight("heavy") > 0
    assert {stack[:-1] for stack in profile.stacks() if stack and stack[-1] in SHARES} == {
        SPLIT_STACK
    }


def assert_split_shares(record):
    """Records until it has enough samples, since under Wine the rate varies tenfold."""
    wanted = 1900
    stacks, count = collections.Counter(), 0
    for _ in range(20):
        profile = record()
        stacks.update(profile.stacks())
        if (count := count + profile.count("work")) >= wanted:
            break
    assert count >= wanted
    total = sum(stacks[(*SPLIT_STACK, leaf)] for leaf in SHARES)
    assert total >= 0.9 * stacks.total()
    shares = {leaf: stacks[(*SPLIT_STACK, leaf)] / total for leaf in SHARES}
    # Late samples weigh more, which may halve the effective count.
    assert shares == pytest.approx(SHARES, abs=share_tolerance(wanted / 2))


def assert_plugins_apart(profile):
    for name, other in ("alpha", "omega"), ("omega", "alpha"):
        assert profile.weight("run", name, f"from_{name}") > 0
        assert profile.weight(other, f"from_{name}") == 0
