"""The instructions, targets and lines of sonde annotate, against binutils and LLVM's tools."""
import json
import re

import pytest

from test_elsewhere import build_dll, instructions_of, mach_o_library, write_profile

SOURCE = """
int elsewhere(int);
int table[100];
static inline int clamp(int n) { return n < 0 ? 0 : n; }
__attribute__((noinline)) static int helper(int n) { return table[n & 63] * n; }
int work(int count, unsigned flags) {
    int sum = 0;
    for (int i = 0; i < count; i++) {
        if (flags & 4) sum += elsewhere(i);
        if (table[i]) sum += clamp(helper(sum));
    }
    return helper(sum);
}
"""
LINKED = "clang-19 -O2 -g -nostdlib -fuse-ld=lld -Wl,--build-id code.c -o code"
BUILDS = {
    "x86_64": f"{LINKED} -shared -fPIC",
    "x86_64, without a PLT": f"{LINKED} -shared -fPIC -fno-plt",
    "x86_64, at a fixed address": f"{LINKED} -static -fno-pic -Wl,-ework,--defsym=elsewhere=work",
    "arm64": f"{LINKED} -shared -fPIC --target=aarch64-linux-gnu",
}


def annotate_work(box, address):
    """The instructions of work() in the file `code`, for a profile with a sample at `address`."""
    headers = box.sh("readelf -lnW code")
    base = int(re.search(r"LOAD +\S+ (\S+)", headers)[1], 16)
    build_id = re.search(r"Build ID: (\w+)", headers)[1]
    library = {"name": "code", "path": str(box / "code"), "codeId": build_id}
    write_profile(box, library, [int(address, 16) - base])
    return json.loads(box.run("annotate", "work", "in.json", "--json").out)["instructions"]


def test_prefixes_belong_to_their_instructions_and_a_cold_part_is_named_so(box):
    source = """
        __thread int own;
        __attribute__((cold, noreturn)) void fail(int);
        int work(int* shared) {
            if (__atomic_fetch_add(shared, own, __ATOMIC_SEQ_CST) < 0) fail(own);
            __asm__ volatile("rep stosb");
            return own;
        }"""
    box.compile("gcc -O2 -g -shared -fPIC code.c -o code", {"code.c": source})
    dump = box.sh("objdump --disassemble=work --no-show-raw-insn code")
    theirs = re.findall(r"^ *([0-9a-f]+):\t", dump, re.M)
    ours = annotate_work(box, theirs[0])
    assert [row["address"] for row in ours] == [f"0x{address}" for address in theirs]
    assert {"lock xadd", "rep stosb"} < {" ".join(row["text"].split()[:2]) for row in ours}
    assert {"__tls_get_addr@plt", "work [another part]"} < {row["target"] for row in ours}


@pytest.mark.parametrize("build", BUILDS)
def test_instructions_targets_and_lines_are_those_of_llvms_tools(box, build):
    box.compile(BUILDS[build], {"code.c": SOURCE})
    syntax = "-M intel" if "x86" in build else ""
    dump = box.sh(f"llvm-objdump-19 --disassemble-symbols=work --no-show-raw-insn {syntax} code")
    theirs = re.findall(r"^ *([0-9a-f]+): +\t(\S+)(.*)", dump, re.M)
    while theirs[-1][1] in ("nop", "int3"):
        theirs.pop()  # The padding after the function.
    ours = annotate_work(box, theirs[3][0])
    assert [(row["address"], row["text"].split()[0]) for row in ours] == [
        (f"0x{address}", mnemonic) for address, mnemonic, _ in theirs
    ]
    assert [bool(row["self"]) for row in ours] == [i == 3 for i in range(len(ours))]
    for row, (_, mnemonic, operands) in zip(ours, theirs):
        target = re.search(r"(0x\w+) <([^>+]+)[^>]*>$", operands)
        if target and "[" not in operands:
            assert row["text"].endswith(target[1])
            is_call = mnemonic in ("call", "bl")
            if mnemonic != "adrp" and target[2] == "work" and not is_call:
                assert row["jump"] == target[1]
    named = {row["target"] for row in ours} - {None, "table"}
    outside = {"without": "elsewhere", "fixed": "work"}
    assert named == {"helper", next((v for k, v in outside.items() if k in build), "elsewhere@plt")}
    assert sum(row["jump"] is not None for row in ours) >= 3

    places = box.sh(
        "llvm-symbolizer-19 --output-style=JSON --obj=code "
        + " ".join(row["address"] for row in ours)
    )
    assert [
        [(level["function"], level["line"] or 0) for level in row["source"]] for row in ours
    ] == [
        [(level["FunctionName"], level["Line"]) for level in reversed(answer["Symbol"])]
        for answer in json.loads(places)
    ]


def assert_areas_have_these_instructions(box, addresses, base):
    """portable.cpp has two functions named area. `addresses` are all that its binary has."""
    for choice in "1", "2":
        options = "--choose", choice, "--symbol-dir", ".", "--json"
        area = json.loads(box.run("annotate", "area", "in.json", *options).out)
        sampled = [row for row in area["instructions"] if row["self"]]
        assert {int(row["address"], 16) - base for row in sampled} < set(addresses)
        assert area["self"] == area["total"] == len(sampled) * sampled[0]["self"]
        assert {row["file"].rsplit("/")[-1] for row in area["lines"] if row["line"]} == {
            "portable.cpp"
        }


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_a_windows_library_is_annotated(box, cpu):
    library = build_dll(box, cpu)
    addresses = instructions_of(box, "built/shapes.dll", 0x10000000)
    write_profile(box, library, addresses)
    assert_areas_have_these_instructions(box, addresses, 0x10000000)


def test_a_macos_program_is_annotated(box):
    box.compile(
        """clang++-19 --target=arm64-apple-macos11 -O2 -g -c $P/portable.cpp
        ld64.lld-19 -arch arm64 -platform_version macos 11 11 \\
            -e __ZN6shapes4areaEii portable.o -o app
        dsymutil-19 app"""
    )
    addresses = instructions_of(box, "app", 1 << 32)
    write_profile(box, mach_o_library(box, "app", "app"), addresses)
    assert_areas_have_these_instructions(box, addresses, 1 << 32)
