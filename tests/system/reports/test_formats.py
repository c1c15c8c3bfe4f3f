"""What other programs make of the formats that Sonde writes, and what it reads of theirs."""
import gzip
import json
import re
import time
import xml.etree.ElementTree

import pytest

from conftest import TESTS, needs_root, needs_samply, unsanitized
from test_accuracy import SPLIT_STACK

SAMPLE = TESTS / "samples/journal-v1.sonde"
STACKS = "main;parse a file;read 30\nmain;parse a file 10\nmain;walk;walk;visit;walk 60\n"
NAMES = [
    "</script><script>alert(1)</script>",
    "<!--",
    "a\"b'c&amp;\\",
    "a;b",
    "a\nfn=b",
    "(1) x",
    "\uffff",
]


def report(box, *arguments):
    return json.loads(box.run("report", "--json", *arguments).out)


def costs(box, *arguments):
    return {f["function"]: (f["self"], f["total"]) for f in report(box, *arguments)["functions"]}


@pytest.fixture
def hostile(box):
    """The stored sample with its functions, threads and title renamed. One name is not UTF-8."""
    profile = json.loads((TESTS / "samples/firefox-v70.json").read_text())
    strings = profile["shared"]["stringArray"]
    for name, index in zip([*NAMES, "BAD"], sorted(set(profile["shared"]["funcTable"]["name"]))):
        strings[index] = name
    for thread in profile["threads"]:
        thread["name"] = thread["processName"] = NAMES[0]
    profile["meta"]["arguments"] = "".join(NAMES)
    (box / "in.json").write_bytes(json.dumps(profile).encode().replace(b"BAD", b"\xff\xfe"))
    assert set(NAMES) < costs(box, "in.json").keys()

    def convert(name):
        box.run("report", "in.json", "-o", name)
        return (box / name).read_bytes().decode() if name != "x.pb" else None

    return convert


def test_names_stay_text_in_every_format(box, hostile):
    escaped = {name.replace("\n", "\\x0a") for name in NAMES} | {"\\xff\\xfe"}
    page = hostile("x.html")
    assert page.count("<script") == page.count("</script") == 2 and "<!--" not in page
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.S)[1])
    assert escaped < set(data["functions"]["name"])

    picture = xml.etree.ElementTree.fromstring(hostile("x.svg"))
    assert {node.tag.split("}")[1] for node in picture.iter()} == {
        "svg",
        "g",
        "rect",
        "text",
        "title",
    }
    titles = {node.text.rsplit(" (", 1)[0] for node in picture.iterfind(".//{*}title")}
    assert escaped - {"\uffff"} < titles

    frames = json.loads(hostile("x.speedscope.json"))["shared"]["frames"]
    assert {*NAMES, "\ufffd\ufffd"} < {frame["name"] for frame in frames}
    assert escaped < set(re.findall(r"^c?fn=\(\d+\) (.*)", hostile("x.callgrind"), re.M))
    for name in "x.json", "x.pb":
        hostile(name)
        assert set(NAMES) < costs(box, name).keys()
    hostile("x.folded")
    assert {name.replace(";", ":") for name in escaped} < costs(box, "x.folded").keys()

    box.run("diff", "in.json", "x.pb", "-o", "d.svg")
    assert "alert(1)" in "".join(xml.etree.ElementTree.parse(box / "d.svg").getroot().itertext())
    assert "a\\x0afn=b" in box.run("diff", "in.json", "x.pb", "--limit", "0", "--inclusive").out


def test_callgrind_annotate_gives_the_same_costs(box):
    (box / "in.folded").write_text(STACKS)
    for source in "in.folded", SAMPLE:
        box.run("report", source, "-o", "x.callgrind")
        ours = costs(box, source)
        for column, inclusive in enumerate(["no", "yes"]):
            text = box.sh(
                f"callgrind_annotate --auto=no --threshold=100 --show-percs=no"
                f" --inclusive={inclusive} x.callgrind"
            )
            rows = re.findall(
                r"^ *([\d,]+) +\S+?:(.*?)(?: \[\S*\])?$", text.split("file:function")[1], re.M
            )
            theirs = {name: int(cost.replace(",", "")) for cost, name in reversed(rows)}
            for name in sorted(ours, key=lambda name: -ours[name][column])[:3]:
                assert theirs.get(name, 0) == ours[name][column], text


