"""Symbols from servers, from Breakpad's files, and from the binaries of other systems."""
import functools
import http.server
import json
import os
import re
import socket
import subprocess
import threading

import pytest

from conftest import BRIEF, wait_for
from test_accuracy import SPLIT_STACK
from test_server import load  # noqa: F401


def mach_o_library(box, binary, path):
    """A profile's entry for the Mach-O file `binary`, as if that had run from `path`."""
    uuid = box.sh(f"llvm-dwarfdump-19 --uuid {binary}").split()[1].replace("-", "")
    return {"path": str(box / path), "debugName": "app", "breakpadId": uuid + "0", "codeId": uuid}


def write_profile(box, library, addresses, copies=1):
    """As samply saves one without symbols: a sample at each address."""
    count = len(addresses)
    rows = list(range(count))
    thread = {
        "pid": "1",
        "tid": "1",
        "stringArray": [hex(address) for address in addresses],
        "resourceTable": {"length": copies, "lib": list(range(copies))},
        "funcTable": {"length": count, "name": rows, "resource": [row % copies for row in rows]},
        "frameTable": {"length": count, "func": rows, "address": list(addresses)},
        "stackTable": {"length": count, "frame": rows, "prefix": [None] * count},
        "samples": {"length": count, "stack": rows, "time": rows},
    }
    meta = {"preprocessedProfileVersion": 49, "interval": 1, "symbolicated": False}
    (box / "in.json").write_text(
        json.dumps({"meta": meta, "libs": [library] * copies, "threads": [thread]})
    )


def levels(box, *options):
    """Maps each address to its functions and lines, outermost first, and "err" to the summary."""
    profile = box.convert("in.json", *options)
    frames = profile.shared["frameTable"]
    return {
        "err": profile.err,
        **{
            frames["address"][stack[0]]: [(profile.name(f), frames["line"][f] or 0) for f in stack]
            for stack in profile.frame_stacks(profile.threads[0])
        },
    }


def assert_agrees_with_llvm(box, ours, binary, addresses, base=0):
    def plain(name):
        return re.search(r"\w+(?=\(|$)", name)[0]

    text = box.sh(
        f"llvm-symbolizer-19 --output-style=JSON --obj={binary} "
        + " ".join(hex(base + a) for a in addresses)
    )
    depths = set()
    for address, answer in zip(addresses, json.loads(text)):
        theirs = [
            (plain(level["FunctionName"]), level["Line"]) for level in reversed(answer["Symbol"])
        ]
        assert [(plain(name), line) for name, line in ours[address]] == theirs
        depths.add(len(theirs))
    assert max(depths) == 3
    assert {"shapes::area(int)", "shapes::area(int, int)"} < {ours[a][0][0] for a in addresses}


def instructions_of(box, binary, base=0):
    rows = re.findall(
        r"^ *([0-9a-f]+): +\t(\w+)", box.sh(f"llvm-objdump-19 -d --no-show-raw-insn {binary}"), re.M
    )
    return [
        int(address, 16) - base
        for address, name in rows
        if name not in ("int3", "nop", "nopw", "nopl")
    ]


def user_of_port(port, peer_port):
    with open("/proc/net/tcp") as table:
        for _, local, peer, *rest in map(str.split, table):
            if local.endswith(f":{port:04X}") and peer.endswith(f":{peer_port:04X}"):
                return int(rest[4])


