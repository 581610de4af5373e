"""A quick seeded run of every fuzz target. scripts/fuzz runs one for long, under libFuzzer."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import ANNVIL, ROOT

FUZZ = ROOT / "tests" / "fuzz"
INPUTS = 1500


@pytest.mark.parametrize("name", sorted(path.stem[5:] for path in FUZZ.glob("fuzz_*.c")))
def test_mutated_files_are_read_or_refused(name):
    subprocess.run([sys.executable, FUZZ / f"seeds_{name}.py"], check=True)
    seeds = sorted(Path().iterdir())
    rounds = INPUTS // len(seeds)
    command = [ANNVIL.with_name(f"fuzz_{name}"), str(rounds), *seeds]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    assert done.returncode == 0, done.stderr
    assert f"{(rounds + 1) * len(seeds)} inputs" in done.stdout
