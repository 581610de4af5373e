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
    "data info",
    "data convert",
    "data split",
    "data list",
    "data fetch",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert command in annvil("--help").stdout
    assert f"Example:\n  annvil {command} " in annvil(*command.split(), "--help").stdout


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("--quer x", "no option '--quer'"),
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


def test_missing_arguments():
    assert "Usage" in annvil(code=2).stderr
    refused("adit", saying=["no command"], code=2)
    refused("audit", "index", saying=["--queries"], code=2)
    refused("truth", "a", "b", "--metric", "l2", "-o", "t.npy", saying=["-k"], code=2)
    refused("check", saying=["annvil.lock.json", "annvil freeze"])


def test_an_unknown_isa_is_refused(shipped):
    assert "ANNVIL_ISA" in annvil("audit", *shipped.inputs, code=2, ANNVIL_ISA="mmx").stderr
