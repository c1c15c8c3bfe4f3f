"""A terminal whose screen a test can read, for `sonde top`."""
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

import pyte

from conftest import WATCHDOG
from processes import end_session

# Of the common types of terminal, this one uses the least that pyte lacks.
TERM = "screen"
SWITCH = re.compile(rb"\x1b\[\?1049([hl])")
UNFINISHED_ESCAPE = re.compile(rb"\x1b(\[\??\d*)?\Z")
ESCAPES = re.compile(r"\x1b(\[[\d;?]*[a-zA-Z]|[=>]|[()][0B])|[\r\x0f]")
FIGURES = re.compile(r" *([\d.]+%) +([\d.,]+(?: .?s)?) +(?:([\d.]+%) +)?(\S.*)")
UP, DOWN, LEFT = "\x1bOA", "\x1bOB", "\x1bOD"


def table_in(lines):
    """The self share, amount, total share and name in each row of the view or of a report."""
    rows = filter(None, map(FIGURES.fullmatch, lines))
    return [(row[1], row[2], row[3], row[4].split("  ")[0].strip()) for row in rows]


class Screen(pyte.Screen):
    """pyte's, with the two sequences that scroll by several lines."""

    def scroll(self, count, step, edge):
        line = self.cursor.y
        self.cursor.y = (self.margins or (0, self.lines - 1))[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = line

    def scroll_up(self, count):
        self.scroll(count, self.index, 1)

    def scroll_down(self, count):
        self.scroll(count, self.reverse_index, 0)


class Stream(pyte.ByteStream):
    csi = {**pyte.ByteStream.csi, "S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Display:
    """Keeps the view, which is on the alternate screen, apart from all other output."""

    def __init__(self, columns, lines):
        self.screen = Screen(columns, lines)
        self.stream = Stream(self.screen)
        self.shows_view = False
        self.raw = self.pending = self.outside = b""

    def feed(self, data):
        self.raw += data
        data = self.pending + data
        end = match.start() if (match := UNFINISHED_ESCAPE.search(data)) else len(data)
        self.pending = data[end:]
        for index, part in enumerate(SWITCH.split(data[:end])):
            if index % 2:
                self.shows_view = part == b"h"
                self.screen.reset()
            elif self.shows_view:
                self.stream.feed(part)
            else:
                self.outside += part

    @property
    def lines(self):
        return [line.rstrip() for line in self.screen.display] if self.shows_view else []

    @property
    def view(self):
        return "\n".join(self.lines)

    @property
    def table(self):
        return table_in(self.lines)

    @property
    def names(self):
        return [row[3] for row in self.table]

    @property
    def output(self):
        return ESCAPES.sub("", self.outside.decode())


class Terminal(Display):
    """Runs a command as the leader of a session, on a terminal of its own."""

    def __init__(self, box, *command, columns=120, lines=40, **variables):
        super().__init__(columns, lines)
        self.master, self.slave = pty.openpty()
        self.resize(columns, lines)
        self.first_modes = self.modes()
        self.process = subprocess.Popen(
            [*box.prefix, "setsid", "--ctty", *map(str, command)],
            cwd=box.path,
            env={**box.env, "TERM": TERM, "LC_ALL": "C.UTF-8", **variables},
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
        )

    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self, timeout):
        while select.select([self.master], [], [], timeout)[0]:
            self.feed(os.read(self.master, 1 << 16))
            timeout = 0

    def wait(self, condition):
        deadline = time.monotonic() + WATCHDOG
        while not condition():
            assert time.monotonic() < deadline, f"{self.view}\n---\n{self.output[-2000:]}"
            self.read(0.02)

    def see(self, text):
        self.wait(lambda: text in self.view)

    def see_output(self, text):
        self.wait(lambda: text in self.output)

    def is_restored(self):
        return not self.shows_view and self.modes() == self.first_modes

    def finish(self):
        """Returns the exit status. By then the terminal must be as it was."""
        self.wait(lambda: self.process.poll() is not None)
        self.read(0)
        assert self.is_restored()
        return self.process.returncode

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def close(self):
        end_session(self.process)
        self.hang_up()
        os.close(self.slave)
