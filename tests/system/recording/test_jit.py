"""Names for code that has no file, and the other files that a program writes for profilers."""
import os
import re

import pytest

from conftest import BPF, NOBODY, PROGRAMS, needs_libraries, needs_root, slow
from firefox import having, is_cut
from test_stacks import assert_go_stacks
from workloads import compiled


# In jit.c: each caller, and the name that the code has while it runs.
PHASES = {"first": "one", "second": "two", "third": "two", "fourth": "two"}
ALL_NAMED = {f"hold-{caller}": having(1, (caller, name)) for caller, name in PHASES.items()}
TELLING_ITS_MAP = "sh", "-c", 'echo /tmp/perf-$$.map; exec "$@"', "sh"


def clean(box, profile):
    """Deletes the file whose path the program has printed first."""
    for path in profile.out.split()[:1]:
        (box / path).unlink(missing_ok=True)
    return profile


def assert_named_by_time(profile):
    for caller, name in PHASES.items():
        other = "one" if name == "two" else "two"
        assert profile.weight(caller, other) == 0 and profile.weight(caller, name) > 0


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_code_that_is_replaced_moved_and_inherited(anyone, sampler, kind):
    anyone.cc("jit")
    assert_named_by_time(clean(anyone, anyone.record_until(ALL_NAMED, "./jit", kind)))
    if kind == "dump":
        assert "loop.js:42" in anyone.run("report", "profile.json.gz", "-f", "lines").out


@pytest.mark.parametrize("kind", ["rewritten", "replaced"])
def test_a_perf_map_that_is_written_anew_is_read_again(box, kind):
    box.cc("jit")
    profile = clean(box, box.record_until(ALL_NAMED, "./jit", kind))
    assert profile.weight("first", "two") == 0
    assert all(profile.weight(caller, "one") == 0 for caller in ("second", "third", "fourth"))


def test_code_in_shared_memory_is_named(box):
    box.cc("jit")
    assert_named_by_time(clean(box, box.record_until(ALL_NAMED, "./jit", "shared")))


def test_llvms_jit_has_the_right_lines(box):
    source = """int access(const char*, int);
        volatile unsigned long value;
        int main(void) {
            while (access("hold", 0) == 0) {
                value = value * 3 + value / 7 + value % 11 + value * 13 + value / 17 + value % 19;
                for (int i = 0; i < 10000000; i++) value++;
                value = value * 3 + value / 7 + value % 11 + value * 13 + value / 17 + value % 19;
            }
        }"""
    box.compile("clang-19 -g -S -emit-llvm loop.c", {"loop.c": source})
    box.env["JITDUMPDIR"] = str(box.path)
    box.record_until(in_compiled_code(30), "lli-19", "--jit-kind=mcjit", "loop.ll")
    lines = box.run("report", "profile.json.gz", "-f", "lines", "--limit", "0").out
    assert re.search(r"loop\.c:(\d+)", lines)[1] == "6"


@needs_libraries
def test_the_signal_engine_names_jit_code_too(lab):
    lab.cc("jit")
    profile = lab.record_until(ALL_NAMED, "--engine", "signal", "./jit", "dump")
    assert_named_by_time(profile)


@pytest.mark.statistical
@pytest.mark.parametrize("kind", ["map", "dump"])
@pytest.mark.parametrize(
    "name", [BPF, "perf", "timer", pytest.param("signal", marks=needs_libraries)]
)
def test_few_samples_go_without_a_name(lab, name, kind):
    lab.cc("jit")
    goals = {f"hold-{caller}": having(100, caller) for caller in PHASES}
    profile = clean(lab, lab.record_until(goals, "--engine", name, "./jit", kind))
    for caller, code in PHASES.items():
        assert profile.weight(caller, code) > 0.7 * profile.weight(caller)


