"""sonde annotate, on a program whose page faults are known for each line."""
import json
import os
import re

import pytest

from conftest import PROGRAMS
from firefox import having

SOURCE = (PROGRAMS / "annotated.c").read_text()
FAULTS = "-e", "page-faults:u", "-c", "1", "--stack-copy", "1024"


def line_of(comment):
    return 1 + SOURCE[: SOURCE.index(f"// {comment}\n")].count("\n")


def build_and_record(box, source=SOURCE, flags="-g"):
    (box / "annotated.c").write_bytes(source.encode())
    os.utime(box / "annotated.c", (1e9, 1e9))
    # All the code fits in one page, so none of these functions faults when it is first run.
    box.sh(f"gcc -O1 {flags} annotated.c -o annotated")
    box.run("record", *FAULTS, "./annotated")
    return box


@pytest.fixture
def lab(box):
    return build_and_record(box)


def annotate(box, *arguments):
    return json.loads(box.run("annotate", "--json", *arguments).out)


def costs_of(rows):
    return [(row["self"], row["calls"]) for row in rows if row["self"] or row["calls"]]


def test_each_line_has_its_own_cost_apart_from_that_of_its_calls(anyone):
    work = annotate(build_and_record(anyone), "work")
    assert (work["total"], work["self"], work["calls"]) == (500, 400, 100)
    assert {
        row["line"]: (row["self"], row["calls"]) for row in work["lines"] if costs_of([row])
    } == {
        line_of("the first loop"): (300, 0),
        line_of("the pointer"): (0, 80),
        line_of("the second loop"): (100, 0),
        line_of("the call"): (0, 20),
    }
    first, pointer, second, call = [row for row in work["instructions"] if costs_of([row])]
    for store, comment in (first, "the first loop"), (second, "the second loop"):
        assert re.fullmatch(r"mov byte ptr \[.*\], 0x1", store["text"])
        assert [(level["function"], level["line"]) for level in store["source"]] == [
            ("work", line_of(comment)),
            ("touch", line_of("the store")),
        ]
    assert pointer["text"].startswith("call ") and pointer["target"] is None
    assert pointer["callees"] == [
        {"function": "step_left", "total": 50},
        {"function": "step_right", "total": 30},
    ]
    assert call["target"] == "descend"


def test_a_recursion_counts_each_sample_once(lab):
    descend = annotate(lab, "descend")
    assert (descend["total"], descend["self"], descend["calls"]) == (20, 20, 0)
    assert sorted(costs_of(descend["instructions"])) == [(0, 20), (20, 0)]
    callees = [row["callees"] for row in descend["instructions"] if row["callees"]]
    assert callees == [[{"function": "descend", "total": 20}]]


def test_an_inlined_function_has_its_instructions_from_all_its_callers(lab):
    touch = annotate(lab, "touch")
    assert sorted(costs_of(touch["instructions"])) == [(n, 0) for n in (20, 30, 50, 100, 300)]
    assert {row["source"][0]["line"] for row in touch["instructions"] if row["self"]} == {
        line_of("the store")
    }
    assert not any(row["text"].startswith("call") for row in touch["instructions"])
    hosts = re.findall(r"Inlined into (\w+)", lab.run("annotate", "touch").out)
    assert sorted(hosts) == ["descend", "step_left", "step_right", "work"]


@pytest.mark.parametrize("options", [[], ["--focus", "step_"], ["--hide", "touch|descend"]])
@pytest.mark.parametrize("name", ["profile.json.gz", "profile.pb.gz"])
def test_the_figures_are_those_of_report(lab, name, options):
    lab.run("report", "profile.json.gz", "-o", "profile.pb.gz")
    rows = json.loads(lab.run("report", name, "--json", *options).out)["functions"]
    rows = [row for row in rows if row["function"] in ("main", "work", "step_left", "touch")]
    assert len(rows) >= 3
    for row in rows:
        ours = annotate(lab, row["function"], name, *options)
        own = sum(
            i["self"] for i in ours["instructions"] if len(i["source"]) == 1 or "--hide" in options
        )
        assert (own, ours["self"] + ours["calls"]) == (row["self"], row["total"])


def test_the_text_has_the_source_beside_the_instructions(lab):
    out = lab.run("annotate", "work").out
    assert "500 (" in out and "400 in inlined code, 100 in calls" in out
    assert re.search(
        rf"^ +60.0% +annotated.c:{line_of('the first loop')} +page = touch\(page, 300\);", out, re.M
    )
    assert re.search(r"^ +4.0% +[0-9a-f]+ . call 0x[0-9a-f]+ <descend>", out, re.M)
    assert re.search(rf"annotated.c:{line_of('the store')} .*\*page = 1;.*in touch", out)
    assert "10.0% in step_left" in out


def test_a_long_function_is_shown_around_its_costs_and_they_still_add_up(box):
    filler = "step_count = 2;" * 200
    build_and_record(
        box, SOURCE.replace("page = touch(page, 100);", filler + "page = touch(page, 100);")
    )

    def rows(*options):
        table = box.run("annotate", "work", *options).out.split("Instruction")[1]
        shares = [float(line[:6]) for line in table.splitlines()[1:] if line[:6].strip()]
        assert sum(shares) == 80
        shown = len(re.findall(r"^.{17} *[0-9a-f]+ [ >] \w", table, re.M))
        return shown, sum(map(int, re.findall(r"\.\.\. +(\d+) instructions", table)))

    count = len(annotate(box, "work")["instructions"])
    assert rows("--min-percent", "0") == (count, 0)
    for options in [], ["--min-percent", "50"]:
        shown, left_out = rows(*options)
        assert shown + left_out == count and left_out > 180


