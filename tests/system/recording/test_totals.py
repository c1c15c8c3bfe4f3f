"""CPU time that is easily missed, and stacks that perf cannot copy, for every kind of user."""
import os
import re

import pytest

from conftest import PARANOID, needs_bpf, needs_libraries, needs_root, unsanitized
from firefox import IN_KERNEL, having, is_cut, share_tolerance
from phases import TICK_RATE
from test_accuracy import own_clocks

pytestmark = needs_libraries
excludes_kernel = pytest.mark.skipif(PARANOID < 2, reason="every user may sample the kernel here")
# The promise for each process.
TOTAL_TOLERANCE = 0.02
# What the second of each case's two times is spent in.
TASKS = {
    "short_calls": "read_random",
    "long_calls": "fill_pages",
    "short_threads": "task_work",
    "short_processes": "task_work",
    "parent_of_threads": "task_work",
    "busy_threads": "task_work",
}


@pytest.fixture(
    params=[
        pytest.param("root", marks=needs_root),
        pytest.param("no bpf", marks=needs_bpf),
        "user",
        "no perf",
    ]
)
def everyone(request, lab):
    lab.cc("totals", "-Wl,-z,now")
    if request.param == "user":
        lab.become_ordinary_user()
    if request.param == "no bpf":
        lab.deny_bpf()
    if request.param == "no perf":
        lab.cc("wrappers/deny_perf")
        lab.prefix = ["./deny_perf"]
    return lab


def process_seconds(profile, pid):
    threads = [thread for thread in profile.threads if thread["pid"] == pid]
    weight = sum(sum(thread["samples"]["weight"]) for thread in threads)
    return weight * profile.json["meta"]["interval"] / 1000


def assert_adds_up(profile, output):
    """The process reads its clock before it exits, so that is only a lower bound."""
    seconds = process_seconds(profile, profile.threads[0]["pid"])
    assert seconds >= (1 - TOTAL_TOLERANCE) * own_clocks(output)["process"]
    counted = re.search(r"of ([\d.]+) (m?s) CPU time", profile.err)
    most = float(counted[1]) / (1000 if counted[2] == "ms" else 1)
    assert seconds <= (1 + TOTAL_TOLERANCE) * most


def assert_true_share(profile, output, function, expected_samples):
    clocks = own_clocks(output.removeprefix("ready"))
    share = clocks["task"] / (clocks["task"] + clocks["main"])
    other = "left" if function == "right" else "main_work"
    measured = profile.weight(function) / (profile.weight(function) + profile.weight(other))
    assert measured == pytest.approx(share, abs=share_tolerance(expected_samples, share))


@pytest.mark.parametrize("case", ["short_calls", "short_threads", "busy_threads", "switches"])
def test_a_process_adds_up_to_its_clock(everyone, case):
    profile = everyone.record("./totals", case, "0.2")
    assert_adds_up(profile, profile.out)


@pytest.mark.parametrize("case", ["short_calls", "short_threads", "short_processes"])
def test_time_that_perf_alone_misses_goes_to_its_code(everyone, case):
    profile = everyone.record_until(having(3, TASKS[case], "main_work"), "./totals", case)
    assert not any(is_cut(stack) for stack in profile.counts() if "task_work" in stack)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("case", TASKS)
def test_shares_and_totals_are_true(everyone, case):
    profile = everyone.record("./totals", case, "3")
    assert_true_share(profile, profile.out, TASKS[case], 3 * TICK_RATE)
    if case != "short_processes":
        assert_adds_up(profile, profile.out)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("case", ["switches", "busy_threads", "short_threads"])
def test_no_time_is_invented(everyone, case):
    profile = everyone.record("./totals", case, "1")
    clocks = own_clocks(profile.out)
    assert profile.seconds() == pytest.approx(clocks["process"], rel=TOTAL_TOLERANCE)
    if case == "switches":
        first = sum(profile.threads[0]["samples"]["weight"]) / profile.weight()
        share = clocks["main"] / clocks["process"]
        assert first == pytest.approx(share, abs=share_tolerance(2 * TICK_RATE))


@excludes_kernel
def test_a_users_kernel_time_is_a_leaf_of_the_call(box):
    box.cc("totals")
    box.become_ordinary_user()

    def has_leaf(profile):
        stacks = [stack for thread in profile.threads for stack in profile.frame_stacks(thread)]
        leaves = {tuple(map(profile.name, frames[-3:])) for frames in stacks}
        return ("read_random", "read", IN_KERNEL) in leaves

    assert has_leaf(box.record_until(has_leaf, "./totals", "short_calls"))


@excludes_kernel
@pytest.mark.parametrize("flags, options", [("-static", []), ("", ["--engine", "perf"])])
def test_without_the_stub_a_users_kernel_time_stays_with_its_thread(box, flags, options):
    box.cc("totals", flags)
    box.become_ordinary_user()
    profile = box.record(*options, "./totals", "long_calls", "0.01")
    assert_adds_up(profile, profile.out)
    assert profile.seconds(IN_KERNEL) >= own_clocks(profile.out)["task"] / 2
    assert re.search(r"unsampled: .*: in the kernel. To see its callers, run as root", profile.err)


