"""Real programs, the real client, and samply beside us."""
import json
import re


import pytest

from conftest import (
    PROGRAMS,
    TESTS,
    needs_profiler_cli,
    needs_root,
    needs_samply,
    repeated,
    slow,
    unsanitized,
)
from firefox import Profile, having, is_cut

REAL_PROGRAMS = {
    "g++": ["g++", "-O2", "-c", str(PROGRAMS / "big.cpp")],
    "python3": [
        "/usr/bin/python3",
        "-c",
        "import json, re; [re.findall(r'\\d+', json.dumps(list(range(i)))) for i in range(4000)]",
    ],
    "ruby": [
        "ruby",
        "-rjson",
        "-e",
        "4000.times { |i| JSON.parse((0..i).map(&:to_s).sort.to_json) }",
    ],
}


BRIEF_PROGRAMS = {
    "g++": ["g++", "-O2", "-c", str(PROGRAMS / "throwing.cpp")],
    **{
        name: [word.replace("4000", "400") for word in REAL_PROGRAMS[name]]
        for name in ("python3", "ruby")
    },
}


@pytest.mark.parametrize(
    "name, process, function",
    [
        ("g++", "cc1plus", "main"),
        ("python3", "python3", "_PyEval_EvalFrameDefault"),
        ("ruby", "ruby", "Integer#times"),
    ],
)
def test_real_programs_have_whole_stacks(anyone, name, process, function):
    def has_whole_stacks(profile):
        stacks = profile.stacks(process).items()
        return sum(w for s, w in stacks if function in s and not is_cut(s)) >= 20

    profile = anyone.record_until(has_whole_stacks, *repeated(*BRIEF_PROGRAMS[name]))
    assert has_whole_stacks(profile)


@pytest.mark.statistical
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_nearly_all_stacks_of_real_programs_are_whole_or_visibly_deep(anyone, name):
    profile = anyone.record(*REAL_PROGRAMS[name])
    assert profile.weight() > 300
    assert profile.cut() - profile.cut("deeper than the stack copy") <= 0.01 * profile.weight()


def share_that_reaches_the_entry_point(box, profile):
    """Judges by address, so the same rule serves samply, which does not mark its cuts."""
    entries = {}
    whole = total = 0
    for thread in profile.threads:
        tables = {**profile.shared, **thread}
        frames = tables["frameTable"]
        for stack, weight in profile.frame_stacks(thread).items():
            total += weight
            if not stack:
                continue
            resource = tables["funcTable"]["resource"][frames["func"][stack[0]]]
            if resource < 0:
                continue
            path = profile.json["libs"][
                frames["lib"][stack[0]]
                if "lib" in frames
                else tables["resourceTable"]["lib"][resource]
            ]["path"]
            if path.startswith("/") and path not in entries:
                words = box.sh(f"readelf -lW {path}").split()
                entries[path] = int(words[words.index("point") + 1], 16) - int(
                    words[words.index("LOAD") + 2], 16
                )
            whole += weight * (
                path in entries and 0 <= frames["address"][stack[0]] - entries[path] < 64
            )
    return whole / total, total


@pytest.mark.statistical
@needs_root
@unsanitized
@needs_samply
@slow
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_at_least_as_many_stacks_are_whole_as_with_samply(box, name):
    ours, _ = share_that_reaches_the_entry_point(box, box.record(*REAL_PROGRAMS[name]))
    box.sonde = TESTS.parent / "bench/samply"
    box.run("record", "--save-only", "-o", "samply.json", "--", *REAL_PROGRAMS[name])
    theirs, samples = share_that_reaches_the_entry_point(box, Profile(box / "samply.json"))
    print(f"whole stacks in {name}: sonde {ours:.2%}, samply {theirs:.2%}")
    # Two runs differ by chance: four standard deviations of the difference, and the few samples
    # inside exec, which have no user stack.
    assert theirs > 0.5
    assert ours >= theirs - 4 * (2 * theirs * (1 - theirs) / samples) ** 0.5 - 4 / samples


@needs_profiler_cli
def test_the_firefox_profiler_names_the_same_hottest_function(box):
    box.cc("split")
    profile = box.record("sh", "-c", "./split 0.1; true")
    hottest = box.run("report", "profile.json.gz").out.splitlines()[1].split()[4]
    with box.firefox_profiler():
        answer = json.loads(box.sh("profiler-cli thread samples --json"))
    theirs = answer["topFunctionsBySelf"][0]
    # Two functions can tie.
    for name in hottest, theirs["name"].removeprefix("split!"):
        assert theirs["selfSamples"] == pytest.approx(profile.own_weight(name), abs=1)
    assert theirs["name"].startswith("split!")
    build_id = box.sh("readelf -n split | sed -n 's/.*Build ID: //p'").strip()
    assert build_id in [library["codeId"] for library in profile.json["libs"]]


@needs_profiler_cli
def test_the_firefox_profiler_shows_waits_jit_code_and_tracks_for_cpus(box):
    box.cc("jit")
    flags = ["--off-cpu", "--per-cpu-threads", "--cswitch-markers", "--jit-markers"]
    goals = {"hold-second": having(20, "two"), "hold-fourth": having(1, "wait4")}
    box.record_until(goals, *flags, "./jit", "dump")
    with box.firefox_profiler():
        assert re.search(r"CPU \d+", box.sh("profiler-cli profile info"))
        box.sh("profiler-cli thread select t-0")
        samples = box.sh("profiler-cli thread samples")
        markers = box.sh("profiler-cli thread markers")
    assert re.search(r"\btwo\b", samples) and "wait4" in samples
    assert "JitFunctionAdd" in markers and "Running on CPU" in markers


def test_pprof_shows_both_metrics(box):
    for metric in "wall", "cpu":
        profile = TESTS / "samples/waits-v1.pb.gz"
        top = box.sh(f"HOME=$PWD go tool pprof -top -sample_index={metric} {profile}")
        assert " two\n" in top and ("wait4" in top) == (metric == "wall")
