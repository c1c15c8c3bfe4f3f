"""The unwind rules of arm64 and of Mach-O at each instruction, against LLVM's tools."""
import re
import subprocess

import pytest

from conftest import LIBRARIES

SOURCES = "$P/unwinding/frames.c $P/unwinding/leaves.c"
BASE = 1 << 32


def rules(box, file, addresses, *mode):
    """By address: the CFA's base and offset, and the slots of the return address and of fp."""
    lines = subprocess.run(
        [LIBRARIES.parent / "bin/print_rules", box / file, *mode],
        input="".join(f"{address:x}\n" for address in addresses),
        capture_output=True,
        text=True,
        check=True,
    ).stdout.splitlines()
    return [tuple(line.split()) for line in lines]


def disassemble(box, file, base=0):
    """Each function's instructions, as their addresses, operations and operands."""
    functions = {}
    for line in box.sh(f"llvm-objdump-19 -d --no-show-raw-insn {file}").splitlines():
        if title := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            code = functions[title[1]] = []
        elif found := re.match(r" *([0-9a-f]+): \s*(\S+)\s*(.*)", line):
            code.append((int(found[1], 16) - base, found[2], found[3]))
    return functions


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fomit-frame-pointer", "-Os"])
def test_arm64_code_without_tables_gets_the_rules_that_its_tables_had(box, flags):
    box.compile(
        f"clang-19 --target=aarch64-linux {flags} -mbranch-protection=standard -fno-jump-tables"
        f" -fasynchronous-unwind-tables -mno-outline -nostdlib -static-pie -fuse-ld=lld"
        f" -e start {SOURCES} -o a"
    )
    code = [row for function in disassemble(box, "a").values() for row in function]
    addresses = [row[0] for row in code]
    assert len(addresses) > 200
    both = zip(code, rules(box, "a", addresses), rules(box, "a", addresses, "inferred"))
    for row, table, inferred in both:
        assert "?" not in (table[0], inferred[0]), row
        assert table[0] != inferred[0] or table[1] == inferred[1], row
        # A table may tell of a store or a load a few instructions late.
        assert all("-" in pair or pair[0] == pair[1] for pair in zip(table[2:], inferred[2:])), row
        assert row[1] not in ("bl", "blr", "ret") or table[2:] == inferred[2:], row


def link_for_macos(box, cpu, flags, sources=None):
    box.compile(
        f"clang-19 --target={cpu}-apple-macos13 {flags} -fno-stack-protector -fno-stack-check"
        f" -c {SOURCES}; ld64.lld-19 -arch {cpu} -platform_version macos 13 13 -e _start *.o -o a",
        sources,
    )
    return disassemble(box, "a", BASE)


def frame_sizes(code, cpu, base=BASE):
    """How far the CFA lies above the stack pointer at each instruction that direct branches reach.
    None where that varies."""
    at = {row[0]: i for i, row in enumerate(code)}
    sizes, pending = {}, [(0, 8 if cpu == "x86_64" else 0, None)]
    while pending:
        i, size, frame = pending.pop()
        while i < len(code) and code[i][0] not in sizes:
            address, operation, operands = code[i]
            sizes[address] = size, frame
            text, change = f"{operation} {operands}", 0
            if found := re.match(r"(add|sub)q? (?:\$|sp, sp, #)(\w+)(, %rsp|, lsl #12|$| )", text):
                if cpu == "arm64" or "%rsp" in found[3]:
                    change = int(found[2], 0) << (12 if "lsl" in found[3] else 0)
                    change *= 1 if found[1] == "sub" else -1
            elif found := re.search(r"\[sp(?:, #(-\w+)\]!|\], #(\w+))", text):
                change = -int(found[1] or found[2], 0)
            elif re.match("push|pop", text):
                change = 8 if text.startswith("push") else -8
            elif found := re.match(r"movq %rsp, %rbp|mov x29, sp|add x29, sp, #(\w+)", text):
                frame = size - int(found[1] or "0", 0)
            elif found := re.match(
                r"movq %rbp, %rsp|mov sp, x29|(?:leaq -|sub sp, x29, #)(\w+)(\(%rbp\), %rsp|$| )",
                text,
            ):
                size = frame + int(found[1] or "0", 0)
            elif re.match(r"\w+ (.*, %rsp$|sp, )", text):
                size = None
            size = size if size is None else size + change
            if re.match(r"popq %rbp|ldp x29", text):
                frame = None
            target = re.search(r"0x(\w+) <", operands)
            if target and not re.match("call|bl", text) and int(target[1], 16) - base in at:
                if re.match(r"j|b\b|cb|tb", text):
                    pending.append((at[int(target[1], 16) - base], size, frame))
            if re.match(r"ret|jmp|b |br ", text):
                break
            i += 1
    return sizes


BUILDS = ["-O0", "-O2", "-O2 -fomit-frame-pointer", "-O2 -Xclang -femit-dwarf-unwind=always"]


@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize("cpu", ["x86_64", "arm64"])
def test_mach_o_has_the_true_frame_at_every_instruction(box, cpu, flags):
    checked = 0
    for name, code in link_for_macos(box, cpu, f"{flags} -fno-jump-tables").items():
        sizes = frame_sizes(code, cpu)
        for (address, (size, frame)), rule in zip(sizes.items(), rules(box, "a", sizes)):
            assert rule[0] != "?" and int(rule[1]) == (size if rule[0] == "sp" else frame), (
                name,
                hex(address),
                rule,
                size,
                frame,
            )
            checked += 1
        calls = [code[i + 1][0] for i, row in enumerate(code[:-1]) if re.match("call|bl", row[1])]
        for after, rule in zip(calls, rules(box, "a", [a - 1 for a in calls], "calls")):
            assert int(rule[1]) == sizes[after][rule[0] == "fp"] and rule[2] == "-8", name
    assert checked > 200


@pytest.mark.parametrize("cpu", ["x86_64", "arm64"])
def test_compact_entries_are_those_that_llvm_reads(box, cpu):
    # Enough of them, and of encodings, for several pages with encodings of their own.
    source = "".join(
        f"int f{i}(int x) {{ volatile char pad[{200 + i % 220 * 16}]; return pad[x]; }}\n"
        for i in range(2500)
    )
    link_for_macos(box, cpu, "-O1 -fomit-frame-pointer many.c", {"many.c": source})
    listing = box.sh("llvm-objdump-19 --unwind-info a")
    pages = listing[listing.index("Second level indices") :]
    expected = re.findall(r"function offset=(\w+), encoding(?:\[\d+\])?=(\w+)", pages)
    found = [(int(a), int(b)) for a, b in rules(box, "a", [], "entries")]
    assert pages.count("Second level index[") > 1
    assert found[:-1] == [(int(a, 0), int(b, 0)) for a, b in expected]
    assert {encoding >> 24 & 15 for _, encoding in found} >= ({2, 3} if cpu == "x86_64" else {2})
