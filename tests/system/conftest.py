import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

pytest.register_assert_rewrite("firefox", "pyroscope", "wine")

from firefox import Profile, having  # noqa: E402
from workloads import BUILD, INCLUDE, PROGRAMS, TESTS, compile_into  # noqa: E402, F401

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
IS_ROOT = os.geteuid() == 0
PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
DENIED = f"perf_event_paranoid is {PARANOID}, which denies perf to an ordinary user"
# Seconds after which a test takes something to hang. No test may depend on anything being faster.
WATCHDOG = 120
# CPU seconds that give dozens of samples, and yet so few that perf's ring holds them until the
# recorder runs. Longer workloads, and those of the engines that stop threads, need `record_until`.
BRIEF = "0.05"

slow = pytest.mark.skipif(
    os.environ.get("SONDE_SLOW_TESTS") != "1", reason="it is slow; scripts/test --full runs it"
)
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
# A sanitized recorder is several times slower, and loses samples that a real one does not.
unsanitized = pytest.mark.skipif(
    os.environ.get("SONDE_SANITIZED") == "1",
    reason="depends on the recorder's speed or address space",
)


needs_libraries = pytest.mark.skipif(
    os.environ.get("SONDE_SANITIZED") == "1", reason="a sanitized build has no shared libraries"
)
chooses_perf = pytest.mark.skipif(
    (PARANOID > 2 and not IS_ROOT)
    or os.cpu_count() > 32
    or "Seccomp:\t0" not in pathlib.Path("/proc/self/status").read_text(),
    reason="the library does not choose perf here: it is denied, filtered, or over the budget",
)
HAS_BPF = (
    IS_ROOT
    and os.path.exists("/sys/kernel/btf/vmlinux")
    and "Seccomp:\t0" in pathlib.Path("/proc/self/status").read_text()
    and pathlib.Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]
)
needs_bpf = pytest.mark.skipif(
    not HAS_BPF, reason="BPF needs root outside a container, and a kernel with BTF"
)
BPF = pytest.param("bpf", marks=needs_bpf)
needs_profiler_cli = pytest.mark.skipif(
    not shutil.which("profiler-cli"),
    reason="profiler-cli is not installed; scripts/test gets it with npm",
)
needs_samply = pytest.mark.skipif(
    not shutil.which("samply"),
    reason="samply is not installed; scripts/test gets it with micromamba",
)
needs_perf = pytest.mark.skipif(
    not shutil.which("perf") or (PARANOID > 2 and not IS_ROOT),
    reason="perf is not installed, or is denied to this user",
)
LIBRARIES = BUILD / "lib"


