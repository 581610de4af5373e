import re
import subprocess
from pathlib import Path

import pytest
from support import annvil, refused

COMMANDS = [
    "audit",
    "freeze",
    "check",
    "truth",
    "search",
    "score",
    "compare",
    "merge",
    "build",
    "bench",
    "explain",
    "tune",
    "compress",
    "churn",
    "report",
    "demo",
    "data info",
    "data convert",
    "data split",
    "data list",
    "data fetch",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert command in annvil("--help").stdout
    assert f"Examples:\n  annvil {command}" in annvil(*command.split(), "--help").stdout


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("--quer x", "no option '--quer'; did you mean --queries?"),
        ("--metirc=l2", "did you mean --metric?"),
        ("--id_column x", "did you mean --id-column?"),
        ("-threads 2", "did you mean --threads?"),
        ("--outptu x", "did you mean -o?"),
        ("--corpus-file x", "did you mean --corpus?"),
        ("--hlep", "did you mean --help?"),
        ("--ef 64", "did you mean --set ef=N?"),
        ("--ef-search=64", "did you mean --set ef_search=N?"),
        ("--nprobes 8", "did you mean --set nprobe=N?"),
        ("--banana", "see 'annvil freeze --help'"),
        ("extra", "one too many"),
        ("--metric manhattan", "unknown metric"),
        ("--metric", "needs a value"),
        ("--corpus again", "twice"),
        ("-k 0", "from 1"),
        ("-k 100001", "limit"),
        ("-k 1,,2", "takes integers"),
        ("--threads -1", "a positive integer"),
        ("--threads 5000", "1024"),
        ("--memory lots", "128M"),
        ("--margin 4", "below 1"),
        ("--margin nan", "below 1"),
        ("--set ef", "NAME=VALUE"),
        ("--set ef=0", "from 1"),
        ("--set ef=1.5", "an integer"),
        ("--set nprobe=4", "ef, rerank"),
        ("--set connectivity=32", "rebuild"),
    ],
)
def test_wrong_usage(shipped, flags, saying):
    refused("freeze", *shipped.inputs, *flags.split(), saying=[saying], code=2)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("adit", "audit"), ("benchmark", "bench"), ("info", "data info"), ("version", "--version")],
)
def test_a_mistyped_command_suggests_the_right_one(typed, meant):
    refused(typed, saying=["no command", f"did you mean {meant}?"], code=2)


def test_missing_arguments():
    assert "Usage" in annvil(code=2).stderr
    refused("audit", "index", saying=["--queries"], code=2)
    refused("truth", "a", "b", "--metric", "l2", "-o", "t.npy", saying=["-k"], code=2)
    refused("check", saying=["annvil.lock.json", "annvil freeze"])


def test_an_unknown_isa_is_refused(shipped):
    assert "ANNVIL_ISA" in annvil("audit", *shipped.inputs, code=2, ANNVIL_ISA="mmx").stderr


def test_the_man_page_has_every_flag_of_the_help():
    page = annvil("help", "--man").stdout.replace("\\&", "").replace("\\-", "-")
    sections = page.split(".SS annvil ")[1:]
    assert len(sections) == len(COMMANDS)
    for command in COMMANDS:
        (section,) = (s for s in sections if s.startswith(command + " "))
        in_help = re.findall(
            r"^  (-[-\w]+) ", annvil(*command.split(), "--help").stdout, re.MULTILINE
        )
        assert sorted(re.findall(r"^\\fB(-[-\w]+)", section, re.MULTILINE)) == sorted(in_help)


def test_the_man_page_renders_with_the_engines_and_no_warning():
    page = annvil("help", "--man").stdout
    roff = ["groff", "-man", "-Tascii", "-P-cbou", "-ww"]
    done = subprocess.run(roff, input=page, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert "ef_construction" in done.stdout.partition("annvil build")[2].partition("Example")[0]


def test_help_takes_a_command():
    for command in ("audit", "data split"):
        assert annvil("help", *command.split()).stdout == annvil(*command.split(), "-h").stdout
    assert annvil("help", "data").stdout == annvil("--help").stdout
    refused("help", "adit", saying=["did you mean audit?"], code=2)
    refused("help", "--mann", saying=["--man or --completion"], code=2)
    refused("help", "--completion", "csh", saying=["bash, zsh and fish"], code=2)


def completing(shell, typed):
    """Prints a line for each offer. zsh completes only on a terminal, so its helpers are stubs."""
    if shell == "fish":
        return f"source script; complete --do-complete 'annvil {typed}'"
    if shell == "zsh":
        return f"""
            compdef() {{ :; }}; _files() {{ print -l $PREFIX*; }}
            _describe() {{ print -rl -- ${{(M)offers:#$PREFIX*}}; }}
            source ./script; words=(annvil {typed}); CURRENT=$#words; PREFIX=$words[-1]; _annvil"""
    return f"""
        source ./script; COMP_WORDS=(annvil {typed}); COMP_CWORD={len(typed.split())}; _annvil
        printf '%s\\n' "${{COMPREPLY[@]:-$(compgen -f -- {typed.split()[-1]})}}" """


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("t", ["truth", "tune"]),
        ("da", ["data"]),
        ("data s", ["split"]),
        ("tune index --ta", ["--table", "--tags", "--target"]),
        ("data fetch sift --mi", ["--mirror"]),
        ("audit index --metric c", ["cosine"]),
        ("check --searcher l", ["library"]),
        ("audit ind", ["index.usearch"]),
    ],
)
def test_shells_complete_commands_flags_values_and_files(shell, typed, offered, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd().parent))
    Path("index.usearch").touch()
    Path("script").write_text(annvil("help", "--completion", shell).stdout)
    done = subprocess.run([shell, "-c", completing(shell, typed)], capture_output=True, text=True)
    assert done.stderr == ""
    assert sorted(re.findall(r"^[^:\s]+", done.stdout, re.MULTILINE)) == offered
