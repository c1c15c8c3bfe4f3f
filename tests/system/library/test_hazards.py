"""The ways in which profilers harm their hosts. Each program checks itself, under a watchdog."""
import os
import signal
import subprocess

import pytest

from conftest import WATCHDOG, build, needs_libraries, needs_root
from phases import TICK_RATE, about_seconds, sample_count, set_phase_length, total

pytestmark = needs_libraries
needs_user_namespaces = pytest.mark.skipif(
    subprocess.run(["unshare", "--user", "true"]).returncode != 0,
    reason="user namespaces are forbidden here",
)


def build_hosts(tmp_path_factory, flags=""):
    return build(
        tmp_path_factory,
        f"g++ -O2 -pthread {flags} -Wl,-z,now $P/hosts/hostile_threads.cpp -o hostile_threads",
        "gcc -O2 -pthread $P/hosts/hostile_process.c -o hostile_process",
        "gcc -O2 -shared -fPIC -DNAME=alpha $P/plugin.c -o alpha.so",
        "gcc -O2 -shared -fPIC -DNAME=omega $P/plugin.c -o omega.so",
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build_hosts(tmp_path_factory)


@pytest.fixture
def host(lab, built, engine):
    lab.sh(f"cp {built}/* .")

    def run(*command, **options):
        options = {"engine": engine, "rate": lab.host_rate, **options}
        process = lab.preload(*command, **options)
        assert process.err == ""
        return process

    lab.host = run
    return lab


def assert_has_phases(box, *others):
    """The samples of `last_moments` were still pending when hostile_process did its worst."""
    functions = "before", "last_moments", *others
    assert [function for function in functions if total(box, function) == 0] == []


TOGETHER = ["loads", "iterates", "traces", "throws", "waits", "fibers", "alternates", "misleads"]
TOGETHER += ["profiles_itself", "checks_errno", "starts_threads", "forks"]


def test_the_guard_against_allocation_in_a_handler_works(lab, built):
    lab.execute(built / "hostile_threads", 1, "trips_the_guard", status=-signal.SIGABRT)


@pytest.mark.parametrize("case", [*TOGETHER, "takes_signals", "awaits_signals"])
def test_threads_run_unharmed_and_are_sampled(host, case):
    count = 4 if case in ("loads", "iterates", "traces", "throws") else 1
    process = host.host("./hostile_threads", 0.2, *[case] * count)
    pid, samples, _ = process.out.split()
    profile = host.profile()
    assert profile.taken(pid) == int(samples)
    assert any(t["samples"]["length"] for t in profile.threads if t["name"] == case[:15])


def test_all_at_once(host):
    duration = float(os.environ.get("SONDE_SOAK_SECONDS", 2))
    cases = [*TOGETHER, "loads", "loads_slowly", "throws", "blocks", "sleeps"]
    options = {"output": "p-%p-%n.json.gz", "rotate": 0.4, "max_files": 100_000}
    options["timeout"] = WATCHDOG + 4 * duration
    process = host.host("./hostile_threads", duration, *cases, **options)
    assert host.names("*.sonde") == []
    pid, samples, _ = process.out.split()
    assert sample_count(host, f"p-{pid}-*") == int(samples) > 0
    for name in host.names("p-*"):
        assert_plugins_are_told_apart(host.profile(name))


def test_a_filter_that_kills_for_unusual_calls(lab, built):
    lab.cc("wrappers/deny_perf")
    lab.sh(f"cp {built}/* .")
    lab.prefix = ["./deny_perf"]
    lab.preload("./hostile_threads", 0.5, "loads", "loads_slowly", "fibers", "misleads", rate=1000)
    assert lab.profile().weight("run", "alpha") > 0
    assert_plugins_are_told_apart(lab.profile())
    lab.preload("./hostile_threads", 0, "fibers", output="fibers.json.gz", rate=1000)
    assert lab.profile("fibers.json.gz").weight("in_fiber") > 0


def test_an_allocator_that_is_not_thread_safe_is_called_by_no_thread_of_ours(host):
    host.cc("hosts/own_allocator")
    host.host("./own_allocator")
    assert total(host, "main") > 0


def test_little_address_space_is_taken(host):
    status = host.host("sh", "-c", "sleep 0.7; grep VmSize /proc/$$/status").out
    assert int(status.split()[1]) < 64 * 1024


def assert_plugins_are_told_apart(profile):
    for stack in profile.stacks():
        assert not {"with_alpha", "omega"} <= set(stack)
        assert not {"with_omega", "alpha"} <= set(stack)


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"], ids=["build-id", "no-build-id"])
def test_libraries_that_take_turns_at_one_address_keep_their_own_names(host, flags):
    for name in "alpha", "omega":
        host.cc("plugin", f"-shared -fPIC -DNAME={name} {flags}", f"{name}.so")
    host.host("./hostile_threads", 0.3, "loads_slowly")
    profile = host.profile()
    assert_plugins_are_told_apart(profile)
    for name in "alpha", "omega":
        stacks = [s for s in profile.stacks() if {f"with_{name}", "in_plugin"} <= set(s)]
        assert stacks and {s[s.index("run") + 1] for s in stacks} == {name}


def test_a_thread_that_blocks_signals_is_sampled_and_its_time_goes_to_no_other(host):
    """A signal that went to the sleeping thread would end its sleep, which it checks."""
    host.host("./hostile_threads", 0.1, "blocks", "sleeps")
    profile = host.profile()
    assert {t["name"] for t in profile.threads if profile.cpu_times(t, "blocks")} == {"blocks"}


@pytest.mark.statistical
def test_a_thread_that_blocks_signals_has_all_the_time(host, engine):
    spent = float(host.host("./hostile_threads", 1, "blocks", "sleeps").out.split()[2])
    profile = host.profile()
    assert profile.seconds() - profile.seconds("blocks") < 0.05
    rate = TICK_RATE if engine == "signal" else host.host_rate
    assert profile.seconds("blocks") == about_seconds(host, spent, rate)


GOES_ON = ["execs", "vforks", "forks_large", "daemonizes", "closes_all", "exits_main"]
GOES_ON += [pytest.param("unshares", marks=needs_user_namespaces)]
EXITS = ["calls_exit", "exits_quickly"]
DIES = {"aborts": -signal.SIGABRT, "is_killed": -signal.SIGKILL, "exits_in_handler": 0}


@pytest.mark.parametrize("case", GOES_ON)
def test_the_process_goes_on_and_nothing_is_lost(host, case):
    process = host.host("./hostile_process", case)
    assert process.out == ("flushed at exit\n" if case == "exits_main" else "")
    assert_has_phases(host, "after")
    assert host.names("*.sonde") == []


@pytest.mark.statistical
@pytest.mark.parametrize(
    "case",
    [*GOES_ON, *EXITS, *DIES, "outgrows_limit", pytest.param("drops_privileges", marks=needs_root)],
)
def test_each_phase_has_its_cpu_time(host, case):
    """The cases that die do so a second after their phase."""
    set_phase_length(host, 0.3)
    host.host("./hostile_process", case, status=DIES.get(case, 0))
    profiles = [host.convert(name) for name in host.names("profile*")]
    before, last_moments, after = (
        sum(profile.seconds(function) for profile in profiles)
        for function in ("before", "last_moments", "after")
    )
    assert before - last_moments == about_seconds(host, 0.3, 250)
    assert case in [*EXITS, *DIES] or after == about_seconds(host, 0.3, 250)


@needs_root
def test_no_thread_keeps_the_old_root_and_the_profile_is_written_before_chroot(host):
    host.host("./hostile_process", "drops_privileges")
    assert_has_phases(host, "after")
    for name in host.names("profile*"):
        assert "changed its root folder" in host.convert(name).err


@needs_root
def test_a_program_that_changes_its_own_capabilities_before_its_ids(host):
    ids = ["--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
    assert host.host("setpriv", *ids, "id", "-u", engine="auto").out == "65534\n"


def test_each_of_32_forked_workers_writes_its_own_file(host):
    host.host("./hostile_process", "forks_workers", output="p-%p.json.gz")
    profiles = {name: host.profile(name) for name in host.names("p-*")}
    assert len(profiles) == 33
    for name, profile in profiles.items():
        assert {f"p-{thread['pid']}.json.gz" for thread in profile.threads} == {name}
        assert (profile.weight("before") > 0) != (profile.weight("in_worker") > 0)


@pytest.mark.parametrize("case", EXITS)
def test_an_exit_without_handlers_writes_the_profile(host, case):
    host.host("./hostile_process", case)
    assert_has_phases(host)


@pytest.mark.parametrize("case", DIES)
def test_a_sudden_end_leaves_the_samples_that_were_flushed(host, case):
    host.host("./hostile_process", case, status=DIES[case])
    (name,) = host.names("profile*")
    assert host.convert(name).weight("before", "last_moments") > 0


def assert_no_sample_is_lost(box, process):
    profile = box.convert("profile.json.gz")
    assert profile.taken() == int(process.out)
    assert_has_phases(box, "during", "after")


def test_a_file_size_limit_costs_no_sample(host):
    assert_no_sample_is_lost(host, host.host("./hostile_process", "outgrows_limit"))


@needs_root
def test_sampling_outlasts_a_full_disk(host, engine):
    script = 'mkdir disk; mount -t tmpfs -o size=1m none disk; "$@"; cp disk/profile* .'
    host.prefix = ["unshare", "--mount", "sh", "-ec", script, "sh"]
    process = host.host("./hostile_process", "fills_disk", output="disk/profile.json.gz")
    host.prefix = []
    assert_no_sample_is_lost(host, process)


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_leak_checker_finds_the_programs_leaks_and_no_others(host, engine, sanitizer):
    host.cc("hosts/hostile_process", f"-O0 -fsanitize={sanitizer}")
    host.prefix = ["setarch", "--addr-no-randomize"]
    host.host("./hostile_process", "forks_workers", output="workers-%p.pb.gz")
    status = 1 if sanitizer == "address" else 23
    report = host.preload("./hostile_process", "leaks", engine=engine, status=status).err
    assert report.count("leak of") == 1 and "strdup" in report


@needs_root
def test_a_setuid_program_keeps_its_rights_and_ignores_the_environment(host):
    host.sh("cp /usr/bin/id setuid-id; chmod u+s setuid-id")
    # A setuid program ignores $ORIGIN, so it has to name this sandbox.
    host.sh(
        "gcc -O2 -pthread $P/hosts/hostile_process.c -o hostile_process"
        " -L. -Wl,--no-as-needed,-rpath,$PWD -lsonde-preload"
    )
    host.sh("chmod u+s hostile_process")
    host.become_ordinary_user()
    assert host.host("sh", "-c", "./setuid-id -u").out == "0\n"
    host.execute("./hostile_process", "after", output="secret.pb.gz")
    assert host.names("secret*") == []
