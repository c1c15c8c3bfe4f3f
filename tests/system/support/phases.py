"""For tests whose programs run until they are sampled. See tests/programs/sampled.h."""
import contextlib
import math
import re

from conftest import WATCHDOG
from firefox import having

# A flag for the compiler, for programs that the signal engine samples.
IN_TICKS = "-include $P/tick_clock.h"
# The kernel's usual tick rate, which limits the engines that sample with CPU timers.
TICK_RATE = 250
# Clock reads and stops are kernel time, which `timer` and a user's `perf` give to no function.
KERNEL_SHARE = 0.05
# `timer` finds a new thread by polling, and traces nothing younger than 2 ms.
THREAD_START = 0.003
# The library's worker reads perf's samples up to this late, and only then can change the engine.
READ_DELAY = 0.2


def set_phase_length(box, seconds):
    """Has each phase use that much CPU time, where it would otherwise end once it is sampled."""
    box.env["PHASE_SECONDS"] = str(seconds)


def seconds_tolerance(seconds, rate):
    """How far samples at that rate may be from the seconds that they stand for, on an idle machine.

    A periodic timer errs only at the ends of a phase and when it is late, which is far less than
    the two standard deviations of a random count that this allows.
    """
    return 2 * math.sqrt(seconds * rate) / rate


def about_seconds(box, seconds, rate, short_by=0, over_by=0):
    """What samples at that rate should add up to. A known bias widens only its own side."""
    tolerance = seconds_tolerance(seconds, rate) + (short_by + over_by) / 2
    return box.cpu_time(seconds + (over_by - short_by) / 2, abs=tolerance)


def total(box, function, pattern="profile*.gz"):
    """The function's seconds in all files."""
    return sum(box.profile(name).seconds(function) for name in box.names(pattern))


def sample_count(box, pattern="profile*.gz"):
    return sum(box.profile(name).taken() for name in box.names(pattern))


def in_order(box, pattern):
    """The names of a series of files, oldest first."""
    return sorted(box.names(pattern), key=lambda name: int(re.findall(r"\d+", name)[-1]))


@contextlib.contextmanager
def other_cache(box):
    """Reading a journal caches its symbols, which would hide what the recorder can find itself."""
    cache, box.env["SONDE_CACHE_DIR"] = box.env["SONDE_CACHE_DIR"], str(box / "other-cache")
    try:
        yield
    finally:
        box.env["SONDE_CACHE_DIR"] = cache


def record_until_killed(box, command, function, count=1):
    """Runs a command again and again, and kills the recorder once its journal has the samples."""
    recorder = box.start("record", "sh", "-c", f"while kill -0 $PPID; do {command}; done")
    try:
        with other_cache(box):
            box.await_profile(having(count, function), recorder)
    finally:
        recorder.kill()
        recorder.wait()
        recorder.communicate(timeout=WATCHDOG)
