"""Pushing, to a server that holds Sonde to Pyroscope's limits."""
import base64
import re
import shutil
import signal
import socket
import subprocess
import time
import zlib

import pytest

from conftest import BRIEF, LIBRARIES, TESTS, WATCHDOG, needs_libraries, needs_root, unsanitized
from conftest import wait_for
from phases import about_seconds, set_phase_length
from pyroscope import MIB, ROUTE, Upload
from test_hazards import needs_user_namespaces

pytest_plugins = ["pyroscope"]


def write(box, name="a.folded", count=7):
    """Its samples count as `samples`, and it has no date of its own."""
    (box / name).write_text(f"main;{name.replace('/', '.').split('.')[-2]} {count}\n")
    return name


def push(box, server, *arguments, **options):
    return box.run("push", "--url", server.url, "--spool", "spool", *arguments, **options)


def spooled(box, within="."):
    return sorted(box.path.glob(f"spool/*/{within}/*.part.pb.gz"))


def cpu_nanoseconds(path):
    upload = Upload({}, path.read_bytes(), {})
    return sum(sample.values["cpu"] for sample in upload.samples)


def read_until(stream, words):
    while words not in (line := stream.readline()):
        assert line


def stop(process):
    process.send_signal(signal.SIGINT)
    err = process.communicate(timeout=WATCHDOG)[1]
    assert process.returncode == 0, err
    return err


@pytest.fixture
def watch(box):
    (box / "in").mkdir()
    started = []

    def start(server, *arguments):
        words = "push", "--url", server.url, "--spool", "spool", "--watch", "in", *arguments
        started.append(box.start(*words))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.mark.parametrize("route", ["", "/ingest"])
def test_cpu_and_wall_time_arrive_whole_with_labels(box, server, route):
    box.cc("split")
    profile = box.record("--off-cpu", "sh", "-c", f"./split {BRIEF}; sleep 0.05")
    server.url += route
    push(box, server, "profile.json.gz", "--service", "shop", "--tag", "zone=eu 1", "--tenant", "t")
    cpu = box.convert("profile.json.gz", "--metric", "cpu")
    assert server.total("cpu", "heavy") / 1e9 == pytest.approx(cpu.seconds("heavy"), abs=0.002)
    assert server.total("wall") / 1e9 == pytest.approx(profile.seconds(), abs=0.01)
    assert server.total("wall") > server.total("cpu") > 0 and not spooled(box)
    for upload in server.uploads:
        expected = {"service_name": "shop", "zone": "eu 1", "host": socket.gethostname()}
        assert expected.items() <= upload.labels.items() and upload.headers["X-Scope-OrgID"] == "t"
        assert upload.time == pytest.approx(profile.json["meta"]["startTime"] / 1000, abs=0.1)


def test_a_stored_heap_profile_arrives_as_memory(box, server):
    sample = TESTS / "samples/heap-v1.pb.gz"
    push(box, server, sample, "--now")
    for ours, theirs in ("live-bytes", "inuse_space"), ("alloc-objects", "alloc_objects"):
        lines = box.run("report", sample, "--metric", ours, "-f", "collapsed").out.splitlines()
        assert server.total(theirs) == sum(int(line.split()[-1]) for line in lines) > 0
    assert "memory" in {upload.labels["__name__"] for upload in server.uploads}


@unsanitized
@pytest.mark.parametrize("size, count", [(4 * MIB, 16000), (300_000, 16000), (4 * MIB, 2500)])
def test_a_large_profile_is_split_to_fit(box, server, size, count):
    server.max_size, server.max_samples = size, count
    stacks = 24000 if (size, count) == (4 * MIB, 16000) else 6000
    lines = [f"main;{'long' * 40}_{i} {i + 1}\n" for i in range(stacks)]
    deep = ";".join(f"f{i}" for i in range(1500))
    (box / "big.folded").write_text("".join(lines) + f"{deep} 5\n")
    push(box, server, "big.folded")
    assert server.total("samples") == stacks * (stacks + 1) // 2 + 5 and len(server.uploads) > 2
    assert (
        server.total("samples", "f1499") == server.total("samples", "[cut: too many frames]") == 5
    )
    # With the default limits, nothing is sent in vain.
    assert bool(server.refusals) == (stacks == 6000)


def test_transient_failures_are_retried_and_reported_once(box, server):
    server.replies = [(503, {}, "busy"), (429, {"Retry-After": 2}, "")]
    err = push(box, server, write(box)).err
    times = [when for when, _ in server.requests]
    assert len(times) == 3 and times[1] - times[0] >= 0.25 and times[2] - times[1] >= 2
    assert server.total("samples") == 7 and err.count("cannot push") == 1 and "503: busy" in err


