"""The packages, away from the checkout, and a project that fetches the libraries."""
import re
import subprocess

import pytest

from conftest import LIBRARIES, PROGRAMS, TESTS, needs_libraries, needs_root, slow
from firefox import having
from heaps import MIB, Amounts
from phases import IN_TICKS
from wine import BUILD, needs_wine

pytest_plugins = ["wine"]
pytestmark = needs_libraries


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    config = LIBRARIES.parent / "CPackConfig.cmake"
    subprocess.run(["cpack", "--config", config, "-B", folder], check=True)
    return folder


@needs_root
@pytest.mark.parametrize(
    "unpack, program",
    [
        ("dpkg-deb -x $F/*.deb root", "usr/bin/sonde"),
        ("tar -C root -xf $F/*.tar.gz", "*/bin/sonde"),
    ],
)
def test_it_works_with_the_checkout_and_the_build_gone(box, packages, unpack, program):
    box.cc("split", IN_TICKS)
    box.cc("hosts/churn")
    box.sh(f"F={packages}; mkdir root; {unpack}; rm sonde; ln -s root/{program} sonde")
    hide = f'mount -t tmpfs none {LIBRARIES.parent}; mount -t tmpfs none {TESTS.parent}; exec "$@"'
    box.prefix = ["unshare", "--mount", "sh", "-ec", hide, "sh"]
    for engine in "auto", "signal":
        assert box.record("--engine", engine, "./split", "0.2").weight("work", "heavy") > 0
    box.run("record", "--heap-interval", "16K", "-o", "heap.pb.gz", "./churn", "0.1")
    assert Amounts(box, "heap.pb.gz").under("hold_large") == 96 * MIB


def test_the_deb_depends_on_what_its_files_load_and_no_more(box, packages):
    box.sh(f"dpkg-deb -R {packages}/*.deb root")
    depends = re.search(r"^Depends: (.*)", (box / "root/DEBIAN/control").read_text(), re.M)[1]
    needed = box.sh("readelf -d root/usr/bin/sonde root/usr/lib/*.so")
    names = {*re.findall(r"NEEDED.*\[(.*)\]", needed), "libcurl.so.4"}
    owners = {box.sh(f"dpkg -S '*/x86_64-linux-gnu/{name}'").split(":")[0] for name in names}
    assert {entry.split()[0] for entry in depends.split(",")} == owners
    assert "RUNPATH" not in needed and "ldconfig" in box.sh("cat root/DEBIAN/*")


@needs_wine
def test_the_zip_for_windows(win):
    win.sh(
        f"rm sonde*.exe *sonde*.dll; cpack --config {BUILD}/CPackConfig.cmake -B made;"
        "cmake -E tar xf made/*.zip; mv sonde-*/ unpacked; rm -r made"
    )
    win.sonde = "unpacked/bin/sonde.exe"
    profile = win.record_until(having(1, "heavy"), "--engine", "suspend", "split", "0")
    assert profile.weight("work", "heavy") > 0
    win.run("record", "--engine", "suspend", "--heap", "-o", "heap.pb.gz", "split", "0.1")
    assert "alloc" in win.run("report", "heap.pb.gz", "--metric", "alloc-bytes").err


@slow
def test_a_project_that_fetches_sonde_needs_nothing_of_the_commands(box):
    """It gets what is committed."""
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=PROGRAMS, text=True).strip()
    (box / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.25)
        project(user C CXX)
        include(FetchContent)
        FetchContent_Declare(sonde GIT_REPOSITORY file://{TESTS.parent} GIT_TAG {commit})
        FetchContent_MakeAvailable(sonde)
        add_executable(primes ${{sonde_SOURCE_DIR}}/examples/primes.c)
        target_link_libraries(primes sonde::sonde)
        add_executable(count ${{sonde_SOURCE_DIR}}/examples/count.cpp)
        target_link_libraries(count sonde::perf)"""
    )
    box.sh("cmake -S . -B made -G Ninja; cmake --build made -j 2; made/primes; made/count")
    assert "is_prime" in box.run("report", "primes.pb.gz").out
    used = box.sh("cat made/CMakeCache.txt made/build.ninja; ninja -C made -t deps")
    assert not re.search(r"/llvm[-/]|libdw|elfutils|/CLI/|/curl|libcurl\.|CURL_|lzma|zstd", used)
