"""The files that Sonde writes, replaces and deletes, whose they are, and what they hold."""
import gzip
import json
import os
import re
import signal
import subprocess

import pytest

from conftest import NOBODY, WATCHDOG, needs_libraries, needs_perf, needs_root, wait_for

USER = 65534
ROTATE = "--rotate", "60"
# Begins a quoted script. $SMALL is not in its working folder, so a journal lies beside its output.
BESIDE_SMALL_DISK = """mkdir small here; cd here; SMALL=../small unshare -m sh -ec '
mount -t tmpfs -o size={} none $SMALL"""


@pytest.fixture
def folded(box):
    (box / "in.folded").write_text("a;b 1\n")
    return box


def content(path):
    data = path.read_bytes()
    return gzip.decompress(data) if path.suffix == ".gz" else data


def hold(box, *options):
    """Starts a recording whose command goes on until `release`."""
    command = "sh", "-c", "echo ready; read line; true"
    recorder = box.start("record", *options, *command, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"
    return recorder


def release(recorder):
    err = recorder.communicate("\n", timeout=WATCHDOG)[1]
    assert recorder.returncode == 0, err
    return err


def test_rotation_deletes_only_what_it_wrote_in_this_run_or_an_earlier_one(anyone):
    def record(limit):
        anyone.run("record", *ROTATE, "--max-files", limit, "-o", "%n.txt", "true")

    (anyone / "1.txt").write_text("notes")
    for _ in range(5):
        record("9")
    anyone.sh(
        """echo more >> 2.txt
        cp -p 3.txt copy; mv copy 3.txt
        touch -r 4.txt stamp; printf '#' | dd of=4.txt conv=notrunc; touch -r stamp 4.txt
        cp -p 5.txt 7.txt"""
    )
    record("1")
    assert anyone.names("*.txt") == [f"{number}.txt" for number in (1, 2, 3, 4, 7, 8)]
    assert (anyone / "1.txt").read_text() == "notes"


def test_a_users_journal_under_a_periods_name_is_left_alone(box):
    box.run("record", "-o", "kept.sonde", "true")
    box.sh("cp kept.sonde p.1.json.sonde; touch p.2.json.sonde")
    err = box.run("record", *ROTATE, "--max-files", "1", "-o", "p.json", "true").err
    assert box.names("p.*") == ["p.1.json.sonde", "p.2.json.sonde", "p.3.json"]
    assert "left alone" in err


@pytest.mark.parametrize("options, name", [((), "p.json"), (ROTATE, "p.1.json")])
def test_files_that_the_command_puts_under_sondes_names_stay(box, options, name):
    script = f"echo mine >{name}; rm -f {name}.sonde; echo mine >{name}.sonde"
    err = box.run("record", *options, "-o", "p.json", "sh", "-c", script).err
    assert (box / name).read_text() == (box / f"{name}.sonde").read_text() == "mine\n"
    saved = name.replace(".json", ".1.json")
    assert f"saved {saved}" in err and box.profile(saved).threads


@pytest.mark.parametrize("name", ["p.json.gz", "p.sonde"])
@pytest.mark.parametrize("has_old", [False, True])
def test_two_recorders_save_a_profile_each_and_say_so(box, name, has_old):
    if has_old:
        box.run("record", "-o", name, "--profile-name", "old", "true")
    recorders = [hold(box, "-o", name, "--profile-name", title) for title in ("one", "two")]
    err = "".join(release(recorder) for recorder in reversed(recorders))
    titles = [box.convert(found).json["meta"]["product"] for found in box.names("p.*")]
    assert sorted(titles) == ["one", "two"] and "another recording" in err


def test_two_rotations_have_limits_of_their_own_until_one_is_left(box):
    options = *ROTATE, "--max-files", "1"
    first, second = hold(box, *options), hold(box, *options)
    assert "another recording" in release(first) + release(second)
    assert len(box.names("profile*")) == 2
    box.run("record", *options, "true")
    assert box.names("profile*") == ["profile.3.json.gz"]


@pytest.mark.parametrize("redirect", [">>log", ">log"])
@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/3", "/proc/self/fd/1", "log", "link"])
@pytest.mark.parametrize(
    "command, text",
    [
        ("report in.folded -f collapsed -o {}", "a;b 1"),
        pytest.param("stat -e page-faults -o {} true", "page-faults", marks=needs_perf),
    ],
    ids=["report", "stat"],
)
def test_a_redirected_stream_is_written_to_and_not_replaced(
    folded, command, text, output, redirect
):
    run = f"./sonde {command.format(output)}"
    log = folded.sh(f"ln -s log link; (echo before; {run}; echo after) {redirect} 3>&1; cat log")
    assert re.fullmatch(f"before\n.*{text}.*\nafter\n", log, re.S)


@pytest.mark.parametrize(
    "command",
    [
        "record -o kept.txt true >>kept.txt",
        "record -o kept.txt true 3>>kept.txt",
        "record -o kept.txt true <kept.txt",
        "record -o kept.txt sh -e kept.txt",
        "record -o link.txt env A=1 bash ./kept.txt",
        "record -o bin/app.txt PATH=$PWD/bin app.txt",
        "stat -o bin/app.txt bin/app.txt",
        "stat -o bin/app.txt timeout 9 bin/app.txt",
        "stat -o bin/app.txt sh -c 'true; bin/app.txt'",
        "stat -o kept.txt /usr/bin/python3 -u kept.txt",
        "report - -o kept.txt <kept.txt",
        "report kept.txt -o link.txt",
        "report in.folded --program kept.txt -o kept.txt",
        "diff in.folded kept.txt -o kept.txt",
    ],
)
def test_an_output_that_is_the_program_or_its_stream_or_an_input_is_refused(folded, command):
    folded.sh("echo true >kept.txt; ln -s kept.txt link.txt; mkdir bin; cp /bin/true bin/app.txt")
    out = folded.sh(f"./sonde 2>&1 {command} || echo status $?; cmp /bin/true bin/app.txt")
    assert "would be lost" in out and "status 1" in out
    assert (folded / "kept.txt").read_text() == "true\n"


def test_an_output_that_is_merely_among_the_arguments_is_replaced(box):
    (box / "p.json").write_text("old")
    box.run("record", "-o", "p.json", "cat", "p.json")
    assert box.profile("p.json").threads


@needs_root
@pytest.mark.parametrize(
    "plant, output",
    [
        ("ln -s private/file.txt out.txt", "out.txt"),
        ("ln -s private/new.txt out.txt", "out.txt"),
        ("ln -s private way", "way/file.txt"),
        ("mkdir theirs; ln -s ../private theirs/way", "theirs/way/file.txt"),
        ("mkdir theirs; ln -s theirs way", "way/file.txt"),
        ("mkfifo out.txt", "out.txt"),
    ],
)
@pytest.mark.parametrize("sudo", [False, True])
def test_what_another_user_has_planted_is_refused(folded, plant, output, sudo):
    folded.sh(f"mkdir private; echo mine >private/file.txt; {' '.join(NOBODY)} sh -c '{plant}'")
    # The user who ran sudo may lead root to what is theirs, but no further.
    if sudo:
        folded.env["SUDO_UID"] = str(USER if "private" in plant else USER - 1)
    commands = [("report", "in.folded", "-o", output), ("record", "-o", output, "true")]
    if "/" in output:
        commands.append(("record", *ROTATE, "-o", output, "true"))
    for command in commands:
        assert "another user" in folded.run(*command, status=1).err
    assert folded.sh("ls -A private; cat private/*") == "file.txt\nmine\n"


@needs_root
def test_a_users_link_within_their_own_folders_is_followed_and_their_mode_is_not(folded):
    plant = "mkdir -p app/5; ln -s 5 app/current; install -m 666 /dev/null app/5/p.txt"
    folded.sh(f"{' '.join(NOBODY)} sh -c '{plant}'")
    folded.sh("umask 022; ./sonde report in.folded -o app/current/p.txt")
    assert folded.sh("stat -c '%a %u' app/5/p.txt") == "644 0\n"


@needs_root
def test_under_sudo_all_outputs_are_the_users_but_no_file_of_roots(folded):
    folded.sh("mkdir out; echo old >out/roots.txt")
    folded.env.update(SUDO_UID=str(USER), SUDO_GID=str(USER))
    killed = hold(folded, "-o", "out/killed.json")
    killed.kill()
    killed.communicate("\n")
    folded.sh(
        """./sonde record -o out/p.json.gz true; ./sonde record -o out/p.sonde true
        ./sonde record --rotate 60 --max-files 1 -o out/r.pb true
        ./sonde record --rotate 60 --max-files 1 -o out/r.pb true
        ./sonde report in.folded -o out/p.svg; ./sonde import in.folded -o out/i.json
        ./sonde diff in.folded in.folded -o out/d.txt; ./sonde stat -o out/s.txt true
        ./sonde report in.folded -o out/roots.txt"""
    )
    assert folded.sh(f"find out/ -mindepth 1 ! -uid {USER} -o ! -gid {USER} -type f") == (
        "out/roots.txt\n"
    )
    assert folded.names("out/r.*") == ["r.2.pb"] and folded.names("out/killed*")


@needs_root
def test_a_disk_that_is_full_for_a_while_costs_nothing_and_is_mentioned(box):
    box.cc("faults")
    # The first chunks that do not fit come with the faults, and so before the filler goes.
    (box / "work").write_text(
        """cd ..; cat /dev/zero >small/filler; ./faults 3000 >/dev/null
        until grep -q 'wait in memory' log; do sleep 0.01; done; rm small/filler"""
    )
    box.sh(
        f"""{BESIDE_SMALL_DISK.format("2m")}
        ../sonde record -e page-faults -c 10 --stack-copy 512 -o $SMALL/p.sonde sh ../work 2>../log
        cp $SMALL/p.sonde ..'"""
    )
    profile = box.convert("p.sonde")
    assert "No space left on device" in (box / "log").read_text()
    assert "damaged" not in profile.err and "cut short" not in profile.err
    assert "rm" in {thread["processName"] for thread in profile.threads}


@needs_root
def test_a_profile_takes_the_room_of_a_journal_that_has_filled_the_disk(box):
    box.cc("split")
    work = "./split 0.05; until [ $(stat -c %s small/*) -gt 4096 ]; do ./split 0.05; done"
    (box / "work").write_text(f"cd ..; {work}; cat /dev/zero >small/filler; true")
    out = box.sh(
        f"""{BESIDE_SMALL_DISK.format("2m")}
        ../sonde record -o $SMALL/p.folded.gz sh ../work >/dev/null; ls $SMALL; zcat $SMALL/p.*'"""
    )
    assert out.startswith("filler\np.folded.gz\n") and ";main;" in out


@needs_root
def test_what_a_full_disk_has_no_room_for_is_saved_in_the_working_folder(box):
    box.cc("split")
    (box / "work").write_text("cd ..; cat /dev/zero >small/filler; ./split 0.3")
    out = box.sh(
        f"""{BESIDE_SMALL_DISK.format("64k")}
        ../sonde record -r 4000 -o $SMALL/p.json sh ../work 2>&1 || echo status $?'"""
    )
    assert "a whole copy is saved as p.json.sonde" in out and "status 1" in out
    profile = box.convert("here/p.json.sonde")
    assert "cut short" not in profile.err and profile.weight("heavy") > 0


def test_periods_end_and_stay_within_the_limits_while_naming_is_stuck(box):
    # Periods wait for the one before them, whose output is a pipe that nobody reads yet.
    recorder = hold(box, "--rotate", "0.1", "--max-files", "2", "-o", "p.%n.folded")
    number = 0
    while not number:
        journals = [int(name.split(".")[1]) for name in box.names("p.*.sonde")]
        for candidate in journals[-1:]:
            recorder.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            if f"p.{candidate + 1}.folded.sonde" not in box.names("p.*") and (
                box.names("p.*.sonde")[-1:] == [f"p.{candidate}.folded.sonde"]
            ):
                os.mkfifo(box / f"p.{candidate}.folded")
                number = candidate
            recorder.send_signal(signal.SIGCONT)
    wait_for(lambda: any(int(name.split(".")[1]) > number + 7 for name in box.names("p.*")))
    assert len(box.names("p.*.sonde")) <= 4 + 2 + 2
    (box / f"p.{number}.folded").read_text()
    assert "deleted while it waited" in release(recorder)


def test_a_warning_of_every_period_reaches_the_log_once_and_each_file(box):
    box.cc("marking")
    script = "while [ ! -e profile.3.json.gz ]; do ./marking nonsense; sleep 0.02; done"
    err = box.run("record", "--rotate", "0.1", "--unlink-aux-files", "sh", "-c", script).err
    assert err.count("ignored 1 line") == 1
    assert any("ignored 1 line" in box.convert(name).err for name in box.names("profile.*"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_markers_that_are_of_no_use_are_counted_and_the_last_needs_no_line_end(box, line_end):
    box.cc("marking")
    lines = "@ @ good", "", "1 2 early", "@0 @0 late", "1.5 2.5 seconds", "@ @ last"
    profile = box.record("--unlink-aux-files", "./marking", line_end.join(lines))
    assert [marker[0] for marker in profile.markers()] == ["good", "last"]
    assert re.search("ignored 2 lines of .*outside the recording", profile.err)
    assert re.search("ignored 1 line of .*not of the form", profile.err)


SECRETS = "TOKEN=secret1", "env", "KEY=secret2", "sh", "-c", "true; X='a secret3'", "--pass=secret4"


@pytest.mark.parametrize(
    "ending", ["json.gz", "pb.gz", "sonde", "html", "svg", "speedscope.json", "callgrind", "txt"]
)
def test_no_format_holds_an_argument_or_a_variable(box, ending):
    box.run("record", "-o", f"p.{ending}", *SECRETS)
    assert b"secret" not in content(box / f"p.{ending}")


def test_arguments_can_be_asked_for_but_variables_cannot(box):
    box.run("record", "--include-args", "-o", "p.sonde", *SECRETS)
    assert set(re.findall(rb"secret\d", content(box / "p.sonde"))) == {b"secret4"}


@needs_perf
def test_counts_and_imports_hold_no_argument(box):
    assert json.loads(box.run("stat", "--json", *SECRETS).out)["subject"] == "env"
    asked = box.run("stat", "--json", "--include-args", *SECRETS).out
    assert re.findall(r"secret\d", asked) == ["secret4"]
    for dashes in "", "--":
        options = "-o perf.data -q --no-bpf-event -e cpu-clock"
        box.sh(f"perf record {options} {dashes} env KEY=secret1 true secret2")
        box.run("import")
        assert b"secret" not in content(box / "profile.json.gz")


def doubling_program(box, levels):
    """Has two functions whose names double with each level, and differ only at their ends."""
    types = "".join(f"using T{i + 1} = Pair<T{i}, T{i}>;" for i in range(levels))
    source = f"""template <class, class> struct Pair; using T0 = int; {types}
        template <class T, class Tag> void work(T*) {{ spin_until_sampled(); }}
        int main() {{ work<T{levels}, int>(nullptr); work<T{levels}, char>(nullptr); }}"""
    box.compile(
        "g++ -include $P/spin.h -include $P/sampled.h names.cpp -o names", {"names.cpp": source}
    )


@needs_libraries
@pytest.mark.parametrize("levels", [10, 22])
def test_long_names_are_cut_and_stay_distinct(lab, levels):
    doubling_program(lab, levels)
    lab.run("record", "-o", "command.json.gz", "./names")
    lab.preload("./names", output="library.pb.gz", rate=1000)
    for name in "command.json.gz", "library.pb.gz":
        stacks = lab.run("report", name, "-f", "collapsed").out
        names = set(re.findall(r";main;(void work<Pair<Pair<[^;\n]*\])", stacks))
        assert len(names) == 2 and max(map(len, names)) <= 4096


@pytest.mark.parametrize("ending", ["json", "pb.gz", "folded", "folded.gz"])
def test_a_profile_without_samples_is_read_back(box, ending):
    box.run("record", "-r", "0.1", "-o", f"empty.{ending}", "true")
    assert box.run("report", f"empty.{ending}", "-f", "collapsed").out == ""


def test_a_name_that_one_reader_takes_and_another_would_not_is_cut(box):
    (box / "in.folded").write_text(f"main;{'x' * (17 << 20)} 1\n")
    box.run("report", "in.folded", "-o", "p.json.gz")
    assert box.run("report", "p.json.gz", "-f", "collapsed").out.startswith("main;xxx")
