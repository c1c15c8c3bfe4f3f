"""The libraries leave their host's signals, calls, sandbox and rights alone, and lose nothing."""
import glob
import platform
import resource
import shutil
import signal
import socket
import subprocess

import pytest

from conftest import IS_ROOT, LIBRARIES, NOBODY, build, needs_libraries, needs_root
from conftest import chooses_perf, slow, wait_for
from test_hazards import needs_user_namespaces

pytestmark = needs_libraries
only_x86 = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="on arm64 a call's result overwrites its first argument"
)
POSTGRES = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
LONGEST_TICK = 0.01
# What a helper process of a server is commonly left with.
FEW_CALLS = "write exit_group brk mmap munmap getrandom".split()
USUAL_CALLS = [*FEW_CALLS, *"rt_sigreturn futex getpid gettid clock_gettime".split()]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    compiler = "gcc -O2 -pthread -Wl,-z,now $P/sensitive_host/*.c"
    return build(
        tmp_path_factory,
        f"{compiler} -o plain",
        f"{compiler} -o linked -DLINKED -L{LIBRARIES} -lsonde" " '-Wl,-rpath,$ORIGIN'",
    )


@pytest.fixture
def host(lab, programs):
    lab.sh(f"cp {programs}/* .")
    return lab


@pytest.fixture(params=["preloaded", "linked"])
def run(request, host):
    """Runs a case under the signal engine, in each of the two ways."""

    def run_case(*words, **options):
        if request.param == "linked":
            return host.execute("./linked", *words, **options)
        return host.preload("./plain", *words, engine="signal", rate=1000, **options)

    return run_case


def total_weight(box, *stack):
    return sum(box.profile(name).weight(*stack) for name in box.names("profile*.gz"))


@pytest.mark.parametrize(
    "case",
    [
        "receives_by_descriptor",
        "unblocks_while_waiting",
        "ignores_signals",
        "jumps_out_of_handlers",
        "changes_ids",
        "ends_reads",
        pytest.param("ends_waits_that_unblock", marks=only_x86),
    ],
)
def test_signals_stay_the_hosts_while_it_is_sampled(host, run, case):
    assert run(case).err == ""
    assert host.profile().weight(case) > 0


def test_the_thread_that_starts_the_profiler_may_run_on_a_tiny_stack(host, run):
    run("runs_on_a_tiny_stack")
    assert host.profile().weight("compute") > 0


@only_x86
@pytest.mark.parametrize("way", ["libc", "inline"])
def test_no_wait_in_io_uring_ends_early_and_its_time_stays_in_the_profile(host, run, way):
    used = run("waits_in_io_uring", way).out
    if not used:
        pytest.skip("io_uring is denied, or too old")
    # The time since the last interval began belongs to a sample that never came.
    assert host.profile().seconds() >= float(used) - LONGEST_TICK


def test_a_handler_that_interrupts_malloc_can_fork(host):
    host.preload("./plain", "forks_in_handler", output="p-%p.pb.gz")
    assert host.names("p-*.pb.gz")


@pytest.mark.parametrize(
    "library, words",
    [
        ("preload", FEW_CALLS),
        ("preload", [*USUAL_CALLS, "all_threads"]),
        ("heap", USUAL_CALLS),
    ],
    ids=["few-calls", "all-threads", "heap"],
)
def test_a_filter_that_leaves_too_little_ends_the_profile_and_not_the_host(host, library, words):
    host.preloaded = f"{host.path}/libsonde-{library}.so"
    host.preload("./plain", "allows_only", *words, engine="signal")
    profile = host.convert("profile.json.gz")
    assert profile.weight("before") > 0 and "installed a seccomp filter" in profile.err
    assert host.names("*.sonde") == []


@pytest.mark.parametrize("case", ["allows_only", "allows_only_in_child"])
def test_sampling_goes_on_under_a_filter_that_leaves_enough(host, case):
    host.preload("./plain", case, *USUAL_CALLS, engine="signal", rate=1000)
    assert total_weight(host, "confined") > 0 and host.names("*.sonde") == []


def test_time_after_a_filter_has_stopped_the_timers_stays_in_the_profile(host):
    calls = [call for call in USUAL_CALLS if call != "rt_sigreturn"]
    host.preload("./plain", "allows_only", *calls, engine="signal")
    assert host.profile().weight("[cut: its sandbox may forbid sampling]") > 0


