"""Why threads wait, and for whom."""
import collections
import json
import os
import re

import pytest

from conftest import BRIEF, TESTS, needs_bpf, needs_perf, needs_root, unsanitized, wait_for
from pythons import cases
from test_totals import everyone  # noqa: F401

UNKNOWN = "[cause not known]"
OWNED = ["mutex", "write-lock", "join"]
WAYS = [*OWNED, "read-lock", "condition", "pipe", "unix", "tcp"]
PRIVILEGED = [pytest.param("bpf", marks=needs_bpf), pytest.param("perf", marks=needs_perf)]


def stacks_of(box, *options, name="profile.json.gz"):
    """In nanoseconds, by the functions of each stack."""
    box.run("report", name, *options, "-o", "stacks.pb.gz")
    metric = "blocking" if {"blocking", "--waiter"} & set(options) else "wall"
    interval = box.profile(name).json["meta"]["interval"] * 1e6
    lines = box.run("report", "stacks.pb.gz", "--metric", metric, "-f", "collapsed").out
    stacks = collections.Counter()
    for stack, count in (line.rsplit(" ", 1) for line in lines.splitlines()):
        stacks[tuple(re.sub(r" \[.*?\]", "", stack).split(";"))] += int(count) * interval
    return stacks


def under(stacks, function):
    return sum(time for stack, time in stacks.items() if function in stack)


def rows_of(profile):
    """Yields the functions and the labels of each row."""
    sets = [dict(zip(s[::2], s[1::2])) for s in profile.json["meta"]["sonde"]["labelSets"]]
    for thread in profile.threads:
        samples = thread["samples"]
        for stack, labels in set(zip(samples["stack"], samples.get("sondeLabels", ()))):
            (frames,) = profile.frame_stacks(thread, [(stack, 1)])
            yield {profile.name(frame) for frame in frames}, sets[labels]


def blames(culprit, waiter):
    return lambda profile: any(
        culprit in functions and waiter in labels.get("waiter", "")
        for functions, labels in rows_of(profile)
    )


@pytest.mark.parametrize("way", OWNED)
def test_every_kind_of_user_sees_who_holds_a_lock(everyone, way):  # noqa: F811
    everyone.cc("culprit")
    command = "--off-cpu", "./culprit", way, "0"
    everyone.record_until(blames("culprit", "victim"), *command)


@needs_root
@pytest.mark.parametrize("engine", PRIVILEGED)
@pytest.mark.parametrize("way", WAYS[3:])
def test_wake_ups_show_who_ends_any_other_wait(box, engine, way):
    if engine == "perf" and (way == "tcp" or not os.path.exists("/sys/kernel/tracing/events")):
        pytest.skip("perf cannot tell who ends this wait here")
    box.cc("culprit")
    command = "--off-cpu", "--engine", engine, "./culprit", way, "0"
    box.record_until(blames("culprit", "victim"), *command)


def test_a_cause_that_cannot_be_seen_is_marked(box):
    box.cc("culprit")
    box.become_ordinary_user()
    profile = box.record_until(blames(UNKNOWN, "victim"), "--off-cpu", "./culprit", "pipe", "0")
    assert not blames("culprit", "victim")(profile)


KINDS = {
    "waits_for_lock": "lock",
    "sleeps": "sleep",
    "reads_pipe": "pipe",
    "reads_socket": "network",
    "polls": "poll",
    "waits_for_child": "child",
    "joins": "child",
    "waits_for_condition": "lock",
}
AT_WORK = {"waits_for_lock", "reads_pipe", "reads_socket"}


def kinds_in(profile):
    kinds = collections.defaultdict(set)
    for functions, labels in rows_of(profile):
        for function in functions & KINDS.keys():
            if labels.get("wait", "ready") not in ("ready", "throttled"):
                kinds[function].add((labels["wait"], "idle" in labels))
    return kinds


