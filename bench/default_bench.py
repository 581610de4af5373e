"""The wall time of a default `annvil bench` of the three built-in indexes, with no cached truth."""

import argparse
import json
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import annvil, describe_machine, seconds_of
from real_data import TEXT
from store_speed import load

ROWS, QUERIES = 20_000, 1000
ENGINES = ("hnsw", "ivfpq", "lsh")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs=2, type=Path, help="a corpus and queries, under cosine")
    files = parser.parse_args().files or [TEXT.ready().corpus, TEXT.queries]
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        corpus, queries, record = (Path(folder, name) for name in ("c.npy", "q.npy", "r.json"))
        np.save(corpus, load(files[0], ROWS))
        np.save(queries, load(files[1], QUERIES))
        flags = ["--corpus", corpus, "--queries", queries, "--metric", "cosine", "-o", record]
        seconds = seconds_of(partial(annvil, "bench", *flags, *(f"--engine={e}" for e in ENGINES)))
        print(f"{len(json.loads(record.read_text())['points'])} points in {seconds:.0f} s")


if __name__ == "__main__":
    main()