def test_strict_mode_and_a_thread_that_its_filter_kills_end_the_process_as_ever(host, engine):
    if "Seccomp:\t0" in host.sh("cat /proc/self/status"):
        host.preload("./plain", "enters_strict_mode", engine=engine, status=7)
    host.preload("./plain", "breaks_its_filter", "getppid", engine=engine, status=-signal.SIGSYS)
    assert total_weight(host, "before") > 0 and host.names("*.sonde") == []


def test_calls_that_an_inherited_filter_kills_for_are_left_out(host, run):
    host.prefix = ["./plain", "kills_for", "close_range", "prctl", "capget", "--"]
    assert run("computes").err == "" and host.profile().weight("before") > 0


@pytest.mark.parametrize("call", ["timer_create", "getrusage"])
def test_an_inherited_filter_that_forbids_sampling_gets_one_line(host, call):
    host.prefix = ["./plain", "kills_for", call, "--"]
    process = host.preload("./plain", "computes")
    assert process.err.count("\n") == 1 and "seccomp filter forbids" in process.err


def test_a_program_started_under_a_filter_that_kills_for_threads_runs(host):
    words = ["kills_for", "clone", "clone3", "--", "./plain", "computes"]
    assert host.preload("./plain", *words).err == ""


def test_descriptors_stay_apart_even_if_a_filter_refuses_to_unshare_them(host, run):
    host.prefix = ["./plain", "refuses", "close_range", "unshare", "--"]
    run("reuses_descriptors")
    assert total_weight(host, "before") > 0 and total_weight(host, "confined") > 0
    assert host.names("*.sonde") == []


@needs_root
def test_under_such_a_filter_no_thread_keeps_the_user_that_the_host_has_left(host, run):
    host.prefix = ["./plain", "refuses", "close_range", "unshare", "--"]
    run("changes_its_user")
    assert total_weight(host, "before") > 0


def test_no_thread_stays_outside_the_rules_of_landlock(host, run):
    if not run("restricts_its_files").out:
        pytest.skip("Landlock is absent or denied")
    profile = host.convert("profile.json.gz")
    assert profile.weight("before") > 0 and "Landlock" in profile.err


@needs_user_namespaces
@pytest.mark.parametrize("case", ["starts_two_threads", "forks_twice"])
def test_the_librarys_threads_give_way_at_the_limit_on_tasks(host, run, case):
    # A new user namespace counts its tasks from 0.
    host.prefix = [*(NOBODY if IS_ROOT else []), "unshare", "--user", "prlimit", "--nproc=3"]
    run(case)
    profile = host.convert("profile.json.gz")
    assert profile.weight("before") > 0 and "ran into a limit" in profile.err


def test_the_librarys_memory_does_not_count_against_the_limit_on_locked_memory(host, run):
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(8 << 20):
        pytest.skip("the limit on locked memory is under 8 MiB")
    host.prefix = ["prlimit", f"--memlock={8 << 20}", *(NOBODY if IS_ROOT else [])]
    run("locks_all_memory")
    assert total_weight(host, "confined") > 0


@pytest.mark.parametrize("limit", ["as", "data"])
def test_it_leaves_a_small_address_space_to_the_host(lab, limit):
    lab.prefix = ["prlimit", f"--{limit}={48 << 20}"]
    process = lab.preload("dd", "bs=40M", "count=1", "if=/dev/zero", "of=/dev/null", "status=none")
    assert process.err.count("\n") == 1 and "not profiling dd: ulimit" in process.err


@needs_root
@pytest.mark.parametrize("refused", [[], ["close_range", "unshare"]], ids=["plain", "filtered"])
def test_the_librarys_threads_give_up_the_capabilities_that_the_host_does(host, run, refused):
    host.prefix = ["./plain", "refuses", *refused, "--"] if refused else []
    run("drops_capabilities", rotate=100)
    assert total_weight(host, "before") > 0


def test_a_journal_that_sigterm_leaves_has_names_without_the_binary(host, engine):
    journal = "profile.json.gz.sonde"
    host.preload("./plain", "is_terminated", journal, engine=engine, status=-signal.SIGTERM)
    (host / "plain").unlink()
    assert host.convert(journal).weight("is_terminated", "serves_requests") > 0


