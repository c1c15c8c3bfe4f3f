"""Binaries of other users and containers cost the recorder little, and get no other's names."""
import os
import struct
import subprocess

import pytest

from conftest import BRIEF, journal_of, needs_libraries, needs_root, unsanitized, wait_for
from firefox import having
from phases import other_cache
from test_accuracy import SPLIT_STACK
from test_symbols import COUNT_DISTINCT, build, our_levels

GIB = 1 << 30


def claim_huge_section(path, name, is_sparse):
    """Points the section at a hole of nearly 2 GiB, or at three million copies of its last symbol
    of a function. The loader ignores sections."""
    data = bytearray(path.read_bytes())
    (table,) = struct.unpack_from("<Q", data, 0x28)
    count, names_index = struct.unpack_from("<HH", data, 0x3C)
    (names,) = struct.unpack_from("<Q", data, table + 64 * names_index + 24)
    (header,) = (
        at
        for at in range(table, table + 64 * count, 64)
        if data.startswith(name + b"\0", names + struct.unpack_from("<I", data, at)[0])
    )
    if not is_sparse:
        start, size = struct.unpack_from("<QQ", data, header + 24)
        at = max(at for at in range(start, start + size, 24) if data[at + 4] == 0x12)
        struct.pack_into("<QQ", data, header + 24, len(data), 24 * 3_000_000)
        return path.write_bytes(data + data[at : at + 24] * 3_000_000)
    struct.pack_into("<QQ", data, header + 24, 1 << 20, 2 * GIB - 4096)
    path.write_bytes(data)
    os.truncate(path, 3 * GIB)


@unsanitized
@pytest.mark.parametrize(
    "section, is_sparse",
    [
        (".eh_frame", True),
        (".symtab", True),
        (".strtab", True),
        (".shstrtab", True),
        (".symtab", False),
    ],
)
def test_a_huge_table_costs_the_recorder_little_memory(box, section, is_sparse):
    # Without tables for its own code, the recorder turns to the symbols.
    box.cc("split", "-fno-asynchronous-unwind-tables")
    claim_huge_section(box / "split", section.encode(), is_sparse)
    box.sh(f"cp /bin/cat successor; echo './split {BRIEF}; ./successor' >script")
    recorder = box.start("record", "-o", "p.sonde", "sh", "script", stdin=subprocess.PIPE)
    try:
        recorder.stdout.readline()
        # Once the next program is in the journal, the recorder has read all that it will.
        wait_for(lambda: "successor" in box.sh(f"strings {journal_of(recorder)}"))
        with open(f"/proc/{recorder.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    finally:
        recorder.kill()
        recorder.communicate()
    assert peak < 200_000


def has_sampled_apps(count):
    """A goal that needs no names, since only the recorder can reach a container's files."""

    def goal(profile):
        apps = [thread for thread in profile.threads if thread["processName"] == "app"]
        return sum(thread["samples"]["length"] >= 50 for thread in apps) == count

    return goal


@needs_root
@pytest.mark.parametrize("build_id", ["none", "0x0123456789abcdef"])
def test_containers_with_one_path_and_inode_keep_their_own_names(box, build_id):
    for name in "first", "other":
        box.cc("split", f"-Dheavy={name} -Wl,--build-id={build_id}", name)
    # Each new tmpfs gives its first file the same inode number. Both are mounted until the end.
    script = 'mount -t tmpfs none root; cp $1 root/app; HOLD=hold-$1 root/app 0; sh -c "$2"'
    (box / "enter").write_text(script)
    (box / "root").mkdir()
    goals = {"hold-first": has_sampled_apps(1), "hold-other": has_sampled_apps(2)}
    command = "unshare", "-m", "sh", "enter", "first", "unshare -m sh enter other true"
    profile = box.record_until(goals, *command)
    assert profile.weight("work", "first") > 0 and profile.weight("work", "other") > 0


@needs_root
@pytest.mark.parametrize(
    "prefix",
    [
        "setpriv --bounding-set=-setuid,-setgid",
        "setpriv --bounding-set=-kill",
        "unshare --user --map-root-user",
        "setpriv --reuid=65534 --inh-caps=+dac_override --ambient-caps=+dac_override",
    ],
)
def test_a_reader_that_cannot_change_user_still_gets_lines_from_a_closed_folder(box, prefix):
    build(box, "dwo5")
    box.path.chmod(0o700)
    box.prefix = prefix.split()
    assert max(map(len, our_levels(box.record("./app")).values())) >= 3


@needs_root
@unsanitized
@pytest.mark.parametrize("variant", ["debuglink", "build-id", "dwz", "dwo5", "compressed-table"])
def test_root_leaves_debug_files_and_compressed_sections_to_a_child(box, variant):
    if variant == "compressed-table":
        # Its only unwind table is .debug_frame.
        box.compile(
            "mkdir symbols; g++ -O2 -g -gz -fno-exceptions "
            "-fno-asynchronous-unwind-tables $P/naming/inlined.cpp -o app"
        )
    else:
        build(box, variant)
    box.cc("wrappers/unread_by_root", "-shared -fPIC")
    box.prefix = ["env", "LD_PRELOAD=./unread_by_root"]
    profile = box.record("--symbol-dir", "symbols", "./app")
    assert max(map(len, our_levels(profile).values())) >= 3 and "root has" not in profile.err
    assert profile.weight("main", COUNT_DISTINCT) == profile.weight(COUNT_DISTINCT) > 0


def test_a_program_that_is_overwritten_after_its_run_keeps_its_names(anyone):
    anyone.cc("split")
    anyone.hold()
    recorder = anyone.start("record", "sh", "-c", "cp split app; ./app 0; cat /bin/true >app")
    with other_cache(anyone):
        anyone.release_at({"hold": having(1, "heavy")}, recorder)
    assert anyone.profile_of(recorder).weight(*SPLIT_STACK, "heavy") > 0


@needs_root
def test_under_sudo_no_cache_is_made_in_the_users_home_or_through_their_link(box):
    box.cc("split")
    box.sh(
        "mkdir -p home/.cache victim; ln -s ../../victim home/.cache/sonde; chown -Rh 65534 home"
    )
    del box.env["SONDE_CACHE_DIR"]
    box.env.pop("XDG_CACHE_HOME", None)
    box.env.update(HOME=str(box / "home"), SUDO_UID="65534", SUDO_GID="65534")
    assert box.record("./split", BRIEF).weight("heavy") > 0
    assert not box.names("victim/*")
    (box / "home/.cache/sonde").unlink()
    box.record("./split", BRIEF)
    assert not box.names("home/.cache/*")


@needs_root
@pytest.mark.parametrize("owner, has_names", [(0, True), (65534, False)])
def test_root_follows_only_its_own_link_to_a_debug_file(box, owner, has_names):
    box.cc("split", "-g")
    box.sh(
        "mkdir -m 700 private; objcopy --only-keep-debug split private/split.debug;"
        "objcopy --strip-all --add-gnu-debuglink=private/split.debug split;"
        f"ln -s private/split.debug .; chown -h {owner} split.debug"
    )
    assert (box.record("./split", BRIEF).weight("heavy") > 0) == has_names


@needs_libraries
def test_the_reader_of_symbols_works_under_another_sondes_stub(box):
    box.cc("split")
    inner = [box.sonde, "record", "./split", BRIEF]
    assert "crashed" not in box.run("record", "--heap", "-o", "outer.json", *inner).err
    assert box.profile().weight("heavy") > 0
