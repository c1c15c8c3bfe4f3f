"""Real logs of Event Tracing for Windows, and their symbols."""
import gzip
import json
import os
import pathlib
import struct
import uuid

import pytest

from conftest import needs_profiler_cli, unsanitized
from test_elsewhere import build_dll, instructions_of, site  # noqa: F401

DATA = pathlib.Path(os.environ.get("SONDE_TEST_DATA", "")) / "etl"
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="SONDE_TEST_DATA does not name PerfView's traces"
)


@needs_data
@needs_profiler_cli
@unsanitized
@pytest.mark.parametrize(
    "name, samples, system",
    [("net.4.5.2.x64.etl", 6320, "6.2.9200"), ("net.4.5.x86.etl.gz", 4854, "6.1.7601")],
)
def test_perfviews_traces(box, name, samples, system):
    err = box.run("import", DATA / name).err
    assert f"{samples:,} samples" in err and f"Windows {system}" in err
    profile = box.profile()
    assert profile.count() == samples and profile.cut() < 0.2 * samples
    ntdll = next(lib for lib in profile.json["libs"] if lib["name"] == "ntdll.dll")
    assert ntdll["path"].startswith("C:\\Windows") and len(ntdll["breakpadId"]) == 33
    assert any("/GarbageCollection" in name or "task" in name for name, _ in profile.markers())
    with box.firefox_profiler():
        assert "test." in box.sh("profiler-cli profile info").lower()


@needs_data
@unsanitized
def test_filters_options_and_compiled_methods(box):
    def report(*options):
        return json.loads(box.run("report", DATA / "net.4.5.2.x64.etl", "--json", *options).out)

    one = report("--name", "(?i)^test")
    assert {thread["pid"] for thread in one["threads"]} == {3676}
    assert report("--pid", "3676")["samples"] == one["samples"] < 6320
    top = one["functions"][0]
    assert (top["library"], top["function"]) == ("[jit]", "System.DateTime.GetDatePart")
    box.run("import", DATA / "net.4.5.2.x64.etl", "--override-arch", "arm64", "-o", "a.pb.gz")
    libraries = [lib for lib in box.convert("a.pb.gz").json["libs"] if lib["name"] == "clr.dll"]
    assert {(lib["arch"], lib["debugName"]) for lib in libraries} == {("aarch64", "clr.pdb")}


@needs_data
@unsanitized
@pytest.mark.parametrize("name", ["net.4.5.2.x64.etl", "net.4.5.x86.etl.gz"])
def test_a_cut_file_gives_what_it_holds(box, name):
    data = (DATA / name).read_bytes()
    (box / "cut.etl").write_bytes(data[: len(data) // 2])
    profile = box.convert("cut.etl")
    assert "cut short" in profile.err and 500 < profile.count() < 6320


@needs_data
def test_an_event_that_describes_itself_and_a_second_log(box):
    single = DATA / "SelfDescribingSingleEvent.etl"
    box.run("import", single, "--user-etl", single)
    assert box.profile().markers() == [("MySource/TestEvent", "b=Hello, c=World!")] * 2
    (box / "other").write_bytes(gzip.compress(single.read_bytes()))
    assert "gzipped" in box.run("import", single, "--user-etl", "other", status=1).err
    other = DATA / "net.4.5.2.x64.etl"
    assert "another time" in box.run("import", single, "--user-etl", other, status=1).err
    (box / "stacks").write_text("a 1\n")
    assert "for ETW's logs" in box.run("import", "stacks", "--user-etl", single, status=1).err


def write_log(box, library, address, is_merged):
    """A log with one sample in `library`."""

    def kernel(group, opcode, payload):
        return (
            struct.pack("<HBBHBBIIQQ", 3, 2, 0xC0, 32 + len(payload), opcode, group, 0, 0, 1, 0)
            + payload
        )

    base, code_id, debug_id = 0x10000000, library["codeId"], library["breakpadId"]
    header = bytes(16) + b"\1" + bytes(239) + struct.pack("<QQII", 1000, 0, 1, 0)
    image = struct.pack("<QQIII28x", base, int(code_id[8:], 16), 8, 0, int(code_id[:8], 16))
    events = [
        kernel(0, 0, header),
        kernel(5, 3, struct.pack("<II", 8, 12)),
        kernel(20, 3, image + "D:\\shapes.dll\0".encode("utf-16-le")),
        kernel(15, 46, struct.pack("<QII", base + address, 12, 1)),
    ]
    if is_merged:
        ids = (
            struct.pack("<QI", base, 8)
            + uuid.UUID(debug_id[:32]).bytes_le
            + struct.pack("<I", int(debug_id[32:], 16))
        )
        provider = uuid.UUID("b3e675d7-2554-4f18-830b-2762732560de").bytes_le
        payload = ids + b"shapes.pdb\0"
        events.append(
            struct.pack("<HBBBxxxIIQ16s8x", 48 + len(payload), 0x14, 0xC0, 36, 0, 0, 1, provider)
            + payload
        )
    body = b"".join(event + bytes(-len(event) % 8) for event in events)
    (box / "a.etl").write_bytes(struct.pack("<I44xI20x", 72 + len(body), 72 + len(body)) + body)


@pytest.mark.parametrize("is_merged", [True, False], ids=["merged", "unmerged"])
def test_names_come_from_a_folder_or_the_symbol_path(box, site, is_merged):  # noqa: F811
    library = build_dll(box)
    write_log(box, library, instructions_of(box, "built/shapes.dll", 0x10000000)[0], is_merged)
    assert "no names for shapes.dll" in box.run("report", "a.etl").err
    assert "shapes::" in box.run("report", "a.etl", "--symbol-dir", "built").out
    pdb, dll = f"site/shapes.pdb/{library['breakpadId']}", f"site/shapes.dll/{library['codeId']}"
    box.sh(f"mkdir -p {pdb} {dll}; mv built/shapes.pdb {pdb}; mv built/shapes.dll {dll}")
    for path in f"srv*{box.path}/kept*{site.url}", f"nowhere;{box.path}/kept":
        box.env["_NT_SYMBOL_PATH"] = path
        assert "portable.cpp" in box.run("report", "a.etl", "-f", "lines").out
