"""`annvil build hnsw` against hnswlib's build, and both graphs as hnswlib itself searches them.

annvil's time is that of the whole command, from the .npy file to its own index file. hnswlib's is
that of adding rows that are already in memory.
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import hnswlib
import numpy as np
from common import THREADS, annvil, describe_machine, median_and_range, seconds_of
from library_files import Matrix
from numpy.typing import NDArray
from real_data import DATA_SETS, DataSet

K, M, EF_CONSTRUCTION = 10, 16, 200
EFS = (16, 32, 64, 128, 256)


def describe_curve(index: hnswlib.Index, queries: Matrix, truth: NDArray[np.int64]) -> str:
    cells = []
    for ef in EFS:
        index.set_ef(ef)
        found = index.knn_query(queries, K, THREADS)[0]
        recall = (found[:, :, None] == truth[:, None, :]).any(axis=2).mean()
        seconds = min(seconds_of(partial(index.knn_query, queries, K, THREADS)) for _ in range(2))
        cells.append(f"{recall:.4f} {len(queries) / seconds:7,.0f}")
    return "  ".join(cells)


def compare(data: DataSet, folder: Path, builds: int, peer_builds: int) -> None:
    corpus, queries = np.load(data.ready().corpus), np.load(data.queries)
    flags = ["--metric", data.metric, "--threads", THREADS]
    annvil("truth", data.corpus, data.queries, *flags, "-k", K, "-o", folder / "truth.npy")
    truth = np.load(folder / "truth.npy")
    flags += ["--set", f"M={M}", "--set", f"ef_construction={EF_CONSTRUCTION}"]
    build = partial(annvil, "build", "hnsw", data.corpus, *flags)
    ours, theirs = [], []
    for seed in range(max(builds, peer_builds)):
        if seed < builds:
            ours.append(seconds_of(partial(build, "--seed", seed, "-o", folder / "graph.annvil")))
        if seed < peer_builds:
            peer = hnswlib.Index(data.metric, corpus.shape[1])
            peer.init_index(len(corpus), M, EF_CONSTRUCTION, random_seed=seed)
            theirs.append(seconds_of(partial(peer.add_items, corpus, num_threads=THREADS)))
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"\n{data.name}: annvil {median_and_range(ours, 2)} s, ", end="")
    print(f"hnswlib {median_and_range(theirs, 1)} s: {ratio:.1f} x")
    build("-o", folder / "graph.hnswlib")
    exported = hnswlib.Index(data.metric, corpus.shape[1])
    exported.load_index(str(folder / "graph.hnswlib"))
    print(f"  recall and QPS in hnswlib, at ef = {EFS}")
    print(f"  annvil's graph   {describe_curve(exported, queries, truth)}")
    print(f"  hnswlib's graph  {describe_curve(peer, queries, truth)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=DATA_SETS, help="default: all")
    parser.add_argument("--builds", type=int, default=3)
    parser.add_argument("--peer-builds", type=int, default=3)
    args = parser.parse_args()
    print(describe_machine())
    for name in args.data or DATA_SETS:
        with tempfile.TemporaryDirectory() as folder:
            compare(DATA_SETS[name], Path(folder), args.builds, args.peer_builds)


if __name__ == "__main__":
    main()
