"""The unwinder on Windows' tables, at every instruction that real code executes."""
import pytest

from conftest import LIBRARIES, unsanitized
from test_elsewhere import instructions_of, levels, library_of, write_profile

pytestmark = unsanitized


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer", "-Os"])
@pytest.mark.parametrize(
    "compiler", ["clang-19 --target=x86_64-pc-windows-msvc", "x86_64-w64-mingw32-gcc-posix"]
)
def test_every_step_has_its_true_stack(box, compiler, flags):
    box.compile(
        f"""{compiler} {flags} -c $P/unwinding/frames.c -o frames.o
        clang-19 --target=x86_64-pc-windows-msvc -c $P/unwinding/frames.s -o by_hand.o
        lld-link-19 /lldmingw /dll /entry:start /base:0x10000000 /out:frames.dll *.o"""
    )
    steps, deepest, *wrong = box.sh(f"{LIBRARIES.parent}/bin/step_pe frames.dll").split()
    assert wrong == []
    assert int(steps) > 400 and int(deepest) >= 10


@pytest.mark.parametrize("names", ["/export:whole", "/debug"])
def test_chained_parts_have_their_functions_name(box, names):
    box.compile(
        f"""clang-19 --target=x86_64-pc-windows-msvc -c $P/unwinding/chained.s
        lld-link-19 /dll /noentry /base:0x10000000 /out:chained.dll {names} chained.o"""
    )
    library = library_of(box, "chained.dll")
    addresses = instructions_of(box, "chained.dll", 0x10000000)
    write_profile(box, library, addresses)
    found = levels(box, "--symbol-dir", ".")
    unnamed = "other" if names == "/debug" else "chained.dll+0x1008"
    assert [found[address][0][0] for address in addresses] == ["whole"] * 4 + [unnamed, "whole"]
