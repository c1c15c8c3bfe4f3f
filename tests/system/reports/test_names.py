"""Each function has one name, which no other function has, whatever the language and the format."""
import json
import os
import re
import shutil

import pytest

from conftest import PROGRAMS, needs_libraries, repeated, slow
from firefox import having, share_tolerance
from test_elsewhere import instructions_of, write_profile
from test_symbols import our_levels

NAMESAKES = """cp $P/naming/namesakes.cpp first.cpp; cp first.cpp second.cpp
    {0} -O2 -DSECOND -c second.cpp; {0} -O2 -Wl,--build-id first.cpp second.o -o app"""
DISTINCT_LINES = [
    number
    for number, line in enumerate((PROGRAMS / "naming/namesakes.cpp").read_text().splitlines(), 1)
    if line.endswith("// DISTINCT")
]
STATIC_NAMES = {"helper() [first.cpp]", "helper() [second.cpp]"}
LOCAL_NAMES = {"main::Local::run()", "main::Local::run()#2"}


def every_instruction(box, binary="app"):
    """Returns a profile with a sample at each instruction."""
    build_id = box.sh(f"readelf -n {binary} | sed -n 's/.*Build ID: //p'").strip()
    base = int(re.search(r"LOAD +\w+ (\w+)", box.sh(f"readelf -lW {binary}"))[1], 16)
    library = {"path": str(box / binary), "codeId": build_id}
    write_profile(box, library, instructions_of(box, binary, base))
    return box.convert("in.json")


def names_in(profile):
    return {name for stack in profile.stacks() for name in stack}


def names_by_line(box):
    """The innermost functions of the lines of namesakes.cpp that are marked."""
    profile = every_instruction(box)
    assert "warning" not in profile.err
    names = {line: set() for line in DISTINCT_LINES}
    for levels in our_levels(profile).values():
        name, file, line = levels[-1]
        if line in names and file.endswith(("first.cpp", "second.cpp")) and name != "main":
            names[line].add(name)
    return names


@pytest.mark.parametrize(
    "compiler",
    [
        "g++ -g",
        "g++ -gdwarf-4 -fdebug-types-section",
        "clang++-19 -gline-tables-only",
        *(
            pytest.param(compiler, marks=slow)
            for compiler in [
                "g++ -g1",
                "g++ -g -flto",
                "g++ -g -gsplit-dwarf -fdebug-types-section",
                "clang++-19 -g",
                "clang++-19 -g -flto=thin -fuse-ld=lld-19",
            ]
        ),
    ],
)
def test_functions_of_one_name_or_none_stay_apart(box, compiler):
    box.compile(NAMESAKES.format(compiler))
    names = names_by_line(box)
    assert all(len(of_line) == 1 for of_line in names.values()), names
    assert len(set.union(*names.values())) == len(DISTINCT_LINES)


def test_gccs_inlined_functions_read_as_their_symbols_would(box):
    box.compile(NAMESAKES.format("g++ -g"))
    assert set.union(*names_by_line(box).values()) == {
        *STATIC_NAMES,
        *LOCAL_NAMES,
        "scale(long)",
        "scale(Point const&, void (*)(int))",
        "(anonymous namespace)::Shape::area()",
        "(anonymous namespace)::Shape::area() const",
        "main::{lambda#1}::operator()() const",
        "main::{lambda#2}::operator()() const",
    }


@pytest.mark.statistical
@needs_libraries
def test_two_lambdas_have_their_own_shares(anyone, engine):
    source = """#include <thread>
        #include "spin.h"
        int main(int count, char**) {
            for (int i = 0; i < count; i++) std::thread([] { spin(0.5); }).join();
            std::thread([] { spin(1.5); }).join();
        }"""
    anyone.compile("g++ -O2 -g -I$P shares.cpp -o app", {"shares.cpp": source})
    profile = anyone.record("--engine", engine, "./app")
    first, second = (profile.weight(f"main::{{lambda#{n}}}::operator()() const") for n in (1, 2))
    assert first / (first + second) == pytest.approx(0.25, abs=share_tolerance(500, 0.25))


def test_a_static_function_is_qualified_though_its_namesake_has_no_sample(box):
    box.compile(NAMESAKES.format("g++ -g"))
    every_instruction(box)
    library = json.loads((box / "in.json").read_text())["libs"][0]
    write_profile(box, library, [int(box.sh("nm app | grep -m1 helper").split()[0], 16)])
    (name,) = names_in(box.convert("in.json"))
    assert name in STATIC_NAMES


def test_namesakes_stay_apart_without_debug_info(box):
    box.compile(NAMESAKES.format("g++ -g"))
    box.sh("strip --strip-debug --keep-file-symbols app")
    assert names_in(every_instruction(box)) > STATIC_NAMES | LOCAL_NAMES
    box.sh("strip --strip-debug app")
    assert names_in(every_instruction(box)) > {"helper() [#1]", "helper() [#2]"}


