"""What only the bpf engine does. test_guest.py has its filter and the whole system."""
import os
import pathlib
import re
import signal
import subprocess

import pytest

from conftest import NOBODY, needs_bpf, unsanitized, wait_for
from firefox import having, is_cut
from phases import about_seconds
from test_accuracy import own_clocks
from test_totals import TOTAL_TOLERANCE, assert_true_share

pytestmark = needs_bpf
AT_WORK = ("keep_working", "work")
ON_FIBER = ("fiber", *["descend"] * 10, "work_and_yield", "work")
STACKS = {
    "deep": ("main", "deep", *["descend"] * 20000, *AT_WORK),
    "deep_thread": ("start_thread", "descend_in_thread", *["descend"] * 2000, *AT_WORK),
    "untouched_buffer": ("start_thread", "use_buffer", "below_buffer", *AT_WORK),
    "signal_stack": ("on_signal", *["descend"] * 10, *AT_WORK),
    "fibers": ON_FIBER,
    "thread_of_fibers": ON_FIBER,
}


@pytest.fixture
def unusual(box):
    box.cc("unwinding/unusual_stacks")
    return box


def at_work(profile):
    return [stack for stack in profile.counts() if stack[-1:] == ("work",)]


def mean_copy(profile):
    return int(re.search(r"copied (\d+) bytes of stack on average", profile.err)[1])


@pytest.mark.parametrize("case", STACKS)
def test_every_stack_is_whole(unusual, case):
    profile = unusual.record_until(having(3, "work"), "./unusual_stacks", case, unusual.length("0"))
    assert "[bpf, CPU clock at 1000 Hz]" in profile.err
    (stack,) = at_work(profile)
    assert not is_cut(stack) and stack[-len(STACKS[case]) :] == STACKS[case]
    assert case != "signal_stack" or stack.count("descend") == 15 and "main" in stack


def test_a_fiber_with_an_untouched_buffer_is_whole_once_its_size_is_known(unusual):
    goal = having(3, ("fiber_with_buffer", "below_buffer", *ON_FIBER))
    profile = unusual.record_until(goal, "./unusual_stacks", "fibers_with_buffers")
    assert all(is_cut(stack) != ("fiber_with_buffer" in stack) for stack in at_work(profile))


def test_a_page_that_cannot_be_read_gives_a_visible_cut(unusual):
    profile = unusual.record_until(
        having(3, "work"), "./unusual_stacks", "unreadable_page", unusual.length("0")
    )
    (stack,) = at_work(profile)
    assert stack[0] == "[cut: stack page not in memory]" and "main" not in stack


def test_only_the_used_part_of_a_signal_stack_is_copied(unusual):
    profile = unusual.record_until(having(3, "work"), "-v", "./unusual_stacks", "signal_stack")
    # It has 1 MiB. The kernel's signal frame takes up to 12 KiB.
    assert mean_copy(profile) < 32 << 10


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("case", ["fibers", "thread_of_fibers"])
def test_only_the_used_part_of_a_fiber_is_copied(unusual, case):
    profile = unusual.record("-v", "./unusual_stacks", case, "3")
    # Each of the 16 uses 3 KiB. Its first sample copies 1 MiB, and so may a second that is taken
    # before the first is walked.
    assert mean_copy(profile) < (3 << 10) + 2 * 16 * (1 << 20) / 3000


def test_a_limit_on_the_copy_cuts_visibly(unusual):
    options = "--stack-copy", "4096"
    profile = unusual.record_until(having(3, "work"), *options, "./unusual_stacks", "deep")
    assert {stack[0] for stack in at_work(profile)} == {"[cut: deeper than the stack copy]"}


def test_a_full_ring_is_counted_and_its_time_stays_with_the_thread(unusual):
    unusual.hold()
    recorder = unusual.start("record", "--rate", "5000", "./unusual_stacks", "deep_thread")
    (pid,) = {
        thread["pid"] for thread in unusual.await_profile(having(1, "work"), recorder).threads
    }

    def seconds():
        fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    recorder.send_signal(signal.SIGSTOP)
    # The largest ring holds 250 of these samples, which are taken in a tenth of a second.
    until = seconds() + 0.6
    wait_for(lambda: seconds() >= until)
    recorder.send_signal(signal.SIGCONT)
    unusual.release()
    profile = unusual.profile_of(recorder)
    assert re.search(r"lost: [\d,]+ samples because the ring was full", profile.err)
    (thread,) = profile.threads_with("work")
    assert thread in profile.threads_with("[cut: no room for the sample]")
    assert profile.seconds() >= 0.98 * until


