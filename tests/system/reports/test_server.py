"""sonde load, and the server that record starts on a terminal."""
import http.client
import json
import os
import pathlib
import pty
import re
import shutil
import signal
import socket
import urllib.parse

import pytest

from clocks import stop_the_clock
from conftest import BRIEF, WATCHDOG, needs_profiler_cli, needs_root, wait_for
from firefox import having
from processes import read_to_end

PROFILER = "https://profiler.firefox.com"


class Server:
    def __init__(self, box, *arguments):
        self.process = box.start("load", "-P", "0", *arguments)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        self.parts = urllib.parse.urlsplit(self.url)

    def request(self, path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection(self.parts.netloc, timeout=WATCHDOG)
        connection.request(method, urllib.parse.urljoin(self.parts.path, path), body, headers)
        response = connection.getresponse()
        response.body = response.read()
        return response

    def call(self, path, /, **request):
        return json.loads(self.request(path, "POST", json.dumps(request)).body)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        err = self.process.communicate(timeout=WATCHDOG)[1]
        assert self.process.returncode == 0, err
        return err


@pytest.fixture
def load(box):
    servers = []
    yield lambda *arguments: servers.append(Server(box, *arguments)) or servers[-1]
    for server in servers:
        server.process.kill()


@pytest.fixture
def recorded(box):
    """The library of a profile whose source is in the working folder."""
    # Its debug information must name this sandbox, so it cannot come from the cache.
    box.sh("cp $P/split.c .; gcc -O2 -g -pthread split.c -o split")
    library = next(
        lib for lib in box.record("./split", BRIEF).json["libs"] if lib["name"] == "split"
    )
    return {**library, "debugId": library["breakpadId"]}


def address_of(box, function):
    return int(box.sh(f"nm split | grep ' {function}$'").split()[0], 16)


def test_everything_is_under_the_secret_and_only_for_this_host(box, recorded, load):
    server = load("profile.json.gz")
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{48}/", server.url)
    assert server.parts.path != load("profile.json.gz").parts.path
    page = server.request("")
    assert page.status == 200 and b"KEEP uint64_t heavy" in page.body
    assert json.loads(server.request("profile.json").body)["threads"] == box.profile().threads
    for method in "GET", "OPTIONS":
        for path in (
            "/",
            "/profile.json",
            server.parts.path[:-2] + "/",
            server.parts.path[:-1] + "0/",
        ):
            refusal = server.request(path, method, Origin=PROFILER)
            assert (refusal.status, refusal.getheader("Access-Control-Allow-Origin")) == (404, None)
    for host, status in {
        "localhost:1": 200,
        "[::1]:2": 200,
        "example.com": 403,
        "localhost.example.com": 403,
        "": 403,
    }.items():
        assert server.request("", Host=host).status == status
    assert server.request("split.c").status == 404 and server.request("asm/v1").status == 405


def test_the_firefox_profiler_has_its_own_secret_and_is_the_only_other_origin(box, recorded, load):
    server = load("profile.json.gz")
    link = next(line for line in server.process.stderr if "Firefox Profiler is at" in line).split()[
        -1
    ]
    base = urllib.parse.unquote(link.partition("?symbolServer=")[2])
    quoted = urllib.parse.quote(base, safe="")
    assert link == f"{PROFILER}/from-url/{quoted}%2Fprofile.json/?symbolServer={quoted}"
    assert re.fullmatch(rf"http://{server.parts.netloc}/[0-9a-f]{{48}}", base)
    assert server.parts.path.strip("/") not in link

    def ask(path, method, origin):
        answer = server.request(path, method, Origin=origin)
        return answer.status, answer.getheader("Access-Control-Allow-Origin")

    folder = urllib.parse.urlsplit(base).path
    for method in "GET", "OPTIONS":
        assert ask(f"{folder}/profile.json", method, PROFILER) == (200, PROFILER)
        for origin in "https://example.com", f"{PROFILER}.example.com", "null":
            assert ask(f"{folder}/profile.json", method, origin) == (403, None)
        assert ask("", method, PROFILER) == (403, None)
    assert server.request(folder).status == server.request(f"{folder}/").status == 404


@pytest.mark.parametrize("start", [b"", b"GET /"], ids=["silent", "stalled"])
def test_connections_without_the_secret_keep_nobody_out(box, recorded, load, start):
    stop_the_clock(box)
    server = load("profile.json.gz")

    def connect(text):
        connection = socket.create_connection(("127.0.0.1", server.parts.port), timeout=WATCHDOG)
        connection.sendall(text)
        return connection

    invited = connect(f"GET {server.parts.path}profile.json HTTP/1.1\r\n".encode())
    strangers = [connect(start) for _ in range(300)]
    assert server.request("profile.json").status == 200
    # This one is older than all of them, so none has had to time out.
    invited.sendall(b"Host: localhost\r\n\r\n")
    assert invited.recv(100).split()[1] == b"200"
    for stranger in strangers:
        stranger.close()


def test_requests_are_bounded_and_a_stalled_one_holds_up_no_other(box, recorded, load):
    server = load("profile.json.gz")

    def send(text):
        connection = socket.create_connection(("127.0.0.1", server.parts.port), timeout=WATCHDOG)
        connection.sendall(text.encode())
        return connection

    stalled = send("GET /")
    head = f"POST {server.parts.path}asm/v1 HTTP/1.1\r\nHost: localhost\r\n"
    for text, status in [
        (head + "Content-Length: 99999999999\r\n\r\n", b"413"),
        (head + "X: " + "y" * 20000, b"431"),
        (head + "Transfer-Encoding: chunked\r\n\r\nffffffff\r\n", b"413"),
        (head + "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", b"200"),
        (head + "Content-Length: 1000\r\n\r\n" + "[" * 1000, b"400"),
        ("nonsense\r\n\r\n", b"400"),
    ]:
        assert send(text).recv(100).split()[1] == status
    assert "4,096 modules" in server.call("symbolicate/v5", jobs=[{}] * 5000)["error"]
    assert (
        "at most"
        in server.call("asm/v1", **recorded, startAddress="0x0", size="0xffffffff")["error"]
    )
    assert stalled.recv(1) == b""


def test_symbolicate_agrees_with_addr2line(box, recorded, load):
    addresses = [address_of(box, "heavy") + 0x28, address_of(box, "worker"), 1 << 40]
    modules = [["split", recorded["debugId"].lower()], ["split", "0" * 33]]
    job = {"memoryMap": modules, "stacks": [[[0, a] for a in addresses], [[1, 5], [-1, 5]]]}
    (result,) = load("profile.json.gz").call("symbolicate/v5", jobs=[job])["results"]
    assert list(result["found_modules"].values()) == [True, False]
    for address, frame in zip(addresses[:2], result["stacks"][0]):
        levels = [*frame.get("inlines", []), frame]
        ours = [
            word
            for level in levels
            for word in (level["function"], f"{level['file']}:{level['line']}")
        ]
        assert ours == [
            line.split()[0] for line in box.sh(f"addr2line -fie split {address:x}").splitlines()
        ]
    assert (
        result["stacks"][0][0]["function_offset"] == "0x28" and "inlines" in result["stacks"][0][0]
    )
    assert not any("function" in frame for frame in [result["stacks"][0][2], *result["stacks"][1]])


def test_assembly_agrees_with_objdump(box, recorded, load):
    server = load("profile.json.gz")
    start = address_of(box, "heavy")
    request = {
        **recorded,
        "startAddress": hex(start),
        "size": "0x1",
        "continueUntilFunctionEnd": True,
    }
    answer = server.call("asm/v1", **request)
    theirs = re.findall(
        r"^ +(\w+):\t(\w+)",
        box.sh("objdump -M intel --no-show-raw-insn --disassemble=heavy split"),
        re.M,
    )
    assert [start + offset for offset, _ in answer["instructions"]] == [
        int(a, 16) for a, _ in theirs
    ]
    assert (
        [text.split()[0] for _, text in answer["instructions"]].count("imul")
        == [name for _, name in theirs].count("imul")
        > 0
    )
    box.cc("split", "-O1")
    assert "has changed" in server.call("asm/v1", **request)["error"]


def write_strangers_profile(box, paths):
    """The recorded one, in which some frames claim to be in these files."""
    profile = box.profile().json
    shared = profile["shared"]
    for frame, path in enumerate(paths):
        profile["meta"]["sonde"]["linesInOtherFiles"] += [frame, len(shared["stringArray"]), 1]
        shared["stringArray"].append(path)
    (box / "stranger.json").write_text(json.dumps(profile))


def source(server, library, path):
    return server.call("source/v1", **library, moduleOffset="0x0", file=path).get("source")


def test_a_strangers_profile_reads_only_source_under_the_roots(box, recorded, load):
    box.sh(
        """mkdir -p work/.ssh work/src private
        echo secret | tee private/key work/.ssh/key work-notes work/unnamed.c
        ln -s ../private/key work/link.c; ln -s ../private work/linked; mkfifo work/pipe.c
        printf 'secret\\0' >work/binary.c; echo public >work/src/fine.c"""
    )
    names = ["private/key", "work/../private/key", "work/.ssh/key", "work-notes", "work/link.c"]
    names += ["work/linked/key", "work/pipe.c", "work/binary.c", "work"]
    paths = [f"{box.path}/{name}" for name in names] + [
        "/etc/passwd",
        "/built/elsewhere/src/fine.c",
    ]
    write_strangers_profile(box, paths)
    server = load("stranger.json", "--source-dir", "work")
    assert [source(server, recorded, path) for path in paths] == [None] * (len(paths) - 1) + [
        "public\n"
    ]
    assert source(server, recorded, str(box / "work/unnamed.c")) is None
    page = server.request("").body
    assert b"public\\u000a" in page and b"secret" not in page and b"root:x:" not in page

    box.prefix = ["env", "-C", "work"]
    assert not any(source(load("../stranger.json"), recorded, path) for path in paths)
    box.prefix = ["env", "-C", "/"]
    assert source(load(str(box / "stranger.json")), recorded, "/etc/passwd") is None


def test_a_strangers_profile_gets_no_other_file_from_the_working_folder(box, recorded, load):
    box.sh("echo hush | tee passwords settings.py other.c a.rb; ln -s passwords link.rb")
    paths = [str(box / name) for name in ("passwords", "settings.py", "other.c", "link.rb", "a.rb")]
    write_strangers_profile(box, paths)
    server = load("stranger.json")
    assert [source(server, recorded, path) for path in paths] == [None] * 5
    assert "KEEP" in source(server, recorded, str(box / "split.c"))
    assert b"hush" not in server.request("").body
    box.run("report", "stranger.json", "-o", "a.html", "--embed-source")
    assert "hush" not in (box / "a.html").read_text()
    assert source(load("stranger.json", "--source-dir", "."), recorded, paths[2]) == "hush\n"


@pytest.mark.skipif(not shutil.which("ruby"), reason="ruby is not installed")
@pytest.mark.parametrize("ending", ["json.gz", "pb.gz", "sonde"])
def test_a_script_is_shown_while_it_is_what_was_recorded(box, ending):
    def is_shown(*options):
        box.run("report", f"p.{ending}", "-o", "a.html", "--embed-source", *options)
        return "KEEP" in (box / "a.html").read_text()

    script = "100_000.times {} while File.exist?('hold') # KEEP\n"
    (box / "a.rb").write_text(script)
    box.hold()
    recorder = box.start("record", "-o", f"p.{ending}", "ruby", "--disable-gems", "a.rb")
    journal = f"p.{ending}".removesuffix(".sonde") + ".sonde"
    box.release_at({"hold": having(1, "Integer#times")}, recorder, journal)
    box.finish(recorder)
    assert is_shown()
    (box / "a.rb").write_text("\n" + script)
    assert not is_shown() and not is_shown("--source-dir", ".")


def test_an_html_file_has_source_only_when_asked(box, recorded):
    for flags in [], ["--embed-source"]:
        box.run("report", "profile.json.gz", "-o", "a.html", *flags)
        box.run("record", "-o", "b.html", *flags, "./split", BRIEF)
        assert all(
            ("KEEP" in (box / name).read_text()) == bool(flags) for name in ("a.html", "b.html")
        )


@needs_profiler_cli
def test_the_firefox_profiler_annotates_source_and_assembly(box, recorded, load):
    box.env["PROFILER_URL"] = "http://localhost:1/"
    server = load("profile.json.gz")
    with box.firefox_profiler(f"{server.url}profile.json --symbol-server {server.url[:-1]}"):
        handle = re.search(r"(f-\d+).*split!mix", box.sh("profiler-cli thread functions"))[1]
        source = box.sh(f"profiler-cli function annotate {handle} --mode src")
        assembly = box.sh(f"profiler-cli function annotate {handle} --mode asm")
    assert re.search(r"\d+ +\d+ .*for \(long i = 0; i < rounds", source), source
    assert "imul" in assembly, assembly
    assert "is at http://localhost:1/from-url/" in server.stop()


def await_file(path):
    wait_for(path.exists)
    return path.read_text()


@pytest.fixture
def browser(box):
    """Writes its user and its arguments to `opened`."""
    box.sh(
        """printf '#!/bin/sh\\necho $(id -u) "$@" >part; mv part opened' >browser
        chmod 755 browser"""
    )
    box.env["BROWSER"] = "missing:./browser --new-tab"


def test_the_browser_gets_the_secret_through_a_private_file(box, recorded, load, browser):
    load("profile.json.gz", "--no-open").stop()
    server = load("profile.json.gz")
    _, flag, address = await_file(box / "opened").split()
    page = pathlib.Path(urllib.parse.unquote(address.removeprefix("file://")))
    assert flag == "--new-tab" and server.parts.path.strip("/") not in address
    assert server.url in page.read_text() and page.stat().st_mode & 0o777 == 0o600
    server.stop()
    assert not page.exists()


def test_a_killed_server_leaves_no_file_for_the_browser(box, recorded, load, browser):
    box.env["TMPDIR"] = str(box.path)
    server = load("profile.json.gz")
    await_file(box / "opened")
    assert box.names("sonde-*.html")
    server.process.kill()
    wait_for(lambda: not box.names("sonde-*.html"))


@needs_root
def test_under_sudo_the_server_and_the_browser_are_the_users(box, recorded, load, browser):
    box.env.update(SUDO_UID="65534", SUDO_GID="65534")
    box.sh("chmod 600 split.c")
    server = load("profile.json.gz")
    assert await_file(box / "opened").startswith("65534 ")
    assert "Uid:" + "\t65534" * 4 in pathlib.Path(f"/proc/{server.process.pid}/status").read_text()
    assert b"KEEP" not in server.request("").body
    assert server.call(
        "asm/v1", **recorded, startAddress=hex(address_of(box, "heavy")), size="0x10"
    )["instructions"]


@needs_root
@pytest.mark.parametrize("way", ["PKEXEC_UID=65534", "DOAS_USER=nobody", "su"])
def test_no_other_way_to_become_root_starts_the_browser_as_root(box, recorded, load, browser, way):
    # As su does, the parent stays the user's and its child is root.
    su = "import os, subprocess, sys; os.setresuid(65534, 0, 0)\n"
    su += "subprocess.run(['setpriv', '--reuid=0', *sys.argv[1:]])"
    box.prefix = ["/usr/bin/python3", "-c", su] if way == "su" else ["env", way]
    server = load("profile.json.gz")
    assert await_file(box / "opened").startswith("65534 ")
    if way == "su":
        children = f"/proc/{server.process.pid}/task/{server.process.pid}/children"
        os.kill(int(pathlib.Path(children).read_text()), signal.SIGTERM)


def test_a_taken_port(box, recorded, load):
    port = load("profile.json.gz").parts.port
    assert "already in use" in box.run("load", "profile.json.gz", "-P", str(port), status=1).err
    process = box.start("load", "profile.json.gz", "-P", f"{port}+")
    assert urllib.parse.urlsplit(process.stdout.readline()).port > port
    process.kill()
    for flags in ["-P", "65536"], ["-P", ""], ["--address", "example.com"]:
        box.run("load", "profile.json.gz", *flags, status=2)


@pytest.mark.parametrize("flags", [[], ["--save-only"]])
def test_record_on_a_terminal_serves_until_ctrl_c_and_keeps_the_status(box, browser, flags):
    box.cc("split")
    master, terminal = pty.openpty()
    box.prefix = ["setsid", "--ctty"]
    arguments = ["record", "-P", "0", *flags, "sh", "-c", "./split 0.02; exit 7"]
    process = box.start(*arguments, stdin=terminal, stderr=terminal)
    os.close(terminal)
    if not flags:
        await_file(box / "opened")
        os.write(master, b"\x03")
    assert process.wait(timeout=WATCHDOG) == 7
    assert (b"the viewer is at" in read_to_end(master)) == (not flags)
