"""Signals, pipelines and job control work under record and stat as they do without Sonde."""
import contextlib
import http.server
import os
import pathlib
import pty
import re
import select
import signal
import subprocess
import threading

import pytest

from clocks import Clock
from conftest import BPF, BRIEF, DENIED, IS_ROOT, PARANOID, WATCHDOG, build, needs_root, wait_for
from processes import Reader, await_sleep, children_of, end_session, signal_each

pytestmark = pytest.mark.skipif(PARANOID > 2 and not IS_ROOT, reason=DENIED)

PYTHON = "/usr/bin/python3"
# Nothing else sends it, and of all that are pending it is delivered last.
LAST = signal.SIGRTMAX
TOOLS = ["record", "stat"]
ENGINES = [*TOOLS, *(f"record --engine {name}" for name in ("signal", "timer", "suspend"))]


@pytest.fixture(scope="session")
def signal_log(tmp_path_factory):
    return str(
        build(tmp_path_factory, "gcc -O2 $P/hosts/signal_log.c -o signal_log") / "signal_log"
    )


def status_of(pid, key):
    return re.search(rf"^{key}:\s*(\S+)", pathlib.Path(f"/proc/{pid}/status").read_text(), re.M)[1]


@pytest.fixture
def sessions():
    """The leaders of the sessions that a test has started. What is left in them is killed."""
    leaders = []
    yield leaders
    for leader in leaders:
        end_session(leader)


@pytest.fixture
def launch(lab, sessions):
    """Starts Sonde as the leader of a process group, with pipes for its streams."""

    def start(tool, *command):
        process = lab.start(*tool.split(), *command, stdin=subprocess.PIPE, start_new_session=True)
        sessions.append(process)
        process.reader = Reader(process.stdout.fileno())
        return process

    return start


class Shell(Reader):
    """An interactive bash on a terminal."""

    def __init__(self, box):
        master, terminal = pty.openpty()
        super().__init__(master)
        path = f"{box.path}:{os.environ['PATH']}"
        self.process = subprocess.Popen(
            [*box.prefix, "setsid", "--ctty", "bash", "--norc", "--noediting", "-i"],
            cwd=box.path,
            env={**box.env, "PATH": path, "PS1": "<$?>", "TERM": "dumb", "HISTFILE": ""},
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
        )
        os.close(terminal)
        self.prompt()
        self.run("stty -echo")

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def prompt(self):
        """Waits for it, and returns $?. The output before it is kept in `output`."""
        match = self.expect(r"<(\d+)>")
        self.output = match.string[: match.start()]
        return int(match[1])

    def run(self, line):
        self.type(line + "\n")
        return self.prompt()


@pytest.fixture
def shell(lab, sessions):
    shell = Shell(lab)
    sessions.append(shell.process)
    yield shell
    os.close(shell.descriptor)


@pytest.fixture
def clock(lab):
    """Sonde holds a signal for at most half a second, which must not pass while a test sends."""
    return Clock(lab)


def await_taken(process):
    """Returns once Sonde has taken all signals, and has noted when."""
    wait_for(lambda: int(status_of(process.pid, "ShdPnd"), 16) == 0)
    await_sleep(process.pid)


def signals_until_last(process):
    """Sonde passes signals on in order, so a duplicate would come before this one."""
    process.send_signal(LAST)
    return list(iter(process.reader.line, str(int(LAST))))


@pytest.mark.parametrize("tool", TOOLS)
def test_every_signal_that_sonde_alone_gets_reaches_the_command_once(launch, signal_log, tool):
    process = launch(tool, signal_log)
    process.reader.line()
    # The kernel would merge our SIGCHLD with one that Sonde's own helpers have left pending.
    await_taken(process)
    # SIGCONT would cancel the signals that stop.
    left_out = {"KILL", "STOP", "URG", "CONT", "RTMAX"}
    numbers = signal.valid_signals() - {signal.Signals["SIG" + name] for name in left_out}
    for number in sorted(numbers):
        process.send_signal(number)
    assert sorted(map(int, signals_until_last(process))) == sorted(numbers)
    subprocess.run(["/bin/kill", "-q", "77", "-s", "USR1", str(process.pid)], check=True)
    assert signals_until_last(process) == [f"{int(signal.SIGUSR1)} with 77"]
    process.communicate(timeout=WATCHDOG)
    assert process.returncode == 0


