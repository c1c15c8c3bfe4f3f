"""Shares and totals, against the programs' own clocks."""
import os
import re

import pytest

from conftest import needs_root, unsanitized
from firefox import having, share_tolerance
from phases import about_seconds

SPLIT_STACK = ("main", "worker", "bulge", *["descend"] * 40, "work")


def own_clocks(output):
    words = output.split()
    return dict(zip(words[::2], map(float, words[1::2])))


def own_total(output):
    return sum(own_clocks(output).values())


def is_exact(stack):
    """The start-up code, SPLIT_STACK, and then one leaf or the reading of the clock."""
    leaf = stack[3 + len(SPLIT_STACK) :]
    return (
        stack[:2] == ("_start", "__libc_start_main")
        and stack[3 : 3 + len(SPLIT_STACK)] == SPLIT_STACK
        and (leaf in [(), ("heavy",), ("medium",), ("light",)] or "clock_gettime" in leaf[0])
    )


def assert_true_split(profile, expected_samples):
    clocks = own_clocks(profile.out)
    for name, seconds in clocks.items():
        share = seconds / sum(clocks.values())
        assert profile.weight("work", name) / profile.weight() == pytest.approx(
            share, abs=share_tolerance(expected_samples, share)
        )
    exact = sum(weight for stack, weight in profile.stacks().items() if is_exact(stack))
    assert exact >= 0.995 * profile.weight()


@pytest.mark.statistical
@unsanitized
def test_split_has_true_shares_total_and_stacks(anyone):
    anyone.cc("split")
    profile = anyone.record("./split", "6")
    assert_true_split(profile, 6000)
    assert profile.seconds() == about_seconds(anyone, own_total(profile.out), 1000)


def test_split_has_exact_stacks_and_a_summary(anyone):
    # Or a sample could find work() in the loader, binding a call.
    anyone.cc("split", "-Wl,-z,now")
    profile = anyone.record_until(having(1, "heavy", "medium", "light"), "./split", "0")
    inexact = [stack for stack in profile.during("work") if not is_exact(stack)]
    # It also asks whether it is still held.
    assert [stack for stack in inexact if "access" not in stack[-1]] == []
    assert re.search(r"samples cover [\d.]+ m?s of [\d.]+ m?s CPU time", profile.err)


def lock_no_memory(box):
    """A user's processes share one allowance for rings, so the test needs a user of its own."""
    box.become_ordinary_user()
    user = 1_000_000 + os.getpid()
    own_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    box.prefix = ["prlimit", "--memlock=0", *own_user]


@needs_root
def test_rings_fit_a_small_locked_memory_limit(box):
    box.cc("split")
    lock_no_memory(box)
    profile = box.record_until(having(20, "work"), "--engine", "perf", "./split", "0")
    profile.assert_whole(*SPLIT_STACK)


@pytest.mark.statistical
@unsanitized
@needs_root
def test_the_recorder_keeps_up_with_small_rings(box):
    box.cc("split")
    lock_no_memory(box)
    profile = box.record("./split", "2")
    # The rings overflow while a host has the recorder's CPU.
    expected = about_seconds(box, own_total(profile.out), 1000, short_by=box.stolen())
    assert profile.count(*SPLIT_STACK) / 1000 == expected


@pytest.mark.statistical
@unsanitized
def test_weights_add_up_when_the_rate_is_more_than_the_timer_gives(box):
    box.cc("split")
    profile = box.record("--rate", "500000", "--stack-copy", "2048", "./split", "1", "2")
    assert "the nearest that" in profile.err
    # The nearest rate depends on the kernel's settings, but is no less than the default.
    assert profile.seconds() == about_seconds(box, own_total(profile.out), 1000)


@pytest.mark.statistical
def test_serial_and_parallel_phases_get_equal_shares(box):
    box.cc("threads")
    profile = box.record("./threads", "phases")
    assert profile.seconds("serial") == about_seconds(box, 1.5, 1000)
    assert profile.seconds("parallel") == about_seconds(box, 1.5, 1000)
    assert sorted(thread["name"] for thread in profile.threads) == ["threads"] + ["worker"] * 4
    nanoseconds = sum(sum(t["samples"]["threadCPUDelta"]) for t in profile.threads)
    assert nanoseconds / 1e9 == about_seconds(box, 3, 1000)


def test_threads_too_short_to_sample_keep_their_time(box):
    box.cc("threads")
    profile = box.record("--engine", "perf", "--rate", "2", "./threads", "short")
    assert len(profile.threads_with("[cut: ended before its next sample]")) >= 300
    assert re.search(r"unsampled: .*: ended before its next sample", profile.err)


IN_KERNEL = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=40", "status=none"]


@needs_root
def test_kernel_frames_continue_the_user_stack(box):
    for _ in "cold cache", "warm cache":
        profile = box.record(*IN_KERNEL)
        callers = set()
        for frames in profile.frame_stacks(profile.threads[0]):
            kernel = [profile.name(f) for f in frames if profile.category(f) == "Kernel"]
            if "vfs_read" in kernel:
                callers.add(profile.name(frames[-len(kernel) - 1]))
        # The loader and the locale's code read through functions with longer names.
        assert "read" in callers and all("read" in caller for caller in callers)
