"""libsonde-push inside programs that close descriptors and confine themselves."""
import shutil
import subprocess

import pytest

from conftest import LIBRARIES, needs_libraries, wait_for

pytest_plugins = ["pyroscope"]
pytestmark = needs_libraries


@pytest.fixture
def host(lab):
    for name in ".so", ".so.0":
        shutil.copy(LIBRARIES / f"libsonde-push{name}", lab.path)
    lab.link("hosts/pushing_host", "-lsonde-push")
    return lab


def test_the_program_may_close_and_reuse_every_descriptor(host, server):
    command = ["./pushing_host", "reuses_descriptors", server.url]
    with subprocess.Popen(command, cwd=host.path, env=host.env, stdin=subprocess.PIPE) as process:
        wait_for(lambda: server.uploads)
    assert process.returncode == 0 and server.total("cpu", "after") > 0


def test_pushing_ends_before_a_filter_could_kill_the_program_for_it(host, server):
    process = host.execute("./pushing_host", "confines_all_threads", server.url)
    assert "pushing ends, since a seccomp filter forbids system call 44" in process.out
    # What could not be sent in the last second waits in the spool.
    host.run("push", "--url", server.url, "--spool", "spool")
    assert server.total("cpu", "before") > 0


@pytest.mark.parametrize("case", ["confines_itself", "forbids_another_call"])
def test_pushing_goes_on_where_a_filter_cannot_hit_it(host, server, case):
    assert host.execute("./pushing_host", case, server.url).out == ""
    assert server.total("cpu", "after") > 0


def test_the_start_fails_under_a_filter_that_kills_for_sockets(host, server):
    process = host.execute("./pushing_host", "starts_confined", server.url)
    assert "forbids system call 41, which pushing needs" in process.out