def test_a_header_that_two_folders_of_a_reproducible_build_include_is_one_file(box):
    sources = {
        "shared.h": """extern volatile int value;
            static inline void step(void) { value++; }""",
        "inner.c": '#include "../shared.h"\nvoid inner(void) { step(); }',
        "main.c": '#include "shared.h"\nvolatile int value; int main(void) { step(); }',
    }
    box.compile(
        'flags="-O2 -g -ffile-prefix-map=$PWD=."; mkdir sub; mv inner.c sub;'
        "(cd sub; gcc $flags -c inner.c); gcc $flags main.c sub/inner.o -o app",
        sources,
    )
    assert {("inner", "step"), ("main", "step")} < set(every_instruction(box).stacks())


TWO_LIBRARIES = {
    "work.c": """#include "spin.h"
        static KEEP void work(void) { spin(0.02); }
        void ENTRY(void) { work(); }""",
    "main.c": """void left(void), right(void);
        int main(void) { left(); right(); }""",
}


def test_every_format_keeps_the_namesakes_of_two_libraries_apart(box):
    box.compile(
        "for n in left right; do gcc -O0 -I$P -shared -fPIC -DENTRY=$n work.c -o lib$n.so; done;"
        "gcc main.c -L. -lleft -lright '-Wl,-rpath,$ORIGIN' -o app",
        TWO_LIBRARIES,
    )
    box.record_until(having(1, ("left", "work"), ("right", "work")), *repeated("./app"))
    expected = {"work [libleft.so]", "work [libright.so]"}
    for name in "collapsed", "speedscope":
        text = box.run("report", "profile.json.gz", "-f", name).out
        assert all(function in text for function in expected)
    box.run("report", "profile.json.gz", "-o", "p.pb.gz")
    assert all(name in box.sh("go tool pprof -top -nodefraction=0 p.pb.gz") for name in expected)
    assert box.convert("p.pb.gz").weight("left", "work") > 0


def test_pprof_keeps_overloads_apart(box):
    box.compile(NAMESAKES.format("g++ -g"))
    every_instruction(box)
    box.run("report", "converted.json", "-o", "p.pb.gz")
    top = box.sh("go tool pprof -top -nodefraction=0 p.pb.gz")
    assert "scale(long)" in top and "scale(Point const&, void (*)(int))" in top


@pytest.mark.skipif(not shutil.which("ruby"), reason="ruby is not installed")
def test_each_block_of_a_ruby_method_is_a_function(box):
    (box / "a.rb").write_text(
        """def work
          1000.times { 1000.times {} }
          1000.times { 1000.times {} }
          1000.times { 1000.times {} }; 1000.times { 1000.times {} }
        end
        work while File.exist?('hold')"""
    )
    places = "2", "3", "4:22", "4:52"
    blocks = [("Object#work", "Integer#times", f"block in Object#work [a.rb:{n}]") for n in places]
    box.record_until(having(1, *blocks), "--ruby", "only", "ruby", "--disable-gems", "a.rb")


@pytest.mark.parametrize("flags", ["-g", ""])
def test_rusts_closures_and_instances_stay_apart(box, flags):
    box.compile(f"rustc -O {flags} -C prefer-dynamic $P/languages/namesakes.rs -o app")
    names = names_in(every_instruction(box))
    if flags:
        assert {"namesakes::main::{closure#0}", "namesakes::main::{closure#1}"} < names
        assert {"namesakes::repeat<u8>", "namesakes::repeat<f64>"} < names
    for stem in "namesakes::repeat", "namesakes::main::{":
        assert sum(name.startswith(stem) for name in names) == 2


FOLDERS = {
    "lld": "clang++-19 -x c++ -fuse-ld=lld-19 -ffunction-sections -Wl,--icf=all,--build-id",
    "gold": "gcc -fuse-ld=gold -ffunction-sections -Wl,--icf=all",
    "mold": "g++ -fuse-ld=mold -ffunction-sections -Wl,--icf=all",
    "gcc": "g++ -DLINKAGE=static",
}


def without_parameters(stack):
    return tuple(name.replace("(long)", "") for name in stack)


@pytest.mark.parametrize("folder", FOLDERS)
def test_folded_code_is_named_after_the_function_that_was_called(box, folder):
    box.compile(f"{FOLDERS[folder]} -O2 -g $P/naming/folded.c -o app")
    assert len({row.split()[0] for row in box.sh("nm app | grep its").splitlines()}) == 1
    expected = {("pay_in", "credits"), ("pay_out", "debits")}

    def calls(profile):
        stacks = map(without_parameters, profile.stacks())
        tails = (stack[stack.index("main") + 1 :] for stack in stacks if "main" in stack)
        return {tail[:2] for tail in tails if len(tail) > 1 and "its" in tail[1]}

    profile = box.record_until(lambda so_far: len(calls(so_far)) == 2, *repeated("./app"))
    assert calls(profile) == expected
    assert not any(name.startswith("add_") for name in names_in(profile))


