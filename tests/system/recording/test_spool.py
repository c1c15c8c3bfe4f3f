"""The spool loses nothing, deletes only what the server has accepted, and trusts no other user."""
import gzip
import os
import pathlib
import re
import shutil
import signal
import subprocess
import time
import zlib

import pytest

from conftest import INCLUDE, LIBRARIES, NOBODY, TESTS, WATCHDOG, needs_libraries, needs_root
from conftest import wait_for
from phases import record_until_killed
from pyroscope import Upload
from test_push import push, read_until, spooled, stop, watch, write  # noqa: F401

pytest_plugins = ["pyroscope"]
OLD_PART = "1798354000001-1-1.part.pb.gz"


def spool_of(box, server):
    return box / f"spool/spool-{zlib.crc32(f'{server.url} '.encode()):08x}"


def put_old_part(box, server):
    folder = spool_of(box, server)
    folder.mkdir(parents=True, exist_ok=True)
    return pathlib.Path(shutil.copy(TESTS / "samples/part-v1.pb.gz", folder / OLD_PART))


@needs_root
@pytest.mark.parametrize("plant", ["mkdir -m 777 $S", "ln -s ../victim $S", "ln -s victim spool"])
def test_another_users_folder_or_link_is_no_spool(box, server, plant):
    box.sh("mkdir -m 700 victim" + ("; mkdir -m 1777 spool" if "$S" in plant else ""))
    box.sh(f"S={spool_of(box, server)}; {' '.join(NOBODY)} {plant}")
    assert "cannot use the spool" in push(box, server, write(box), status=1).err
    assert not server.requests and not box.names("victim/*") and not spooled(box)


@needs_root
def test_an_open_spool_is_closed_and_a_planted_part_is_not_sent(box, server):
    part = put_old_part(box, server)
    part.parent.chmod(0o777)
    os.chown(part, 65534, 65534)
    assert "another user has put it" in push(box, server, status=1).err
    assert not server.requests and part.parent.stat().st_mode & 0o777 == 0o700


def test_a_link_in_place_of_the_receipts_deletes_nothing(box, server, watch):  # noqa: F811
    box.sh(f"mkdir -p victim {spool_of(box, server)}; echo mine >victim/notes")
    name = f"receipts-{zlib.crc32(str((box / 'in').resolve()).encode()):08x}"
    (spool_of(box, server) / name).symlink_to(box / "victim")
    watcher = watch(server)
    read_until(watcher.stderr, "pushing the profiles")
    stop(watcher)
    assert box.names("victim/*") == ["notes"]


@needs_root
def test_a_watch_follows_no_link_of_another_user(box, server, watch):  # noqa: F811
    (box / "in").chmod(0o777)
    box.sh(f"{' '.join(NOBODY)} ln -s ../{write(box, 'secret.folded')} in/link.folded")
    write(box, "in/plain.folded", 1)
    watcher = watch(server)
    read_until(watcher.stderr, "pushing the profiles")
    stop(watcher)
    assert server.total("samples") == 1


def test_a_file_whose_refused_part_was_dropped_is_not_deleted(box, server, watch):  # noqa: F811
    server.replies = [(422, {}, "no")] * 3
    for i in range(3):
        write(box, f"in/f{i}.folded")
    watcher = watch(server, "--delete", "--spool-size", "8K")
    read_until(watcher.stderr, "the oldest refused profiles are lost")
    stop(watcher)
    assert len(spooled(box, "refused")) == 2 and len(box.names("in/*")) == 3


def test_a_file_whose_part_has_vanished_is_not_deleted(box, absent, watch):  # noqa: F811
    write(box, "in/a.folded")
    watcher = watch(absent, "--delete")
    read_until(watcher.stderr, "cannot push")
    spooled(box)[0].unlink()
    stop(watcher)
    assert box.names("in/*") == ["a.folded"]


