import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

from firefox import Profile

TESTS = pathlib.Path(__file__).resolve().parent.parent
PROGRAMS = TESTS / "programs"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
IS_ROOT = os.geteuid() == 0
PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
DENIED = f"perf_event_paranoid is {PARANOID}, which denies perf to an ordinary user"

needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
# A sanitized recorder is several times slower, and loses samples that a real one does not.
unsanitized = pytest.mark.skipif(
    os.environ.get("SONDE_SANITIZED") == "1",
    reason="depends on the recorder's speed or address space",
)


class Sandbox:
    """A folder that any user can work in, with its own copy of sonde and its own symbol cache."""

    def __init__(self, path):
        self.path = path
        self.prefix = []
        path.chmod(0o1777)
        self.sonde = shutil.copy(os.environ["SONDE"], path / "sonde")
        self.env = {**os.environ, "SONDE_CACHE_DIR": str(path / "cache")}

    def __truediv__(self, name):
        return self.path / name

    def become_ordinary_user(self):
        if PARANOID > 2:
            pytest.skip(DENIED)
        self.prefix = NOBODY if IS_ROOT else []

    def sh(self, script):
        """Returns the output of a shell script, in which $P is the folder of test programs."""
        result = subprocess.run(
            ["bash", "-ec", script],
            cwd=self.path,
            env={**self.env, "P": str(PROGRAMS)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def cc(self, source, flags="", output=None):
        self.sh(
            f"gcc -O2 -fomit-frame-pointer -pthread {flags} $P/{source}.c -o {output or source}"
        )

    def start(self, *arguments, **options):
        if arguments[:1] == ("record",) and PARANOID > 2 and not IS_ROOT:
            pytest.skip(DENIED)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.prefix, self.sonde, *arguments],
            cwd=self.path,
            env=self.env,
            text=True,
            **{**pipes, **options},
        )

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        process.out, process.err = process.communicate(timeout=120)
        assert process.returncode == status, process.err
        return process

    def record(self, *arguments):
        """The saved profile, with the command's output in `out` and the summary in `err`."""
        process = self.run("record", *arguments)
        profile = self.profile()
        profile.out, profile.err = process.out, process.err
        return profile

    def profile(self, name="profile.json.gz"):
        return Profile(self / name)


@pytest.fixture
def box():
    with tempfile.TemporaryDirectory(prefix="sonde-") as path:
        yield Sandbox(pathlib.Path(path))


@pytest.fixture(params=[pytest.param("root", marks=needs_root), "user"])
def anyone(request, box):
    """The sandbox, once for root and once for an ordinary user."""
    if request.param == "user":
        box.become_ordinary_user()
    return box