@pytest.mark.parametrize("folder", FOLDERS)
def test_folded_code_without_a_known_call_says_that_it_is_shared(box, folder):
    box.compile(f"{FOLDERS[folder]} -O2 -g $P/naming/folded.c -o app")
    stacks = {without_parameters(stack) for stack in every_instruction(box).stacks()}
    assert {s for s in stacks if re.search("credit|debit", str(s))} == {
        ("debits [same code as credits]",)
    }


@needs_libraries
def test_the_library_marks_folded_code_too(lab):
    lab.compile(f"{FOLDERS['gold']} -O2 -g $P/naming/folded.c -o app")
    lab.preload("./app")
    assert not {"credits", "debits"} & names_in(lab.profile())


def test_aliases_are_no_folded_functions(box):
    source = """void __work(void) {}
        void work(void) __attribute__((alias("__work")));
        void work_weakly(void) __attribute__((weak, alias("__work")));
        int main(void) { work(); }"""
    box.compile("gcc -g -fuse-ld=gold alias.c -o app", {"alias.c": source})
    assert "work" in names_in(every_instruction(box))


@slow
@pytest.mark.parametrize(
    "compiler, ending, expected",
    [
        ("gfortran -g -o app", "f90", {"books", "ledger::post", "audit"}),
        ("gfortran -o app", "f90", {"ledger::post"}),
        (
            "gdc -shared-libphobos -o app",
            "d",
            {"D main", "ledger.Account!(long).Account.post(long, const(char)[])"},
        ),
        ("ocamlopt -g -o app", "ml", {"Ledger.entry", "Ledger.+%"}),
        ("gnatmake -q -g -o app", "adb", {"ledger", "ledger.post", "ledger.post#2"}),
        ("fpc -g -k--build-id -oapp", "pas", {"LEDGER.TACCOUNT.POST(LONGINT, BYTE)"}),
    ],
)
def test_other_languages_have_readable_names(box, compiler, ending, expected):
    box.compile(f"cp $P/languages/ledger.{ending} .; {compiler} ledger.{ending}")
    names = names_in(every_instruction(box))
    # OCaml numbers its functions.
    assert expected < {re.sub(r"_\d+$", "", name) for name in names}


def test_strict_dwarf_2_has_lines(box):
    box.compile("gcc -O2 -gdwarf-2 -gstrict-dwarf -ffunction-sections $P/naming/folded.c -o app")
    assert {"add_credit", "add_debit"} < names_in(every_instruction(box))


def test_gccs_split_dwarf_under_link_time_optimization_gives_no_false_names(box):
    box.sh("gcc -O2 -g -flto -gsplit-dwarf $P/naming/folded.c -o app")
    for stack in every_instruction(box).stacks():
        assert set(stack[1:]) <= {"add_credit", "add_debit"}


class TestSourceText:
    """Costs are shown only beside the text that the program was compiled from."""

    @staticmethod
    def record(box):
        box.sh("mkdir src; cp $P/split.c src; gcc -O2 -g -pthread -I$P src/split.c -o split")
        box.record_until(having(1, "heavy"), "./split", "0")

    @staticmethod
    def is_shown(box, *options, profile="profile.json.gz"):
        box.run("report", profile, "-o", "a.html", "--embed-source", *options)
        return "KEEP" in (box / "a.html").read_text()

    def test_a_change_after_the_recording_hides_it_and_a_rebuild_does_not(self, box):
        self.record(box)
        box.sh("rm split; touch src/split.c")
        assert self.is_shown(box)
        box.sh("mkdir copy; cp src/split.c copy; sed -i '1i // A new line.' src/split.c")
        assert not self.is_shown(box) and not self.is_shown(box, "--source-dir", "src")
        assert self.is_shown(box, "--source-dir", "src", "--source-dir", "copy")

    def test_a_change_between_the_build_and_the_recording_hides_it(self, box):
        self.record(box)
        box.sh("sed -i '1i // A new line.' src/split.c")
        built = (box / "src/split.c").stat().st_mtime - 10
        os.utime(box / "split", (built, built))
        box.record_until(having(1, "heavy"), "./split", "0")
        assert not self.is_shown(box)

    def test_a_file_of_the_same_name_does_not_stand_in_for_another(self, box):
        box.compile(
            "mkdir a b; cp $P/naming/namesakes.cpp a/x.cpp; cp a/x.cpp b;"
            "g++ -O2 -g -DSECOND -c b/x.cpp; g++ -O2 -g a/x.cpp x.o -o app"
        )
        every_instruction(box)
        box.sh("mkdir root; mv a root; rm -r b; echo // ONLY-A >>root/a/x.cpp")
        options = "--source-dir", "root", "--source-dir", "root/a"
        box.run("report", "converted.json", "-o", "a.html", "--embed-source", *options)
        assert (box / "a.html").read_text().count("ONLY-A") == 1
