"""sonde diff. tests/unit/diff_test.cpp measures its false alarms."""
import itertools
import json
import os
import re
import xml.etree.ElementTree

import pytest

from conftest import needs_root


def write(box, name, **counts):
    (box / name).parent.mkdir(exist_ok=True)
    (box / name).write_text("".join(f"main;{function} {n}\n" for function, n in counts.items()))


def compare(box, *arguments):
    result = json.loads(box.run("diff", "--json", *arguments).out)
    return {"[total]": result["total"], **{f["function"]: f for f in result["functions"]}}


def test_a_real_regression_is_found_and_fails_the_check(box):
    box.cc("faults")
    options = "-e", "page-faults", "-c", "1", "--stack-copy", "512"
    for run in range(3):
        box.run("record", *options, "-o", f"old{run}.json.gz", "./faults", "200")
        box.run("record", *options, "-o", f"new{run}.pb.gz", "./faults", "600")
    sides = ["--old", *box.names("old*"), "--new", *box.names("new*")]
    many = compare(box, *sides)["many"]["amount"]
    assert (many["old"], many["new"], many["significant"]) == (600, 1800, True)
    result = box.run("diff", *sides, "--fail-above", "50", status=3)
    assert result.out.splitlines()[3].endswith("  many")
    assert "beyond the noise" in result.err and "above --fail-above 50" in result.err
    box.run("diff", *sides, "--fail-above", "500")
    box.run("diff", "new0.pb.gz", "new0.pb.gz", "--fail-above", "0")


@pytest.mark.statistical
def test_a_regression_in_cpu_time_stands_out_from_the_noise(box):
    box.cc("split")
    box.compile(
        "sed 's/mix(x, unit)/mix(x, 30 * unit)/' $P/split.c >slow.c;"
        "gcc -O2 -pthread slow.c -o slow"
    )
    for run in range(3):
        box.run("record", "-o", f"old{run}.json.gz", "./split", "0.3")
        box.run("record", "-o", f"new{run}.pb.gz", "./slow", "0.9")
    sides = ["--old", *box.names("old*"), "--new", *box.names("new*")]
    result = box.run("diff", *sides, "--fail-above", "50", status=3)
    assert re.fullmatch(
        r".* \+\S+ m?s +\S+ \* .*% +\+\d+\.\d \*  light", result.out.splitlines()[3]
    )