def test_a_file_goes_once_another_process_has_sent_all_pieces(box, absent, watch):  # noqa: F811
    (box / "in/a.folded").write_text("".join(f"main;{'long' * 20}{i} 1\n" for i in range(600)))
    first = watch(absent, "--delete")
    read_until(first.stderr, "cannot push")
    first.kill()
    first.wait()
    absent.max_samples = 200
    absent.come_up()
    push(box, absent)
    second = watch(absent, "--delete")
    read_until(second.stderr, "pushing the profiles")
    stop(second)
    assert absent.total("samples") == 600 and len(absent.uploads) > 2
    assert not box.names("in/*") and not box.names("spool/*/awaited/*")


def test_a_backlog_that_is_too_old_arrives_apart_from_the_present(box, server):
    old = TESTS / "samples/labelled-v1.pb.gz"
    server.replies = [(401, {}, "")]
    push(box, server, old, "--service", "shop", status=1)
    count = len(spooled(box))
    assert "waited longer than the server allows" in push(box, server).err
    lines = box.run("report", old, "-f", "collapsed").out
    assert len(server.stored()) == count and not spooled(box) and not spooled(box, "refused")
    for upload in server.uploads:
        assert upload.labels["service_name"] == "shop_late"
        assert re.fullmatch(r"\d{8}T\d\d", upload.labels["recorded_hour"])
        assert all(sample.stack[-1] in lines for sample in upload.samples)


def test_drafts_take_space_until_they_are_too_old_to_be_anyones(box, server):
    part = put_old_part(box, server)
    draft = part.rename(part.with_name(f".{OLD_PART}"))
    (part.parent / ".notes").write_text("mine")
    assert "is full" in push(box, server, write(box), "--spool-size", "4K", status=1).err
    for file in draft, part.parent / ".notes":
        os.utime(file, (time.time() - 7200,) * 2)
    push(box, server, write(box), "--spool-size", "4K")
    assert box.names("spool/*/.*") == [".notes"]


def test_warnings_reach_the_one_who_pushes_and_the_server(box, server):
    box.cc("split")
    record_until_killed(box, "./split 0.1", "heavy")
    (box / "split").unlink()
    assert "warning: no names for split" in push(box, server, "profile.json.gz.sonde").err
    (box / "part.pb.gz").write_bytes(server.uploads[0].body)
    assert b"#sonde losses" in gzip.decompress(server.uploads[0].body)
    assert "warning: no names for split" in box.convert("part.pb.gz").err


@needs_libraries
def test_a_watch_sends_the_journal_of_a_killed_program_only(lab, server, watch):  # noqa: F811
    lab.cc("split")
    variables = {**lab.env, "LD_PRELOAD": lab.preloaded, "SONDE_OUTPUT": "in/%p.pb.gz"}
    program = subprocess.Popen(["./split", "60"], cwd=lab.path, env=variables)
    try:
        journal = lab / f"in/{program.pid}.pb.gz.sonde"
        wait_for(journal.exists)
        # A sidecar cannot open the program's files.
        (lab / "split").rename(lab / "gone")
        wait_for(lambda: "heavy" in lab.sh(f"./sonde report {journal} -f collapsed || true"))
        program.send_signal(signal.SIGSTOP)
        watcher = watch(server, "--delete")
        read_until(watcher.stderr, "pushing the profiles")
        stop(watcher)
        assert journal.exists() and not server.requests
    finally:
        program.kill()
        program.wait()
    watcher = watch(server, "--delete")
    read_until(watcher.stderr, "pushing the profiles")
    stop(watcher)
    assert server.total("cpu", "heavy") > 0 and not lab.names("in/*")


