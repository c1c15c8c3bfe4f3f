"""Hostile and real programs under libsonde-heap."""
import os

import pytest

from conftest import PROGRAMS, needs_libraries, needs_root
from heaps import ALLOCATORS, Amounts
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
    duration = float(os.environ.get("SONDE_SOAK_SECONDS", 2.5))
    command = ["./hostile_threads", duration, *TOGETHER, "loads", "iterates", "throws", "blocks"]
    options = {"rotate": 1, "max_files": 10000, "heap_interval": interval, "heap_mmap": 1}
    process = host.preload(*command, output="p-%p-%n.json.gz", timeout=duration + 60, **options)
    assert process.err == "" and host.names("*.sonde") == []
    names = host.names(f"p-{process.pid}-*")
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
    assert host.names("profile*.gz") != []


@pytest.mark.parametrize("sanitizer, status", [("address", 1), ("leak", 23)])
def test_a_leak_checker_finds_the_programs_leaks_and_no_others(host, sanitizer, status):
    host.cc("hostile_process", f"-O0 -fsanitize={sanitizer}")
    host.prefix = ["setarch", "--addr-no-randomize"]
    report = host.preload("./hostile_process", "leaks", heap_interval=1, status=status).err
    assert report.count("leak of") == 1 and "strdup" in report and "libsonde" not in report
    assert "a sanitizer has taken it over" in report


REAL = {
    "python3": "python3 -c 'import decimal, json, sqlite3; "
    "print(len(json.dumps([str(decimal.Decimal(i) / 7) for i in range(30000)])))'",
    "ruby": "ruby -rjson -e 'puts JSON.generate((1..30000).map { |i| i.to_s * 9 }).sum'",
    "g++": f"g++ -O1 -S -o - {PROGRAMS}/allocations.cpp | cksum",
}


@pytest.mark.parametrize("interval", ["1", "512K"])
@pytest.mark.parametrize("program", REAL)
def test_real_programs_give_the_same_output(lab, program, interval):
    process = lab.run("record", "--heap-interval", interval, "sh", "-c", REAL[program])
    assert process.out == lab.sh(REAL[program])
    assert "lost" not in process.err and "cut:" not in process.err
    allocated = Amounts(lab, "profile.json.gz", "alloc-bytes")
    assert allocated.under("_start") > (1e6 if interval == "1" else 0)


def test_a_plugin_of_a_c_program_keeps_its_own_operators(lab):
    lab.sh(
        "g++ -O2 -fPIC -DCALLER -c $P/own_operators.cpp -o caller.o;"
        "g++ -O2 -fPIC -fno-semantic-interposition -shared $P/own_operators.cpp caller.o -o own.so"
    )
    script = "import ctypes; ctypes.CDLL('./own.so').run()"
    lab.run("record", "--heap-interval", "1", "/usr/bin/python3", "-c", script)
    assert Amounts(lab, "profile.json.gz", "alloc-bytes").at("run") == 20