@pytest.mark.parametrize("tool", TOOLS)
def test_signals_in_quick_succession_arrive_in_order_and_unmerged(launch, clock, signal_log, tool):
    process = launch(tool, signal_log)
    process.reader.line()
    numbers = [signal.SIGALRM, *[signal.SIGUSR1] * 5, signal.SIGHUP, signal.SIGCHLD]
    with clock.stopped():
        for number in *numbers, LAST:
            process.send_signal(number)
            # The kernel would merge or sort what Sonde has not taken yet, as for any program.
            await_taken(process)
        # Past the shortest hold, and short of the longest.
        clock.advance(0.1)
        assert list(map(int, iter(process.reader.line, str(int(LAST))))) == numbers


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("place", [[], ["apart"]], ids=["together", "apart"])
def test_a_signal_to_many_processes_reaches_the_command_once(
    launch, clock, signal_log, tool, place
):
    process = launch(tool, signal_log, *place)
    process.reader.line()
    assert signals_until_last(process) == []

    def as_to_a_cgroup(number):
        signal_each([process.pid, *children_of(process.pid)], number)

    def to_the_group(number):
        os.killpg(process.pid, number)

    for send in to_the_group, as_to_a_cgroup:
        for number in signal.SIGINT, signal.SIGHUP, signal.SIGRTMIN:
            with clock.stopped():
                send(number)
                await_taken(process)
            assert process.reader.line() == str(int(number))
            assert signals_until_last(process) == []
    for _ in range(3):
        to_the_group(signal.SIGRTMIN + 1)
    process.send_signal(signal.SIGRTMIN + 1)
    assert signals_until_last(process) == [str(signal.SIGRTMIN + 1)] * 4


def test_signals_by_name_reach_the_command_once(launch, clock, signal_log):
    process = launch("record", signal_log)
    process.reader.line()
    for pattern in ["sonde"], ["-f", "sonde record"], ["-f", "signal_log$"]:
        with clock.stopped():
            subprocess.run(["pkill", "-USR1", "--session", str(process.pid), *pattern], check=True)
            await_taken(process)
        assert process.reader.line() == str(int(signal.SIGUSR1))
        assert signals_until_last(process) == []


@pytest.mark.parametrize("tool", TOOLS)
def test_a_signal_to_all_that_run_sondes_file_reaches_the_command(box, launch, signal_log, tool):
    def runs_sonde(pid):
        """As `killall PATH` and `start-stop-daemon --exec` ask."""
        with contextlib.suppress(OSError):
            return os.path.samefile(f"/proc/{pid}/exe", box.sonde)

    process = launch(tool, signal_log)
    process.reader.line()
    signal_each(filter(runs_sonde, [*children_of(process.pid), process.pid]), signal.SIGUSR1)
    assert signals_until_last(process) == [str(int(signal.SIGUSR1))]


@pytest.mark.parametrize("tool", TOOLS)
def test_timeout_ends_the_command_and_the_results_are_kept(lab, launch, tool):
    lab.prefix = ["timeout", "600"]
    process = launch(tool, "sh", "-c", "echo; exec sleep 600")
    process.reader.line()
    process.send_signal(signal.SIGALRM)
    assert re.search("saved profile|task-clock", process.communicate(timeout=WATCHDOG)[1])
    assert process.returncode == 124


