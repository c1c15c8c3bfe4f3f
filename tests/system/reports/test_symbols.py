"""Names, lines and inlined frames, against binutils and LLVM."""
import collections
import os
import re

import pytest

from conftest import BRIEF, needs_root, slow
from firefox import having
from phases import record_until_killed
from test_accuracy import SPLIT_STACK
from test_elsewhere import instructions_of, write_profile

SEPARATE = "objcopy --only-keep-debug app app.debug; strip app"
BY_BUILD_ID = """id=$(readelf -n app | sed -n 's/.*Build ID: //p')
    mkdir -p symbols/.build-id/${id:0:2}; mv app.debug symbols/.build-id/${id:0:2}/${id:2}.debug"""
DWZ = "cp app twin; dwz -m shared.debug -M shared.debug app twin"
PACKAGED = (
    "-gsplit-dwarf -O2 $P/naming/inlined.cpp -o app; trap 'rm *.dwo' EXIT; llvm-dwp-19 -e app -o"
)
COUNT_DISTINCT = (
    "app::count_distinct(std::vector<unsigned int, std::allocator<unsigned int> > const&)"
)
# How `reference` is compiled, and how `app` is made from it.
VARIANTS = {
    "dwarf4": ("g++ -gdwarf-4", ""),
    "dwarf5": ("g++ -gdwarf-5", ""),
    "non-pie": ("g++ -g -no-pie", ""),
    "clang4": ("clang++-19 -gdwarf-4", ""),
    "clang5": ("clang++-19 -gdwarf-4", "clang++-19 -gdwarf-5 -O2 $P/naming/inlined.cpp -o app"),
    "compressed": ("g++ -g", "objcopy --compress-debug-sections app"),
    "zstd": ("g++ -g", "objcopy --compress-debug-sections=zstd app"),
    "dwarf2": ("g++ -gdwarf-2", ""),
    "dwarf64": ("g++ -g", "g++ -g -gdwarf64 -O2 $P/naming/inlined.cpp -o app"),
    "dwo-types": (
        "g++ -g",
        "g++ -g -gsplit-dwarf -fdebug-types-section -O2 $P/naming/inlined.cpp -o app",
    ),
    "debuglink": ("g++ -g", f"{SEPARATE}; objcopy --add-gnu-debuglink=app.debug app"),
    "debuglink-crc": (
        "g++ -g -Wl,--build-id=none",
        f"{SEPARATE}; objcopy --add-gnu-debuglink=app.debug app",
    ),
    "build-id": ("g++ -g", f"{SEPARATE}; {BY_BUILD_ID}"),
    "dwz": ("g++ -g", DWZ),
    "dwz5": ("g++ -g", DWZ.replace("dwz", "dwz --dwarf-5")),
    "dwo4": ("g++ -g", "g++ -gdwarf-4 -gsplit-dwarf -O2 $P/naming/inlined.cpp -o app"),
    "dwp4": ("g++ -g", f"g++ -gdwarf-4 {PACKAGED} app.dwp"),
    "dwp5": ("clang++-19 -gdwarf-4", f"clang++-19 -gdwarf-5 {PACKAGED} symbols/app.dwp"),
    "dwo5": ("g++ -g", "g++ -gdwarf-5 -gsplit-dwarf -O2 $P/naming/inlined.cpp -o app"),
}


def build(box, variant):
    compiler, change = VARIANTS[variant]
    box.compile(f"{compiler} -O2 $P/naming/inlined.cpp -o reference")
    # Debug info names .dwo files by the folder in which they were compiled.
    box.sh(f"mkdir symbols; cp reference app; {change}")