def test_restarts_and_crashes_share_one_quota_and_others_files_stay(host):
    (host / "p-1-1.pb.gz").write_text("someone else's")
    options = {"output": "p-%p-%n.pb.gz", "rotate": 100, "max_files": 2}
    for _ in range(4):
        host.preload("true", **options)
    assert len(host.names("p-*")) == 3
    for _ in range(4):
        host.preload("sh", "-c", "kill -KILL $$", status=-signal.SIGKILL, **options)
    host.preload("true", **options)
    assert len(host.names("p-*")) == 3 and (host / "p-1-1.pb.gz").read_text() == "someone else's"


def test_a_journal_at_its_limit_ends_the_file_and_loses_no_marker(host):
    host.execute("./linked", "outgrows_its_journal", "in_64K")
    profiles = [host.profile(name) for name in host.names("profile*")]
    assert len(profiles) > 1
    assert sum(t["markers"]["length"] for p in profiles for t in p.threads) == 1000


@chooses_perf
def test_a_full_journal_in_memory_merges_samples_and_keeps_their_time(host):
    sampled = int(host.execute("./linked", "outgrows_its_memory").out) / 1e9
    profile = host.convert("memory.json.gz")
    in_samples = profile.seconds() * (1 - profile.unsampled() / profile.weight())
    # Samples that outweigh the process's clock are scaled down to it.
    assert in_samples == pytest.approx(min(sampled, profile.seconds()))
    assert "were merged" in profile.err


def test_rotation_calls_no_allocator_behind_the_hosts_back(lab):
    lab.cc("hosts/own_allocator")
    lab.preload("./own_allocator", 3, rotate=0.1, engine="signal")
    assert total_weight(lab, "main") > 0


@pytest.mark.parametrize("compiler, library", [("clang", "preload"), ("gcc", "heap")])
def test_the_thread_sanitizer_finds_nothing(lab, compiler, library):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    lab.compile(f"{compiler} -O1 -fsanitize=thread $P/hosts/hostile_process.c -o program")
    lab.preloaded = f"{lab.path}/libsonde-{library}.so"
    lab.prefix = ["setarch", "--addr-no-randomize"]
    for case in "exits_quickly", "forks_per_request":
        process = lab.preload("./program", case, engine="signal", rotate=0.1)
        assert "ThreadSanitizer" not in process.err
    assert total_weight(lab, "before") > 0


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
@pytest.mark.parametrize("program", ["plain", "linked"])
def test_valgrind_finds_nothing(host, program):
    command = ["valgrind", "-q", "--leak-check=full", "--error-exitcode=9", f"./{program}"]
    start = host.preload if program == "plain" else host.execute
    assert "==" not in start(*command, "computes").err


@slow
@pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")
@pytest.mark.parametrize("library", ["preload", "heap"])
def test_postgresql_serves_its_clients(lab, library):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    lab.prefix = NOBODY if IS_ROOT else []
    lab.env.update(PGHOST="127.0.0.1", PGPORT=str(port), PGUSER="me", PGDATABASE="postgres")
    lab.env["PATH"] = f"{POSTGRES[-1]}:{lab.env['PATH']}"
    lab.preloaded = f"{lab.path}/libsonde-{library}.so"
    lab.execute("initdb", "--no-sync", "-D", "data", "-A", "trust", "-U", "me")
    settings = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
    start = ["pg_ctl", "-D", "data", "-l", "log", "-o", settings, "start"]
    try:
        lab.preload(*start, output=lab / "profile-%p.json.gz", engine="signal", rate=1000)
        lab.execute("pgbench", "--initialize", "--quiet")
        assert "2000/2000" in lab.execute("pgbench", "--client=4", "--transactions=500").out
        lab.execute("psql", "--command=checkpoint")
        lab.execute("pg_ctl", "-D", "data", "stop")
    finally:
        stop = [*lab.prefix, "pg_ctl", "-D", "data", "-m", "immediate", "stop"]
        subprocess.run(stop, cwd=lab.path, env=lab.env, capture_output=True)
    wait_for(lambda: lab.names("*.sonde") == [])
    assert total_weight(lab, "PostgresMain") > 0
