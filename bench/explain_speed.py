"""The whole `explain` and `tune` commands against a default audit of the same index."""

import argparse
import statistics
import subprocess
from functools import partial
from pathlib import Path

from common import ANNVIL, annvil, describe_machine, median_and_range, race, seconds_of
from real_data import TEXT


def built(engine: str, extension: str) -> Path:
    path = TEXT.folder / f"{engine}.{extension}"
    if not path.exists():
        annvil("build", engine, TEXT.corpus, "--metric", TEXT.metric, "-o", path)
    return path


def run(*words: object) -> None:
    done = subprocess.run([ANNVIL, *map(str, words), "--quiet"], capture_output=True, text=True)
    if done.returncode > 1:  # 1 is a verdict
        raise RuntimeError(done.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print(describe_machine())
    data = ["--corpus", TEXT.ready().corpus, "--queries", TEXT.queries]
    for index in (built("hnsw", "usearch"), built("hnsw", "annvil"), built("ivfpq", "annvil")):
        commands = {"audit": [], "explain": [], "tune": ["--target", "0.95"]}
        work = {name: partial(run, name, index, *data, *more) for name, more in commands.items()}
        times = race({name: partial(seconds_of, one) for name, one in work.items()}, rounds)
        for name, seconds in times.items():
            ratio = statistics.median(seconds) / statistics.median(times["audit"])
            print(f"{index.name:20} {name:8} {median_and_range(seconds, 1)} s  {ratio:.2f} x audit")


if __name__ == "__main__":
    main()