def test_nothing_stays_in_the_kernel_after_sigkill(unusual):
    unusual.hold()
    recorder = unusual.start("record", "--off-cpu", "./unusual_stacks", "fibers")
    unusual.await_profile(having(1, "work"), recorder)
    info = unusual.sh(f"cat /proc/{recorder.pid}/fdinfo/* || true")
    objects = set(re.findall(r"^(prog|map|link)_id:\s+(\d+)$", info, re.M))
    assert {kind for kind, _ in objects} == {"prog", "map", "link"}

    def exists(kind, number):
        return subprocess.run(["bpftool", kind, "show", "id", number], capture_output=True)

    assert all(exists(*one).returncode == 0 for one in objects)
    recorder.kill()
    try:
        # The command is still held, so it is not what keeps them.
        wait_for(lambda: all(exists(*one).returncode != 0 for one in objects))
    finally:
        unusual.release()
        recorder.communicate()


def test_it_records_in_a_pid_namespace(unusual):
    unusual.prefix = ["unshare", "--pid", "--fork", "--mount-proc"]
    inner = "unshare", "--pid", "--fork", "./unusual_stacks", "fibers"
    profile = unusual.record_until(having(3, ON_FIBER), "--engine", "bpf", *inner)
    assert all(float(thread["pid"]) < 100 for thread in profile.threads)


def test_two_capabilities_are_enough(unusual):
    capabilities = "+bpf,+perfmon"
    unusual.prefix = [*NOBODY, f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    unusual.record_until(having(3, ON_FIBER), "--engine", "bpf", "./unusual_stacks", "fibers")


@pytest.mark.parametrize(
    "prefix, cause",
    [
        (NOBODY, "it needs root, or CAP_BPF and CAP_PERFMON"),
        (["./deny_bpf"], "a seccomp filter forbids the bpf system call"),
        (["unshare", "--map-root-user"], "in a user namespace"),
    ],
    ids=["user", "seccomp", "user namespace"],
)
def test_auto_falls_back_with_the_true_cause(box, prefix, cause):
    box.deny_bpf()
    box.prefix = prefix
    assert re.search(f"using the perf engine. Not bpf: .*{cause}", box.record("true").err)
    assert cause in box.run("record", "--engine", "bpf", "true", status=1).err
    assert re.search(f"^bpf +fails +.*{cause}", box.run("doctor").out, re.M)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("case", ["short_threads", "short_processes"])
def test_short_tasks_have_their_time(box, case):
    box.cc("totals", "-Wl,-z,now")
    profile = box.record("--engine", "bpf", "./totals", case, "3")
    clocks = own_clocks(profile.out)
    assert profile.seconds("task_work") == pytest.approx(clocks["task"], rel=0.1)
    assert profile.seconds("main_work") == pytest.approx(clocks["main"], rel=0.1)


@pytest.mark.statistical
@unsanitized
def test_a_program_that_keeps_time_with_the_rate_has_its_shares(box):
    box.cc("totals")
    profile = box.record("--engine", "bpf", "./totals", "in_step", "1")
    assert_true_share(profile, profile.out, "task_work", 1000)


@pytest.mark.statistical
@unsanitized
def test_the_time_of_short_naps_does_not_move_to_other_code(box):
    box.cc("totals")
    profile = box.record("--engine", "bpf", "./totals", "naps", "1")
    clocks = own_clocks(profile.out)
    assert profile.seconds("main_work") == about_seconds(box, clocks["main"], 1000)
    assert profile.seconds() == pytest.approx(clocks["process"], rel=TOTAL_TOLERANCE)


def test_a_setuid_commands_time_has_its_true_cause(box):
    box.cc("totals")
    box.sh("cp totals lowered; chown nobody lowered; chmod u+s lowered")
    if os.statvfs(box.path).f_flag & os.ST_NOSUID:
        pytest.skip("the sandbox's file system ignores setuid")
    cause = "[cut: no permission to sample]"
    profile = box.record_until(lambda so_far: so_far.seconds(cause) > 0.05, "./lowered", "deep")
    assert profile.weight("task_work") == 0


def test_starting_the_command_is_no_part_of_its_profile(box):
    options = "--engine", "bpf", "--rate", "20000", "--iteration-count", "30"
    assert {
        thread["processName"]
        for thread in box.record(*options, "true").threads_with("[cut: no permission to sample]")
    } == set()


def test_a_short_wait_on_a_deep_stack_is_whole(unusual):
    goal = having(3, ("main", "deep_naps", *["descend"] * 1000, "keep_napping"))
    unusual.record_until(goal, "--off-cpu", "./unusual_stacks", "deep_naps")