def test_a_kept_journal_has_the_names(box):
    box.cc("jit")
    box.hold(*ALL_NAMED)
    options = "-o", "kept.sonde", "--unlink-aux-files", "--jit-markers"
    recorder = box.start("record", *options, "./jit", "dump")
    box.release_at(ALL_NAMED, recorder, "kept.sonde")
    box.finish(recorder)
    assert box.names("jit-*") == []
    profile = box.convert("kept.sonde")
    assert_named_by_time(profile)
    assert profile.markers() == [("JitFunctionAdd", "one"), ("JitFunctionAdd", "two")]


@needs_root
def test_a_perf_map_is_found_in_the_targets_own_namespaces(box):
    box.cc("jit")
    script = "exec 3<jit; mount -t tmpfs none /tmp; install /dev/fd/3 /tmp/jit; /tmp/jit map"
    # Only the recorder can reach the program, so a reader of its journal has no names for callers.
    goals = {"hold-first": having(1, "one"), "hold-second": having(1, "two")}
    profile = box.record_until(goals, "unshare", "-mpf", "sh", "-ec", script)
    assert not os.path.exists(profile.out.strip())
    assert profile.weight("first", "one") > 0 and profile.weight("second", "two") > 0
    assert profile.weight("first", "two") == profile.weight("second", "one") == 0


@pytest.mark.parametrize(
    "prepare, warning",
    [
        ("ln -s $PWD/names $M", "is not a regular file"),
        ("mkfifo $M", "is not a regular file"),
        ("echo nonsense >$M", "has no whole line of the form"),
        ("cp names $M; touch -d '1 hour ago' $M", ""),
        pytest.param("cp names $M; chown 65534 $M", "belongs to another user", marks=needs_root),
    ],
    ids=["link", "pipe", "nonsense", "stale", "foreign"],
)
def test_a_perf_map_that_is_not_the_processs_own_is_not_read(box, prepare, warning):
    box.cc("jit")
    (box / "names").write_text("0 7fffffffffffffff secret\n")
    script = f"M=/tmp/perf-$$.map; echo $M; {prepare}; exec ./jit silent"
    profile = clean(box, box.record_until({"hold-first": having(5, "first")}, "sh", "-c", script))
    assert profile.weight("secret") == 0
    assert warning in profile.err and "JIT code in jit has no names" in profile.err


@needs_root
def test_root_reads_the_map_of_another_users_process(box):
    box.cc("jit")
    assert_named_by_time(clean(box, box.record_until(ALL_NAMED, *NOBODY, "./jit", "map")))


def test_marker_files(box, sampler):
    box.cc("jit")
    profile = box.record_until(lambda so_far: len(so_far.markers()) == 3, "./jit", "markers")
    assert profile.markers() == [(f"step {n} of <3>", "") for n in range(3)]
    markers = profile.threads[0]["markers"]
    assert all(e - s >= 19 for s, e in zip(markers["startTime"], markers["endTime"]))


def weight_with(profile, *parts):
    """Of the whole stacks that have frames with these words, in this order."""

    def matches(stack):
        rest = iter(stack)
        return not is_cut(stack) and all(any(part in name for name in rest) for part in parts)

    return sum(weight for stack, weight in profile.stacks().items() if matches(stack))


def in_compiled_code(count):
    """A goal. Node's interpreter is in its binary, so only hot code ends in a JIT frame."""

    def is_met(profile):
        rows = (row for thread in profile.threads for row in profile.frame_stacks(thread).items())
        return sum(w for s, w in rows if s and profile.category(s[-1]) == "JIT") >= count

    return is_met


def record_node(box, flag, count):
    options = ["--no-turbo-inlining", "--interpreted-frames-native-stack", flag]
    options += ["--no-maglev-inlining"] * ("--maglev-inlining" in box.sh("node --v8-options"))
    command = *TELLING_ITS_MAP, "node", *options, PROGRAMS / "languages/hot.js"
    return clean(box, box.record_until(in_compiled_code(count), *command))