@pytest.mark.parametrize("tool", TOOLS)
def test_sonde_dies_of_the_commands_signal_and_leaves_no_core(box, tool):
    box.prefix = ["prlimit", "--core=unlimited"] if IS_ROOT else []
    for name in "QUIT", "KILL", "PIPE":
        process = box.start(tool, "sh", "-c", f"ulimit -c 0; kill -{name} $$")
        assert re.search("saved profile|task-clock", process.stderr.read())
        assert os.waitpid(process.pid, 0)[1] == signal.Signals["SIG" + name]
    box.run(tool, "sh", "-c", "exit 130", status=130)


@pytest.mark.parametrize("tool", ENGINES)
def test_the_command_runs_on_if_sonde_is_killed(launch, tool):
    process = launch(tool, "sh", "-c", "echo; read line; echo got $line")
    process.reader.line()
    process.kill()
    process.wait()
    assert process.communicate("this\n", timeout=WATCHDOG)[0] == "got this\n"


@pytest.mark.parametrize("tool", [*TOOLS, "record --rotate 60 -o %n.json", "record --push {url}"])
def test_the_commands_pipes_end_when_it_closes_them(lab, sessions, tool, idle_url):
    ours, theirs = os.pipe()
    script = f"exec <&- >&- {theirs}>&-; exec sleep 600"
    process = lab.start(
        *tool.format(url=idle_url).split(),
        *["bash", "-c", script],
        stdin=subprocess.PIPE,
        pass_fds=[theirs],
        start_new_session=True,
    )
    sessions.append(process)
    os.close(theirs)
    for end in ours, process.stdout.fileno():
        assert select.select([end], [], [], WATCHDOG)[0] and os.read(end, 1) == b""
    no_reader = select.poll()
    no_reader.register(process.stdin, select.POLLERR)
    assert no_reader.poll(1000 * WATCHDOG)
    assert process.poll() is None


@pytest.fixture
def idle_url():
    """Of a server that accepts anything."""

    class Accepts(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Accepts) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("tool", ["record --iteration-count 2", "stat -r 2"])
@pytest.mark.parametrize("streams", ["7</dev/null", "<&- 2>&-"])
def test_each_run_inherits_what_it_would_without_sonde(box, tool, streams):
    (box / "show").write_text(
        "#!/bin/bash\ngrep -E '^(SigBlk|SigIgn|Umask|Cpus_allowed:)' /proc/self/status\n"
        "cd /proc/$$; echo fd/*; cat limits; tr '\\0' '\\n' <environ | sort\n"
        "chrt -p $$ | cut -d: -f2; nice\n"
    )
    (box / "show").chmod(0o755)
    setup = "trap '' INT HUP PIPE CHLD; ulimit -Sn 300; umask 27; chrt -b -p 0 $$"
    alone = box.sh(f"{setup}; ./show {streams}; ./show {streams}; :")
    assert box.sh(f"{setup}; ./sonde {tool} ./show {streams}; :") == alone


def test_closed_streams_do_not_get_sondes_files(box):
    box.sh("./sonde record -v -o kept.sonde true <&- >&- 2>&-")
    assert b"sonde: " not in (box / "kept.sonde").read_bytes()
    assert "damaged" not in box.run("report", "kept.sonde").err


def test_the_command_gets_no_credentials_that_sonde_pushes_with(box, idle_url):
    box.env.update(SONDE_PUSH_USER="someone", SONDE_PUSH_PASSWORD="hush")
    assert not re.search("someone|hush", box.run("record", "--push", idle_url, "env").out)
    assert "SONDE_PUSH_PASSWORD=hush" in box.run("record", "env").out


@pytest.mark.parametrize("status", [0, 7])
@pytest.mark.parametrize(
    "tool", ["record -o out/p.json", "record --rotate 60 -o out/%n.json", "stat -o out/counts"]
)
def test_a_failing_commands_status_wins_over_a_failure_to_save(box, tool, status):
    box.sh("mkdir out")
    box.run(*tool.split(), "sh", "-c", f"rm -r out; touch out; exit {status}", status=status or 1)