def test_each_wait_has_its_kind(everyone):  # noqa: F811
    everyone.cc("wait_kinds", "-Wl,-z,now")
    expected = {name: (kind, name not in AT_WORK) for name, kind in KINDS.items()}

    def goal(profile):
        return all(expected[name] in kinds_in(profile)[name] for name in KINDS)

    assert "waits for work: " in everyone.record_until(goal, "--off-cpu", "./wait_kinds").err
    by_kind = stacks_of(everyone, "--group-by", "wait")
    assert all(any(s[0] == f"[{KINDS[f]}]" and f in s for s in by_kind) for f in KINDS)
    sections = everyone.run("report", "profile.json.gz", "--group-by", "wait").out
    assert set(KINDS.values()) <= set(re.findall(r"^(\w+): ", sections, re.M))
    at_work = stacks_of(everyone, "--hide-idle", "--group-by", "wait")
    assert {f for f in KINDS for s in at_work if f in s and s[0] == f"[{KINDS[f]}]"} >= AT_WORK
    assert not any(stack[0] in ("[sleep]", "[poll]", "[child]") for stack in at_work)


@needs_root
@pytest.mark.parametrize("engine", PRIVILEGED)
def test_waits_have_kernel_frames_where_those_are_permitted(box, engine):
    box.cc("wait_kinds")

    def goal(profile):
        return any({"sleeps", "do_nanosleep"} <= functions for functions, _ in rows_of(profile))

    box.record_until(goal, "--off-cpu", "--engine", engine, "./wait_kinds")


def test_a_waiting_function_leads_to_what_it_waited_for(box):
    box.cc("culprit")
    box.record_until(blames("culprit", "victim"), "--off-cpu", "./culprit", "mutex", "0")
    assert under(stacks_of(box, "--waiter", "^victim$"), "culprit") > 0
    refusal = box.run("report", "profile.json.gz", "--waiter", "^nobody$", status=1)
    assert "no function that matches has waited" in refusal.err


@pytest.mark.parametrize("ending", ["sonde", "json.gz", "pb.gz"])
def test_a_stored_journal_keeps_its_blocking_in_every_format(box, ending):
    """It is of `culprit mutex 0.1 20000 sleeps`."""
    path = TESTS / "samples/blocking-v1.sonde"
    if ending != "sonde":
        box.run("report", path, "-o", path := f"copy.{ending}")
    report = json.loads(box.run("report", path, "--metric", "blocking", "--json").out)
    totals = {row["function"]: row["total"] for row in report["functions"]}
    assert (report["total"], totals["culprit"]) == (239_398_862, 239_398_862)


def test_the_holder_of_the_gil_is_blamed(everyone):  # noqa: F811
    goal = blames("hogs", "wakes_often")
    everyone.record_until(goal, "--off-cpu", *cases(everyone), "starves", BRIEF)


RUBY = """
def hogs = (sum = 0; 3_000_000.times { |i| sum += i })
def wakes_often = sleep(0.001)
def innocent = sleep(0.05)
Thread.new { loop { innocent } }
waited = 0
Thread.new { loop { start = Time.now; wakes_often; waited += Time.now - start - 0.001 } }
finish = Time.now + ARGV[0].to_f
hogs while Time.now < finish || File.exist?("hold")
puts waited
"""


def test_the_holder_of_the_gvl_is_blamed(everyone):  # noqa: F811
    goal = blames("Object#hogs", "wakes_often")
    everyone.record_until(goal, "--off-cpu", "/usr/bin/ruby", "-e", RUBY, "0")


def test_a_snapshot_names_holders_and_a_deadlock(anyone, serve):
    anyone.cc("culprit")
    process = serve("./culprit", "deadlock", waits=False)

    def take():
        snapshot = json.loads(anyone.run("snapshot", "--json", "-p", str(process.pid)).out)
        return snapshot["deadlocks"] and snapshot

    wait_for(take)
    snapshot = take()
    tids = {thread["name"]: thread["tid"] for thread in snapshot["threads"]}
    awaited = {thread["name"]: thread["waits_for"] for thread in snapshot["threads"]}
    assert awaited == {"culprit": tids["right"], "left": tids["right"], "right": tids["left"]}
    assert [sorted(cycle) for cycle in snapshot["deadlocks"]] == [
        sorted([tids["left"], tids["right"]])
    ]
    text = anyone.run("snapshot", "-p", str(process.pid)).out
    assert f"(left), waiting for a lock held by thread {tids['right']} (right)\n" in text
    assert re.search(r"^Deadlock: thread \d+ \(\w+\) waits for thread", text, re.M)


