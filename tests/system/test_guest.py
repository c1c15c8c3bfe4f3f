"""The whole system, Debian's own kernel and its default restrictions, inside a QEMU guest."""
import collections
import os
import pathlib
import re
import subprocess

import pytest

from conftest import PROGRAMS, Sandbox, unsanitized
from test_accuracy import SPLIT_STACK

pytestmark = unsanitized
KERNEL = pathlib.Path(os.environ["SONDE_BUILD"]).parent / "tools/guest/vmlinuz"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """What each step of guest_init.sh printed."""
    if not KERNEL.exists():
        pytest.skip("there is no kernel for the guest; scripts/test guest gets one")
    box = Sandbox(tmp_path_factory.mktemp("guest"))
    box.cc("split")
    box.cc("service")
    box.sh(
        f"""
        mkdir -p root/bin root/proc root/sys root/dev root/tmp
        cp sonde split service /bin/busybox root/bin
        cp --parents $(ldd sonde split | grep -o '/[^ ]*' | sort -u) root
        install {PROGRAMS}/guest_init.sh root/init
        cd root; chmod -R a+rX .; find . | busybox cpio -o -H newc >../initrd
        """
    )
    command = (
        "qemu-system-x86_64 -accel tcg -smp 2 -m 1G -nodefaults -display none -no-reboot"
        " -initrd initrd -serial file:console -serial file:results"
    )
    subprocess.run(
        [*command.split(), "-kernel", KERNEL, "-append", "console=ttyS0 quiet panic=-1"],
        cwd=box.path,
        check=True,
        timeout=600,
    )
    _, *parts = re.split(r"^=== (.*)\n", (box / "results").read_text(), flags=re.M)
    steps = dict(zip(parts[::2], parts[1::2]))
    assert "end" in steps, (box / "console").read_text()
    return steps


def weight(folded, process, *run):
    stacks = collections.Counter()
    for line in folded.splitlines():
        if re.fullmatch(rf"{process} \(\d+\);.* \d+", line):
            stack, count = line.rsplit(" ", 1)
            stacks[f"{stack};"] += int(count)
    return sum(count for stack, count in stacks.items() if ";".join(["", *run, ""]) in stack)


def test_the_system_has_old_and_new_processes_of_all_users(guest):
    stacks = guest["system"]
    assert weight(stacks, "service", "early") > 50
    assert weight(stacks, "split", *SPLIT_STACK) > 0.8 * weight(stacks, "split") > 50
    assert weight(stacks, r"\w+", "vfs_read", "read_zero") > 10
    assert "status 0" in stacks and "swapper" not in stacks


def test_idle_time_is_left_out_and_ctrl_c_saves(guest):
    # Two idle CPUs would give up to 1,000 samples.
    assert int(re.search(r"total (\d+)", guest["idle"])[1]) < 200 and "saved" in guest["idle"]


def test_the_system_with_its_waits(guest):
    assert weight(guest["system waits"], "service", "sleeper") == pytest.approx(200, rel=0.2)


def test_a_cgroup(guest):
    assert weight(guest["cgroup"], "split", *SPLIT_STACK) > 50
    assert weight(guest["cgroup"], "service") == 0 and "[perf" in guest["cgroup"]


def test_an_ordinary_user_is_refused_the_system(guest):
    assert re.search(r"perf_event_paranoid is 3.*\nstatus 1", guest["user system"])


def test_an_ordinary_user_records_a_command_with_suspend(guest):
    stacks = guest["user command"]
    assert re.search(r"using the suspend engine. Not perf: .*perf_event_paranoid is 3", stacks)
    assert weight(stacks, "split", *SPLIT_STACK) > 0.8 * weight(stacks, "split") > 50


def test_an_ordinary_user_attaches_until_yama_forbids_it(guest):
    assert weight(guest["user attach"], "service", "early") > 50
    assert guest["yama"].count("Yama shields it, as kernel.yama.ptrace_scope is 1") == 2
    assert weight(guest["yama command"], "split", *SPLIT_STACK) > 50
    assert re.search(r"^suspend +works.*^attach +fails +Yama", guest["doctor"], re.M | re.S)