def test_what_an_outage_holds_up_goes_with_the_next_push(box, absent):
    err = push(box, absent, write(box), "--timeout", "0.3", status=1).err
    assert "1 part" in err and len(spooled(box)) == 1
    # That push may have run out of time before it tried.
    with box.start("push", "--url", absent.url, "--spool", "spool") as refused:
        read_until(refused.stderr, "cannot push")
        refused.kill()
    absent.come_up()
    assert "pushed 0 parts" in push(box, absent, "--tenant", "another").err
    assert "pushed 1 part " in push(box, absent).err
    assert absent.total("samples", "a") == 7 and not spooled(box)


def test_a_reply_that_comes_too_late_costs_nothing_and_doubles_nothing(box, server):
    server.may_reply.clear()
    push(box, server, write(box), "--timeout", "0.3", status=1)
    # That push may have run out of time before it sent anything. This one is sure to be heard.
    heard = len(server.requests)
    with box.start("push", "--url", server.url, "--spool", "spool") as unanswered:
        wait_for(lambda: len(server.requests) > heard)
        unanswered.kill()
    server.may_reply.set()
    push(box, server)
    wait_for(lambda: len(server.uploads) == len(server.requests))
    assert len(server.uploads) >= 2 and server.total("samples") == 7 and not spooled(box)


def test_a_refusal_is_reported_once_and_set_aside(box, server):
    old = [TESTS / "samples/labelled-v1.pb.gz", TESTS / "samples/waits-v1.pb.gz"]
    err = push(box, server, *old, write(box), status=1).err
    assert err.count("outside of ingestion window") == 1 and "pushed a.folded" in err
    assert len(spooled(box, "refused")) == len(server.refusals) > 1 and not spooled(box)
    assert server.total("samples", "a") == 7


def test_a_refused_part_keeps_its_labels_when_it_is_pushed_again(box, server):
    server.replies = [(422, {}, "no")]
    tags = "--service", "shop", "--tag", "host=web7", "--tag", "zone=eu"
    push(box, server, write(box), *tags, status=1)
    push(box, server, *spooled(box, "refused"), "--tag", "zone=us")
    labels = {"service_name": "shop", "host": "web7", "zone": "us"}
    assert labels.items() <= server.uploads[0].labels.items() and server.total("samples", "a") == 7
    assert not spooled(box, "refused")


def test_a_login_page_is_not_acceptance(box, server):
    server.replies = [(200, {}, "\n<html>Log in</html>")]
    assert "with a web page" in push(box, server, write(box), status=1).err
    assert len(spooled(box)) == 1


def test_a_stored_spool_is_still_sent(box, server, monkeypatch):
    name = "1798354000001-1-1.part.pb.gz"
    folder = box / f"spool/spool-{zlib.crc32(f'{server.url} '.encode()):08x}"
    folder.mkdir(parents=True)
    shutil.copy(TESTS / "samples/part-v1.pb.gz", folder / name)
    monkeypatch.setattr(server, "admit", server.uploads.append)
    push(box, server)
    labels = {"__name__": "samples", "service_name": "shop", "host": "web1", "zone": "eu"}
    assert labels.items() <= server.uploads[0].labels.items() and server.total("samples", "a") == 7


@pytest.mark.parametrize(
    "variables, text, header",
    [
        ({"TOKEN": "s3cret"}, None, "Bearer s3cret"),
        ({"USER": "ann", "PASSWORD": "s3cret"}, None, "Basic YW5uOnMzY3JldA=="),
        ({"CREDENTIALS": "file"}, "\ufeffann:s3cret\r\n", "Basic YW5uOnMzY3JldA=="),
    ],
)
def test_credentials_are_sent_and_never_shown_or_stored(box, server, variables, text, header):
    box.env.update({f"SONDE_PUSH_{name}": value for name, value in variables.items()})
    (box / "file").write_text(text or "")
    server.replies = [(401, {}, f"no use for {header} or s3cret")]
    err = push(box, server, write(box), status=1).err
    assert "401" in err and "Check the credentials" in err and len(spooled(box)) == 1
    shown = err + box.sh("zcat -f spool/* | strings")
    assert "s3cret" not in shown and base64.b64encode(b"ann:s3cret").decode() not in shown
    push(box, server)
    assert server.uploads[0].headers["Authorization"] == header


