"""A sample gets the names of the file that was mapped at its time, or none."""
import os
import re

import pytest

from conftest import BRIEF
from firefox import having
from phases import KERNEL_SHARE, about_seconds
from test_accuracy import SPLIT_STACK


@pytest.fixture(params=["sha1", "none"], ids=["build-id", "no-build-id"])
def plugins(request, anyone):
    anyone.cc("host")
    for name in "aaa", "bbb":
        anyone.cc(
            "plugin", f"-shared -fPIC -DNAME={name} -Wl,--build-id={request.param}", f"{name}.so"
        )
    anyone.sh("cp aaa.so plugin.so; chmod a+w plugin.so")
    if anyone.prefix:
        anyone.sh("chown 65534 *.so")
    return anyone


def record_both_phases(box, *script):
    """Holds each phase until it is sampled, so the recorder has each library before it goes."""
    goals = {f"hold-{caller}": having(5, (caller, "run")) for caller in ("first", "second")}
    return box.record_until(goals, "./host", *script)


def assert_each_under_its_own_name(profile):
    profile.assert_called("first", "run", "aaa")
    profile.assert_called("second", "run", "bbb")


def take_turns(box):
    profile = record_both_phases(box, *"load ./aaa.so first unload load ./bbb.so second".split())
    assert len(set(profile.out.split())) == 1
    return profile


def test_libraries_that_take_turns_at_one_address(plugins):
    assert_each_under_its_own_name(take_turns(plugins))


def replace_between_runs(box, command):
    load = "load", "./plugin.so"
    return record_both_phases(box, *load, "first", "unload", "do", command, *load, "second")


def test_a_library_deleted_and_rebuilt_keeps_its_true_names(plugins):
    assert_each_under_its_own_name(
        replace_between_runs(plugins, "rm plugin.so; cp bbb.so plugin.so")
    )


def test_a_library_overwritten_in_place_keeps_its_true_names(plugins):
    profile = replace_between_runs(plugins, "cat bbb.so > plugin.so")
    for caller, name in ("first", "aaa"), ("second", "bbb"):
        assert profile.weight(name) == profile.weight(caller, "run", name) > 0


def test_a_library_replaced_before_it_could_be_opened_is_not_mistaken(plugins):
    # The times of files move only with the kernel's tick.
    replace = "do", "sleep 0.02; cat bbb.so > plugin.so"
    script = "stop", "load", "./plugin.so", "first", "unload", *replace, "continue"
    profile = plugins.record("--stack-copy", "4096", "./host", *script)
    assert profile.weight("bbb") == 0
    assert profile.cut("file changed or unreadable") > 0
    assert "no names for" in profile.err


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_journal_read_after_a_rebuild_never_shows_the_new_names(box, build_id):
    box.cc("split", f"-Wl,--build-id={build_id}")
    box.hold()
    recorder = box.start("record", "./split", "0")
    box.await_profile(having(1, "heavy"), recorder)
    recorder.kill()
    recorder.wait()
    box.release()
    assert ";heavy " in box.run("report", "profile.json.gz.sonde", "--format", "collapsed").out
    box.cc("split", f"-Wl,--build-id={build_id} -Dheavy=fresh")
    report = box.run("report", "profile.json.gz.sonde", "--format", "collapsed")
    assert "fresh" not in report.out and "heavy" not in report.out and ";split+0x" in report.out
    assert "has changed since it was recorded" in report.err


def test_a_program_rebuilt_with_the_same_build_id_gets_its_new_names(anyone):
    for name in "old", "new":
        anyone.cc("split", f"-Dheavy={name} -Wl,--build-id=0x0123456789abcdef", name)
    script = "cp old app; HOLD=hold-old ./app 0; rm app; cp new app; ./app 0.05"
    profile = anyone.record_until({"hold-old": having(1, "old")}, "sh", "-c", script)
    (old,), (new,) = profile.threads_with("old"), profile.threads_with("new")
    assert old["pid"] != new["pid"]


