"""The whole `annvil truth` command against the bare float32 product, NumPy, faiss and usearch."""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import usearch
from common import (
    THREADS,
    annvil,
    describe_machine,
    help_faiss_choose_kernels,
    median_and_range,
    race,
    seconds_of,
)
from numpy.typing import NDArray
from real_data import DATA_SETS, TEXT, DataSet
from threadpoolctl import threadpool_info, threadpool_limits
from usearch.index import MetricKind, search

K = 100
CHECKED_QUERIES = 200
HELD_TO_AVX2 = {"ANNVIL_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"}
Matrix = NDArray[np.float32]
Work = dict[str, Callable[[], object]]


def bare_product(corpus: Matrix, queries: Matrix, block: Matrix) -> None:
    height, width = block.shape
    for first in range(0, len(corpus), width):
        rows = corpus[first : first + width]
        for first_query in range(0, len(queries), height):
            some = queries[first_query : first_query + height]
            np.matmul(some, rows.T, out=block[: len(some), : len(rows)])


def best_block(corpus: Matrix, queries: Matrix) -> Matrix:
    heights = {1000, len(queries)}
    blocks = [np.ones((h, w), np.float32) for h in heights for w in (512, 2048, 8192, 32768)]
    trial = partial(bare_product, corpus[:32768], queries)
    return min(blocks, key=lambda b: min(seconds_of(partial(trial, b)) for _ in range(2)))


def unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None])


def numpy_recipe(corpus: Matrix, queries: Matrix) -> NDArray[np.intp]:
    scores = unit(queries) @ unit(corpus).T
    top = np.argpartition(scores, -K, axis=1)[:, -K:]
    order = np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1)
    return np.take_along_axis(top, order, axis=1)


def cosine_searches(corpus: Matrix, queries: Matrix) -> Work:
    """faiss is timed on the search alone: its rows are normalised and added beforehand."""
    faiss = importlib.import_module("faiss")
    flat = faiss.IndexFlatIP(corpus.shape[1])
    flat.add(unit(corpus))
    return {
        f"NumPy {np.__version__} recipe": partial(numpy_recipe, corpus, queries),
        f"faiss {faiss.__version__} flat": partial(flat.search, unit(queries), K),
        f"usearch {usearch.__version__} exact": partial(
            search, corpus, queries, K, MetricKind.Cos, exact=True, threads=THREADS
        ),
    }


def float64_truth(corpus: Matrix, queries: Matrix, metric: str) -> NDArray[np.intp]:
    """The sets under L2 hold whole numbers, so this form of the distance is exact for them."""
    rows = corpus.astype(np.float64)
    squares, dots = np.einsum("ij,ij->i", rows, rows), queries.astype(np.float64) @ rows.T
    distances = squares - 2 * dots if metric == "l2" else -dots / np.sqrt(squares)
    limits = np.partition(distances, K - 1, axis=1)[:, K - 1]
    near = [np.flatnonzero(row <= limit) for row, limit in zip(distances, limits, strict=True)]
    return np.array([n[np.argsort(distances[q, n], kind="stable")[:K]] for q, n in enumerate(near)])


def compare(data: DataSet, rounds: int, with_searches: bool) -> None:
    corpus, queries = np.load(data.ready().corpus), np.load(data.queries)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "truth.npy")
        command = ["truth", data.corpus, data.queries, "--metric", data.metric, "-k", K, "-o", out]
        work: Work = {
            "annvil truth": partial(annvil, *command, "--threads", THREADS),
            "annvil truth, 1 thread": partial(annvil, *command, "--threads", 1),
            "bare product": partial(bare_product, corpus, queries, best_block(corpus, queries)),
        }
        if with_searches:
            work |= cosine_searches(corpus, queries)
        times = race({name: partial(seconds_of, run) for name, run in work.items()}, rounds)
        found = np.load(out)[:CHECKED_QUERIES]

    ours = statistics.median(times["annvil truth"])
    print(f"\n{data.name}: {len(queries):,} queries, k = {K}")
    for name, seconds in times.items():
        ratio = statistics.median(seconds) / ours
        print(f"{name:24} {median_and_range(seconds, 3)} s  {ratio:5.2f} x annvil's time")
    exact = float64_truth(corpus, queries[:CHECKED_QUERIES], data.metric)
    print(f"{(found != exact).any(axis=1).sum()} of {len(exact)} queries differ from float64")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="hold annvil and OpenBLAS to AVX2")
    parser.add_argument("--no-vnni", action="store_true", help="hold annvil to AVX-512BW")
    args = parser.parse_args()
    if args.no_vnni:
        os.environ["ANNVIL_ISA"] = "avx512bw"
    if args.avx2 and not HELD_TO_AVX2.items() <= os.environ.items():  # OpenBLAS reads it on load
        again = subprocess.run([sys.executable, *sys.argv], env=os.environ | HELD_TO_AVX2)
        sys.exit(again.returncode)
    help_faiss_choose_kernels()  # NumPy has chosen its own by now
    importlib.import_module("faiss")
    threadpool_limits(THREADS)
    print(describe_machine())
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print(f"{Path(pool['filepath']).name}: {pool['version']}, {pool['architecture']}")
    for name in args.data or DATA_SETS:
        compare(DATA_SETS[name], args.rounds, name == TEXT.name and not (args.avx2 or args.no_vnni))


if __name__ == "__main__":
    main()