def test_speedscopes_schema_accepts_it_and_the_weights_add_up(box):
    box.run("report", SAMPLE, "-o", "x.speedscope.json")
    box.sh(
        f"""NODE_PATH={TESTS.parent}/node_modules node -e '
        const Ajv = require("ajv"), ajv = new Ajv({{strict: false}});
        const schema = require("speedscope/dist/release/file-format-schema.json");
        if (ajv.validate(schema, {{}})) throw "it accepts anything";
        if (!ajv.validate(schema, require("./x.speedscope.json"))) throw ajv.errorsText();'"""
    )
    file = json.loads((box / "x.speedscope.json").read_text())
    stacks = {}
    for thread in file["profiles"]:
        for sample, weight in zip(thread["samples"], thread["weights"]):
            stack = tuple(file["shared"]["frames"][frame]["name"] for frame in sample)
            stacks[stack] = stacks.get(stack, 0) + weight
    expected = box.convert(SAMPLE)
    scale = 1e6 * expected.json["meta"]["interval"]
    assert stacks == {stack: round(weight * scale) for stack, weight in expected.stacks().items()}


def test_the_flame_graphs_boxes_have_their_shares(box):
    (box / "in.folded").write_text(STACKS)
    picture = xml.etree.ElementTree.fromstring(box.run("report", "in.folded", "-f", "svg").out)
    boxes = {g[0].text: g[1].attrib for g in picture.iterfind("{*}g")}
    whole, part = boxes["main (100, 100.00%)"], boxes["parse a file (40, 40.00%)"]
    assert float(part["width"]) / float(whole["width"]) == pytest.approx(0.4, abs=0.001)
    assert float(part["x"]) > float(whole["x"]) and float(part["y"]) > float(whole["y"])


@pytest.mark.parametrize(
    "saved",
    [
        STACKS.replace("\n", "\r\n"),
        STACKS.replace("\n", "\r"),
        "\ufeff" + STACKS,
        "\n\n" + STACKS.replace("\n", "\n \n"),
        STACKS.rstrip(),
        "# made by hand\n" + STACKS.replace(" 30\n", "\t30  \n"),
        STACKS.replace(" 60", " 59.5") + "main;walk;walk;visit;walk 0.5\nunused 0\n",
    ],
)
def test_collapsed_files_as_people_save_them_read_the_same(box, saved):
    (box / "plain").write_bytes(saved.encode())
    (box / "packed").write_bytes(gzip.compress(saved.encode()))
    for name in "plain", "packed":
        lines = box.run("report", name, "-f", "collapsed").out.splitlines()
        assert sorted(lines) == sorted(STACKS.splitlines())


def test_fractions_keep_their_shares(box):
    (box / "in").write_text("m;a 0.2\nm;b 0.4\n")
    assert costs(box, "in") == {"a": (200, 200), "b": (400, 400), "m": (0, 600)}


def test_an_input_is_not_replaced_by_a_report(box):
    (box / "in.txt").write_text(STACKS)
    for command in ["report"], ["diff", "in.txt"]:
        assert "would be lost" in box.run(*command, "in.txt", "-o", "./in.txt", status=1).err
    assert box.sh("./sonde report - -f collapsed <in.txt | wc -l") == "3\n"


def test_a_collapsed_stack_may_look_like_another_format(box):
    for line in "{main};f 1\n", "#<Class>;f 1\n", "f;" * 50000 + "g 1\n":
        (box / "in").write_text(line)
        assert box.run("report", "in", "-f", "collapsed").out == line


@unsanitized
@pytest.mark.parametrize(
    "content, cause",
    [
        (lambda: b"a 1\nb;c\n", "line 2: it does not end in a space and a count"),
        (lambda: b"a 1\nb -1\n", "line 2: its count is negative"),
        (lambda: b"a 2e18\nb 2e18\n", "too large"),
        (lambda: b"a;" * 3_000_000 + b"a 1\n", "a stack of over 2,097,152 frames"),
        (lambda: b"a;" * (40 << 20), "line 1 is longer than 64.0 MiB"),
        (lambda: gzip.compress(b"a;b 1\n" * (20 << 20)), "expands to over 500 times"),
        (lambda: gzip.compress(b"\x0a\x00" * (100 << 20)), "expands to over 500 times"),
        (lambda: gzip.compress(b'{"a":' + b"[" * (8 << 20)), "nested over 64"),
        (lambda: gzip.compress(gzip.compress(b"a 1\n")), "not a profile"),
    ],
)
def test_bad_and_absurd_files_are_refused_under_a_memory_cap(box, content, cause):
    (box / "in").write_bytes(content())
    box.prefix = ["prlimit", f"--as={400 << 20}", "--cpu=10"]
    assert cause in box.run("report", "in", status=1).err


