"""Whole stacks from every kind of binary and frame, and visible cuts where that is impossible."""
import re

import pytest

from conftest import BPF, BRIEF, needs_libraries
from firefox import has_run, having, is_cut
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
    "neither": NO_TABLES,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_stacks_are_whole_in_every_layout(box, layout):
    box.cc("split", LAYOUTS[layout])
    profile = box.record("./split", BRIEF)
    profile.assert_whole(*SPLIT_STACK)
    profile.assert_called("work", "heavy")
    assert {stack[0] for stack in profile.during("work")} == {"_start"}


def test_debug_frame_in_a_separate_file_is_used(box):
    box.cc("split", f"-g {NO_TABLES}")
    box.sh(
        "objcopy --only-keep-debug split split.dbg; strip split;"
        "objcopy --add-gnu-debuglink=split.dbg split"
    )
    box.record("./split", BRIEF).assert_whole(*SPLIT_STACK)


@pytest.mark.parametrize("flags", ["", "-static", "-static -fno-omit-frame-pointer"])
def test_musl_has_whole_stacks_without_unwind_tables(box, sampler, flags):
    box.compile(f"musl-gcc -O2 {flags} $P/libc_calls.c -o libc_calls")
    copying = ("main", "copies", "memcpy"), ("works", "copies", "memcpy")
    profile = box.record_until(having(3, *copying, "compares", "handles"), "./libc_calls")
    for stack in profile.counts():
        if stack[-1:] == ("compares",):
            assert has_run(stack, ("works", "sorts", "qsort_r")) and not is_cut(stack)
        if stack[-1:] == ("handles",):
            assert has_run(stack, ("works", "raises", "raise")) and not is_cut(stack)
        if stack[-1:] == ("memcpy",):
            assert stack[-2] not in ("main", "works", "sorts")


@pytest.mark.parametrize(
    "engine", [BPF, "perf", "timer", pytest.param("signal", marks=needs_libraries)]
)
def test_generated_code_without_a_frame_keeps_its_caller_or_is_cut(box, engine):
    box.cc("frameless", "-fno-omit-frame-pointer")
    box.options = ["--engine", engine]
    box.record_until(having(5, ("main", "outer")), "./frameless", "plain")
    goal = having(5, "[cut: callers may be missing]")
    obscure = box.record_until(goal, "./frameless", "obscure")
    assert all(is_cut(stack) for stack in obscure.counts() if "inner" in stack)


def test_code_that_never_changed_is_whole_when_records_of_mappings_are_lost(box):
    box.cc("floods")
    goals = {"hold-before": having(1, "before"), "hold": having(1, "after")}
    profile = box.record_until(goals, "--engine", "perf", "./floods")
    assert "mapping" in profile.err
    profile.assert_whole("main", "unseen")


@pytest.mark.parametrize("way", ["away", "over", "copy", "remap", "beside"])
@pytest.mark.parametrize(
    "engine", [BPF, "perf", "timer", pytest.param("signal", marks=needs_libraries)]
)
def test_code_that_is_moved_or_copied_keeps_its_own_name(box, engine, way):
    box.cc("moves")
    goal = having(5, ("main", "runs", "first"))
    assert box.record_until(goal, "--engine", engine, "./moves", way).count("second") == 0


def test_a_copy_that_is_overwritten_loses_its_name(box, sampler):
    box.cc("moves")
    box.hold()
    recorder = box.start("record", "./moves", "turns")
    box.await_profile(having(5, ("runs_before", "first")), recorder)
    (box / "turn").touch()
    box.await_profile(having(20, ("main", "runs")), recorder)
    box.release()
    assert box.profile_of(recorder).count("runs", "first") == 0


