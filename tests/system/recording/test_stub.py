"""The stub that `record --engine signal` and `record --heap` put into a command."""
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

from conftest import LIBRARIES, NOBODY, build, needs_libraries, needs_root, slow, wait_for
from heaps import Amounts, link_pool

pytestmark = needs_libraries

SIGNAL = ["--engine", "signal"]
EVERY_BLOCK = ["--heap-interval", "1"]
both_stubs = pytest.mark.parametrize("stub", [SIGNAL, EVERY_BLOCK], ids=["cpu", "heap"])


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(
        tmp_path_factory,
        "gcc -O2 -pthread -Wl,-z,now $P/hosts/stub_host.c -o stub_host",
        "gcc -O2 $P/wrappers/deny_perf.c -o deny_perf",
        "gcc -O2 -shared -fPIC -DNAME=alpha $P/hosts/leaky_plugin.c -o alpha.so",
        "gcc -O2 -shared -fPIC -DNAME=omega $P/hosts/leaky_plugin.c -o omega.so",
    )


@pytest.fixture
def host(box, built):
    box.sh(f"cp {built}/* .")
    return box


def start_and_await(box, *arguments):
    """Returns the recorder, once its command has said that it is ready."""
    recorder = box.start("record", *arguments, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"
    return recorder


def command_of(recorder):
    children = pathlib.Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()
    return int(children.split()[0])


def guest_segments(pid):
    lines = pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines()
    return [pathlib.Path(line.split()[5]) for line in lines if " rw-s " in line]


def assert_runs_as_alone(box, stub, *command):
    plain = box.execute(*command)
    profile = box.record(*stub, "sh", "-c", '"$@" 2>errors', "sh", *command)
    assert (profile.out, (box / "errors").read_text()) == (plain.out, plain.err)
    return profile


# None of these allocates, locks or makes a system call where the stub calls it, but for the
# loader's, which it calls only at the start or where the program is in the loader anyway.
ALLOWED = """
    __cxa_finalize __environ environ __errno_location __libc_single_threaded __libc_stack_end
    __progname program_invocation_short_name __register_atfork __stack_chk_fail __stack_chk_guard
    _r_debug abort dl_iterate_phdr dladdr dladdr1 dlopen dlsym dlvsym getauxval getpagesize
    pthread_attr_getstacksize pthread_key_create pthread_key_delete pthread_self
    pthread_setspecific sched_getcpu
""".split()


@pytest.mark.parametrize("name", ["libsonde-stub.so", "libsonde-stub-heap.so"])
def test_it_needs_only_a_few_functions_of_libc(box, name):
    lines = map(str.split, box.sh(f"nm -Du {LIBRARIES / name}").splitlines())
    assert {symbol.split("@")[0] for kind, symbol in lines if kind == "U"} <= set(ALLOWED)
    needed = box.sh(f"objdump -p {LIBRARIES / name} | awk '/NEEDED/ && !/ld-linux/ {{print $2}}'")
    assert needed == "libc.so.6\n"


@both_stubs
def test_it_has_no_thread_descriptor_or_block(host, stub):
    assert_runs_as_alone(host, stub, "./stub_host", "looks_around")


@pytest.mark.parametrize("preload", [None, "", "./alpha.so"])
@pytest.mark.parametrize("command", [["env"], ["env", "A=b", "env"], ["env", "-i", "A=b", "env"]])
def test_the_environment_is_the_programs_own(host, preload, command):
    if preload is not None:
        host.env = {"LD_PRELOAD": preload, **host.env}
    assert host.record(*SIGNAL, *command).out == host.execute(*command).out


def test_every_way_to_run_a_program_is_followed(host):
    profile = assert_runs_as_alone(host, SIGNAL, "./stub_host", "runs_others")
    workers = [t for t in profile.threads if any(profile.cpu_times(t, "work"))]
    assert len(workers) == 5 and profile.weight("main", "work") == profile.weight("work")


def test_a_child_whose_parent_leaves_at_once_is_recorded(host):
    assert host.record(*SIGNAL, "./stub_host", "spawns_and_leaves").weight("main", "work") > 0


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -static",
        pytest.param("musl-gcc", marks=needs("musl-gcc")),
        # The loader is another file, as in a chroot of another distribution.
        "cp $(ldd /bin/sh | awk '/ld-linux/ {print $1}') loader; gcc -Wl,--dynamic-linker=./loader",
    ],
)
def test_a_child_that_could_not_load_it_gets_no_variables(box, compiler):
    source = "int puts(char*); int main(int c, char** v, char** e) { while (*e) puts(*e++); }"
    box.compile(f"{compiler} show.c -o show", {"show.c": source})
    assert_runs_as_alone(box, SIGNAL, "env", "-i", "A=b", "./show")