def test_several_inputs_merge(box):
    box.run("report", SAMPLE, "-o", "a.pb.gz")
    once = costs(box, SAMPLE)
    thrice = costs(box, SAMPLE, "a.pb.gz", TESTS / "samples/firefox-v70.json")
    assert thrice == {name: (3 * own, 3 * total) for name, (own, total) in once.items()}

    others = [TESTS / "samples/waits-v1.sonde", TESTS / "samples/labelled-v1.sonde"]
    box.run("report", *others, "-o", "both.json")
    parts = [report(box, path, "--metric", "cpu") for path in others]
    both = report(box, "both.json")
    assert both["metric"] == "cpu" and both["total"] == pytest.approx(
        sum(p["total"] for p in parts)
    )
    assert both["duration"] == pytest.approx(sum(p["duration"] for p in parts))
    assert (
        box.run("report", "both.json", "-f", "labels", "--label", "route=/cart").out.count("/cart")
        == 1
    )

    (box / "c.folded").write_text(STACKS)
    assert (
        "cannot add c.folded: it measures samples"
        in box.run("report", SAMPLE, "c.folded", status=1).err
    )


def test_json_has_what_the_tables_have(box):
    whole = report(box, SAMPLE)
    assert (
        whole["total"]
        == sum(f["self"] for f in whole["functions"])
        == sum(t["total"] for t in whole["threads"])
    )
    first = whole["lines"][0]
    assert (
        f"{first['file']}:{first['line']}"
        in box.run("report", SAMPLE, "-f", "lines").out.splitlines()[1]
    )
    assert len(report(box, SAMPLE, "--limit", "2")["functions"]) == 2 < len(whole["functions"])
    box.run("report", SAMPLE, "--json", "-f", "svg", status=2)


def test_a_newer_version_of_the_firefox_format_is_tried(box):
    profile = json.loads((TESTS / "samples/firefox-v70.json").read_text())
    profile["meta"]["preprocessedProfileVersion"] = 99
    (box / "in").write_text(json.dumps(profile))
    result = box.run("report", "in", "-f", "collapsed")
    assert (
        result.out == (TESTS / "samples/expected.collapsed").read_text()
        and "version 99" in result.err
    )


@needs_root
@needs_samply
def test_samplys_unsymbolicated_profile_gets_names_until_the_binary_changes(box):
    box.cc("split", "-g")
    start = time.monotonic_ns()
    box.sh(f"{TESTS.parent}/bench/samply record -s -o samply.json.gz ./split 0.2")
    elapsed = time.monotonic_ns() - start
    assert box.profile("samply.json.gz").json["meta"]["symbolicated"] is False
    profile = box.convert("samply.json.gz")
    assert profile.weight(*SPLIT_STACK, "heavy", "mix") > 0
    whole = report(box, "samply.json.gz")
    assert 0 < whole["duration"] < elapsed
    half = report(box, "samply.json.gz", "--time-range", f"0-{whole['duration'] / 2e9}")
    assert 0 < half["samples"] < whole["samples"]
    box.cc("split", "-O1")
    profile = box.convert("samply.json.gz")
    assert profile.weight("heavy") == 0 and "no names for split" in profile.err
    assert any(name.startswith("split+0x") for stack in profile.stacks() for name in stack)


def test_a_pprof_file_with_only_addresses_gets_names(box):
    def field(number, value):
        def varint(n):
            return bytes([n & 127 | 128]) + varint(n >> 7) if n > 127 else bytes([n])

        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        return varint(number << 3 | 2) + varint(len(value)) + value

    def message(number, *values):
        return field(number, b"".join(field(n, v) for n, v in enumerate(values, 1)))

    # lld's code is not at its offset in the file.
    box.compile("clang-19 -O2 -g -fuse-ld=lld -Wl,--build-id -w $P/split.c -o split")
    address = int(box.sh("nm split | grep ' heavy$'").split()[0], 16)
    offset, start = (
        int(word, 16) for word in box.sh("readelf -lW split | grep 'R E'").split()[1:3]
    )
    assert offset != start
    texts = [
        "",
        "objects",
        "count",
        str(box / "split"),
        box.sh("readelf -n split | sed -n 's/.*Build ID: //p'").strip(),
    ]
    (box / "in").write_bytes(
        message(1, 1, 2)
        + message(2, 1, 7)
        + message(3, 1, 0x7000 + start, 0x90000, offset, 3, 4)
        + message(4, 1, 1, 0x7000 + address)
        + b"".join(field(6, text.encode()) for text in texts)
    )
    assert costs(box, "in")["heavy"][1] == 7
