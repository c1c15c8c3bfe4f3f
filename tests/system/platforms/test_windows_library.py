"""sonde.dll and sonde-heap.dll under Wine."""
import json

import pytest

from conftest import TESTS
from firefox import having
from heaps import Amounts, about
from wine import BUILD, GCC, IN_EACH_LEAF, IN_EACH_PLUGIN, assert_plugins_apart
from wine import assert_split_shares, assert_split_stacks, link, needs_wine

pytest_plugins = ["pyroscope", "wine"]
pytestmark = needs_wine
SITES = {"leak_by_malloc": 4096, "leak_by_heap": 1024, "leak_by_growing": 8192}


@pytest.mark.statistical
def test_shares_and_stacks(win):
    link(win, "split", "sonde", "-DEMBEDDED")

    def record():
        (win / "profile.json.gz").unlink(missing_ok=True)
        win.program("split.exe", "3")
        return win.profile()

    assert_split_shares(record)


def test_stacks_and_the_file(win):
    link(win, "split", "sonde", "-DEMBEDDED")
    win.program_until(IN_EACH_LEAF, "split.exe", "0")
    assert_split_stacks(win.profile())
    assert [thread["isMainThread"] for thread in win.profile().threads] == [True]
    assert win.names("profile*") == ["profile.json.gz"]


@pytest.mark.parametrize("library", ["sonde", "sonde-static"])
def test_labels_markers_pauses_and_files(win, library):
    link(win, "host", library, "-municode")
    win.program("host.exe", "api")
    profile = win.profile()
    assert sorted(profile.markers()) == [("order", "/cart"), ("order", "/pay")]
    assert profile.weight("while_paused") == 0
    for route in "/cart", "/pay":
        out = win.linux.run("report", "zwölf.pb.gz", "--label", f"route={route}", "--json").out
        report = json.loads(out)
        assert {thread["name"] for thread in report["threads"]} == {"Kasse ü"}
        (row,) = [row for row in report["functions"] if row["function"] == "as_shop"]
        assert 0 < row["total"] < 1e9 * profile.seconds("as_shop")


@pytest.mark.parametrize("library", ["sonde", "sonde-heap"])
def test_churn_of_libraries_and_threads_beside_held_locks(win, library):
    link(win, "host", library, "-municode")
    win.program_until(IN_EACH_PLUGIN, "host.exe", "churn", "40")
    assert_plugins_apart(win.profile())


def test_exit_process_writes_the_file_and_a_kill_leaves_the_journal(win):
    link(win, "host", "sonde", "-municode")
    win.program("host.exe", "exit", status=7)
    assert win.profile().weight("as_shop") > 0
    (win / "profile.json.gz").unlink()
    win.program_until(having(1, "as_shop"), "host.exe", "killed", status=7)
    assert win.names("profile*") == ["profile.json.gz.sonde"]
    assert win.convert("profile.json.gz.sonde").weight("as_shop") > 0


@pytest.mark.parametrize(
    "count, interval", [(10, "1"), pytest.param(40_000, "512K", marks=pytest.mark.statistical)]
)
def test_the_heap_has_its_sizes_and_is_named_on_linux(win, count, interval):
    def expected(size):
        return count * size if interval == "1" else about(count * size, size)

    win.run("record", "--heap-interval", interval, "-o", "a.heap", "target", "heap", str(count))
    win.sh("mkdir kept; mv target.exe kept")
    assert "no names for target.exe" in win.linux.run("report", "a.heap").err
    live = Amounts(win.linux, "a.heap", "live-bytes", "--symbol-dir", "kept")
    for site, size in SITES.items():
        assert live.at("wmain", "allocate", site) == expected(size)
    assert live.under("pass_through") == live.under("fill_private") == 0
    total = Amounts(win.linux, "a.heap", "alloc-bytes", "--symbol-dir", "kept")
    assert total.at("pass_through") == expected(16384)
    assert total.at("fill_private") == expected(2048)


def test_every_block_of_a_child_and_of_libraries_that_come_and_go(win):
    exactly = ("record", "--heap-interval", "1", "-o", "a.pb.gz", "target")
    win.run(*exactly, "heap-child")
    live = Amounts(win, "a.pb.gz")
    assert {site: live.at("allocate", site) for site in SITES} == {
        site: 10 * size for site, size in SITES.items()
    }
    win.run(*exactly, "churn", "50")
    live = Amounts(win, "a.pb.gz")
    for name in "alpha", "omega":
        assert live.at("churn", f"run [{name}.dll]", name) == 25 * 1111
    assert {stack[0] for stack in live if "churn" in stack} == {"RtlUserThreadStart"}


@pytest.mark.parametrize("library", ["sonde-heap", "sonde-heap-static"])
def test_a_program_that_links_the_heap_library_starts_from_the_environment(win, library):
    link(win, "target", library, "-municode -Wl,-u,sonde_start")
    win.program("target.exe", "heap", "10", output="a.pb.gz", heap_interval=1)
    assert Amounts(win, "a.pb.gz").at("leak_by_malloc") == 40960


def test_a_second_copy_of_the_library_stands_back(win):
    link(win, "target", "sonde-heap", "-municode -Wl,-u,sonde_start")
    win.sh("mkdir own; cp target.exe sonde-heap.dll own")
    win.run("record", "--heap-interval", "1", "-o", "a.pb.gz", "own/target", "heap", "10")
    assert Amounts(win, "a.pb.gz").at("leak_by_malloc") == 40960
    assert (
        len({thread["processName"] + thread["pid"] for thread in win.convert("a.pb.gz").threads})
        == 1
    )


def test_exit_codes_of_a_last_thread_and_from_a_dll(win):
    win.run("record", "--heap", "target", "exit-thread", "7", status=7)
    source = "void ExitProcess(int); int DllMain() { ExitProcess(5); }"
    win.compile(f"{GCC} -shared -w quits.c -o quits.dll", {"quits.c": source})
    link(win, "target", "sonde-heap", "-municode -Wl,-u,sonde_start")
    win.program("target.exe", "load", "quits.dll", status=5, output="a.pb.gz")
    assert win.names("a.pb*") == ["a.pb.gz"]


def test_a_dll_with_the_static_library_loads(win):
    link(win, "plugin", "sonde-heap-static", "-shared -DNAME=alpha -Wl,-u,sonde_start")
    win.program("target.exe", "load", "./plugin.exe", output="a.pb.gz")
    assert win.names("a.pb*") == []


def test_a_program_pushes_by_itself(win, server):
    win.compile(
        f"{GCC} -I{TESTS.parent}/include {TESTS.parent}/examples/pushing.c -o pushing.exe "
        f"-include $P/windows/sample_clock.h -L{BUILD}/lib -lsonde -lsonde-push"
    )
    # On a busy machine, the budget would lower the rate until the samples took minutes.
    variables = {"push_url": server.url, "push_spool": "spool", "cpu_budget": 0}
    assert win.program("pushing.exe", "1", **variables).err == ""
    assert server.total("cpu", "serve_one_request") > 0
    assert {upload.labels["service_name"] for upload in server.uploads} == {"example"}