@pytest.mark.statistical
@unsanitized
def test_threads_shorter_than_a_tick_are_sampled_and_blamed(everyone):  # noqa: F811
    everyone.cc("culprit")
    profile = everyone.record("--off-cpu", "./culprit", "join", "2", "2000")
    assert profile.seconds("culprit") == pytest.approx(float(profile.out), rel=0.25)
    stacks = stacks_of(everyone, "--metric", "blocking")
    assert sum(stacks.values()) / 1e9 == pytest.approx(float(profile.out), rel=0.1)
    assert under(stacks, "culprit") > 0.7 * sum(stacks.values())


@pytest.mark.statistical
@unsanitized
def test_a_deadlock_that_is_killed_keeps_its_blocking(everyone):  # noqa: F811
    everyone.cc("culprit")
    everyone.record("--off-cpu", "sh", "-c", "timeout 2 ./culprit deadlock; true")
    stacks = stacks_of(everyone, "--metric", "blocking")
    assert under(stacks, "lock_both") / 1e9 == pytest.approx(3 * 2, rel=0.15)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("turns", ["works 2 300 2", "works 2 3000 2", "sleeps 2 300 4"])
def test_code_outside_a_briefly_held_lock_is_not_blamed(everyone, turns):  # noqa: F811
    everyone.cc("contention")
    profile = everyone.record("--off-cpu", "./contention", *turns.split())
    stacks = stacks_of(everyone, "--metric", "blocking")
    assert under(stacks, "inside") >= 0.9 * sum(stacks.values())
    assert under(stacks, "outside") <= 0.03 * sum(stacks.values())
    # The victims' clocks also count the time from each wake-up until the thread runs.
    assert 0.6 < under(stacks, "inside") / 1e9 / float(profile.out) < 1.2


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("turns", ["300 4", "3000 3", "20000 2"])
def test_the_last_of_several_readers_is_blamed_only_for_its_own_turn(everyone, turns):  # noqa: F811
    everyone.cc("contention")
    profile = everyone.record("--off-cpu", "./contention", "readers", "3", *turns.split())
    stacks = stacks_of(everyone, "--waiter", "write_often")
    assert under(stacks, "outside") <= 0.05 * sum(stacks.values())
    assert sum(stacks.values()) / 1e9 == pytest.approx(float(profile.out), rel=0.2)


def assert_culprit_has_it_all(box, profile, culprit="culprit", *options):
    stacks = stacks_of(box, "--metric", "blocking", *options)
    assert under(stacks, culprit) >= 0.9 * sum(stacks.values())
    assert under(stacks, culprit) / 1e9 == pytest.approx(float(profile.out), rel=0.1)


@pytest.mark.statistical
@unsanitized
@pytest.mark.parametrize("how", [[], ["sleeps"]], ids=["works", "sleeps"])
@pytest.mark.parametrize("way", WAYS)
def test_the_culprit_has_the_victims_time(everyone, way, how):  # noqa: F811
    everyone.cc("culprit")
    profile = everyone.record("--off-cpu", "./culprit", way, "2", "40000", *how)
    stacks = stacks_of(everyone, "--metric", "blocking")
    if way not in OWNED and "[bpf" not in profile.err and under(stacks, "culprit") == 0:
        assert under(stacks, UNKNOWN) == sum(stacks.values()) > 0
        return
    assert_culprit_has_it_all(everyone, profile)
    assert ("blocking: culprit made" in profile.err) == (way not in ("join", "condition"))


@pytest.mark.statistical
@unsanitized
def test_the_holder_of_the_gil_has_the_victims_time(everyone):  # noqa: F811
    profile = everyone.record("--off-cpu", *cases(everyone), "starves", "2")
    assert_culprit_has_it_all(everyone, profile, "hogs", "--waiter", "wakes_often")


@pytest.mark.statistical
@unsanitized
def test_the_holder_of_the_gvl_has_the_victims_time(everyone):  # noqa: F811
    profile = everyone.record("--off-cpu", "/usr/bin/ruby", "-e", RUBY, "4")
    assert_culprit_has_it_all(everyone, profile, "Object#hogs", "--waiter", "wakes_often")


@pytest.mark.statistical
@unsanitized
def test_short_waits_for_the_disk_stay_under_their_caller(everyone):  # noqa: F811
    everyone.cc("commits")
    profile = everyone.record("--off-cpu", "./commits")
    committing = sum(map(float, profile.out.split()))
    assert profile.seconds("commit") == pytest.approx(committing, rel=0.25)
    assert profile.cut("wait not seen") < 0.05 * profile.weight()