@pytest.mark.parametrize("engine", [BPF, "perf", "signal", "timer"])
def test_an_orphan_does_not_get_sonde_as_its_parent(launch, engine):
    script = "sh -c 'sleep 600 & echo $!'; echo; read line"
    process = launch(f"record --engine {engine}", "sh", "-c", script)
    orphan = process.reader.line()
    process.reader.line()
    assert int(status_of(orphan, "PPid")) != process.pid


def test_no_viewer_holds_up_a_pipeline_a_script_or_a_background_job(lab, shell):
    lab.cc("split")
    record = "sonde record -n -P 0 ./split 0.02"
    for line in (
        f"{record} | sort",
        f"yes | {record}",
        f"bash -c '{record}; :'",
        f"x=$({record})",
        f"{record} & wait $!",
    ):
        assert shell.run(line) == 0 and "saved profile" in shell.output
    assert shell.run("yes | sonde record head -1") == 0


def test_the_viewer_follows_a_job_of_its_own_and_can_be_stopped(lab, shell):
    lab.cc("split")
    shell.type("sonde record -n -P 0 sh -c './split 0.02; exit 7'\n")
    shell.expect("Ctrl-C stops the server")
    shell.type("\x1a")
    assert shell.prompt() == 128 + signal.SIGTSTP
    assert shell.run("kill -INT %1; fg") == 7


@pytest.mark.parametrize("tool", ["record -s", "stat"])
@pytest.mark.parametrize("script", ["{}", "bash -c '{}'"], ids=["typed", "script"])
def test_ctrl_c_stops_a_loop(shell, tool, script):
    loop = f'for i in 1 2; do sonde {tool} sh -c "echo run $i; exec sleep 600"; done'
    shell.type(script.format(loop) + "\n")
    shell.expect("run 1")
    shell.type("\x03")
    assert shell.prompt() == 128 + signal.SIGINT
    assert re.search("saved profile|task-clock", shell.output)


def test_ctrl_c_stops_a_loop_after_the_command_has_exited(shell):
    work = 'timeout 60 sh -c \\"while :; do :; done\\" &'
    shell.type(f"""bash -c 'for i in 1 2; do sonde record sh -c "{work}"; done'\n""")
    shell.expect("still busy")
    shell.type("\x03")
    assert shell.prompt() == 128 + signal.SIGINT and "saved profile" in shell.output


def test_a_repl_survives_ctrl_c_and_stays_recorded(lab, shell):
    shell.type(f"sonde record -s {PYTHON} -q\n")
    for _ in range(2):
        shell.expect(">>> ")
        shell.type("for n in range(1 << 60): _ = n or print('busy')\n\n")
        shell.expect("busy")
        shell.type("\x03")
        shell.expect("KeyboardInterrupt")
    shell.expect(">>> ")
    # It outlasts the second that a command gets after SIGTERM.
    shell.type("import os, time; time.sleep(1.2); os.system('ls'); exit(6 * 7)\n")
    assert shell.prompt() == 42
    # Only a recording that is still going has no profile for `ls` to show.
    assert shell.output.count("profile.json.gz") == 1 and "no longer recorded" not in shell.output


ECHO = "sh -c 'echo pid $$ $PPID.; while read line; do echo got $line; done'"


@pytest.mark.parametrize(
    "tool, command",
    [(tool, ECHO) for tool in ENGINES] + [("record", f"timeout 600 {ECHO}")],
    ids=[*ENGINES, "own group"],
)
def test_ctrl_z_bg_and_fg(shell, tool, command):
    shell.type(f"sonde {tool.replace('record', 'record -s')} {command}\n")
    reader = shell.expect(r"pid (\d+) ")[1]
    shell.type("one\n")
    shell.expect("got one")
    shell.type("\x1a")
    assert shell.prompt() == 128 + signal.SIGTSTP
    # The shell waits only for its own child. A read that has not been stopped yet would take a key.
    wait_for(lambda: status_of(reader, "State") in "Tt")
    if command == ECHO:
        assert shell.run("bg; wait %1") == 128 + signal.SIGTTIN
    shell.type("fg\n")
    shell.expect("echo got")
    shell.type("two\n")
    shell.expect("got two")
    shell.type("\x04")
    assert shell.prompt() == 0