@pytest.mark.statistical
@unsanitized
def test_a_parent_keeps_its_samples_under_perf_alone(anyone):
    anyone.cc("totals")
    profile = anyone.record("--engine", "perf", "./totals", "parent_of_threads", "2")
    assert profile.count("task_work") == pytest.approx(1000, abs=2000 * share_tolerance(2000))


def test_short_processes_keep_their_time_under_perf_alone(anyone):
    anyone.cc("totals")
    profile = anyone.record("--engine", "perf", "./totals", "short_processes", "0.2")
    children = profile.seconds() - process_seconds(profile, profile.threads[0]["pid"])
    assert children >= own_clocks(profile.out)["task"]


@needs_root
def test_a_setuid_programs_time_stays_with_its_process(box):
    box.cc("totals")
    box.sh("cp totals privileged; chmod u+s privileged")
    if os.statvfs(box.path).f_flag & os.ST_NOSUID:
        pytest.skip("the sandbox's file system ignores setuid")
    box.become_ordinary_user()
    cause = "[cut: no permission to sample]"
    command = "sh", "-c", "./privileged short_calls; true"
    profile = box.record_until(lambda so_far: so_far.seconds(cause) > 0.05, *command)
    assert [thread["pid"] for thread in profile.threads_with(cause)] != [profile.threads[0]["pid"]]


DEEP = ("descend",) * 201 + ("task_work",)
WHOLE = {"deep": [("left", *DEEP), ("right", *DEEP)], "red_zone": [("red_zone", "in_red_zone")]}


def assert_right_or_cut(profile, case):
    for stack in profile.counts():
        if stack[-1:] == WHOLE[case][0][-1:] and not is_cut(stack):
            assert stack[0] == "_start" and any(stack[-len(run) :] == run for run in WHOLE[case])


@pytest.mark.parametrize("case", WHOLE)
@pytest.mark.parametrize("flags", ["", "-static"], ids=["dynamic", "static"])
def test_stacks_that_perf_cannot_copy_are_whole(everyone, case, flags):
    everyone.cc("totals", flags, "program")
    profile = everyone.record_until(having(3, *WHOLE[case]), "./program", case)
    assert_right_or_cut(profile, case)


def test_deep_stacks_of_a_running_process_are_whole(everyone, serve):
    everyone.hold()
    process = serve(
        "./totals",
        "deep",
        prefix=[] if {"./deny_perf", "./deny_bpf"} & set(everyone.prefix) else None,
    )
    recorder = everyone.start("record", "-p", str(process.pid))
    everyone.await_profile(having(3, *WHOLE["deep"]), recorder)
    assert_right_or_cut(everyone.interrupt(recorder), "deep")


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("flags", ["", "-static"], ids=["dynamic", "static"])
def test_deep_stacks_have_true_callers(everyone, flags):
    everyone.cc("totals", flags, "program")
    profile = everyone.record("./program", "deep", "3")
    assert_true_share(profile, profile.out, "right", 3 * TICK_RATE)
    # Without the stub, the samples before the handover stay cut, and so do those in the kernel.
    assert profile.cut() <= (0.05 if flags else 0.01) * profile.weight()


TEMPLATES = """
#include <array>
#include <regex>
#include <variant>
template <int N> struct Nest { std::variant<std::array<char, N>, Nest<N - 1>> inner; };
template <> struct Nest<0> {};
bool use(Nest<60>& nest) { return nest.inner.index() + std::regex_match("a", std::regex("a")); }
"""


@pytest.mark.statistical
@unsanitized
def test_a_compilers_stacks_are_whole(everyone):
    (everyone / "templates.cpp").write_text(TEMPLATES)
    profile = everyone.record("g++", "-std=c++20", "-O1", "-c", "templates.cpp")
    assert profile.cut() <= 0.01 * profile.weight()


def in_library(box, case, seconds):
    process = box.preload("./totals", case, seconds, rate=99)
    return box.convert("profile.json.gz"), process.out


@pytest.mark.parametrize("case", ["short_calls", "short_threads"])
def test_the_librarys_profile_adds_up(everyone, case):
    profile, output = in_library(everyone, case, "0.2")
    clocks = own_clocks(output)
    # The process's clock includes the library's own thread, which the profile leaves out.
    assert profile.seconds() >= (1 - TOTAL_TOLERANCE) * (clocks["main"] + clocks["task"])


@pytest.mark.statistical
@pytest.mark.parametrize("case", ["short_calls", "long_calls", "short_threads", "deep"])
def test_the_librarys_shares_are_true(everyone, case):
    profile, output = in_library(everyone, case, "5")
    assert_true_share(profile, output, TASKS.get(case, "right"), 5 * 99)