@both_stubs
def test_limits_on_memory_hold_as_much_as_alone(host, stub):
    host.become_ordinary_user()
    profile = assert_runs_as_alone(host, stub, "./stub_host", "locks_memory")
    assert profile.weight("locks_memory", "work") > 0
    script = "ulimit -v 20000; dd bs=12M count=1 if=/dev/zero of=/dev/null status=none"
    assert_runs_as_alone(host, stub, "sh", "-c", script)


def test_ldd_does_not_list_it(box):
    assert "sonde" not in box.record(*SIGNAL, "ldd", "/bin/sh").out


def test_a_folder_with_a_space(host):
    host.sh("mkdir 'a b'; mv sonde libsonde-stub*.so 'a b'")
    host.sonde = host / "a b/sonde"
    assert assert_runs_as_alone(host, SIGNAL, "./stub_host", "work").weight("main", "work") > 0


@pytest.mark.parametrize("case", ["filters", "is_strict"])
def test_a_sandbox_keeps_its_time_and_its_heap(host, case):
    with start_and_await(host, *EVERY_BLOCK, "./stub_host", case) as recorder:
        recorder.communicate("\n")
    assert recorder.returncode == 0
    assert Amounts(host, "profile.json.gz").at(case, "in_sandbox", "leak") == 4321
    profile = host.profile()
    assert (
        profile.weight("count_up") == 0 < profile.weight("[cut: its sandbox may forbid sampling]")
    )


def test_a_program_that_starts_in_a_sandbox_is_sampled(host):
    profile = host.record(*SIGNAL, "./deny_perf", "./stub_host", "uses_fiber")
    assert profile.weight("on_fiber", "work") == profile.weight("work") > 0


@needs("go")
def test_the_time_of_short_threads_is_in_the_profile(host):
    process = host.run("record", *SIGNAL, "-o", "p.pb.gz", "./stub_host", "has_short_threads")
    top = host.sh("HOME=$PWD go tool pprof -top -unit ms p.pb.gz")
    total = float(re.search(r"of ([\d.]+)ms total", top)[1])
    # The program reads its clock before it exits, and totals are promised to within 2%.
    assert total >= 0.98 * 1000 * float(process.out)


def test_a_handler_on_its_own_stack_has_its_callers(host):
    stacks = host.record(*SIGNAL, "./stub_host", "uses_signal_stack").stacks()
    inside = [stack for stack in stacks if "handler" in stack]
    assert inside and all("uses_signal_stack" in stack for stack in inside)


def test_a_fiber_has_its_stack(host):
    profile = host.record(*SIGNAL, "./stub_host", "uses_fiber")
    assert profile.weight("on_fiber", "work") == profile.weight("work") > 0


def test_16000_frames_are_whole(host):
    stacks = host.record(*SIGNAL, "./stub_host", "goes_deep").stacks()
    depths = {(stack.count("descend"), "main" in stack) for stack in stacks if "work" in stack}
    assert depths == {(16000, True)}


def test_plugins_at_one_address_keep_their_names(host):
    host.run("record", *EVERY_BLOCK, "./stub_host", "swaps_plugins")
    live = Amounts(host, "profile.json.gz")
    assert live.at("swaps_plugins", "leak [alpha.so]", "alpha") == 100
    assert live.at("swaps_plugins", "leak [omega.so]", "omega") == 100_000
    allocated = Amounts(host, "profile.json.gz", "alloc-bytes")
    assert allocated.at("set_up [alpha.so]") + allocated.at("set_up [omega.so]") == 200 * 4444


def test_a_killed_process_loses_nothing(host):
    host.run("record", *EVERY_BLOCK, "sh", "-c", "./stub_host dies; true")
    assert Amounts(host, "profile.json.gz").at("main", "dies", "leak") == 4321


def test_junk_in_the_shared_memory_costs_only_samples(host):
    host.run("record", *EVERY_BLOCK, "./stub_host", "scribbles")
    host.run("report", "profile.json.gz")


def test_a_stopped_recorder_neither_holds_the_program_nor_loses_its_totals(host):
    with start_and_await(host, *EVERY_BLOCK, "./stub_host", "outlasts") as recorder:
        recorder.send_signal(signal.SIGSTOP)
        try:
            print(file=recorder.stdin, flush=True)
            assert recorder.stdout.readline() == "ready\n"
        finally:
            recorder.send_signal(signal.SIGCONT)
        # The stub reports what it has held back once the recorder has emptied its buffer.
        report = "./sonde report profile.json.gz.sonde -f collapsed || true"
        wait_for(lambda: "outlasts;leak" in host.sh(report))
        recorder.communicate("\n")
    assert recorder.returncode == 0
    live = Amounts(host, "profile.json.gz")
    assert live.at("outlasts", "leak") > 0
    assert live.at("outlasts", "leak") + live.at("[cut: no room for the sample]") == 50_000_000


def test_what_a_stopped_recorder_has_missed_for_good_is_told(host):
    script = "./stub_host outlasts; echo over"
    with start_and_await(host, *EVERY_BLOCK, "sh", "-c", script) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        try:
            print("\n", file=recorder.stdin, flush=True)
            assert [recorder.stdout.readline() for _ in range(2)] == ["ready\n", "over\n"]
        finally:
            recorder.send_signal(signal.SIGCONT)
        assert "stub_host ended while Sonde was stopped" in recorder.communicate()[1]


