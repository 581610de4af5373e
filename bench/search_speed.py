"""annvil's walk over a frozen usearch file against the library's own search of it."""

import argparse
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import usearch
from common import THREADS, annvil, describe_machine, median_and_range, race, seconds_of
from numpy.typing import NDArray
from real_data import TEXT
from usearch.index import Index


def frozen_index(corpus_path: Path, dtype: str) -> Path:
    path = corpus_path.with_suffix(f".{dtype}.usearch")
    if not path.exists():
        corpus = np.load(corpus_path)
        index = Index(ndim=corpus.shape[1], metric="cos", dtype=dtype)
        index.add(np.arange(len(corpus)), corpus)
        index.save(str(path.with_suffix(".partial")))
        path.with_suffix(".partial").rename(path)
    return path


def library_qps(index: Index, queries: NDArray[np.float32], k: int, threads: int) -> float:
    """One call for all the queries, so that Python's overhead is not counted."""
    runs = [seconds_of(partial(index.search, queries, k, threads=threads)) for _ in range(4)]
    return len(queries) / statistics.median(runs[1:])


def annvil_qps(path: Path, queries: Path, corpus: Path, k: int, threads: int) -> float:
    command = ["audit", path, "--queries", queries, "--corpus", corpus, "-k", k, "--set", "ef=64"]
    record = json.loads(annvil(*command, "--threads", threads, "--json"))
    return float(record["points"][0]["qps"])


def compare(path: Path, queries_path: Path, corpus: Path, k: int, threads: int) -> str:
    queries = np.load(queries_path)
    loaded, mapped = (Index.restore(str(path), view=view) for view in (False, True))
    assert loaded is not None
    assert mapped is not None
    qps = race(
        {
            "annvil": partial(annvil_qps, path, queries_path, corpus, k, threads),
            "loaded": partial(library_qps, loaded, queries, k, threads),
            "mapped": partial(library_qps, mapped, queries, k, threads),
        },
        rounds=3,
    )
    library = max(qps["loaded"], qps["mapped"], key=statistics.median)
    with tempfile.TemporaryDirectory() as folder:
        annvil("search", path, queries_path, "-k", k, "-o", Path(folder, "found.npy"))
        found = np.load(Path(folder, "found.npy"))
    keys = loaded.search(queries, k).keys.astype(np.int64)
    same_order = (found == keys).all(axis=1).sum()
    same_set = (np.sort(found) == np.sort(keys)).all(axis=1).sum()
    return (
        f"annvil {median_and_range(qps['annvil'], 0)} QPS, usearch {median_and_range(library, 0)}: "
        f"{statistics.median(qps['annvil']) / statistics.median(library):.2f} x; "
        f"of {len(queries)} queries, {same_set} get the same ids and {same_order} the same order"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--types", nargs="+", default=["f32"], help="such as f32 bf16 i8")
    args = parser.parse_args()
    corpus, queries = TEXT.ready().corpus, TEXT.queries
    print(f"{describe_machine()}; usearch {usearch.__version__}, the faster of loaded and mapped")
    for dtype in args.types:
        for k, threads in ((100, THREADS), (10, 1)):
            result = compare(frozen_index(corpus, dtype), queries, corpus, k, threads)
            print(f"{dtype}, k = {k}, threads = {threads}: {result}", flush=True)


if __name__ == "__main__":
    main()
