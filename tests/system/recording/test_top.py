"""What `sonde top` shows and saves, and that its command and the terminal come to no harm."""
import collections
import contextlib
import os
import pathlib
import re
import shutil
import signal
import termios

import pytest

from conftest import BRIEF, DENIED, IS_ROOT, PARANOID, PROGRAMS, WATCHDOG, wait_for
from processes import children_of, let_work, members_of, state_of
from screens import DOWN, LEFT, Terminal, table_in

pytestmark = pytest.mark.skipif(PARANOID > 2 and not IS_ROOT, reason=DENIED)

ECHO = 'echo ready; while read line; do echo "got $line"; done; exit 5'


@pytest.fixture
def terminal(box):
    opened = []

    def start(*command, **options):
        opened.append(Terminal(box, *command, **options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()


@pytest.fixture
def top(box, terminal):
    return lambda *arguments, **options: terminal(box.sonde, "top", *arguments, **options)


def report(box, name, *options):
    return box.run("report", name, "--limit", "0", "--min-percent", "0", *options).out.splitlines()


def save(screen, name):
    screen.type("s")
    screen.see(f"saved {name}")


def pause(screen):
    screen.type(" ")
    screen.see("Paused")


def shows(screen, lines):
    """Whether the view has the rows of a report, as far as they fit."""
    rows = table_in(lines)
    return (
        re.search(rf"^\d+/{len(rows)}  |^saved ", screen.view, re.M)
        and len(screen.table) == min(len(rows), screen.screen.lines - 6)
        and collections.Counter(screen.table) <= collections.Counter(rows)
    )


def is_alive(pid):
    with contextlib.suppress(OSError):
        return state_of(pid) != "Z"


def child_named(screen, name):
    def has_name(pid):
        return pathlib.Path(f"/proc/{pid}/comm").read_text() == name + "\n"

    # The others come and go, but these two are among the first.
    return next(filter(has_name, children_of(screen.process.pid)))


@pytest.mark.parametrize("who", ["as it is", "ordinary user", "perf denied"])
def test_the_report_of_a_saved_profile_is_what_was_shown(box, top, who):
    box.cc("split")
    if who == "ordinary user":
        box.become_ordinary_user()
    if who == "perf denied":
        box.cc("wrappers/deny_perf")
        box.prefix = ["./deny_perf"]
    box.hold()
    (box / "profile.json.gz").write_text("mine")
    screen = top("./split", BRIEF, 3, 16, 2, columns=160)
    screen.type("r")
    screen.wait(lambda: any(row[3] == "heavy" and row[1] != "0.0 ms" for row in screen.table))
    screen.type("o/start_thread\n")
    screen.wait(lambda: "start_thread" in screen.names)
    screen.type(LEFT + "/main\n")
    screen.wait(lambda: "main" in screen.names)
    screen.type(LEFT)
    pause(screen)
    save(screen, "profile.1.json.gz")
    assert shows(screen, report(box, "profile.1.json.gz"))
    assert (box / "profile.json.gz").read_text() == "mine"

    # Recursion is folded, as in the report.
    rows = report(box, "profile.1.json.gz", "-f", "callers")
    first = next(i for i, row in enumerate(rows) if re.search(r"s {10}heavy  split$", row))
    rows = table_in(rows[first:])
    assert [row[3] for row in rows[:5]] == ["heavy", "work", "descend", "bulge", "worker"]
    screen.type("/HEAVY\n")
    screen.wait(lambda: screen.names == ["heavy"])
    for share, amount, _, name in rows[1:5]:
        screen.type("\n")
        screen.wait(lambda: [(s, a, n) for s, a, _, n in screen.table] == [(share, amount, name)])
    screen.see("Callers of heavy < work < descend < bulge")
    screen.type(LEFT * 4)
    screen.wait(lambda: screen.names == ["heavy"])

    threads = report(box, "profile.1.json.gz", "-f", "threads")
    screen.type("t")
    screen.wait(lambda: shows(screen, threads))
    chosen = screen.names[1]
    screen.type(DOWN + "\n")
    screen.see(f"Functions in thread {chosen}")
    save(screen, "profile.2.json.gz")
    assert shows(screen, report(box, "profile.2.json.gz"))
    assert [row[3] for row in table_in(report(box, "profile.2.json.gz", "-f", "threads"))] == [
        chosen
    ]

    box.release()
    screen.see("Ended with status 0")
    screen.type("q")
    assert screen.finish() == 0
    assert re.search(r"heavy .*\nsonde: saved profile.1.json.gz\n", screen.output)


def test_the_whole_run_has_each_event_once_and_the_recent_window_forgets(box, top):
    def counts():
        return {name: amount for _, amount, _, name in screen.table if name in ("many", "few")}

    box.cc("faults")
    os.mkfifo(box / "again")
    sampling = "-e page-faults -c 1 --stack-copy 512 --window 1".split()
    screen = top(*sampling, "sh", "-c", "./faults 10; cat again; ./faults 7")
    screen.type("r/faults\n")
    screen.wait(lambda: counts() == {"many": "30", "few": "10"})
    screen.type("r")
    screen.see("No samples in this time")
    (box / "again").write_text("")
    screen.see("Ended with status 0")
    screen.wait(lambda: "Whole run" in screen.view and counts() == {"many": "51", "few": "17"})
    screen.type("p/faults\n")
    screen.wait(lambda: len(set(screen.names)) == 2)


def test_python_lambdas_of_different_periods_stay_apart(box, top):
    shutil.copy(PROGRAMS / "python/lambdas.py", box.path)
    box.hold()
    screen = top("--window", 1, "/usr/bin/python3", "lambdas.py")
    screen.type("/<lambda>\n")
    screen.wait(lambda: "<lambda>" in screen.names)
    box.release()
    screen.wait(lambda: "Last" in screen.view and not screen.names)
    screen.type("c")
    screen.see_output("Ctrl-T returns")
    screen.type("\n\x14r")
    screen.wait(lambda: {"<lambda> [lambdas.py:4]", "<lambda> [lambdas.py:5]"} <= set(screen.names))


def test_ruby_frames_show_and_a_process_runs_on_after_quitting(box, top, serve):
    ruby = serve("ruby", "-e", f"puts 'ready'; $>.flush; load '{PROGRAMS}/ruby/spins.rb'")
    files = box.names("*")
    screen = top("-p", ruby.pid)
    screen.type("/spins.rb\n")
    screen.wait(lambda: {"Object#inner", "Object#outer"} <= set(screen.names))
    screen.type("q")
    assert screen.finish() == 0
    let_work(ruby.pid, 0.01)
    assert set(box.names("*")) - {"cache"} == set(files)
    assert not list(members_of(screen.process.pid))


def test_off_cpu_shows_waits_and_a_threads_name_carries_no_escapes(box, top, serve):
    service = serve("./service", "varied")
    screen = top("--off-cpu", "-p", service.pid, columns=160)
    screen.type("ro")
    screen.wait(lambda: {"locked_out", "early"} <= set(screen.names))
    pause(screen)
    save(screen, "profile.json.gz")
    assert "of wall" in screen.view and shows(screen, report(box, "profile.json.gz"))
    screen.type("t")
    screen.see('a"b\\x0a\\x1b[31m')
    running = report(box, "profile.json.gz", "--metric", "cpu")
    screen.type("fm")
    screen.wait(lambda: "of cpu" in screen.view and shows(screen, running))


def test_the_view_fits_any_size_and_has_help(box, top):
    box.cc("split")
    box.hold()
    script = "trap 'stty size' WINCH; ./split 0 & while ! wait; do :; done"
    screen = top("sh", "-c", script)
    screen.wait(lambda: "heavy" in screen.names and "Library" in screen.view)
    screen.type("?")
    screen.see("Forget all samples")
    screen.type("x/heavy\n")
    for size in (1, 1), (3, 200), (200, 2), (24, 5):
        screen.resize(*size)
    screen.wait(lambda: re.search(r"^ \*Self  Function\n *[\d.]+%  heavy$", screen.view, re.M))
    screen.type("c")
    screen.see_output("5 24\n")


def test_the_command_has_a_terminal_and_keeps_its_output_and_status(box, top):
    script = "test -t 0 -a -t 1 -a -t 2 && echo out && echo err >&2 && printf end; exit 7"
    screen = top("sh", "-c", script)
    screen.see("Ended with status 7")
    screen.type("q")
    assert screen.finish() == 7 and screen.output.endswith("out\nerr\nend")


def test_redirected_streams_stay_the_commands(box, terminal):
    screen = terminal("sh", "-c", "echo text | ./sonde top cat >copy")
    screen.see("Ended with status 0")
    screen.type("q")
    assert screen.finish() == 0 and (box / "copy").read_text() == "text\n"


def test_output_beyond_what_is_held_is_not_lost(box, top):
    lines = "".join(f"{number:01000}\n" for number in range(5000))
    (box / "text").write_text(lines)
    screen = top("sh", "-c", "until [ -e go ]; do sleep 0.01; done; cat text")
    screen.see("sonde top")
    box.hold("go")
    screen.see("Ended with status 0")
    assert f"{4000:01000}\n" in screen.output
    screen.type("q")
    assert screen.finish() == 0 and screen.output.endswith(lines)


def test_keys_reach_the_command_after_c_and_after_quitting(top):
    screen = top("sh", "-c", ECHO)
    screen.see("of output")
    screen.type("c")
    screen.see_output("ready\n")
    screen.type("onx\x7fe\r")
    screen.see_output("got one\n")
    screen.type("\x14")
    screen.see("sonde top")
    screen.type("q")
    screen.see_output("no longer recorded")
    screen.type("two\r\x04")
    assert screen.finish() == 5 and screen.output.endswith("got two\n")


def test_a_prompt_on_dev_tty_gets_the_keys(box, top):
    os.mkfifo(box / "go")
    ask = 'cat go; printf "Password: " >/dev/tty; echo "got $(head -n 1 </dev/tty)"'
    screen = top("sh", "-c", ask)
    screen.see("q quit")
    (box / "go").write_text("")
    screen.wait(lambda: screen.modes()[0] & termios.ICRNL and b"Password: " in screen.raw)
    screen.type("sq\r")
    screen.see("Ended with status 0")
    screen.type("q")
    assert screen.finish() == 0 and "got sq\n" in screen.output


def test_a_process_that_outlives_sonde_can_still_write(box, top):
    box.hold()
    # Sonde leads the session, so the group gets SIGHUP as it exits.
    script = "trap '' HUP; (while [ -e hold ]; do sleep 0.05; done; echo late) & echo; read line"
    screen = top("sh", "-c", script)
    screen.see("of output")
    screen.type("q")
    screen.see_output("no longer recorded")
    screen.type("\r")
    assert screen.finish() == 0
    box.release()
    screen.see_output("late\n")
    wait_for(lambda: not any(map(is_alive, members_of(screen.process.pid))))


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_signal_closes_the_view_and_reaches_the_command(top, name):
    screen = top("sh", "-c", f"trap 'echo bye; exit 3' {name}; echo ready; read line")
    screen.see("of output")
    if name == "INT":
        screen.type("\x03")
    else:
        screen.process.send_signal(signal.Signals["SIG" + name])
    assert screen.finish() == 3
    assert "ready\n" in screen.output and "bye\n" in screen.output


def test_a_hang_up_ends_sonde_and_the_commands_input(top):
    screen = top("sh", "-c", "trap '' HUP; " + ECHO)
    screen.see("of output")
    screen.hang_up()
    assert screen.process.wait(timeout=WATCHDOG) == 5


def test_the_command_survives_the_death_of_the_view(top):
    screen = top("sh", "-c", ECHO)
    screen.see("of output")
    os.kill(child_named(screen, "top-view"), signal.SIGKILL)
    screen.see_output("no longer recorded")
    screen.type("\x04")
    assert screen.finish() == 5 and "ready\n" in screen.output


@pytest.fixture
def shell(terminal):
    shell = terminal("bash", "--norc", "--noediting", "-i", PS1="<$?>", HISTFILE="")
    shell.see_output("<0>")
    return shell


def test_the_terminal_is_restored_and_the_command_runs_on_if_sonde_is_killed(box, shell):
    box.hold()
    shell.type("./sonde top sh -c 'echo a$$; while [ -e hold ]; do sleep 0.01; done; echo b$$'\n")
    shell.see("of output")
    os.kill(children_of(shell.process.pid)[0], signal.SIGKILL)
    shell.wait(shell.is_restored)
    box.release()
    shell.wait(lambda: re.search(r"a(\d+)\n.*b\1\n", shell.output, re.S))


@pytest.mark.parametrize("attaches", [False, True], ids=["command", "pid"])
def test_ctrl_z_restores_the_terminal_before_the_shell_prompts(box, shell, serve, attaches):
    service = serve("./service", "varied")
    target = f"--engine timer -p {service.pid}" if attaches else "sleep 600"
    shell.type(f"./sonde top {target}\n")
    for stops in 1, 2:
        shell.see("early" if attaches else "sonde top")
        shell.type("\x1a")
        shell.wait(lambda: shell.output.count(f"<{128 + signal.SIGTSTP}>") == stops)
        assert shell.is_restored()
        let_work(service.pid, 0.05)
        shell.type("fg\n" if stops == 1 else "bg; echo $((6 * 7))\n")
    shell.see_output("42\n")
    assert shell.is_restored()
    shell.type("fg\n")
    shell.see("sonde top")


@pytest.mark.parametrize(
    "line, message",
    [
        ("./sonde top touch ran >out 2>&1; s=$?; cat out; exit $s", "needs a terminal"),
        ("./sonde top -p $$ >out", "needs a terminal"),
        ("./sonde top touch ran | cat; exit ${PIPESTATUS[0]}", "goes into a pipe"),
        ("TERM=nonesuch ./sonde top touch ran", 'no description of the terminal "nonesuch"'),
        ("TERM=dumb ./sonde top touch ran", "cannot move its cursor"),
        ("TERM= ./sonde top touch ran", "Set TERM"),
    ],
)
def test_without_a_fit_terminal_nothing_runs(box, terminal, line, message):
    screen = terminal("bash", "-c", line)
    assert screen.finish() == 1 and message in screen.output and not (box / "ran").exists()


def test_a_failure_to_start_or_to_save_is_told(box, top):
    screen = top("nonesuch")
    assert screen.finish() == 127 and "nonesuch: command not found" in screen.output
    assert "cannot save a .sonde" in box.run("top", "-o", "a.sonde", "true", status=2).err
    assert "cannot write" in box.run("top", "-o", "nowhere/a.json", "true", status=1).err
    box.sh("mkdir gone")
    screen = top("-o", "gone/a.json", "rmdir", "gone")
    screen.see("Ended with status 0")
    screen.type("s")
    screen.see("nothing was saved")