VARIANTS = {
    "renamed": "gcc -O2 -Dmany=plenty $P/faults.c -o old; gcc -O2 $P/faults.c -o new",
    "inlined": "gcc -O2 $P/faults.c -o old; sed 's/^KEEP /static inline /' $P/faults.c >inlined.c;"
    "gcc -O2 inlined.c -o new",
    "stripped": "mkdir a b; gcc -O2 -s $P/faults.c -o a/app; gcc -O2 -s -falign-functions=256"
    " $P/faults.c -o b/app; ln -s a/app old; ln -s b/app new",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_same_work_under_other_names_passes_and_more_work_fails(box, variant):
    box.sh(VARIANTS[variant])
    options = "-e", "page-faults", "-c", "1", "--stack-copy", "512"
    for name, program, pages in ("a", "old", "500"), ("b", "new", "500"), ("c", "new", "1000"):
        box.run("record", *options, "-o", f"{name}.json.gz", f"./{program}", pages)
    for sides in ("a.json.gz", "b.json.gz"), ("b.json.gz", "a.json.gz"):
        box.run("diff", *sides, "--fail-above", "5")
        box.run("diff", *sides, "--fail-above", "5", "--inclusive")
    box.run("diff", "a.json.gz", "c.json.gz", "--fail-above", "80", status=3)
    if variant == "stripped":
        row = compare(box, "a.json.gz", "b.json.gz")["[code without names in app]"]["amount"]
        assert row["old"] >= 2000 and not row["significant"]


@pytest.mark.statistical
@pytest.mark.parametrize("options", [[], ["--off-cpu"]], ids=["cpu", "wall"])
@pytest.mark.parametrize("engine", ["perf", "signal"])
@pytest.mark.parametrize("extra", [["0.5"], ["0", "200"]], ids=["waiting", "kernel"])
def test_a_regression_in_waiting_or_in_the_kernel_fails(anyone, engine, options, extra):
    anyone.cc("turns")
    record = "record", "--engine", engine, *options
    # Turns cost twice as much when the two processes happen to run on different CPUs.
    turns = "taskset", "-c", str(min(os.sched_getaffinity(0))), "./turns", "2000"
    anyone.run(*record, "-o", "old.json.gz", *turns)
    anyone.run(*record, "-o", "new.json.gz", *turns, *extra)
    anyone.run("diff", "old.json.gz", "new.json.gz", "--fail-above", "50", status=3)
    anyone.run("diff", "new.json.gz", "old.json.gz", "--fail-above", "50")


@pytest.mark.statistical
@needs_root
def test_the_same_work_passes_with_every_engine_and_user(box):
    box.cc("turns")
    ways = [(engine, user) for user in ("root", "user") for engine in ("perf", "signal", "timer")]
    for engine, user in ways:
        if user == "user":
            box.become_ordinary_user()
        for run in range(3):
            output = f"{engine}-{user}-{run}.json.gz"
            box.run("record", "--engine", engine, "-o", output, "./turns", "0", "0", "100")
    for old, new in itertools.permutations(ways, 2):
        sides = [box.names(f"{engine}-{user}-*") for engine, user in (old, new)]
        box.run("diff", "--old", *sides[0], "--new", *sides[1], "--fail-above", "10")


def test_amount_and_share_are_judged_apart(box):
    write(box, "old", steady=10000, grows=10000, goes=500)
    write(box, "new", steady=10000, grows=30000, comes=500)
    found = compare(box, "old", "new")
    assert found["steady"]["amount"] == {"old": 10000, "new": 10000, "p": 1, "significant": False}
    assert (
        found["steady"]["share"]["significant"] and found["steady"]["share"]["new"] == 10000 / 40500
    )
    assert all(found[name]["amount"]["significant"] for name in ("grows", "goes", "comes"))
    assert (
        "main" not in found
        and compare(box, "old", "new", "--inclusive")["main"]["amount"]["new"] == 40500
    )

    write(box, "slower", steady=20000, grows=20000, goes=1000)
    found = compare(box, "old", "slower")
    assert found["grows"]["amount"]["significant"] and not found["grows"]["share"]["significant"]
    assert compare(box, "old", "new", "--focus", "steady")["[total]"]["new"] == 10000


def test_runs_that_vary_widely_prove_nothing(box):
    for run, count in enumerate([10000, 20000, 30000]):
        write(box, f"old/{run}", work=count)
        write(box, f"new/{run}", work=count + 5000)
    assert compare(box, "old/0", "new/0")["[total]"]["significant"]
    assert compare(box, "old", "new")["[total]"]["old"] == 20000
    assert "within the noise" in box.run("diff", "old", "new", "--fail-above", "1").err


def redness_of_boxes(box, *arguments):
    """By each box's tooltip, how far it leans from blue to red."""
    box.run("diff", *arguments, "-o", "d.svg")
    groups = xml.etree.ElementTree.parse(box / "d.svg").iterfind("{*}g")
    colors = {g[0].text: bytes.fromhex(g[1].attrib["fill"][1:]) for g in groups}
    return {title: color[0] - color[2] for title, color in colors.items()}


def test_the_flame_graphs_show_what_has_come_and_gone(box):
    write(box, "old", steady=100, goes=100)
    write(box, "new", steady=100, comes=300)
    redness = redness_of_boxes(box, "old", "new")
    assert redness["comes (0 to 300, new, beyond the noise)"] > 100
    assert redness["goes (100 to 0, -100.0%, beyond the noise)"] < -100
    assert redness["steady (100 to 100, +0.0%, within the noise)"] == 0
    assert redness["steady (50.00% to 25.00%, -25.00 points, beyond the noise)"] < -50


def test_in_the_flame_graphs_a_regression_is_redder_than_any_noise(box):
    write(box, "old", culprit=1000, steady=3000, **{f"rare{i}": 1 for i in range(50)})
    write(box, "new", culprit=2000, steady=3000, **{f"rare{i}": 1 for i in range(50, 100)})
    redness = redness_of_boxes(box, "old", "new")
    culprit = redness["culprit (1,000 to 2,000, +100.0%, beyond the noise)"]
    noise = [abs(red) for title, red in redness.items() if title.startswith("rare")]
    assert len(noise) == 200 and 4 * max(noise) < culprit == max(redness.values())


def test_a_regression_that_is_spread_over_many_stacks_is_marked_in_each(box):
    write(box, "old", steady=3000, **{f"caller{i};copy": 2 for i in range(100)})
    write(box, "new", steady=3000, **{f"caller{i};copy": 6 for i in range(100)})
    redness = redness_of_boxes(box, "old", "new")
    assert (
        redness["copy (2 to 6, +200.0%, beyond the noise with the function's other stacks)"] > 100
    )
    assert redness["caller0 (2 to 6, +200.0%, within the noise)"] < 20


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("a", 2, "needs OLD NEW"),
        ("a a a", 2, "needs OLD NEW"),
        ("--old a", 2, "needs OLD NEW"),
        ("a a -o x.png", 2, "cannot tell which format"),
        ("a a -o x.html --json", 2, "--json cannot go into an HTML file"),
        ("a a -o x.html --serve", 2, "--serve writes no file"),
        ("a a --embed-source", 2, "--embed-source needs an HTML file"),
        ("a a -o x.html --source-dir .", 2, "--source-dir needs --embed-source or --serve"),
        ("a a --fail-above x", 2, "takes a number"),
        ("a gone", 1, "gone"),
        ("a zero", 1, "zero: it has no samples"),
        ("a empty", 1, "the folder empty is empty"),
    ],
)
def test_refusals(box, arguments, status, message):
    write(box, "a", work=1)
    write(box, "zero", work=0)
    (box / "empty").mkdir()
    assert message in box.run("diff", *arguments.split(), status=status).err


def test_a_flame_graph_with_an_empty_side_goes_from_nothing_to_all(box):
    header = "heap_v2/1\n  t*: {0}: {1} [0: 0]\n@ 0x10\n  t*: {0}: {1} [0: 0]\n"
    (box / "old").write_text(header.format(0, 0))
    (box / "new").write_text(header.format(500, 50000))
    redness = redness_of_boxes(box, "old", "new")
    assert "nan" not in (box / "d.svg").read_text() and min(redness.values()) > 0
    assert any("0.00% to 100.00%" in title for title in redness)
