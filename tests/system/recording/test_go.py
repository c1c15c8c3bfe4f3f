"""Go, which changes stacks, and describes its functions in a table of its own."""
import pytest

from conftest import BUILD, needs_libraries, needs_perf, slow
from firefox import has_run, having, is_cut

NEWEST = BUILD.parent / "tools/go-nocgo-1.26/go"
MAIN = "runtime.main", "main.main"
CGO_CALL = "runtime.cgocall", "runtime.asmcgocall"
ON_SYSTEM_STACK = (*MAIN, "main.onSystemStack", "runtime.Callers", "runtime.callers")
# These can be followed by frame pointers.
LINKED = [
    (*ON_SYSTEM_STACK, "runtime.systemstack", "runtime.callers.func1"),
    (*MAIN, "main.inC", "main._Cfunc_c_work", *CGO_CALL, "c_work"),
    (*MAIN, "main.inVDSO", "time.Now"),
]
GROWING = "main.descend", "main.descend", "runtime.morestack", "runtime.newstack"
CALLING_BACK = *MAIN, "main.throughC", "main._Cfunc_c_calls_back", *CGO_CALL, "c_calls_back"


@pytest.fixture(params=["debian", "newest"])
def go(request):
    """The command that builds. Go 1.21 changed its frames, and Go 1.26 its table."""
    if request.param == "debian":
        return "CGO_ENABLED=1 go build -buildvcs=false"
    if not NEWEST.exists():
        pytest.skip("Go 1.26 is not installed; scripts/test gets it with micromamba")
    return f"CGO_ENABLED=1 CC=gcc {NEWEST}/bin/go build -buildvcs=false"


def build_switching(box, go):
    box.compile(f'OUT=$PWD; cd $P/languages/switching; {go} -o "$OUT/switching"')


def stacks_of(profile):
    """The linker gives hand-written functions a suffix."""
    return [tuple(name.removesuffix(".abi0") for name in stack) for stack in profile.counts()]


def whole_with(*runs):
    def goal(profile):
        whole = [stack for stack in stacks_of(profile) if stack[:1] == ("runtime.goexit",)]
        in_vdso = any(has_run(stack[:-1], ("time.now",)) for stack in whole)
        return in_vdso and all(any(has_run(stack, run) for stack in whole) for run in runs)

    return goal


def assert_true_callers(profile, may_be_cut=False):
    for stack in stacks_of(profile):
        assert stack[:1] not in [("runtime.systemstack",), ("runtime.asmcgocall",)]
        if stack[-1:] == ("c_work",):
            assert has_run(stack, LINKED[1]) or (may_be_cut and is_cut(stack))
        if "main.calledBack" in stack and not is_cut(stack):
            assert has_run(stack, CALLING_BACK)
        if "main.descend" in stack and not is_cut(stack):
            assert has_run(stack, ("main.grow", "main.descend"))


@pytest.mark.parametrize(
    "engine",
    [
        "timer",
        pytest.param("signal", marks=needs_libraries),
        pytest.param("suspend", marks=slow),
    ],
)
def test_stacks_are_whole_across_every_switch(box, go, engine):
    build_switching(box, go)
    goal = whole_with(*LINKED, GROWING, CALLING_BACK, ("main.calledBack",))
    profile = box.record_until(goal, "--engine", engine, "./switching")
    # The stub takes the first samples by itself, until the recorder has seen that this is Go.
    assert_true_callers(profile, may_be_cut=engine == "signal")


def test_perf_follows_frame_pointers_to_the_other_stack(box, go):
    build_switching(box, go)
    assert_true_callers(box.record_until(whole_with(*LINKED), "--engine", "perf", "./switching"))


def test_the_default_engine_gives_whole_stacks_while_stacks_grow(anyone, go):
    build_switching(anyone, go)
    anyone.record_until(whole_with(*LINKED, GROWING), "./switching")


@needs_perf
def test_the_chains_of_perf_record_are_whole(box, go):
    box.compile(f"{go} $P/languages/nested.go")
    box.sh("perf record -q -g -e cpu-clock:u -o perf.data ./nested")
    stacks = {s for s in stacks_of(box.convert("perf.data")) if s[-1:] == ("main.inner",)}
    assert stacks == {("runtime.goexit", *MAIN, "main.outer", "main.inner")}


@pytest.mark.parametrize(
    "mode, linker",
    [
        ("exe", ""),
        ("pie", "-linkmode=external -extldflags=-fuse-ld=lld"),
        pytest.param("pie", "", marks=slow),
        pytest.param("exe", "-linkmode=external", marks=slow),
        pytest.param("pie", "-linkmode=external", marks=slow),
        pytest.param("pie", "-linkmode=external -extldflags=-fuse-ld=gold", marks=slow),
        pytest.param("pie", "-linkmode=external -extldflags=-fuse-ld=mold", marks=slow),
    ],
)
def test_a_stripped_program_has_names_lines_and_inlined_calls(box, go, mode, linker):
    box.compile(f"{go} -buildmode={mode} -ldflags='-s -w {linker}' $P/languages/inlining.go")
    run = "runtime.goexit", *MAIN, "main.outer", "main.twice", "main.mix"
    profile = box.record_until(having(1, run), "./inlining")
    lines = profile.shared["frameTable"]["line"]
    for name, line in ("main.mix", 7), ("main.twice", 9):
        assert {lines[f] for f in range(len(lines)) if profile.name(f) == name} == {line}
