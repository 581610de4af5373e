"""An audit of each store's default point against a plain script, and annvil's own memory."""

import argparse
import contextlib
import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
from common import (
    ANNVIL,
    annvil,
    cache_folder,
    describe_machine,
    race,
    seconds_of,
)
from real_data import TEXT
from store_scripts import STORES, Array, K

SCRIPTS = Path(__file__).with_name("store_scripts.py")
HEADING = (
    f"{'':10} {'recall: script':>15} {'annvil':>7} {'seconds: script':>16} {'annvil':>7} "
    f"{'ratio':>6} {'own MB: 1x':>11} {'10x':>6}"
)


def load(path: Path, rows: int) -> Array:
    if path.suffix == ".npy":
        return np.array(np.load(path, mmap_mode="r")[:rows], np.float32)
    column = pq.read_table(path, columns=["vector"])["vector"][:rows].combine_chunks()
    return np.array(column.flatten(), np.float32).reshape(len(column), -1)


def tenfold(corpus: Array) -> Array:
    """Blends of two rows, which serve for memory and never for recall."""
    first, second = np.random.default_rng(0).integers(len(corpus), size=(2, 9 * len(corpus)))
    return np.vstack([corpus, corpus[first] + 0.7 * corpus[second]])


def script(*words: object) -> str:
    command = [sys.executable, str(SCRIPTS), *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def built(name: str, corpus: Array, folder: Path) -> Path:
    home = folder / f"{name}-{len(corpus)}-{hashlib.sha256(corpus.data).hexdigest()[:8]}"
    path, done = home / STORES[name].file_name, home / "built"
    if not done.exists():
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        np.save(home / "corpus.npy", corpus)
        script("build", name, path, home / "corpus.npy")
        (home / "corpus.npy").unlink()
        done.touch()
    return path


def audit_words(path: Path, queries: Path, setting: dict[str, Any]) -> list[object]:
    named = [f"--set={name}={json.dumps(value).strip(chr(34))}" for name, value in setting.items()]
    return ["audit", path, "--queries", queries, "-k", K, *named]


def default_setting(path: Path, queries: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        few = Path(folder) / "few.npy"
        np.save(few, np.load(queries)[:5])
        points = json.loads(annvil(*audit_words(path, few, {}), "--json"))["points"]
    return dict(next(point["search"] for point in points if point["at_default"]))


@contextlib.contextmanager
def empty_cache() -> Iterator[None]:
    """The script has no cached truth either."""
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, XDG_CACHE_HOME=empty):
        yield


def own_peak_megabytes(words: list[object]) -> float:
    """GNU time would give the worker's peak, which is the store's."""
    command, kilobytes = [str(ANNVIL), *map(str, words), "--quiet"], 0
    with empty_cache(), subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if peak := re.search(r"VmHWM:\s*(\d+)", status):
                kilobytes = int(peak[1])
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return kilobytes / 1024


def compare(name: str, path: Path, queries: Path, rounds: int) -> dict[str, Any]:
    words = audit_words(path, queries, default_setting(path, queries))
    result: dict[str, Any] = {}

    def by_script() -> None:
        result["script_recall"] = float(script("recall", name, path, queries))

    def by_annvil() -> None:
        with empty_cache():
            (point,) = json.loads(annvil(*words, "--json"))["points"]
        assert point["at_default"]
        result["annvil_recall"] = point["recall"]

    contenders = {"script": lambda: seconds_of(by_script), "annvil": lambda: seconds_of(by_annvil)}
    for who, seconds in race(contenders, rounds).items():
        result[f"{who}_seconds"] = seconds
    return result | {"megabytes": own_peak_megabytes(words)}


def line(name: str, result: dict[str, Any]) -> str:
    plain, own = (statistics.median(result[f"{who}_seconds"]) for who in ("script", "annvil"))
    return (
        f"{name:10} {result['script_recall']:15.4f} {result['annvil_recall']:7.4f} {plain:16.2f} "
        f"{own:7.2f} {own / plain:6.2f} {result['megabytes']:11.0f} "
        f"{result.get('tenfold_megabytes', float('nan')):6.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="Parquet with a column 'vector' (text-168k)")
    parser.add_argument("--queries", type=Path, help="likewise; needed with --corpus")
    parser.add_argument("--rows", type=int, default=20_000, help="the corpus's first so many")
    parser.add_argument("--max-queries", type=int, default=1000)
    parser.add_argument("--store", action="append", choices=STORES, help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-tenfold", action="store_true", help="skip ten times the rows")
    parser.add_argument("--keep", type=Path, help="a folder for the stores and the results")
    given = parser.parse_args()
    if bool(given.corpus) != bool(given.queries):
        parser.error("--corpus and --queries go together")
    corpus = load(given.corpus or TEXT.ready().corpus, given.rows)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        saved = (folder if given.keep else cache_folder()) / "store_speed.jsonl"
        queries = Path(scratch) / "queries.npy"
        np.save(queries, load(given.queries or TEXT.queries, given.max_queries))
        print(f"{describe_machine()}\nResults are added to {saved}\n{HEADING}", flush=True)

        def save(name: str, result: dict[str, Any]) -> None:
            with saved.open("a") as file:
                print(json.dumps({"store": name, "rows": len(corpus)} | result), file=file)

        for name in given.store or STORES:
            result = compare(name, built(name, corpus, folder), queries, given.rounds)
            save(name, result)
            if not given.no_tenfold:
                path = built(name, tenfold(corpus), folder)
                words = audit_words(path, queries, default_setting(path, queries))
                result["tenfold_megabytes"] = own_peak_megabytes(words)
                save(name, {"tenfold_megabytes": result["tenfold_megabytes"]})
            print(line(name, result), flush=True)


if __name__ == "__main__":
    main()
