"""Keeps Sonde's own deadlines from passing. See tests/programs/wrappers/stopped_clock.c."""

import contextlib
import mmap
import time

NEVER = 2**63 - 1


def stopped_clock(box):
    """A library to preload, under which the clock stands from the start."""
    box.cc("wrappers/stopped_clock", "-shared -fPIC", "stopped_clock.so")
    return box / "stopped_clock.so"


def stop_the_clock(box):
    """For all that the sandbox starts from now on."""
    box.prefix = [*box.prefix, "env", f"LD_PRELOAD={stopped_clock(box)}"]


class Clock:
    """That of all that the sandbox starts from now on. It runs until the test stops it."""

    def __init__(self, box):
        stop_the_clock(box)
        box.prefix.append(f"CLOCK_STOPS_AT={box / 'clock'}")
        with open(box / "clock", "w+b") as file:
            file.truncate(8)
            self.stops_at = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
        self.stops_at[0] = NEVER

    @contextlib.contextmanager
    def stopped(self):
        self.stops_at[0] = time.monotonic_ns()
        try:
            yield
        finally:
            self.stops_at[0] = NEVER

    def advance(self, seconds):
        self.stops_at[0] += int(seconds * 1e9)