@both_stubs
def test_a_killed_recorder_harms_nothing_and_leaves_nothing(host, stub):
    (host / "temporary").mkdir()
    host.env["TMPDIR"] = str(host / "temporary")
    with start_and_await(host, *stub, "./stub_host", "outlasts") as recorder:
        recorder.kill()
        recorder.wait()
        assert recorder.communicate("\n\n") == ("ready\n", "")
    assert host.names("temporary/*") == []


def test_it_needs_no_temporary_folder(host):
    host.env["TMPDIR"] = "/nonexistent"
    host.run("record", *EVERY_BLOCK, "./stub_host", "swaps_plugins")
    assert Amounts(host, "profile.json.gz").at("omega") == 100_000


@needs_root
@pytest.mark.parametrize(
    "prefix",
    [NOBODY, ["unshare", "--pid", "--fork", "--mount-proc"], ["unshare", "--map-root-user"]],
)
def test_another_user_or_namespace_is_followed(host, prefix):
    profile = assert_runs_as_alone(host, SIGNAL, *prefix, "./stub_host", "work")
    assert profile.weight("main", "work", process="stub_host") > 0


@needs_root
def test_a_user_who_cannot_read_it_hears_nothing_of_it(host):
    host.sh("chmod 600 libsonde-stub.so")
    assert_runs_as_alone(host, SIGNAL, *NOBODY, "env", "-i", "A=b", "env")


@needs_root
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_process_that_gives_up_root_shares_memory_only_with_its_user(host, is_killed):
    with start_and_await(host, *SIGNAL, "./stub_host", "becomes_nobody") as recorder:
        (segment,) = guest_segments(command_of(recorder))
        assert (segment.stat().st_uid, segment.stat().st_mode & 0o777) == (65534, 0o600)
        if is_killed:
            recorder.kill()
        recorder.communicate("\n")
    wait_for(lambda: not segment.exists())
    assert is_killed or host.profile().weight("becomes_nobody", "work") > 0


@needs_root
def test_a_setuid_child_has_its_privileges_and_its_environment(box):
    box.sh("cp /usr/bin/env /usr/bin/id .; chmod u+s env id")
    box.prefix = NOBODY
    assert_runs_as_alone(box, SIGNAL, "env", "-i", "A=b", "sh", "-c", "./env; ./id -u")


@pytest.mark.parametrize(
    "compiler, sanitizer",
    [
        *(("gcc", name) for name in ("address", "thread", "leak")),
        *(pytest.param("clang", name, marks=needs("clang")) for name in ("thread", "memory")),
    ],
)
def test_a_sanitizer_finds_nothing(box, compiler, sanitizer):
    box.compile(f"{compiler} -O1 -pthread -fsanitize={sanitizer} $P/hosts/sanitized.c -o sanitized")
    box.prefix = ["setarch", "--addr-no-randomize"]
    for stub in SIGNAL, EVERY_BLOCK:
        assert assert_runs_as_alone(box, stub, "./sanitized").weight("work") > 0


@needs("valgrind")
def test_valgrind_finds_nothing(box):
    box.cc("hosts/sanitized")
    options = "-q", "--leak-check=full", "--error-exitcode=9"
    box.run("record", "--heap", "valgrind", *options, "./sanitized")


@needs("strace")
def test_a_tracer_sees_nothing_of_it(host):
    host.run("record", *SIGNAL, "strace", "-o", "calls", "./stub_host", "work")
    calls = (host / "calls").read_text()
    assert "exit_group(0)" in calls and not re.search("SIGRT|stub.so|timer_", calls)


@slow
@needs("go")
@both_stubs
def test_go_with_cgo(host, stub):
    host.compile("go build -o with_c $P/languages/with_c.go")
    profile = assert_runs_as_alone(host, stub, "./deny_perf", "./with_c")
    assert profile.weight("main.fibonacci", "main.fibonacci") > 0


def test_a_linked_library_passes_on_its_pools_and_goes_on_working(lab):
    link_pool(lab, "sonde")
    lab.run("record", *EVERY_BLOCK, "./pool", "pools")
    for name in "profile.json.gz", "pool.pb.gz":
        live = Amounts(lab, name, "live-bytes", "--label", "allocator=pool")
        assert (live.at("keeps", "take"), live.at("resets", "take")) == (200, 500)


def test_libsonde_heap_works_beside_it(heap):
    link_pool(heap, "sonde-heap")
    heap.run("record", *EVERY_BLOCK, "./pool", "dumps")
    assert Amounts(heap, "second.pb.gz", "live-bytes", "--label", "tenant=a").total() == 1000
    labelled = Amounts(heap, "profile.json.gz", "alloc-bytes", "--label", "tenant=a")
    assert labelled.at("first") == 2000