@pytest.fixture
def site(box):
    """Serves the folder `site` on loopback. `asked` lists the paths, and `users` who has asked."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            server.users.add(user_of_port(self.client_address[1], server.server_port))
            if not self.path.startswith("/torn/"):
                return super().do_GET()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" + SYM.encode())

        def log_message(self, *_):
            pass

    (box / "site").mkdir()
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=box / "site")
    )
    server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
    server.users = set()
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    yield server
    server.shutdown()


def build_dll(box, cpu="x86_64", flags=""):
    box.compile(
        f"""mkdir -p built
        clang++-19 --target={cpu}-pc-windows-msvc -O2 -g -gcodeview {flags} -c $P/portable.cpp
        lld-link-19 /dll /noentry /debug /base:0x10000000 /out:built/shapes.dll portable.o"""
    )
    return {
        **library_of(box, "built/shapes.dll"),
        "path": "C:\\Program Files\\shapes.dll",
        "debugPath": "D:\\build\\shapes.pdb",
        "debugName": "shapes.pdb",
    }


def library_of(box, binary):
    text = box.sh(f"llvm-readobj-19 --file-headers --coff-debug-directory {binary}")
    stamp, size = (
        re.search(r"TimeDateStamp.*0x(\w+)", text)[1],
        re.search(r"SizeOfImage: (\d+)", text)[1],
    )
    library = {
        "path": binary,
        "breakpadId": "0" * 33,
        "codeId": f"{int(stamp, 16):08X}{int(size):x}",
    }
    if ids := re.search(r"PDBGUID: \{(.*)\}\s+PDBAge: (\d+)", text):
        library["breakpadId"] = ids[1].replace("-", "") + ids[2]
    return library


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_pe_with_pdb(box, load, cpu):  # noqa: F811
    library = build_dll(box, cpu)
    addresses = instructions_of(box, "built/shapes.dll", 0x10000000)
    write_profile(box, library, addresses)
    assert "no names for shapes.dll" in levels(box)["err"]
    assert_agrees_with_llvm(
        box, levels(box, "--symbol-dir", "."), "built/shapes.dll", addresses, 0x10000000
    )

    request = {"codeId": library["codeId"], "startAddress": hex(addresses[0]), "size": "0x1000"}
    answer = load("in.json", "--symbol-dir", ".").call("asm/v1", **request)
    assert answer["arch"] == cpu and "ret" in [text for _, text in answer["instructions"]]
    assert set(addresses) <= {addresses[0] + offset for offset, _ in answer["instructions"]}

    # A PDB of another build is not used, and an export reaches no further than its function.
    box.sh("mkdir kept; mv built/shapes.dll kept")
    build_dll(box, cpu, "-O1")
    box.sh("mv built/shapes.pdb kept")
    found = levels(box, "--symbol-dir", "kept")
    names = {found[address][0][0].split("+")[0] for address in addresses}
    assert names == {"shapes::area(int)", "shapes::area(int, int)", "shapes.dll"}


def test_pe_with_dwarf(box):
    box.compile(
        """clang++-19 --target=x86_64-w64-mingw32 -O2 -g -c $P/portable.cpp
        lld-link-19 /lldmingw /dll /noentry /debug:dwarf /build-id:no \\
            /timestamp:1 /base:0x10000000 /out:s.dll portable.o"""
    )
    size = int(re.search(r"SizeOfImage: (\d+)", box.sh("llvm-readobj-19 --file-headers s.dll"))[1])
    addresses = instructions_of(box, "s.dll", 0x10000000)
    write_profile(
        box,
        {
            "path": "s.dll",
            "debugName": "s.dll",
            "breakpadId": "1" * 33,
            "codeId": f"00000001{size:x}",
        },
        addresses,
    )
    assert_agrees_with_llvm(box, levels(box), "s.dll", addresses, 0x10000000)


def test_a_windows_symbol_server_and_its_cache(box, site):
    library = build_dll(box)
    addresses = instructions_of(box, "built/shapes.dll", 0x10000000)
    write_profile(box, library, addresses)
    pdb, dll = f"shapes.pdb/{library['breakpadId']}", f"shapes.dll/{library['codeId']}"
    box.sh(f"mkdir -p site/{pdb} site/{dll}; cp built/shapes.pdb site/{pdb}")
    box.sh(f"cp built/shapes.dll site/{dll}")
    flags = ["--windows-symbol-server", site.url, "--windows-symbol-cache", "kept"]
    for _ in range(2):
        assert_agrees_with_llvm(box, levels(box, *flags), "built/shapes.dll", addresses, 0x10000000)
    assert site.asked == [f"/{pdb}/shapes.pdb", f"/{dll}/shapes.dll"]
    assert box.sh("diff -r site kept") == ""


@pytest.mark.parametrize("cpu", ["x86_64", "arm64"])
def test_mach_o_with_dsym(box, cpu):
    box.compile(
        """for cpu in x86_64 arm64; do
            clang++-19 --target=$cpu-apple-macos11 -O2 -g -c $P/portable.cpp -o $cpu.o
            ld64.lld-19 -arch $cpu -platform_version macos 11 11 \\
                -e __ZN6shapes4areaEii $cpu.o -o $cpu
            dsymutil-19 $cpu
        done
        mkdir -p app app.dSYM/Contents/Resources/DWARF
        llvm-lipo-19 -create *.dSYM/Contents/Resources/DWARF/* \\
            -output app.dSYM/Contents/Resources/DWARF/app
        llvm-lipo-19 -create x86_64 arm64 -output app/app; llvm-strip-19 -x app/app"""
    )
    addresses = instructions_of(box, cpu, 1 << 32)
    library = mach_o_library(box, cpu, "app/app")
    uuid = library["codeId"]
    write_profile(box, library, addresses)
    found = levels(box)
    assert {found[a][0][0].split("+")[0] for a in addresses} == {
        "shapes::area(int)",
        "shapes::area(int, int)",
        "app",
    }
    box.sh("mv app.dSYM app")
    assert_agrees_with_llvm(box, levels(box), cpu, addresses, 1 << 32)
    assert box.profile("converted.json").json["libs"][0]["breakpadId"] == uuid + "0"


ID = "0123456789ABCDEF0123456789ABCDEF2"
LIBRARY = {"path": "C:\\my app.exe", "debugName": "my app.pdb", "breakpadId": ID}
SYM = f"""MODULE windows x86_64 {ID} my app.pdb
INFO CODE_ID 5AB380779000 my app.exe
FILE 0 c:\\src\\my file.cpp
FILE 7 header.h
INLINE_ORIGIN 0 middle(int, char)
INLINE_ORIGIN 1 leaf()
FUNC m 1000 30 0 outer(unsigned long) const
INLINE 0 12 0 0 1010 8 1020 4
INLINE 1 40 7 1 1014 4
1000 10 11 0
1010 4 39 7
1014 4 50 7
1018 8 13 0
1020 4 41 7
PUBLIC 800 0 _ZN1a1bEv
PUBLIC 2000 0 last
STACK CFI INIT 1000 30 .cfa: $rsp 8 +
""".replace(
    "\n", "\r\n"
)
OUTER = "outer(unsigned long) const"
EXPECTED = {
    0x10: [("my app.exe+0x10", 0)],
    0x810: [("a::b()", 0)],
    0x1001: [(OUTER, 11)],
    0x1015: [(OUTER, 12), ("middle(int, char)", 40), ("leaf()", 50)],
    0x1019: [(OUTER, 13)],
    0x1023: [(OUTER, 12), ("middle(int, char)", 41)],
    0x1030: [("my app.exe+0x1030", 0)],
}


def test_breakpad_from_a_folder_or_a_server(box, site):
    write_profile(box, LIBRARY, list(EXPECTED))
    path = box / f"site/my app.pdb/{ID}/my app.sym"
    path.parent.mkdir(parents=True)
    path.write_text(SYM)
    server = ["--breakpad-symbol-server", site.url + "/"]
    for flags in ["--breakpad-symbol-dir", "site"], ["--symbol-dir", "site"], server, server:
        assert levels(box, *flags).items() > EXPECTED.items()
    assert site.asked == [f"/my%20app.pdb/{ID}/my%20app.sym"]
    assert site.users == {os.geteuid() or 65533}
    box.env["SONDE_CACHE_DIR"] = ""
    assert levels(box, *server).items() > EXPECTED.items()


def test_a_wrong_or_torn_download_is_not_kept(box, site):
    write_profile(box, LIBRARY, [0x1001])
    box.sh(f"mkdir -p 'site/my app.pdb/{ID}'")
    (box / f"site/my app.pdb/{ID}/my app.sym").write_text(SYM.replace(ID, ID[::-1]))
    for url, warning in (site.url, "is not the file that was asked for"), (
        site.url + "/torn",
        "no more symbols from",
    ):
        found = levels(box, "--breakpad-symbol-server", url, "--breakpad-symbol-cache", "kept")
        assert warning in found["err"] and found[0x1001] == [("my app.exe+0x1001", 0)]
        assert box.sh("find kept -type f") == ""


def test_a_profile_cannot_choose_where_a_download_goes(box, site):
    for name, id in ("..", ID), ("a.pdb", "../../x"), ("a.pdb", "x\r\nHost: y"):
        write_profile(box, {"path": "a", "debugName": name, "breakpadId": id}, [1])
        levels(box, "--breakpad-symbol-server", site.url, "--windows-symbol-server", site.url)
    assert site.asked == []


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_dead_server_costs_one_warning(box, is_silent):
    write_profile(box, LIBRARY, list(EXPECTED), copies=5)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if is_silent:
            dead.listen()
        url = f"http://me:password@127.0.0.1:{dead.getsockname()[1]}"
        flags = [
            "--windows-symbol-server",
            url,
            "--breakpad-symbol-server",
            url,
            "--symbol-timeout",
            "1",
        ]
        err = levels(box, *flags)["err"]
    assert err.count("no more symbols from http://127.0.0.1") == 1 and "password" not in err


@pytest.fixture
def debuginfod(box):
    """Serves the debug file of a stripped `split`, and its dwz file."""
    box.cc("split", "-g")
    box.sh(
        """mkdir served; cp split twin; dwz -m served/shared.debug -M /gone/shared.debug split twin
        objcopy --only-keep-debug split served/split.debug; strip split"""
    )
    # It listens on every interface, so it gets a network that has no other than loopback.
    script = "ip link set lo up; exec debuginfod -F -t 0 -g 0 -d :memory: -p 8002 served"
    if subprocess.run(["unshare", "-n", "true"]).returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    server = subprocess.Popen(
        ["unshare", "-n", "sh", "-ec", script],
        cwd=box.path,
        env=box.env,
        stderr=subprocess.PIPE,
        text=True,
    )
    while "started" not in (line := server.stderr.readline()):
        assert line
    box.prefix = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
    probe = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8002/metrics').read())"
    scanned = r"found_debuginfo_total\S*} 2"
    try:
        wait_for(lambda: re.search(scanned, box.execute("python3", "-c", probe).out))
        yield "http://127.0.0.1:8002"
    finally:
        server.kill()
        server.wait()


def test_a_real_debuginfod_names_a_stripped_binary(box, debuginfod):
    assert box.record("-o", "profile.json.gz", "./split", BRIEF).weight("heavy") == 0
    later = box.convert(
        "profile.json.gz", "--debuginfod-server", debuginfod, "--debuginfod-cache", "kept"
    )
    box.env["DEBUGINFOD_URLS"] = f"{debuginfod}/nothing {debuginfod}"
    for profile in later, box.record("./split", BRIEF):
        assert profile.weight(*SPLIT_STACK, "heavy", "mix") > 0, profile.err
        assert not [
            name for stack in profile.during("work") for name in stack if "split+0x" in name
        ]
    assert len(box.names("kept/buildid/*/debuginfo")) == 2
