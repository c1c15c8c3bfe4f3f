"""The whole system, Debian's own kernel and its default restrictions, inside a QEMU guest."""
import collections
import re
import shutil

import pytest

from conftest import BUILD, LIBRARIES, TESTS, Sandbox, unsanitized
from guests import boot, needs_kernel
from test_accuracy import SPLIT_STACK

pytestmark = [unsanitized, needs_kernel]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What each step of guest_init.sh printed."""
    box = Sandbox(tmp_path_factory.mktemp("guest"))
    box.cc("split")
    box.cc("service")
    box.cc("faults")
    box.cc("culprit")
    box.cc("unwinding/unusual_stacks")
    box.cc("hosts/transparent", "-static")
    library = f"-I{TESTS.parent}/include $P/scopes.cpp {LIBRARIES}/libsonde-perf.a"
    box.sh(f"g++ -std=c++20 {library} -o scopes")
    box.sh("mkdir root; cp $P/*/spins.* root; cp -r --parents /usr/lib/python3.11/encodings root")
    return boot(
        box,
        "guests/guest_init.sh",
        "sonde libsonde-stub.so split service transparent faults scopes unusual_stacks culprit "
        "/usr/bin/python3 /usr/bin/ruby " + shutil.which("perf"),
    )


@pytest.fixture(scope="module")
def filter_guest(tmp_path_factory):
    """What each step of filter_init.sh printed. The address of its code tells a process's kind."""
    box = Sandbox(tmp_path_factory.mktemp("filter"))
    box.cc("split", "-no-pie -Wl,-Ttext-segment=0x44000000", "own-work")
    box.cc("split", "-no-pie -Wl,-Ttext-segment=0x55000000", "stranger-work")
    return boot(box, "guests/filter_init.sh", f"{BUILD}/bin/print_bpf_pids own-work stranger-work")


def pids_after(word, text):
    return set(re.findall(rf"^{word} (\d+)", text, re.M))


@pytest.mark.parametrize("step", ["initial namespace", "nested namespace"])
def test_bpf_passes_on_a_commands_processes_and_no_others(filter_guest, step):
    text = filter_guest[step]
    own, strangers = pids_after("own", text), pids_after("stranger", text)
    assert len(own) == 3 and len(strangers) == 1, text
    assert set(re.findall(r"^passed (\d+) 44$", text, re.M)) == own
    assert not re.search(r"^passed \d+ 55$", text, re.M)
    assert "woken by target" in text and "woken by stranger" in text and "context switches" in text
    # The strangers that take part in wake-ups have all started before the command.
    assert min(map(int, pids_after("passed", text))) > int(*strangers)


def test_bpf_passes_on_only_a_cgroups_wake_ups(filter_guest):
    text = filter_guest["cgroup"]
    assert "woken by target" in text and "woken by stranger" in text, text
    assert min(map(int, pids_after("passed", text))) > int(*pids_after("stranger", text))


def test_bpf_does_not_pass_on_the_next_owner_of_a_targets_pid(filter_guest):
    text = filter_guest["reuse"]
    assert pids_after("reused", text) == pids_after("stranger", text) != set()
    assert pids_after("passed", text) and not re.search(r"^passed \d+ 55$", text, re.M)


def weight(folded, process, *run):
    stacks = collections.Counter()
    for line in folded.splitlines():
        if re.fullmatch(rf"{process} \(\d+\);.* \d+", line):
            stack, count = line.rsplit(" ", 1)
            # Functions of one name in several binaries have the binary's name after theirs.
            stack = re.sub(r" \[[^];]*\]", "", stack)
            stacks[f"{stack};"] += int(count)
    return sum(count for stack, count in stacks.items() if ";".join(["", *run, ""]) in stack)


def test_the_sender_of_a_local_packet_is_blamed(guest):
    assert (
        weight(guest["blocking"], "culprit", "culprit")
        > 0.9 * weight(guest["blocking"], "culprit")
        > 0
    )


def test_a_cgroups_quota_shows_as_throttling(guest):
    assert len(re.findall(r"waits: throttled 2\.\d+ s", guest["throttled"])) == 2, guest[
        "throttled"
    ]