def test_a_program_that_is_deleted_while_it_runs_keeps_its_names(anyone):
    anyone.cc("split")
    anyone.hold()
    recorder = anyone.start("record", "./split", "0")
    anyone.await_profile(having(1, "work"), recorder)
    (anyone / "split").unlink()
    # Reading the journal has put the names there.
    anyone.sh("rm -rf cache")
    anyone.release()
    anyone.profile_of(recorder).assert_whole(*SPLIT_STACK)


# On one CPU, all records go to the same rings.
PINNED = "taskset", "-c", str(min(os.sched_getaffinity(0)))


def overflow_the_ring(box, rate, phases):
    """Returns the profile, and the number of lost samples. The largest ring holds 512."""
    script = f"stop load ./aaa.so {'first ' * phases} unload load ./bbb.so continue second"
    goals = {"hold-second": having(5, "second")}
    profile = box.record_until(
        goals, "--engine", "perf", "--rate", str(rate), *PINNED, "./host", *script.split()
    )
    lost = re.search(r"lost: ([\d,]+) samples because a ring was full", profile.err)[1]
    return profile, int(lost.replace(",", ""))


def test_mappings_survive_a_ring_full_of_samples(plugins):
    profile, _ = overflow_the_ring(plugins, 8000, 6)
    profile.assert_called("second", "run", "bbb")
    assert "mappings" not in profile.err


@pytest.mark.statistical
def test_lost_and_kept_samples_add_up(plugins):
    profile, lost = overflow_the_ring(plugins, 1000, 30)
    # The next phase loses samples too, until the recorder has woken and emptied the ring.
    waking = 0.06
    expected = about_seconds(plugins, 30 * 0.03, 1000, KERNEL_SHARE * 0.9, over_by=waking)
    assert (lost + profile.weight("first")) / 1000 == expected


def test_lost_mapping_records_mean_no_names_until_a_rescan(plugins):
    script = "load ./aaa.so stop flood unload load ./bbb.so first continue second"
    goals = {"hold-second": having(1, ("second", "run", "bbb"))}
    options = "--stack-copy", "4096"
    profile = plugins.record_until(goals, *options, *PINNED, "./host", *script.split())
    # The host's own mapping never changes, so a sample in `first` itself keeps its name.
    assert profile.weight("aaa") == profile.weight("first", "run") == 0
    assert profile.cut("mappings lost") > 0
    assert "of mappings and processes" in profile.err


def record_three_programs(box, seconds):
    """Returns the profile and their names. The second runs for three times as long."""
    # Not position-independent, so that all three have different code at the same addresses.
    names = ["forked", "an-orphan-with-a-long-name", "replaced"]
    for index, name in enumerate(names):
        box.cc("split", f"-no-pie -Dheavy=heavy{index}", name)
    script = f"./{names[0]} {seconds}; (./{names[1]} {3 * seconds} &); exec ./{names[2]} {seconds}"
    return box.record("--stack-copy", "4096", "sh", "-c", script), names


def test_each_process_has_its_own_name_and_mappings(anyone):
    profile, names = record_three_programs(anyone, float(BRIEF))
    for index, name in enumerate(names):
        assert profile.weight(f"heavy{index}", process=name) == profile.weight(f"heavy{index}") > 0


@pytest.mark.statistical
def test_each_process_has_its_own_time(anyone):
    profile, names = record_three_programs(anyone, 0.3)
    for name, seconds in zip(names, [0.3, 0.9, 0.3]):
        assert profile.seconds(process=name) == about_seconds(anyone, seconds, 1000)


def test_a_fork_without_exec_keeps_its_parents_mappings(box):
    box.cc("service")
    profile = box.record("--stack-copy", "8192", "sh", "-c", f"echo | ./service grows {BRIEF}")
    (parent,), (child,) = profile.threads_with("late_thread"), profile.threads_with("late_child")
    assert parent["pid"] != child["pid"]
    profile.assert_whole("main", "grows", "late_child")
