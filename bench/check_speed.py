"""The whole `annvil check` command against check_by_script.py, on one lock over text-168k."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import ANNVIL, annvil, describe_machine, median_and_range, race, seconds_of
from library_files import EF, USEARCH
from real_data import TEXT

LOCKS = {"one setting": ["--set", f"ef={EF}"], "the default sweep": []}


def compare(lock: Path, rounds: int) -> None:
    commands: dict[str, list[str | Path]] = {
        "annvil check": [ANNVIL, "check", lock, "--json", "--quiet"],
        "the script": [sys.executable, Path(__file__).with_name("check_by_script.py"), lock],
    }
    printed = {}

    def run(name: str) -> None:
        printed[name] = subprocess.check_output(commands[name])

    times = race({name: partial(seconds_of, partial(run, name)) for name in commands}, rounds)
    for name, seconds in times.items():
        ratio = statistics.median(seconds) / statistics.median(times["annvil check"])
        print(f"  {name:14} {median_and_range(seconds, 2)} s  {ratio:.2f} x annvil's time")
    ours = [point["recall"] for point in json.loads(printed["annvil check"])["points"]]
    gap = max(abs(a - b) for a, b in zip(ours, json.loads(printed["the script"]), strict=True))
    print(f"  their {len(ours)} recalls differ by at most {gap:.5f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    index = USEARCH.file(TEXT)
    corpus, queries = (path.with_suffix(".parquet") for path in (TEXT.corpus, TEXT.queries))
    inputs = [index, "--corpus", corpus, "--queries", queries, "--id-column", "none"]
    print(describe_machine())
    for name, flags in LOCKS.items():
        with tempfile.TemporaryDirectory() as folder:
            lock = Path(folder, "annvil.lock.json")
            annvil("freeze", *inputs, *flags, "--split", "the last 1,000 phrases", "-o", lock)
            print(name)
            compare(lock, rounds)


if __name__ == "__main__":
    main()