def test_a_redirect_is_not_followed(box, server):
    server.replies = [(307, {"Location": f"{server.url}/elsewhere"}, "")]
    assert "Redirects are not followed" in push(box, server, write(box), status=1).err
    assert [path for _, path in server.requests] == [ROUTE] and len(spooled(box)) == 1


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "no server to push to"),
        (["--url", "ftp://127.0.0.1"], "must begin with http"),
        (["--url", "http://ann:s3cret@127.0.0.1:1"], "may hold no credentials"),
        (["--url", "http://127.0.0.1:1", "--tag", "a-b=c"], "letters, digits and _"),
        (["--url", "http://127.0.0.1:1", "--tag", "a=b\nc"], "control characters"),
        (["--url", "http://127.0.0.1:1", "--tenant", "a\r\nX: y"], "a tenant is"),
        (["--url", "http://127.0.0.1:1", "--credentials", "missing"], "missing"),
        (["--url", "http://127.0.0.1:1", "--delete"], "needs --watch"),
    ],
)
def test_bad_usage(box, arguments, message):
    err = box.run("push", *arguments, write(box), status=2).err
    assert message in err and "s3cret" not in err


def test_a_watch_sends_each_file_once_across_a_kill_and_an_outage(box, absent, watch):
    write(box, "in/a.folded", 1)
    first = watch(absent)
    wait_for(lambda: box.names("spool/*/receipts-*/[0-9a-f]*"))
    first.kill()
    first.wait()
    write(box, "in/b.folded", 10)
    (box / "in/junk.pb.gz").write_bytes(b"\0\1")
    absent.come_up()
    second = watch(absent)
    wait_for(lambda: absent.total("samples") == 11)
    assert stop(second).count("junk.pb.gz is skipped") == 1
    assert len(absent.uploads) == 2 and len(box.names("in/*")) == 3


def test_a_watch_that_is_stopped_sends_the_last_file(box, server, watch):
    watcher = watch(server, "--delete")
    assert "pushing the profiles" in watcher.stderr.readline()
    write(box, "in/last.folded")
    stop(watcher)
    assert server.total("samples", "last") == 7 and not box.names("in/*")


def test_a_full_spool_loses_nothing_and_only_what_is_accepted_is_deleted(box, absent, watch):
    for i in range(3):
        write(box, f"in/f{i}.folded", 10**i)
    watcher = watch(absent, "--delete", "--spool-size", "8K")
    read_until(watcher.stderr, "is full")
    assert len(spooled(box)) == 2 and len(box.names("in/*")) == 3
    absent.come_up()
    wait_for(lambda: not box.names("in/*"))
    stop(watcher)
    assert absent.total("samples") == 111


@needs_root
def test_a_full_disk_is_an_error_that_leaves_no_piece_behind(box, server):
    command = f"./sonde push --url {server.url} --spool small/spool {write(box)} 2>&1"
    out = box.sh(
        f"""mkdir small; unshare -m sh -c 'mount -t tmpfs -o size=16k none small
        cat /dev/zero >small/filler; {command}; echo status $?; ls -A small/spool/*
        rm small/filler; {command}'"""
    )
    assert "No space left on device\nstatus 1\nlock\nsonde: pushed a.folded" in out
    assert len(server.uploads) == 1


@unsanitized
def test_a_recording_never_waits_for_the_server(box, server):
    box.cc("split")
    server.may_reply.clear()
    options = "--rotate", "0.2", "--push", server.url, "--spool", "spool", "--cpu-budget", "0"
    recorder = box.start("record", *options, "-r", "500", "-o", "p.pb.gz", "./split", "600")
    try:
        wait_for(lambda: server.requests)
        saved = len(box.names("p.*.pb.gz"))
        wait_for(lambda: len(box.names("p.*.pb.gz")) >= saved + 2)
        assert not server.uploads
        server.may_reply.set()
        wait_for(lambda: len(server.uploads) >= saved + 2)
    finally:
        recorder.terminate()
        err = recorder.communicate(timeout=WATCHDOG)[1]
    assert not spooled(box), err
    assert server.total("cpu") == sum(map(cpu_nanoseconds, box.path.glob("p.*.pb.gz"))) > 0
    assert {upload.labels["service_name"] for upload in server.uploads} == {"split"}


def test_a_recording_that_only_pushes_leaves_no_files(box, server):
    box.cc("split")
    box.run("record", "--rotate", "0.3", "--push", server.url, "--spool", "spool", "./split", "0.5")
    assert server.total("cpu", "heavy") > 0
    assert not box.names("profile*") and not box.names("spool/*/journals/*") and not spooled(box)


def start_of(journal):
    """Its name has the second in which it began, and a number if it was not the first in that."""
    second, number = re.search(r"-(\d+T\d+)Z(?:\.(\d+))?", journal.name).groups()
    return second, int(number or 0)


