"""Shares and totals, against the programs' own clocks."""
import math
import re

import pytest

from conftest import PARANOID, needs_root, unsanitized

SPLIT_STACK = ("main", "worker", "bulge", *["descend"] * 40, "work")


def own_clocks(output):
    words = output.split()
    return dict(zip(words[::2], map(float, words[1::2])))


def is_exact(stack):
    """The start-up code, SPLIT_STACK, and then one leaf or the reading of the clock."""
    leaf = stack[3 + len(SPLIT_STACK) :]
    return (
        stack[:2] == ("_start", "__libc_start_main")
        and stack[3 : 3 + len(SPLIT_STACK)] == SPLIT_STACK
        and (leaf in [(), ("heavy",), ("medium",), ("light",)] or "clock_gettime" in leaf[0])
    )


@pytest.mark.statistical
@unsanitized
def test_split_has_true_shares_total_and_stacks(anyone):
    anyone.cc("split")
    profile = anyone.record("./split", "6")
    clocks = own_clocks(profile.out)
    samples = profile.weight()
    # Three points are then at least 4.5 standard deviations of any share.
    assert 4.5 * math.sqrt(0.24 / samples) < 0.03
    for name, seconds in clocks.items():
        assert profile.weight("work", name) / samples == pytest.approx(
            seconds / sum(clocks.values()), abs=0.03
        )
    assert profile.seconds() == anyone.cpu_time(sum(clocks.values()), rel=0.05)
    assert sum(w for stack, w in profile.stacks().items() if is_exact(stack)) >= 0.995 * samples
    assert re.search(r"samples cover [\d.]+ s of [\d.]+ s CPU time", profile.err)


@unsanitized
def test_rings_fit_a_small_locked_memory_limit(box):
    box.cc("split")
    box.become_ordinary_user()
    box.prefix = ["prlimit", "--memlock=0", *box.prefix]
    profile = box.record("./split", "1")
    assert profile.weight(*SPLIT_STACK) >= 0.98 * profile.weight() > 500


@pytest.mark.statistical
@unsanitized
def test_weights_add_up_when_the_rate_is_more_than_the_timer_gives(box):
    box.cc("split")
    profile = box.record("--rate", "500000", "--stack-copy", "2048", "./split", "1", "2")
    assert "the nearest that" in profile.err
    assert profile.seconds() == box.cpu_time(sum(own_clocks(profile.out).values()), rel=0.1)


@pytest.mark.statistical
def test_serial_and_parallel_phases_get_equal_shares(box):
    box.cc("threads")
    profile = box.record("./threads", "phases")
    # A sample comes every millisecond of each thread's time, so only the ends are uncertain.
    assert profile.weight("serial") / profile.weight() == pytest.approx(0.5, abs=0.03)
    assert profile.weight("parallel") / profile.weight() == pytest.approx(0.5, abs=0.03)
    assert sorted(thread["name"] for thread in profile.threads) == ["threads"] + ["worker"] * 4
    assert sum(sum(t["samples"]["threadCPUDelta"]) for t in profile.threads) == pytest.approx(
        3e9, rel=0.1
    )


def test_threads_too_short_to_sample_are_reported_as_missing_time(box):
    box.cc("threads")
    profile = box.record("--rate", "20", "./threads", "short")
    assert profile.seconds() < 0.2
    assert re.search(r"missing: .* at the ends of 301 threads", profile.err)


IN_KERNEL = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=200", "status=none"]


@pytest.mark.skipif(PARANOID < 2, reason="every user may sample the kernel here")
def test_kernel_time_that_cannot_be_sampled_is_reported(box):
    box.become_ordinary_user()
    share = re.search(r"missing: .* \((\d+)%\) in the kernel", box.record(*IN_KERNEL).err)
    assert int(share[1]) > 80


@needs_root
def test_kernel_frames_continue_the_user_stack(box):
    for _ in "cold cache", "warm cache":
        profile = box.record(*IN_KERNEL)
        reads = 0
        for frames, weight in profile.frame_stacks(profile.threads[0]).items():
            kernel = [profile.name(f) for f in frames if profile.category(f) == "Kernel"]
            if "vfs_read" in kernel and profile.name(frames[-len(kernel) - 1]) == "read":
                reads += weight
        assert reads > 0.8 * profile.weight()
