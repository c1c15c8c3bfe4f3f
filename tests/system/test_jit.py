"""Names for code that has no file, and the other files that a program writes for profilers."""
import os
import pathlib
import subprocess

import pytest

from conftest import NOBODY, PROGRAMS, needs_libraries, needs_root, slow


def record_and_clean(box, *arguments):
    profile = box.record(*arguments)
    for path in profile.out.split()[:1]:
        (box / path).unlink(missing_ok=True)
    return profile


def assert_named_by_time(profile):
    for caller, name in [("first", "one"), ("second", "two"), ("third", "two"), ("fourth", "two")]:
        other = "one" if name == "two" else "two"
        assert (
            profile.weight("main", "compile", caller, other) == profile.weight(caller, other) == 0
        )
        assert profile.weight(caller, name) > 0.7 * profile.weight(caller) > 100


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_code_that_is_replaced_moved_and_inherited(anyone, sampler, kind):
    anyone.cc("jit")
    assert_named_by_time(record_and_clean(anyone, "./jit", kind))
    if kind == "dump":
        assert "loop.js:42" in anyone.run("report", "profile.json.gz", "-f", "lines").out


@needs_libraries
def test_the_signal_engine_names_jit_code_too(lab):
    lab.cc("jit")
    profile = lab.record("--engine", "signal", "./jit", "dump")
    assert profile.weight("second", "two") > 0.7 * profile.weight("second") > 20


def test_a_kept_journal_has_the_names(box):
    box.cc("jit")
    box.run("record", "-o", "kept.sonde", "--unlink-aux-files", "--jit-markers", "./jit", "dump")
    assert box.names("jit-*") == []
    profile = box.convert("kept.sonde")
    assert_named_by_time(profile)
    assert profile.markers() == [("JitFunctionAdd", "one"), ("JitFunctionAdd", "two")]


@needs_root
def test_a_perf_map_is_found_in_the_targets_own_namespaces(box):
    box.cc("jit")
    script = "exec 3<jit; mount -t tmpfs none /tmp; install /dev/fd/3 /tmp/jit; /tmp/jit map"
    profile = box.record("unshare", "-mpf", "sh", "-ec", script)
    assert not os.path.exists(profile.out.strip())
    assert_named_by_time(profile)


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
    profile = record_and_clean(box, "sh", "-c", script)
    assert profile.weight("secret") == 0 and profile.weight("first") > 100
    assert warning in profile.err and "JIT code in jit has no names" in profile.err


@needs_root
def test_root_reads_the_map_of_another_users_process(box):
    box.cc("jit")
    assert_named_by_time(record_and_clean(box, *NOBODY, "./jit", "map"))


def test_marker_files(box, sampler):
    box.cc("jit")
    profile = box.record("./jit", "markers")
    assert profile.markers() == [(f"step {n} of <3>", "") for n in range(3)]
    markers = profile.threads[0]["markers"]
    assert all(e - s >= 150 for s, e in zip(markers["startTime"], markers["endTime"]))


def share_with(profile, *parts):
    """Of the whole stacks whose last JIT frames hold these words."""

    def matches(stack):
        rest = iter(stack)
        return not stack[0].startswith("[cut") and all(any(p in f for f in rest) for p in parts)

    return sum(w for s, w in profile.stacks().items() if s and matches(s)) / profile.weight()


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(box, sampler, flag):
    options = ["--no-turbo-inlining", "--interpreted-frames-native-stack", flag]
    options += ["--no-maglev-inlining"] * ("--maglev-inlining" in box.sh("node --v8-options"))
    script = 'echo /tmp/perf-$$.map; exec node "$@"'
    profile = record_and_clean(box, "sh", "-c", script, "sh", *options, str(PROGRAMS / "hot.js"))
    assert share_with(profile, "node::Start", "outer", "leaf") > 0.6
    assert profile.cut() < 0.03 * profile.weight()
    assert "has no names" not in profile.err


def test_node_without_a_flag_gets_advice(box):
    assert "Run node with --perf-basic-prof" in box.record("node", str(PROGRAMS / "hot.js")).err


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    subprocess.run(["javac", "-d", folder, PROGRAMS / "Hot.java"], check=True)
    return ["java", "-cp", str(folder), "-XX:-Inline", "-XX:+PreserveFramePointer"]


def test_java(box, sampler, java):
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    profile = box.record(*java, *flags, "Hot")
    pathlib.Path(f"/tmp/perf-{profile.out.split()[0]}.map").unlink()
    assert share_with(profile, "JavaMain", "Hot.outer", "Hot.leaf") > 0.5
    assert profile.cut() < 0.03 * profile.weight()


def test_java_that_the_duration_ends_still_writes_its_map(box, java):
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    script = 'echo /tmp/perf-$$.map; exec "$@"'
    profile = record_and_clean(box, "-d", "0.9", "sh", "-c", script, "sh", *java, *flags, "Hot")
    assert share_with(profile, "Hot.outer", "Hot.leaf") > 0.1


def test_java_without_a_map_gets_advice(box, java):
    assert "-XX:+DumpPerfMapAtExit" in box.record(*java, "Hot").err


@pytest.fixture(scope="module")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go")


@pytest.mark.parametrize("flags", ["", pytest.param("-buildmode=pie", marks=slow)])
def test_stripped_go(box, sampler, go_cache, flags):
    box.sh(f"GOCACHE={go_cache} CGO_ENABLED=0 go build {flags} -ldflags='-s -w' $P/nested.go")
    assert ".symtab" not in box.sh("readelf -S nested")
    profile = box.record("./nested")
    run = ("runtime.goexit", "runtime.main", "main.main", "main.outer", "main.inner")
    assert profile.stacks()[run] >= 0.97 * profile.weight("main.inner") > 100
    waits = box.record("--off-cpu", "./nested")
    assert waits.cut("no unwind info") < 0.1 * waits.weight("runtime.mstart")
