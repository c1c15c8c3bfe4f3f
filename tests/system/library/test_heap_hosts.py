"""Hostile and real programs under libsonde-heap."""
import os

import pytest

from conftest import PROGRAMS, WATCHDOG, needs_libraries, needs_root
from firefox import is_cut
from heaps import ALLOCATORS, Amounts
from phases import in_order, total
from test_hazards import TOGETHER, assert_plugins_are_told_apart, build_hosts, needs_user_namespaces

pytestmark = needs_libraries


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build_hosts(tmp_path_factory, "-DWITHOUT_GUARD")


@pytest.fixture
def host(lab, built):
    lab.sh(f"cp {built}/* .")
    lab.preloaded = f"{lab.path}/libsonde-heap.so"
    return lab


@pytest.mark.parametrize(
    "allocator, interval", [("glibc", 1), *((name, 4096) for name in ALLOCATORS)]
)
def test_all_at_once(host, allocator, interval):
    host.preloaded += " " + ALLOCATORS[allocator]
    duration = float(os.environ.get("SONDE_SOAK_SECONDS", 0.6))
    command = ["./hostile_threads", duration, *TOGETHER, "loads", "iterates", "throws", "blocks"]
    options = {"rotate": 0.4, "max_files": 100_000, "heap_interval": interval, "heap_mmap": 1}
    options.update(output="p-%p-%n.json.gz", timeout=WATCHDOG + 4 * duration)
    process = host.preload(*command, **options)
    assert process.err == "" and host.names("*.sonde") == []
    names = in_order(host, f"p-{process.pid}-*")
    assert sum(Amounts(host, name, "alloc-bytes").under("iterates") for name in names) > 0
    for name in names:
        assert_plugins_are_told_apart(host.profile(name))
    live = Amounts(host, names[-1])
    assert live.under("iterates") == live.under("fibers") == 0


@pytest.mark.parametrize(
    "case",
    [
        *["execs", "vforks", "forks_large", "forks_workers", "daemonizes", "closes_all"],
        *["exits_main", "calls_exit", "exits_quickly", "outgrows_limit"],
        pytest.param("unshares", marks=needs_user_namespaces),
        pytest.param("drops_privileges", marks=needs_root),
    ],
)
def test_the_process_goes_on(host, case):
    assert host.preload("./hostile_process", case, heap_interval=1).err == ""
    assert total(host, "before") > 0


@pytest.mark.parametrize("sanitizer, status", [("address", 1), ("leak", 23)])
def test_a_leak_checker_finds_the_programs_leaks_and_no_others(host, sanitizer, status):
    host.cc("hosts/hostile_process", f"-O0 -fsanitize={sanitizer}")
    host.prefix = ["setarch", "--addr-no-randomize"]
    report = host.preload("./hostile_process", "leaks", heap_interval=1, status=status).err
    assert report.count("leak of") == 1 and "strdup" in report and "libsonde" not in report
    assert "a sanitizer has taken it over" in report


REAL = {
    "python3": "python3 -c 'import decimal, json, sqlite3; "
    "print(len(json.dumps([str(decimal.Decimal(i) / 7) for i in range(30000)])))'",
    "ruby": "ruby -rjson -e 'puts JSON.generate((1..30000).map { |i| i.to_s * 9 }).sum'",
    "g++": f"g++ -O1 -S -o - {PROGRAMS}/throwing.cpp | cksum",
}


@pytest.mark.parametrize("interval", ["1", "64K"])
@pytest.mark.parametrize("program", REAL)
def test_real_programs_give_the_same_output(lab, program, interval):
    process = lab.run("record", "--heap-interval", interval, "sh", "-c", REAL[program])
    assert process.out == lab.sh(REAL[program])
    allocated = Amounts(lab, "profile.json.gz", "alloc-bytes")
    # The program does not wait for a recorder that gets no CPU.
    assert {s[0] for s in allocated if is_cut(s)} <= {"[cut: no room for the sample]"}
    assert allocated.under("__libc_start_main") > 0


@pytest.mark.statistical
@pytest.mark.parametrize("program", REAL)
def test_an_idle_machine_keeps_up_with_every_block_of_real_programs(lab, program):
    process = lab.run("record", "--heap-interval", "1", "sh", "-c", REAL[program])
    allocated = Amounts(lab, "profile.json.gz", "alloc-bytes")
    assert "lost" not in process.err and not any(map(is_cut, allocated))
    assert allocated.under("_start") > 1e6


def test_a_plugin_of_a_c_program_keeps_its_own_operators(lab):
    lab.compile(
        "g++ -O2 -fPIC -DCALLER -c $P/hosts/own_operators.cpp -o caller.o;"
        "g++ -O2 -fPIC -fno-semantic-interposition -shared"
        " $P/hosts/own_operators.cpp caller.o -o own.so"
    )
    # It allocates so little that the stub never has to wait for the recorder.
    source = """#include <dlfcn.h>
        int main(void) { ((void (*)(void))dlsym(dlopen("./own.so", RTLD_NOW), "run"))(); }"""
    lab.compile("gcc loads.c -o loads", {"loads.c": source})
    lab.run("record", "--heap-interval", "1", "./loads")
    assert Amounts(lab, "profile.json.gz", "alloc-bytes").at("run") == 20