@needs_root
def test_the_sender_has_no_capabilities(box, server):
    words = "record", "--rotate", "0.2", "--push", server.url, "--spool", "spool"
    box.cc("split")
    server.may_reply.clear()
    recorder = box.start(*words, "./split", "600")
    try:
        wait_for(lambda: server.requests)
        # The sender is the process that has the connection.
        holder = box.sh(f"ss -Htnp 'dport = :{server.server_port}'")
        status = pathlib.Path("/proc", re.search(r"pid=(\d+)", holder)[1], "status").read_text()
    finally:
        server.may_reply.set()
        recorder.terminate()
        recorder.communicate(timeout=WATCHDOG)
    assert "CapPrm:\t0000000000000000" in status and "NoNewPrivs:\t1" in status


@needs_root
def test_root_pushes_from_a_spool_in_a_users_closed_home(box, server):
    box.cc("split")
    box.sh("mkdir -m 700 home; echo s3cret >home/token; chmod 600 home/token; chown -R 65534 home")
    words = "--push", server.url, "--spool", "home/spool", "--credentials", "home/token"
    box.run("record", "--rotate", "5", *words, "./split", "0.2")
    assert server.uploads[0].headers["Authorization"] == "Bearer s3cret"


def test_saved_periods_that_a_full_spool_holds_up_are_pushed_later(box, absent):
    def saved_starts():
        periods = [Upload({}, path.read_bytes(), {}) for path in box.path.glob("p.*.pb.gz")]
        return {period.time for period in periods if period.samples}

    box.cc("split")
    words = "--rotate", "0.2", "--push", absent.url, "--spool", "spool", "--spool-size", "8K"
    recorder = box.start("record", *words, "-o", "p.%n.pb.gz", "./split", "600")
    try:
        read_until(recorder.stderr, "is full")
        # The spool has room for two.
        wait_for(lambda: len(saved_starts()) >= 3)
        starts = saved_starts()
        absent.come_up()
        wait_for(lambda: starts <= {upload.time for upload in absent.uploads})
    finally:
        recorder.terminate()
        recorder.communicate(timeout=WATCHDOG)


@pytest.fixture
def host(lab):
    """A program that pushes a.pb, of 7 samples without a date, in each period."""
    for name in ".so", ".so.0":
        shutil.copy(LIBRARIES / f"libsonde-push{name}", lab.path)
    lab.link("hosts/pushing_held_up", "-lsonde-push")
    lab.run("report", write(lab), "-o", "a.pb")
    return lab


@needs_libraries
def test_a_program_loses_no_period_to_a_full_spool(host, absent):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = ["./pushing_held_up", "a.pb", absent.url]
    with subprocess.Popen(command, cwd=host.path, env=host.env, **pipes) as program:
        read_until(program.stdout, "is full")
        absent.come_up()
        program.stdin.close()
        periods = int(program.stdout.read().split()[-1])
    assert program.returncode == 0 and periods >= 4
    assert sum(s.values["samples"] for u in absent.uploads for s in u.samples) == 7 * periods


@needs_libraries
@needs_root
def test_a_setuid_program_takes_nothing_from_its_callers_environment(host, server):
    if os.statvfs(host.path).f_flag & os.ST_NOSUID:
        pytest.skip("the folder for temporary files is mounted nosuid")
    # A setuid program ignores $ORIGIN, so it has to name this sandbox.
    host.sh(
        f"gcc -O2 -pthread -I{INCLUDE} $P/hosts/pushing_held_up.c -o pushing_held_up"
        " -L. -Wl,--disable-new-dtags,-rpath,$PWD -lsonde -lsonde-push"
    )
    host.sh("chmod 4755 pushing_held_up; echo s3cret >secret; chmod 600 secret")
    host.prefix = NOBODY
    out = host.execute("./pushing_held_up", "a.pb", push_url=server.url, status=3).out
    assert "no server to push to" in out
    # Through a proxy, the request would have the whole URL as its path.
    command = f"http_proxy={server.url}", "./pushing_held_up", "a.pb", server.url
    host.execute(*command, push_credentials="secret")
    assert server.uploads and all(path.startswith("/") for _, path in server.requests)
    assert not any("Authorization" in upload.headers for upload in server.uploads)
