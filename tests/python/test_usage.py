import re
import subprocess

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
    assert f"Example:\n  annvil {command}" in annvil(*command.split(), "--help").stdout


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
        ("-k 1,,2", "whole numbers"),
        ("--threads -1", "whole number"),
        ("--threads 5000", "1024"),
        ("--memory lots", "128M"),
        ("--margin 4", "below 1"),
        ("--margin nan", "below 1"),
        ("--set ef", "NAME=VALUE"),
        ("--set ef=0", "from 1"),
        ("--set ef=1.5", "whole number"),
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
        assert re.findall(r"^\\fB(-[-\w]+)", section, re.MULTILINE) == in_help


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("t", ["truth", "tune"]),
        ("data s", ["split"]),
        ("tune index --ta", ["--table", "--tags", "--target"]),
        ("data fetch sift --mi", ["--mirror"]),
        ("audit index --metric c", ["cosine"]),
        ("audit ind", []),
    ],
)
def test_bash_completes_commands_and_flags(typed, offered):
    script = annvil("help", "--completion").stdout
    script += f"COMP_WORDS=(annvil {typed}); COMP_CWORD={len(typed.split())}; "
    script += "_annvil; echo ${COMPREPLY[*]}"
    assert sorted(subprocess.check_output(["bash", "-c", script], text=True).split()) == offered
