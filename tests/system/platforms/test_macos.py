"""The builds for macOS. Nothing here can run them, so these look at what the linker made."""
import re
import subprocess

import pytest

from conftest import LIBRARIES, TESTS, unsanitized
from test_rules import disassemble, frame_sizes, rules

pytestmark = unsanitized
API = set(
    re.findall(
        r"^SONDE_API .*?(sonde_\w+)\(", (TESTS.parent / "include/sonde/sonde.h").read_text(), re.M
    )
)


@pytest.fixture(params=["arm64", "x86_64"])
def built(request):
    folder = LIBRARIES.parent.parent / f"macos-{request.param}"
    if not (folder / "bin/sonde").exists():
        pytest.skip("it is not built; scripts/test macos does that, if there is micromamba")
    return folder


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize("name", ["sonde", "sonde-preload", "sonde-heap"])
def test_a_library_has_the_api_and_needs_only_the_system(built, name):
    library = built / f"lib/lib{name}.dylib"
    exports = output_of("llvm-objdump-19", "--macho", "--exports-trie", library)
    assert set(re.findall(r" _(sonde_\w+)", exports)) == API
    needed = output_of("llvm-objdump-19", "--macho", "--dylibs-used", library).splitlines()[1:]
    assert [line.split()[0] for line in needed if name not in line] == [
        "/usr/lib/libSystem.B.dylib"
    ]


def interposed(library):
    binds = output_of("llvm-objdump-19", "--macho", "--bind", library)
    return set(re.findall(r"__interpose .* _(\w+)", binds))


def test_only_the_inserted_libraries_interpose(built):
    assert interposed(built / "lib/libsonde.dylib") == set()
    assert interposed(built / "lib/libsonde-preload.dylib") == {"execve", "_exit", "_Exit"}
    heap = built / "lib/libsonde-heap.dylib"
    assert interposed(heap) > {"malloc", "free", "malloc_zone_malloc", "malloc_type_malloc"}
    # macOS 13 lacks these, and dyld's own thread variables would call malloc.
    imports = output_of("llvm-nm-19", "-m", "-u", heap)
    assert all("weak external" in line for line in imports.splitlines() if "malloc_type" in line)
    assert "__sonde_tls" in output_of("llvm-objdump-19", "--section-headers", heap)


def test_the_rules_for_a_library_of_another_linker(box, built):
    cpu = built.name.removeprefix("macos-")
    library = built / "lib/libsonde.dylib"
    frames = {}
    for code in disassemble(box, library).values():
        frames |= frame_sizes(code, cpu, 0)
    found = zip(frames.items(), rules(box, library, frames))
    wrong = [
        hex(address)
        for (address, sizes), rule in found
        if rule[0] == "?" or sizes[rule[0] == "fp"] not in (int(rule[1]), None)
    ]
    assert len(frames) > 100_000 and len(wrong) < len(frames) / 200, wrong[:50]
