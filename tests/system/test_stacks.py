"""Whole stacks from every kind of binary and frame, and visible cuts where that is impossible."""
import re

import pytest

from test_accuracy import SPLIT_STACK

NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
LAYOUTS = {
    "non-pie": "-no-pie -fno-pie",
    "static": "-static",
    "static-pie": "-static-pie",
    "lld": "-fuse-ld=lld -B/usr/lib/llvm-19/bin",
    "mold": "-fuse-ld=mold",
    "no-build-id": "-Wl,--build-id=none",
    "no-header": "-Wl,--no-eh-frame-hdr",
    "debug-frame": f"-g {NO_TABLES}",
    "compressed-debug-frame": f"-g -gz {NO_TABLES}",
    "frame-pointers": f"-fno-omit-frame-pointer {NO_TABLES}",
}


def assert_nearly_all(profile, *run):
    """Starting and exiting take a few samples, whatever the length of the run."""
    assert profile.weight() > 100
    assert profile.weight(*run) >= profile.weight() - 12, profile.stacks().most_common(5)
    assert profile.cut() <= 2, profile.err


@pytest.mark.parametrize("layout", LAYOUTS)
def test_stacks_are_whole_in_every_layout(box, layout):
    box.cc("split", LAYOUTS[layout])
    profile = box.record("./split", "0.4")
    assert_nearly_all(profile, *SPLIT_STACK)
    assert profile.weight("work", "heavy") == profile.weight("heavy") > 0.4 * profile.weight()
    assert profile.weight("_start") >= profile.weight("main")


def test_debug_frame_in_a_separate_file_is_used(box):
    box.cc("split", f"-g {NO_TABLES}")
    box.sh(
        "objcopy --only-keep-debug split split.dbg; strip split;"
        "objcopy --add-gnu-debuglink=split.dbg split"
    )
    assert_nearly_all(box.record("./split", "0.4"), *SPLIT_STACK)


def test_code_with_neither_table_nor_frame_pointer_is_cut_not_guessed(box):
    box.cc("split", NO_TABLES)
    profile = box.record("./split", "0.4")
    assert profile.weight("[cut: no unwind info]", "work", "heavy") == profile.weight("heavy") > 100


@pytest.mark.parametrize(
    "kind, stack",
    [
        ("vdso", ("main", "vdso")),
        ("signal", ("main", "signalled", "interrupted")),
        ("noreturn", ("main", "ends_in_call", "never_returns", "leaf")),
        ("realigned", ("main", "realigned", "leaf")),
    ],
)
def test_awkward_frames(anyone, kind, stack):
    anyone.cc("awkward")
    profile = anyone.record("./awkward", kind)
    assert_nearly_all(profile, *stack)
    if kind == "signal":
        assert_nearly_all(profile, "handler", "leaf")
    if kind == "vdso":
        assert "[vdso]" in [library["name"] for library in profile.json["libs"]]
    if kind == "realigned":
        assert "DW_CFA_def_cfa_expression (DW_OP_breg6" in anyone.sh("readelf -wf awkward")


@pytest.mark.parametrize(
    "linker", ["", LAYOUTS["lld"], LAYOUTS["mold"], "-fcf-protection -Wl,-z,ibtplt"]
)
def test_plt_stubs_are_named_and_unwound(box, linker):
    box.cc("awkward", f"-fno-builtin {linker}")
    profile = box.record("--rate", "4000", "./awkward", "plt")
    stubs = {
        stack: weight
        for stack, weight in profile.stacks().items()
        if stack and re.match(r"abs[@$]plt", stack[-1])
    }
    assert sum(stubs.values()) > 0.9 * profile.weight()
    assert all(stack[-3:-1] == ("main", "plt") for stack in stubs)
    assert profile.cut() <= 4


@pytest.mark.parametrize("arguments", [["2000"], ["5", "200000"]], ids=["deep", "large-frame"])
def test_a_stack_deeper_than_the_copy_is_marked_and_counted(box, arguments):
    box.cc("split")
    profile = box.record("./split", "0.4", *arguments)
    assert profile.cut("deeper than the stack copy") >= profile.weight("work") > 100
    assert profile.weight("main") <= 5
    counted = re.search(r"cut: (\d+) stacks \(.*\): deeper than the stack copy", profile.err)
    assert int(counted[1]) == pytest.approx(profile.cut("deeper"), rel=0.1)


def test_a_stack_that_an_exception_is_rewriting_is_cut_not_wrong(box):
    box.sh("g++ -O2 -fno-reorder-blocks-and-partition $P/throwing.cpp -o throwing")
    profile = box.record("--rate", "4000", "./throwing")
    for name in "catcher(int)", "thrower(int)":
        assert profile.weight(name, name) == 0
    assert profile.cut("exception in flight") > 0
    assert profile.weight("main", "catcher(int)") > 0.8 * profile.weight()


def test_a_call_that_is_being_bound_has_its_callers(box):
    box.cc("binds", "-fno-builtin -Wl,-z,lazy")
    profile = box.record("env", "LD_BIND_NOT=1", "./binds")
    # How the binder's time divides among its functions depends on the CPU.
    binding = {s: w for s, w in profile.stacks().items() if "_dl_runtime_resolve" in ";".join(s)}
    assert sum(w for s, w in binding.items() if "calls" in s) > 0.95 * sum(binding.values()) > 300
    assert profile.weight("__libc_start_call_main", "main", "calls") == profile.weight("calls")


@pytest.mark.parametrize("flags", ["", "-ldflags=-w"], ids=["debug-frame", "frame-pointers"])
def test_go(box, flags):
    box.sh(f"GOCACHE=$PWD/go CGO_ENABLED=0 go build {flags} -o nested $P/nested.go")
    profile = box.record("./nested")
    run = ("runtime.goexit.abi0", "runtime.main", "main.main", "main.outer", "main.inner")
    assert profile.stacks()[run] >= 0.97 * profile.weight("main.inner") > 100


@pytest.mark.parametrize("flags", ["", "-g", "-C symbol-mangling-version=v0"])
def test_rust(box, flags):
    box.sh(f"/usr/bin/rustc -O {flags} $P/nested.rs")
    profile = box.record("./nested")
    assert_nearly_all(profile, "nested::main", "nested::outer", "nested::inner")