def stolen_seconds():
    """How long a hypervisor has kept this machine's CPUs from it."""
    return int(pathlib.Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class Sandbox:
    """A folder that any user can work in, with its own copy of sonde and its own symbol cache."""

    build = BUILD
    # What all commands are run through.
    runner = []
    host_rate = 1000

    def __init__(self, path):
        self.path = path
        self.prefix = []
        self.options = []
        self.stolen_before = stolen_seconds()
        self.preloaded = f"{path}/libsonde-preload.so"
        path.chmod(0o1777)
        self.sonde = shutil.copy(self.build / "bin/sonde", path / "sonde")
        for stub in self.build.glob("lib/libsonde-stub*.so"):
            shutil.copy(stub, path)
        # No test may reach a real symbol server, proxy or browser.
        outside = re.compile(
            "DEBUGINFOD_.*|_NT_.*|BROWSER|.*DISPLAY|SUDO_.*|SONDE_PUSH_.*|.*_PROXY", re.IGNORECASE
        )
        self.env = {
            name: value for name, value in os.environ.items() if not outside.fullmatch(name)
        }
        self.env["SONDE_CACHE_DIR"] = str(path / "cache")
        self.env["PERF_BUILDID_DIR"] = str(path / "perf-cache")

    def __truediv__(self, name):
        return self.path / name

    def stolen(self):
        """Seconds since the test began, which perf's clock may count and a thread's does not."""
        return stolen_seconds() - self.stolen_before

    def cpu_time(self, expected, rel=0, abs=0, per_second=1):
        """Like `pytest.approx`, with the upper bound alone raised by stolen time."""
        half = self.stolen() * per_second / 2
        return pytest.approx(expected + half, abs=max(rel * expected, abs) + half)

    def become_ordinary_user(self):
        if PARANOID > 2:
            pytest.skip(DENIED)
        self.prefix = NOBODY if IS_ROOT else []

    def deny_bpf(self):
        """Has `auto` give root the perf engine."""
        self.cc("wrappers/deny_perf", "-DONLY_BPF", "deny_bpf")
        self.prefix = ["./deny_bpf"]

    def see_tracepoints(self):
        """Has commands run where tracefs is mounted, which leaves the machine's mounts alone."""
        mount = 'mount -t tracefs nodev /sys/kernel/tracing; exec "$@"'
        self.prefix = ["unshare", "--mount", "sh", "-c", mount, "sh"]
        probe = subprocess.run([*self.prefix, "test", "-d", "/sys/kernel/tracing/events/syscalls"])
        if probe.returncode != 0:
            pytest.skip("needs root, and a kernel with tracepoints for system calls")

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

    def compile(self, script, sources=None):
        """Puts what a script makes into the sandbox. See `workloads.compiled` for the rules."""
        compile_into(self.path, script, sources)

    def cc(self, source, flags="", output=None):
        self.compile(
            f"gcc -O2 -fomit-frame-pointer -pthread {flags} $P/{source}.c"
            f" -o {output or pathlib.Path(source).name}"
        )

    def start(self, *arguments, **options):
        if arguments[:1] == ("record",):
            arguments = ("record", *self.options, *arguments[1:])
            if self.prefix == NOBODY and self.options == ["--engine", "bpf"]:
                pytest.skip("an ordinary user cannot use the bpf engine")
            if PARANOID > 2 and not IS_ROOT and not {"suspend", "timer"} & set(arguments):
                pytest.skip(DENIED)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self.runner, *self.prefix, self.sonde, *arguments],
            cwd=self.path,
            env=self.env,
            text=True,
            **{**pipes, **options},
        )

    def run(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def finish(self, process, status=0):
        """Waits for a process of `start`, and puts its output into `out` and `err`."""
        try:
            process.out, process.err = process.communicate(timeout=WATCHDOG)
        finally:
            process.kill()
        assert process.returncode == status, process.err
        return process

    def record(self, *arguments):
        """The saved profile, with the command's output in `out` and the summary in `err`."""
        return self.profile_of(self.start("record", *arguments))

    def profile_of(self, recorder):
        self.finish(recorder)
        profile = self.profile()
        profile.out, profile.err = recorder.out, recorder.err
        return profile

    def interrupt(self, recorder):
        """Ends a recording that has no command, and returns its profile."""
        recorder.send_signal(signal.SIGINT)
        return self.profile_of(recorder)

    def length(self, seconds=BRIEF):
        """Of one round of a program under `record_until`. In a guest, the first is the only one."""
        return "1" if self.runner else seconds

    def hold(self, *names):
        """The test programs stay in a phase for as long as its file exists. See spin.h."""
        for name in names or ["hold"]:
            (self / name).touch()

    def release(self, name="hold"):
        (self / name).unlink()

    def record_until(self, goals, *arguments):
        """Like `record`, but holds the program until its samples meet a goal, such as `having`.

        For a program with several phases, `goals` maps their files to a goal each, in their order.
        """
        goals = goals if isinstance(goals, dict) else {"hold": goals}
        if self.runner:
            # A guest runs one command at a time, so the program's own length has to suffice.
            profile = self.record(*arguments)
            assert all(goal(profile) for goal in goals.values())
            return profile
        self.hold(*goals)
        recorder = self.start("record", *arguments)
        self.release_at(goals, recorder)
        return self.profile_of(recorder)

    def release_at(self, goals, recorder, journal="profile.json.gz.sonde"):
        for name, goal in goals.items():
            self.await_profile(goal, recorder, journal)
            self.release(name)

    def add_libraries(self):
        for name in ".so", ".so.0", "-preload.so", "-heap.so", "-heap.so.0":
            shutil.copy(self.build / f"lib/libsonde{name}", self.path)

    def link(self, source, flags=""):
        """Builds a C program with libsonde."""
        self.compile(
            f"gcc -O2 -pthread -I{INCLUDE} $P/{source}.c -o {pathlib.Path(source).name} "
            f"-L{self.build}/lib -lsonde '-Wl,-rpath,$ORIGIN' {flags}"
        )

    def execute(self, *command, status=0, timeout=WATCHDOG, preload=False, **variables):
        """Runs a program under a watchdog. `rate=5` sets SONDE_RATE for it, and so on."""
        words = [f"SONDE_{name.upper()}={value}" for name, value in variables.items()]
        if preload:
            words.append(f"LD_PRELOAD={self.preloaded}")
        process = subprocess.Popen(
            [*self.runner, *self.prefix, "env", *words, *map(str, command)],
            cwd=self.path,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            process.out, process.err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            pytest.fail(f"{command} hangs: {process.communicate()}")
        assert process.returncode == status, process.err
        return process

    def preload(self, *command, output="profile.json.gz", **options):
        return self.execute(*command, preload=True, output=output, **options)

    @contextlib.contextmanager
    def firefox_profiler(self, arguments="profile.json.gz"):
        """Loads a profile for `profiler-cli`."""
        self.env["PROFILER_CLI_SESSION_DIR"] = str(self / "client")
        # Its `load` command would give the daemon only half a second to start.
        command = ["profiler-cli", "--daemon", *arguments.split(), "--session", "test"]
        daemon = subprocess.Popen(command, cwd=self.path, env=self.env)
        log = self / "client/test.log"

        def has_loaded():
            text = log.read_text() if log.exists() else ""
            assert daemon.poll() is None and "Failed to load" not in text, text
            return "loaded successfully" in text

        try:
            wait_for(has_loaded)
            yield
        finally:
            daemon.kill()
            daemon.wait()

    def names(self, pattern):
        return sorted(path.name for path in self.path.glob(pattern))

    def convert(self, name, *options):
        """Any file that Sonde reads, with the summary in `err`."""
        process = self.run("report", name, *options, "-o", "converted.json")
        profile = self.profile("converted.json")
        profile.err = process.err
        return profile

    def await_profile(self, goal, recorder=None, journal="profile.json.gz.sonde"):
        """Returns what a running recorder has written, once that meets the goal."""
        deadline = time.monotonic() + WATCHDOG
        size, profile = 0, None
        while True:
            if recorder and recorder.poll() is not None:
                pytest.fail(f"the recording has ended: {recorder.communicate()}")
            if time.monotonic() > deadline:
                seen = profile and (profile.err, profile.counts().most_common(5))
                pytest.fail(f"the samples never met the goal: {seen}")
            # Reading is costly, so it waits for the journal to grow where that can be seen.
            if recorder and (path := journal_of(recorder)):
                with contextlib.suppress(FileNotFoundError):
                    size, earlier = path.stat().st_size, size
                    if size == earlier:
                        time.sleep(0.01)
                        continue
            reader = self.start("report", journal, "-o", "so-far.json")
            err = reader.communicate(timeout=WATCHDOG)[1]
            if reader.returncode == 0:
                profile = self.profile("so-far.json")
                profile.err = err
                (self / "so-far.json").unlink()
                if goal(profile):
                    return profile
            time.sleep(0.1)

    def await_samples(self, count, function=None, journal="profile.json.gz.sonde"):
        """Returns once a running recorder has written that many, however long they take."""
        self.await_profile(having(count, function), journal=journal)

    def profile(self, name="profile.json.gz"):
        return Profile(self / name)


def wait_for(condition, seconds=WATCHDOG):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)


def journal_of(recorder):
    """Where the journal of a running recording lies."""
    with contextlib.suppress(OSError):
        for link in pathlib.Path(f"/proc/{recorder.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if (path := link.readlink()).suffix == ".sonde":
                    return path


def repeated(*command):
    """For `record_until`: runs the command once, and again for as long as it is held."""
    return "sh", "-ec", '"$@"; while [ -e hold ]; do "$@"; done', "sh", *command


def build(tmp_path_factory, *commands):
    """Returns a new folder with what they make. Each is cached, and sees no other's output."""
    folder = tmp_path_factory.mktemp("built")
    for command in commands:
        compile_into(folder, command)
    return folder


@pytest.fixture
def box():
    with tempfile.TemporaryDirectory(prefix="sonde-") as path:
        yield Sandbox(pathlib.Path(path))


@pytest.fixture
def lab(box):
    """The sandbox, with the libraries in it."""
    box.add_libraries()
    return box


@pytest.fixture(params=["perf", "signal"])
def engine(request):
    if request.param == "perf" and PARANOID > 2 and not IS_ROOT:
        pytest.skip(DENIED)
    return request.param


@pytest.fixture(params=[BPF, "perf", "timer"])
def sampler(request, box):
    """Has the sandbox record with each engine that `auto` can attach with."""
    box.options = ["--engine", request.param]
    return request.param


@pytest.fixture(params=[pytest.param("root", marks=needs_root), "user"])
def anyone(request, box):
    """The sandbox, once for root and once for an ordinary user."""
    if request.param == "user":
        box.become_ordinary_user()
    return box


@pytest.fixture
def heap(lab):
    """The sandbox with programs that allocate, in which `preload` means libsonde-heap."""
    lab.compile(
        "g++ -O2 -g -pthread -Wl,-z,now $P/hosts/allocations.cpp -o allocations;"
        "gcc -O2 -g $P/hosts/churn.c -o churn;"
        "gcc -O2 -shared -fPIC -DNAME=alpha $P/hosts/leaky_plugin.c -o alpha.so;"
        "gcc -O2 -shared -fPIC -DNAME=omega $P/hosts/leaky_plugin.c -o omega.so"
    )
    lab.preloaded = f"{lab.path}/libsonde-heap.so"
    return lab


@pytest.fixture
def serve(box):
    """Starts service.c, or any command, as the sandbox's user, and kills it afterwards."""
    box.cc("service")
    started = []

    def start(*command, prefix=None, waits=True):
        words = [*(box.prefix if prefix is None else prefix), *command]
        process = subprocess.Popen(
            words, cwd=box.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        started.append(process)
        assert not waits or process.stdout.readline() == b"ready\n"
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