def our_levels(profile):
    """Maps each address in `app` to its (function, file, line), outermost first."""
    frames, strings = profile.shared["frameTable"], profile.shared["stringArray"]
    extra = profile.json["meta"]["sonde"]["linesInOtherFiles"]
    elsewhere = {extra[i]: (strings[extra[i + 1]], extra[i + 2]) for i in range(0, len(extra), 3)}
    levels = collections.defaultdict(list)
    for i in sorted(range(frames["length"]), key=frames["inlineDepth"].__getitem__):
        source = profile.shared["funcTable"]["source"][frames["func"][i]]
        if source is not None and profile.json["libs"][frames["lib"][i]]["name"] == "app":
            place = (strings[profile.shared["sources"]["filename"][source]], frames["line"][i] or 0)
            levels[frames["address"][i]].append((profile.name(i), *elsewhere.get(i, place)))
    return levels


def addr2line(box, addresses, program="addr2line"):
    output = box.sh(f"{program} -a -f -i -C -e reference {' '.join(map(hex, addresses))}")
    for block in re.split(r"^0x[0-9a-f]+\n", output, flags=re.M)[1:]:
        lines = block.splitlines()
        places = [re.match(r"(.*):(\d+|\?)", line) for line in lines[1::2]]
        yield [
            (name, os.path.normpath(p[1]), int(p[2].replace("?", "0")))
            for name, p in zip(lines[::2], places)
        ][::-1]


def sample_every_instruction(box, base):
    """Returns a profile with a sample at each instruction of `app`."""
    build_id = box.sh("readelf -n app | sed -n 's/.*Build ID: //p'").strip()
    library = {"path": str(box / "app"), "codeId": build_id}
    write_profile(box, library, instructions_of(box, "reference", base))
    return box.convert("in.json", "--symbol-dir", "symbols")


@pytest.mark.parametrize(
    "variant", [pytest.param(v, marks=[slow] * v.endswith("4")) for v in VARIANTS]
)
def test_lines_and_inlined_frames_agree_with_addr2line(box, variant):
    build(box, variant)
    base = 0x400000 if variant == "non-pie" else 0
    if variant == "debuglink-crc":
        # Without a build id, only the recorder can tell which binary has run.
        profile = box.record("./app")
    else:
        profile = sample_every_instruction(box, base)
        assert len(our_levels(profile)) > 300
    ours = our_levels(profile)
    assert max(map(len, ours.values())) >= 3
    addresses = [base + address for address in ours]
    answers = addr2line(box, addresses), addr2line(box, addresses, "llvm-addr2line-19")
    for levels, theirs, llvms in zip(ours.values(), *answers, strict=True):
        assert [line for _, _, line in levels] == [line for _, _, line in theirs]
        # In DWARF 5, binutils 2.40 has the wrong file until a sequence of lines names one.
        for (_, file, line), (_, their_file, _) in zip(levels, llvms, strict=True):
            assert file == their_file or line == 0
        for (name, _, _), (their_name, _, _) in zip(levels, theirs):
            # Where there is no linkage name addr2line gives a bare one, or its outer function's.
            if (len(levels) == 1 or their_name != theirs[0][0]) and their_name[:2] != "_Z":
                assert their_name.split(" [clone")[0] in name or their_name.split("<")[0] in name
    assert profile.weight(COUNT_DISTINCT)
    assert "warning" not in profile.err