def test_several_matches_are_listed_to_choose_from(lab):
    err = lab.run("annotate", "STEP", status=1).err
    assert re.findall(r"(\d)\. (\w+)", err) == [("1", "step_left"), ("2", "step_right")]
    assert annotate(lab, "STEP", "--choose", "2")["function"] == "step_right"
    assert "matches 2 functions" in lab.run("annotate", "STEP", "--choose", "3", status=1).err
    assert 'no function with "step.*"' in lab.run("annotate", "step.*", status=1).err
    assert "needs a function" in lab.run("annotate", status=2).err
    assert "comes first" in lab.run("annotate", "profile.json.gz", "work", status=1).err


@pytest.mark.parametrize(
    "text, matches",
    [
        ("find", ["db::Table<int>::find", "db::Table<Row>::find"]),
        ("Table::find", ["db::Table<int>::find", "db::Table<Row>::find"]),
        ("Table<int>::find", ["db::Table<int>::find"]),
        ("db::Table<db::Row>::find(db::Row const &)", ["db::Table<Row>::find"]),
        ("operator()", ["db::Table::find::{lambda#1}::operator()"]),
        ("db::find", ["db::Table<int>::find", "db::Table<Row>::find", "db::find_all"]),
        ("Square::area", ["<Square as Shape>::area"]),
        ("std::string", ["db::find_all"]),
    ],
)
def test_a_cpp_function_is_found_by_any_of_its_spellings(box, text, matches):
    (box / "p").write_text(
        "db::Table<int>::find(int const&) 4\ndb::Table<db::Row>::find(db::Row const&) 3\n"
        "db::Table<int>::find(int const&)::{lambda()#1}::operator()() const 2\n"
        "<app::Square as app::Shape>::area 1\n"
        "db::find_all(std::basic_string<char, std::char_traits<char>, std::allocator<char> >) 1\n"
    )
    err = box.run("annotate", text, "p", status=1).err
    assert re.findall(r"(?:\d\. |cannot annotate )(.+?)(?:: |$)", err, re.M) == matches
    assert len(matches) > 1 or "the profile has no addresses for it" in err


def test_code_comes_only_from_the_binary_that_was_recorded(lab):
    lab.sh("mkdir kept; mv annotated kept/copy")
    assert "No such file" in lab.run("annotate", "work", status=1).err
    lab.sh("gcc -O0 -g annotated.c -o annotated")
    assert "has changed since it was recorded" in lab.run("annotate", "work", status=1).err
    assert costs_of(annotate(lab, "work", "--symbol-dir", "kept")["lines"])[0] == (300, 0)


def test_scripts_and_jit_code_are_refused_with_the_reason(box):
    (box / "p").write_text("main;compiled_[j] 1\n")
    assert "made at run time" in box.run("annotate", "compiled", "p", status=1).err
    (box / "s.py").write_text(
        "import os\ndef spin():\n  while os.path.exists('hold'): pass\nspin()"
    )
    box.record_until(having(1, "spin"), "/usr/bin/python3", "s.py")
    err = box.run("annotate", "spin", status=1).err
    assert "a function of a script" in err and "--format lines" in err


def test_without_debug_info_there_are_only_instructions(box):
    result = build_and_record(box, flags="").run("annotate", "work")
    assert "no debug info has lines for it" in result.err and "Source" not in result.out
    assert re.search(r"60.0% +[0-9a-f]+ . mov byte ptr", result.out)


def test_source_text_is_read_only_where_it_may_be(lab):
    lab.sh("mkdir elsewhere; mv annotated.c elsewhere")
    result = lab.run("annotate", "work")
    assert "cannot show" in result.err and "--source-dir" in result.err
    assert "touch(page" not in result.out
    assert "touch(page" in lab.run("annotate", "work", "--source-dir", "elsewhere").out


def test_a_source_file_that_was_edited_after_the_build_is_noted(lab):
    commands = ["annotate", "work", "--source-dir", "."], [
        "report",
        "profile.json.gz",
        "-f",
        "lines",
    ]
    # A new checkout of the same text is no edit.
    os.utime(lab / "annotated.c", (4e9, 4e9))
    assert not any("newer" in lab.run(*command).err for command in commands)
    (lab / "annotated.c").write_text("\n" + SOURCE)
    os.utime(lab / "annotated.c", (4e9, 4e9))
    assert "has changed since the recording" in lab.run(*commands[0]).err
    lab.run("record", *FAULTS, "./annotated")
    for command in commands:
        assert "annotated.c is newer than the program" in lab.run(*command).err
    result = lab.run("annotate", "work")
    assert "it is newer than the program" in result.err and "touch(page" not in result.out


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_line_ends_tabs_and_control_characters_in_source(box, ending):
    source = "\ufeff" + SOURCE.replace(
        "page = touch(page, 300);", "page =\ttouch(page, 300); /* é\x1b[2J */"
    )
    out = build_and_record(box, source.replace("\n", ending)).run("annotate", "work").out
    assert "page =  touch(page, 300); /* é\\x1b[2J */" in out and "\\x0d" not in out


def test_utf16_source_is_shown(lab):
    lab.sh("mkdir windows; mv annotated.c windows")
    (lab / "windows/annotated.c").write_text(SOURCE, encoding="utf-16")
    assert "touch(page, 300)" in lab.run("annotate", "work", "--source-dir", "windows").out