def test_ctrl_z_does_nothing_if_the_command_ignores_it(shell):
    shell.type("""sonde record -s sh -c 'trap "" TSTP; echo ready; read line; exit $line'\n""")
    shell.expect("ready")
    shell.type("\x1a5\n")
    assert shell.prompt() == 5


@pytest.mark.parametrize("tool", ENGINES)
@pytest.mark.parametrize("whom", ["sonde", "command"])
def test_sonde_stops_and_continues_as_the_command_does(launch, tool, whom):
    process = launch(tool, "sh", "-c", "echo $$; kill -STOP $$; echo continued")
    command = int(process.reader.line())
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status == signal.SIGSTOP
    os.kill(command if whom == "command" else process.pid, signal.SIGCONT)
    assert process.communicate(timeout=WATCHDOG)[0] == "continued\n" and process.returncode == 0


def test_an_interactive_shell_has_the_terminal_and_can_be_suspended(shell):
    shell.type("sonde record -s PS1='[inner]' bash --norc --noediting\n")
    shell.expect(r"\[inner\]")
    shell.type("sh -c 'echo ready; exec sleep 600'\n")
    shell.expect("ready")
    shell.type("\x03")
    shell.expect(r"\[inner\]")
    assert shell.run("suspend") == 128 + signal.SIGSTOP
    shell.type("fg\n")
    shell.expect(r"noediting(.|\n)*\[inner\]")
    assert shell.run("exit 9") == 9 and "saved profile" in shell.output


def test_nohup_and_a_scripts_background_job_keep_their_ignored_signals(lab, launch):
    lab.prefix = ["sh", "-c", 'trap "" INT QUIT; exec nohup "$@"', "sh"]
    process = launch("record", "sh", "-c", "trap 'exit 3' USR1; echo; while :; do :; done")
    process.reader.line()
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        os.killpg(process.pid, number)
        process.send_signal(number)
    process.send_signal(signal.SIGUSR1)
    assert "saved profile" in process.communicate(timeout=WATCHDOG)[1] and process.returncode == 3


def test_closing_the_terminal_ends_the_command_and_saves_the_profile(lab, sessions):
    master, terminal = pty.openpty()
    lab.prefix = ["setsid", "--ctty"]
    command = ["sh", "-c", "echo; exec sleep 600"]
    process = lab.start("record", *command, stdin=terminal, stderr=terminal)
    sessions.append(process)
    process.stdout.readline()
    os.close(master)
    assert process.wait(timeout=WATCHDOG) == -signal.SIGHUP and lab.profile().threads


@needs_root
def test_as_a_containers_first_process_sonde_exits_with_a_shells_status(lab, launch):
    lab.prefix = ["unshare", "--pid", "--fork", "--mount-proc"]
    process = launch("record", "sh", "-c", "echo; exec sleep 600")
    process.reader.line()
    os.kill(children_of(process.pid)[0], signal.SIGTERM)
    assert process.wait(timeout=WATCHDOG) == 128 + signal.SIGTERM and lab.profile().threads


@needs_root
def test_as_a_containers_first_process_sonde_reaps_orphans(box):
    box.prefix = ["unshare", "--pid", "--fork", "--mount-proc"]
    script = "orphan=$(sh -c 'true & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.05; done"
    box.run("record", "sh", "-c", script)


@needs_root
def test_a_command_that_is_the_first_of_a_new_pid_namespace_can_exit(box):
    box.cc("split")
    box.prefix = ["unshare", "--pid"]
    assert box.record("./split", BRIEF).count() > 0
