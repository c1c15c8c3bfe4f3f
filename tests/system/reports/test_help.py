"""The man page and the completions, in the programs that read them."""
import re


def test_the_man_page_has_every_option_of_the_help(box):
    page = box.sh("./sonde manual | MANWIDTH=200 LC_ALL=C man --warnings -l - 2>warnings")
    assert (box / "warnings").read_text() == ""
    commands = re.findall(r"^  (\w+)  ", box.run("--help").out, re.M)
    assert {"record", "load", "diff", "annotate"} < set(commands)
    for command in commands:
        assert f"sonde {command}\n" in page
        for option in set(re.findall(r"--[a-z-]+", box.run(command, "--help").out)) - {"--help"}:
            assert option in page


def test_bash_completes(box):
    def complete(line):
        script = f"""source <(./sonde completions bash); COMP_WORDS=(sonde {line})
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _sonde; echo "${{COMPREPLY[*]}}" """
        return box.sh(script).split()

    box.sh("mkdir my-folder; touch my-file")
    assert complete("re") == ["record", "report"]
    assert complete("record --off") == ["--off-cpu"]
    assert complete("report --format s") == ["svg", "speedscope"]
    assert complete("load --symbol-dir my") == ["my-folder"]
    assert sorted(complete("load my")) == ["my-file", "my-folder"]
    assert complete("completions z") == ["zsh"]


def test_fish_completes(box):
    script = "./sonde completions fish | source; complete -C 'sonde record --engine s'"
    lines = box.sh(f'HOME=$PWD PATH=$PWD:$PATH fish -c "{script}"').splitlines()
    assert sorted(line.split("\t")[0] for line in lines) == ["signal", "suspend"]


def test_zsh_completes(box):
    (box / "try.zsh").write_text(
        """zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D'
        zpty -w shell 'sonde() { echo "<$*>" }'
        zpty -w shell $'sonde rep\\t--group\\tth\\t'
        zpty -w shell exit
        zpty -r shell"""
    )
    output = box.sh("./sonde completions zsh >_sonde; TERM=dumb timeout 60 zsh -f try.zsh")
    assert "<report --group-by thread>" in output