def test_the_system_has_old_and_new_processes_of_all_users(guest):
    stacks = guest["system"]
    assert weight(stacks, "service", "early") > 50
    assert weight(stacks, "split", *SPLIT_STACK) > 0.8 * weight(stacks, "split") > 50
    assert weight(stacks, r"\w+", "vfs_read", "read_zero") > 10
    assert "status 0" in stacks and "swapper" not in stacks


def test_the_system_has_whole_stacks_of_every_kind(guest):
    stacks = guest["system stacks"]
    for run in ("descend_in_thread", "descend"), ("fiber", "descend"), ("on_signal", "descend"):
        assert weight(stacks, "unusual_stacks", *run) > 20
    assert not re.search(r"\[cut: .*;work ", stacks) and "[bpf" in stacks


def test_perf_alone_records_the_system_and_a_cgroup(guest):
    stacks = guest["system perf"]
    assert weight(stacks, "service", "early") > 50 and stacks.count("[perf") == 4
    assert weight(stacks, "split", *SPLIT_STACK) > 50


def test_idle_time_is_left_out_and_ctrl_c_saves(guest):
    # Two idle CPUs would give up to 1,000 samples.
    assert int(re.search(r"total (\d+)", guest["idle"])[1]) < 200 and "saved" in guest["idle"]


def test_the_system_with_its_waits(guest):
    assert weight(guest["system waits"], "service", "sleeper") == pytest.approx(200, rel=0.2)


def test_a_cgroup(guest):
    assert weight(guest["cgroup"], "split", *SPLIT_STACK) > 50
    assert weight(guest["cgroup"], "service") == 0 and "[bpf" in guest["cgroup"]


@pytest.mark.parametrize("scope", ["system", "cgroup"])
def test_interpreters_that_were_already_running(guest, scope):
    stacks = guest[f"interpreters {scope}"]
    assert weight(stacks, "python3", "outer", "inner") > 0.9 * weight(stacks, "python3") > 50
    ruby = "Array#each", "block in Object#outer", "Object#inner"
    assert weight(stacks, "ruby", *ruby) > 0.9 * weight(stacks, "ruby") > 50


def test_the_library_on_cpus_and_in_a_cgroup(guest):
    both, one, cgroup = ([float(n) for n in line.split()] for line in guest["scopes"].splitlines())
    assert [both[0], one[0], cgroup[0]] == pytest.approx([2, 1, 1], rel=0.3)
    assert both[1] > 60 and 60 < cgroup[1] < 140


def test_an_event_in_the_whole_system(guest):
    assert weight(guest["system event"], "faults", "main", "many") == pytest.approx(3000, abs=30)


def test_perfs_recording_of_the_whole_system(guest):
    stacks = guest["system import"]
    count = int(re.search(r"perf has (\d+) samples", stacks)[1])
    assert weight(stacks, ".*") == count
    assert weight(stacks, "split", "heavy") > 50 and weight(stacks, "swapper", "do_idle") > 0
    assert weight(stacks, "service") > 50


def test_an_ordinary_user_is_refused_the_system(guest):
    assert re.search(r"perf_event_paranoid is 3.*\nstatus 1", guest["user stat"])
    assert re.search(r"perf_event_paranoid is 3.*\nstatus 1", guest["user system"])


def test_an_ordinary_user_records_a_command_without_perf(guest):
    stacks = guest["user command"]
    assert re.search(r"using the signal engine. .*Not perf: .*perf_event_paranoid is 3", stacks)
    assert weight(stacks, "split", *SPLIT_STACK) > 0.8 * weight(stacks, "split") > 50


def test_an_ordinary_user_attaches_until_yama_forbids_it(guest):
    assert weight(guest["user attach"], "service", "early") > 50
    assert guest["yama"].count("Yama shields it, as kernel.yama.ptrace_scope is 1") == 2
    assert weight(guest["yama command"], "split", *SPLIT_STACK) > 50
    assert re.search(
        r"^signal +works.*^timer +works.*^attach +fails +Yama", guest["doctor"], re.M | re.S
    )


def test_a_static_program_notices_nothing_where_the_kernel_denies_perf(guest):
    text = guest["user static"]
    assert "using the timer engine" in text and weight(text, "transparent", "compute") > 0
    assert re.findall(r"^\w+ (\d+)$", text, re.M) == ["0"] * 6


def test_a_profile_of_the_whole_system_is_private(guest):
    assert guest["mode"] == "600\n"
