"""Which reports show short names. tests/unit/names_test.cpp has the rules for making them."""
import json
import xml.etree.ElementTree

import pytest

INTS = "std::vector<int, std::allocator<int> >::push_back(int const&)"
ROWS = "std::vector<db::Row, std::allocator<db::Row> >::push_back(db::Row const&)"
LOAD = "void db::load<db::Row>(char const*)"
SHORT = ["std::vector<int>::push_back", "std::vector<Row>::push_back", "db::load"]


@pytest.fixture
def lab(box):
    (box / "p").write_text(f"{LOAD};{INTS} 5\n{LOAD};{ROWS} 4\n{LOAD} 3\n")
    return box


@pytest.mark.parametrize(
    "command",
    ["report p", "report p -f tree", "report p -f callers", "report p -f lines", "diff p p"],
)
def test_text_has_short_names_unless_full_ones_are_asked_for(lab, command):
    def names(*options):
        lines = lab.run(*command.split(), *options).out.splitlines()
        return {line.rsplit("  ", 1)[-1] for line in lines}

    assert names() >= set(SHORT)
    assert names("--full-names") >= {INTS, ROWS, LOAD}


def test_a_box_reads_the_short_name_and_its_tooltip_the_full_one(lab):
    lab.run("report", "p", "-o", "p.svg")
    boxes = xml.etree.ElementTree.parse(lab / "p.svg").iterfind("{*}g")
    labels = {box[0].text.rsplit(" (", 1)[0]: box[2].text for box in boxes}
    assert labels == dict(zip([INTS, ROWS, LOAD], SHORT))


def test_formats_for_programs_and_filters_have_full_names(lab):
    for command in "report p --json", "diff p p --json":
        functions = json.loads(lab.run(*command.split()).out)["functions"]
        assert {row["function"] for row in functions} == {INTS, ROWS, LOAD}
    kept = lab.run("report", "p", "-f", "collapsed", "--focus", "allocator<int>").out
    assert kept == f"{LOAD};{INTS} 5\n"
    assert "Filters match full names" in lab.run("report", "p", "--focus", SHORT[0], status=1).err


def test_a_name_does_not_change_with_the_filter_or_the_section(lab):
    for options in [], ["--group-by", "thread"]:
        assert SHORT[0] in lab.run("report", "p", "--focus", "allocator<int>", *options).out