@pytest.mark.parametrize(
    "variant, damage, warning",
    [
        ("dwz", "rm shared.debug", "dwz file shared.debug is missing"),
        ("dwo5", "rm *.dwo", ".dwo file"),
        ("dwo5", "for f in *.dwo; do rm $f; mkfifo $f; done", ".dwo file"),
    ],
)
def test_missing_debug_info_gives_a_warning_and_is_not_cached(box, variant, damage, warning):
    build(box, variant)
    box.sh(f"mkdir kept; cp *.dwo shared.debug kept || true; {damage}")
    record_until_killed(box, "./app", COUNT_DISTINCT, 50)
    report = box.run("report", "profile.json.gz.sonde", "--format", "collapsed")
    assert (
        warning in report.err
        and "app::count_distinct" in report.out
        and "operator[]" not in report.out
    )
    box.sh("cp --remove-destination kept/* .")
    assert "operator[]" in box.run("report", "profile.json.gz.sonde", "--format", "collapsed").out


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_file_of_another_build_is_not_used(box, build_id):
    box.cc("split", f"-g -Wl,--build-id={build_id}", "app")
    box.sh(f"{SEPARATE}; objcopy --add-gnu-debuglink=app.debug app")
    box.cc("split", f"-g -Wl,--build-id={build_id} -Dheavy=other", "app.debug")
    profile = box.record("./app", BRIEF)
    assert profile.weight("other") == profile.weight("work") == 0 < profile.weight()


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-g -fuse-ld=mold"])
def test_lines_of_code_that_the_linker_dropped_are_not_given_to_live_code(box, flags):
    dropped = ["volatile int v;", "void dropped(void) {", *["v += v * 3;"] * 2000, "}"]
    live = "int main(void) { for (int i = 0; i < 30000000; i++) v += v * 5; }"
    sources = {"gc.c": "\n".join([*dropped, live])}
    box.compile(f"gcc -O1 {flags} -ffunction-sections -Wl,--gc-sections gc.c -o app", sources)
    levels = our_levels(box.record("./app"))
    assert {line for (_, _, line), in levels.values()} == {len(dropped) + 1}


def test_two_inlined_lambdas_are_two_functions(box):
    box.compile("g++ -O2 -g $P/naming/lambdas.cpp -o app")
    stacks = box.record("./app").stacks()
    assert len({stack[-1] for stack in stacks if stack and "operator()" in stack[-1]}) == 2


def test_mini_debug_info_names_a_stripped_binary(box):
    box.cc("split")
    box.sh(
        "objcopy --only-keep-debug split mini; xz mini; strip split;"
        "objcopy --add-section .gnu_debugdata=mini.xz split"
    )
    assert box.record("./split", BRIEF).weight(*SPLIT_STACK, "heavy") > 0


def test_a_stripped_binary_has_one_entry_for_each_function_and_no_near_names(box):
    box.cc("split", "-Wl,-z,now,--export-dynamic-symbol=medium")
    starts = {
        words[2]: f"split+{int(words[0], 16):#x}"
        for words in map(str.split, box.sh("nm --defined-only split").splitlines())
    }
    # The same build id and path first, so that a careless cache would serve the names.
    assert box.record("./split", BRIEF).weight("heavy")
    box.sh("strip split")
    work, expected = starts["work"], {starts["heavy"], "medium", starts["light"]}
    stacks = box.record_until(having(5, *expected), "./split", "0").stacks()
    callees = {s[s.index(work) + 1] for s in stacks if work in s[:-1]}
    # The others read the clock, or look for the file that holds the program.
    leaves = {name for name in callees if not re.search("clock_gettime|access", name)}
    assert leaves - {starts.get("cpu_now")} == expected


def test_the_cache_is_private_and_changes_no_answer(box):
    build(box, "dwarf5")
    record_until_killed(box, "./app", COUNT_DISTINCT, 50)
    reports = [
        box.run("report", "profile.json.gz.sonde", "--format", "lines", "--limit", "0").out
        for _ in range(2)
    ]
    assert reports[0] == reports[1] and "stl_algo.h:" in reports[0]
    assert (box / "cache/symbols").stat().st_mode & 0o777 == 0o700
    assert any(b"count_distinct" in file.read_bytes() for file in (box / "cache/symbols").iterdir())


@needs_root
def test_root_gets_lines_from_another_users_binary(box):
    build(box, "dwo5")
    box.sh("chown 65534 app *.dwo")
    assert max(map(len, our_levels(box.record("./app")).values())) >= 3


@pytest.mark.parametrize("output", ["saved.json.gz", "saved.sonde"])
def test_a_saved_profile_needs_no_binaries(box, output):
    box.cc("split", "-g")
    box.run("record", "-o", output, "./split", BRIEF)
    box.sh("rm -r split cache")
    report = box.run("report", output, "--format", "lines")
    assert re.search(r"split\.c:\d+  mix", report.out) and "warning" not in report.err
