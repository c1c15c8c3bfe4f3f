"""Stored files and bad input."""
import gzip
import json
import re

import pytest

from conftest import TESTS

SAMPLES = TESTS / "samples"


@pytest.mark.parametrize("name", ["journal-v1.sonde", "firefox-v70.json"])
@pytest.mark.parametrize("report", ["collapsed", "lines"])
def test_every_stored_format_version_still_opens(box, name, report):
    assert (
        box.run("report", SAMPLES / name, "--format", report).out
        == (SAMPLES / f"expected.{report}").read_text()
    )


def test_conversion_loses_nothing(box):
    box.run("report", SAMPLES / "firefox-v70.json", "-o", "again.json.gz")
    before, after = box.profile(SAMPLES / "firefox-v70.json"), box.profile("again.json.gz")
    assert after.threads == before.threads and after.json["libs"] == before.json["libs"]
    assert after.stacks() == before.stacks()
    assert after.shared["frameTable"] == before.shared["frameTable"]
    assert (
        box.run("report", "again.json.gz").err
        == box.run("report", SAMPLES / "firefox-v70.json").err
    )


def test_collapsed_agrees_with_an_independent_reading(box):
    box.run("report", SAMPLES / "journal-v1.sonde", "-o", "profile.json.gz")
    expected = sorted(
        f"{';'.join(stack)} {weight}" for stack, weight in box.profile().stacks().items()
    )
    assert (
        sorted(box.run("report", "profile.json.gz", "--format", "collapsed").out.splitlines())
        == expected
    )


def test_json_as_editors_save_it_reads_the_same_whatever_its_name(box):
    text = json.dumps(
        json.loads((SAMPLES / "firefox-v70.json").read_text()), indent=2, sort_keys=True
    )
    (box / "edited.sonde").write_bytes(
        b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() + b"\r\n"
    )
    assert (
        box.run("report", "edited.sonde", "--format", "collapsed").out
        == (SAMPLES / "expected.collapsed").read_text()
    )


def test_tables_inside_each_thread_as_in_version_49(box):
    def thread(name):
        return {
            "pid": "1",
            "stringArray": ["main", name],
            "funcTable": {"length": 2, "name": [0, 1]},
            "frameTable": {"length": 2, "func": [0, 1]},
            "stackTable": {"length": 2, "frame": [0, 1], "prefix": [None, 0]},
            "samples": {"length": 2, "stack": [1, 1], "time": [0, 1], "weight": None},
        }

    profile = {
        "meta": {"preprocessedProfileVersion": 49, "interval": 1},
        "threads": [thread("a"), thread("b")],
    }
    (box / "old.json").write_text(json.dumps(profile))
    assert box.run("report", "old.json", "--format", "collapsed").out == "main;a 2\nmain;b 2\n"


def sample(name):
    return (SAMPLES / name).read_bytes()