def test_periods_that_a_full_spool_holds_up_go_once_it_has_space(box, absent):
    box.cc("split")
    options = "--rotate", "0.2", "--push", absent.url, "--spool", "spool", "--spool-size", "16K"
    recorder = box.start("record", *options, "--cpu-budget", "0", "-r", "500", "./split", "600")
    try:
        read_until(recorder.stderr, "is full")
        wait_for(lambda: len(box.names("spool/*/journals/*")) > 3)
        # A journal is created before the one that it follows is complete.
        *held_up, _, _ = sorted(box.path.glob("spool/*/journals/*"), key=start_of)
        for journal in held_up:
            box.run("report", journal, "-o", f"held-{journal.stem}.gz")
        absent.come_up()
        wait_for(lambda: not any(journal.exists() for journal in held_up))
        parts = spooled(box)
        wait_for(lambda: not any(part.exists() for part in parts))
    finally:
        recorder.terminate()
        recorder.communicate(timeout=WATCHDOG)
    arrived = {u.time: sum(s.values["cpu"] for s in u.samples) for u in absent.stored()}
    assert len(box.names("held-*")) >= 2
    for path in box.path.glob("held-*"):
        assert arrived.get(Upload({}, path.read_bytes(), {}).time, 0) == cpu_nanoseconds(path)


@pytest.fixture
def pusher(lab):
    for name in ".so", ".so.0":
        shutil.copy(LIBRARIES / f"libsonde-push{name}", lab.path)
    lab.link("hosts/pushing", "-lsonde-push")


@needs_libraries
def test_a_program_pushes_by_itself(lab, pusher, absent):
    assert "cannot push" in lab.execute("./pushing", absent.url, "outage").out
    absent.come_up()
    started = time.time()
    options = {"cwd": lab.path, "env": lab.env, "stdin": subprocess.PIPE}
    with subprocess.Popen(["./pushing", absent.url, "exit"], **options) as program:
        wait_for(lambda: sum(upload.time > started for upload in absent.uploads) > 2)
    assert program.returncode == 0
    # What could not be sent in the second that an exit allows waits in the spool.
    push(lab, absent)
    assert all(absent.total("cpu", f) for f in ("before_the_server", "until_exit", "last_moments"))
    assert absent.total("cpu", "in_child") == 0
    for upload in absent.uploads:
        assert (upload.labels["service_name"], upload.labels["zone"]) == ("shop", "eu")
    assert any(s.labels.get("route") == "/cart" for u in absent.uploads for s in u.samples)
    exported = lab.sh("nm -D --defined-only --format=just-symbols libsonde-push.so").split()
    names = ["before_filter", "last_error", "set_absent", "start", "stop"]
    assert exported == [f"sonde_push_{name}" for name in names]


@pytest.mark.statistical
@needs_libraries
def test_a_program_pushes_all_its_cpu_time(lab, pusher, absent):
    set_phase_length(lab, 0.7)
    lab.execute("./pushing", absent.url, "outage")
    absent.come_up()
    lab.execute("./pushing", absent.url, "exit")
    assert not spooled(lab) and absent.total("cpu", "last_moments") > 0
    for function in "before_the_server", "until_exit":
        assert absent.total("cpu", function) / 1e9 == about_seconds(lab, 0.7, 250)


@needs_libraries
def test_the_period_of_a_killed_program_is_pushed_by_its_next_run(lab, pusher, server):
    lab.execute("./pushing", server.url, "killed", status=-signal.SIGTERM)
    options = {"cwd": lab.path, "env": lab.env, "stdin": subprocess.PIPE}
    with subprocess.Popen(["./pushing", server.url, "exit"], **options) as program:
        wait_for(lambda: server.total("cpu", "before_the_kill") > 0)
    assert program.returncode == 0
    assert not list(lab.path.glob("spool/*/*/*.sonde"))


@needs_libraries
@needs_user_namespaces
def test_a_program_that_pushes_can_enter_a_user_namespace(lab, pusher, server):
    lab.execute("./pushing", server.url, "unshare")
    assert server.total("cpu", "before_namespace") > 0 and server.total("cpu", "in_namespace") > 0


def test_the_token_is_sent_but_is_not_in_the_environment_of_sondes_processes(box, server):
    box.env["SONDE_PUSH_TOKEN"] = "s3cret"
    box.cc("split")
    script = f"""./split {BRIEF}
        for pid in $PPID $(cat /proc/$PPID/task/$PPID/children); do cat /proc/$pid/environ; done
        true"""
    out = box.run("record", "--push", server.url, "sh", "-c", script).out
    assert "SONDE_PUSH_TOKEN=" in out and "s3cret" not in out
    assert server.uploads[0].headers["Authorization"] == "Bearer s3cret"
