"""A sample gets the names of the file that was mapped at its time, or none."""
import re

import pytest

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


def assert_each_under_its_own_name(profile):
    for caller, name in ("first", "aaa"), ("second", "bbb"):
        assert profile.weight(caller, "run", name) >= profile.weight(name) > 200
        assert profile.weight(caller, "run", name, "callback") > 100


def test_libraries_that_take_turns_at_one_address(plugins):
    profile = plugins.record("./host", *"load ./aaa.so first unload load ./bbb.so second".split())
    assert len(set(profile.out.split())) == 1
    assert_each_under_its_own_name(profile)


def replace_between_runs(box, command):
    return box.record(
        "./host",
        "load",
        "./plugin.so",
        "first",
        "unload",
        "do",
        command,
        "load",
        "./plugin.so",
        "second",
    )


def test_a_library_deleted_and_rebuilt_keeps_its_true_names(plugins):
    assert_each_under_its_own_name(
        replace_between_runs(plugins, "rm plugin.so; cp bbb.so plugin.so")
    )


def test_a_library_overwritten_in_place_keeps_its_true_names(plugins):
    profile = replace_between_runs(plugins, "cat bbb.so > plugin.so")
    for caller, name in ("first", "aaa"), ("second", "bbb"):
        assert profile.weight(name) == profile.weight(caller, "run", name) > 200


def test_a_library_replaced_before_it_could_be_opened_is_not_mistaken(plugins):
    script = [
        "stop",
        "load",
        "./plugin.so",
        "first",
        "unload",
        "do",
        "sleep 0.02; cat bbb.so > plugin.so",
        "continue",
    ]
    profile = plugins.record("--rate", "50", "./host", *script)
    assert profile.weight("bbb") == 0
    assert profile.cut("file changed or unreadable") >= 3
    assert "no names for" in profile.err


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_journal_read_after_a_rebuild_never_shows_the_new_names(box, build_id):
    box.cc("split", f"-Wl,--build-id={build_id}")
    box.run("record", "sh", "-c", "./split 0.6; kill -9 $PPID", status=-9)
    assert ";heavy " in box.run("report", "profile.json.gz.sonde", "--format", "collapsed").out
    box.cc("split", f"-Wl,--build-id={build_id} -Dheavy=fresh")
    report = box.run("report", "profile.json.gz.sonde", "--format", "collapsed")
    assert "fresh" not in report.out and "heavy" not in report.out and ";split+0x" in report.out
    assert "has changed since it was recorded" in report.err


def test_a_program_rebuilt_with_the_same_build_id_gets_its_new_names(anyone):
    for name in "old", "new":
        anyone.cc("split", f"-Dheavy={name} -Wl,--build-id=0x0123456789abcdef", name)
    script = "cp old app; ./app 0.3; rm app; cp new app; ./app 0.3"
    profile = anyone.record("sh", "-c", script)
    assert profile.weight("work", "old") > 100 and profile.weight("work", "new") > 100


def test_a_program_that_is_deleted_while_it_runs_keeps_its_names(anyone):
    anyone.cc("split")
    profile = anyone.record("sh", "-c", "cp split copy; (sleep 0.1; rm copy) & ./copy 0.4")
    assert profile.weight(*SPLIT_STACK) > 300


def test_mappings_survive_a_ring_full_of_samples(plugins):
    script = "stop load ./aaa.so first first first unload load ./bbb.so continue second"
    # Pinned, so that one ring fills instead of two sharing the samples.
    profile = plugins.record("taskset", "-c", "0", "./host", *script.split())
    lost = int(re.search(r"lost: (\d+) samples because a ring was full", profile.err)[1])
    assert lost > 500 and lost + profile.weight() == plugins.cpu_time(
        1200, rel=0.15, per_second=1000
    )
    assert profile.weight("second", "run", "bbb") > 200
    assert "mappings" not in profile.err


def test_lost_mapping_records_mean_no_names_until_a_rescan(plugins):
    # Pinned, so that the flood and the load that follows it go to the same ring.
    script = "load ./aaa.so stop flood unload load ./bbb.so first continue second second"
    profile = plugins.record("--rate", "200", "taskset", "-c", "0", "./host", *script.split())
    assert profile.weight("aaa") == profile.weight("first") == 0
    assert profile.cut("mappings lost") > 5
    assert profile.weight("second", "run", "bbb") > 60
    assert "of mappings and processes" in profile.err


def test_each_process_has_its_own_name_and_mappings(anyone):
    # Not position-independent, so that all three have different code at the same addresses.
    names = ["forked", "an-orphan-with-a-long-name", "replaced"]
    for index, name in enumerate(names):
        anyone.cc("split", f"-no-pie -Dheavy=heavy{index}", name)
    profile = anyone.record(
        "sh", "-c", f"./{names[0]} 0.3; (./{names[1]} 0.9 &); exec ./{names[2]} 0.3"
    )
    for index, (name, seconds) in enumerate(zip(names, [0.3, 0.9, 0.3])):
        assert profile.weight(f"heavy{index}", process=name) == profile.weight(f"heavy{index}") > 0
        assert profile.seconds(process=name) == anyone.cpu_time(seconds, rel=0.15)


def test_a_fork_without_exec_keeps_its_parents_mappings(box):
    profile = box.record("/usr/bin/python3", "-c", "import os; os.fork(); sum(range(20000000))")
    assert len({thread["pid"] for thread in profile.threads}) == 2
    assert profile.cut() <= 2 and profile.weight("[unknown]") == 0