@pytest.mark.parametrize("linker", ["", LAYOUTS["lld"], LAYOUTS["mold"]])
def test_segments_of_code_that_share_a_page_of_the_file(box, sampler, linker):
    box.cc("far_code", f"{linker} -Wl,-z,noseparate-code,--section-start=.far=0x800f00")
    box.record_until(having(3, "far"), "./far_code").assert_called("main", "near", "far")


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
    profile = anyone.record("./awkward", kind, BRIEF)
    profile.assert_whole(*stack)
    if kind == "signal":
        profile.assert_whole("handler", "leaf")
    if kind == "vdso":
        assert "[vdso]" in [library["name"] for library in profile.json["libs"]]
    if kind == "realigned":
        assert "DW_CFA_def_cfa_expression (DW_OP_breg6" in anyone.sh("readelf -wf awkward")


@pytest.mark.parametrize(
    "linker", ["", LAYOUTS["lld"], LAYOUTS["mold"], "-fcf-protection -Wl,-z,ibtplt"]
)
def test_plt_stubs_are_named_and_unwound(box, linker):
    box.cc("awkward", f"-fno-builtin {linker}")
    profile = box.record("./awkward", "plt", BRIEF)
    (stub,) = {name for s in profile.stacks() for name in s if re.match(r"abs[@$]plt", name)}
    profile.assert_whole("main", "plt", stub)


@pytest.mark.parametrize("arguments", [["2000"], ["5", "200000"]], ids=["deep", "large-frame"])
def test_a_stack_deeper_than_the_copy_is_marked_and_counted(box, arguments):
    box.cc("split")
    profile = box.record("--engine", "perf", "./split", BRIEF, *arguments)
    cut = "[cut: deeper than the stack copy]"
    assert {stack[0] for stack in profile.during("work")} == {cut}
    assert not any("main" in stack for stack in profile.during("work"))
    counted = re.search(r"cut: (\d+) stacks \(.*\): deeper than the stack copy", profile.err)
    assert int(counted[1]) == profile.count(cut)


def test_a_stack_that_an_exception_is_rewriting_is_cut_not_wrong(box):
    box.compile("g++ -O2 -fno-reorder-blocks-and-partition $P/throwing.cpp -o throwing")
    goal = having(1, "[cut: exception in flight]", ("main", "catcher(int)", "thrower(int)"))
    profile = box.record_until(goal, "--rate", "4000", "./throwing")
    for name in "catcher(int)", "thrower(int)":
        assert profile.weight(name, name) == 0
    whole = [s for s in profile.stacks() if "catcher(int)" in s and not is_cut(s)]
    assert {stack[stack.index("catcher(int)") - 1] for stack in whole} == {"main"}


def test_a_call_that_is_being_bound_has_its_callers(box):
    box.cc("binds", "-fno-builtin -Wl,-z,lazy")
    profile = box.record("env", "LD_BIND_NOT=1", "./binds")
    stacks = profile.during("calls")
    assert any("calls" in stack and "_dl_runtime_resolve" in ";".join(stack) for stack in stacks)
    assert all("main" in stack and not is_cut(stack) for stack in stacks)
    profile.assert_called("__libc_start_call_main", "main", "calls")


@pytest.mark.parametrize("flags", ["", "-ldflags=-w"], ids=["debug-frame", "frame-pointers"])
def test_go(box, flags):
    box.compile(f"CGO_ENABLED=0 go build {flags} -o nested $P/languages/nested.go")
    run = ("runtime.goexit.abi0", "runtime.main", "main.main", "main.outer", "main.inner")
    assert_go_stacks(box.record("./nested"), run)


def assert_go_stacks(profile, run):
    """The runtime switches stacks below a function that it preempts, so only leaves count."""
    assert {stack for stack in profile.stacks() if stack[-1:] == run[-1:]} == {run}


@pytest.mark.parametrize("flags", ["", "-g", "-C symbol-mangling-version=v0"])
def test_rust(box, flags):
    box.compile(f"/usr/bin/rustc -O {flags} $P/languages/nested.rs")
    profile = box.record("./nested")
    profile.assert_called("nested::main", "nested::outer", "nested::inner")