BAD_FILES = {
    "empty": (lambda: b"", "is empty"),
    "foreign": (lambda: b"\x7fELF\x02\x01", "not a profile"),
    "other-json": (lambda: b'{"name": "x"}', "not a profile"),
    "utf-16": (lambda: "{}".encode("utf-16"), "UTF-16"),
    "malformed": (lambda: b'{"meta": nonsense}', "malformed near byte 9"),
    "trailing": (lambda: sample("firefox-v70.json") + b"{}", "malformed"),
    "cut-json": (lambda: sample("firefox-v70.json")[:900], "truncated"),
    "cut-gzip": (lambda: gzip.compress(sample("firefox-v70.json"))[:-4], "truncated"),
    "bad-gzip": (lambda: gzip.compress(sample("firefox-v70.json"))[:-8] + bytes(8), "damaged"),
    "cut-journal": (lambda: sample("journal-v1.sonde")[:30], "truncated"),
    "cut-pprof": (lambda: gzip.decompress(sample("labelled-v1.pb.gz"))[:-3], "truncated"),
    "bad-pprof": (lambda: b"\x0a\x04\x08\x01\x10\x02", "refers to string"),
    "nested": (lambda: b'{"a":' + b"[" * 100000, "nested over 64"),
    "long-string": (lambda: b'{"a":"' + b"x" * (17 << 20), "over 16 MiB"),
    "bomb": (lambda: gzip.compress(b"{" + b" " * (64 << 20)), "expands to over 500 times"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_gets_an_error_with_its_name_and_the_cause(box, kind):
    content, cause = BAD_FILES[kind]
    (box / "input").write_bytes(content())
    process = box.run("report", "input", status=1)
    assert (
        process.out == ""
        and process.err.startswith("sonde: cannot read input: ")
        and cause in process.err
    )


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "Usage"),
        (["record"], 2, "needs a command"),
        (["record", "A=1"], 2, "needs a command"),
        (
            ["record", "--rate", "0", "true"],
            2,
            '--rate takes a number from 0.1 to 1000000, not "0"',
        ),
        (["record", "--rate=nan", "true"], 2, "--rate takes a number"),
        (["record", "-d", "1,5", "true"], 2, "--duration takes a number"),
        (["record", "--bogus", "true"], 2, "--bogus"),
        (["record", "--engine", "magic", "true"], 2, "magic"),
        (["record", "-o", "x.png", "true"], 2, "cannot tell which format"),
        (["report"], 2, "FILE"),
        (["report", "absent\x1b"], 1, "cannot open absent\\x1b: No such file"),
        (["report", "."], 1, "Is a directory"),
        (["report", "x", "--format", "pie"], 2, "pie"),
        (
            ["report", SAMPLES / "firefox-v70.json", "--metric", "wall"],
            1,
            'no metric "wall". It has: cpu',
        ),
        (
            ["report", SAMPLES / "firefox-v70.json", "--format", "top", "-o", "/dev/full"],
            1,
            "No space left",
        ),
    ],
)
def test_bad_arguments(box, arguments, status, message):
    process = box.run(*arguments, status=status)
    assert process.out == "" and message in process.err


@pytest.mark.parametrize("name", ["labelled-v1.sonde", "labelled-v1.pb.gz", "labelled-v70.json"])
@pytest.mark.parametrize("through", ["", "again.pb.gz", "again.json"])
def test_stored_labels_and_markers_still_open_and_survive_conversion(box, name, through):
    path = SAMPLES / name
    if through:
        box.run("report", path, "-o", through)
        path = through
    process = box.run("report", path, "--format", "labels")
    assert process.out == (SAMPLES / "expected.labels").read_text()
    assert process.err == box.run("report", SAMPLES / "labelled-v1.sonde").err
    markers = [data for t in box.convert(path).threads for data in t["markers"]["data"]]
    assert [m["text"] for m in markers if m["type"] == "Sonde"] == ["", "GET /cart"]


def test_pprof_keeps_inlined_frames_and_lines(box):
    box.run("report", SAMPLES / "journal-v1.sonde", "-o", "p.pb.gz")
    for report in "collapsed", "lines":
        expected = (SAMPLES / f"expected.{report}").read_text()
        assert box.run("report", "p.pb.gz", "--format", report).out == expected


def test_profiles_from_go_agree_with_its_own_tool(box):
    box.compile("CGO_ENABLED=0 go build -o profiled $P/languages/profiled.go")
    box.sh("./profiled")
    for name, metric, options, unit in [
        ("cpu.pb.gz", "cpu", "-unit ns", "ns"),
        ("heap.pb.gz", "alloc-bytes", "-unit B -sample_index alloc_space", "B"),
    ]:
        theirs = box.sh(f"HOME=$PWD go tool pprof -top {options} {name}")
        total = int(re.search(rf"of (\d+){unit} total", theirs)[1])
        hottest = theirs.split("cum%\n")[1].split()
        profile = box.convert(name, "--metric", metric)
        scale = 1e6 * profile.json["meta"]["interval"] if metric == "cpu" else 1
        assert profile.weight() * scale == pytest.approx(total)
        own = sum(w for stack, w in profile.stacks().items() if stack[-1] == hottest[5])
        assert own * scale == pytest.approx(int(hottest[0][: -len(unit)]))
    assert " MiB " in box.run("report", "heap.pb.gz", "--metric", "alloc-bytes").out
    assert "main.work" in box.run("report", "cpu.pb.gz", "--label", "phase=first").out


@pytest.mark.parametrize("name", ["waits-v1.sonde", "waits-v70.json.gz", "waits-v1.pb.gz"])
def test_stored_waits_and_jit_code_still_open(box, name):
    for metric in "wall", "cpu":
        report = box.run("report", SAMPLES / name, "-f", "collapsed", "--metric", metric).out
        assert report == (SAMPLES / f"expected.{metric}").read_text()
