"""A program that starts libsonde itself has no duties, however it has got the library."""
import re

import pytest

from conftest import LIBRARIES, TESTS, build, needs_libraries, needs_root
from test_hazards import needs_user_namespaces

pytestmark = needs_libraries
ENGINES = ["auto", "perf", "signal"]
INCLUDE = f"-I{TESTS.parent}/include"
ARCHIVE = f"{LIBRARIES}/libsonde.a -lz -lstdc++ -lm"


def static_flags():
    return re.search("Libs.private: (.*)", (LIBRARIES.parent / "sonde.pc").read_text())[1]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    compiler = f"gcc -O2 -Wl,-z,now {INCLUDE} $P/hosts/linking_host.c"
    return build(
        tmp_path_factory,
        f"{compiler} -o shared -L{LIBRARIES} -lsonde '-Wl,-rpath,$ORIGIN'",
        f"{compiler} -o loaded -DLOADS -Wl,-z,lazy",
        f"{compiler} -o archive -Wl,-S {ARCHIVE}",
        f"{compiler} -o static -fuse-ld=mold -static {LIBRARIES}/libsonde.a {static_flags()}",
    )


@pytest.fixture
def run(lab, programs):
    """Runs a case of one of the programs, and returns all its profiles."""

    def run_case(program, case, engine="signal"):
        lab.sh(f"cp {programs}/{program} .")
        assert lab.execute(f"./{program}", ENGINES.index(engine), case).err == ""
        assert lab.names("*.sonde") == []
        return [lab.profile(name) for name in lab.names("profile*.gz")]

    return run_case


every_way = pytest.mark.parametrize("program", ["shared", "loaded", "archive", "static"])


def have(profiles, *functions):
    return all(any(p.weight(function) > 0 for p in profiles) for function in functions)


@needs_user_namespaces
@every_way
def test_it_enters_a_user_namespace(run, program):
    assert have(run(program, "enters_a_user_namespace", "auto"), "before", "after")


@needs_user_namespaces
def test_a_function_that_is_looked_up_later_is_interposed_too(run):
    assert have(run("loaded", "looks_the_function_up"), "before", "after")


@needs_user_namespaces
def test_samples_in_memory_outlast_a_failed_exec_and_a_namespace(run):
    (profile,) = run("shared", "keeps_samples_in_memory")
    assert have([profile], "before", "after")


@needs_root
def test_samples_in_memory_outlast_a_root_folder_without_proc(lab, run):
    assert have(run("shared", "keeps_samples_in_a_jail"), "before")
    assert "sampling stopped: it needs /proc" in lab.convert("profile.json.gz").err


def test_a_host_that_never_starts_it_runs_under_a_filter_that_kills_for_fork(lab, run):
    lab.cc("wrappers/no_fork")
    lab.prefix = ["./no_fork"]
    assert run("shared", "never_starts") == []


def test_the_thread_sanitizer_finds_nothing_in_the_shared_library(lab):
    lab.link("hosts/linking_host", "-fsanitize=thread")
    lab.prefix = ["setarch", "--addr-no-randomize"]
    assert lab.execute("./linking_host", ENGINES.index("signal"), "execs").err == ""
    assert have([lab.profile()], "before")


@needs_root
@every_way
def test_it_changes_its_ids_after_its_capabilities(run, program):
    assert have(run(program, "changes_ids_with_own_capabilities"), "before", "after")


@every_way
@pytest.mark.parametrize("case", ["allows_only_exit", "execs", "exits_without_handlers"])
def test_the_profile_is_written_before_it_is_too_late(run, program, case):
    assert have(run(program, case, "auto"), "before")


@every_way
def test_a_handler_that_interrupts_malloc_can_fork(run, program):
    assert have(run(program, "forks_in_handler"), "before")


@every_way
def test_every_thread_may_run_on_a_tiny_stack(run, program):
    assert have(run(program, "runs_fibers_on_all_threads"), "on_tiny_stack")


def test_a_thread_that_is_older_than_the_library_gets_a_stack_at_its_first_sample(run):
    assert have(run("loaded", "has_a_thread_before_loading"), "on_tiny_stack")


def test_the_static_library_never_calls_the_hosts_allocator_from_its_threads(lab):
    lab.compile(f"gcc -O2 -DLINKED {INCLUDE} $P/hosts/own_allocator.c -o program -Wl,-S {ARCHIVE}")
    lab.execute("./program", 2)
    assert have([lab.profile(name) for name in lab.names("profile*.gz")], "main")