def is_named(name, function):
    return re.search(rf"^(JS:\W*)?{function}\b", name)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(box, sampler, flag):
    profile = record_node(box, flag, 30)
    assert weight_with(profile, "node::Start", "outer", "leaf") > 0
    assert "has no names" not in profile.err
    # It has compiled each of them several times.
    for function in "outer", "leaf":
        assert len({name for s in profile.stacks() for name in s if is_named(name, function)}) == 1


@pytest.mark.statistical
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_most_of_nodes_stacks_are_whole_and_named(box, sampler, flag):
    profile = record_node(box, flag, 1000)
    assert weight_with(profile, "node::Start", "outer", "leaf") > 0.6 * profile.weight()
    assert profile.cut() < 0.03 * profile.weight()


def test_node_without_a_flag_gets_advice(box):
    profile = box.record_until(in_compiled_code(30), "node", PROGRAMS / "languages/hot.js")
    assert "Run node with --perf-basic-prof" in profile.err


@pytest.fixture(scope="module")
def java():
    """With -Xbatch, a method that is due is compiled before it runs again."""
    folder = compiled("javac -d . $P/languages/Hot.java")
    return ["java", "-cp", folder, "-Xbatch", "-XX:-Inline", "-XX:+PreserveFramePointer"]


WITH_A_MAP = "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"
JAVA_STACK = "thread_native_entry", "Hot.outer", "Hot.middle", "Hot.leaf"


def once_warm(count):
    """A goal: that many samples of the thread that Hot.java starts after its warm-up."""
    return lambda so_far: any(
        thread["name"] == "warm" and thread["samples"]["length"] >= count
        for thread in so_far.threads
    )


def test_java(box, sampler, java):
    profile = box.record_until(once_warm(30), *TELLING_ITS_MAP, *java, *WITH_A_MAP, "Hot")
    assert weight_with(clean(box, profile), *JAVA_STACK) > 0


def test_java_without_frame_pointers_loses_no_caller_unmarked(box, java):
    command = *TELLING_ITS_MAP, *java, "-XX:-PreserveFramePointer", *WITH_A_MAP, "Hot"
    profile = clean(box, box.record_until(once_warm(30), *command))
    assert weight_with(profile, *JAVA_STACK) > 0
    for stack in profile.counts():
        if stack and not is_cut(stack) and "Hot.leaf" in stack[-1]:
            assert "Hot.middle" in stack[-2] or stack[-2] == "Interpreter"


@pytest.mark.statistical
def test_most_of_javas_stacks_are_whole_and_named(box, sampler, java):
    profile = box.record_until(once_warm(1500), *TELLING_ITS_MAP, *java, *WITH_A_MAP, "Hot")
    assert weight_with(clean(box, profile), *JAVA_STACK) > 0.5 * profile.weight()
    assert profile.cut() < 0.03 * profile.weight()


# The JVM must start within the duration, and exit within the second that Sonde then waits.
@pytest.mark.statistical
def test_java_that_the_duration_ends_still_writes_its_map(box, java):
    box.hold()
    profile = clean(box, box.record("-d", "0.9", *TELLING_ITS_MAP, *java, *WITH_A_MAP, "Hot"))
    assert weight_with(profile, *JAVA_STACK) > 0.1 * profile.weight()


def test_java_without_a_map_gets_advice(box, java):
    assert "-XX:+DumpPerfMapAtExit" in box.record_until(once_warm(5), *java, "Hot").err


@pytest.mark.parametrize("flags", ["", pytest.param("-buildmode=pie", marks=slow)])
def test_stripped_go(box, sampler, flags):
    box.compile(f"CGO_ENABLED=0 go build {flags} -ldflags='-s -w' $P/languages/nested.go")
    assert ".symtab" not in box.sh("readelf -S nested")
    run = ("runtime.goexit", "runtime.main", "main.main", "main.outer", "main.inner")
    profile = box.record_until(having(1, run, "runtime.mstart"), "--off-cpu", "./nested")
    assert_go_stacks(profile, run)
    # The runtime's own threads begin there.
    assert profile.weight("[cut: no unwind info]", "runtime.mstart") == 0
