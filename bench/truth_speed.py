"""The whole `annvil truth` command against the bare float32 product, NumPy and faiss flat."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from common import THREADS, annvil, describe_machine, median_and_range, race, seconds_of
from numpy.typing import NDArray
from real_data import TEXT
from threadpoolctl import threadpool_info, threadpool_limits

K = 100
Matrix = NDArray[np.float32]


def bare_product(corpus: Matrix, queries: Matrix, block: Matrix) -> None:
    rows = block.shape[1]
    for first in range(0, len(corpus), rows):
        part = corpus[first : first + rows]
        np.matmul(queries, part.T, out=block[:, : len(part)])


def best_block(corpus: Matrix, queries: Matrix) -> Matrix:
    blocks = [np.zeros((len(queries), rows), np.float32) for rows in (2048, 8192, 32768)]
    return min(
        blocks,
        key=lambda b: min(seconds_of(partial(bare_product, corpus, queries, b)) for _ in range(2)),
    )


def unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None])


def numpy_recipe(corpus: Matrix, queries: Matrix) -> NDArray[np.intp]:
    scores = unit(queries) @ unit(corpus).T
    top = np.argpartition(scores, -K, axis=1)[:, -K:]
    order = np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1)
    return np.take_along_axis(top, order, axis=1)


def float64_truth(corpus: Matrix, queries: Matrix) -> NDArray[np.intp]:
    rows = corpus.astype(np.float64)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    scores = queries.astype(np.float64) @ rows.T
    return np.argsort(-scores, axis=1, kind="stable")[:, :K]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    corpus_path, queries_path = TEXT.ready().corpus, TEXT.queries
    corpus, queries = np.load(corpus_path, mmap_mode="r"), np.load(queries_path, mmap_mode="r")
    threadpool_limits(THREADS)
    print(describe_machine())
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print(f"{Path(pool['filepath']).name}: {pool['version']}, {pool['architecture']}")

    # faiss is timed on the search alone: its rows are normalised and added beforehand.
    flat = faiss.IndexFlatIP(corpus.shape[1])
    flat.add(unit(corpus))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "truth.npy")
        command = ["truth", corpus_path, queries_path, "--metric", "cosine", "-k", K, "-o", out]
        work: dict[str, Callable[[], object]] = {
            "annvil truth": partial(annvil, *command, "--threads", THREADS),
            "bare product": partial(bare_product, corpus, queries, best_block(corpus, queries)),
            f"NumPy {np.__version__} recipe": partial(numpy_recipe, corpus, queries),
            f"faiss {faiss.__version__} flat": partial(flat.search, unit(queries), K),
        }
        times = race({name: partial(seconds_of, run) for name, run in work.items()}, args.rounds)
        found = np.load(out)

    ours = statistics.median(times["annvil truth"])
    print(f"\n{corpus.shape[0]:,} x {corpus.shape[1]}, {len(queries):,} queries, k = {K}")
    for name, seconds in times.items():
        ratio = statistics.median(seconds) / ours
        print(f"{name:22} {median_and_range(seconds, 2)} s  {ratio:5.2f} x annvil's time")
    exact = float64_truth(corpus, queries)
    for name, rows in (("annvil", found), ("NumPy float32", numpy_recipe(corpus, queries))):
        print(f"{name}: {(rows != exact).any(axis=1).sum()} queries differ from float64")


if __name__ == "__main__":
    main()
